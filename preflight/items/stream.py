"""A store that is read from front to back, and may be compressed as a whole."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

from preflight.items.source import Source

_STEP = 1 << 16
_EITHER_HEADER = 32 + zlib.MAX_WBITS


def _blocks(opener: Callable[[BinaryIO], Any], packed: BinaryIO) -> Iterator[bytes]:
    # Unlike read, read1 gives all that lies before the damage.
    return iter(partial(opener(packed).read1, _STEP), b"")


def _zlib_blocks(packed: BinaryIO) -> Iterator[bytes]:
    """Without the closing checksum, which would take the last block with it."""
    packed.read(2)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        given = inflater.unconsumed_tail or packed.read(_STEP // 8)
        if block := inflater.decompress(given, _STEP):
            yield block
        elif not given:
            raise EOFError


def _pieces(size: int, packed: BinaryIO) -> Iterator[bytes]:
    """Of gzip or zlib. A piece in which the inflating or the checksum fails is lost whole."""
    inflater, given = zlib.decompressobj(_EITHER_HEADER), b""
    while True:
        if piece := inflater.decompress(given, size):
            yield piece
        given = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if not piece and not (given := given or packed.read(size)):
            break
        if inflater.eof and given:
            inflater = zlib.decompressobj(_EITHER_HEADER)
    if not inflater.eof:
        raise EOFError


_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BinaryIO], Iterator[bytes]]]] = {
    "GZIP": (rb"\x1f\x8b\x08", partial(_blocks, gzip.open)),
    "BZIP2": (rb"BZh[1-9]1AY&SY", partial(_blocks, bz2.open)),
    "XZ": (rb"\xfd7zXZ\0", partial(_blocks, lzma.open)),
    "ZLIB": (rb"\x78[\x01\x5e\x9c\xda]", _zlib_blocks),
}


class Stream:
    """The inflated bytes. Going back by more than a step starts again from the front."""

    def __init__(self, source: Source, is_plain: Callable[[bytes], bool]) -> None:
        """is_plain knows the store's own first bytes, which may look like a compressor's."""
        self.on_progress: Callable[[], None] = lambda: None
        self.fault = ""  # What stopped the inflating, once that has happened.
        self._source = source
        self._piece = 0
        head = source.read_at(0, 512)
        fitting = (name for name, (start, _) in _COMPRESSIONS.items() if re.match(start, head))
        self.compression = "" if is_plain(head) else next(fitting, "")
        self._rewind()

    def inflate_in_pieces(self, size: int) -> None:
        """From now on, get only as far as a reader with buffers of this size does."""
        if self.compression in ("GZIP", "ZLIB") and size != self._piece:
            self._piece = size
            self._rewind()

    def _rewind(self) -> None:
        self._held, self._start = bytearray(), 0
        if self._piece:
            self._blocks = _pieces(self._piece, self._source.stream())
        elif self.compression:
            self._blocks = _COMPRESSIONS[self.compression][1](self._source.stream())

    def read_at(self, offset: int, length: int) -> bytes:
        """Fewer bytes at the end, and where the inflating fails."""
        if not self.compression:
            return self._source.read_at(offset, length)
        if offset < self._start:
            self._rewind()
        while self._start + len(self._held) < offset + length and (block := self._next_block()):
            passed = min(max(offset - _STEP - self._start, 0), len(self._held))
            del self._held[:passed]
            self._start += passed
            self._held += block
        with memoryview(self._held) as held:
            return bytes(held[offset - self._start : offset - self._start + length])

    def reaches(self, end: int) -> bool:
        return bool(self.read_at(end - 1, 1)) if self.compression else end <= self._source.size

    def finish(self) -> None:
        """The checksum comes last."""
        self.reaches(1 << 63)

    def _next_block(self) -> bytes:
        self.on_progress()
        try:
            return next(self._blocks, b"")
        except EOFError:
            self.fault = "is cut"
        except (OSError, zlib.error, lzma.LZMAError) as error:
            self.fault = "fails its checksum" if " check" in str(error) else "does not inflate"
        self._blocks = iter(())
        return b""
