import pytest

import preflight
from preflight.decode.labels import parse_labels
from tests.readers.annotations.support import (
    column,
    lay_out,
    rules_of,
    voc_files,
    voc_object,
    voc_xml,
)
from tests.readers.support import read
from tests.support import rows_by_rule

EMPTY = voc_object(box=(5, 5, 5, 9))


def test_image_sets_give_splits_and_are_cleaned(tmp_path):
    xmls = [voc_xml(), voc_xml(EMPTY, voc_object()), "<annotation>", None, voc_xml(size=(0, 0))]
    sets = {"train": "0123", "val": "4569", "trainval": "01234569", "cat_val": ["4  1", "5 -1"]}
    files = voc_files([*xmls, voc_xml(), voc_xml()], **sets) | {"Annotations/8.xml": voc_xml()}
    folder = lay_out(tmp_path / "VOCdevkit/VOC2007", files)
    report = preflight.check(folder.parent, workers=1)
    assert rows_by_rule(report) == {
        "empty-box": [1],
        "bad-annotation": [2],
        "missing-annotation": [3],
        "declared-size": [4],
        "missing-file": [7],
    }
    assert report.summary["rules"]["orphan-annotation"]["examples"] == ["VOC2007/Annotations/8.xml"]
    report.write(tmp_path / "out")
    cleaned = {path.name: path.read_text().split() for path in (tmp_path / "out").glob("*.txt")}
    assert cleaned == {
        "cleaned.train.txt": ["0"],
        "cleaned.val.txt": ["5", "6"],
        "cleaned.trainval.txt": ["0", "5", "6"],
    }
    preflight.check(folder, drop="object", workers=1).export(tmp_path / "export")
    assert (tmp_path / "export/Annotations/1.xml").read_text() == xmls[1].replace(EMPTY, "")
    assert (tmp_path / "export/ImageSets/Main/train.txt").read_text() == "0\n1\n"


@pytest.mark.parametrize(("right", "rules"), [(97, {}), (99, {"overhang": [0, 1]})])
def test_corners_that_all_count_from_one_are_a_note(tmp_path, right, rules):
    xmls = [voc_xml(voc_object(box=(10, 10, right, 30))), voc_xml(voc_object(box=(9, 9, 40, 73)))]
    report = preflight.check(lay_out(tmp_path, voc_files(xmls)), grid=0)
    assert rows_by_rule(report) == rules
    assert any("subtract 1" in note for note in report.summary["notes"]) == (not rules)


def test_a_stem_in_two_splits_is_in_two_rows(tmp_path):
    dataset = read(lay_out(tmp_path, voc_files([voc_xml()] * 2, train="01", val="1")))
    assert column(dataset, "split") == ["train", "train", "val"]
    assert column(dataset, "path")[1:] == ["JPEGImages/1.jpg"] * 2


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_only_an_objects_own_name_and_box_count(codec):
    part = voc_object("hand", (1, 1, 2, 2)).replace("object>", "part>")
    own = voc_object(" a &amp; é\n", (0, 1.5, 9, 9), first=part)
    content = voc_xml(own).encode(codec)
    (label,) = parse_labels("a.xml", content).labels
    assert (label.name, label.values) == ("a & é", [0, 1.5, 9, 9])
    assert content[label.start : label.end].decode(codec) == own


@pytest.mark.parametrize(
    ("xml", "says"),
    [
        ("", "is empty"),
        (voc_xml(voc_object("a & b")), "line 3"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>' + voc_xml(voc_object("&e;")), "entity"),
        ('<!DOCTYPE a [<!ENTITY e "ha"><!ENTITY f "&e;&e;">]>' + voc_xml(), "entity"),
        ('<!DOCTYPE a SYSTEM "a.dtd">' + voc_xml(voc_object("&e;")), "entity"),
        ('<?xml version="1.0" encoding="gbk"?>' + voc_xml(), "encoding"),
        ("<svg/>", "not Pascal VOC"),
    ],
)
def test_a_file_that_cannot_be_read(xml, says):
    file = parse_labels("a.xml", xml.encode())
    assert (file.labels, says in file.problem) == ([], True)


def test_what_only_the_reader_sees(tmp_path):
    turned = "<object><name>a</name><robndbox><cx>5</cx></robndbox></object>"
    xmls = [voc_xml(turned), voc_xml(voc_object(box=(1, 2, 3))), voc_xml(size=("96.0", 72))]
    folder = lay_out(tmp_path, voc_files(xmls))
    assert rules_of(folder) == [("annotation-risk", 2), ("bad-annotation", 1)]


def test_trainval_is_a_split_where_nothing_divides_it(tmp_path):
    dataset = read(lay_out(tmp_path, voc_files([voc_xml()] * 2, trainval="01", test="1")))
    assert sorted(column(dataset, "split")) == ["test", "trainval", "trainval"]


def test_a_corner_at_zero_is_a_note(tmp_path):
    xmls = [voc_xml(), voc_xml(voc_object(box=(0, 3, 30, 23)))]
    report = preflight.check(lay_out(tmp_path, voc_files(xmls)), grid=0)
    assert report.findings.empty
    assert "1 box starts at 0, as in JPEGImages/1.jpg" in str(report.summary)


def test_the_labels_of_the_listed_images_win_over_those_of_a_copy(tmp_path):
    files = {"train.txt": "".join(f"images/{n}.jpg\n" for n in range(4))}
    for n in range(4):
        files |= {f"images/{n}.jpg": None, f"labels/{n}.txt": "0 0.5 0.5 0.2 0.2\n"}
        files |= {f"images2/{n}.jpg": None, f"labels2/{n}.xml": voc_xml()}
    assert read(lay_out(tmp_path, files)).kind == "YOLO"


def test_a_list_of_unlabelled_test_images_leaves_the_labels_read(tmp_path):
    files = {"test.txt": "".join(f"new/t{n}.jpg\n" for n in range(3))}
    for n in range(4):
        files |= {f"images/{n}.jpg": None, f"images/{n}.xml": voc_xml(), f"new/t{n}.jpg": None}
    assert read(lay_out(tmp_path, files)).kind == "Pascal VOC"
