import re

import pytest

import preflight
from preflight.message import Message
from preflight.rules.registry import RULES
from tests.support import save_picture

FLAG = re.compile(r"(?<![\w(-])--[a-z]")


def test_no_rule_has_a_flag_in_its_plain_words():
    for rule in RULES:
        for text in (rule.text.meaning, rule.text.why, rule.text.remedy, rule.text.workaround):
            assert not FLAG.search(Message.of(text).text(keywords=True))


@pytest.mark.parametrize("name", ["tower --seed 7.jpg", "--size.jpg", "St. Mary the Virgin.jpg"])
def test_a_file_name_is_never_reworded_or_taken_for_advice(tmp_path, name):
    for each in (name, "z.jpg"):
        save_picture(tmp_path / each, 0)
    save_picture(tmp_path / "y.jpg", 1)
    report = preflight.check(tmp_path, grid=0)
    for shown in (" ".join(repr(report).split()), report._repr_html_()):
        assert name in shown
        assert "seed=" not in shown
        assert "Fix: Mary" not in shown


def test_a_report_shows_keywords(sample_report):
    assert 'warn="garbled"' in repr(sample_report)
    assert not FLAG.search(repr(sample_report))
    assert not FLAG.search(
        re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", sample_report._repr_html_())
    )


def test_an_error_names_the_keyword():
    with pytest.raises(preflight.PreflightError, match=r"^batch_size= takes a whole number"):
        preflight.check("train.csv", batch_size=0)
