"""A loader that misbehaves as each file's name tells it to."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

LOADER = f"{__name__}:load"
_hoard = []


def _once(path):
    marker = Path(f"{path}.seen")
    if not marker.exists():
        marker.touch()
        os.abort()


def _hold_the_gil(path):
    Path(f"{path}.pid").write_text(str(os.getpid()))
    ctypes.PyDLL(None).sleep(600)


def _start_a_program(path):
    subprocess.Popen(["sleep", "600"], start_new_session="detached" in path)
    _hold_the_gil(path)


def _leak(path):
    with Path(path).with_name("leaks.log").open("a") as log:
        print(Path(path).stem, os.getpid(), file=log)
    _hoard.append(b"x" * 100_000_000)
    time.sleep(0.3)


def _bloat(_):
    while True:
        _hoard.append(b"x" * 20_000_000)
        time.sleep(0.01)


def _chatter(_):
    print("\x1b[2J" * 100_000)
    os.write(1, b"\0" * 100_000)
    os.write(2, b"\0" * 100_000)
    sys.stdin.read()


_ACTS = {
    "segfault": lambda _: ctypes.string_at(0),
    "abort": lambda _: os.abort(),
    "exit": lambda _: os._exit(3),
    "sleep": lambda _: time.sleep(600),
    "leak": _leak,
    "slowimport": lambda _: __import__("slow_framework"),
    "once": _once,
    "stuck": _hold_the_gil,
    "program": _start_a_program,
    "bloat": _bloat,
    "chatter": _chatter,
}


def load(path):
    _ACTS.get(Path(path).stem.partition("-")[0], str)(path)
    return True
