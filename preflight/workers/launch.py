"""Start the workers: on this machine, unless a scheduler is named."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from preflight.model.settings import Settings
from preflight.storage.storage import Storage
from preflight.workers.backend import Backend, Runner, memory_share
from preflight.workers.child import Child
from preflight.workers.cores import usable_cores
from preflight.workers.memory import available_memory

if TYPE_CHECKING:
    from preflight.workers.protocol import Setup
    from preflight.workers.supervisor import Cores, Supervisor

# What a worker needs for everyday files, without and with a framework.
_PLAIN_BYTES, _LOADER_BYTES = 250_000_000, 1_000_000_000


def start_backend(settings: Settings) -> Backend:
    if settings.scheduler is None:
        storage = Storage(settings.storage_options, settings.timeout)
        # A warm run needs one worker, and a second would take the parent's core as it starts.
        return LocalBackend(settings.workers, storage, early=1 if settings.cache else 2)
    from preflight.workers.cluster.dask_backend import DaskBackend

    return DaskBackend(
        settings.scheduler, settings.workers, settings.timeout, settings.storage_options
    )


class LocalBackend:
    is_local = True

    def __init__(self, workers: int | None, storage: Storage, early: int) -> None:
        self.storage = storage
        self._workers = workers
        self.available_bytes = available_memory()
        self._share = memory_share(self.available_bytes)
        self._supervisors: list[Supervisor] = []
        self._setup: Setup | None = None
        self._cores: Cores | None = None
        # These import their libraries while the manifest is read. The rest start when needed.
        self._early = [Child() for _ in range(min(workers or early, early))]

    def runners(self, setup: Setup, paths: Sequence[str] | None) -> list[Runner]:
        from preflight.workers.supervisor import Cores, Supervisor

        if self._supervisors and setup != self._setup:  # A worker keeps its setup for life.
            while self._supervisors:
                self._supervisors.pop().close()
        self._setup = setup
        most = self._workers or self._default_count(setup)
        count = max(1, most if paths is None else min(most, len(paths)))
        self._cores = self._cores or Cores(most)
        while len(self._supervisors) < count:
            child = self._early.pop() if self._early else None
            self._supervisors.append(Supervisor(setup, self._share, count, child, self._cores))
        for supervisor in self._supervisors:
            supervisor.share_among(len(self._supervisors))
        return list(self._supervisors)

    def _default_count(self, setup: Setup) -> int:
        with_loaders = any(request.loaders for request in setup.requests)
        worker_bytes = _LOADER_BYTES if with_loaders else _PLAIN_BYTES
        return min(usable_cores(), self._share // worker_bytes)

    def __enter__(self) -> LocalBackend:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for supervisor in self._supervisors:
            supervisor.close()
        while self._early:
            self._early.pop().kill()
