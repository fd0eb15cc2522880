import os
import sys
import threading

import pytest

from preflight.outputs import progress
from preflight.outputs.progress import progress_bar


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(progress, "_BAR_SECONDS", 1e-6)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 1e-6)


def scan(shown=True):
    with progress_bar(1000, shown) as update:
        for done, errors in ((1e-9, 0), (500, 2), (400, 2), (999, 3)):
            update(done, errors)


def test_a_log_gets_plain_lines_that_never_go_back_or_round_up(eager, capsys):
    scan()
    out, log = capsys.readouterr()
    lines = log.split("\n")
    assert (out, lines.pop(), "\r" in log, "\x1b" in log) == ("", "", False, False)
    assert [line.split()[:2] for line in lines] == [
        ["0%", "0/1,000"],
        ["50%", "500/1,000"],
        ["50%", "500/1,000"],
        ["99%", "999/1,000"],
    ]
    assert all("/s, " in line for line in lines)
    assert lines[-1].endswith(" left, errors: 3")


def test_a_short_scan_leaves_nothing_in_a_log(capsys):
    scan()
    assert capsys.readouterr() == ("", "")


def test_progress_can_be_switched_off(eager, capsys):
    scan(shown=False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("columns", [0, 40, 120])
def test_a_terminal_gets_one_line_that_fits_and_is_wiped(eager, monkeypatch, columns):
    termios = pytest.importorskip("termios")
    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24 if columns else 0, columns))
    with open(writer, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        scan()
        print("$", end="", file=terminal, flush=True)
        shown = b""
        while not shown.endswith(b"$"):
            shown += os.read(reader, 65536)
    os.close(reader)
    *_, last, wiped, prompt = shown.decode().split("\r")
    assert b"\n" not in shown
    assert last.startswith(" 99% |")
    assert "999/1,000 files" in last
    assert (columns or 80) - len(last.rstrip()) in (1, 2)  # It may be cut after a space.
    assert (wiped.strip(), prompt) == ("", "$")
    assert len(wiped) >= len(last.rstrip())


def test_a_log_that_nobody_reads_holds_up_no_thread(eager, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as unread, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", unread)
        with progress_bar(10, True) as update:
            update(1, 0)
            other = threading.Thread(target=update, args=(2, 0), daemon=True)
            other.start()
            other.join(10)
            assert not other.is_alive()
        with open(os.devnull, "w") as null:
            os.dup2(null.fileno(), writer)
