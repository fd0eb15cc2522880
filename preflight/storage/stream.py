"""A store that is read from front to back, and may be compressed as a whole."""

import bz2
import lzma
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from preflight.storage.source import Source

_STEP = 1 << 16
_PIECE = 256 << 10  # Must equal TensorFlow's buffers, which decide where it stops.
_ZLIB, _GZIP = zlib.MAX_WBITS, 16 + zlib.MAX_WBITS
STRAY_BYTES = "has stray bytes at its end"


class _StrayBytes(Exception):
    pass


def _blocks(opener: Callable[[BinaryIO], Any], packed: BinaryIO) -> Iterator[bytes]:
    # Unlike read, read1 gives all that lies before the damage.
    return iter(partial(opener(packed).read1, _STEP), b"")


def _pieces(wbits: int, packed: BinaryIO, as_tensorflow: bool = False) -> Iterator[bytes]:
    """Decompress gzip or zlib. TensorFlow loses the whole piece in which an error occurs."""
    inflater, given = zlib.decompressobj(wbits), b""
    while True:
        before = inflater.copy()
        try:
            piece = inflater.decompress(given, _PIECE)
        except zlib.error:
            if not as_tensorflow and (piece := _up_to_damage(before, given)):
                yield piece
            raise
        if piece:
            yield piece
        if inflater.eof:
            given = inflater.unused_data or packed.read(_PIECE)
            if not given or wbits == _ZLIB:  # Only gzip has several members.
                return
            if not given.startswith(b"\x1f"):
                raise _StrayBytes
            inflater = zlib.decompressobj(wbits)
        elif piece or inflater.unconsumed_tail:
            given = inflater.unconsumed_tail
        elif not (given := packed.read(_PIECE)):
            raise EOFError


def _up_to_damage(inflater: Any, given: bytes) -> bytes:
    piece = bytearray()
    with suppress(zlib.error):
        for at in range(len(given)):
            piece += inflater.decompress(given[at : at + 1])
    return bytes(piece)


_COMPRESSIONS: dict[str, tuple[bytes, Callable[..., Iterator[bytes]]]] = {
    "GZIP": (rb"\x1f\x8b\x08", partial(_pieces, _GZIP)),
    "BZIP2": (rb"BZh[1-9]1AY&SY", partial(_blocks, bz2.open)),
    "XZ": (rb"\xfd7zXZ\0", partial(_blocks, lzma.open)),
    "ZLIB": (rb"\x78[\x01\x5e\x9c\xda]", partial(_pieces, _ZLIB)),
}


class Stream:
    """A store's decompressed bytes. Going back by more than a step starts again at the front."""

    def __init__(self, source: Source, is_plain: Callable[[bytes], bool]) -> None:
        """`is_plain` recognises an uncompressed store, whose first bytes may look compressed."""
        self.on_progress: Callable[[], None] = lambda: None
        self.fault = ""  # What stopped the inflating, once that has happened.
        self._source = source
        self._as_tensorflow = False
        head = source.read_at(0, 512)
        fitting = (name for name, (start, _) in _COMPRESSIONS.items() if re.match(start, head))
        self.compression = "" if is_plain(head) else next(fitting, "")
        self._rewind()

    def inflate_as_tensorflow(self) -> None:
        """From now on, stop at damage exactly where TensorFlow stops."""
        if self.compression in ("GZIP", "ZLIB") and not self._as_tensorflow:
            self._as_tensorflow = True
            self._rewind()

    def _rewind(self) -> None:
        self._held, self._end = deque[tuple[int, memoryview]](), 0  # Blocks, with their offsets.
        if self.compression:
            inflate, packed = _COMPRESSIONS[self.compression][1], self._source.stream()
            self._blocks = (
                inflate(packed, as_tensorflow=True) if self._as_tensorflow else inflate(packed)
            )

    def read_at(self, offset: int, length: int) -> bytes:
        """Read decompressed bytes. There are fewer at the end, and where decompressing fails."""
        if not self.compression:
            return self._source.read_at(offset, length)
        if self._held and offset < self._held[0][0]:
            self._rewind()
        while self._end < offset + length and (block := self._next_block()):
            while len(self._held) > 1 and self._held[1][0] <= offset - _STEP:
                self._held.popleft()
            self._end += len(block)
            if self._held and len(self._held[-1][1]) < _STEP // 8:  # Gzip members may be tiny.
                block = bytes(self._held.pop()[1]) + block
            self._held.append((self._end - len(block), memoryview(block)))
        end = offset + length
        return b"".join(
            block[max(offset - at, 0) : end - at] for at, block in self._held if at < end
        )

    def reaches(self, end: int) -> bool:
        return bool(self.read_at(end - 1, 1)) if self.compression else end <= self._source.size

    def finish(self) -> None:
        """Read to the end, which verifies the checksum."""
        self.reaches(1 << 63)

    def _next_block(self) -> bytes:
        self.on_progress()
        try:
            return next(self._blocks, b"")
        except _StrayBytes:
            self.fault = STRAY_BYTES
        except EOFError:
            self.fault = "is cut"
        except (OSError, zlib.error, lzma.LZMAError) as error:
            is_sum = str(error).endswith(("data check", "length check"))
            self.fault = "fails its checksum" if is_sum else "does not inflate"
        self._blocks = iter(())
        return b""
