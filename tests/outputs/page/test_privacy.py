from dataclasses import replace

import pytest

from preflight.outputs.page.privacy import shareable
from tests.outputs.conftest import result_of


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
def test_a_sentence_names_no_outside_folder(sample_report, note, shown):
    assert shared(sample_report, notes=[note]).notes == [shown or note]


def test_settings_and_flags_name_no_outside_folder(sample_report):
    settings = {
        "annotations": "secret/boxes.json",
        "loader": {"image": ["/mnt/My Secret/load.py:read"]},
        "image": ["images/{id}.png"],
    }
    summary = shared(sample_report, settings=settings, flags=["--mask", "/My Secret/{id}.png"])
    assert summary.settings == {
        "annotations": ".../boxes.json",
        "loader": {"image": [".../load.py:read"]},
        "image": ["images/{id}.png"],
    }
    assert summary.flags == ["--mask", ".../{id}.png"]
