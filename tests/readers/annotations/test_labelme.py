import json

import preflight
from tests.readers.annotations.support import labelme_json, lay_out, objects_of, rules_of
from tests.readers.support import read
from tests.support import rows_by_rule

BOX = ("rectangle", [[40, 30], [10, 10]])
OUTSIDE = ("polygon", [[200, 200], [220, 200], [220, 220]])


def labelled(folder, *documents):
    files = {f"{n}.jpg": None for n in range(len(documents))}
    return lay_out(folder, files | {f"{n}.json": each for n, each in enumerate(documents) if each})


def test_every_type_of_shape_is_an_object(tmp_path):
    shapes = [
        BOX,
        ("circle", [[50, 40], [50, 45]]),
        ("polygon", [[1, 1], [20, 1], [20, 20]]),
        ("point", [[5, 5]]),
        ("linestrip", [[1, 1], [9, 9], [20, 9]]),
    ]
    dataset = read(labelled(tmp_path, labelme_json("0.jpg", *shapes)))
    objects = objects_of(dataset)
    assert (dataset.kind, len(objects), objects.class_names) == ("LabelMe", 5, ["cat"])
    assert objects.boxes[:2].tolist() == [[10, 10, 40, 30], [45, 35, 55, 45]]
    assert rows_by_rule(preflight.check(tmp_path, grid=0)) == {}


def test_the_folders_that_it_exports_are_no_further_samples(tmp_path):
    labelled(tmp_path, *(labelme_json(f"{n}.jpg") for n in range(4)))
    lay_out(tmp_path, {f"{n}_json/{name}.png": None for n in range(4) for name in ("img", "label")})
    assert read(tmp_path).path_columns[0].paths == [f"{n}.jpg" for n in range(4)]


def test_each_fault_is_on_its_own_image(tmp_path):
    documents = [
        labelme_json("0.jpg"),
        labelme_json("..\\1.jpg"),
        labelme_json("2.jpg")[:-20],
        labelme_json("3.jpg", ("rectangle", [])),
        None,
        labelme_json("5.jpg", OUTSIDE),
    ]
    assert rows_by_rule(preflight.check(labelled(tmp_path, *documents), grid=0)) == {
        "annotation-risk": [1],
        "bad-annotation": [2, 3],
        "missing-annotation": [4],
        "outside-image": [5],
    }


def test_the_files_may_have_a_folder_of_their_own(tmp_path):
    files = {"images/a.jpg": None, "annotations/a.json": labelme_json("../images/a.jpg")}
    assert rules_of(lay_out(tmp_path, files)) == []


def test_an_export_loses_only_the_bad_shape(tmp_path):
    documents = labelme_json("0.jpg", BOX, OUTSIDE), labelme_json("1.jpg")
    report = preflight.check(labelled(tmp_path / "set", *documents), drop="object", grid=0)
    report.export(tmp_path / "clean")
    shapes = json.loads((tmp_path / "clean/0.json").read_text())["shapes"]
    assert [shape["points"] for shape in shapes] == [BOX[1]]
    assert (tmp_path / "clean/1.json").read_text() == documents[1]
    assert rows_by_rule(preflight.check(tmp_path / "clean", grid=0)) == {}
