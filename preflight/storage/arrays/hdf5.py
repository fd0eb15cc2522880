"""The arrays in an HDF5 file."""

import math
import posixpath
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from preflight.storage.arrays.array import (
    Array,
    Values,
    bad_chunk,
    chunk_count,
    damaged_on_error,
    outside,
)
from preflight.storage.arrays.store import ArrayStore
from preflight.storage.container import needs, no_codec, suffix
from preflight.storage.locations import member_name
from preflight.storage.source import Source

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MOST_SOFT_LINKS = 16
_BROKEN = "The HDF5 file's list of arrays is broken"


class Hdf5File(ArrayStore):
    recipe = """\
import h5py, pandas
array = h5py.File(store)["IMAGE"]
records = map(array.__getitem__, rows["index"])"""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        try:
            import h5py
        except ImportError:
            raise needs("HDF5", "stores", "h5py") from None
        with suppress(ImportError):
            import hdf5plugin  # noqa: F401  It registers further filters.
        self._h5py = h5py
        with damaged_on_error(source, "The HDF5 file is cut or broken, and does not open"):
            self._file = h5py.File(source.stream(), "r")
        # HDF5 crashes if it has to let go of a Python stream once the interpreter has ended.
        weakref.finalize(self, self._file.close)

    @staticmethod
    def recognises(source: Source) -> bool:
        head = source.read_at(0, 512 + len(_SIGNATURE))  # MATLAB puts its own header first.
        return _SIGNATURE in (head[:8], head[512:]) or suffix(source) in (".h5", ".hdf5")

    def _names(self) -> Iterable[str]:
        names: list[str] = []
        with damaged_on_error(self.source, _BROKEN):
            self._file.visit_links(names.append)
        return [name for name in names if isinstance(name, str)]

    def _find(self, name: str) -> Array | None:
        with damaged_on_error(self.source, _BROKEN):
            node = self._node(name, _MOST_SOFT_LINKS)
            if not isinstance(node, self._h5py.Dataset):
                return None
            if node.is_virtual or node.external:
                raise outside("The array takes its values from other files or arrays")
            if node.shape is None:
                return None
            return _Hdf5Array(node, self.source, self._absent_filter(node.id.get_create_plist()))

    def _node(self, name: str, links_left: int) -> Any:
        """Follow a name step by step, since h5py would follow a link into another file."""
        node, passed = self._file, "/"
        steps = name.split("/") if name else []
        for place, step in enumerate(steps):
            link = node.get(step, getlink=True) if isinstance(node, self._h5py.Group) else None
            if isinstance(link, self._h5py.ExternalLink):
                raise outside("It is a link into another file")
            if isinstance(link, self._h5py.SoftLink) and links_left:
                target = posixpath.join(passed, link.path, *steps[place + 1 :])
                return self._node(member_name(target), links_left - 1)
            if not isinstance(link, self._h5py.HardLink):
                return None
            node, passed = node[step], posixpath.join(passed, step)
        return node

    def _absent_filter(self, properties: Any) -> int | None:
        codes = (properties.get_filter(place)[0] for place in range(properties.get_nfilters()))
        return next((code for code in codes if not self._h5py.h5z.filter_avail(code)), None)


class _Hdf5Array(Array):
    def __init__(self, dataset: Any, source: Source, absent_filter: int | None) -> None:
        self._dataset, self._source, self._absent_filter = dataset, source, absent_filter
        self.shape, self.dtype = (*dataset.shape, *dataset.dtype.shape), dataset.dtype.base
        self.chunks = dataset.chunks or ()

    def read(self, start: int, stop: int, on_progress: Callable[[], None]) -> Values:
        if self._absent_filter:
            raise no_codec(
                "h5py", f"it lacks filter {self._absent_filter}", "Run: pip install hdf5plugin"
            )
        with damaged_on_error(self._source, bad_chunk(start, self.chunks)):
            if self._dataset.shape:
                return self._dataset[start:stop]
            whole = self._dataset[...]
            return whole[start:stop] if self.shape else whole[None]

    def is_unwritten(self, start: int, records: Values) -> bool:
        with damaged_on_error(self._source, bad_chunk(start, self.chunks)):
            if not self.chunks:
                return not self._dataset.id.get_storage_size()
            step = self.chunks[0]
            written = self._written[start // step : chunk_count(start + len(records), step)]
        other_axes = zip(self.shape[1:], self.chunks[1:], strict=False)
        expected = math.prod(chunk_count(size, chunk) for size, chunk in other_axes)
        return bool((written < expected).any())

    @cached_property
    def _written(self) -> Values:
        """The number of written chunks in each row of chunks. One pass is as fast as one query."""
        counts = np.zeros(chunk_count(self.length, self.chunks[0]), np.int64)

        def count(chunk: Any) -> None:
            counts[chunk.chunk_offset[0] // self.chunks[0]] += 1

        self._dataset.id.chunk_iter(count)
        return counts
