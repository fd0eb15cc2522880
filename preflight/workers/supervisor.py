"""Run batches in one worker, so that a crash, a stall or a blow-up costs one file."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from preflight.errors import PreflightError
from preflight.model.job import Stage
from preflight.model.loads import Traits
from preflight.model.observations import Observation
from preflight.workers.child import Child, Fault
from preflight.workers.protocol import (
    LONGEST_PIECE_SECONDS,
    OUT_OF_MEMORY,
    Answer,
    Batch,
    Follow,
    Heartbeat,
    Loaded,
    Setup,
    Status,
    Task,
)

IMPORT_SECONDS = 300
_NO_LIMIT = 1 << 62
_STREAM_LOOK_SECONDS = 0.02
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


class Cores:
    """The workers that are busy share them, so that one large slide keeps them all at work."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._busy: set[object] = set()

    @contextmanager
    def used(self) -> Iterator[None]:
        self._busy.add(user := object())
        try:
            yield
        finally:
            self._busy.remove(user)

    def share(self) -> int:
        return self._count // max(len(self._busy), 1)


class Supervisor:
    def __init__(
        self,
        setup: Setup,
        share: int,
        sharers: int,
        child: Child | None = None,
        cores: Cores | None = None,
    ) -> None:
        self._cores = cores or Cores(1)
        self._setup = setup
        self._share = share
        self.share_among(sharers)
        self._child = child
        self._heartbeat: Heartbeat | None = None
        self._traits: Traits | None = None
        self.idle_bytes = 0
        self.was_worn_out = False
        self._start_seconds = max(IMPORT_SECONDS, setup.timeout)
        self._closed = False
        self._lock = threading.Lock()

    def share_among(self, sharers: int) -> None:
        """Without a stated limit, so many split the share of memory."""
        stated = self._setup.memory_limit
        self._limits = (stated or self._share // sharers, stated or self._share)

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
        return Answer.failure(suspect, *self._blame(reply, status.stage))

    def traits(self) -> Traits:
        """Of the user's own dataset. This starts the worker."""
        self._ready_child()
        assert self._traits
        return self._traits

    def follow(self, task: Follow, on_wait: Callable[[], None] = lambda: None) -> Iterator[Loaded]:
        """Each sample of a stream. A fault ends it, since a second try may meet another order."""
        child, heartbeat = self._ready_child()
        patience, limit = self._patience(heartbeat, lambda _: on_wait()), self._limits[True]
        reply, due = child.ask(task, patience, limit), 0.0
        while isinstance(reply, Loaded):
            yield reply
            if time.monotonic() > due:  # A quick stream leaves the child no pause to look.
                due = time.monotonic() + _STREAM_LOOK_SECONDS
                if child.resident_bytes() > limit:
                    reply = Fault("memory")
                    break
            reply = child.wait(patience, limit)
        if isinstance(reply, Fault):
            fault, stage = reply._replace(note=heartbeat.note()), heartbeat.read().stage
            self._discard_child()
            yield Loaded([self._blame(fault, stage)])

    def _blame(self, fault: Fault, stage: Stage) -> tuple[Observation, str]:
        if self._setup.dataset:
            return _blame_sample(fault, self._setup.timeout)
        return _blame(fault, stage, self._setup.timeout)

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
        with self._cores.used():
            child, heartbeat = self._ready_child()
            heartbeat.begin(0, Stage.IDLE)
            patience, limit = self._patience(heartbeat, on_progress), self._limits[batch.alone]
            reply = child.ask(Task(batch, max(0, limit - self.idle_bytes)), patience, limit)
        status = heartbeat.read()
        if isinstance(reply, Fault):
            reply = reply._replace(note=heartbeat.note())
            self._discard_child()
        elif reply.is_worn_out:
            self.was_worn_out = True
            self._discard_child()
        return reply, status

    def _patience(
        self, heartbeat: Heartbeat, on_progress: OnProgress
    ) -> Callable[[], tuple[object, float]]:
        effort = _Effort()

        def patience() -> tuple[object, float]:
            status = heartbeat.read()
            heartbeat.grant(self._cores.share())
            on_progress(status.position + min(status.fraction, 1))
            allowed = self._setup.timeout
            if status.stage == Stage.IMPORT:
                allowed = max(allowed, IMPORT_SECONDS)
            return (status, effort.spent(status)), allowed

        return patience

    def _ready_child(self, attempts: int = 2) -> tuple[Child, Heartbeat]:
        with self._lock:
            if self._closed:
                raise Stopped
            child = self._child = self._child or Child()
            if self._heartbeat:
                return child, self._heartbeat
            heartbeat = Heartbeat(child.scratch.fileno())
            child.shares_arrays = bool(self._setup.dataset)
        reply = child.ask(self._setup, lambda: (0, self._start_seconds), _NO_LIMIT)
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
        self.idle_bytes = child.resident_bytes()
        if self._setup.memory_limit and self.idle_bytes >= self._setup.memory_limit:
            raise PreflightError(
                f"A worker takes {self.idle_bytes / 1e6:.0f} MB before it opens any file, "
                "which is "
                f"more than --memory-limit ({self._setup.memory_limit:,} bytes). Raise the limit."
            )
        self._heartbeat, self._traits = heartbeat, reply.traits
        return child, heartbeat

    def _why_not_started(self, fault: Fault, last_words: str) -> str:
        names = {spec.name for request in self._setup.requests for spec in request.loaders}
        doing = f"importing the loader {', '.join(sorted(names))}" if names else "starting"
        if self._setup.dataset:
            doing = f"building {self._setup.dataset.name}"
        if fault.kind == "stall":
            return f"A worker was still {doing} after {self._start_seconds:g} seconds."
        return f"A worker ended ({_ending(fault.exit_code)}) while {doing}. {last_words}".strip()


def _ending(exit_code: int) -> str:
    try:
        return signal.Signals(-exit_code).name
    except ValueError:
        return f"exit status {exit_code}"


def _blame_sample(fault: Fault, timeout: float) -> tuple[Observation, str]:
    if fault.kind == "memory":
        return Observation.OVER_LIMIT, OUT_OF_MEMORY + fault.note
    if fault.kind == "stall":
        return Observation.TIMEOUT, f"Loading it made no progress for {timeout:g} s.{fault.note}"
    if (ending := _ending(fault.exit_code)) == "SIGKILL":
        killed = "The system killed the worker on it, as it does when memory runs out."
        return Observation.OVER_LIMIT, killed + fault.note
    is_exit = 0 <= fault.exit_code <= 255
    observation = Observation.LOADER_FAILED if is_exit else Observation.DECODER_CRASH
    return observation, f"Loading it ended the worker ({ending}).{fault.note}"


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
    if stage == Stage.STREAM:
        stage = Stage.READ if fault.is_idle else Stage.DECODE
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
