"""What release 38ee742 added: its flags, keywords, settings, Report members and outputs."""

import inspect
import json
import subprocess

import pytest

import preflight
from preflight import cli
from tests.released.annotated import RUNS, as_flags, make_sets
from tests.released.promises import (
    TABLES,
    WRITTEN_LATER,
    assert_same_settings,
    assert_same_shape,
    findings_in,
    report_in,
)
from tests.support import read_csv, run

INTERFACE = json.loads((WRITTEN_LATER / "interface.json").read_text())


@pytest.fixture
def sets(tmp_path, monkeypatch):
    make_sets(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def assert_as_released(out, name, but=()):
    ours, released = report_in(out), report_in(WRITTEN_LATER / name)
    for setting in but:
        del released["settings"][setting]
    assert_same_shape(ours, released)
    assert_same_settings(ours, released)
    assert ours["schema_version"] == released["schema_version"]
    assert ours["rows"].items() >= released["rows"].items()
    assert set(ours["outputs"]) >= set(released["outputs"])
    assert findings_in(out) >= findings_in(WRITTEN_LATER / name)
    assert read_csv(out / "cleaned.csv") == read_csv(WRITTEN_LATER / name / "cleaned.csv")
    for table in TABLES:
        columns = list(read_csv(WRITTEN_LATER / name / f"{table}.csv")[0])
        assert list(read_csv(out / f"{table}.csv")[0])[: len(columns)] == columns


def test_every_flag_is_still_there_and_takes_the_same_kind_of_value():
    ours = {
        flag: {"switch": option.is_flag, "repeats": option.multiple}
        for option in cli.check.params
        for flag in option.opts
        if flag.startswith("--")
    }
    for flag, released in INTERFACE["flags"].items():
        assert ours[flag]["switch"] == released["switch"], flag
        assert ours[flag]["repeats"] >= released["repeats"], flag


def test_every_keyword_keeps_its_default():
    parameters = inspect.signature(preflight.check).parameters
    assert {name: parameters[name].default for name in INTERFACE["keywords"]} == INTERFACE[
        "keywords"
    ]


def test_a_report_keeps_its_members_and_their_arguments(sets):
    report = preflight.check(**RUNS["boxes"], workers=1)
    for name in INTERFACE["properties"]:
        assert not callable(getattr(report, name)), name
    for name, released in INTERFACE["methods"].items():
        ours = list(inspect.signature(getattr(preflight.Report, name)).parameters)
        assert ours[: len(released)] == released
    assert report.kept == [0, 4, 6]
    assert (report.keeps("images/0.png"), report.keeps("images/4.png")) == (True, False)


@pytest.mark.parametrize("name", RUNS)
def test_the_flags_take_effect_and_the_outputs_keep_their_form(sets, name):
    done = run("check", *as_flags(RUNS[name]), "--out", "out", cwd=sets)
    assert (done.returncode, done.stderr) == (1, "")
    assert_as_released(sets / "out", name)


@pytest.mark.parametrize("name", RUNS)
def test_the_same_options_work_as_settings(sets, name):
    lines = [f"{key.replace('_', '-')} = {json.dumps(value)}" for key, value in RUNS[name].items()]
    (sets / "pyproject.toml").write_text("\n".join(["[tool.preflight]", *lines]))
    done = run("check", "--out", "out", cwd=sets)
    assert (done.returncode, done.stderr) == (1, "")
    assert_as_released(sets / "out", name)


@pytest.mark.parametrize("name", ["boxes", "labels", "slides"])
def test_the_same_options_work_as_keywords(sets, name):
    preflight.check(**RUNS[name]).write("out")
    assert_as_released(sets / "out", name, but=["fail_on"])  # Only the command has it.


def test_the_settings_of_the_export_and_of_the_hook_are_read(sets):
    subprocess.run(["git", "init", "--quiet"], cwd=sets, check=True)
    (sets / "pyproject.toml").write_text(
        '[tool.preflight]\nexport = "clean"\nexport-copies = true\nstaged = true\n'
    )
    done = run("check", "slides.csv", "--format", "json", cwd=sets)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["settings"]["staged"] is True
    copy = sets / "clean/slides/photo.png"
    assert copy.is_file() and not copy.is_symlink()
