"""Inside a Dask worker: the same supervised children as on one machine."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option
from preflight.workers.backend import memory_share
from preflight.workers.memory import available_memory
from preflight.workers.protocol import Answer, Batch, Setup
from preflight.workers.supervisor import Supervisor

# A client that was killed never says that its run is over.
_IDLE_SECONDS = 60


class Assignment(NamedTuple):
    """What a Dask worker needs to know of a run. It comes with every batch."""

    run: str
    setup: Setup
    sharers: int  # The most threads on one host.
    known_files: list[str]  # Files known to exist. A worker that sees none must not judge.


def visible(locations: Sequence[str]) -> list[str]:
    return [location for location in locations if os.path.lexists(location)]


def cannot_see_files(who: str, example: str) -> Message:
    return Message(
        f"{who} cannot see the files, such as ",
        FilePath(example),
        ".",
        remedy=[
            "Give every worker the same path to them, or put them in a store that ",
            Option("root"),
            " names.",
        ],
    )


class _Run:
    def __init__(self) -> None:
        self.share = memory_share(available_memory())
        self.supervisors: list[Supervisor] = []
        self.idle: list[Supervisor] = []
        self.last_used = time.monotonic()


_RUNS: dict[str, _Run] = {}
_LOCK = threading.Lock()


def run_batch(assignment: Assignment, batch: Batch) -> Answer:
    known_files = assignment.known_files
    with _LOCK:
        run = _RUNS.get(assignment.run)
        if run is None:
            if known_files and not visible(known_files):
                raise PreflightError(cannot_see_files("A Dask worker that joined", known_files[0]))
            run = _RUNS[assignment.run] = _Run()
            threading.Thread(target=_end_when_idle, args=(assignment.run, run), daemon=True).start()
        if not run.idle:
            run.supervisors.append(Supervisor(assignment.setup, run.share, assignment.sharers))
            run.idle.append(run.supervisors[-1])
        supervisor = run.idle.pop()
    try:
        return supervisor.run(batch, lambda _: None)
    finally:
        with _LOCK:
            run.idle.append(supervisor)
            run.last_used = time.monotonic()


def _end_when_idle(name: str, run: _Run) -> None:
    while _RUNS.get(name) is run:
        time.sleep(1)
        with _LOCK:
            all_idle = len(run.idle) == len(run.supervisors)
            if all_idle and time.monotonic() - run.last_used > _IDLE_SECONDS:
                _RUNS.pop(name, None)
    for supervisor in run.supervisors:
        supervisor.close()


def end_run(name: str) -> None:
    with _LOCK:
        run = _RUNS.pop(name, None)
    for supervisor in run.supervisors if run else ():
        supervisor.close()
