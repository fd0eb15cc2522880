from itertools import product

import pytest

import preflight
from preflight.model.vocabulary.splits import split_of
from tests.readers.support import all_cells, read, touch
from tests.support import read_csv, run, save_picture


@pytest.mark.parametrize(
    "cells",
    [
        {"": ","},
        {"holiday": ","},
        {"train": ",train", "val": ",val"},
        {"test_images": ",test", "train2017": ",train"},
        {"seg_train/cat": "cat,train", "seg_test/cat": "cat,test", "seg_test/dog": "dog,test"},
        {"train_filtered": ",train", "val_clean": ",val"},
        {"bus": "bus,", "test tube": "test tube,", "toy train": "toy train,"},
        {"treino/cat": "cat,treino", "teste/cat": "cat,teste"},
        {"imagesTr": ",train", "imagesTs": ",test"},
        {"train/cat": "cat,train", "eval/cat": "cat,eval"},
        {"train/a": "a,train", "train/b": "b,train", "check/a": "a,check", "check/b": "b,check"},
        {"cat": "cat,", "dog": "dog,", "runs/detect_results": ","},
        {"ann": "ann,", "dev": "dev,"},
        {"buses": "buses,", "cars": "cars,", "trains": "trains,"},
        {"train/images": ",train", "val/images": ",val"},
        {"train/train": ",train", "test/test": ",test"},
        {"train/cat": "cat,train", "val/cat": "cat,val"},
        {"test": ",test", "train/cat": "cat,train", "train/test tube": "test tube,train"},
        {"bus": "bus,", "car": "car,", "train": "train,"},
        {"val/bus": "bus,val", "val/train": "train,val"},
    ],
)
def test_the_label_and_split_of_each_folder(tmp_path, cells):
    touch(tmp_path, [f"./{folder}/1.jpg" for folder in cells])
    found = read(tmp_path).table
    rows = zip(*map(found.column, range(3)), strict=True)
    assert {path.rpartition("/")[0]: f"{label},{split}" for path, label, split in rows} == cells


def test_strays_are_what_a_loader_of_folders_would_meet(tmp_path):
    harmless = [
        "notes/a.txt",
        ".git/HEAD",
        "train/a.txt",
        "train/cat/.DS_Store",
        "train/cat/._a.txt",
    ]
    strays = [
        "train/.ipynb_checkpoints/a.ipynb",
        "train/ferret/a.txt",
        "train/cat/._1.jpg",
        "train/dog/.ipynb_checkpoints/1-checkpoint.jpg",
    ]
    touch(tmp_path, ["train/cat/1.jpg", "train/dog/1.jpg", *harmless, *strays])
    assert [issue.path for issue in read(tmp_path).issues] == [
        path.rpartition("/")[0] for path in strays
    ]


@pytest.mark.parametrize("folders", [["photos"], ["train", "val"], ["images", "depth"]])
def test_without_classes_nothing_is_a_stray(tmp_path, folders):
    touch(tmp_path, [f"{each}/{name}" for each in folders for name in ("1.jpg", "._1.jpg")])
    touch(tmp_path, ["scripts/train.py"])
    assert read(tmp_path).issues == []


def test_outputs_that_would_become_a_class_are_named_from_the_first_run_on(tmp_path):
    tree = tmp_path / "pets"
    for seed, name in enumerate(["cat/0.jpg", "cat/1.jpg", "dog/0.jpg", "dog/1.jpg"]):
        save_picture(tree / name, seed)
    for out, strays in (("../a", []), ("report", ["report"]), ("report", ["report"])):
        run("check", ".", "--out", out, cwd=tree)
        assert [each["path"] for each in read_csv(tree / out / "findings.csv")] == strays
    assert preflight.check(tree).findings["path"].tolist() == ["report"]


@pytest.mark.parametrize(
    "pattern",
    [
        "{name}/{split}",
        "{name}/{split}/images",
        "{split}_{name}",
        "{name}{split}",
        "{split}/{name}_{split}",
    ],
)
def test_a_class_and_a_split_may_be_named_in_any_order(tmp_path, pattern):
    cells = list(product(["cats", "dogs"], ["train", "test"]))
    tops = {pattern.format(name=name, split=split): (name, split) for name, split in cells}
    touch(tmp_path, [f"{top}/{n}{top[-1]}x.jpg" for top in tops for n in range(2)])
    dataset = read(tmp_path)
    for path, *found in all_cells(dataset.table):
        assert tuple(found) == tops[path.rpartition("/")[0]]
    assert not dataset.issues


@pytest.mark.parametrize(
    ("tops", "classes"),
    [
        ("train/id train/valid_id train/card train/valid_card", "id valid_id card valid_card"),
        ("toy toy_train steam steam_train", "toy toy_train steam steam_train"),
        ("train_cat test_cat train_dog test_dog train_fox", "cat dog fox"),
        ("grade0/train grade0/test grade1/train", "grade0 grade1"),
        ("train/ALL train/hem test/ALL", "ALL hem"),
        ("p1/grade0 p2/grade1 p3/grade2", "grade0 grade1 grade2"),
        ("fold1/train fold1/val fold2/train fold2/val", ""),
    ],
)
def test_names_that_only_look_like_splits_or_parts(tmp_path, tops, classes):
    touch(tmp_path, [f"{top}/{n}x.jpg" for n, top in enumerate(tops.split())])
    assert {label for _, label, _ in all_cells(read(tmp_path).table)} == (
        set(classes.split()) or {""}
    )


def test_a_class_that_ends_like_a_split_keeps_its_name(tmp_path):
    touch(
        tmp_path, [f"{s}/{name}/1.jpg" for s in ("train", "val") for name in ("contest", "protest")]
    )
    assert read(tmp_path).samples.labels.names == ["contest", "protest"]


@pytest.mark.parametrize(
    "names", ["trainingdata testingdata", "训练集 测试集", "pelatihan pengujian"]
)
def test_splits_are_known_in_other_spellings(tmp_path, names):
    touch(tmp_path, [f"{top}/{name}/1.jpg" for top in names.split() for name in "ab"])
    assert set(map(split_of, read(tmp_path).samples.splits.names)) == {"train", "test"}


@pytest.mark.parametrize(("name", "label"), [("unknown", ""), ("test_dir", ""), ("catt", "catt")])
def test_a_test_sets_one_folder_may_only_wrap_it(tmp_path, name, label):
    touch(tmp_path, ["train/cat/1.jpg", "train/dog/2.jpg", f"test/{name}/3.jpg"])
    assert all_cells(read(tmp_path).table)[0] == [f"test/{name}/3.jpg", label, "test"]


@pytest.mark.parametrize(
    ("tops", "classes"),
    [("cat/v1 cat/v2 dog/v3", "cat dog"), ("ann/sign1 ann/sign2 bob/sign1", "sign1 sign2")],
)
def test_numbered_takes_inside_the_classes_are_no_classes(tmp_path, tops, classes):
    touch(tmp_path, [f"{top}/{n}.jpg" for n, top in enumerate(tops.split())])
    assert read(tmp_path).samples.labels.names == classes.split()


def test_folders_beside_two_domains_are_no_classes(tmp_path):
    sizes = {"trainA": 30, "trainB": 30, "painted": 5, "saved": 5}
    touch(tmp_path, [f"{top}/{top}{n}x.jpg" for top, size in sizes.items() for n in range(size)])
    samples = read(tmp_path).samples
    assert (samples.labels, samples.splits.names) == (None, ["train"])


def test_a_folder_of_code_is_no_class_though_a_loader_takes_it_for_one(tmp_path):
    touch(tmp_path, [f"{top}/{n}.jpg" for top in ("cat", "dog") for n in range(6)])
    touch(tmp_path, ["app/main.py", "app/logo.png", "main.py", "try.jpg", "cat/rename.py"])
    dataset = read(tmp_path)
    assert (len(dataset.table), dataset.samples.labels.names) == (12, ["cat", "dog"])
    assert [(each.rule, each.path) for each in dataset.issues] == [("stray-entry", "app")]


@pytest.mark.parametrize(
    ("names", "labels"),
    [(["cat_1", "dog_1"], ["cat", "dog"]), (["cat_1", "cat_2"], ["", ""]), (["1", "2"], ["", ""])],
)
def test_a_flat_test_set_may_have_every_class_in_its_file_names(tmp_path, names, labels):
    touch(tmp_path, ["train/cat/1.jpg", "train/dog/1.jpg", *(f"test/{n}.jpg" for n in names)])
    assert read(tmp_path).table.column(1) == [*labels, "cat", "dog"]


def test_a_folder_with_a_splits_word_that_holds_the_classes_beside_it_is_that_split(tmp_path):
    touch(tmp_path, ["cat/1.jpg", "dog/1.jpg", "pet test/cat/1.jpg", "pet test/dog/1.jpg"])
    assert read(tmp_path).table.column(2) == ["train", "train", "test", "test"]


@pytest.mark.parametrize(("names", "is_said"), [(["", "brain/"], True), (["cat/", "dog/"], False)])
def test_a_note_names_the_folders_that_have_splits_of_their_own(tmp_path, names, is_said):
    touch(tmp_path, [f"{name}{split}/1.jpg" for name in names for split in ("train", "test")])
    notes = " ".join(map(str, read(tmp_path).notes))
    assert ("were checked as one set: '.', 'brain'" in notes) == is_said


@pytest.mark.parametrize("name", ["eval", "evaluate", "evaluation"])
def test_a_folder_for_evaluation_is_a_split_and_no_stray(tmp_path, name):
    touch(tmp_path, [*(f"train/{n}.jpg" for n in range(20)), "test/a.jpg", f"{name}/b.jpg"])
    assert read(tmp_path).table.column(2).count(name) == 1


@pytest.mark.parametrize(("inner", "issues"), [("dog", ["cat/dog"]), ("cat", []), ("more", [])])
def test_a_class_that_was_dragged_into_another_is_a_stray(tmp_path, inner, issues):
    touch(tmp_path, ["cat/1.jpg", "dog/2.jpg", f"cat/{inner}/3.jpg"])
    assert [issue.path for issue in read(tmp_path).issues] == issues
