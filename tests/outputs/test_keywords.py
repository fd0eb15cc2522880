import re

import pytest

import preflight
from preflight.outputs.keywords import in_keywords, in_keywords_html
from preflight.rules.registry import RULES

FLAG = re.compile(r"(?<![\w(-])--[a-z]")


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("If they look right, pass --warn garbled.", 'If they look right, pass warn="garbled".'),
        ("--error duplicate keeps the first.", 'error="duplicate" keeps the first.'),
        (
            "Point --root at it, or raise --memory-limit.",
            "Point root= at it, or raise memory_limit=.",
        ),
        (
            "With --git: try --scale 4 or --export-copies.",
            "With git=True: try scale=4 or copies=True.",
        ),
        (
            "--root 'my data' --image '{a}' --image 'it'\"'\"'s/{b}.png'",
            'root="my data", image=["{a}", "it\'s/{b}.png"]',
        ),
        ("a--size.jpg, b/--size, --size.jpg, git --cached x", None),
    ],
)
def test_flags_become_keywords_and_other_text_stays(flags, keywords):
    assert in_keywords(flags) == (keywords or flags)


def test_no_word_of_a_remedy_is_taken_for_a_value():
    names = {rule.text.name for rule in RULES}
    for rule in RULES:
        reworded = in_keywords(str(rule.text.remedy))
        assert not FLAG.search(reworded)
        values = set(re.findall(r'\w="([a-z-]+)"', reworded))
        assert values <= {*names, "object", "image"}, reworded


def test_markup_stays_and_text_stays_text():
    style = "<style>a { --size: 1px; top: var(--size) }</style>"
    page = f"{style}<code>--image &#39;&lt;b&gt;&#39;</code>"
    assert in_keywords_html(page) == f"{style}<code>image=&quot;&lt;b&gt;&quot;</code>"


def test_a_report_shows_keywords(sample_report):
    assert 'warn="garbled"' in repr(sample_report)
    assert not FLAG.search(repr(sample_report))
    assert not FLAG.search(
        re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", sample_report._repr_html_())
    )


def test_an_error_names_the_keyword():
    with pytest.raises(preflight.PreflightError, match=r"^batch_size= takes a whole number"):
        preflight.check("train.csv", batch_size=0)
