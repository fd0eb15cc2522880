import re
import shlex
from dataclasses import replace

import pytest

import preflight
from preflight.message import Message, Option
from preflight.model.summary import Batches, ImageBatches, ObjectCounts, RowCounts, RuleCount
from preflight.outputs import sentences, terminal
from preflight.outputs.examples import first_findings, raised_rules
from tests.outputs.conftest import result_of
from tests.support import save_picture


def render(report, changes=None, **options):
    result = result_of(report)
    result = replace(result, summary=replace(result.summary, **(changes or {})))
    usual = {"out": "out", "written": ["grid.png"], "quiet": False, "colour": False, "width": 100}
    return terminal.render_summary(result, **{**usual, **options})


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.parametrize("width", [80, 100, 200])
def test_many_rules_fit_one_screen_and_errors_keep_their_messages(sample_report, width):
    shown = render(sample_report, width=width)
    result, lines = result_of(sample_report), shown.splitlines()
    assert lines[0] == "train.csv: 6 of 35 rows have errors; 29 are kept."
    assert "grid.png" in lines[-1]
    assert len(lines) <= terminal.SCREEN_LINES
    assert all(len(line) <= width for line in lines if not line.startswith("inferred"))
    for name, rule in sample_report.summary["rules"].items():
        assert name in shown
        if rule["severity"] == "error":
            assert rule["examples"][0] in shown
            (text,) = [each for each in raised_rules(result) if each.name == name]
            (finding,) = first_findings(result, text, 2)
            assert f"{finding.message.seen()} Fix: " in squeezed(shown)


def test_the_worst_warning_comes_first_and_takes_in_what_it_implies(sample_report):
    warnings = re.findall(r"^warning +(.*)", render(sample_report), re.MULTILINE)
    assert warnings[0].startswith("split-leak (2 rows, also near-duplicate)")
    assert not any(line.startswith("near-duplicate") for line in warnings)


@pytest.mark.parametrize("quiet", [False, True])
def test_each_cause_of_one_rule_gets_its_own_remedy_once(tmp_path, quiet):
    save_picture(tmp_path / "a.jpg", 0)
    for index in range(12):
        (tmp_path / f"b{index}.jpg").write_text("<!DOCTYPE html><html></html>")
    (tmp_path / "c.jpg").write_text("version https://git-lfs.github.com/spec/v1\n")
    shown = squeezed(render(preflight.check(tmp_path, grid=0, workers=1), quiet=quiet))
    assert [shown.count(text) for text in ("Fix:", "git lfs pull", "Download")] == [2, 1, 1]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ({"image": ["Image"], "mask": ["m/{id}.png"], "root": "data"}, ""),
        ({"mask": ["m/{id}.png"], "root": "data"}, "--image '{image}'"),
        ({"image": ["image"], "mask": ["id"]}, "--root data --mask 'm/{id}.png'"),
    ],
)
def test_what_was_typed_is_not_shown_as_inferred(sample_report, typed, shown):
    flags = [Option("root", "data"), Option("image", "{image}"), Option("mask", "m/{id}.png")]
    text = render(sample_report, {"flags": flags, "settings": typed})
    assert "".join(re.findall("^inferred +(.*)", text, re.MULTILINE)) == shown


def test_an_inferred_label_is_shown_although_the_settings_record_it(sample_report):
    changes = {"flags": [Option("label", "breed")], "settings": {"label": "breed"}}
    assert "inferred   --label breed" in render(sample_report, changes)


def test_a_flag_stays_on_one_line_with_its_value(sample_report):
    for width in range(40, 70):
        notice = Message(
            "A loader may still fail. To reject them: ", Option("error", "loader-risk")
        )
        assert "--error loader-risk" in render(sample_report, {"notices": [notice]}, width=width)


def test_a_line_of_code_is_never_broken(sample_report):
    code = "df['path'] = df['path'].str.replace('a', '/')"
    assert code in render(sample_report, {"notices": [f"Fix it: {code}"]}, width=40)


def test_a_pair_of_copies_is_told_once(sample_report):
    rules = {"duplicate": result_of(sample_report).summary.rules["duplicate"]}
    assert render(sample_report, {"rules": rules}).count("The same bytes") == 1


def test_colour_adds_codes_and_nothing_else(sample_report):
    coloured = render(sample_report, colour=True)
    assert "\x1b[" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == render(sample_report)


def test_flags_are_quoted_and_never_wrapped(sample_report):
    flags = ["--root", "my data/" * 100, "--image", "train/{Image Index}.png"]
    options = [Option("root", flags[1]), Option("image", flags[3])]
    lines = render(sample_report, {"flags": options}, width=40).splitlines()
    assert [shlex.split(line)[1:] for line in lines if line.startswith("inferred")] == [flags]


def test_notices_follow_the_verdict(sample_report):
    lines = render(sample_report, {"notices": ["Mind this."]}).splitlines()
    read_as = "a table: 35 rows with mask; 5 classes from 'label'; train 26, val 9"
    assert lines[1:3] == [f"read as    {read_as}", "Mind this."]


def test_quiet_shows_only_what_fails_the_run(sample_report):
    shown = render(sample_report, quiet=True)
    assert "images/boat_2.jpg" in shown
    assert "split-leak" not in shown
    assert "grid.png" not in shown
    assert "split-leak" in render(sample_report, {"settings": {"fail_on": "warning"}}, quiet=True)
    warnings = {"odd-mode": result_of(sample_report).summary.rules["odd-mode"]}
    assert render(sample_report, {"rules": warnings}, quiet=True) == ""


@pytest.mark.parametrize("quiet", [False, True])
def test_users_text_cannot_steer_the_terminal(odd_text_report, quiet):
    shown = render(odd_text_report, quiet=quiet, width=140)
    assert r"red\x1b[31m\x07\u202egpj" in shown
    assert all(line.isprintable() for line in shown.split("\n"))
    assert len(shown) < 5000


@pytest.mark.parametrize(
    ("rejected", "unchecked", "severity", "sentence"),
    [
        (0, 0, None, "No errors; all 1,000 rows are kept."),
        (0, 0, "warning", "No errors, only warnings; all 1,000 rows are kept."),
        (
            0,
            0,
            "unchecked",
            "A part of the dataset could not be checked, but all 1,000 rows are kept.",
        ),
        (0, 0, "error", "The dataset as a whole has errors, but all 1,000 rows are kept."),
        (1, 0, "error", "1 of 1,000 rows has errors; 999 are kept."),
        (2, 2, "unchecked", "2 of 1,000 rows could not be checked; 998 are kept."),
        (999, 2, "error", "997 of 1,000 rows have errors and 2 could not be checked; 1 is kept."),
    ],
)
def test_verdict(sample_report, rejected, unchecked, severity, sentence):
    rows = RowCounts(1000, 1000 - rejected, rejected, unchecked, 0, 1000)
    rules = {"rule": RuleCount(severity, 1, 1, 1, [])} if severity else {}
    summary = replace(result_of(sample_report).summary, rows=rows, rules=rules, may_stop=[])
    assert sentences.verdict(summary) == sentence


def test_the_verdict_counts_objects_that_were_dropped_alone(sample_report):
    changes = {"rows": RowCounts(9, 9, 0, 0, 0, 9), "objects": ObjectCounts(30, 28, None, {})}
    verdict = sentences.verdict(replace(result_of(sample_report).summary, **changes))
    assert verdict == "2 of 30 objects have errors and are dropped; all 9 rows are kept."


def test_batches_in_plain_words(sample_report):
    batches = {
        "all": Batches(19439, 3239, 5, 2_000_000, None),
        "val": Batches(13, 2, 1, 900, ImageBatches(6, 1, 0)),
        "test": Batches(0, 0, 0, 0, None),
    }
    summary = result_of(sample_report).summary
    summary = replace(summary, plan=summary.plan._replace(batch_size=6, batches=batches))
    assert list(sentences.batch_plan(summary, 2)) == [
        "19,439 rows make 3,239 batches of 6 and a last one of 5. A batch takes at most 2.0 MB.",
        "val: 13 rows make 2 batches of 6 and a last one of 1; 6 images make 1 batch of 6. "
        "A batch takes at most 900 bytes.",
        "report.json has 1 more split.",
    ]
