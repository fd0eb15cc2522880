"""Bytes of any length for each file, held on disk so that memory stays flat."""

import tempfile
import weakref
from collections.abc import Iterator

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
