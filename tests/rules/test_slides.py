import numpy as np
import pytest

from preflight.errors import PreflightError
from preflight.model.facts import Facts
from preflight.model.settings import parse_settings
from preflight.rules.outcomes import Skipped
from preflight.rules.slides import RULES
from tests.rules.support import evidence


def judge(slides, **options):
    """Each rule's messages by row, for slides given as (format, levels, mpp)."""
    facts = Facts.blank(len(slides))
    facts.records[["format", "levels", "mpp"]] = slides
    facts.records["whole"] = True
    data = evidence(facts, options)
    found = {}
    for rule in RULES:
        for outcome in rule.judge(data):
            if isinstance(outcome, Skipped):
                found[rule.text.name] = "skipped"
            elif len(outcome.rows):
                rows = outcome.rows.tolist()
                found[rule.text.name] = dict(zip(rows, outcome.message, strict=True))
    return found


USUAL = [("SVS", 3, mpp) for mpp in np.linspace(0.228, 0.263, 27)]
ODD = [("TIFF", 1, 0.25), ("SVS", 3, 0), ("SVS", 3, 0.5)]


def test_slides_that_differ_from_nearly_all_are_odd():
    [(rule, found)] = judge(ODD + USUAL).items()
    assert (rule, list(found)) == ("odd-resolution", [0, 1, 2])
    assert found[0].startswith("Has 1 level, while most slides have 3,")
    assert found[1].startswith("States no micrometres per pixel, while most slides have about 0.25")
    assert found[2].startswith("Has 0.5 micrometres per pixel")


def test_a_mixed_set_and_plain_tiffs_have_no_odd_one():
    assert judge(USUAL + [("SVS", 4, 0.5)] * 9) == {}
    assert judge([("TIFF", 1, 0)] * 20 + [("TIFF", 3, 0.5)]) == {}


def test_a_stated_expectation_replaces_the_guess_about_it():
    found = judge(ODD + USUAL, min_levels=3)
    assert (list(found["wrong-resolution"]), list(found["odd-resolution"])) == ([0], [1, 2])
    found = judge(ODD + USUAL, min_levels="1", mpp="0.2-0.5")
    assert {rule: list(rows) for rule, rows in found.items()} == {"wrong-resolution": [1]}


def test_only_slides_are_held_to_an_expectation():
    assert judge([("JPEG", 1, 0), ("NDPI", 4, 0.2499999)], min_levels=2, mpp=(0.25, 0.3)) == {}
    assert judge([("JPEG", 1, 0)], mpp="0.2-0.3") == {"wrong-resolution": "skipped"}


@pytest.mark.parametrize("typed", ["0.25", "0.5-0.2", "0-1", "a-b", "nan-1", 0.25, (1, 2, 3)])
def test_mpp_takes_a_rising_range(typed):
    with pytest.raises(PreflightError, match=r"--mpp takes .* such as 0\.2-0\.55"):
        parse_settings({"mpp": typed})
