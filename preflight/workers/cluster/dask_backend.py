"""The workers of a Dask cluster."""

from __future__ import annotations

import threading
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from preflight.errors import PreflightError
from preflight.model.majority import spread
from preflight.storage.listing import Listing
from preflight.storage.locations import is_url, join, store_of
from preflight.storage.storage import Contents, Storage
from preflight.workers.backend import Runner
from preflight.workers.cluster import node
from preflight.workers.cluster.link import Cluster
from preflight.workers.cluster.node import Assignment, cannot_see_files
from preflight.workers.memory import available_memory
from preflight.workers.protocol import Answer, Batch, Setup
from preflight.workers.supervisor import OnProgress
from preflight.workers.versions import source_digest

_PROBED_FILES, _KNOWN_FILES = 200, 5


class ClusterStorage(Storage):
    """Looks at folders from a worker, since the client need not see the files."""

    def __init__(
        self, cluster: Cluster, worker: str, options: Mapping[str, Any], timeout: float
    ) -> None:
        super().__init__(options, timeout)
        self.unseen: list[str] = []  # Here, but not on the worker.
        self._cluster = cluster
        self._worker = worker

    def here(self) -> Storage:
        """Return the client's own storage, which shares the catalogues with this one."""
        local = Storage(self.options, self.timeout)
        local._catalogues, local.lister = self._catalogues, self.lister
        return local

    def _call(self, method: Callable[..., Any], argument: str | Sequence[str]) -> Any:
        placement = {"workers": [self._worker], "allow_other_workers": True}
        return self._cluster.call(
            method, Storage(self.options, self.timeout), argument, **placement
        )

    def _ask_about(self, method: Callable[..., Any], locations: Sequence[str]) -> list[Any]:
        answers = self._call(method, locations) if locations else []
        if not self.unseen:
            absent = [place for place, answer in zip(locations, answers, strict=True) if not answer]
            self.unseen = node.visible(absent[:_PROBED_FILES])
        return answers

    def read_folders(self, locations: Sequence[str]) -> list[Listing | None]:
        return self._ask_about(Storage.read_folders, locations)

    def read_catalogues(self, stores: Sequence[str]) -> list[Contents]:
        return self._call(Storage.read_catalogues, stores)

    def files_exist(self, locations: Sequence[str]) -> list[bool]:
        return self._ask_about(Storage.files_exist, locations)


class ClusterRunner:
    def __init__(self, cluster: Cluster, assignment: Assignment) -> None:
        self._cluster = cluster
        self._assignment = assignment

    @property
    def has_more_memory_alone(self) -> bool:
        return self._assignment.sharers > 1 and not self._assignment.setup.memory_limit

    def run(self, batch: Batch, on_progress: OnProgress) -> Answer:
        return self._cluster.call(node.run_batch, self._assignment, batch)


class DaskBackend:
    is_local = False

    def __init__(
        self, scheduler: Any, workers: int | None, timeout: float, options: Mapping[str, Any]
    ) -> None:
        self.available_bytes = available_memory()
        self._workers = workers
        self._run: str | None = None
        self._cluster = Cluster(scheduler, timeout)
        try:
            first = next(iter(self._cluster.threads()))
            self._require_preflight()
        except BaseException:
            self._cluster.close()
            raise
        self._storage = ClusterStorage(self._cluster, first, options, timeout)
        self.storage: Storage = self._storage

    def _require_preflight(self) -> None:
        digests = self._cluster.everywhere(source_digest)
        wrong = sorted(address for address, digest in digests.items() if digest != source_digest())
        if wrong:
            if digests[wrong[0]] is None:
                problem = "lack preflight"
            else:
                problem = "have another version of preflight"
            raise PreflightError(
                f"{len(wrong)} of {len(digests)} Dask workers, such as {wrong[0]}, {problem}.",
                remedy="Install the same version on every worker.",
            )

    def runners(self, setup: Setup, paths: Sequence[str] | None) -> list[Runner]:
        assert paths is not None, "The user's own dataset does not run on a cluster."
        self._run = uuid.uuid4().hex
        threads = self._cluster.threads()
        by_host: Counter[str] = Counter()
        for address, count in threads.items():
            by_host[address.rpartition(":")[0]] += count
        known_files = self._known_files(setup.root, paths)
        assignment = Assignment(self._run, setup, max(by_host.values()), known_files)
        count = max(1, min(self._workers or by_host.total(), by_host.total(), len(paths)))
        return [ClusterRunner(self._cluster, assignment) for _ in range(count)]

    def _known_files(self, root: str, paths: Sequence[str]) -> list[str]:
        """Return a few files that exist. Refuse workers that would call them all missing."""
        probes = [store_of(join(root, path)) for path in spread(paths, _PROBED_FILES)]
        probes = [location for location in probes if not is_url(location)]
        seen = self._cluster.everywhere(node.visible, probes)
        known_files = max(node.visible(probes), *filter(None, seen.values()), [], key=len)
        blind = sorted(address for address, files in seen.items() if not files)
        if known_files and blind:
            who = f"{len(blind)} of {len(seen)} Dask workers, such as {blind[0]},"
            raise PreflightError(cannot_see_files(who, known_files[0]))
        return known_files[:_KNOWN_FILES]

    def __enter__(self) -> DaskBackend:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._run:
            ending = threading.Thread(target=self._end_run, daemon=True)
            ending.start()
            ending.join(1)  # A frozen worker must not hold up Ctrl-C.
        self._cluster.close()
        if isinstance(error, PreflightError) and not self._run and self._storage.unseen:
            blind = cannot_see_files("The Dask workers", self._storage.unseen[0])
            raise PreflightError(*blind.parts, " ", *blind.remedy, "\n", error.message) from None

    def _end_run(self) -> None:
        with suppress(PreflightError):
            self._cluster.everywhere(node.end_run, self._run)
