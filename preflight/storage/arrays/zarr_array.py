"""One array through the zarr library, which sees only the parts of its folder."""

import itertools
import posixpath
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import OffsetByteRequest, RangeByteRequest, SuffixByteRequest
from zarr.storage import MemoryStore, StorePath

from preflight.storage.arrays import blosc
from preflight.storage.arrays.array import (
    Array,
    Values,
    bad_chunk,
    chunk_count,
    damaged_on_error,
    sizes,
)
from preflight.storage.arrays.folder import FolderSource
from preflight.storage.container import damaged, no_codec


class _FolderAdapter(MemoryStore):
    def __init__(self, folder: FolderSource) -> None:
        super().__init__(read_only=True)
        self._folder = folder
        self.is_blosc = False
        self.on_progress: Callable[[], None] = lambda: None

    async def get(self, key: str, prototype: Any = None, byte_range: Any = None) -> Any:
        self.on_progress()
        part = self._folder.part(key)
        if not part:
            return None
        match byte_range:
            case RangeByteRequest(start=start, end=end):
                pass
            case OffsetByteRequest(offset=start):
                end = part.size
            case SuffixByteRequest(suffix=length):
                start, end = part.size - length, part.size
            case _:
                start, end = 0, part.size
        if not 0 <= start < end <= part.size:
            raise ValueError("a cut chunk or shard")
        content = part.read_at(start, end - start)
        if self.is_blosc:
            blosc.unpacked_size(content)
        return prototype.buffer.from_bytes(content)


class ZarrArray(Array):
    omits_fill = True

    def __init__(
        self, folder: FolderSource, name: str, file: str, description: dict[str, Any]
    ) -> None:
        self._folder, self._name, self._file = folder, name, file
        if description.get("dtype") == "|O":  # zarr 2 fills bytes with 0, which zarr 3 refuses.
            description = {**description, "fill_value": None}
        self._description, self._store = description, _FolderAdapter(folder)
        try:
            self._array = self._open(description)
        except Exception as error:  # Each codec and each type parses its own description.
            if description.keys() >= {"shape", "zarr_format"}:
                raise no_codec("zarr", error, "Install its codec, or update zarr.") from error
            raise damaged(f"The store's file {file} is broken") from error
        with damaged_on_error(folder, f"The store's file {file} is broken"):
            self.shape, self.dtype = sizes(self._array.shape), self._array.dtype
            self.chunks = sizes(self._array.chunks, least=1)
            self._file_shape = sizes(self._array.shards or self.chunks, least=1)
            last = description.get("compressor") or description.get("codecs", [{}])[-1]
            self._store.is_blosc = "blosc" in (
                last.get("id"),
                str(last.get("name")).removeprefix("numcodecs."),
            )

    def _open(self, description: dict[str, Any]) -> Any:
        with warnings.catch_warnings(action="ignore"):  # Advice for those who write the store.
            return zarr.Array.from_dict(StorePath(self._store, self._name), description)

    def parts(self, start: int, stop: int) -> Iterator[str]:
        yield posixpath.join(self._name, self._file)
        spans = [(start, stop), *((0, size) for size in self.shape[1:])]
        files_along_axes = [
            range(low // step, chunk_count(high, step))
            for (low, high), step in zip(spans, self._file_shape, strict=False)
        ]
        for place in itertools.product(*files_along_axes):
            yield posixpath.join(self._name, self._array.metadata.encode_chunk_key(place))

    def read(self, start: int, stop: int, on_progress: Callable[[], None]) -> Values:
        self._store.on_progress = on_progress
        return self._read(self._array, start, stop)

    def _read(self, array: Any, start: int, stop: int) -> Values:
        with damaged_on_error(self._folder, bad_chunk(start, self.chunks)):
            return array[start:stop] if self.shape else np.asarray(array[...])[None]

    def is_unwritten(self, start: int, records: Values) -> bool:
        """Read again with another fill value. Records that change with it were never written."""
        fill = self._array.fill_value or 0
        if self.dtype.kind not in "biuf" or not _holds_only(records, fill):
            return False
        refilled = self._refilled
        return _holds_only(self._read(refilled, start, start + len(records)), refilled.fill_value)

    @cached_property
    def _refilled(self) -> Any:
        other = self.dtype.type(not self._array.fill_value).item()
        return self._open({**self._description, "fill_value": other})


def _holds_only(values: Values, fill: Any) -> bool:
    return bool((np.isnan(values) if np.isnan(fill) else values == fill).all())
