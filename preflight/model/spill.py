"""Bytes for each file, held on disk so that memory stays flat."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_IN_MEMORY_BYTES = 8 << 20
_LENGTH_BITS = 32


class Spill:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._spans: dict[int, int] = {}  # Offset and length share one integer, to save memory.
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._spans)

    def __iter__(self) -> Iterator[int]:
        return iter(self._spans)

    def __contains__(self, item: int) -> bool:
        return item in self._spans

    def __setitem__(self, item: int, content: bytes) -> None:
        self._spans[item] = self._file.seek(0, 2) << _LENGTH_BITS | len(content)
        self._file.write(content)

    def __getitem__(self, item: int) -> bytes:
        offset, length = divmod(self._spans[item], 1 << _LENGTH_BITS)
        self._file.seek(offset)
        return self._file.read(length)


class SpilledRows:
    """An array of bytes. It is not mapped, since each page that is touched would stay resident."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._length = shape[1:], math.prod(shape[1:])
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.truncate(math.prod(shape))
        weakref.finalize(self, self._file.close)

    def __setitem__(self, items: NDArray[Any], rows: NDArray[np.uint8]) -> None:
        content = np.ascontiguousarray(rows).reshape(-1).data
        for offset, start, end in self._stretches(items):
            self._file.seek(offset)
            while start < end:  # A full disk takes a part, and refuses only the next write.
                start += self._file.write(content[start:end])

    def __getitem__(self, items: NDArray[Any]) -> NDArray[np.uint8]:
        distinct, places = np.unique(items.ravel(), return_inverse=True)
        rows = np.zeros((len(distinct), *self._shape), np.uint8)
        content = rows.reshape(-1).data
        for offset, start, end in self._stretches(distinct):
            self._file.seek(offset)
            self._file.readinto(content[start:end])
        return rows[places].reshape(*items.shape, *self._shape)

    def _stretches(self, items: NDArray[Any]) -> Iterator[tuple[int, int, int]]:
        """For each run of consecutive items: its offset in the file, and its span among them."""
        items = items.astype(np.int64)
        firsts = np.flatnonzero(np.diff(items, prepend=-2) != 1)
        edges = (np.append(firsts, len(items)) * self._length).tolist()
        return zip((items[firsts] * self._length).tolist(), edges, edges[1:], strict=False)
