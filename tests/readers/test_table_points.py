"""Keypoints in a folder's tables."""

import json

import pytest

import preflight
from tests.readers.annotations.support import lay_out
from tests.readers.support import read
from tests.support import rows_by_rule

PICTURES = {f"{n}.jpg": None for n in range(4)}
PLACES = [(10, 20), (30, 40), (50, 60)]
CELLS = "10,20,30,40,50,60"


def table(header, *cells):
    lines = [f"{n}.jpg,{each}" for n, each in enumerate(cells * (4 // len(cells)))]
    return "\n".join([header, *lines]).lstrip() + "\n"


def listed(points):
    return json.dumps([{"image": name, "keypoints": points} for name in PICTURES])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table("file,x1,y1,x2,y2,x3,y3", CELLS)),
        ("a.csv", table("file,Nose_X,Nose_Y,earx,eary,x_toe,y_toe", CELLS)),
        ("a.csv", table("file,x0,x1,x2,y0,y1,y2,x3,y3", "10,30,50,20,40,60,-1,-1")),
        ("a.csv", table("file,ax,ay,bx,by,cx,cy,dx,dy", CELLS + ",,")),
        ("a.csv", table("file,x1,y1,x2,y2,x3,y3,yaw_angle,age", CELLS + ",0.5,30")),
        ("a.json", listed(PLACES)),
        ("a.json", listed([[x, y, 2] for x, y in PLACES] + [[0, 0, 0]])),
        ("a.json", listed([{"x": x, "y": y} for x, y in PLACES])),
        ("a.json", listed(dict(zip("abc", PLACES, strict=True)))),
    ],
)
def test_points_are_read_as_people_write_them(tmp_path, name, content):
    dataset = read(lay_out(tmp_path, PICTURES | {name: content}))
    assert dataset.samples.objects.points.values.tolist() == [10, 20, 30, 40, 50, 60] * 4
    assert not dataset.issues


@pytest.mark.parametrize(("header", "end"), [("", ""), ("", ","), (",0,1,2,3,4,5,6,7", "")])
def test_many_bare_numbers_that_lie_in_their_pictures_are_points(tmp_path, header, end):
    values = [10.5, 20.5, 30.5, 40.5, 50.5, 60.5, 70.5, 9.5]
    content = table(header, ",".join(map(str, values)) + end)
    dataset = read(lay_out(tmp_path, PICTURES | {"a.csv": content}))
    assert dataset.samples.objects.points.values.tolist() == values * 4
    assert (len(dataset.table), dataset.issues) == (4, [])


@pytest.mark.parametrize("other", ["class", "radius", "width,height"])
def test_points_may_have_a_class_a_number_or_a_size_beside_them(tmp_path, other):
    rest = {"class": ["a", "b"], "radius": ["3", "4"], "width,height": ["96,72"]}[other]
    content = table(f"file,ax,ay,bx,by,{other}", *(f"10,20,30,40,{cells}" for cells in rest))
    dataset = read(lay_out(tmp_path, PICTURES | {"a.csv": content}))
    assert (len(dataset.samples.objects), dataset.issues) == (4, [])
    assert bool(dataset.samples.labels) == (other == "class")


@pytest.mark.parametrize(
    "content",
    [
        table("", CELLS),
        table("", "1,2,5,4,3,2,1,5"),
        table("", "10.5,20.5,30.5,40.5,50.5,60.5,70.5,90.5"),
        table("", "0,10.5,20.5,30.5,40.5,1,15.5,25.5,35.5,45.5"),
        table("file,label,gaze_x,gaze_y", "a,0.1,0.2", "b,0.3,0.4"),
        table("file,x,y,z", "1,2,3", "4,5,6"),
        table("file,x,y", "5120,2048", "512,4096"),
        table("file,x,y", "-0.5,0.1", "0.3,-0.4"),
        table("file,spacing_x,spacing_y", "0.5,0.5"),
    ],
)
def test_other_numbers_are_no_points(tmp_path, content):
    assert read(lay_out(tmp_path, PICTURES | {"a.csv": content})).samples.objects is None


@pytest.mark.parametrize("names", ["x_position,y_position,pitch", "gyro_x,gyro_y,gyro_z"])
def test_the_place_of_a_vehicle_is_one_of_its_measurements(tmp_path, names):
    log = table(f"file,angle,brake,{names}", "0.5,0,9.5,8.5,0.5", "0.1,1,9.7,8.6,0.6")
    dataset = read(lay_out(tmp_path, PICTURES | {"log.csv": log}))
    assert (dataset.other_labels, dataset.issues) == ("values from log.csv", [])


@pytest.mark.parametrize(
    "cells", [("96,72", "0,0", "9,80", "?,1"), ("1,1", "0,.5", "0,1.2", "inf,1")]
)
def test_a_point_outside_its_image_or_not_a_number_only_warns(tmp_path, cells):
    report = preflight.check(lay_out(tmp_path, PICTURES | {"a.csv": table("file,x,y", *cells)}))
    assert rows_by_rule(report) == {"outside-image": [2], "bad-annotation": [3]}
    assert report.ok and "3 points from a.csv" in str(report)


def test_a_table_of_boxes_comes_before_one_of_points(tmp_path):
    files = {"a.csv": table("file,x,y", "1,2"), "b.csv": table("file,x1,y1,x2,y2", "9,9,30,30")}
    assert read(lay_out(tmp_path, PICTURES | files)).samples.objects.has_box.all()


def test_tables_of_points_that_share_images_leak(tmp_path):
    files = {"train.csv": table("file,x,y", "1,2"), "val.csv": table("name,x,y", "1,2")}
    report = preflight.check(lay_out(tmp_path, PICTURES | files))
    assert "8 points" in str(report) and len(rows_by_rule(report)["split-leak"]) == 8


@pytest.mark.parametrize(
    ("header", "cells", "rule"),
    [
        ("caption", ["a cat", "a dog", "a fox", ""], "bad-caption"),
        ("steering", ["0.1", "0.2", "0.3", "nan"], "missing-label"),
        ("kind", "abab", "unread-labels"),
    ],
)
def test_the_columns_beside_the_points_are_not_passed_over(tmp_path, header, cells, rule):
    content = table(f"file,x,y,{header}", *(f"{n},2,{cell}" for n, cell in enumerate(cells)))
    assert [
        each.rule for each in read(lay_out(tmp_path, PICTURES | {"a.csv": content})).issues
    ] == [rule]


def test_an_export_keeps_the_points_of_the_rows_that_stay(tmp_path):
    content = table("file,x,y", "1,2", "3,4", "5,6", "7,8")
    folder = lay_out(tmp_path / "set", PICTURES | {"a.csv": content, "1.jpg": b"junk"})
    preflight.check(folder).export(tmp_path / "clean")
    assert (tmp_path / "clean/a.csv").read_text() == content.replace("1.jpg,3,4\n", "")


def test_tables_of_other_points_on_the_same_images_are_all_read(tmp_path):
    files = {f"{part}.csv": table(f"file,{part}_x,{part}_y", "5,6") for part in ("eye", "nose")}
    assert len(read(lay_out(tmp_path, PICTURES | files)).samples.objects) == 8
