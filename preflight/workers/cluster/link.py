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
            text = str(error) if is_ours else f"A Dask worker failed: {error!r}."
            return False, text.encode(errors="backslashreplace")

    return relay


class Cluster:
    def __init__(self, scheduler: Any, patience: float) -> None:
        try:
            import distributed
        except ImportError:
            hint = install_hint("dask", "distributed")
            raise PreflightError(f"--scheduler needs Dask. {hint}") from None
        self.stopped = threading.Event()
        self._patience = max(patience, _CONNECT_SECONDS)
        self._is_own = isinstance(scheduler, str)
        if not self._is_own and not isinstance(scheduler, distributed.Client):
            raise PreflightError("scheduler takes an address or a Dask Client.")
        self._demand: Any = None
        self.client = scheduler
        if self._is_own:
            try:
                self.client = distributed.Client(
                    scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except Exception as error:  # Dask's errors have no common class.
                raise PreflightError(
                    f"Cannot reach a Dask scheduler at {redact(scheduler)} "
                    f"({type(error).__name__}). Check the address, and that it is running."
                ) from None

    def threads(self) -> dict[str, int]:
        """By worker's address, once there is a worker."""
        deadline = time.monotonic() + self._patience
        while not self.stopped.is_set():
            if threads := self._ask(self.client.nthreads):
                return dict(sorted(threads.items()))
            # An adaptive cluster starts a worker only for a task, and keeps it for the result.
            key = f"preflight-{uuid.uuid4().hex}"
            self._demand = self._demand or self._ask(self.client.submit, int, key=key)
            if time.monotonic() > deadline:
                raise PreflightError(
                    f"The Dask scheduler has had no worker for {self._patience:g} s. "
                    "Start some with 'dask worker'."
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
            "The connection to the Dask scheduler is lost. Check that it is running."
        )

    def everywhere(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """By worker's address, the function's result, or None where it failed."""
        payload = pickle.dumps((function, arguments))
        replies = self._ask(self.client.run, _relay(), payload, on_error="ignore")
        return {
            address: pickle.loads(body) if ok else None for address, (ok, body) in replies.items()
        }

    def call(self, function: Callable[..., Any], *arguments: Any, **placement: Any) -> Any:
        """Dask gives a lost worker's task to another, so this outlasts the loss."""
        from distributed import KilledWorker

        payload = pickle.dumps((function, arguments))
        for _ in range(3):
            key = f"preflight-{uuid.uuid4().hex}"
            future = self._ask(self.client.submit, _relay(), payload, key=key, **placement)
            try:
                self._wait_for(future)
                with suppress(KilledWorker):
                    ok, body = self._ask(future.result)
                    if not ok:
                        raise PreflightError(body.decode())
                    return pickle.loads(body)
            finally:
                future.release()
        raise PreflightError("Dask workers keep dying. Look at their logs.")

    def _wait_for(self, future: Any) -> None:
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(1):
            self.threads()

    def close(self) -> None:
        self.stopped.set()
        if self._demand:
            self._demand.release()
        if self._is_own:
            with suppress(Exception):
                self.client.close(timeout=1)
