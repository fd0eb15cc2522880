import shutil

import pytest

import preflight
from preflight.model.settings import parse_settings
from preflight.rules.spellings import misspelt
from tests.support import messages, rows_by_rule, save_picture, write_csv


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for seed in range(16):
        save_picture(folder / f"{seed}.png", seed)
    for copy in range(5):
        shutil.copy(folder / "15.png", folder / f"copy{copy}.png")
    shutil.copy(folder / "14.png", folder / "twin.png")
    return folder


def check(folder, labels, splits=None, names=range(16), **options):
    columns = [[f"{name}.png" for name in names], labels, *([splits] if splits else [])]
    header = ["path", "label", "split"][: len(columns)]
    manifest = write_csv(folder / "train.csv", header, zip(*columns, strict=False))
    return preflight.check(manifest, grid=0, ignore="unlisted-file", **options)


@pytest.mark.parametrize(
    ("counts", "odd"),
    [
        ({"sparrow": 14, "sparow": 1, "pigeon": 14, "Pigeon": 1}, ["Pigeon", "sparow"]),
        ({"motorcycle": 30, "motorcylce": 2}, ["motorcylce"]),
        ({"sea lion": 9, "sea_lion": 4}, ["sea_lion"]),
        ({"cat": 50, "car": 1, "bat": 50}, []),
        ({"P": 50, "p": 3}, []),
        ({"class_10": 50, "class_11": 1, "type a": 50, "type b": 1}, []),
        ({"100": 50, "-100": 1, "1-1": 9, "11": 1, "1.0": 9, "10": 1}, []),
        ({"horse": 50, "house": 2, "yak": 1, "gnu": 2, "emu": 3}, []),
    ],
)
def test_only_rare_slips_are_misspelt(counts, odd):
    assert sorted(misspelt(counts)) == odd


def test_classes_are_a_list_a_count_or_a_file(tmp_path):
    (tmp_path / "names.txt").write_text("\ufeffcat\r\nsea lion\r\n\r\n", encoding="utf-8")
    (tmp_path / "ids.csv").write_text("cat,0\nsea lion,1\n")
    for value in (
        "cat, sea lion",
        ["cat", "sea lion"],
        tmp_path / "names.txt",
        tmp_path / "ids.csv",
    ):
        assert parse_settings({"classes": value}).classes == ("cat", "sea lion")
    assert parse_settings({"classes": 3}).classes == ("0", "1", "2")
    with pytest.raises(preflight.PreflightError, match="cannot read"):
        parse_settings({"classes": "absent.txt"})


def test_odd_labels_warn_and_are_unknown_once_classes_are_stated(folder):
    labels = ["sparrow"] * 7 + ["pigeon"] * 6 + ["sparow", "Pigeon", "pigeon "]
    assert rows_by_rule(check(folder, labels)) == {"odd-label": [13, 14, 15]}
    report = check(folder, labels, classes="sparrow,pigeon")
    assert rows_by_rule(report) == {"unknown-class": [13, 14], "odd-label": [15]}
    assert messages(report, "class-lost") == []


def test_whole_numbers_must_run_from_zero(folder):
    labels = ["1", "2.0", "1|4", "4"]
    report = check(folder, labels)
    assert "run from 1 to 4 and skip 3" in messages(report, "class-gap")[0]
    assert report.summary["classes"]["all"]["4"] == {"before": 2, "after": 2}
    assert rows_by_rule(check(folder, labels, classes=4)) == {"unknown-class": [2, 3]}


def test_classes_without_labels_do_not_pass_in_silence(folder):
    notes = check(folder, ["", ""], classes="cat").summary["notes"]
    assert any("checked nothing" in note for note in notes)


def test_a_count_and_names_reject_no_row(folder):
    report = check(folder, ["cat", "dog", "owl"], classes=2)
    assert (report.summary["ok"], report.summary["rows"]["kept"]) == (False, 3)


def test_a_class_absent_from_a_split_and_splits_in_two_spellings(folder):
    labels = ["cat", "dog", "owl", "cat", "dog", ""]
    report = check(folder, labels, ["train", "train", "TRAIN", "val", "val", "test"])
    assert messages(report, "class-gap") == ["The split 'val' has no 'owl', which others have."]
    assert list(report.summary["classes"]) == ["train", "val"]
    assert any("'TRAIN'" in note for note in report.summary["notes"])


@pytest.mark.parametrize(("options", "kept"), [({}, 7), ({"error": "duplicate"}, 1)])
def test_a_placeholder_stands_for_duplicates_and_spares_none(folder, options, kept):
    names = [*(f"copy{n}" for n in range(5)), 14, "twin"]
    report = check(
        folder, ["cat", "dog", "owl", "cat", "dog", "cat", "cat"], None, names, **options
    )
    assert rows_by_rule(report) == {"placeholder": [0, 1, 2, 3, 4], "duplicate": [5, 6]}
    assert report.summary["rows"]["kept"] == kept


def test_copies_that_share_a_tag_are_no_placeholder(folder):
    labels = ["cat", "cat|dog", "cat|dog", "cat|owl", "cat|owl"]
    report = check(folder, labels, None, [f"copy{n}" for n in range(5)])
    assert set(rows_by_rule(report)) == {"duplicate", "label-conflict"}


def test_one_odd_label_among_copies_is_a_conflict(folder):
    report = check(folder, ["cat"] * 4 + ["dog"], None, [f"copy{n}" for n in range(5)])
    assert set(rows_by_rule(report)) == {"duplicate", "label-conflict"}


@pytest.mark.parametrize(("other", "conflict"), [("dog|cat", False), ("dog", True)])
def test_copies_agree_if_they_have_the_same_labels_in_any_order(folder, other, conflict):
    report = check(folder, ["cat|dog", other], None, [14, "twin"])
    assert ("label-conflict" in report.summary["rules"]) == conflict


@pytest.mark.parametrize(("usual", "other"), [("caf\u00e9", "cafe\u0301"), ("val", "\uff56al")])
def test_a_name_in_two_unicode_forms_is_one_split_and_an_odd_label(folder, usual, other):
    names = [usual, usual, other, "test"]
    report = check(folder, names, names)
    assert rows_by_rule(report)["odd-label"] == [2]
    assert list(report.summary["classes"]) == [usual, "test"]
    assert any("The split is spelled" in note for note in report.summary["notes"])
