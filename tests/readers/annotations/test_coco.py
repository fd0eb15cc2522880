import io
import json
import shutil
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import preflight
from preflight.model import geometry
from preflight.model.objects import Conventions, ObjectList, packed_counts
from preflight.readers.coco.json_text import JsonText
from tests.readers.annotations.support import (
    HEIGHT,
    WIDTH,
    coco_document,
    coco_files,
    column,
    faults_of,
    lay_out,
    objects_of,
    rules_of,
)
from tests.readers.support import flags_of, read, refusal, saved
from tests.support import messages, rows_by_rule

SOUND = coco_document({}, {})


def packed_mask():
    pixels = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    pixels[10:30, 10:40] = 1
    return {"size": [HEIGHT, WIDTH], "counts": coco_mask.encode(pixels)["counts"].decode()}


def load_all(path):
    """A whole pass, as a training loader makes it."""
    coco = COCO(path)
    for image in coco.loadImgs(coco.getImgIds()):
        for each in coco.loadAnns(coco.getAnnIds(image["id"])):
            assert each["image_id"] == image["id"]
            assert coco.cats[each["category_id"]]
            assert coco.annToMask(each).shape == (image["height"], image["width"])
    return len(coco.imgs), len(coco.anns)


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_pycocotools_fails_on_each_fault_and_takes_the_cleaned_file(tmp_path):
    faulty = [
        {"segmentation": [[1, 2, 3, 4]]},
        {"segmentation": [1, 2, 3, 4, 5, 6]},
        {"segmentation": [[]]},
        {"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, WIDTH * HEIGHT]}},
        {"segmentation": {"size": [WIDTH, HEIGHT]}},
        {"category_id": 2},
        {"category_id": "1"},
        {"id": ...},
    ]
    for change in faulty:
        (tmp_path / "one.json").write_text(json.dumps(coco_document(change)))
        with pytest.raises(Exception):  # noqa: B017
            load_all(tmp_path / "one.json")
    sound = [{}, {"segmentation": packed_mask(), "iscrowd": 1}, {"category_id": 3.0}]
    document = coco_document(*faulty, {"id": 99}, {"id": 99}, *sound, {"image_id": 77})
    manifest = lay_out(tmp_path, coco_files(document)) / "coco.json"
    for drop, left in (("image", (4, 3)), ("object", (12, 3))):
        report = preflight.check(manifest, drop=drop, workers=1)
        report.write(tmp_path / drop)
        assert load_all(tmp_path / drop / "cleaned.json") == left
    found = rows_by_rule(report)
    assert (found["unknown-class"], found["repeated-id"]) == ([5, 6], [8, 9])
    assert "orphan-annotation" in report.summary["rules"]


@given(st.lists(st.booleans(), max_size=6), st.sampled_from([None, 0, 2]), st.booleans())
def test_other_entries_stay_byte_for_byte(kept, indent, is_ascii):
    entries = [{"n": n, "name": "é\u2028,]", "x": [1e-07, float("inf")]} for n in range(len(kept))]

    def dumped(chosen):
        document = {"é": "猫", "list": chosen, "last": [1]}
        return json.dumps(document, indent=indent, ensure_ascii=is_ascii).encode()

    text, seen, handle = JsonText("x", dumped(entries).decode("latin-1")), [], io.BytesIO()
    assert text.read({"list": seen.extend})
    text.write({"list": np.array(kept, bool)}, {"list": {}}, handle)
    wanted = dumped([entry for entry, keep in zip(entries, kept, strict=True) if keep])
    assert seen == entries
    assert handle.getvalue() == wanted if any(kept) else json.loads(handle.getvalue())["list"] == []


@pytest.mark.parametrize(
    ("path", "images"),
    [
        ("train/_annotations.coco.json", "train/"),
        ("annotations/instances_val2017.json", "val2017/"),
        ("annotations/instances_val2017.json", "images/val2017/"),
        ("annotations/val.json", "valid/images/"),
        ("annotations/all.json", "images/"),
        ("labels.json", "data/"),
    ],
)
def test_the_images_are_found_from_the_file_and_from_the_folder(tmp_path, path, images):
    lay_out(tmp_path, {**coco_files(SOUND, path, images), "train2017/1.jpg": ""})
    dataset = read(tmp_path / path)
    assert flags_of(dataset) == ["--root", str(tmp_path / images)] == ["--root", dataset.root]
    assert column(read(tmp_path), "path") == [f"{images}1.jpg", f"{images}2.jpg"]


@pytest.mark.parametrize(
    ("images", "splits"),
    [
        (["litter/1.jpg", "litter/2.jpg"], ["", ""]),
        (["images/done/1.jpg", "images/done/2.jpg"], ["", ""]),
        (["train/1.jpg", "valid/2.jpg"], ["train", "val"]),
    ],
)
def test_in_a_folder_the_images_are_found_by_their_names(tmp_path, images, splits):
    files = dict.fromkeys(images) | {"all.json": json.dumps(SOUND), "results/1.jpg": None}
    dataset = read(lay_out(tmp_path / "set", files))
    assert (column(dataset, "path"), column(dataset, "split")) == (images, splits)
    assert len(dataset.samples.objects) == 2 and not dataset.issues
    preflight.check(tmp_path / "set", grid=0).export(tmp_path / "export")
    assert column(read(tmp_path / "export"), "path") == images


@pytest.mark.parametrize(
    "images", ["cat/1 dog/2", "bad/1 bad/2 good/3", "small/1 small/2 raw/1 raw/2", "test/1 test/2"]
)
def test_images_that_may_be_others_of_the_same_names_are_not_taken(tmp_path, images):
    files = {f"{name}.jpg": None for name in images.split()} | {"train.json": json.dumps(SOUND)}
    assert [each.rule for each in read(lay_out(tmp_path, files)).issues] == ["unread-labels"]


def test_a_zip_with_a_file_for_each_split(tmp_path):
    files = coco_files(coco_document({}, {"bbox": [5, 5, 0, 9]}), "x/train/a.json", "x/train/")
    files |= coco_files(coco_document({"bbox": "no"}, {}, {}), "x/valid/a.json", "x/valid/")
    archive = shutil.make_archive(tmp_path / "set", "zip", lay_out(tmp_path / "files", files))
    report = preflight.check(archive, workers=1, drop="object")
    report.write(tmp_path / "out")
    errors = report.findings[report.findings["severity"] == "error"]
    assert list(errors["path"]) == ["set.zip::x/train/2.jpg", "set.zip::x/valid/1.jpg"]
    assert list(report.cleaned.columns) == ["store", "index", "path", "label", "split"]
    for split, ids in (("train", [1]), ("val", [2, 3])):
        assert COCO(tmp_path / f"out/cleaned.{split}.json").getAnnIds() == ids
    assert len(read(f"{archive}::x/valid/a.json").table) == 3


def test_splits_that_disagree_on_categories(tmp_path):
    other = coco_document({}, {"category_id": 3}) | {"categories": [{"id": 1, "name": "dog"}]}
    files = coco_files(SOUND, "train/a.json", "train/") | coco_files(other, "val/a.json", "val/")
    assert rules_of(lay_out(tmp_path, files)) == [("annotation-risk", -1), ("unknown-class", 3)]


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ([{"segmentation": []}] * 3, []),
        ([{"bbox": [9, 9, 5, 5, 30]}] * 3, []),
        ([dict.fromkeys(["bbox", "segmentation", "category_id", "area"], ...)] * 3, []),
        ([{}, {}, {"segmentation": []}], [("annotation-risk", 2)]),
        ([{"area": ...}] * 3, [("annotation-risk", -1)]),
        ([{}, {}, {"id": "c"}], [("annotation-risk", 2)]),
        ([{}, {}, {"bbox": ...}], [("bad-annotation", 2)]),
        ([{}, {}, {"bbox": ["1", 2, 3, 4]}], [("bad-annotation", 2)]),
        ([{}, {}, {"category_id": ...}], [("bad-annotation", 2)]),
        ([{"segmentation": {"size": [WIDTH, HEIGHT], "counts": [6912]}}], [("bad-annotation", 0)]),
        ([{"segmentation": {"size": [HEIGHT, WIDTH], "counts": "0a"}}], [("bad-annotation", 0)]),
        ([{}, {}, {"image_id": "3"}], [("bad-annotation", 2)]),
        ([{}, {}, {"image_id": 9}], [("orphan-annotation", -1)]),
    ],
)
def test_what_only_the_reader_sees(tmp_path, changes, rules):
    lay_out(tmp_path, coco_files(coco_document(*changes), "a.json"))
    assert rules_of(tmp_path / "a.json") == rules


def test_keys_in_any_order_and_names_in_any_script(tmp_path):
    document = dict(reversed(coco_document({}, {}).items()))
    document["images"][1]["file_name"] = document["categories"][0]["name"] = "猫é"
    lay_out(tmp_path, {"a.json": "\ufeff" + json.dumps(document, ensure_ascii=False), "1.jpg": ""})
    dataset = read(tmp_path / "a.json")
    objects = objects_of(dataset)
    assert column(dataset, "path") == ["1.jpg", "猫é"]
    assert (objects.rows.tolist(), objects.class_names) == ([0, 1], ["猫é"])
    assert "byte-order mark" in faults_of(tmp_path / "a.json")[0][2]


def test_a_file_that_does_not_parse_is_refused_with_its_line(tmp_path):
    text = json.dumps(SOUND, indent=1)

    def refusal_of(content):
        return refusal(read, lay_out(tmp_path, {"a.json": content}) / "a.json")

    message = refusal_of("\n".join(text.splitlines()[:20]))
    assert "Line 20 of" in message and "ends early" in message
    assert "Line 4 of" in refusal_of(text.replace('"id": 1', '"id": one'))
    assert "too deep" in refusal_of('{"images": [' + "[" * 100_000)


def test_json_lines_with_lists_of_images_stay_a_table(tmp_path):
    line = json.dumps({"path": "a.jpg", "images": [{"file_name": "a.jpg"}], "annotations": []})
    assert saved(tmp_path, f"{line}\n{line}\n", "a.json").columns[0] == "path"


def test_urls_are_not_followed_unasked(tmp_path):
    document = coco_document({}, {})
    document["images"][1]["file_name"] = "http://127.0.0.1:1/2.jpg"
    lay_out(tmp_path, {"1.jpg": None, "a.json": json.dumps(document)})
    assert "holds URLs" in refusal(preflight.check, tmp_path / "a.json", workers=1)


@given(
    st.lists(
        st.tuples(st.lists(st.integers(0, 10**6), min_size=1, max_size=9), st.booleans()),
        max_size=5,
    )
)
def test_counts_unpack_as_pycocotools_packed_them(masks):
    found = ObjectList()
    for counts, is_packed in masks:
        packed = coco_mask.frPyObjects({"size": [9, 9], "counts": counts}, 9, 9)["counts"].decode()
        found.add(0, runs=packed_counts(packed) if is_packed else counts)
    objects, wanted = found.finish(Conventions()), [counts for counts, _ in masks]
    assert [geometry.runs_of(objects, n).tolist() for n in range(len(masks))] == wanted
    with mock.patch.object(geometry, "_BATCH_CHARACTERS", 16):
        batches = list(geometry.run_batches(objects))
    together = {n: batch.of(n)[0].tolist() for batch in batches for n in batch.owners}
    assert together == dict(enumerate(wanted))


def test_a_split_that_was_not_downloaded_is_no_error(tmp_path):
    files = coco_files(SOUND, "annotations/instances_val2017.json", "val2017/")
    lay_out(tmp_path, files | {"annotations/instances_train2017.json": json.dumps(SOUND)})
    assert (column(read(tmp_path), "split"), faults_of(tmp_path)) == (["val", "val"], [])
    unread = [(issue.rule, issue.path) for issue in read(tmp_path).issues]
    assert unread == [("unread-labels", "annotations/instances_train2017.json")]


def test_a_folders_cut_file_is_an_error_and_its_images_are_still_checked(tmp_path):
    files = coco_files(SOUND) | {"coco.json": json.dumps(SOUND)[:-30], "2.jpg": "no picture"}
    report = preflight.check(lay_out(tmp_path, files), workers=1)
    assert (report.kept, report.summary["rules"]["bad-annotation"]["severity"]) == ([0], "error")


@pytest.mark.parametrize("server", ["/label-studio/upload/1/", "../../media/", "C:\\photos\\"])
def test_file_names_from_another_machine(tmp_path, server):
    document = coco_document({}, {})
    files = coco_files(document, "result.json", "images/")
    for image in document["images"]:
        image["file_name"] = server + image["file_name"]
    dataset = read(lay_out(tmp_path, files | {"result.json": json.dumps(document)}))
    assert column(dataset, "path") == ["images/1.jpg", "images/2.jpg"]
    assert dataset.labels_from == "result.json for images/"
    assert rules_of(tmp_path) == rules_of(tmp_path / "result.json") == [("annotation-risk", -1)]


def test_keypoints_are_finite_triples(tmp_path):
    points = [[9, 9, 2], [0, 0, 0], [], [9, 9], [float("nan"), 9, 2]]
    lay_out(tmp_path, coco_files(coco_document(*({"keypoints": each} for each in points))))
    assert rules_of(tmp_path) == [("annotation-risk", 3), ("annotation-risk", 4)]


def test_an_empty_split_is_no_error(tmp_path):
    files = coco_files(SOUND, "train/_annotations.coco.json", "train/")
    lay_out(tmp_path, files | {"test/_annotations.coco.json": json.dumps(coco_document())})
    assert (column(read(tmp_path), "split"), faults_of(tmp_path)) == (["train", "train"], [])


def test_a_zero_in_quotes_is_no_crowd(tmp_path):
    document = coco_document({"iscrowd": "0"}, {"iscrowd": 1}, {"iscrowd": "1"}, {}, {})
    source = lay_out(tmp_path, coco_files(document)) / "coco.json"
    assert objects_of(read(source)).crowd.tolist() == [False, True, True, False, False]
    assert rules_of(source) == [("annotation-risk", 0), ("annotation-risk", 2)]


def test_blank_and_absent_captions(tmp_path):
    document = coco_document({}, {}, {}, {})
    captions = enumerate(["A cat.", " ", None], 1)
    document["annotations"] = [{"id": n, "image_id": n, "caption": text} for n, text in captions]
    report = preflight.check(lay_out(tmp_path, coco_files(document)) / "coco.json")
    assert rows_by_rule(report) == {"bad-caption": [1, 2, 3]}


def test_a_blank_class_name_counts_only_if_it_is_used(tmp_path):
    document = coco_document({}, {"category_id": 3})
    document["categories"] = [{"id": n, "name": name} for n, name in enumerate(["", "a", "", " "])]
    report = preflight.check(lay_out(tmp_path, coco_files(document)) / "coco.json")
    assert messages(report, "odd-label") == [
        "The class '3' has objects, but its name is blank. Name it."
    ]


def test_two_images_with_one_id_are_both_named(tmp_path):
    document = coco_document({}, {"image_id": 1})
    document["images"][1]["id"] = 1
    issues = read(lay_out(tmp_path, coco_files(document))).samples.objects.issues
    assert [each.row for each in issues if each.rule == "repeated-id"] == [0, 1]
