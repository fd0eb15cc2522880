"""NumPy's .npz file: a zip of .npy files."""

import re
import zipfile
from collections.abc import Callable, Iterable

from preflight.model.observations import Failure
from preflight.storage.arrays.array import Array, Values, damaged_on_error
from preflight.storage.arrays.npy import NpyArray
from preflight.storage.arrays.store import ArrayStore
from preflight.storage.catalogue import Access
from preflight.storage.container import damaged, suffix
from preflight.storage.locations import member_name
from preflight.storage.source import BLOCK_BYTES, Source

_START = re.compile(rb"PK\x03\x04.{26}[ -.0-~]{1,200}?\.npy", re.DOTALL)
_DAMAGE = "The array's bytes in the .npz file are damaged, so numpy.load gives none of its records"


class NpzFile(ArrayStore):
    recipe = 'import numpy, pandas\nrecords = numpy.load(store)["IMAGE"][rows["index"]]'

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with damaged_on_error(source, "The .npz file is cut or broken, and does not open"):
            self._zip = zipfile.ZipFile(source.stream())
        self._entries = {
            member_name(entry.filename.removesuffix(".npy")): entry
            for entry in self._zip.infolist()
            if entry.filename.endswith(".npy")
        }

    @staticmethod
    def recognises(source: Source) -> bool:
        """Accept an .npz file, but not a .zip of .npy files, which is an archive of pictures."""
        extension = suffix(source)
        if extension == ".npz":
            return True
        return extension != ".zip" and bool(_START.match(source.read_at(0, 256)))

    def _names(self) -> Iterable[str]:
        return self._entries

    def _find(self, name: str) -> Array | None:
        entry = self._entries.get(name) or self._entries.get(name.removesuffix(".npy"))
        return _ZippedArray(_ZipEntrySource(self.source, self._zip, entry)) if entry else None

    def _access(self, share_chunks: bool) -> Access:
        return self._access_after(sum(entry.file_size for entry in self._entries.values()))


class _ZipEntrySource(Source):
    """The decompressed bytes of a zip's entry. Going back starts again from the front."""

    def __init__(self, whole: Source, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        self.name = entry.filename
        self.size = entry.file_size
        self._whole = whole
        self.on_progress: Callable[[], None] = lambda: None
        with damaged_on_error(whole, _DAMAGE):
            self._reader = archive.open(entry)

    def _fetch(self, offset: int, length: int) -> bytes:
        with damaged_on_error(self._whole, _DAMAGE):
            if offset < self._reader.tell():
                self._reader.seek(0)
            # Not by seek, which may give up the checksum.
            while self._reader.tell() < offset:
                gap = offset - self._reader.tell()
                if not self._reader.read(min(gap, BLOCK_BYTES)):
                    break
                self.on_progress()
            return self._reader.read(length)


class _ZippedArray(NpyArray):
    """An array in an .npz file. Its one checksum is verified before any record is given."""

    def __init__(self, member: _ZipEntrySource) -> None:
        super().__init__(member)
        self._member, self._is_verified = member, False

    def read(self, start: int, stop: int, on_progress: Callable[[], None]) -> Values:
        member = self._member
        member.on_progress = on_progress
        if member.failure:  # A new one, or its traceback would grow with each use.
            raise Failure(member.failure.observation, member.failure.message)
        if not self._is_verified and (self.damage or not member.read_at(member.size - 1, 1)):
            member.failure = damaged(_DAMAGE)
        self._is_verified = True
        if member.failure:
            raise member.failure
        return super().read(start, stop, on_progress)
