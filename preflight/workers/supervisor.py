"""Run batches in one worker, so that a crash, a stall or a blow-up costs one file."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from preflight.errors import PreflightError
from preflight.model.job import Stage
from preflight.model.observations import Observation
from preflight.workers.child import Child, Fault
from preflight.workers.protocol import (
    LONGEST_PIECE_SECONDS,
    OUT_OF_MEMORY,
    Answer,
    Batch,
    Heartbeat,
    Setup,
    Status,
    Task,
)

IMPORT_SECONDS = 300
_NO_LIMIT = 1 << 62
# Generous even for JPEG 2000, the slowest format, on a crowded machine.
_SECONDS_PER_SAMPLE = 3e-6

# Told how many files of the batch are done; a slide in progress counts in part.
OnProgress = Callable[[float], None]


class Stopped(Exception):
    """The run ended while this batch was in progress."""


class _Effort:
    """A decode in one piece gives no sign of life, so for a while its processor time counts."""

    def __init__(self) -> None:
        self._status: Status | None = None
        self._deadline = self._spent = 0.0

    def spent(self, status: Status) -> float:
        now = time.monotonic()
        if status != self._status:
            grace = min(status.samples * _SECONDS_PER_SAMPLE, LONGEST_PIECE_SECONDS)
            self._status, self._deadline = status, now + grace
        elif now < self._deadline:
            with suppress(psutil.Error):
                times = psutil.Process(status.pid).cpu_times()
                self._spent = times.user + times.system
        return self._spent


class Supervisor:
    def __init__(self, setup: Setup, share: int, sharers: int, child: Child | None = None) -> None:
        """Without a stated limit, so many sharers split the share of memory."""
        self._setup = setup
        self._limits = (setup.memory_limit or share // sharers, setup.memory_limit or share)
        self._child = child
        self._heartbeat: Heartbeat | None = None
        self._idle_bytes = 0
        self._closed = False
        self._lock = threading.Lock()

    @property
    def has_more_memory_alone(self) -> bool:
        return self._limits[0] < self._limits[1]

    def run(self, batch: Batch, on_progress: OnProgress) -> Answer:
        """The facts of at least one file of the batch."""
        reply, status = self._attempt(batch, on_progress)
        if isinstance(reply, Answer):
            return reply
        # The worker may have been killed from outside, or worn out by earlier files.
        suspect = status.position
        reply, status = self._attempt(batch.only(suspect), lambda _: on_progress(0))
        if isinstance(reply, Answer):
            return reply._replace(first=suspect)
        return Answer.failure(suspect, *_blame(reply, status.stage, self._setup.timeout))

    def close(self) -> None:
        """Safe from any thread, also while a batch runs."""
        self._closed = True
        self._discard_child()

    def _discard_child(self) -> None:
        with self._lock:
            child, self._child, self._heartbeat = self._child, None, None
            if child:
                child.kill()

    def _attempt(self, batch: Batch, on_progress: OnProgress) -> tuple[Answer | Fault, Status]:
        child, heartbeat = self._ready_child()
        heartbeat.begin(0, Stage.IDLE)
        effort = _Effort()

        def patience() -> tuple[object, float]:
            status = heartbeat.read()
            on_progress(status.position + min(status.fraction, 1))
            allowed = self._setup.timeout
            if status.stage == Stage.IMPORT:
                allowed = max(allowed, IMPORT_SECONDS)
            return (status, effort.spent(status)), allowed

        limit = self._limits[batch.alone]
        reply = child.ask(Task(batch, max(0, limit - self._idle_bytes)), patience, limit)
        status = heartbeat.read()
        if isinstance(reply, Fault):
            self._discard_child()
        return reply, status

    def _ready_child(self, attempts: int = 2) -> tuple[Child, Heartbeat]:
        with self._lock:
            if self._closed:
                raise Stopped
            child = self._child = self._child or Child()
            if self._heartbeat:
                return child, self._heartbeat
            heartbeat = Heartbeat(child.scratch.fileno())
        reply = child.ask(self._setup, lambda: (0, IMPORT_SECONDS), _NO_LIMIT)
        with self._lock:
            if self._closed:
                raise Stopped
            last_words = child.last_words()
        if isinstance(reply, Fault):
            self._discard_child()
            if reply.kind == "exit" and attempts > 1:
                return self._ready_child(attempts - 1)
            raise PreflightError(self._why_not_started(reply, last_words))
        if reply.refusal:
            raise PreflightError(reply.refusal)
        self._idle_bytes = child.resident_bytes()
        if self._setup.memory_limit and self._idle_bytes >= self._setup.memory_limit:
            raise PreflightError(
                f"A worker takes {self._idle_bytes / 1e6:.0f} MB before it opens any file, "
                "which is "
                f"more than --memory-limit ({self._setup.memory_limit:,} bytes). Raise the limit."
            )
        self._heartbeat = heartbeat
        return child, heartbeat

    def _why_not_started(self, fault: Fault, last_words: str) -> str:
        names = {spec.name for request in self._setup.requests for spec in request.loaders}
        doing = f"importing the loader {', '.join(sorted(names))}" if names else "starting"
        if fault.kind == "stall":
            return f"A worker was still {doing} after {IMPORT_SECONDS} seconds."
        return f"A worker ended ({_ending(fault.exit_code)}) while {doing}. {last_words}".strip()


def _ending(exit_code: int) -> str:
    try:
        return signal.Signals(-exit_code).name
    except ValueError:
        return f"exit status {exit_code}"


def _blame(fault: Fault, stage: Stage, timeout: float) -> tuple[Observation, str]:
    """What to say of a file that failed twice."""
    if fault.kind == "memory":
        return Observation.OVER_LIMIT, OUT_OF_MEMORY
    if _ending(fault.exit_code) == "SIGKILL":  # No crash ends so.
        return Observation.OVER_LIMIT, (
            "The system killed the worker on it, twice, as it does when memory runs out. "
            "Free some memory, or lower --workers."
        )
    stalled = fault.kind == "stall"
    what = (
        f"made no progress for {timeout:g} s" if stalled else f"died ({_ending(fault.exit_code)})"
    )
    if stage == Stage.READ and stalled:
        return Observation.STORAGE_ERROR, f"Reading it {what}. Check the disk, or raise --timeout."
    if stage in (Stage.IDLE, Stage.READ, Stage.MEASURE):
        outside = f"A worker {what} outside any decoder. The file may be fine. Please report this."
        return Observation.INTERNAL_ERROR, outside
    who = "The decoder" if stage == Stage.DECODE else "The loader"
    if stalled:
        return Observation.TIMEOUT, f"{who} {what}, twice. Replace the file, or raise --timeout."
    # On Windows a crash is an exit status too, but far above those that programs choose.
    if stage != Stage.DECODE and 0 <= fault.exit_code <= 255:
        return (
            Observation.LOADER_FAILED,
            f"The loader exited with status {fault.exit_code}. Mend the loader.",
        )
    return Observation.DECODER_CRASH, f"{who} {what} on it, twice. Replace the file."
