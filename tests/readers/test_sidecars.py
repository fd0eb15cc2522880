"""A home-made label file for each image."""

import json

import pytest

import preflight
from tests.readers.annotations.support import column, lay_out
from tests.readers.support import read
from tests.support import rows_by_rule

IMAGES = {f"images/{n}.jpg": None for n in range(12)}


def labelled(folder, suffix, content, **changes):
    files = {f"labels/{n}{suffix}": changes.get(f"_{n}", content(n)) for n in range(12)}
    return lay_out(
        folder, IMAGES | {path: text for path, text in files.items() if text is not None}
    )


def numbers(dataset):
    return [int(path[7:-4]) for path in column(dataset, "path")]


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".txt", lambda n: f"\ufeff{n % 3}\r\n"),
        (".json", lambda n: json.dumps({"file": f"{n}.jpg", "label": n % 3, "note": []})),
    ],
)
def test_each_file_gives_its_image_a_class(tmp_path, suffix, content):
    dataset = read(labelled(tmp_path, suffix, content))
    assert column(dataset, "label") == [str(n % 3) for n in numbers(dataset)]
    assert (dataset.labels_from, dataset.issues) == (f"labels/*{suffix}", [])


def test_an_empty_or_absent_number_gets_one_warning(tmp_path):
    folder = labelled(tmp_path, ".txt", lambda n: f"{n}.5", _0="", _1=None)
    assert rows_by_rule(preflight.check(folder, grid=0)) == {"missing-label": [0, 1]}


def test_only_a_test_set_needs_no_such_files(tmp_path):
    files = {
        f"{split}/{split}{n}.jpg": None for split in ("test", "train", "val") for n in range(4)
    }
    files |= {f"train/train{n}.txt": f"{n}.5" for n in range(4)}
    report = preflight.check(lay_out(tmp_path, files), grid=0)
    assert rows_by_rule(report) == {"missing-label": [8, 9, 10, 11]}


def test_numbers_that_do_not_repeat_are_values(tmp_path):
    dataset = read(labelled(tmp_path, ".txt", lambda n: f"{n}.5"))
    assert column(dataset, "value") == [f"{n}.5" for n in numbers(dataset)]


def points(n):
    return json.dumps({"points": [[n, 5], [500 if n == 11 else 20, 30]]})


def test_an_export_lacks_the_points_that_were_dropped(tmp_path):
    folder = labelled(tmp_path / "set", ".json", points)
    preflight.check(folder, grid=0, error="outside-image", drop="object").export(tmp_path / "out")
    assert (tmp_path / "out/labels/11.json").read_text() == '{"points": []}'
    assert (tmp_path / "out/labels/1.json").read_text() == points(1)


def test_each_fault_of_points_is_on_its_own_image(tmp_path):
    folder = labelled(tmp_path / "set", ".json", points, _0="[[1,", _1=None)
    (folder / "images/10.jpg").write_text("junk")
    report = preflight.check(folder, grid=0)
    assert rows_by_rule(report) == {
        "bad-annotation": [0],
        "missing-annotation": [1],
        "not-an-image": [2],
        "outside-image": [3],
    }
    report.export(tmp_path / "export")
    exported = {path.stem for path in (tmp_path / "export/labels").iterdir()}
    assert exported == set(map(str, range(12))) - {"0", "1", "10"}


def test_an_export_has_the_repaired_label(tmp_path):
    def content(n):
        return json.dumps({"label": "Cat" if n == 1 else ["dog", "cat"][n % 2], "seen": n})

    report = preflight.check(labelled(tmp_path / "set", ".json", content), grid=0)
    report.export(tmp_path / "export", fix=True)
    exported = json.loads((tmp_path / "export/labels/1.json").read_text())
    assert exported == {"label": "cat", "seen": 1}


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".txt", lambda n: f"{n} 7 9"),
        (".txt", lambda n: str(n) if n else "7 9"),
        (".json", lambda n: json.dumps([[1, 0, 0], [0, 1, 0], [0, 0, 1]])),
        (".json", lambda n: json.dumps({"camera": "ab"[n % 2]})),
        (".json", lambda n: json.dumps({"label": "ab"[n % 2], "points": [[201, 5], [900, n]]})),
        (".json", lambda n: json.dumps({"label": "a", "bbox": [1, 2, 30, 40 + n]})),
        (".json", lambda n: json.dumps({"colour": "ab"[n % 2], "shape": "cd"[n % 3 > 0]})),
    ],
)
def test_files_that_are_not_understood_stay_unread(tmp_path, suffix, content):
    issues = read(labelled(tmp_path, suffix, content)).issues
    assert [(each.rule, each.path) for each in issues] == [("unread-labels", "labels")]
