import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

import preflight
from preflight.outputs.progress import progress_bar
from preflight.workers.python_dataset.source import never_ends
from tests.python_dataset.datasets import image
from tests.support import rows_by_rule


def stream_of(count, **faults):
    def make():
        for position in range(count):
            yield faults.get(f"at{position}", lambda: None)() or (image(position), position % 2)

    return make


def failing_where(fails):
    """Under map(), which unlike a generator goes on after an exception."""
    return lambda position: 1 / 0 if fails(position) else image(position)


def test_a_generator_that_raises_leaves_the_rest_unchecked():
    faults = {"at3": lambda: (image(3, 20), 1), "at12": lambda: 1 / 0}
    report = preflight.check(stream_of(30, **faults), grid=4)
    assert rows_by_rule(report) == {"odd-sample": [3], "loader-failed": [12]}
    assert report.summary["rules"]["storage-error"]["severity"] == "unchecked"
    assert "at [12], so the rest is unchecked" in report.summary["notices"][0]
    assert report.summary["scan"]["workers"] == 1
    assert {3, *report._result.shown_rows} <= set(report._result.previews)


def test_a_stall_names_its_position_and_a_known_length_counts_the_rest():
    class Sized:
        __iter__ = staticmethod(stream_of(10, at6=lambda: time.sleep(600)))

        def __len__(self):
            return 10

    report = preflight.check(Sized(), timeout=1)
    assert rows_by_rule(report) == {"timeout": [6], "storage-error": [7, 8, 9]}
    assert report.summary["rows"]["unchecked"] == 3


def test_a_stream_that_can_go_on_is_followed_to_its_end():
    report = preflight.check(lambda: map(failing_where(lambda n: n == 4), range(9)))
    assert rows_by_rule(report) == {"loader-failed": [4]}
    assert (report.summary["rows"]["kept"], report.summary["notices"]) == (8, [])


def test_a_reader_that_is_stuck_on_one_error_counts_once():
    report = preflight.check(lambda: map(failing_where(lambda n: n >= 3), itertools.count()))
    assert rows_by_rule(report) == {"loader-failed": [3]}
    assert "storage-error" in report.summary["rules"]


def test_an_endless_stream_asks_for_a_sample():
    def make():
        return itertools.cycle([image(0), image(1)])

    with pytest.raises(preflight.PreflightError, match=r"never ends.*sample"):
        preflight.check(make)
    report = preflight.check(make, sample=25)
    assert (report.ok, report.summary["rows"]["kept"]) == (True, 25)


def test_a_while_true_is_endless_only_without_a_way_out():
    class Epochs:
        def __iter__(self):
            while True:
                yield from range(3)

    def breaks(items):
        while True:
            if not items:
                break
            yield items.pop()

    def catches(items):
        try:
            while True:
                yield next(items)
        except StopIteration:
            pass

    def raises():
        yield 1
        raise ValueError

    assert all(map(never_ends, [Epochs(), iter(Epochs())]))
    assert not any(map(never_ends, [breaks([]), catches([]), raises(), (n for n in "a"), {1}]))


def test_progress_shows_without_a_total(capsys, monkeypatch):
    monkeypatch.setattr("preflight.outputs.progress._LOG_SECONDS", 0)
    with progress_bar(None, True, "samples", "Ctrl-C stops") as update:
        update(1200, 3)
    assert re.search(r"1,200 samples, .*errors: 3. Ctrl-C stops", capsys.readouterr().err)


ENDLESS = """
import itertools, numpy, time

def make():
    for position, value in enumerate(itertools.cycle([1, 2])):
        if position == {stalls_at}:
            time.sleep(600)
        yield numpy.full((8, 8, 3), value, "uint8")
"""
# The command, with a line of progress for each sample.
SHOWING_PROGRESS = (
    "from preflight import cli; from preflight.outputs import progress; "
    "progress._LOG_SECONDS = 0; cli.main()"
)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("stalls_at", [None, 20])
def test_an_interrupt_gives_the_report_of_an_endless_stream_so_far(tmp_path, stalls_at):
    (tmp_path / "endless.py").write_text(ENDLESS.format(stalls_at=stalls_at))
    with subprocess.Popen(
        [sys.executable, "-c", SHOWING_PROGRESS, "check", "--dataset", "endless:make"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test runner in the background hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        progress = next(line for line in process.stderr if line.startswith("20 samples"))
        process.send_signal(signal.SIGINT)
        summary, _ = process.communicate(timeout=60)
    assert "Ctrl-C stops and reports" in progress
    assert process.returncode == 130
    assert "No errors" not in summary
    assert "so the rest is unchecked" in summary
    report = json.loads((tmp_path / "preflight-report/report.json").read_text())
    assert report["ok"] is False
    assert report["rows"]["kept"] >= 20
    assert report["rules"]["storage-error"]["severity"] == "unchecked"
