"""Call functions on the workers of a Dask cluster."""

from __future__ import annotations

import pickle
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from preflight.errors import PreflightError, install_hint
from preflight.message import FilePath, Foreign, Option
from preflight.model.wording import redact
from preflight.workers.supervisor import Stopped

_CONNECT_SECONDS = 10


def _relay() -> Callable[[bytes], tuple[bool, bytes]]:
    """A nested function travels by value, so the scheduler need not have preflight."""

    def relay(payload: bytes) -> tuple[bool, bytes]:
        import pickle

        # Dask would print an exception's arguments, and with them any credential, in its log.
        try:
            function, arguments = pickle.loads(payload)
            return True, pickle.dumps(function(*arguments))
        except Exception as error:
            is_ours = type(error).__name__ == "PreflightError"
            return False, pickle.dumps(error if is_ours else repr(error))

    return relay


class Cluster:
    def __init__(self, scheduler: Any, timeout: float) -> None:
        try:
            import distributed
        except ImportError:
            hint = install_hint("dask", "distributed")
            raise PreflightError(Option("scheduler"), " needs Dask.", remedy=hint) from None
        self.stopped = threading.Event()
        self._stall_timeout = max(timeout, _CONNECT_SECONDS)
        self._owns_client = isinstance(scheduler, str)
        if not self._owns_client and not isinstance(scheduler, distributed.Client):
            raise PreflightError(Option("scheduler"), " takes an address or a Dask Client.")
        self._demand: Any = None
        self.client = scheduler
        if self._owns_client:
            try:
                self.client = distributed.Client(
                    scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except Exception as error:  # Dask's errors have no common class.
                raise PreflightError(
                    "Cannot reach a Dask scheduler at ",
                    FilePath(redact(scheduler)),
                    f" ({type(error).__name__}).",
                    remedy="Check the address, and that it is running.",
                ) from None

    def threads(self) -> dict[str, int]:
        """Wait for a worker, and return the number of threads by worker's address."""
        deadline = time.monotonic() + self._stall_timeout
        while not self.stopped.is_set():
            if threads := self._ask(self.client.nthreads):
                return dict(sorted(threads.items()))
            # An adaptive cluster starts a worker only for a task, and keeps it for the result.
            key = f"preflight-{uuid.uuid4().hex}"
            self._demand = self._demand or self._ask(self.client.submit, int, key=key)
            if time.monotonic() > deadline:
                raise PreflightError(
                    f"The Dask scheduler has had no worker for {self._stall_timeout:g} s.",
                    remedy="Start some with 'dask worker'.",
                )
            time.sleep(0.2)
        raise Stopped

    def _ask(self, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            if self.client.status == "running":
                return method(*arguments, **keywords)
        except (OSError, CancelledError, RuntimeError):
            pass
        raise PreflightError(
            "The connection to the Dask scheduler is lost.", remedy="Check that it is running."
        )

    def everywhere(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call a function on every worker. Return the results by address, None for a failure."""
        payload = pickle.dumps((function, arguments))
        replies = self._ask(self.client.run, _relay(), payload, on_error="ignore")
        return {
            address: pickle.loads(body) if ok else None for address, (ok, body) in replies.items()
        }

    def call(self, function: Callable[..., Any], *arguments: Any, **placement: Any) -> Any:
        """Call a function on one worker. If that worker is lost, Dask chooses another."""
        from distributed import KilledWorker

        payload = pickle.dumps((function, arguments))
        for _ in range(3):
            key = f"preflight-{uuid.uuid4().hex}"
            future = self._ask(self.client.submit, _relay(), payload, key=key, **placement)
            try:
                self._wait_for(future)
                with suppress(KilledWorker):
                    ok, body = self._ask(future.result)
                    result = pickle.loads(body)
                    if ok:
                        return result
                    if isinstance(result, PreflightError):
                        raise result
                    raise PreflightError("A Dask worker failed: ", Foreign(result), ".")
            finally:
                future.release()
        raise PreflightError("Dask workers keep dying.", remedy="Look at their logs.")

    def _wait_for(self, future: Any) -> None:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(1):
            self.threads()

    def close(self) -> None:
        self.stopped.set()
        if self._demand:
            self._demand.release()
        if self._owns_client:
            with suppress(Exception):
                self.client.close(timeout=1)
