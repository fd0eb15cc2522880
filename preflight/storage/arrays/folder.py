"""A store that is a folder, known by the file that describes it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from preflight.model.observations import Failure, Observation
from preflight.storage.arrays.array import damaged_on_error
from preflight.storage.arrays.store import ArrayStore
from preflight.storage.locations import is_url, join, member_name
from preflight.storage.lru import LruCache
from preflight.storage.source import Source

ZARR_MARKERS, BCOLZ_MARKER = ("zarr.json", ".zarray", ".zgroup"), "meta/sizes"
_SUFFIXES = (".zarr", ".bc", ".bcolz")
_LONGEST_DESCRIPTION = 256 << 20
_HELD_OPEN = 8

Opener = Callable[[str], Source]
SubfolderLister = Callable[[str], list[str] | None]  # The folders in a folder, if it can be listed.


def is_named_like_a_folder_store(location: str) -> bool:
    return _extension(location) in _SUFFIXES


def _extension(location: str) -> str:
    return os.path.splitext(location.partition("?")[0].rstrip("/"))[1].lower()


def open_file_or_folder(location: str, opener: Opener, lister: SubfolderLister) -> Source:
    """Open a store. Behind a URL each try costs a request, so the name decides what to try."""
    is_likely = is_named_like_a_folder_store(location) or os.path.isdir(location)
    folder = _open_folder(location, opener, lister) if is_likely else None
    if folder:
        return folder
    try:
        return opener(location)
    except Failure as failure:
        is_no_file = failure.observation in (Observation.MISSING_FILE, Observation.UNREADABLE_FILE)
        if is_no_file and is_url(location) and not _extension(location):
            with suppress(Failure):
                folder = _open_folder(location, opener, lister)
                if folder:
                    return folder
        raise


def _open_folder(location: str, opener: Opener, lister: SubfolderLister) -> "FolderSource | None":
    folder = FolderSource(location, opener, lister)
    folder.marker = next(filter(folder.part, (*ZARR_MARKERS, BCOLZ_MARKER)), "")
    return folder if folder.marker else None


def _close_part(_: str, part: Source | None) -> None:
    if part:
        part.close()


class FolderSource(Source):
    """A store's folder. It has no bytes of its own, only the files in it, called parts."""

    size = 1
    marker = ""

    def __init__(self, location: str, opener: Opener, lister: SubfolderLister) -> None:
        self.name = location
        self._opener = opener
        self._lister = lister
        self._parts: LruCache[str, Source | None] = LruCache(_HELD_OPEN, _close_part)

    def _fetch(self, offset: int, length: int) -> bytes:
        return b""

    def _location(self, name: str) -> str:
        """Join a name to the folder, in such a way that it cannot lead outside."""
        return join(self.name, member_name(name))

    def part(self, name: str) -> Source | None:
        """Open a file of the store, or return None. The last few files stay open."""
        if name not in self._parts:
            self._parts[name] = self._open(name)
        part = self._parts[name]
        if part and part.failure:  # The fault may have passed.
            part.close()
            part = self._parts[name] = self._open(name)
        return part

    def _open(self, name: str) -> Source | None:
        try:
            part = self._opener(self._location(name))
        except Failure as failure:
            if failure.observation != Observation.MISSING_FILE:
                raise
            return None
        part.read_sparingly()
        return part

    def description(self, name: str) -> dict[str, Any] | None:
        part = self.part(name)
        if not part:
            return None
        with damaged_on_error(part, f"The store's file {os.path.basename(name)} is broken"):
            return {**json.loads(part.read_at(0, _LONGEST_DESCRIPTION))}

    def folders(self, name: str) -> list[str] | None:
        return self._lister(self._location(name))

    def leads_outside(self, name: str) -> bool:
        if is_url(self.name):
            return False
        top = os.path.realpath(self._location(""))
        real = os.path.realpath(self._location(name))
        return not os.path.join(real, "").startswith(os.path.join(top, ""))

    def close(self) -> None:
        self._parts.clear()


class FolderStore(ArrayStore):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        assert isinstance(source, FolderSource)
        self._folder = source

    def files_of(self, member: str) -> Iterator[Source]:
        held, index = self._locate(member)
        array = held.array
        names = array.parts(0, array.length) if index is None else array.parts(index, index + 1)
        return filter(None, map(self._folder.part, names))
