import os
import signal
import subprocess
import sys
import threading
from itertools import pairwise

import psutil
import pytest

import preflight
from preflight.workers import launch
from tests.support import (
    COMMAND,
    REPOSITORY,
    is_running,
    messages,
    photo_set,
    rows_by_rule,
    save_picture,
    wait_until,
    write_csv,
)
from tests.workers.misbehaving import LOADER

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")]


def named_set(folder, names):
    for seed, name in enumerate(names):
        save_picture(folder / f"{name}.jpg", seed)
    return write_csv(folder / "train.csv", ["path"], [[f"{name}.jpg"] for name in names])


@pytest.mark.parametrize("workers", [1, 3])
def test_each_fault_costs_its_own_file_and_no_other(tmp_path, workers):
    children_before = set(psutil.Process().children())
    faults = ["segfault", "abort", "sleep", "stuck", "bloat", "exit", "once", "chatter"]
    names = [name for n, fault in enumerate(faults) for name in (fault, f"{fault[:2]}{n}")]
    report = preflight.check(
        named_set(tmp_path, names), loader=LOADER, workers=workers, timeout=2, memory_limit="300MB"
    )
    assert rows_by_rule(report) == {
        "decoder-crash": [0, 2],
        "timeout": [4, 6],
        "over-limit": [8],
        "loader-failed": [10],
    }
    assert report.summary["rows"]["kept"] == len(names) - 6
    assert "SIGSEGV" in messages(report, "decoder-crash")[0]
    assert set(psutil.Process().children()) <= children_before


def test_memory_that_earlier_files_leaked_is_not_blamed_on_a_later_one(tmp_path):
    names = [f"leak-{n}" for n in range(4)]
    manifest = named_set(tmp_path, names)
    report = preflight.check(manifest, loader=LOADER, workers=1, memory_limit="300MB")
    assert (rows_by_rule(report), report.summary["rows"]["kept"]) == ({}, 4)
    calls = [line.split() for line in (tmp_path / "leaks.log").read_text().splitlines()]
    assert {name for name, _ in calls} == set(names)
    # The file at which a worker outgrew the limit is the first that the next one gets.
    restarts = [(last, first) for (last, old), (first, new) in pairwise(calls) if old != new]
    assert restarts
    assert all(last == first for last, first in restarts)


def test_the_memory_of_the_worker_is_watched_and_not_its_launchers(tmp_path, monkeypatch):
    """In a venv on Windows, sys.executable only starts the real interpreter."""

    def load(path):
        import time

        hoard = b"x" * 400_000_000
        time.sleep(1)
        return len(hoard)

    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    report = preflight.check(photo_set(tmp_path, 1), loader=load, workers=1, memory_limit="300MB")
    assert rows_by_rule(report) == {"over-limit": [0]}


def test_a_file_too_large_for_one_share_gets_all_the_memory(tmp_path, monkeypatch):
    def load(path):
        import time

        hoard = b"x" * (400_000_000 if path.endswith("large.jpg") else 1)
        time.sleep(0.2)
        return len(hoard)

    monkeypatch.setattr(launch, "available_memory", lambda: 1_000_000_000)
    manifest = named_set(tmp_path, ["a", "large", "b", "c"])
    assert preflight.check(manifest, loader=load, workers=3).ok
    limited = preflight.check(manifest, loader=load, workers=3, memory_limit="250MB")
    assert rows_by_rule(limited) == {"over-limit": [1]}


def test_a_limit_below_an_idle_worker_is_bad_usage(tmp_path):
    with pytest.raises(preflight.PreflightError, match="before it opens any file"):
        preflight.check(photo_set(tmp_path, 2), memory_limit="5MB")


def test_importing_a_framework_is_not_the_files_time(tmp_path, monkeypatch):
    (tmp_path / "slow_framework.py").write_text("import time\ntime.sleep(3)\n")
    (tmp_path / "eager.py").write_text("import slow_framework\nload = len\n")
    monkeypatch.chdir(tmp_path)
    manifest = named_set(tmp_path, ["slowimport"])
    for loader in (LOADER, "eager:load"):
        assert preflight.check(manifest, loader=loader, timeout=1.5).ok
    assert not (tmp_path / "__pycache__").exists()


def test_a_loader_whose_import_kills_the_worker_is_bad_usage(tmp_path, monkeypatch):
    (tmp_path / "fatal.py").write_text("import os\nos.abort()\n")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(preflight.PreflightError, match=r"SIGABRT.*importing the loader fatal:load"):
        preflight.check(photo_set(tmp_path, 2), loader="fatal:load")


def test_workers_never_see_the_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    def load(path):
        import os

        return os.environ["CUDA_VISIBLE_DEVICES"] == "-1" or None

    assert preflight.check(photo_set(tmp_path, 1), loader=load).ok
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "0"


@pytest.mark.parametrize("blow", ["SIGKILL", "SIGSTOP"])
def test_a_worker_hit_from_outside_loses_no_row(tmp_path, blow):
    marker = tmp_path / "pid"

    def load(path):
        import os
        import time

        if not marker.exists():
            marker.write_text(str(os.getpid()))
        time.sleep(0.05)
        return True

    def strike():
        pid = wait_until(lambda: marker.exists() and marker.read_text())
        os.kill(int(pid), getattr(signal, blow))

    striker = threading.Thread(target=strike)
    striker.start()
    report = preflight.check(photo_set(tmp_path, 20), loader=load, workers=1, timeout=2)
    striker.join()
    assert report.summary["rows"]["kept"] == 20


@pytest.mark.parametrize(
    ("blow", "status", "workers"),
    [
        ("SIGINT", 130, 1),
        ("SIGINT", 130, 2),
        ("SIGTERM", -15, 2),
        ("SIGHUP", -1, 2),
        ("SIGKILL", -9, 2),
    ],
)
def test_an_ended_run_leaves_no_process_and_no_output(tmp_path, blow, status, workers):
    if blow == "SIGKILL" and sys.platform != "linux":
        pytest.skip("only Linux can end the programs of a worker that is stuck")

    def heed_signals():  # A test runner in the background hands down ignored ones.
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    # After SIGKILL nothing is left that could look for a program in a session of its own.
    second = "program-2" if blow == "SIGKILL" else "program-detached"
    manifest = named_set(tmp_path, ["program-1", second, "a"])
    call = [*COMMAND, "check", manifest, "--loader", LOADER, "--workers", str(workers)]
    with subprocess.Popen(
        [*call, "--out", tmp_path / "out"],
        cwd=REPOSITORY,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_signals,
    ) as parent:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == workers)
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(getattr(signal, blow))
        assert "Traceback" not in parent.communicate(timeout=20)[1]
    assert parent.returncode == status
    assert len(children) == 2 * workers
    wait_until(lambda: not any(map(is_running, children)), 5)
    assert not (tmp_path / "out").exists()


def test_a_run_under_nohup_outlives_its_terminal(tmp_path):
    (tmp_path / "hang_up.py").write_text(
        "import os\ndef load(path):\n    os.kill(os.getppid(), 1)  # SIGHUP\n    return 1\n"
    )
    call = ["nohup", *COMMAND, "check", photo_set(tmp_path, 1), "--loader", "hang_up:load"]
    done = subprocess.run([*call, "--no-write"], cwd=tmp_path, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
