"""Which folders are annotated sets, and which stay plain images."""

import shutil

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

PHOTOS = {"images/1.jpg": "", "images/2.jpg": ""}


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"images/1.txt": "a photo of 2 cats", "images/2.txt": "1 dog"}, "not read"),
        ({"images/1.txt": "10 20 30 20 30 40 10 40", "images/2.txt": "5 6 7 8 9"}, "not read"),
        ({"labels/1.txt": "Car 0.00 0 -1.58 587.01 173.33", "labels/2.txt": "3"}, "not read"),
        ({"images/1.xml": "<PAMDataset/>", "images/2.xml": "<PAMDataset/>"}, "not read"),
        ({"config.yaml": "train: {epochs: 3}\n", "meta.json": '{"images": ["1.jpg"]}'}, ""),
        ({"data.yaml": "train: gone\nval: gone\nnc: 1"}, "leads to no image"),
        ({"data.yaml": "train: a.txt\nval: a.txt\nnc: 1", "a.txt": "x/7.jpg\nx/8.jpg"}, "only 0"),
        ({"data.yaml": "train: [a\nnames: b"}, "not valid YAML"),
        (coco_files(coco_document({}), "small/coco.json", "small/"), "covers only 1 image"),
    ],
)
def test_a_folder_stays_plain_images(tmp_path, files, note):
    dataset = read(lay_out(tmp_path, PHOTOS | files))
    assert dataset.label_source is dataset.samples.objects is None
    assert set(column(dataset, "path")) >= set(PHOTOS)
    assert [note in str(each.message) for each in dataset.issues] == [True] * bool(note)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("", ""),
        ("images/", "annots/"),
        ("train/images/", "train/annotations/"),
        ("images/train/", "labels/train/"),
        ("images/cats/", "xml/"),
        ("train_images/", "train_labels/"),
        ("raccoons/", "annotations/"),
        ("train/", "train/labels/"),
    ],
)
@pytest.mark.parametrize(("suffix", "content"), [(".xml", voc_xml()), (".txt", BOX_LINE)])
def test_label_files_are_paired_by_stem(tmp_path, images, labels, suffix, content):
    files = {f"{images}a.b.jpg": "", f"{labels}a.b{suffix}": content, f"val_labels/a.b{suffix}": ""}
    assert read(lay_out(tmp_path, files)).label_source.paths == [f"{labels}a.b{suffix}"]


def test_unlabelled_folders_are_still_checked_and_masks_are_no_rows(tmp_path):
    files = {"JPEGImages/1.jpg": "", "Annotations/1.xml": voc_xml(), "test/9.jpg": ""}
    dataset = read(lay_out(tmp_path, files | {"SegmentationClass/1.png": ""}))
    assert column(dataset, "path") == ["JPEGImages/1.jpg", "test/9.jpg"]
    assert dataset.label_source.paths == ["Annotations/1.xml", ""]


def test_class_folders_with_boxes_keep_their_labels(tmp_path):
    files = {f"{name}/1{end}": voc_xml() for name in ("cat", "dog") for end in (".jpg", ".xml")}
    assert column(read(lay_out(tmp_path, files)), "label") == ["cat", "dog"]


@pytest.mark.parametrize(
    ("other", "is_row"),
    [("AnnotationsVisualization/1.jpg", False), ("test/1.jpg", True), ("unlabelled/3.jpg", True)],
)
def test_previews_of_the_labelled_images_are_no_rows(tmp_path, other, is_row):
    files = PHOTOS | {other: "", "Annotations/1.xml": voc_xml(), "Annotations/2.xml": voc_xml()}
    dataset = read(lay_out(tmp_path, files))
    assert (other in column(dataset, "path"), other in "".join(map(str, dataset.notes))) == (
        is_row,
        not is_row,
    )


def test_the_annotations_in_a_folders_zips_are_read_or_named(tmp_path):
    files = lay_out(tmp_path / "files", {"1.jpg": "", "1.xml": voc_xml()})
    shutil.make_archive(tmp_path / "set/a", "zip", files)
    assert read(tmp_path / "set").label_source.paths == ["a.zip::1.xml"]
    shutil.make_archive(tmp_path / "set/b", "zip", files)
    (fault,) = read(tmp_path / "set").issues
    assert (fault.rule, fault.path) == ("unread-labels", "a.zip")


def test_of_two_sets_of_label_files_the_one_that_ultralytics_reads_is_read(tmp_path):
    files = {"images/1.jpg": "", "images/1.txt": BOX_LINE, "labels/1.txt": BOX_LINE}
    assert read(lay_out(tmp_path, files)).label_source.paths == ["labels/1.txt"]


def test_a_folders_truth_is_read_before_a_models_predictions(tmp_path):
    files = coco_files(coco_document({}), "dets.json") | coco_files(coco_document({}), "gts.json")
    assert read(lay_out(tmp_path, files)).labels_from == "gts.json"


def test_the_folder_that_the_splits_were_drawn_from_does_not_outvote_them(tmp_path):
    files = {"data.yaml": "train: images/train\nval: images/val\nnames: [cat]", "try.jpg": ""}
    for split, stem in [("train", "a"), ("train", "b"), ("val", "c")]:
        for folder in (split, "raw"):
            files |= {f"images/{folder}/{stem}.jpg": "", f"labels/{folder}/{stem}.txt": BOX_LINE}
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "split") == ["train", "train", "val"]
    assert "4 images in other folders" in " ".join(map(str, dataset.notes))


def test_a_path_that_leads_nowhere_is_not_read_as_another_split(tmp_path):
    files = {"images/train/a.jpg": "", "labels/train/a.txt": BOX_LINE}
    files["data.yaml"] = "train: images/train\nval: other/images/train\nnames: [cat]"
    dataset = read(lay_out(tmp_path, files))
    assert column(dataset, "split") == ["train"]
    assert not preflight.check(tmp_path, grid=0).ok
