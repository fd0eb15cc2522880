from dataclasses import replace

import pytest

from preflight.message import FilePath, Foreign, Message, Option
from preflight.outputs.page.privacy import shareable
from tests.outputs.conftest import result_of


def shown_as(report, part):
    (note,) = shared(report, notes=[Message(part)]).notes
    return str(note)


def shared(report, **changes):
    result = result_of(report)
    return shareable(replace(result, summary=replace(result.summary, **changes))).summary


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("No such file: '/mnt/My Secret/a.txt'.", "No such file: '.../a.txt'."),
        ('Cannot open "C:\\My Secret\\a.txt"', 'Cannot open ".../a.txt"'),
        ("Tried [/mnt/secret/a.txt]", "Tried [.../a.txt]"),
        ("Tried a.txt,/mnt/secret/a.txt", "Tried a.txt,.../a.txt"),
        ("Tried `~/secret/a.txt`", "Tried `.../a.txt`"),
        ("It is in '/mnt/My Secr...'.", "It is in '.../'."),
        ("Cannot read /mnt/secr...ng_name.png", "Cannot read .../ng_name.png"),
        ("It holds </b>, 1 / 2 and 'images/a b/c.png'.", None),
    ],
)
def test_foreign_words_name_no_outside_folder(sample_report, note, shown):
    assert shown_as(sample_report, Foreign(note)) == (shown or note)


@pytest.mark.parametrize(
    ("part", "shown"),
    [
        (FilePath("/mnt/My Secret/a b.txt"), ".../a b.txt"),
        (FilePath("C:\\My Secret\\a.txt"), ".../a.txt"),
        (FilePath("/mnt/secr...ng_name.png"), ".../ng_name.png"),
        (FilePath("https://me:word@host/secret/a.png?token=1"), ".../a.png"),
        (FilePath("images/left /right.png"), "images/left /right.png"),
        (Foreign("403 for https://me:word@host/secret/a.png?token=1"), "403 for .../a.png"),
        (Option("root", "/mnt/My Secret/data"), "--root .../data"),
        (Option("loader", "mask=/secret/load.py:read"), "--loader mask=.../load.py:read"),
    ],
)
def test_paths_and_options_name_no_outside_folder(sample_report, part, shown):
    assert shown_as(sample_report, part) == shown
    (note,) = shared(sample_report, notes=[Message("Wrong.", remedy=part)]).notes
    assert note.advice() == shown


def test_a_users_label_is_not_taken_for_a_path(sample_report):
    note = "The class '/m/01g317' has no row."
    assert shown_as(sample_report, note) == note
    assert shared(sample_report, notes=[note]).notes == [note]


def test_a_path_inside_the_root_starts_there(sample_report):
    path = f"{result_of(sample_report).root}/labels/a.txt"
    assert shown_as(sample_report, FilePath(path)) == "labels/a.txt"
    assert shown_as(sample_report, Foreign(f"Cannot open '{path}'")) == "Cannot open 'labels/a.txt'"


def test_settings_and_flags_name_no_outside_folder(sample_report):
    settings = {
        "annotations": "secret/boxes.json",
        "loader": {"image": ["/mnt/My Secret/load.py:read"]},
        "image": ["images/{id}.png"],
    }
    summary = shared(
        sample_report, settings=settings, flags=[Option("mask", "/My Secret/{id}.png")]
    )
    assert summary.settings == {
        "annotations": ".../boxes.json",
        "loader": {"image": [".../load.py:read"]},
        "image": ["images/{id}.png"],
    }
    assert summary.flags == [Option("mask", ".../{id}.png")]
