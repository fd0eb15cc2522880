"""Pictures that lie in a dataset's folder and are no part of it."""

import json
import shutil
import struct
from collections import Counter

import pytest

import preflight
from tests.readers.annotations.support import (
    BOX_LINE,
    coco_document,
    coco_files,
    column,
    lay_out,
    voc_xml,
)
from tests.readers.support import read
from tests.readers.test_partners import WORDS, build, regions
from tests.support import rows_by_rule

NUMBERS = range(11, 16)
VOC = {f"annotations/{n}.xml": voc_xml() for n in NUMBERS}
TABLE = {"labels.csv": "file,label\n" + "".join(f"{n}.jpg,{'ab'[n % 2]}\n" for n in NUMBERS)}
IMAGES = {"images/{n}.jpg": "photo"}
SPLIT_CLASSES = {"train/cat/{n}.jpg": "photo", "train/dog/{n}.jpg": "other"}

# The pictures of a set, and its other files.
SETS = {
    "VOC": (IMAGES, VOC),
    "YOLO": (IMAGES, {f"labels/{n}.txt": BOX_LINE for n in NUMBERS}),
    "a table": (IMAGES, TABLE),
    "captions": (IMAGES, {f"images/{n}.txt": "A cat on a mat." for n in NUMBERS}),
    "masks": (IMAGES | {"masks/{n}.png": "mask"}, {}),
    "classes in a split": (SPLIT_CLASSES, {}),
    "classes in a folder": ({"data/cat/{n}.jpg": "photo", "data/dog/{n}.jpg": "other"}, {}),
}


def paths_and_notes(folder):
    dataset = read(folder)
    return column(dataset, "path"), " ".join(map(str, dataset.notes))


@pytest.mark.parametrize("kind", SETS)
@pytest.mark.parametrize(
    ("pattern", "count"),
    [("shot_{word}.png", 1), ("screenshots/{word}.jpg", 2), ("runs/detect/train/{word}.png", 2)],
)
def test_a_few_unlabelled_pictures_elsewhere_are_no_samples(tmp_path, kind, pattern, count):
    pictures, files = SETS[kind]
    lay_out(build(tmp_path, pictures), files)
    before = read(tmp_path)
    build(tmp_path, {pattern: "third"}, count)
    after = read(tmp_path)
    for name in ("path", "label", "split"):
        assert column(after, name) == column(before, name)
    assert after.issues == before.issues
    assert f"Not part of it, and not checked: {count} image" in " ".join(map(str, after.notes))


@pytest.mark.parametrize(
    ("other", "count", "are_rows"),
    [
        ("more/{word}.jpg", 5, True),
        ("crops/{word}.jpg", 5, False),
        ("unlabeled/{word}.jpg", 1, True),
        ("negatives/{word}.jpg", 1, True),
        ("test/{word}.jpg", 1, True),
        ("images/{word}.jpg", 1, True),
        ("images/no_fire/{word}.jpg", 1, True),
        ("public/{word}.jpg", 2, True),
        ("try/{word}.jpg", 1, False),
    ],
)
def test_unlabelled_pictures_that_may_be_samples_stay(tmp_path, other, count, are_rows):
    lay_out(build(build(tmp_path, IMAGES), {other: "third"}, count), VOC)
    paths, notes = paths_and_notes(tmp_path)
    assert (len(paths), "Not part" in notes) == (5 + count * are_rows, not are_rows)


@pytest.mark.parametrize("top", ["day{}", "raw/day{}", "day{}/images"])
def test_a_folder_beside_a_labelled_one_of_its_kind_stays(tmp_path, top):
    build(tmp_path, {top.format(1) + "/{n}.jpg": "photo"})
    build(tmp_path, {top.format(2) + "/{word}.jpg": "other"}, 1)
    lay_out(tmp_path, {f"{top.format(1)}/{n}.xml": voc_xml() for n in NUMBERS})
    assert len(paths_and_notes(tmp_path)[0]) == 6


def test_a_class_beside_a_folder_of_classes_is_a_class(tmp_path):
    build(tmp_path, {"images/cat/{n}.jpg": "photo", "images/dog/{n}.jpg": "other"})
    build(tmp_path, {"neither/{word}.jpg": "third"}, 1)
    assert set(column(read(tmp_path), "label")) == {"cat", "dog", "neither"}


def test_a_folder_of_one_name_in_each_class_is_no_class(tmp_path):
    layout = {"cat/small/{n}.jpg": "photo", "dog/small/{n}.jpg": "other", "dog/{word}.jpg": "third"}
    assert Counter(column(read(build(tmp_path, layout)), "label")) == {"cat": 5, "dog": 10}


def test_the_one_folder_of_each_patient_may_be_a_class(tmp_path):
    names = ["p1/benign/1.jpg", "p2/benign/2.jpg", "p3/malignant/3.jpg", "p4/malignant/4.jpg"]
    labels = column(read(lay_out(tmp_path, dict.fromkeys(names))), "label")
    assert labels == ["benign", "benign", "malignant", "malignant"]


def test_a_folder_beside_the_splits_is_no_class(tmp_path):
    build(tmp_path, SPLIT_CLASSES | {"val/cat/{n}.jpg": "third", "patterns/{word}.jpg": "half"})
    assert Counter(column(read(tmp_path), "label")) == {"cat": 10, "dog": 5, "": 5}


@pytest.mark.parametrize(("second", "are_rows"), [("val", False), ("train", True)])
def test_many_unlabelled_pictures_are_for_evaluation_unless_a_split_is(tmp_path, second, are_rows):
    tops = {"train": range(45), second: range(45, 50)} if second == "val" else {"train": range(50)}
    files = {
        f"{top}/{n}.{end}": BOX_LINE for top in tops for n in tops[top] for end in ("jpg", "txt")
    }
    lay_out(tmp_path, files | {f"parts/bolt-{n}a.jpg": "" for n in range(12)})
    assert len(paths_and_notes(tmp_path)[0]) == 50 + 12 * are_rows


def test_a_class_that_was_never_split_keeps_its_rows(tmp_path):
    sizes = {"train/cat": 25, "train/dog": 25, "val/cat": 5, "val/dog": 5, "fox": 12}
    files = {f"{top}/{top[0]}{top[-1]}{n}x.jpg": "" for top in sizes for n in range(sizes[top])}
    assert len(paths_and_notes(lay_out(tmp_path, files))[0]) == 72


def test_an_export_puts_no_folder_that_names_its_split_into_another(tmp_path):
    tops = {"train_cat": "photo", "train_dog": "other", "test_cat": "third", "test_dog": "third"}
    folder = build(tmp_path / "set", {f"{top}/{{word}}.jpg": kind for top, kind in tops.items()})
    preflight.check(folder, grid=0, folds=2).export(tmp_path / "export")
    assert {path.name for path in (tmp_path / "export").iterdir() if path.is_dir()} == set(tops)


def test_a_set_may_have_several_pools(tmp_path):
    pools = {f"{top}/cat/{{word}}.jpg": "photo" for top in ("all", "more", "train")}
    build(tmp_path, pools | {"train/dog/{n}.jpg": "other"})
    assert all(path.startswith("train/") for path in paths_and_notes(tmp_path)[0])


def test_the_larger_originals_of_the_splits_are_a_pool(tmp_path):
    build(tmp_path, {"all/cat/{word}.jpg": "photo", "train/cat/{word}.jpg": "half"})
    build(tmp_path, {"train/dog/{n}.jpg": "other"})
    assert not any("all/" in path for path in paths_and_notes(tmp_path)[0])


def test_a_random_id_makes_no_mask_of_an_original(tmp_path):
    build(tmp_path, {"raw/{word}GtA.jpg": "photo", "set/{word}GtA.jpg": "square"})
    lay_out(tmp_path, {"labels.csv": "".join(f"set/{word}GtA.jpg,A {word}\n" for word in WORDS)})
    assert not read(tmp_path).issues


def test_the_drafts_of_masks_are_no_second_masks(tmp_path):
    build(tmp_path, IMAGES | {"masks/{n}.png": "mask"})
    (tmp_path / "psd").mkdir()
    header = b"8BPS\0\1" + bytes(6) + struct.pack(">HIIHH", 1, 72, 96, 8, 1) + bytes(14)
    (tmp_path / "psd/11.psd").write_bytes(header + regions(0).tobytes())
    assert [each.name for each in read(tmp_path).path_columns] == ["image", "mask"]


def test_a_few_copies_of_the_training_images_are_no_pool(tmp_path):
    build(build(tmp_path, SPLIT_CLASSES), {"unseen/{n}.jpg": "photo"}, 4)
    assert len(rows_by_rule(preflight.check(tmp_path, grid=0))["duplicate"]) == 8


def test_a_pool_stays_if_the_splits_lack_its_labels(tmp_path):
    build(tmp_path, {"train/{n}.jpg": "photo", "all/{n}.jpg": "photo"})
    lay_out(tmp_path, {f"all/{n}.pts": "1 2" for n in NUMBERS})
    assert [(each.rule, each.path) for each in read(tmp_path).issues] == [("unread-labels", "all")]


def test_two_folders_beside_a_test_set_are_not_merged_for_training(tmp_path):
    tops = {"fit": "photo", "tune": "other", "test": "third"}
    build(tmp_path, {f"images/{top}/{{n}}.jpg": kind for top, kind in tops.items()})
    lay_out(tmp_path, {f"labels/{top}/{n}.txt": BOX_LINE for top in tops for n in NUMBERS})
    assert set(column(read(tmp_path), "split")) == {"", "test"}


def test_a_class_that_the_test_set_lacks_is_a_class(tmp_path):
    layout = {"cat/{n}.jpg": "photo", "dog/{n}.jpg": "other"}
    build(tmp_path, layout | {f"test/{pattern}": "third" for pattern in layout})
    build(tmp_path, {"bird/{word}.jpg": "half"}, 2)
    assert Counter(column(read(tmp_path), "label")) == {"cat": 10, "dog": 10, "bird": 2}


def test_the_pool_of_the_splits_is_set_aside_but_for_what_they_lack(tmp_path):
    build(tmp_path, {"all/cat/{n}.jpg": "photo", "all/dog/{n}.jpg": "other"})
    for name in ("cat", "dog"):
        for n, split in zip(NUMBERS, ["train", "train", "train", "val"], strict=False):
            (tmp_path / split / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(tmp_path / f"all/{name}/{n}.jpg", tmp_path / split / name)
    paths, notes = paths_and_notes(tmp_path)
    assert [path for path in paths if "all/" in path] == ["all/cat/15.jpg", "all/dog/15.jpg"]
    assert "8 images" in notes and not rows_by_rule(preflight.check(tmp_path, grid=0))


def test_other_pictures_of_the_same_names_are_no_pool(tmp_path):
    build(tmp_path, SPLIT_CLASSES | {"all/cat/{n}.jpg": "third", "all/dog/{n}.jpg": "half"})
    assert len(paths_and_notes(tmp_path)[0]) == 20


def test_the_label_files_of_a_pool_are_neither_unread_nor_exported(tmp_path):
    folder = build(
        tmp_path / "set", {"images/train/{n}.jpg": "photo", "images/all/{n}.jpg": "photo"}
    )
    places = ("train", "all")
    lay_out(folder, {f"labels/{top}/{n}.txt": BOX_LINE for top in places for n in NUMBERS})
    report = preflight.check(folder, grid=0)
    assert (len(report.kept), rows_by_rule(report)) == (5, {})
    report.export(tmp_path / "export")
    assert [path.name for path in (tmp_path / "export/labels").iterdir()] == ["train"]


def test_classes_beside_a_test_set_are_for_training_so_a_leak_shows(tmp_path):
    layout = {"cat/{n}.jpg": "photo", "dog/{n}.jpg": "other"}
    build(tmp_path, layout | {f"test/{pattern}": kind for pattern, kind in layout.items()})
    assert Counter(column(read(tmp_path), "split")) == {"train": 10, "test": 10}
    assert len(rows_by_rule(preflight.check(tmp_path, grid=0))["split-leak"]) == 20


@pytest.mark.parametrize("mask", ["masks/{n}.png", "images/{n}_mask.png"])
def test_masks_beside_objects_are_checked_and_exported_with_them(tmp_path, mask):
    folder = lay_out(build(tmp_path / "set", IMAGES | {mask: "mask"}), VOC)
    regions(0).resize((40, 40)).save(folder / mask.format(n=12))
    report = preflight.check(folder, grid=0)
    assert column(read(folder), "mask") == [mask.format(n=n) for n in NUMBERS]
    found = rows_by_rule(report)
    # The objects may be all that a model trains on, so a mask's fault rejects nothing.
    assert found["size-mismatch"] == [1] and "unread-labels" not in found
    assert len(report.kept) == 5
    report.export(tmp_path / "export")
    assert (tmp_path / "export" / mask.format(n=11)).exists()


def test_the_charts_of_a_training_run_are_no_unread_split(tmp_path):
    lay_out(tmp_path, coco_files(coco_document({})) | {"runs/train/curve.png": ""})
    assert not read(tmp_path).issues


def test_a_pool_above_the_splits_keeps_its_own_label_files(tmp_path):
    tops = ("images", "images/train")
    build(tmp_path, {f"{top}/{{n}}.jpg": "photo" for top in tops})
    lay_out(tmp_path, {f"{top}/{n}.xml": voc_xml() for top in tops for n in NUMBERS})
    dataset = read(tmp_path)
    assert (len(dataset.table), dataset.issues) == (5, [])


def test_class_folders_stay_if_the_splits_that_copy_them_have_no_classes(tmp_path):
    build(tmp_path, {"real/{n}.jpg": "photo", "fake/{word}.jpg": "other"})
    build(tmp_path, {"train/{n}.jpg": "photo", "train/{word}.jpg": "other"})
    assert {"real", "fake"} <= set(column(read(tmp_path), "label"))


@pytest.mark.parametrize("kind", SETS)
def test_the_examples_of_a_cloned_library_are_no_part_of_the_set(tmp_path, kind):
    pictures, files = SETS[kind]
    lay_out(build(tmp_path, pictures), files)
    alone = column(read(tmp_path), "path")
    example = {"lib/test/training/images/11.jpg": None, "lib/test/training/11.xml": voc_xml()}
    dataset = read(
        lay_out(tmp_path, dict.fromkeys(["lib/setup.py", "lib/a.py", "lib/b.py"], "") | example)
    )
    assert (column(dataset, "path"), dataset.issues) == (alone, [])


@pytest.mark.parametrize("name", ["test/Makefile", "test/cat/package.json", "train/fox/Makefile"])
def test_a_build_file_alone_makes_no_library(tmp_path, name):
    files = {"test/cat/1.jpg": None, "train/fox/1.jpg": None, name: ""}
    assert len(read(lay_out(build(tmp_path, SPLIT_CLASSES), files)).table) == 12


def test_data_that_was_put_into_a_library_stays(tmp_path):
    files = {f"darknet/data/obj/{n}.jpg": None for n in range(6)} | {"darknet/Makefile": ""}
    files |= {f"darknet/data/obj/{n}.txt": BOX_LINE for n in range(6)} | {"cover.jpg": None}
    assert len(read(lay_out(tmp_path, files)).table) == 6


@pytest.mark.parametrize("top", ["labelled_images_labelImg", "new_labels/imgs"])
def test_copies_of_the_images_are_no_masks_whatever_their_folder_is_called(tmp_path, top):
    lay_out(build(tmp_path, IMAGES), VOC)
    shutil.copytree(tmp_path / "images", tmp_path / top)
    dataset = read(tmp_path)
    assert column(dataset, "path") == [f"images/{n}.jpg" for n in NUMBERS]
    assert (len(dataset.path_columns), dataset.issues) == (1, [])


def test_a_models_masks_are_no_further_images(tmp_path):
    build(tmp_path, {"img/{n}.png": "photo", "label/{n}.png": "mask", "pred/{n}.png": "mask"})
    assert [each.name for each in read(tmp_path).path_columns] == ["image", "mask"]


def test_a_few_predictions_are_no_part_of_a_set_without_labels(tmp_path):
    lay_out(build(tmp_path, IMAGES), {"predictions/a.png": None})
    assert len(read(tmp_path).table) == len(NUMBERS)


def test_a_pool_far_larger_than_a_coco_set_does_not_hide_it(tmp_path):
    lay_out(tmp_path, coco_files(coco_document({}, {}, {}), "train/coco.json", "train/"))
    lay_out(tmp_path, {f"all/{n}.jpg": None for n in range(20)})
    shutil.copytree(
        tmp_path / "train",
        tmp_path / "all",
        ignore=shutil.ignore_patterns("*.json"),
        dirs_exist_ok=True,
    )
    dataset = read(tmp_path)
    assert (dataset.kind, len(dataset.table), dataset.issues) == ("COCO", 3, [])


def test_a_coco_set_with_its_splits_is_read_beside_more_loose_pictures(tmp_path):
    files = {f"good/x{n}.jpg": None for n in range(9)}
    for split in ("train", "valid"):
        files |= coco_files(coco_document({}, {}), f"{split}/coco.json", f"{split}/")
    dataset = read(lay_out(tmp_path, files))
    assert (dataset.kind, len(dataset.table)) == ("COCO", 4)
    assert [(each.rule, each.path) for each in dataset.issues] == [("unread-data", "good")]


def test_an_earlier_version_beside_the_set_is_no_part_of_it(tmp_path):
    old = {f"images_old/r{n}.jpg": None for n in range(9)}
    old |= {f"annotations_old/r{n}.xml": voc_xml() for n in range(9)}
    dataset = read(lay_out(build(tmp_path, IMAGES), VOC | old))
    assert (len(dataset.table), dataset.issues) == (len(NUMBERS), [])
    assert "not checked: 18 files" in str(dataset.notes[0])


@pytest.mark.parametrize("names", [("man", "old_man"), ("old", "young"), ("photos", "old_photos")])
def test_a_class_may_be_old(tmp_path, names):
    files = {f"{name}/{name}{n}.jpg": None for name in names for n in range(2)}
    assert len(read(lay_out(tmp_path, files)).table) == 4


@pytest.mark.parametrize("successor", ["images/README.txt", "labels/classes.txt"])
def test_an_old_folder_stays_if_nothing_has_taken_its_place(tmp_path, successor):
    top = "images_old" if successor.startswith("images") else "images"
    files = {f"labels_old/{n}.txt": BOX_LINE for n in NUMBERS} | {successor: "cat\n"}
    dataset = read(lay_out(build(tmp_path, {top + "/{n}.jpg": "photo"}), files))
    assert (dataset.kind, len(dataset.table)) == ("YOLO", len(NUMBERS))


def test_installed_packages_are_not_read(tmp_path):
    codes = json.dumps({str(n): "Not Found" for n in NUMBERS})
    files = {"node_modules/a/codes.json": codes, "venv/lib/site-packages/b/icon.png": None}
    dataset = read(lay_out(build(tmp_path, IMAGES), TABLE | files))
    assert (len(dataset.table), dataset.labels_from, dataset.issues) == (5, "labels.csv", [])


def test_a_sample_set_that_came_with_its_licence_is_no_part_of_the_users(tmp_path):
    pictures, files = SETS["YOLO"]
    sample = {"demo/LICENSE": "", "demo/images/val/a.jpg": None, "demo/labels/val/a.txt": BOX_LINE}
    dataset = read(lay_out(build(tmp_path, pictures), files | sample))
    assert (len(dataset.table), dataset.issues) == (len(NUMBERS), [])
