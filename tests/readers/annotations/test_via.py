import json

import pytest

import preflight
from preflight.errors import PreflightError
from preflight.readers import via
from tests.readers.annotations.support import (
    VIA_BOX,
    coco_document,
    column,
    lay_out,
    objects_of,
    rules_of,
    via_document,
    via_project,
)
from tests.readers.support import read

OUTSIDE = {"name": "polygon", "all_points_x": [200, 220, 220], "all_points_y": [1, 1, 9]}
EXPORT = "via_region_data.json"


def labelled(folder, document, **others):
    files = {entry["filename"]: None for entry in document.values()}
    files |= {f"{name}.json": json.dumps(each) for name, each in others.items()}
    return lay_out(folder, files | {EXPORT: json.dumps(document)})


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("named", ["", EXPORT, "project.json"])
def test_every_type_of_shape_is_an_object(tmp_path, version, named):
    shapes = [
        VIA_BOX,
        {"name": "circle", "cx": 20, "cy": 20, "r": 5},
        {"name": "ellipse", "cx": 20, "cy": 20, "rx": 5, "ry": 9, "theta": 1.571},
        {"name": "point", "cx": 1, "cy": 1},
        OUTSIDE | {"name": "polyline"},
        OUTSIDE,
    ]
    document = via_document({"0.jpg": shapes}, version)
    dataset = read(labelled(tmp_path, document, project=via_project(document)) / named)
    objects = objects_of(dataset)
    assert (dataset.kind, len(objects), objects.class_names) == ("VIA", 6, ["cat"])
    boxes = [[10, 10, 40, 30], [15, 15, 25, 25], [11, 15, 29, 25]]
    assert objects.boxes[:3].round().tolist() == boxes
    assert not objects.issues and not dataset.issues


def test_each_faulty_shape_is_on_its_own_image(tmp_path):
    shapes = [VIA_BOX, {}, VIA_BOX | {"x": "10"}, OUTSIDE | {"all_points_y": [1, 1]}]
    document = via_document({f"{n}.jpg": [shape] for n, shape in enumerate(shapes)})
    assert rules_of(labelled(tmp_path, document)) == [("bad-annotation", n) for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("attributes", "classes"),
    [
        ({"blurred": "no", "class": "cat"}, ["cat"]),
        ({"name": "", "pet": {"cat": True, "dog": False}}, ["cat"]),
        ({"text": "EXIT"}, []),
        ({}, []),
    ],
)
def test_one_attribute_is_the_class(tmp_path, attributes, classes):
    document = via_document({"0.jpg": [VIA_BOX]})
    document["0.jpg99"]["regions"][0]["region_attributes"] = attributes
    assert objects_of(read(labelled(tmp_path, document))).class_names == classes


def test_a_test_folder_needs_no_file_and_other_labels_are_unread(tmp_path):
    document = via_document({"0.jpg": [VIA_BOX]})
    labelled(tmp_path / "train", document, other=via_document({"0.jpg": [OUTSIDE]}))
    labelled(tmp_path / "val", document)
    dataset = read(lay_out(tmp_path, {"test/0.jpg": None}))
    assert column(dataset, "split") == ["train", "val", "test"]
    assert [(i.rule, i.path) for i in dataset.issues] == [("unread-labels", "train/other.json")]
    assert f"val/{EXPORT}" in dataset.used


@pytest.mark.parametrize(
    ("in_coco", "in_via", "kind", "unread"),
    [
        (4, 2, "VIA", "coco.json"),
        (2, 2, "COCO", EXPORT),
        (4, 4, "COCO", EXPORT),
    ],
)
def test_a_stale_file_gives_way_only_to_a_sound_one(tmp_path, in_coco, in_via, kind, unread):
    files = {
        "coco.json": json.dumps(coco_document(*[{}] * in_coco)),
        EXPORT: json.dumps(via_document({f"{n + 1}.jpg": [VIA_BOX] for n in range(in_via)})),
    }
    dataset = read(lay_out(tmp_path, files | {"1.jpg": None, "2.jpg": None}))
    assert dataset.kind == kind
    assert [(each.rule, each.path) for each in dataset.issues] == [("unread-labels", unread)]


def test_a_stale_file_gives_no_way_to_a_part_of_it(tmp_path):
    files = {
        "coco.json": json.dumps(coco_document(*[{}] * 6)),
        EXPORT: json.dumps(via_document({"1.jpg": [VIA_BOX], "2.jpg": [VIA_BOX]})),
    }
    assert read(lay_out(tmp_path, files | {f"{n}.jpg": None for n in (1, 2, 3)})).kind == "COCO"


def test_an_old_file_comes_second(tmp_path):
    old = via_document({"0.jpg": [OUTSIDE]})
    labelled(tmp_path, via_document({"0.jpg": [VIA_BOX]}), old_via_region_data=old)
    assert read(tmp_path).labels_from == EXPORT


def test_a_file_that_is_cut_or_too_large_says_so(tmp_path, monkeypatch):
    path = labelled(tmp_path, via_document({"0.jpg": [VIA_BOX]})) / EXPORT
    path.write_text(path.read_text()[:-9])
    assert [issue.rule for issue in read(tmp_path).issues] == ["bad-annotation"]
    monkeypatch.setattr(via._Via, "largest_bytes", 99)
    with pytest.raises(PreflightError, match="the limit for VIA"):
        read(path)


@pytest.mark.parametrize("version", [1, 2])
def test_an_export_cleans_the_project_too(tmp_path, version):
    document = via_document({"0.jpg": [OUTSIDE, VIA_BOX], "1.jpg": [VIA_BOX]}, version)
    root = labelled(tmp_path / "set", document, project=via_project(document))
    (root / "1.jpg").write_bytes(b"junk")
    preflight.check(root, drop="object", grid=0).export(clean := tmp_path / "clean")
    cleaned = via_document({"0.jpg": [VIA_BOX]}, version)
    assert json.loads((clean / EXPORT).read_text()) == cleaned
    assert json.loads((clean / "project.json").read_text()) == via_project(cleaned)
    assert preflight.check(clean, grid=0).findings.empty
