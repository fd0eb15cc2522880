"""Overlap the waits for a server or a network mount. On a fast disk, threads would only cost."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

Value = TypeVar("Value")
_Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]

IN_FLIGHT = 32
AHEAD_BYTES = 48 << 20
_STACK_BYTES = 512 << 10  # The usual 8 MB each would take what `ulimit -v` leaves for pictures.
_STACK_LOCK = threading.Lock()
_SLOW_SECONDS = 0.0005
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
        """Only of a call made in turn, since one in a thread also waits for the interpreter."""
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


def overlapped(call: Callable[[str], Value], locations: Iterable[str]) -> Generator[Value]:
    """As map, but once the calls have been seen to wait, the next ones are made meanwhile."""
    pending: deque[tuple[str, Future[Value] | None]] = deque()

    def oldest() -> Value:
        location, asked = pending.popleft()
        return asked.result() if asked else call(location)

    with closing(Overlap()) as overlap:
        for location in locations:
            if overlap.is_needed:
                pending.append((location, overlap.start(call, location)))
                if len(pending) >= IN_FLIGHT:
                    yield oldest()
                continue
            while pending:
                yield oldest()
            started = time.perf_counter() - time.thread_time()
            value = call(location)
            overlap.note(time.perf_counter() - time.thread_time() - started)
            yield value
        while pending:
            yield oldest()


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
