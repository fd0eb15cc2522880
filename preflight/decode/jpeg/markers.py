"""Walk the markers of a JPEG stream. Nothing here decodes."""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

SOI, EOI, SOS, DQT, DHT, DRI, DAC, COM = 0xD8, 0xD9, 0xDA, 0xDB, 0xC4, 0xDD, 0xCC, 0xFE
JFIF, EXIF, ICC, PHOTOSHOP, ADOBE = 0xE0, 0xE1, 0xE2, 0xED, 0xEE
BASELINE, EXTENDED, PROGRESSIVE, LOSSLESS, JPEG_LS = 0xC0, 0xC1, 0xC2, 0xC3, 0xF7
ARITHMETIC, ARITHMETIC_PROGRESSIVE = 0xC9, 0xCA
FRAMES = frozenset({*range(0xC0, 0xD0), JPEG_LS} - {DHT, 0xC8, DAC})
SEQUENTIAL = frozenset({BASELINE, EXTENDED, ARITHMETIC})
END = b"\xff\xd9"

_BARE = frozenset({0x01, *range(0xD0, 0xDA)})  # These have no length.
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_END_OF_SCAN = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_STANDARD_STEPS = 3688  # The sum of the standard's luminance table, which is quality 50.
_PLAIN_HEADER_BYTES = 2048  # Enough for the tables, without much metadata.
_FRAME = struct.Struct(">BHHB")

# The marker, the start and the end of its content, and the bytes skipped on the way to it.
Segment = tuple[int, int, int, int]


class JpegHeader(NamedTuple):
    segments: tuple[Segment, ...]  # Up to the first scan's, which is the last.
    coding: int  # The frame's marker.
    precision: int
    height: int
    width: int
    channels: int
    quality: int  # At which libjpeg quantises as coarsely as the first table, or 0 if none.

    def row_height(self, data: bytes) -> int:
        """The height of the blocks that are stored together. The stream must have decoded."""
        start = self._frame_start()
        factors = data[start + _FRAME.size : start + _FRAME.size + 3 * self.channels][1::3]
        return 8 * max(factor & 15 for factor in factors) if self.channels > 1 else 8

    def cut_off(self, data: bytes, height: int) -> tuple[bytes, "JpegHeader"]:
        """The stream with a header at which a lenient decoder stops after so many lines."""
        at, height = self._frame_start() + 1, min(height, self.height)
        stream = b"".join((data[:at], height.to_bytes(2), memoryview(data)[at + 2 :]))
        return stream, self._replace(height=height)

    def _frame_start(self) -> int:
        return next(start for marker, start, _, _ in self.segments if marker == self.coding)


def segments(data: bytes) -> Iterator[Segment]:
    """Each whole segment after the start marker. What is skipped after a scan's is its data."""
    position, size, marker = 2, len(data), SOI
    while marker != EOI:
        found = (_END_OF_SCAN if marker == SOS else _MARKER).search(data, position)
        if found is None:
            return
        start = end = found.end()
        skipped, marker = start - 2 - position, data[start - 1]
        if marker not in _BARE:
            if start + 2 > size:
                return
            end = start + max(2, data[start] << 8 | data[start + 1])
            start += 2
            if end > size:
                return
        yield marker, start, end, skipped
        position = end


def read_header(data: bytes) -> JpegHeader | None:
    """Parse the segments up to the first scan. Return None if they describe no frame."""
    scan = data.find(b"\xff\xda", 0, _PLAIN_HEADER_BYTES)
    if scan < 0:
        return _parse_header(data)
    end = scan + 2 + int.from_bytes(data[scan + 2 : scan + 4])
    # What looks like the scan's marker may lie within another segment.
    return _shared_header(data[:end]) or _parse_header(data)


@lru_cache(maxsize=32)
def _shared_header(start: bytes) -> JpegHeader | None:
    """A slide's tiles have one header, and so have the files that a tool wrote at one size."""
    return _parse_header(start)


def _parse_header(data: bytes) -> JpegHeader | None:
    if not data.startswith(b"\xff\xd8"):
        return None
    found = []
    frame: tuple[int, int, int, int, int] | None = None
    for segment in segments(data):
        found.append(segment)
        marker, start, end, _ = segment
        if marker == SOS:
            return JpegHeader(tuple(found), *frame, _quality(data, found)) if frame else None
        if marker in FRAMES and frame is None and end - start >= _FRAME.size:
            precision, height, width, channels = _FRAME.unpack_from(data, start)
            frame = (marker, precision, height, width, channels)
    return None


def _quality(data: bytes, found: list[Segment]) -> int:
    for marker, start, end, _ in found:
        if marker == DQT and end - start > 64:
            if data[start] >> 4:  # Steps of 16 bits, which only the very lowest qualities need.
                return 1
            percent = 100 * sum(data[start + 1 : start + 65]) / _STANDARD_STEPS
            return round(5000 / percent if percent > 100 else 100 - percent / 2)
    return 0


def is_cut(data: bytes) -> bool:
    """Whether the stream ends before its end marker. Damage can fake a jump past it."""
    if data.rstrip(b"\0").endswith(END):
        return False
    return all(marker != EOI for marker, _, _, _ in segments(data))


def segment(marker: int, content: bytes) -> bytes:
    if marker in _BARE:
        return bytes((0xFF, marker))
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def adobe_segment(transform: int) -> bytes:
    """A segment that says that the samples are RGB or CMYK (0), YCbCr (1) or YCCK (2)."""
    return segment(ADOBE, b"Adobe\0\x64\0\0\0\0" + bytes((transform,)))
