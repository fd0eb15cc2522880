import shutil

import preflight
from tests.support import messages, save_picture, write_csv


def seen(report, rule):
    return [text.removesuffix(" Keep it in one split.") for text in messages(report, rule)]


def test_a_leak_names_the_other_copy_and_its_split(tmp_path):
    save_picture(tmp_path / "a.png", 0)
    save_picture(tmp_path / "c.png", 1)
    shutil.copy(tmp_path / "a.png", tmp_path / "b.png")
    rows = [["a.png", "train"], ["b.png", "val"]]
    rows += [["c.png", split] for split in ("train", "val", "test")]
    report = preflight.check(write_csv(tmp_path / "all.csv", ["path", "split"], rows), grid=0)
    assert seen(report, "split-leak")[:3] == [
        "Same picture as b.png in the split 'val'.",
        "Same picture as a.png in the split 'train'.",
        "This file is also in the split 'test'. The picture is in the split 'val' too.",
    ]


def test_a_leak_names_the_other_manifest(tmp_path, monkeypatch):
    save_picture(tmp_path / "a.png", 0)
    save_picture(tmp_path / "test/12.png", 0)
    write_csv(tmp_path / "train.csv", ["path", "patient"], [["a.png", "p1"]])
    write_csv(tmp_path / "test.csv", ["path", "patient"], [["test/12.png", "p1"]])
    monkeypatch.chdir(tmp_path)
    report = preflight.check("train.csv", against="test.csv", group="patient", grid=0)
    assert seen(report, "split-leak") == ["Same picture as test/12.png in test.csv."]
    assert seen(report, "group-leak") == ["The group 'p1' is also in test.csv."]
