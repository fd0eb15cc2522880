"""From a location to its item: a file on a disk, behind a URL or inside a container."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from collections.abc import Container as Positions
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import takewhile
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
from preflight.storage.columnar import ArrowFile, ParquetFile
from preflight.storage.container import Container, EmptyStore, Member, damaged
from preflight.storage.local import LocalSource
from preflight.storage.locations import is_url, split_member
from preflight.storage.overlap import AHEAD_BYTES, IN_FLIGHT, Budget, Overlap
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


class Finder:
    """Keeps the last few containers open, since reading a directory is slow. For one thread."""

    def __init__(
        self,
        options: Mapping[str, Any],
        timeout: float = 60,
        on_wait: Callable[[], None] | None = None,
    ) -> None:
        self._arguments = options, timeout, on_wait or (lambda: None)
        self._stores: dict[str, Container | Failure | None] = {}
        # A worker's supervisor ends a read that hangs. Without one, a thread is left behind on it.
        self._patience = None if on_wait else timeout
        self._overlap = Overlap(always=not on_wait)

    @cached_property
    def remote(self) -> Remote:
        from preflight.storage.remote.access import Remote

        return Remote(*self._arguments)

    def find_all(
        self,
        locations: Sequence[str],
        cached: Positions[int],
        is_overdue: Callable[[], bool] = lambda: False,
        is_current: Callable[[int, Source], bool] = lambda *_: True,
    ) -> Generator[Source | Member | Failure]:
        """Each in turn, while the next files come from a server or a slow disk.

        At the cached positions no content is read ahead, unless the facts are no longer current.
        Once overdue it ends early, but not before the first item and those that were asked for.
        """
        # A store that failed to open gets another try with each batch, in case that has passed.
        self._stores = {at: held for at, held in self._stores.items() if not _is_outage(held)}
        has_urls, budget = any(map(is_url, locations)), Budget()
        asked: dict[int, Future[Source] | None] = {}

        def read_ahead(position: int) -> Source:
            source = LocalSource(locations[position])
            is_wanted = not (position in cached and is_current(position, source))
            if is_wanted and source.size <= BLOCK_BYTES and budget.reserve(position, source.size):
                source.preload()
            return source

        def ask_for(position: int) -> Future[Source] | None:
            if split_member(location := locations[position]):
                return None
            if not is_url(location):
                return self._overlap.start(read_ahead, position) if self.is_slow else None
            with suppress(PreflightError):  # It is said again when its turn comes.
                reserve = partial(budget.reserve, position)
                return self.remote.ask_for(location, position in cached, reserve)
            return None

        size = usual_size = 0
        try:
            for position, location in enumerate(locations):
                if position and is_overdue():
                    # Among slides, the heads read ahead are worth less than answering soon.
                    if not asked.get(position) or size > BLOCK_BYTES:
                        return
                elif has_urls or self.is_slow:
                    reach = position + min(AHEAD_BYTES // (usual_size + 1), IN_FLIGHT)
                    ahead = range(position + len(asked), min(reach, len(locations)))
                    ahead_while_slow = takewhile(lambda _: has_urls or self.is_slow, ahead)
                    asked.update((later, ask_for(later)) for later in ahead_while_slow)
                started = time.perf_counter()
                is_in_turn = not asked.get(position)
                item = self._receive(location, asked.pop(position, None))
                waited = time.perf_counter() - started
                budget.release(position)
                size = item.size if isinstance(item, Source) else 0
                usual_size = (3 * usual_size + min(size, BLOCK_BYTES)) // 4
                yield item
                if is_in_turn:
                    self._overlap.note(waited + (item.waited if type(item) is LocalSource else 0))
                del item
        finally:
            for future in filter(None, asked.values()):
                future.cancel()

    @property
    def is_slow(self) -> bool:
        return self._overlap.is_needed

    def _receive(self, location: str, asked: Future[Source] | None) -> Source | Member | Failure:
        try:
            if not asked:
                return self.find(location)
            if is_url(location):  # A request has a time limit of its own.
                return self.remote.wait_for(asked)
            if wait([asked], self._patience).done:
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
        if not (held := self._holder(location)):
            return self._file(location)
        container, name = held
        if isinstance(container, Failure):  # A new one, or its traceback would grow with each use.
            raise type(container)(container.observation, container.message)
        return Member(container, name)

    def _file(self, location: str) -> Source:
        return self.remote.open(location) if is_url(location) else LocalSource(location)

    def _folders(self, location: str) -> list[str] | None:
        """Without links, which may form a loop."""
        if is_url(location):
            from preflight.storage.remote.access import list_folder

            listing = list_folder(location, *self._arguments[:2])
            return listing.folders if listing else None
        with suppress(OSError), os.scandir(location) as entries:
            return sorted(each.name for each in entries if each.is_dir(follow_symlinks=False))
        return None

    def _holder(self, location: str) -> tuple[Container | Failure, str] | None:
        if not (split := split_member(location)):
            return None
        store, name = split
        held = self._stores.pop(store) if store in self._stores else self._open_store(store)
        if isinstance(held, Container) and held.source.failure:  # The fault may have passed.
            held.source.close()
            held = self._open_store(store)
        self._stores[store] = held
        self._keep_only(_HELD_OPEN)
        return (held, name) if held else None

    def _open_store(self, location: str) -> Container | Failure | None:
        """None where there is no store, so that the whole location is a file's name."""
        with ExitStack() as cleanup:
            try:
                source = open_file_or_folder(location, self._file, self._folders)
                cleanup.callback(source.close)
                source.read_sparingly()
                if not source.size:
                    return EmptyStore(
                        Observation.DAMAGED_STORE, damaged("The store has no bytes").message
                    )
                if not (kind := container_kind(source)):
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

    def _keep_only(self, count: int) -> None:
        while len(self._stores) > count:
            if isinstance(oldest := self._stores.pop(next(iter(self._stores))), Container):
                oldest.source.close()

    def close(self) -> None:
        self._keep_only(0)
        self._overlap.close()
