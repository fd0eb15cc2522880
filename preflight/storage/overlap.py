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
from typing import Any, TypeVar

Value = TypeVar("Value")
_Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]

IN_FLIGHT = 32
AHEAD_BYTES = 48 << 20
_STACK_BYTES = 512 << 10  # The usual 8 MB each would take what `ulimit -v` leaves for pictures.
_STACK_LOCK = threading.Lock()
_SLOW_SECONDS, _LOOK_SECONDS, _STUCK_SECONDS = 0.0005, 0.01, 0.1
_SLOW_IN_A_ROW = 3  # A busy machine delays a call now and then, and a slow disk every one.
_CALLS_ON_TRUST = 2000  # Then one is timed again, or a short stall would slow a whole run.


class Overlap:
    """Threads for calls that wait, and the judgement whether they do.

    Python's exit waits for the threads of a ThreadPoolExecutor, even for one on a dead mount.
    """

    def __init__(self, always: bool = False) -> None:
        self._always = always
        self._slow_calls = self._calls_left = self._threads = 0
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self.close = weakref.finalize(self, self._calls.put, None)

    @property
    def is_needed(self) -> bool:
        return self._always or self._calls_left > 0

    def note(self, waited: float) -> None:
        """Calls that overlap tell nothing, since they also wait for the interpreter."""
        self._calls_left -= 1
        self._slow_calls = self._slow_calls + 1 if waited > _SLOW_SECONDS else 0
        if self._slow_calls >= _SLOW_IN_A_ROW:
            self._calls_left = _CALLS_ON_TRUST

    def start(self, call: Callable[..., Value], *arguments: Any) -> Future[Value] | None:
        """None where the system allows no thread: make the call when its turn comes."""
        self._calls_left -= 1
        if self._threads < IN_FLIGHT:
            with suppress(RuntimeError):
                _start_thread(self._calls)
                self._threads += 1
        if not self._threads:
            return None
        future: Future[Value] = Future()
        self._calls.put((future, call, arguments))
        return future


def _start_thread(calls: SimpleQueue[_Call | None]) -> None:
    with _STACK_LOCK:
        usual = threading.stack_size(_STACK_BYTES)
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
    call: Callable[[str], Value], locations: Sequence[str], patience: float = math.inf
) -> list[Value | None]:
    """As map, in one thread or, once the calls wait, in many.

    A call that hangs gives None. If so many do that others cannot be made, it raises TimeoutError.
    """
    values: list[Value | None] = [None] * len(locations)
    waiting = iter(range(len(locations)))

    def drain() -> None:
        for place in waiting:
            started = time.perf_counter() - time.thread_time()
            values[place] = call(locations[place])
            overlap.note(time.perf_counter() - time.thread_time() - started)

    with closing(Overlap()) as overlap:
        if not (locations and (first := overlap.start(drain))):
            drain()
            return values
        lanes, left, quiet = [first], len(locations), 0.0
        try:
            while quiet < patience and wait(lanes, _LOOK_SECONDS).not_done:
                quiet = quiet + _LOOK_SECONDS if left == length_hint(waiting) else 0
                left = length_hint(waiting)
                if len(lanes) == 1 and (overlap.is_needed or quiet > _STUCK_SECONDS):
                    more = (overlap.start(drain) for _ in range(min(IN_FLIGHT - 1, left)))
                    lanes += filter(None, more)
            if length_hint(waiting) and quiet >= patience:
                raise TimeoutError
        finally:
            deque(waiting, 0)  # After Ctrl-C the threads must find nothing more to do.
    for lane in filter(Future.done, lanes):
        lane.result()
    return values.copy()


class Budget:
    """The bytes that were read ahead and still wait for their turn. Safe for threads."""

    def __init__(self) -> None:
        self._reserved: dict[int, int] = {}

    def reserve(self, position: int, size: int) -> bool:
        self._reserved[position] = size  # First, so that two threads never both miss the other.
        if not (fits := sum(list(self._reserved.values())) <= AHEAD_BYTES):
            self.release(position)
        return fits

    def release(self, position: int) -> None:
        self._reserved.pop(position, None)
