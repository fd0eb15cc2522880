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
        for item, row in zip(items.tolist(), np.ascontiguousarray(rows), strict=True):
            self._file.seek(item * self._length)
            self._file.write(row.data)

    def __getitem__(self, items: NDArray[Any]) -> NDArray[np.uint8]:
        seek, read, rows = self._file.seek, self._file.read, []
        for item in items.ravel().tolist():
            seek(item * self._length)
            rows.append(read(self._length))
        return np.frombuffer(b"".join(rows), np.uint8).reshape(*items.shape, *self._shape)
