"""The command's flags, exit statuses, rule names and hook, as scripts rely on them."""

import json
import os
import re
import signal
import subprocess

import pytest

import preflight
from tests.released.datasets import every_flag, make_plain_set
from tests.released.promises import (
    TABLES,
    WRITTEN,
    WRITTEN_LATER,
    assert_every_option_took_effect,
    assert_same_shape,
    assert_starts_with_released_columns,
    report_in,
)
from tests.support import COMMAND, REPOSITORY, photo_set, read_csv, run, wait_until


def test_every_flag_takes_effect_and_the_outputs_keep_their_form(paired, servers):
    done = run("check", "train.csv", *every_flag(servers), cwd=paired)
    assert (done.returncode, done.stderr) == (1, "")
    out, released = paired / "out", WRITTEN / "paired"
    assert_every_option_took_effect(out, servers)
    assert any((paired / "cache").iterdir())

    assert json.loads(done.stdout) == report_in(out)
    assert_same_shape(report_in(out), report_in(released))
    for table in TABLES:
        assert_starts_with_released_columns(read_csv(out / f"{table}.csv")[0], table, "paired")
    cleaned = [(folder / "cleaned.csv").read_bytes().splitlines() for folder in (out, released)]
    assert cleaned[0] == cleaned[1]


def test_a_quick_look_leaves_nothing_behind(tmp_path):
    make_plain_set(tmp_path)
    flags = ("--sample", 3, "--no-write", "--no-cache", "--workers", 1, "--format", "json")
    report = json.loads(run("check", "train.csv", *flags, cwd=tmp_path).stdout)
    assert (report["rows"]["total"], report["rows"]["in_manifest"]) == (3, 7)
    assert sorted(os.listdir(tmp_path)) == ["images", "train.csv"]
    assert not os.listdir(os.environ["PREFLIGHT_CACHE_DIR"])


WARNING, ERROR, UNCHECKED = "images/0.jpg", "gone.jpg", "drawing.eps"


@pytest.mark.parametrize(
    ("rows", "flags", "status"),
    [
        ([WARNING], "", 0),
        ([WARNING], "--fail-on warning", 1),
        ([], "--label absent --fail-on never", 2),
        ([], "--no-such-flag", 2),
        ([ERROR, UNCHECKED], "--fail-on error --format text", 3),
        ([ERROR, UNCHECKED], "--fail-on never", 0),
    ],
)
def test_exit_statuses(tmp_path, rows, flags, status):
    (tmp_path / UNCHECKED).write_text("%!PS-Adobe-3.0 EPSF-3.0\n")
    with photo_set(tmp_path, 2).open("a") as manifest:
        manifest.writelines(f"{row}\n" for row in rows)
    quick = ("--no-write", "--grid", 0, "--workers", 1)
    done = run("check", "train.csv", *quick, *flags.split(), cwd=tmp_path)
    assert done.returncode == status, done.stdout + done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_an_interrupt_gives_130(tmp_path):
    photo_set(tmp_path, 1)
    (tmp_path / "slow.py").write_text(
        "import time\ndef load(path):\n    open('started', 'w').close()\n    time.sleep(60)\n"
    )
    with subprocess.Popen(
        [*COMMAND, "check", "train.csv", "--loader", "slow:load", "--workers", "1"],
        cwd=tmp_path,
        # A test runner in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        wait_until(lambda: (tmp_path / "started").exists() or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def severities(listing):
    """Each rule in the output of `preflight rules`, with the heading that it stands under."""
    _, *parts = re.split(r"(?m)^(Errors|Unchecked|Warnings)\b", listing)
    return {
        rule: heading
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
        for rule in re.findall(r"(?m)^  (\S+)", text)
    }


@pytest.mark.parametrize(("release", "count"), [(WRITTEN, 48), (WRITTEN_LATER, 81)])
def test_rules_keep_their_names_and_default_severities(tmp_path, release, count):
    released = severities((release / "rules.txt").read_text())
    assert len(released) == count
    ours = severities(run("rules", cwd=tmp_path).stdout)
    released["non-finite"] = "Errors"  # CHANGELOG.md gives the upgrade step.
    assert {rule: ours.get(rule) for rule in released} == released


def test_a_rule_the_version_and_the_help_can_be_asked_for(tmp_path):
    assert run("rules", "truncated", cwd=tmp_path).stdout.startswith("truncated")
    assert run("--version", cwd=tmp_path).stdout == f"preflight {preflight.__version__}\n"
    assert "--help" in run("check", "-h", cwd=tmp_path).stdout


def test_the_hook_keeps_its_id():
    assert "- id: preflight" in (REPOSITORY / ".pre-commit-hooks.yaml").read_text().splitlines()
