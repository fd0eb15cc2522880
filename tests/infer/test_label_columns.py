"""One-hot columns, and the label of a table with two columns."""

import pytest

import preflight
from preflight.model.labelling import of_labels
from tests.readers.support import read, refusal, touch
from tests.support import save_picture


def table(folder, header, rows):
    touch(folder, [f"p{number}.jpg" for number in range(len(rows))])
    lines = [header, *(f"p{number}.jpg,{row}" for number, row in enumerate(rows))]
    (folder / "t.csv").write_text("\n".join(filter(None, lines)) + "\n")
    return folder / "t.csv"


def tags(dataset):
    labels = dataset.samples.labels
    return [labels.parts[code] if code >= 0 else None for code in labels.codes]


@pytest.mark.parametrize("stated", [{}, {"label": "cat,sea lion"}])
def test_flags_are_tags(tmp_path, stated):
    path = table(tmp_path, "filename, cat, sea lion", [" 1, 0", "0.0,1.0", "1,1", "0,-1", ","])
    expected = [("cat",), ("sea lion",), ("cat", "sea lion"), (), None]
    assert tags(read(path, **stated)) == expected


@pytest.mark.parametrize(
    ("header", "rows", "column"),
    [
        ("path,first class,second class", ["1,0", "0,1"], "first class,second class"),
        ("path,label,night", ["1,0", "1,1", "0,0"], "label"),
        ("path,label,night,rain", ["a,1,0", "b,0,1"], "label"),
        ("path,a,b,is_valid", ["1,0,0", "0,1,1"], "a,b"),
        ("path,a,b,city,lens,owner", ["1,0,x,y,z", "0,1,x,y,z"], None),
        ("path,a,b", ["0,0", "0,0"], None),
        ("path,a,b", ["0.5,0.5", "0.5,0.5"], None),
    ],
)
def test_which_flags_are_inferred(tmp_path, header, rows, column):
    labels = read(table(tmp_path, header, rows)).samples.labels
    assert (labels and labels.column) == column


def test_stated_columns_must_hold_flags(tmp_path):
    path = table(tmp_path, 'path,a,b,"c,d"', ["1,x,k", "0,y,k"])
    assert "'b' does not" in refusal(read, path, label="a,b")
    assert read(path, label="c,d").samples.labels.names == ["k"]


def test_one_odd_cell_is_a_finding(tmp_path):
    dataset = read(table(tmp_path, "path,a,b", ["1,0", "0,1"] * 15 + ["0,11"]))
    assert [(issue.rule, issue.row) for issue in dataset.issues] == [("odd-label", 30)]
    assert of_labels(dataset.samples.labels).names == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "values", "is_label"),
    [
        ("hemorrhage", ["0", "1"], True),
        ("Id", ["w_1", "w_2", "new_whale"], True),
        ("tags", ["haze", "road", "haze road", "road haze"], True),
        ("", ["3", "1", "2"], True),
        ("", list(map(str, range(20, 400, 20))), True),
        ("age", ["3", "1", "2"], False),
        ("years", list(map(str, range(20, 40))), False),
        ("price", ["0.5", "1.25", "3"], False),
        ("about", ["a dog on the beach", "two cats in a box"], False),
        ("pixels", [" ".join(map(str, range(1, 400, 3))), "-1"], False),
        ("part", ["train", "test"], False),
    ],
)
def test_the_other_of_two_columns(tmp_path, name, values, is_label):
    path = table(tmp_path, name and f"image,{name}", values * 3)
    assert (read(path).samples.labels is not None) == is_label


def test_transcriptions_and_groups_are_no_classes(tmp_path):
    assert read(table(tmp_path, "image,word", list("abcdefga"))).samples.labels is None
    assert read(table(tmp_path, "image,who", list("aabb")), group="who").samples.labels is None


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("path,2,5,None,x", ["1,0,0,0", "0,1,0,0", "0,0,1,0", "0,0,0,1"]),
        ("path,2,5", ["1,0", "0,1"]),
        ("path,label", ["0.0", "0.5", "1.0", "3.0"]),
    ],
)
def test_flags_and_fractions_have_no_gap(tmp_path, header, rows):
    path = table(tmp_path, header, rows * 3)
    for number in range(3 * len(rows)):
        save_picture(tmp_path / f"p{number}.jpg", number)
    report = preflight.check(path, cache=False, workers=1)
    assert "class-gap" not in str(report)
    assert len(report.cleaned) == 3 * len(rows)
