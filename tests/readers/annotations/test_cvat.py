import shutil

import pytest

import preflight
from preflight.errors import PreflightError
from tests.readers.annotations.support import (
    CVAT_BOX,
    column,
    cvat_image,
    cvat_xml,
    faults_of,
    lay_out,
    objects_of,
)
from tests.readers.support import read
from tests.support import rows_by_rule

OUTSIDE = '<polygon label="cat" points="200,1;220,1;220,9"><attribute name="age"/></polygon>'


def task(folder, *shapes):
    """An image for each text of shapes."""
    images = [cvat_image(f"{n}.jpg", each) for n, each in enumerate(shapes)]
    files = {f"images/{n}.jpg": None for n in range(len(shapes))}
    return lay_out(folder, files | {"annotations.xml": cvat_xml(*images)})


@pytest.mark.parametrize("named", ["", "annotations.xml"])
def test_every_type_of_shape_is_an_object(tmp_path, named):
    shapes = [
        CVAT_BOX,
        '<ellipse label="cat" cx="20" cy="20" rx="5" ry="9" rotation="90"/>',
        '<mask label="cat" rle="1, 5" left="1" top="2" width="2" height="3"/>',
        CVAT_BOX.replace("/>", ' rotation="90"/>'),
        '<polyline label="cat" points="1,1;9,1"/><tag label="cat"/>',
        '<skeleton label="cat"><points label="nose" points="1,1"/></skeleton>',
    ]
    dataset = read(task(tmp_path, "".join(shapes)) / named)
    objects = objects_of(dataset)
    assert (dataset.kind, len(objects), objects.issues) == ("CVAT", 7, [])
    assert objects.declared_classes == {"cat": "cat"}
    boxes = [[10, 10, 40, 30], [11, 15, 29, 25], [1, 2, 3, 5]]
    assert objects.boxes[:3].round().tolist() == boxes
    assert objects.polygons.of(3)[0].round().tolist() == [35, 5, 35, 35, 15, 35, 15, 5]


def test_each_fault_is_on_its_own_image(tmp_path):
    shapes = [
        CVAT_BOX,
        CVAT_BOX.replace('xtl="10"', ""),
        '<mask label="cat" rle="1, 9" left="1" top="2" width="2" height="3"/>',
        CVAT_BOX.replace("cat", "age"),
        CVAT_BOX.replace('xbr="40"', 'xbr="5" rotation="20"'),
        OUTSIDE,
    ]
    assert rows_by_rule(preflight.check(task(tmp_path, *shapes), grid=0)) == {
        "bad-annotation": [1, 2],
        "unknown-class": [3],
        "empty-box": [4],
        "outside-image": [5],
    }
    assert faults_of(tmp_path)[0][2] == "The <box> on line 5 of annotations.xml has no xtl."


@pytest.mark.parametrize("named", ["set", "set/annotations.xml", "set.zip"])
def test_a_projects_subsets_are_its_folders_and_splits(tmp_path, named):
    subsets = ["Train", "Validation", "default"]
    xml = cvat_xml(*(cvat_image("0.jpg", subset=subset) for subset in subsets))
    files = {f"images/{subset}/0.jpg": None for subset in subsets}
    root = lay_out(tmp_path / "set", files | {"annotations.xml": xml})
    shutil.make_archive(root, "zip", root)
    dataset = read(tmp_path / named)
    assert [path.split("/")[-2] for path in column(dataset, "path")] == subsets
    assert column(dataset, "split") == ["train", "val", ""]


@pytest.mark.parametrize(
    ("old", "new", "said", "rule"),
    [
        (
            "<annotations>",
            '<!DOCTYPE a [<!ENTITY e "x">]><annotations>',
            "entity",
            "bad-annotation",
        ),
        ("</annotations>", "", "not valid XML", "bad-annotation"),
        ("</meta>", '</meta><track label="cat"/>', "for video", "unread-labels"),
    ],
)
def test_a_file_that_is_not_read_says_why(tmp_path, old, new, said, rule):
    path = task(tmp_path, CVAT_BOX) / "annotations.xml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(PreflightError, match=said):
        read(path)
    assert [issue.rule for issue in read(tmp_path).issues] == [rule]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_cleaned_file_keeps_every_other_byte(tmp_path, encoding):
    root = task(tmp_path / "set", CVAT_BOX + OUTSIDE + '<tag label="cat"/>', OUTSIDE)
    (root / "images/1.jpg").write_bytes(b"junk")
    text = (root / "annotations.xml").read_text()
    (root / "annotations.xml").write_text(text, encoding)
    report = preflight.check(root, drop="object", grid=0)
    report.write(tmp_path / "out")
    report.export(tmp_path / "clean")
    cleaned = text.replace(cvat_image("1.jpg", OUTSIDE), "").replace(OUTSIDE, "")
    assert (tmp_path / "out/cleaned.xml").read_text(encoding) == cleaned
    assert (tmp_path / "clean/annotations.xml").read_text(encoding) == cleaned
    assert preflight.check(tmp_path / "clean", grid=0).findings.empty


def test_absolute_names_lead_into_the_export(tmp_path):
    xml = cvat_xml(cvat_image(tmp_path / "set/a&amp;b.jpg"))
    root = lay_out(tmp_path / "set", {"a&b.jpg": None, "annotations.xml": xml})
    preflight.check(root / "annotations.xml", grid=0).export(tmp_path / "clean")
    assert str(tmp_path / "clean/a&amp;b.jpg") in (tmp_path / "clean/cleaned.xml").read_text()


def test_an_empty_file_is_not_passed_over(tmp_path):
    (task(tmp_path, CVAT_BOX) / "annotations.xml").write_text("")
    assert [issue.rule for issue in read(tmp_path).issues] == ["bad-annotation"]


def test_a_blank_label_is_no_class(tmp_path):
    objects = objects_of(read(task(tmp_path, CVAT_BOX.replace("cat", ""))))
    assert (len(objects), objects.class_names, objects.issues) == (1, [], [])
