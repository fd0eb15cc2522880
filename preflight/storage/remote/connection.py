"""Requests with retries, run on fsspec's event loop."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from preflight.model.observations import Failure, Observation
from preflight.storage.locations import is_web
from preflight.storage.remote.bucket import Bucket
from preflight.storage.remote.transports import TransientError, filesystem
from preflight.storage.remote.web import Web

Value = TypeVar("Value")

_ATTEMPTS, _THROTTLED_ATTEMPTS, _SILENT_ATTEMPTS = 5, 8, 2
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 30
# After so many failures in a row the store is down, and retrying a million files would take days.
_OUTAGE = 100


class Connections:
    """Keeps one connection for each bucket or host."""

    def __init__(self, options: Mapping[str, Any], timeout: float) -> None:
        self._options = options
        self._timeout = timeout
        self._by_host: dict[str, Connection] = {}

    def to(self, url: str) -> Connection:
        host = "/".join(url.split("/", 3)[:3])
        if host not in self._by_host:
            self._by_host[host] = Connection(self._transport(url))
        return self._by_host[host]

    def _transport(self, url: str) -> Web | Bucket:
        if is_web(url):
            return Web(url, self._options, self._timeout)
        return Bucket(filesystem(url, self._options), self._timeout)


class Connection:
    def __init__(self, transport: Web | Bucket) -> None:
        self.transport = transport
        self._failures_in_a_row = 0

    async def with_retries(self, request: Callable[[], Awaitable[Value]]) -> Value:
        """Return the request's result, or raise Failure once the retries are used up."""
        attempt = 0
        while True:
            attempt += 1
            try:
                value = await request()
            except Failure:
                self._failures_in_a_row = 0
                raise
            except TimeoutError:
                fault, most = TransientError("no answer in time"), _SILENT_ATTEMPTS
            except TransientError as transient:
                fault, most = transient, _THROTTLED_ATTEMPTS if transient.throttled else _ATTEMPTS
            else:
                self._failures_in_a_row = 0
                return value
            if attempt >= most or self._failures_in_a_row >= _OUTAGE:
                self._failures_in_a_row += 1
                raise Failure(
                    Observation.STORAGE_ERROR,
                    f"The store failed ({fault}).",
                    remedy="Run again later.",
                )
            # Jitter keeps the reads in flight from all coming back at once.
            back_off = _FIRST_WAIT_SECONDS * 2 ** (attempt - 1) * _JITTER.uniform(1, 1.5)
            await asyncio.sleep(min(max(back_off, fault.wait), _LONGEST_WAIT_SECONDS))


_JITTER = random.SystemRandom()  # Not the shared generator, which the caller may have seeded.


def start(work: Coroutine[Any, Any, Value]) -> Future[Value]:
    from fsspec.asyn import get_loop

    return asyncio.run_coroutine_threadsafe(work, get_loop())


def finish(future: Future[Value], on_wait: Callable[[], None] = lambda: None) -> Value:
    """Wait for a request. It has its own time limit, so the waiting counts as progress."""
    try:
        while not future.done():
            wait([future], timeout=0.1)
            on_wait()
        return future.result()
    finally:
        future.cancel()
