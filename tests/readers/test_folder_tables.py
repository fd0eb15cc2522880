"""Tables, lists and captions that lie in a folder of images."""

import json
import shutil

import pandas
import pytest

import preflight
from tests.readers.annotations.support import BOX_LINE, column, lay_out
from tests.readers.support import read
from tests.readers.test_partners import WORDS, build, photo
from tests.support import messages, read_csv, rows_by_rule, save_picture

TRAIN = {f"train_images/{n:03}.jpg": None for n in range(6)}
TEST = {f"test_images/{n:03}.jpg": None for n in range(6, 9)}
LABELS = "id,diagnosis\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(6))


def check(source, **options):
    return preflight.check(source, grid=0, **options)


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_competition_is_one_run(tmp_path, is_zipped):
    files = TRAIN | TEST | {"train.csv": LABELS + "55,a\n", "train_images/001.jpg": b"junk"}
    files["sample_submission.csv"] = "id,diagnosis\n6,z\n7,z\n8,z\n"
    folder = lay_out(tmp_path / "set", files)
    shutil.copy(folder / "train_images/000.jpg", folder / "test_images/006.jpg")
    report = check(shutil.make_archive(folder, "zip", folder) if is_zipped else folder)
    assert set(rows_by_rule(report)) == {"not-an-image", "missing-file", "split-leak", "duplicate"}
    assert report.summary["splits"] == {"test": 3, "train": 7}
    assert set(report.summary["classes"]["train"]) == {"a", "b"} and not report.summary["unread"]
    report.write(tmp_path / "out")
    assert (tmp_path / "out/cleaned.train.csv").read_text() == LABELS.replace("1,b\n", "")
    report.export(tmp_path / "clean")
    assert (tmp_path / "clean/train.csv").read_text() == LABELS.replace("1,b\n", "")
    assert check(tmp_path / "clean").ok


def test_lists_give_splits_and_an_image_in_two_is_a_leak(tmp_path):
    files = {f"{name}/{n}.jpg": None for name in ("cat", "dog") for n in range(3)}
    files["train.txt"] = "cat/0.jpg 0\ncat/1.jpg 0\ndog/0.jpg 1\ndog/1.jpg 1\n"
    files["val.txt"] = "cat/2.jpg 0\ndog/2.jpg 1\ndog/1.jpg 1\n"
    report = check(lay_out(tmp_path, files))
    assert report.summary["splits"] == {"train": 4, "val": 3}
    assert set(report.summary["classes"]["val"]) == {"cat", "dog"}
    assert report.findings.query("rule == 'split-leak'")["path"].tolist() == ["dog/1.jpg"] * 2


def test_each_split_may_have_its_own_table_of_the_same_names(tmp_path):
    files = {f"{split}/{n}.jpg": "" for split in ("train", "valid") for n in range(3)}
    files["train/_classes.csv"] = "filename, a, b\n0.jpg, 1, 0\n1.jpg, 0, 1\n2.jpg, 1, 0\n"
    files["valid/_classes.csv"] = "filename, a, b\n0.jpg, 0, 1\n1.jpg, 0, 1\n2.jpg, 1, 0\n"
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "label") == list("ababba")
    assert column(dataset, "split") == ["train"] * 3 + ["valid"] * 3


def test_boxes_of_several_tables_lie_on_their_images(tmp_path):
    header = "filename,class,xmin,ymin,xmax,ymax\n"
    sound = ["0.jpg,cat,5,5,30,30\n", "1.jpg,dog,5,5,40,30\n", "1.jpg,cat,9,9,30,50\n"]
    files = {f"images/{n}.jpg": None for n in range(4)}
    files["train_labels.csv"] = header + "".join(sound) + "0.jpg,cat,20,5,20,30\n"
    files["test_labels.csv"] = header + "2.jpg,dog,5,5,30,30\n3.jpg,cat,1,1,30,30\n"
    report = check(lay_out(tmp_path / "set", files), drop="object")
    assert rows_by_rule(report) == {"empty-box": [0]}
    assert (report.summary["objects"]["total"], len(report.kept)) == (6, 4)
    report.write(tmp_path / "out")
    assert (tmp_path / "out/cleaned.train_labels.csv").read_text() == header + "".join(sound)


def test_the_users_label_is_sought_in_the_tables(tmp_path):
    table = "id,label,site\n" + "".join(f"{n},{n % 2},{'xyz'[n % 3]}\n" for n in range(6))
    folder = lay_out(tmp_path, TRAIN | TEST | {"train.csv": table, "test.csv": "id\n6\n7\n8\n"})
    assert read(folder, label="site").samples.labels.names == ["x", "y", "z"]
    assert read(folder, group="site").samples.groups.names == ["x", "y", "z"]


def test_predictions_are_no_labels_and_a_table_that_disagrees_is_unread(tmp_path):
    swapped = LABELS.replace(",a", ",c").replace(",b", ",a")
    files = TRAIN | {"train.csv": LABELS, "predictions.csv": swapped, "relabelled.csv": swapped}
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "label") == list("ababab")
    assert [(each.rule, each.path) for each in dataset.issues] == [
        ("unread-labels", "relabelled.csv")
    ]


@pytest.mark.parametrize("name", ["license_plates.csv", "biopsy_results.csv", "run1/all.csv"])
def test_a_table_is_read_whatever_its_name(tmp_path, name):
    assert column(read(lay_out(tmp_path, TRAIN | {name: LABELS})), "label") == list("ababab")


def test_a_tables_bad_rows_are_found_as_if_it_were_the_manifest(tmp_path):
    lines = [f"{path},{'ab'[n % 2]}\n" for n, path in enumerate(TRAIN)]
    table = "path,label\n" + "".join(lines) + ",a\n/elsewhere/9.jpg,b\n" + lines[0]
    folder = lay_out(tmp_path, TRAIN | {"train.csv": table})
    assert rows_by_rule(check(folder)) == rows_by_rule(check(folder / "train.csv"))
    assert {"empty-path", "missing-file", "repeated-row"} <= rows_by_rule(check(folder)).keys()


def test_a_tables_masks_are_no_samples(tmp_path):
    for n in range(4):
        save_picture(tmp_path / f"y/z{50 + n}.png", n, mode="L")
    lines = [f"x/{n}.jpg,y/z{50 + n}.png\n" for n in range(5)]
    files = {f"x/{n}.jpg": None for n in range(5)} | {"all.csv": "image,mask\n" + "".join(lines)}
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "mask") == [f"y/z{50 + n}.png" for n in range(5)]
    assert dataset.samples.labels is None


def test_a_table_may_cover_val_unless_val_has_its_own(tmp_path):
    paths = [f"{split}/{split}{n}.jpg" for split in ("train", "val") for n in range(3)]
    files = dict.fromkeys(paths, "") | {"train.txt": "\n".join(paths[:4])}
    assert column(read(lay_out(tmp_path, files)), "split") == ["train"] * 3 + ["val"] * 3
    dataset = read(lay_out(tmp_path, {"val.txt": "\n".join(paths[3:])}))
    rows = list(zip(column(dataset, "path"), column(dataset, "split"), strict=True))
    assert sorted(split for path, split in rows if path == paths[3]) == ["train", "val"]


def test_a_table_that_swaps_the_classes_wins(tmp_path):
    paths = [f"{name}/{name}{n}.jpg" for name in ("cat", "dog") for n in range(2)]
    labels = ["dog", "dog", "cat", "cat"]
    table = "".join(f"{path},{label}\n" for path, label in zip(paths, labels, strict=True))
    files = dict.fromkeys(paths, "") | {"labels.csv": "path,label\n" + table}
    assert column(read(lay_out(tmp_path, files)), "label") == labels


@pytest.mark.parametrize(
    ("cells", "name", "rules"),
    [
        (["0.5", "1.25", "", "7.5", "2.5", "3.5"], "value", ["missing-label"]),
        (["one", "two words", "3 men", "four", "five", "six"], "caption", []),
    ],
)
def test_the_other_of_two_columns(tmp_path, cells, name, rules):
    table = "".join(f"{path}\t{cell}\n" for path, cell in zip(TRAIN, cells, strict=True))
    dataset = read(lay_out(tmp_path, TRAIN | {"gt.txt": table}))
    assert (column(dataset, name), [each.rule for each in dataset.issues]) == (cells, rules)


@pytest.mark.parametrize(
    "files",
    [
        {"captions.txt": "a fox\n" * 9},
        {"boxes.txt": "".join(f"p{n}.jpg 1,{n} 30,40 7,9\n" for n in range(10))},
        {"faces.txt": "".join(f"p{n}.jpg\n2\n1 2 30 30 0\n4 2 30 30 0\n" for n in range(10))},
        {"imagelabels.mat": "binary"},
        {"p1.json": json.dumps({f"p{n}.jpg": [[n, 1], [2, 3]] for n in range(10)})},
        {"places.csv": "file,x,y,z\n" + "".join(f"p{n}.jpg,{n}.5,7.{n},2\n" for n in range(10))},
        {"art.csv": "title,decade\n" + "".join(f"{'No. ' * 3000},19{n}0\n" for n in range(7))},
    ],
)
def test_labels_that_cannot_be_read_are_named(tmp_path, files):
    dataset = read(lay_out(tmp_path, {f"p{n}.jpg": "" for n in range(10)} | files))
    assert [(each.rule, each.path) for each in dataset.issues] == [("unread-labels", *files)]


@pytest.mark.parametrize(
    ("ending", "content", "is_unread"),
    [(".dat", "0 1 0", True), (".dat", "\0\1", False), (".pp3", "[Crop]\nX=1", False)],
)
def test_text_of_any_kind_named_after_the_images_may_be_labels(
    tmp_path, ending, content, is_unread
):
    files = {f"{n}{end}": content for n in range(4) for end in (".jpg", ending)}
    assert [each.rule for each in read(lay_out(tmp_path, files)).issues] == is_unread * [
        "unread-labels"
    ]


@pytest.mark.parametrize(
    ("top", "is_unread"), [("density", True), ("raw", False), ("images", False)]
)
def test_in_a_set_with_no_labels_a_folder_of_namesakes_may_hold_them(tmp_path, top, is_unread):
    files = {path: "\0" for n in range(4) for path in (f"images/{n}.jpg", f"{top}/{n}.bin")}
    assert len(read(lay_out(tmp_path, files)).issues) == is_unread


@pytest.mark.parametrize(
    "files",
    [
        {"y.npy": "\0"},
        {"annotations.txt": ",".join(f"{n}:(1,2,30,40)" for n in range(10))},
        {"labels.zip": "\0"},
        {"y.csv": "kind\n" + "a\n" * 10},
        {"y.json": str([1] * 10)},
        {"lines.txt": "Some words\n" * 9},
    ],
)
def test_labels_that_go_by_position_are_named(tmp_path, files):
    dataset = read(lay_out(tmp_path, {f"p{n}x.jpg": "" for n in range(10)} | files))
    assert [(each.rule, each.path) for each in dataset.issues] == [("unread-labels", *files)]


def test_a_key_that_json_repeats_with_another_label_is_reported(tmp_path):
    pairs = [*((path, "ab"[n % 2]) for n, path in enumerate(TRAIN)), (next(iter(TRAIN)), "b")]
    text = "{" + ", ".join(f'"{path}": "{label}"' for path, label in pairs) + "}"
    report = check(lay_out(tmp_path, TRAIN | {"labels.json": text}))
    assert rows_by_rule(report) == {"annotation-risk": [0]}


@pytest.mark.parametrize("style", [{}, {"indent": 2}, {"indent": "\t", "ensure_ascii": False}])
def test_cleaned_json_keeps_its_style_and_an_empty_split_is_named(tmp_path, style):
    records = [{"image": path, "label": "äb"[n % 2]} for n, path in enumerate(TRAIN)]
    text = json.dumps({"train": records, "val": []}, **style)
    folder = lay_out(tmp_path / "set", TRAIN | {"labels.json": text})
    assert "'val' is empty" in " ".join(map(str, read(folder).notes))
    check(folder).write(tmp_path / "out")
    assert (tmp_path / "out/cleaned.labels.json").read_text("utf-8") == text


def test_the_one_folder_of_captioned_images_is_no_class(tmp_path):
    files = {f"source/{n}.jpg": None for n in range(8)} | {"docs/a.png": None, "utils/b.png": None}
    files["prompts.csv"] = "file,prompt\n" + "".join(f"source/{n}.jpg,a cat\n" for n in range(8))
    assert not read(lay_out(tmp_path, files)).samples.labels


def test_boxes_with_classes_win_over_bare_ones(tmp_path):
    rows = "".join(f"{path},cat,1,2,30,40\n" for path in TRAIN)
    bare = json.dumps([{"filename": path, "bbox": [1, 2, 30, 40]} for path in TRAIN])
    files = {"a.json": bare, "boxes.csv": "filename,class,xmin,ymin,xmax,ymax\n" + rows}
    assert read(lay_out(tmp_path, TRAIN | files)).labels_from == "boxes.csv"


@pytest.mark.parametrize(("step", "are_classes"), [(150, True), (15_000, False), (-20, False)])
def test_numbers_far_apart_are_readings_and_no_classes(tmp_path, step, are_classes):
    lines = "".join(f"{path} {n * step}\n" for n, path in enumerate(TRAIN))
    assert bool(read(lay_out(tmp_path, TRAIN | {"gt.txt": lines})).samples.labels) == are_classes


def test_a_table_of_any_ending_is_read_with_its_measurements(tmp_path):
    records = [
        {"image": path, "angle": n % 2, "speed": n % 3, "mode": "user", "run_id": n // 4}
        for n, path in enumerate([*TRAIN, "train_images/gone.jpg"])
    ]
    files = {"drive.catalog": "\n".join(map(json.dumps, records)), "Makefile": "000.jpg 001.jpg"}
    report = check(lay_out(tmp_path, TRAIN | files))
    assert rows_by_rule(report) == {"missing-file": [6]}
    assert read(tmp_path).other_labels == "values from drive.catalog"


@pytest.mark.parametrize(
    ("patterns", "classes"),
    [
        (["cat.{}", "dog.{}"], {"cat", "dog"}),
        (["red fox ({})", "wolf ({})"], {"red fox", "wolf"}),
        (["train/cat_{}_7", "train/dog_{}_7", "test/{}"], {"cat", "dog", ""}),
        (["train/cat{}", "train/dog{}", "val/cat{}"], {"cat", "dog"}),
        (["train/beach{}", "train/street{}", "val/forest{}"], {""}),
        (["bee_ab12cd3{}", "wasp.0{}f1c2d3-11eb-9c2a"], {"bee", "wasp"}),
        (["User.1.{}", "User.2.{}"], {"User.1", "User.2"}),
        (["tile_1_{}", "tile_2_{}"], {""}),
        (["IMG_{}", "photo_{}"], {""}),
        (["DSC{}", "Screenshot {}"], {""}),
        (["video_a_{}", "video_b_{}"], {""}),
        (["left{}", "front{}"], {""}),
        (["pets/cat{}", "pets/dog{}", "cars/van{}"], {"pets", "cars"}),
    ],
)
def test_classes_may_stand_in_the_files_names(tmp_path, patterns, classes):
    files = {f"{pattern.format(n)}.jpg": "" for pattern in patterns for n in range(6)}
    assert set(column(read(lay_out(tmp_path, files)), "label")) == classes


@pytest.mark.parametrize(
    ("pattern", "classes"),
    [
        ("{n}_{name}", {"cat", "dog"}),
        ("IMG_20{n}-{name}", {"cat", "dog"}),
        ("at 10.2{n} {name}", {""}),
        ("{pair}_{name}", {""}),
        ("{n}_{side}", {""}),
    ],
)
def test_classes_may_follow_numbers_that_they_do_not_share(tmp_path, pattern, classes):
    names = [
        pattern.format(n=n, pair=n // 2, name=["cat", "dog"][n % 2], side=["left", "right"][n % 2])
        for n in range(12)
    ]
    files = {f"{name}.jpg": "" for name in names}
    assert set(column(read(lay_out(tmp_path, files)), "label")) == classes


def test_each_column_that_could_be_the_class_gets_its_flag(tmp_path):
    lines = [f"{n},{'ab'[n % 2]},{n * 1.5},{'xy'[n % 3 > 0]}\n" for n in range(6)]
    table = "id,genre,length,source\n" + "".join(lines)
    [issue] = read(lay_out(tmp_path, TRAIN | {"songs.csv": table})).issues
    assert "--label genre or --label source." in str(issue.message)


def test_classes_from_names_are_judged_and_move_no_file(tmp_path):
    names = [f"{name}.{n}.jpg" for name in ("cat", "dog") for n in range(20)]
    report = check(lay_out(tmp_path / "set", dict.fromkeys([*names, "fox.1.jpg", "untitled.jpg"])))
    assert "3 classes from file names" in str(report) and "name has no class" in str(report)
    assert rows_by_rule(report) == {"rare-class": [40], "missing-label": [41]}
    report.export(tmp_path / "export")
    assert all((tmp_path / "export" / name).exists() for name in names)


def test_bare_names_mean_the_samples_among_folders_of_the_same_names(tmp_path):
    layout = {"rgb/{n}.png": "photo", "ir/{n}.png": "darker", "masks/{n}.png": "mask"}
    lists = {"train.txt": "11.png\n12.png\n13.png\n", "val.txt": "14.png\n15.png\n"}
    dataset = read(lay_out(build(tmp_path, layout), lists))
    assert (column(dataset, "split"), dataset.issues) == (["train"] * 3 + ["val"] * 2, [])


def test_captions_are_for_the_set_and_not_for_its_raw_pictures(tmp_path):
    build(tmp_path, {"raw/{word}.jpg": "photo", "processed/{word}.jpg": "square"})
    lines = "".join(f"{word}.jpg: A {word} by the sea\n" for word in WORDS)
    dataset = read(lay_out(tmp_path, {"captions.txt": lines}))
    assert column(dataset, "path") == [f"processed/{word}.jpg" for word in WORDS]
    assert (dataset.samples.labels, dataset.issues) == (None, [])


def test_a_column_of_pictures_named_target_is_the_target(tmp_path):
    build(tmp_path, {"source/{n}.png": "photo", "target/{n}.png": "other"})
    lines = (
        json.dumps({"source": f"source/{n}.png", "target": f"target/{n}.png", "prompt": "A cat."})
        for n in range(11, 16)
    )
    dataset = read(lay_out(tmp_path, {"prompt.json": "\n".join(lines), "code/run.py": ""}))
    assert ([each.name for each in dataset.path_columns], dataset.issues) == (
        ["image", "target"],
        [],
    )


def test_the_records_that_donut_learns_are_captions(tmp_path):
    answers = {path: json.dumps({"gt_parse": {"total": n}}) for n, path in enumerate(TRAIN)}
    lines = (json.dumps({"file_name": path, "ground_truth": answers[path]}) for path in TRAIN)
    dataset = read(lay_out(tmp_path, TRAIN | {"metadata.jsonl": "\n".join(lines)}))
    assert (column(dataset, "caption"), dataset.issues) == (list(answers.values()), [])


def test_lists_give_the_splits_of_a_set_with_label_files(tmp_path):
    files = {f"obj/{n}{end}": BOX_LINE for n in range(4) for end in (".jpg", ".txt")}
    files["obj/train_list.txt"] = "data/obj/0.jpg\ndata/obj/1.jpg\ndata/obj/2.jpg\n"
    files["obj/valid.txt"] = "data/obj/3.jpg\ndata/obj/2.jpg\n"
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "split") == ["train", "train", "train", "val", "val"]
    assert not dataset.issues


def test_darknets_settings_say_which_list_validates(tmp_path):
    files = {f"obj/{n}{end}": BOX_LINE for n in range(4) for end in (".jpg", ".txt")}
    files |= {"a.txt": "obj/0.jpg\nobj/1.jpg\n", "test.txt": "obj/2.jpg\nobj/3.jpg\n"}
    files["obj.data"] = "classes = 1\r\ntrain  = data/a.txt\r\nvalid=data\\test.txt\r\n"
    dataset = read(lay_out(tmp_path, files))
    assert (column(dataset, "split"), dataset.issues) == (["train", "train", "val", "val"], [])


def test_an_absent_image_in_darknets_list_is_missing(tmp_path):
    files = {f"obj/{n}.jpg": None for n in range(3)} | {f"obj/{n}.txt": BOX_LINE for n in range(3)}
    files["train.txt"] = "".join(f"D:\\data\\obj\\{n}.jpg\n" for n in (0, 1, 2, 7))
    report = check(lay_out(tmp_path, files))
    assert report.findings[["rule", "path"]].values.tolist() == [["missing-file", "obj/7.jpg"]]


def test_caption_files(tmp_path):
    captions = ["a red fox", "caf\xe9".encode("cp1252"), " \n", None, "4.jpg", "a dog, brown"]
    files = {f"{n}.jpg": None for n in range(6)}
    files |= {f"{n}.txt": text for n, text in enumerate(captions) if text}
    report = check(lay_out(tmp_path / "set", files), error="bad-caption")
    assert rows_by_rule(report) == {"bad-caption": [1, 2, 3, 4]} and not report.summary["unread"]
    report.export(tmp_path / "clean")
    assert sorted(path.name for path in (tmp_path / "clean").glob("*.txt")) == ["0.txt", "5.txt"]
    assert [row["caption"] for row in read_csv(tmp_path / "clean/cleaned.csv")] == captions[::5]


@pytest.mark.parametrize(("name", "rules"), [("jsonl", []), ("json1", ["annotation-risk"])])
def test_hugging_faces_metadata(tmp_path, name, rules):
    lines = [json.dumps({"file_name": f"{n}.jpg", "text": f"fox {n}"}) for n in range(3)]
    files = {f"train/{n}.jpg": "" for n in range(3)} | {f"train/metadata.{name}": "\n".join(lines)}
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "caption") == ["fox 0", "fox 1", "fox 2"]
    assert [issue.rule for issue in dataset.issues] == rules


def test_hugging_face_does_not_search_for_the_files(tmp_path):
    lines = [json.dumps({"file_name": f"{n}.jpg", "text": f"fox {n}"}) for n in range(3)]
    files = {f"img/{n}.jpg": "" for n in range(3)} | {"metadata.jsonl": "\n".join(lines)}
    (issue,) = read(lay_out(tmp_path, files)).issues
    assert issue.rule == "annotation-risk" and "img/0.jpg" in str(issue.message)


def test_loose_pictures_need_a_class_in_val_but_not_in_test(tmp_path):
    files = {f"train/{name}/{n}.jpg": None for name in ("cat", "dog") for n in range(3)}
    report = check(lay_out(tmp_path, files | {"test/1.jpg": None, "val/1.jpg": None}))
    (message,) = messages(report, "missing-label")
    assert message.startswith("The split 'val' (1 row) has no classes")


NAMES = [f"{n}.jpg" for n in range(6)]
RECORDS = [{"image": name, "label": "ab"[n % 2]} for n, name in enumerate(NAMES)]
JSON_TABLES = {
    "records": lambda rows: rows,
    "a mapping": lambda rows: {row["image"]: row["label"] for row in rows},
    "a mapping of ids": lambda rows: {row["image"][0]: {"label": row["label"]} for row in rows},
    "pairs in a section": lambda rows: {"v": 1, "labels": [list(row.values()) for row in rows]},
    "splits": lambda rows: {"train": rows[:-2], "val": rows[-2:], "classes": [{"id": 0}]},
    "ids in a section": lambda rows: {
        "annotations": [{"image_id": row["image"][0], "label": row["label"]} for row in rows]
    },
}


@pytest.mark.parametrize("form", JSON_TABLES.values(), ids=JSON_TABLES)
def test_a_json_document_is_a_table_and_is_written_again_in_its_form(tmp_path, form):
    files = dict.fromkeys(NAMES) | {"1.jpg": b"junk", "data.json": json.dumps(form(RECORDS))}
    folder = lay_out(tmp_path / "set", files)
    for source in (folder, folder / "data.json"):
        report = check(source)
        assert rows_by_rule(report) == {"not-an-image": [1]}
        assert {name for split in report.summary["classes"].values() for name in split} == {
            "a",
            "b",
        }
    check(folder).export(tmp_path / "clean")
    exported = json.loads((tmp_path / "clean/data.json").read_text())
    assert exported == form([RECORDS[0], *RECORDS[2:]])


def create_ml(right):
    box = {"label": "cat", "coordinates": {"x": right - 10, "y": 30, "width": 20, "height": 20}}
    return {"annotations": [box, box | {"label": "dog"}]}


BOX_LISTS = {
    "_annotations.txt": "0.jpg 5,5,30,30,0 9,9,40,40,1\n1.jpg\n2.jpg 5,5,20,30,0 900,9,920,40,1\n",
    "_annotations.createml.json": json.dumps(
        [
            {"image": "0.jpg"} | create_ml(30),
            {"image": "1.jpg", "annotations": []},
            {"image": "2.jpg"} | create_ml(920),
        ]
    ),
}


@pytest.mark.parametrize("name", BOX_LISTS)
def test_lists_with_several_boxes_for_each_image_are_read(tmp_path, name):
    report = check(lay_out(tmp_path, dict.fromkeys(NAMES[:3]) | {name: BOX_LISTS[name]}))
    assert report.summary["objects"]["total"] == 4
    assert {row for rows in rows_by_rule(report).values() for row in rows} == {2}


TEXTS = ["a cat", "two dogs, asleep", "the sun is up", "rain", "a b c d e", "one more bird"]
TEXTS_BY_NAME = list(zip(NAMES, TEXTS, strict=True))
CAPTION_FORMS = {
    "spaces": {"gt.txt": "".join(f"{name} {text}\n" for name, text in TEXTS_BY_NAME)},
    "equal signs": {"gt.txt": "".join(f"{name}={text}\n" for name, text in TEXTS_BY_NAME)},
    "ground truth": {f"{name[0]}.gt.txt": text for name, text in TEXTS_BY_NAME},
    "a mapping": {"captions.json": json.dumps(dict(TEXTS_BY_NAME))},
    "sidecars": {f"{name[0]}.json": json.dumps({"caption": text}) for name, text in TEXTS_BY_NAME},
    "indented objects": {
        "metadata.jsonl": "\n".join(
            json.dumps({"file_name": name, "text": text}, indent=2) for name, text in TEXTS_BY_NAME
        )
    },
}


@pytest.mark.parametrize("files", CAPTION_FORMS.values(), ids=CAPTION_FORMS)
def test_captions_are_read_in_any_form(tmp_path, files):
    dataset = read(lay_out(tmp_path, dict.fromkeys(NAMES) | files))
    assert column(dataset, "caption") == TEXTS and not dataset.issues


def test_lines_that_start_with_a_name_and_end_with_two_corners_are_boxes(tmp_path):
    files = dict.fromkeys(NAMES[:2]) | {"Label/0.txt": "Sea lion 5.5 5 30 30\nCat 9 9 40 40\n"}
    report = check(lay_out(tmp_path, files | {"Label/1.txt": "Cat 9 9 40 40\nCat 9 9\n"}))
    assert set(report.summary["objects"]["classes"]["all"]) == {"Sea lion", "Cat"}
    assert rows_by_rule(report)["bad-annotation"] == [1]


def test_a_sidecar_with_more_than_a_caption_does_not_pass_for_read(tmp_path):
    record = {"caption": "a cat", "bbox": {"x": 1, "y": 2, "w": 3, "h": 4}}
    sidecars = {f"{name[0]}.json": json.dumps(record) for name in NAMES}
    assert check(lay_out(tmp_path, dict.fromkeys(NAMES) | sidecars)).summary["unread"]


def test_a_cut_off_sidecar_is_named_as_such(tmp_path):
    files = dict.fromkeys(NAMES) | CAPTION_FORMS["sidecars"] | {"1.json": '{"caption": "tw'}
    (issue,) = read(lay_out(tmp_path, files)).issues
    assert issue.row == 1 and "not valid JSON" in str(issue.message)


def test_a_table_does_not_hide_a_blank_caption_file(tmp_path):
    files = {f"{name[0]}.txt": text for name, text in TEXTS_BY_NAME} | {"3.txt": " "}
    files |= dict.fromkeys(NAMES) | CAPTION_FORMS["indented objects"]
    assert [issue.row for issue in read(lay_out(tmp_path, files)).issues] == [3]


def test_a_box_without_its_class_invents_none(tmp_path):
    lines = "0.jpg 5,5,30,30,0 9,9,40,40,1\n1.jpg 5,5,30,30,0 9,9,40,41\n"
    dataset = read(lay_out(tmp_path, dict.fromkeys(NAMES[:2]) | {"boxes.txt": lines}))
    assert "41" not in dataset.samples.objects.class_names


def test_a_listed_partner_keeps_the_role_of_its_folder(tmp_path):
    files = {f"{folder}/{n}.png": None for folder in ("images", "depth") for n in range(6)}
    files["train.txt"] = "".join(f"images/{n}.png depth/{n}.png\n" for n in range(6))
    dataset = read(lay_out(tmp_path, files))
    assert [each.name for each in dataset.path_columns] == ["image", "target"]


def test_records_with_boxes_are_unread_labels_although_their_ids_match_no_file(tmp_path):
    records = [{"image_id": 500 + n, "bboxes": [[1, 2, 3, 4]]} for n in range(12)]
    files = {f"images/{n}.jpg": None for n in range(12)} | {"meta.json": json.dumps(records)}
    assert check(lay_out(tmp_path, files)).summary["unread"]


def test_a_few_names_with_left_and_right_make_no_second_camera(tmp_path):
    names = ["turn_left", "turn_right", "curve_left", "curve_right", *"abcdefghijklmn"]
    assert len(read(lay_out(tmp_path, {f"{name}.jpg": None for name in names})).table) == 18


@pytest.mark.parametrize(
    ("header", "line", "classes"),
    [
        ("id,archivo,clase\n", "{n},{path},{name}", {"gato", "perro"}),
        ("", "{n},{path},{name}", {"gato", "perro"}),
        ("file,mood,camera\n", "{path},{name},front", {"gato", "perro"}),
        ("file,date,mood\n", "{path},2024-05-0{n},{name}", {"gato", "perro"}),
        ("file,date,pet_name\n", "{path},2024-05-0{n},{name}", {"gato", "perro"}),
        ("id,file,author\n", "{n},{path},{name}", {"gato", "perro"}),
        ("file,score,kind\n", "{path},0.{n},{name}", {""}),
        ("file,coat,kind\n", "{path},a{name},{name}", {""}),
    ],
)
def test_the_one_column_that_says_anything_holds_the_classes(tmp_path, header, line, classes):
    names = ["gato", "perro"] * 3
    lines = (line.format(n=n, path=path, name=names[n]) for n, path in enumerate(TRAIN))
    dataset = read(lay_out(tmp_path, TRAIN | {"datos.csv": header + "\n".join(lines)}))
    assert set(column(dataset, "label")) == classes
    assert [each.rule for each in dataset.issues] == ["unread-labels"] * (classes == {""})


def test_such_a_column_does_not_replace_class_folders(tmp_path):
    paths = [f"{name}/{name}{n}.jpg" for name in ("cat", "dog") for n in range(4)]
    lines = "".join(f"{n},{path},{'ab'[n % 2]}\n" for n, path in enumerate(paths))
    dataset = read(
        lay_out(tmp_path, dict.fromkeys(paths, "") | {"a.csv": "id,file,site\n" + lines})
    )
    assert set(column(dataset, "label")) == {"cat", "dog"}


@pytest.mark.parametrize(("tops", "is_unread"), [("cat dog", False), ("images images", True)])
def test_a_table_of_credits_is_unread_only_without_other_labels(tmp_path, tops, is_unread):
    paths = [f"{top}/{n}x.jpg" for n, top in enumerate(tops.split() * 3)]
    lines = "".join(f"{path},page{n},CC{n % 2}\n" for n, path in enumerate(paths))
    files = dict.fromkeys(paths, "") | {"credits.csv": "file,link,license\n" + lines}
    assert len(read(lay_out(tmp_path, files)).issues) == is_unread


def test_a_map_of_classes_is_no_list_of_numbered_images(tmp_path):
    files = {f"kind{k}/{n}.jpg": "" for k in range(6) for n in range(1, 7)}
    files["labels.txt"] = "".join(f"{k}:kind{k}\n" for k in range(6))
    dataset = read(lay_out(tmp_path, files))
    assert (len(dataset.table), dataset.issues, dataset.other_labels) == (36, [], "")


def test_file_names_give_no_classes_beside_what_may_be_the_labels(tmp_path):
    files = {f"{name}{n}.jpg": "" for name in ("road", "city") for n in range(6)}
    dataset = read(lay_out(tmp_path, files | {"labels.npy": "\0"}))
    assert (dataset.samples.labels, [each.path for each in dataset.issues]) == (
        None,
        ["labels.npy"],
    )


def test_a_column_of_sentences_is_the_caption_under_any_name(tmp_path):
    lines = "".join(f"{path},v{n},The lung number {n} is clear\n" for n, path in enumerate(TRAIN))
    dataset = read(lay_out(tmp_path, TRAIN | {"a.csv": "file,view,findings\n" + lines}))
    assert column(dataset, "caption")[0] == "The lung number 0 is clear"


@pytest.mark.parametrize("cells", ["-0.{n},{n}.5,1.5,2.5", "0.{n}5,0.2{n}", "8{n},20"])
def test_signed_or_few_numbers_without_a_header_are_measurements(tmp_path, cells):
    lines = "".join(f"{path},{cells.format(n=n)}\n" for n, path in enumerate(TRAIN))
    dataset = read(lay_out(tmp_path, TRAIN | {"log.csv": lines}))
    assert (dataset.other_labels, dataset.issues) == ("values from log.csv", [])
    assert dataset.samples.has_other_coordinates, "They may be points, which --fix would not move."


def test_a_gap_among_several_measurements_is_found_unless_its_column_has_many(tmp_path):
    lines = [f"{n},0.{n}1,{'' if n == 2 else n + 0.5},{'1.5' * (n % 2)}\n" for n in range(6)]
    files = TRAIN | {"log.csv": "id,angle,speed,wind\n" + "".join(lines)}
    assert rows_by_rule(check(lay_out(tmp_path, files))) == {"missing-label": [2]}


def test_lists_side_by_side_in_json_are_columns_and_stay_in_step(tmp_path):
    document = {"images": list(TRAIN), "labels": list("ababab"), "names": ["a", "b"]}
    files = TRAIN | {"data.json": json.dumps(document), "train_images/001.jpg": b"junk"}
    report = check(lay_out(tmp_path / "set", files))
    report.write(tmp_path / "out")
    del document["images"][1], document["labels"][1]
    assert json.loads((tmp_path / "out/cleaned.data.json").read_text()) == document
    assert column(read(tmp_path / "set"), "label") == list("ababab")


def test_lists_of_splits_are_no_columns_even_if_they_are_as_long(tmp_path):
    records = [{"image": path, "label": "ab"[n % 2]} for n, path in enumerate(TRAIN)]
    document = {"train": records[:3], "val": records[3:], "test": list(TEST)}
    dataset = read(lay_out(tmp_path, TRAIN | TEST | {"data.json": json.dumps(document)}))
    assert column(dataset, "split") == ["test"] * 3 + ["train"] * 3 + ["val"] * 3


def test_a_list_of_labels_that_lacks_one_is_not_read(tmp_path):
    document = {"images": list(TRAIN), "labels": list("ababa")}
    issues = read(lay_out(tmp_path, TRAIN | {"data.json": json.dumps(document)})).issues
    assert [each.rule for each in issues] == ["unread-labels"]


def test_a_table_in_one_split_may_name_all_by_another_machines_paths(tmp_path):
    images = [f"{'val' if n > 5 else 'train'}/{n}.jpg" for n in range(8)]
    lines = "".join(f"/home/me/set/{path},{'ab'[n % 2]}\n" for n, path in enumerate(images))
    folder = lay_out(tmp_path, dict.fromkeys(images) | {"train/all.csv": "path,label\n" + lines})
    assert column(read(folder), "path") == images


def test_a_bare_number_that_may_be_a_class_is_no_measurement(tmp_path):
    lines = "".join(f"{path},{n % 2},0.{n}5\n" for n, path in enumerate(TRAIN))
    issues = read(lay_out(tmp_path, TRAIN | {"log.csv": lines})).issues
    assert [each.rule for each in issues] == ["unread-labels"]


@pytest.mark.parametrize("header", [",file,label", "angle,file,speed"])
def test_an_image_stands_twice_even_if_a_counter_or_a_measurement_differs(tmp_path, header):
    lines = [f"{n},{n % 6:03}.jpg,{n % 2}\n" for n in range(7)]
    report = check(lay_out(tmp_path, TRAIN | {"all.csv": header + "\n" + "".join(lines)}))
    assert rows_by_rule(report) == {"repeated-row": [0, 6]}


def test_lines_that_differ_give_their_image_one_row_in_each_split(tmp_path):
    def table(numbers):
        lines = (
            f"{n:03}.jpg,{'ab'[n % 2]},It was seen by {who}\n" for n in numbers for who in "xy"
        )
        return "file,label,remark\n" + "".join(lines)

    files = TRAIN | {"train.csv": table(range(4)), "val.csv": table(range(3, 6))}
    report = check(lay_out(tmp_path, files))
    assert report.summary["splits"] == {"train": 4, "val": 3}
    assert set(rows_by_rule(report)) == {"split-leak"}


def test_numbered_captions_keep_their_numbers_when_a_file_is_renamed(tmp_path):
    folder = build(tmp_path / "set", {"{word}.png": "photo"})
    (folder / "baby.png").rename(folder / "baby.jpg")
    names = sorted(path.name for path in folder.iterdir())
    text = "".join(f"{name}#{n}\tA {name[:4]} , {n} .\n" for name in names for n in range(2))
    report = check(lay_out(folder, {"tokens.txt": text}))
    assert column(read(folder), "caption") == [f"A {name[:4]} , 0 ." for name in names]
    report.export(tmp_path / "export", fix=True)
    assert (tmp_path / "export/tokens.txt").read_text() == text.replace(".jpg", ".png")


@pytest.mark.parametrize(
    ("name", "entry"),
    [("faces.xml", "<image file='{}'/>"), ("bounding_boxes.labels", '"{}": [{{"x": 1}}], ')],
)
def test_a_list_of_another_form_does_not_pass_in_silence(tmp_path, name, entry):
    issues = read(lay_out(tmp_path, TRAIN | {name: "".join(map(entry.format, TRAIN))})).issues
    assert [(each.rule, each.path) for each in issues] == [("unread-labels", name)]


@pytest.mark.parametrize(("cells", "count"), [("2,3,{},40", 6), ("0,1,0,1", 0)])
def test_four_corners_without_a_header_are_a_box(tmp_path, cells, count):
    lines = "".join(f"{path},{cells.format(30 + n)}\n" for n, path in enumerate(TRAIN))
    assert len(read(lay_out(tmp_path, TRAIN | {"a.csv": lines})).samples.objects or ()) == count


@pytest.mark.parametrize("has_names", [True, False])
def test_a_workbook_of_any_name_is_read_or_named(tmp_path, has_names):
    paths = [f"images/{n}a.jpg" for n in range(10)]
    folder = lay_out(tmp_path / "set", dict.fromkeys(paths))
    cells = {"file": paths} if has_names else {"weight": range(50, 60)}
    pandas.DataFrame(cells | {"kind": ["cat", "dog"] * 5}).to_excel(
        folder / "Book1.xlsx", index=False
    )
    report = check(folder)
    assert [each.rule for each in read(folder).issues] == ["unread-labels"] * (not has_names)
    if has_names:
        report.export(tmp_path / "export")
        assert pandas.read_csv(tmp_path / "export/Book1.xlsx.csv")["kind"][1] == "dog"


def test_a_backup_of_a_table_is_no_unread_list(tmp_path):
    text = "file,label\n" + "".join(f"{path},cat\n" for path in TRAIN)
    files = {"a.csv": text, "a.csv.backup": text.replace("cat", "kat")}
    assert not read(lay_out(tmp_path, TRAIN | files)).issues


@pytest.mark.parametrize("separator", [":", ": ", ",", " "])
def test_bare_numbers_are_ids_if_they_number_a_folder(tmp_path, separator):
    sizes = {"train": 12, "test": 4}
    files = {f"{top}/{n}.png": "" for top, size in sizes.items() for n in range(size)}
    for top, size in sizes.items():
        files[f"{top}.txt"] = "".join(f"{n}{separator}{n % 2}\n" for n in range(size))
    assert column(read(lay_out(tmp_path, files)), "label") == ["0", "1"] * 8


def test_a_wide_list_of_numbered_images_does_not_pass_in_silence(tmp_path):
    lines = "".join(f"{n}\t0\t3\t20\t8\t1\t2\n" for n in range(12))
    files = {f"{n}.png": "" for n in range(12)} | {"people.idl": lines}
    assert [each.path for each in read(lay_out(tmp_path, files)).issues] == ["people.idl"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [('"Hi', '"Hi'), ('"a"b', '"a"b'), ('"a ""b"""', 'a "b"'), ('"a\nb"', "a\nb")],
)
def test_the_text_on_a_picture_may_start_with_a_quote(tmp_path, written, meant):
    texts = [written, *(f"word{n}" for n in range(5))]
    lines = "".join(f"{path}\t{text}\n" for path, text in zip(TRAIN, texts, strict=True))
    dataset = read(lay_out(tmp_path, TRAIN | {"gt.txt": lines}))
    assert (column(dataset, "caption"), dataset.issues) == ([meant, *texts[1:]], [])


def test_a_table_may_put_another_camera_first(tmp_path):
    cameras = {"center": "photo", "left": "darker", "right": "photo"}
    build(tmp_path, {f"IMG/{camera}_{{n}}.jpg": kind for camera, kind in cameras.items()})
    lines = (
        ",".join(f"IMG/{each}_{n}.jpg" for each in cameras) + f",-0.{n},3" for n in range(11, 16)
    )
    dataset = read(lay_out(tmp_path, {"log.csv": "\n".join(lines)}))
    first = {each.paths[0]: each.kind for each in dataset.path_columns}
    assert first == {f"IMG/{camera}_11.jpg": "image" for camera in cameras}
    assert (len(dataset.table), dataset.issues) == (5, [])


def test_a_table_of_masks_may_have_classes_too(tmp_path):
    build(tmp_path, {"img/{n}.jpg": "photo", "mask/{n}.png": "mask"})
    lines = "".join(f"img/{n}.jpg,mask/{n}.png,{['fir', 'oak'][n % 2]}\n" for n in range(11, 16))
    dataset = read(lay_out(tmp_path, {"a.csv": "img_path,mask_path,wood\n" + lines}))
    assert (dataset.samples.labels.names, dataset.other_labels) == (["oak", "fir"], "")


def test_classes_that_alternate_are_no_constant(tmp_path):
    lines = "".join(f"{n},{n}x.jpg,{['cat', 'dog'][n % 2]}\n" for n in range(300))
    files = {f"{n}x.jpg": "" for n in range(300)} | {"a.csv": "id,file,animal\n" + lines}
    assert read(lay_out(tmp_path, files)).samples.labels.names == ["cat", "dog"]


def test_a_counter_beside_labels_may_name_a_part_of_the_folder(tmp_path):
    lines = "".join(f"{n},{'ab'[n % 2]}\n" for n in range(4))
    files = {f"{n}.jpg": "" for n in range(12)} | {"train.csv": "no,label\n" + lines}
    assert read(lay_out(tmp_path, files)).samples.labels.names == ["a", "b"]


def test_a_log_of_about_as_many_epochs_as_images_holds_no_labels(tmp_path):
    files = {f"{name}.{n}.jpg": "" for name in ("cat", "dog") for n in range(10)}
    dataset = read(lay_out(tmp_path, files | {"history.csv": "loss\n" + "0.5\n" * 17}))
    assert (dataset.samples.labels.names, dataset.issues) == (["cat", "dog"], [])


def test_a_captioned_image_needs_no_class_folder(tmp_path):
    lines = "".join(f"train/{n}x.jpg,Sum number {n}\n" for n in range(4))
    paths = [*(f"train/{n}x.jpg" for n in range(4)), "signs/plus/a.jpg", "signs/minus/b.jpg"]
    folder = lay_out(tmp_path, dict.fromkeys(paths) | {"a.csv": "file,text\n" + lines})
    assert "missing-label" not in rows_by_rule(check(folder))


def test_a_json_document_of_any_ending_is_a_table(tmp_path):
    box = {"label": "bean", "x": 2, "y": 3, "width": 20, "height": 10}
    document = {"version": 1, "files": [{"path": path, "boundingBoxes": [box]} for path in TRAIN]}
    dataset = read(lay_out(tmp_path, TRAIN | {"info.labels": json.dumps(document)}))
    assert (len(dataset.samples.objects), dataset.issues) == (6, [])


def strips(folder, names):
    for seed, name in enumerate(names):
        photo(seed).resize((120, 40)).save(folder / name)
    return folder


@pytest.mark.parametrize("are_strips", [True, False])
def test_texts_that_repeat_now_and_then_are_no_classes_in_pictures_of_text(tmp_path, are_strips):
    names = [f"{n}.png" for n in range(120)]
    lay_out(tmp_path, dict.fromkeys(names[: 0 if are_strips else None]))
    strips(tmp_path, names if are_strips else [])
    (tmp_path / "labels.txt").write_text("".join(f"{n}.png\t{n % 60}+1=?\n" for n in range(120)))
    dataset = read(tmp_path)
    assert (dataset.samples.labels is None, "caption" in dataset.table.columns) == (are_strips,) * 2


@pytest.mark.parametrize(
    ("pattern", "is_text"),
    [("{0}{1}7k.png", True), ("img_{2}.png", False), ("{0}{1}" * 8 + ".png", False)],
)
def test_strips_with_short_unlike_names_are_named_after_their_text(tmp_path, pattern, is_text):
    names = [pattern.format("abcdef"[n % 6], "hijklm"[n // 6], n) for n in range(30)]
    dataset = read(strips(tmp_path, names))
    assert dataset.other_labels == ("captions from file names" if is_text else "")


@pytest.mark.parametrize(
    "line", ["{},5,6,30,20,{}.jpg,96,72\n", "{},5.0,6.0,30.0,20.0,{}.jpg,96,72,\n"]
)
def test_a_list_with_the_class_and_the_box_before_the_file_gives_objects(tmp_path, line):
    lines = [line.format(name, n) for n in range(4) for name in ("cat", "dog")]
    files = {f"{n}.jpg": None for n in range(4)} | {"labels.csv": "".join(lines)}
    report = check(lay_out(tmp_path, files))
    assert "4 rows; 8 objects of 2 classes" in str(report) and report.findings.empty


def test_lines_that_differ_in_unread_columns_are_no_repeated_rows(tmp_path):
    lines = [f"{n}.jpg,{n}{side},{n}{side}!,{side}?\n" for n in range(4) for side in "ab"]
    files = {f"{n}.jpg": None for n in range(4)} | {"t.csv": "file,p,q,r\n" + "".join(lines)}
    assert check(lay_out(tmp_path, files)).findings["rule"].tolist() == ["unread-labels"]


def test_the_paths_of_masks_that_have_moved_are_no_captions(tmp_path):
    build(tmp_path, {"image/{n}.jpg": "photo", "mask/{n}.png": "mask"})
    lines = [f"./old/mask/{n}.png,./old/image/{n}.jpg\n" for n in range(11, 16)]
    dataset = read(lay_out(tmp_path, {"df.csv": "masks,images\n" + "".join(lines)}))
    assert (dataset.table.columns[3:], dataset.issues) == (["mask"], [])


def test_strips_named_by_scattered_numbers_show_those(tmp_path):
    names = [f"{n * 7919 % 10000:04}.png" for n in range(30)]
    assert column(read(strips(tmp_path, names)), "caption") == [each[:4] for each in sorted(names)]


@pytest.mark.parametrize(("first", "newline"), [(0, "\n"), (1, "\r\n")])
def test_line_n_labels_the_image_numbered_n(tmp_path, first, newline):
    labels = {f"images/p{first + n}.jpg": "cat" if n < 5 else "dog" for n in range(12)}
    files = dict.fromkeys(labels) | {"y.txt": newline.join(labels.values()) + newline}
    report = check(lay_out(tmp_path / "set", files | {"images/p2.jpg": b"junk"}))
    del labels["images/p2.jpg"]
    report.export(tmp_path / "clean")
    exported = read(tmp_path / "clean")
    assert (tmp_path / "clean/y.txt").read_bytes() == files["y.txt"].encode()
    assert dict(zip(column(exported, "path"), column(exported, "label"), strict=True)) == labels
    assert set(rows_by_rule(report)) == {"not-an-image"} and not exported.issues


@pytest.mark.parametrize(
    ("numbers", "files"),
    [
        (range(10), {"urls.txt": "a\nb\n" * 5}),
        (range(10), {"y.txt": "label\n" + "a\nb\n" * 5}),
        ([*range(9), 10], {"y.txt": "a\nb\n" * 5}),
        (range(10), {"y.txt": "a\nb\n" * 5, "z_labels.txt": "c\nd\n" * 5}),
    ],
)
def test_lines_that_fit_only_nearly_or_have_a_rival_stay_unread(tmp_path, numbers, files):
    dataset = read(lay_out(tmp_path, {f"{n}.jpg": "" for n in numbers} | files))
    assert [(each.rule, each.path) for each in dataset.issues] == [
        ("unread-labels", name) for name in files
    ]


def test_a_list_of_attributes_needs_no_name_for_its_files(tmp_path):
    lines = [f"{n}.jpg {n % 2 * 2 - 1:2} {n // 2 * 2 - 1:2}\n" for n in range(4)]
    files = {f"{n}.jpg": None for n in range(4)} | {"attr.txt": "4\nBald Young\n" + "".join(lines)}
    folder = lay_out(tmp_path / "set", files | {"0.jpg": b"junk"})
    assert column(read(folder), "label") == ["(none)", "Bald", "Young", "Bald|Young"]
    check(folder / "attr.txt").write(tmp_path / "out")
    assert (tmp_path / "out/cleaned.txt").read_text().endswith("Young\n" + "".join(lines[1:]))


@pytest.mark.parametrize("pattern", ["{split}{fold}.txt", "fold_{fold}/{split}.txt"])
def test_of_several_folds_the_first_is_read(tmp_path, pattern):
    files = {f"images/p7{n}.jpg": "" for n in range(6)}
    for fold in (1, 2, 3):
        for split in ("train", "val"):
            names = [f"p7{n}.jpg\n" for n in range(6) if (n % 3 == fold - 1) == (split == "val")]
            files[pattern.format(split=split, fold=fold)] = "".join(names)
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "split") == ["val", "train", "train"] * 2
    assert "further folds" in str(dataset.notes[0])


def test_lists_of_other_years_that_share_images_still_leak(tmp_path):
    files = {f"p{n}.jpg": "" for n in range(4)}
    files |= {
        "train2014.txt": "p0.jpg\np1.jpg\np2.jpg\np3.jpg\n",
        "val2017.txt": "p2.jpg\np3.jpg\n",
    }
    assert len(read(lay_out(tmp_path, files)).table) == 6


def test_a_list_of_partitions_gives_splits_and_no_classes(tmp_path):
    lines = "".join(f"p{n}.jpg {n % 3}\n" for n in range(6))
    files = {f"p{n}.jpg": "" for n in range(6)} | {"list_eval_partition.txt": lines}
    dataset = read(lay_out(tmp_path, files))
    assert (column(dataset, "split"), dataset.samples.labels) == (list("012012"), None)


def test_a_list_of_boxes_under_labels_is_no_class(tmp_path):
    labels = [{"category": "car", "box2d": {"x1": 1, "y1": 2, "x2": 30, "y2": 40}}]
    records = json.dumps([{"name": f"p{n}.jpg", "labels": labels} for n in range(4)])
    dataset = read(lay_out(tmp_path, {f"p{n}.jpg": "" for n in range(4)} | {"a.json": records}))
    assert (len(dataset.samples.objects), dataset.samples.objects.class_names) == (4, ["car"])


def test_a_later_stage_with_more_images_is_no_fold(tmp_path):
    lines = [f"p7{n}.jpg {'ab'[n % 2]}\n" for n in range(9)]
    files = {"stage_1_train.txt": "".join(lines[:6]), "stage_2_train.txt": "".join(lines)}
    dataset = read(lay_out(tmp_path, {f"p7{n}.jpg": "" for n in range(9)} | files))
    assert all(column(dataset, "label"))


def test_numbered_partitions_keep_their_classes(tmp_path):
    files = {f"p7{n}.jpg": "" for n in range(6)}
    files["partition_1.txt"] = "".join(f"p7{n}.jpg {n % 2}\n" for n in range(6))
    assert column(read(lay_out(tmp_path, files)), "label") == list("010101")


def test_four_measurements_without_a_header_are_no_box(tmp_path):
    lines = "".join(f"p7{n}.jpg,2{n}.3,170.2,65.5,23.1\n" for n in range(4))
    files = {f"p7{n}.jpg": "" for n in range(4)} | {"a.csv": lines}
    assert read(lay_out(tmp_path, files) / "a.csv").samples.objects is None
