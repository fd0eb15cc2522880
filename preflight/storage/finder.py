"""From a location to its item: a file on a disk, behind a URL or inside a container."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from collections.abc import Container as Positions
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from preflight.errors import PreflightError
from preflight.message import Option
from preflight.model.observations import Failure, Observation
from preflight.storage.arrays.bcolz import BcolzArray
from preflight.storage.arrays.folder import open_file_or_folder
from preflight.storage.arrays.hdf5 import Hdf5File
from preflight.storage.arrays.npy import NpyFile
from preflight.storage.arrays.npz import NpzFile
from preflight.storage.arrays.zarr_folder import ZarrFolder
from preflight.storage.arrow_file import ArrowFile
from preflight.storage.container import Container, EmptyStore, Member, damaged
from preflight.storage.local import LocalSource
from preflight.storage.locations import is_url, split_member
from preflight.storage.lru import LruCache
from preflight.storage.overlap import AHEAD_BYTES, IN_FLIGHT, Overlap, ReadAheadBudget
from preflight.storage.parquet_file import ParquetFile
from preflight.storage.source import BLOCK_BYTES, LFS_POINTER, Source
from preflight.storage.tar_archive import TarArchive
from preflight.storage.tfrecord import TFRecordFile
from preflight.storage.zip_archive import ZipArchive

if TYPE_CHECKING:
    from preflight.storage.remote.access import Remote

CONTAINERS: tuple[type[Container], ...] = (
    ZarrFolder,
    BcolzArray,
    NpyFile,
    NpzFile,
    ZipArchive,
    TarArchive,
    TFRecordFile,
    ParquetFile,
    ArrowFile,
    Hdf5File,
)

_HELD_OPEN = 4  # Items come sorted by name, so each store is done before the next begins.


def container_kind(source: Source) -> type[Container] | None:
    return next((kind for kind in CONTAINERS if kind.recognises(source)), None)


def _is_outage(held: object) -> bool:
    return isinstance(held, Failure) and held.observation == Observation.STORAGE_ERROR


def _close_store(_: str, held: object) -> None:
    if isinstance(held, Container):
        held.source.close()


@dataclass
class _ReadAhead:
    """The files of one batch, and what decides whether their content is read early."""

    locations: Sequence[str]
    cached: Positions[int]
    is_current: Callable[[int, Source], bool]
    budget: ReadAheadBudget = field(default_factory=ReadAheadBudget)

    def read_local(self, position: int) -> Source:
        source = LocalSource(self.locations[position])
        if position in self.cached and self.is_current(position, source):
            return source
        if source.size <= BLOCK_BYTES and self.budget.reserve(position, source.size):
            source.preload()
        return source


class Finder:
    """Opens locations, for one thread. The last few stores stay open, since opening is slow."""

    def __init__(
        self,
        options: Mapping[str, Any],
        timeout: float = 60,
        on_wait: Callable[[], None] | None = None,
    ) -> None:
        self._options = options
        self._timeout = timeout
        self._on_wait = on_wait or (lambda: None)
        self._stores: LruCache[str, Container | Failure | None] = LruCache(_HELD_OPEN, _close_store)
        # A worker's supervisor ends a read that hangs. Without one, a thread is left behind on it.
        self._stall_timeout = None if on_wait else timeout
        self._overlap = Overlap(always=not on_wait)

    @cached_property
    def remote(self) -> Remote:
        from preflight.storage.remote.access import Remote

        return Remote(self._options, self._timeout, self._on_wait)

    def find_all(
        self,
        locations: Sequence[str],
        cached: Positions[int],
        is_overdue: Callable[[], bool] = lambda: False,
        is_current: Callable[[int, Source], bool] = lambda *_: True,
    ) -> Generator[Source | Member | Failure]:
        """Yield each item in turn, while the next files come from a server or a slow disk.

        At the cached positions no content is read ahead, unless the facts are no longer current.
        Once overdue it ends early, but not before the first item and those that were asked for.
        """
        # A store that failed to open gets another try with each batch, in case that has passed.
        self._stores.drop_where(_is_outage)
        has_urls = any(map(is_url, locations))
        ahead = _ReadAhead(locations, cached, is_current)
        asked: dict[int, Future[Source] | None] = {}
        size = usual_size = 0
        try:
            for position, location in enumerate(locations):
                if position and is_overdue():
                    # Among slides, the heads read ahead are worth less than answering soon.
                    if not asked.get(position) or size > BLOCK_BYTES:
                        return
                elif has_urls or self.is_slow:
                    files_ahead = min(AHEAD_BYTES // (usual_size + 1), IN_FLIGHT)
                    end = min(position + files_ahead, len(locations))
                    for later in range(position + len(asked), end):
                        if not (has_urls or self.is_slow):
                            break
                        asked[later] = self._ask_for(ahead, later)
                started = time.perf_counter()
                is_in_turn = not asked.get(position)
                item = self._receive(location, asked.pop(position, None))
                waited = time.perf_counter() - started
                ahead.budget.release(position)
                size = item.size if isinstance(item, Source) else 0
                usual_size = (3 * usual_size + min(size, BLOCK_BYTES)) // 4
                yield item
                if is_in_turn:
                    if type(item) is LocalSource:
                        waited += item.waited
                    self._overlap.note(waited)
                del item
        finally:
            for future in filter(None, asked.values()):
                future.cancel()

    def _ask_for(self, ahead: _ReadAhead, position: int) -> Future[Source] | None:
        """Start to read a file early. None if it must wait for its turn."""
        location = ahead.locations[position]
        if split_member(location):
            return None
        if not is_url(location):
            return self._overlap.start(ahead.read_local, position) if self.is_slow else None
        with suppress(PreflightError):  # It is raised again when its turn comes.
            reserve = partial(ahead.budget.reserve, position)
            return self.remote.ask_for(location, position in ahead.cached, reserve)
        return None

    @property
    def is_slow(self) -> bool:
        return self._overlap.is_needed

    def _receive(self, location: str, asked: Future[Source] | None) -> Source | Member | Failure:
        try:
            if not asked:
                return self.find(location)
            if is_url(location):  # A request has a time limit of its own.
                return self.remote.wait_for(asked)
            if wait([asked], self._stall_timeout).done:
                return asked.result()
            return Failure(
                Observation.STORAGE_ERROR,
                "Reading it made no progress.",
                remedy=["Check the disk, or raise ", Option("timeout"), "."],
            )
        except Failure as failure:
            return failure
        except PreflightError as error:  # One odd cell in a column of URLs.
            return Failure(Observation.STORAGE_ERROR, error.message)

    def find(self, location: str) -> Source | Member:
        split = split_member(location)
        if not split:
            return self._file(location)
        store, member = split
        container = self._container(store)
        if container is None:
            return self._file(location)
        if isinstance(container, Failure):  # A new one, or its traceback would grow with each use.
            raise type(container)(container.observation, container.message)
        return Member(container, member)

    def _file(self, location: str) -> Source:
        return self.remote.open(location) if is_url(location) else LocalSource(location)

    def _folders(self, location: str) -> list[str] | None:
        """List the subfolders, without links, which may form a loop."""
        if is_url(location):
            from preflight.storage.remote.access import list_folder

            listing = list_folder(location, self._options, self._timeout)
            return listing.folders if listing else None
        with suppress(OSError), os.scandir(location) as entries:
            return sorted(each.name for each in entries if each.is_dir(follow_symlinks=False))
        return None

    def _container(self, store: str) -> Container | Failure | None:
        if store not in self._stores:
            self._stores[store] = self._open_store(store)
        held = self._stores[store]
        if isinstance(held, Container) and held.source.failure:  # The fault may have passed.
            held.source.close()
            held = self._stores[store] = self._open_store(store)
        return held

    def _open_store(self, location: str) -> Container | Failure | None:
        """Open a store. None if there is no store, so that the `::` is part of a file's name."""
        with ExitStack() as cleanup:
            try:
                source = open_file_or_folder(location, self._file, self._folders)
                cleanup.callback(source.close)
                source.read_sparingly()
                if not source.size:
                    return EmptyStore(
                        Observation.DAMAGED_STORE, damaged("The store has no bytes").message
                    )
                kind = container_kind(source)
                if not kind:
                    return None
                if source.read_at(0, len(LFS_POINTER)) == LFS_POINTER:
                    return Failure(
                        Observation.DAMAGED_STORE,
                        "It is a Git LFS pointer.",
                        remedy="Run git lfs pull.",
                    )
                container = kind(source)
            except Failure as failure:
                return None if failure.observation == Observation.MISSING_FILE else failure
            cleanup.pop_all()
        return container

    def close(self) -> None:
        self._stores.clear()
        self._overlap.close()
