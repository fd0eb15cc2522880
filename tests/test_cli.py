import json
import os
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image

import preflight
from preflight.rules.registry import RULES
from tests.support import COMMAND, photo_set, read_csv, run, write_csv

OUTPUTS = "cleaned.csv files.csv findings.csv grid.png rejected.csv report.html report.json"


@pytest.fixture
def folder(tmp_path):
    photo_set(tmp_path, 4)
    return tmp_path


@pytest.mark.processes
def test_the_main_job(folder):
    (folder / "images/1.jpg").unlink()
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    done = run("check", "train.csv", cwd=folder)
    assert (done.returncode, "\x1b" in done.stdout, "\r" in done.stderr) == (1, False, False)
    out = folder / "preflight-report"
    assert sorted(path.name for path in out.iterdir()) == OUTPUTS.split()
    assert (out / "cleaned.csv").read_bytes() == before[folder / "train.csv"].replace(
        b"images/1.jpg\r\n", b""
    )
    assert [row["preflight_rules"] for row in read_csv(out / "rejected.csv")] == ["missing-file"]
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.processes
def test_a_pattern_of_shards_reaches_the_command_whole(folder):
    """On Windows no shell expands it, but click would."""
    for number in range(2):
        with tarfile.open(folder / f"train-{number}.tar", "w") as shard:
            shard.add(folder / f"images/{number}.jpg", f"{number}.jpg")
    done = run("check", "train-*.tar", "--format", "json", cwd=folder)
    assert (done.returncode, json.loads(done.stdout)["rows"]["kept"]) == (0, 2)


@pytest.mark.parametrize(
    ("rows", "flags", "status"),
    [
        ([], "", 0),
        ([], "--fail-on warning", 0),
        (["images/0.jpg"], "", 0),
        (["images/0.jpg"], "--fail-on warning", 1),
        (["gone.jpg"], "--fail-on never", 0),
        (["gone.jpg", "array.npy"], "", 3),
        (["array.npy"], "--fail-on never", 0),
        (["array.npy"], "--error missing-codec", 1),
        (["array.npy"], "--loader os.path:getsize --ignore loader-only", 0),
        ([], "--batch-size 3 --error last-batch", 1),
    ],
)
def test_exit_statuses(folder, rows, flags, status):
    np.save(folder / "array.npy", np.zeros(4, "datetime64[D]"))  # Dates are not read.
    with (folder / "train.csv").open("a") as manifest:
        manifest.writelines(f"{row}\n" for row in rows)
    done = run("check", "train.csv", "--no-write", "--grid", 0, *flags.split(), cwd=folder)
    assert done.returncode == status, done.stdout + done.stderr
    assert not (folder / "preflight-report").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train.csv --ignore trunkated", "Did you mean 'truncated'?"),
        ("train.csv --label pth", "Did you mean 'path'?"),
        ("train.csv --loader opencw", "Did you mean 'opencv'?"),
        ("train.csv --loader absent:load", "absent"),
        ("train.csv --image wrong/{path}", "Paths tried"),
        ("train.csv --out train.csv/out", "train.csv"),
        ("absent.csv", "absent.csv"),
        ("a-0.tar a-1.tar", "quotes around a pattern"),
    ],
)
def test_bad_usage_is_one_message_and_writes_nothing(folder, arguments, words):
    done = run("check", *arguments.split(), cwd=folder)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: ")
    assert words in done.stderr
    assert "Traceback" not in done.stderr
    assert not (folder / "preflight-report").exists()


def test_json_on_standard_output_is_the_report_and_quiet_is_silent_when_all_is_well(folder):
    printed = run("check", "train.csv", "--format", "json", cwd=folder).stdout
    assert json.loads(printed) == json.loads((folder / "preflight-report/report.json").read_text())
    done = run("check", "train.csv", "--quiet", cwd=folder)
    assert done.stdout + done.stderr == ""


def test_a_sample_checks_seeded_rows_and_leaves_the_full_report_alone(folder):
    write_csv(
        folder / "train.csv", ["path", "box"], [[f"images/{n % 4}.jpg", n] for n in range(40)]
    )
    run("check", "train.csv", "--out", "out", cwd=folder)
    full = (folder / "out/report.json").read_bytes()
    chosen = []
    for seed in (1, 1, 2):
        run(
            "check",
            "train.csv",
            "--out",
            "out",
            "--sample",
            5,
            "--seed",
            seed,
            "--size",
            "1x1",
            cwd=folder,
        )
        chosen.append([row["box"] for row in read_csv(folder / "out/sample/rejected.csv")])
        assert [row["row"] for row in read_csv(folder / "out/sample/findings.csv")] == chosen[-1]
    assert len(chosen[0]) == 5
    assert chosen[0] == chosen[1] != chosen[2]
    assert not (folder / "out/sample/cleaned.csv").exists()
    assert (folder / "out/report.json").read_bytes() == full


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_rate_time_left_and_errors(folder):
    (folder / "images/0.jpg").write_bytes(b"")
    (folder / "slow.py").write_text(
        "import time\ndef load(path):\n    time.sleep(0.5)\n    return 1\n"
    )
    reader, writer = os.openpty()
    call = [*COMMAND, "check", "train.csv", "--loader", "slow:load", "--workers", "1"]
    subprocess.run(call, cwd=folder, stdout=subprocess.DEVNULL, stderr=writer, timeout=120)
    os.close(writer)
    shown = os.read(reader, 65536).decode()
    os.close(reader)
    for words in ("\r", "% |", "/4 files", "/s, ", " left", "errors: 1"):
        assert words in shown


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check train.csv <&- >&- 2>&-", 0),
        ("check train.csv --size 1x1 >&-", 1),
        ("check train.csv >&$unread", 0),
        ("rules >&-", 0),
        ("rules >&$unread", 0),
        ("rules >/dev/full", 2),
        ("--help >/dev/full", 2),
        ("rules garbeld 2>&-", 2),
        ("rules garbeld 2>&$unread", 2),
        ("--no-such-flag 2>&$unread", 2),
    ],
)
def test_a_closed_stream_gives_the_usual_status_and_no_traceback(folder, monkeypatch, line, status):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, unread = os.pipe()
    os.close(reader)
    call = ["bash", "-c", f'unread={unread}; "$@" {line}', "bash", *COMMAND]
    done = subprocess.run(
        call, cwd=folder, capture_output=True, text=True, pass_fds=[unread], timeout=120
    )
    os.close(unread)
    assert done.returncode == status, done.stderr
    assert all(line.startswith("Error: ") for line in done.stderr.splitlines())


def test_rules_help_and_version(tmp_path):
    listed = run("rules", cwd=tmp_path).stdout
    assert all(f"  {rule.text.name} " in listed for rule in RULES)
    assert "--warn garbled" in run("rules", "garbled", cwd=tmp_path).stdout
    mistyped = run("rules", "garbeld", cwd=tmp_path)
    assert (mistyped.returncode, "Did you mean 'garbled'?" in mistyped.stderr) == (2, True)
    assert run("--version", cwd=tmp_path).stdout == f"preflight {preflight.__version__}\n"


def imports_of(*arguments, cwd=None):
    call = [sys.executable, "-X", "importtime", "-m", "preflight", *arguments]
    done = subprocess.run(call, capture_output=True, text=True, check=True, cwd=cwd)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.processes
def test_a_plain_run_imports_only_what_it_uses(tmp_path):
    photo_set(tmp_path, 20)
    Image.open(tmp_path / "images/0.jpg").convert("L").save(tmp_path / "images/0.jpg")
    never = {"pandas", "cv2", "yaml", "charset_normalizer", "tqdm", "fsspec", "pyarrow", "tifffile"}
    _, cold = imports_of("check", "train.csv", cwd=tmp_path)
    assert {"PIL", "jinja2", "joblib"} <= cold
    assert not cold & never
    said, warm = imports_of("check", "train.csv", "--no-write", cwd=tmp_path)
    assert "20 from the cache" in said
    assert "--fix repairs" in said
    assert not warm & {*never, "PIL", "jinja2", "joblib", "importlib.metadata"}


def test_help_has_examples_and_imports_nothing_heavy():
    said, imported = imports_of("check", "--help")
    assert "preflight check train.csv" in said
    assert "click" in imported
    assert not imported & {"pandas", "cv2", "numpy", "PIL"}
