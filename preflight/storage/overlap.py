"""Overlap the waits for a server or a network mount. On a fast disk, threads would only cost."""

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from operator import length_hint
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")
_Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]

IN_FLIGHT = 32
AHEAD_BYTES = 48 << 20
_STACK_LOCK = threading.Lock()
_SLOW_SECONDS = 0.0005
_POLL_SECONDS = 0.01
_CALLS_ON_TRUST = 2000  # Then one is timed again, or a short stall would slow a whole run.


class Workload(NamedTuple):
    """How many threads a kind of call gets, and what shows that it needs them."""

    threads: int
    stack_bytes: int  # 0 for the system's default.
    slow_in_a_row: int
    stuck_seconds: float  # A call that takes longer is taken to be waiting.


# A stat, a listing or a read. A busy machine delays one now and then, and a slow disk every one.
# The usual stacks of 8 MB would take the memory that `ulimit -v` leaves for pictures.
FILE_CALLS = Workload(IN_FLIGHT, stack_bytes=512 << 10, slow_in_a_row=3, stuck_seconds=0.1)
# Listing a store may compute for long, and threads that only compute take over twice as long.
STORE_CALLS = Workload(4, stack_bytes=0, slow_in_a_row=1, stuck_seconds=math.inf)


class Overlap:
    """Runs calls in threads, and judges from their waits whether that is needed.

    Python's exit waits for the threads of a ThreadPoolExecutor, even for one on a dead mount.
    """

    def __init__(self, workload: Workload = FILE_CALLS, always: bool = False) -> None:
        self.workload = workload
        self.always = always
        self._slow_calls = 0
        self._calls_left = 0
        self._threads = 0
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self.close = weakref.finalize(self, self._calls.put, None)

    @property
    def is_needed(self) -> bool:
        return self.always or self._calls_left > 0

    def note(self, waited: float) -> None:
        """Record the wait of a call that ran alone. Others also wait for the interpreter."""
        self._calls_left -= 1
        self._slow_calls = self._slow_calls + 1 if waited > _SLOW_SECONDS else 0
        if self._slow_calls >= self.workload.slow_in_a_row:
            self._calls_left = _CALLS_ON_TRUST

    def start(self, call: Callable[..., Value], *arguments: Any) -> Future[Value] | None:
        """Queue the call. If the system allows no thread, return None: the caller must make it."""
        self._calls_left -= 1
        if self._threads < self.workload.threads:
            with suppress(RuntimeError):
                _start_thread(self._calls, self.workload.stack_bytes)
                self._threads += 1
        if not self._threads:
            return None
        future: Future[Value] = Future()
        self._calls.put((future, call, arguments))
        return future


def _start_thread(calls: SimpleQueue[_Call | None], stack_bytes: int) -> None:
    with _STACK_LOCK:
        usual = threading.stack_size(stack_bytes)
        try:
            threading.Thread(target=_serve, args=(calls,), daemon=True).start()
        finally:
            threading.stack_size(usual)


def _serve(calls: SimpleQueue[_Call | None]) -> None:
    for future, call, arguments in iter(calls.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call(*arguments))
            except Exception as error:
                future.set_exception(error)
        del future, call, arguments  # An idle thread must not keep a file's bytes.
    calls.put(None)  # For the next thread.


def overlapped(
    call: Callable[[str], Value],
    locations: Sequence[str],
    stall_timeout: float = math.inf,
    overlap: Overlap | None = None,
) -> list[Value | None]:
    """Make the call for each location, in one thread or, once the calls wait, in many.

    A call that hangs gives None. If so many do that others cannot be made, it raises TimeoutError.
    """
    overlap = overlap or Overlap()
    values: list[Value | None] = [None] * len(locations)
    waiting = iter(range(len(locations)))

    def drain() -> None:
        for position in waiting:
            clock, cpu = time.perf_counter(), time.thread_time()
            values[position] = call(locations[position])
            worked = time.thread_time() - cpu
            waited = time.perf_counter() - clock - worked
            overlap.note(waited if waited > worked else 0)

    with closing(overlap):
        first = overlap.start(drain) if locations else None
        if not first:
            drain()
            return values
        lanes = [first]
        left = len(locations)
        stalled = 0.0  # The seconds since a call last began.
        try:
            while stalled < stall_timeout and wait(lanes, _POLL_SECONDS).not_done:
                stalled = stalled + _POLL_SECONDS if left == length_hint(waiting) else 0
                left = length_hint(waiting)
                is_stuck = stalled > overlap.workload.stuck_seconds
                if len(lanes) == 1 and (overlap.is_needed or is_stuck):
                    count = min(overlap.workload.threads - 1, left)
                    lanes += filter(None, [overlap.start(drain) for _ in range(count)])
            if length_hint(waiting) and stalled >= stall_timeout:
                raise TimeoutError
        finally:
            deque(waiting, maxlen=0)  # After Ctrl-C the threads must find nothing more to do.
    for lane in lanes:
        if lane.done():
            lane.result()
    return values.copy()


class ReadAheadBudget:
    """Limits the bytes that were read ahead and still wait for their turn. Safe for threads."""

    def __init__(self) -> None:
        self._reserved: dict[int, int] = {}

    def reserve(self, position: int, size: int) -> bool:
        self._reserved[position] = size  # First, so that two threads never both miss the other.
        fits = sum(list(self._reserved.values())) <= AHEAD_BYTES
        if not fits:
            self.release(position)
        return fits

    def release(self, position: int) -> None:
        self._reserved.pop(position, None)
