import pytest

import preflight
from preflight.readers import file_per_image
from tests.readers.annotations.support import (
    DOTA_HEADER,
    DOTA_LINE,
    column,
    faults_of,
    kitti_line,
    lay_out,
    objects_of,
)
from tests.readers.support import read
from tests.support import rows_by_rule

DONT_CARE = "DontCare -1 -1 -10 500 10 500 30 -1 -1 -1 -1000 -1000 -1000 -10\n"


def labelled(folder, *texts, images="images", labels="labels"):
    files = {f"{images}/{n}.jpg": None for n in range(len(texts))}
    files |= {f"{labels}/{n}.txt": text for n, text in enumerate(texts) if text is not None}
    return lay_out(folder, files)


@pytest.mark.parametrize(
    ("text", "labels", "kind"),
    [
        (kitti_line(), "labels", "KITTI"),
        (kitti_line("0", "1 1 40 30"), "labels", "KITTI"),
        (kitti_line().strip() + " 0.9", "label_2", "KITTI"),
        (DOTA_LINE, "labels", "DOTA"),
        (DOTA_HEADER + DOTA_LINE, "labelTxt", "DOTA"),
        ("0 0 1 0 1 1 0 9 3", "labelTxt", "DOTA"),
        ("0 0 0" + " 0.5" * 12, "labels", "YOLO"),
        ("0 .1 .1 .5 .1 .5 .5 .1 .5", "labelTxt", "YOLO"),
    ],
)
def test_the_lines_tell_the_format(tmp_path, text, labels, kind):
    dataset = read(labelled(tmp_path, text, text, labels=labels))
    assert (dataset.kind, len(objects_of(dataset))) == (kind, 2)
    assert f"{labels}/0.txt" in dataset.used


def test_words_with_their_corners_are_not_dota(tmp_path):
    line = "20 10 40 20 30 40 10 30 EXIT"
    assert read(labelled(tmp_path, line, line)).kind != "DOTA"


@pytest.mark.parametrize(("labels", "kind"), [("labelTxt", "DOTA"), ("labels", "YOLO")])
def test_a_data_yaml_means_yolo_unless_the_folder_is_dotas(tmp_path, labels, kind):
    lay_out(tmp_path, {"data.yaml": "train: images\nval: images\nnames: [plane]\n"})
    assert read(labelled(tmp_path, DOTA_LINE, labels=labels)).kind == kind


def test_each_fault_of_kitti_is_on_its_own_image(tmp_path):
    texts = [
        kitti_line() + DONT_CARE,
        kitti_line("traffic light"),
        "Car 0 0 0 10 10 40 30",
        kitti_line().replace("46.70", "nan"),
        kitti_line(box="40 10 10 30"),
        None,
        "",
    ]
    report = preflight.check(labelled(tmp_path, *texts), classes=["Car"], grid=0)
    assert rows_by_rule(report) == {
        "bad-annotation": [1, 2, 3],
        "empty-box": [4],
        "missing-annotation": [5],
    }


def test_each_faulty_line_of_dota_is_named(tmp_path):
    lines = ["1 2 3 4 plane 0\n", "1 2 3 4 5 6 7 8\n", DOTA_LINE.replace("plane 0", "tennis court")]
    faults = faults_of(labelled(tmp_path, DOTA_HEADER + DOTA_LINE + "".join(lines)))
    assert [message for _, _, message in faults] == [
        "Line 4 of labels/0.txt holds 'plane', which is not a number.",
        "Line 5 of labels/0.txt has 8 values, but four corners, a class and a difficulty are 10.",
        "Line 6 of labels/0.txt has the difficulty 'court', which is not a whole number.",
    ]


def test_a_file_over_the_limit_is_not_read_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(file_per_image, "LARGEST_BYTES", len(DOTA_LINE))
    ((rule, row, message),) = faults_of(labelled(tmp_path, DOTA_LINE, DOTA_LINE * 2))
    assert (rule, row) == ("bad-annotation", 1) and "limit" in message


def test_kittis_own_layout(tmp_path):
    root = tmp_path / "set"
    files = {f"{top}/image_2/{n}.jpg": None for top in ("training", "testing") for n in range(2)}
    files |= {f"training/label_2/{n}.txt": kitti_line() for n in range(2)}
    files |= {f"training/calib/{n}.txt": "P0: 7.2 0 6.0\n" for n in range(2)}
    lists = {"train": "0\n", "val": "1\n", "trainval": "0\n1\n", "test": "0\n1\n"}
    lay_out(root, files | {f"ImageSets/{name}.txt": text for name, text in lists.items()})
    assert column(read(root), "split") == ["test", "test", "train", "val"]
    report = preflight.check(root, grid=0)
    assert report.findings.empty
    report.export(clean := tmp_path / "clean")
    assert {name: (clean / f"ImageSets/{name}.txt").read_text() for name in lists} == lists
    assert (clean / "training/calib/1.txt").exists()


def test_the_right_camera_does_not_get_the_left_ones_boxes(tmp_path):
    lay_out(tmp_path, {"image_3/0.jpg": None})
    dataset = read(labelled(tmp_path, kitti_line(), images="image_2", labels="label_2"))
    assert column(dataset, "path") == ["image_2/0.jpg"]


@pytest.mark.parametrize(
    ("sound", "faulty"),
    [
        (DONT_CARE + kitti_line(), kitti_line(box="200 10 240 30")),
        (DOTA_HEADER + DOTA_LINE, "200 10 240 10 240 30 200 30 ship 1\n"),
    ],
)
def test_an_export_loses_only_the_bad_lines(tmp_path, sound, faulty):
    root = labelled(tmp_path / "set", sound + faulty + "junk\n", sound)
    preflight.check(root, drop="object", grid=0).export(clean := tmp_path / "clean")
    assert [(clean / f"labels/{n}.txt").read_text() for n in range(2)] == [sound, sound]
    assert preflight.check(clean, grid=0).findings.empty
