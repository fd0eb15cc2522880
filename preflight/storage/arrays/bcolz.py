"""A bcolz carray, read without bcolz, which no longer installs."""

from collections.abc import Callable, Iterator

import numpy as np

from preflight.storage.arrays import blosc
from preflight.storage.arrays.array import (
    Array,
    Values,
    bad_chunk,
    chunk_count,
    damaged_on_error,
    pickled,
    sizes,
)
from preflight.storage.arrays.folder import BCOLZ_MARKER, FolderSource, FolderStore
from preflight.storage.container import damaged
from preflight.storage.source import Source

_STORAGE = "meta/storage"
_PACK_HEADER = 16
_BLOSC_OVERHEAD = 4096


class BcolzArray(FolderStore):
    recipe = """\
import bcolz, pandas
array = bcolz.open(store, "r")
records = map(array.__getitem__, rows["index"])"""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._array = _Carray(self._folder)

    @staticmethod
    def recognises(source: Source) -> bool:
        return isinstance(source, FolderSource) and source.marker == BCOLZ_MARKER

    def _find(self, name: str) -> Array | None:
        return None if name else self._array


class _Carray(Array):
    def __init__(self, folder: FolderSource) -> None:
        self._folder = folder
        with damaged_on_error(folder, "The bcolz array's meta folder is broken"):
            stated = (folder.description(BCOLZ_MARKER) or {})["shape"]
            storage = folder.description(_STORAGE) or {}
            self.shape = sizes([stated] if isinstance(stated, int) else stated)
            self.dtype = np.dtype(str(storage["dtype"]))
            self.chunks = (*sizes([storage["chunklen"]], least=1), *self.shape[1:])
            if self.dtype.shape or not self.record_bytes:
                raise ValueError("impossible type")
        if self.dtype.hasobject:
            raise pickled()

    def _chunk_numbers(self, start: int, stop: int) -> range:
        return range(start // self.chunks[0], chunk_count(stop, self.chunks[0]))

    def parts(self, start: int, stop: int) -> Iterator[str]:
        yield from (BCOLZ_MARKER, _STORAGE)
        yield from map(_chunk_name, self._chunk_numbers(start, stop))

    def read(self, start: int, stop: int, on_progress: Callable[[], None]) -> Values:
        pieces = [np.empty((0, *self.shape[1:]), self.dtype)]
        for number in self._chunk_numbers(start, stop):
            first = number * self.chunks[0]
            pieces.append(self._chunk(number, first)[max(start - first, 0) : stop - first])
            on_progress()
        return np.concatenate(pieces)

    def _chunk(self, number: int, first: int) -> Values:
        from imagecodecs import blosc_decode

        part = self._folder.part(_chunk_name(number))
        if not part:
            raise damaged(bad_chunk(first, self.chunks, "is absent"))
        least = min(self.chunks[0], self.length - first) * self.record_bytes
        most = self.chunks[0] * self.record_bytes
        with damaged_on_error(part, bad_chunk(first, self.chunks)):
            packed = part.read_at(_PACK_HEADER, most + _BLOSC_OVERHEAD)
            if not least <= blosc.unpacked_size(packed) <= most:
                raise ValueError("another size than stated")
            values = np.frombuffer(blosc_decode(packed), self.dtype, least // self.dtype.itemsize)
            return values.reshape(-1, *self.shape[1:])


def _chunk_name(number: int) -> str:
    return f"data/__{number}.blp"
