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
from preflight.storage.source import Source

ZARR_MARKERS, BCOLZ_MARKER = ("zarr.json", ".zarray", ".zgroup"), "meta/sizes"
_SUFFIXES = (".zarr", ".bc", ".bcolz")
_LONGEST_DESCRIPTION = 256 << 20
_HELD_OPEN = 8

Opener = Callable[[str], Source]
Lister = Callable[[str], list[str] | None]  # The folders in a folder, if it can be listed.


def is_named_like_a_folder_store(location: str) -> bool:
    return _ending(location) in _SUFFIXES


def _ending(location: str) -> str:
    return os.path.splitext(location.partition("?")[0].rstrip("/"))[1].lower()


def open_file_or_folder(location: str, opener: Opener, lister: Lister) -> Source:
    """Behind a URL each try costs a request, so the name says what to try."""
    is_likely = is_named_like_a_folder_store(location) or os.path.isdir(location)
    if is_likely and (folder := _open_folder(location, opener, lister)):
        return folder
    try:
        return opener(location)
    except Failure as failure:
        is_no_file = failure.observation in (Observation.MISSING_FILE, Observation.UNREADABLE_FILE)
        if is_no_file and is_url(location) and not _ending(location):
            with suppress(Failure):
                if folder := _open_folder(location, opener, lister):
                    return folder
        raise


def _open_folder(location: str, opener: Opener, lister: Lister) -> "Folder | None":
    folder = Folder(location, opener, lister)
    folder.marker = next(filter(folder.part, (*ZARR_MARKERS, BCOLZ_MARKER)), "")
    return folder if folder.marker else None


class Folder(Source):
    """It has no bytes of its own, only parts."""

    size = 1
    marker = ""

    def __init__(self, location: str, opener: Opener, lister: Lister) -> None:
        self.name, self._opener, self._lister = location, opener, lister
        self._parts: dict[str, Source | None] = {}

    def _fetch(self, offset: int, length: int) -> bytes:
        return b""

    def _location(self, name: str) -> str:
        """No name leads out of the store."""
        return join(self.name, member_name(name))

    def part(self, name: str) -> Source | None:
        """None if it is absent. It stays open while the next few are asked for."""
        part = self._parts.pop(name) if name in self._parts else self._open(name)
        if part and part.failure:  # The fault may have passed.
            part.close()
            part = self._open(name)
        self._parts[name] = part
        self._keep_only(_HELD_OPEN)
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
        if not (part := self.part(name)):
            return None
        with damaged_on_error(part, f"The store's file {os.path.basename(name)} is broken"):
            return {**json.loads(part.read_at(0, _LONGEST_DESCRIPTION))}

    def folders(self, name: str) -> list[str] | None:
        return self._lister(self._location(name))

    def leads_outside(self, name: str) -> bool:
        if is_url(self.name):
            return False
        top, real = (os.path.join(os.path.realpath(self._location(n)), "") for n in ("", name))
        return not real.startswith(top)

    def _keep_only(self, count: int) -> None:
        while len(self._parts) > count:
            if oldest := self._parts.pop(next(iter(self._parts))):
                oldest.close()

    def close(self) -> None:
        self._keep_only(0)


class FolderStore(ArrayStore):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        assert isinstance(source, Folder)
        self._folder = source

    def files_of(self, member: str) -> Iterator[Source]:
        _, array, index = self._locate(member)
        names = array.parts(0, array.length) if index is None else array.parts(index, index + 1)
        return filter(None, map(self._folder.part, names))
