"""Inflate and unfilter a PNG frame, in one piece or in bands.

Both ways hand the inflated rows to libpng as a small uncompressed PNG. In one piece, that lets
libdeflate do the inflating, which halves the time. In bands, it keeps a giant in a few megabytes.
"""

import struct
import zlib
from collections.abc import Iterator

import numpy as np
from imagecodecs import (
    DeflateError,
    PngError,
    deflate_adler32,
    deflate_decode,
    png_decode,
)

from preflight.decode import out_of_memory
from preflight.decode.canvas import Pixels
from preflight.decode.failure import (
    corrupt,
    in_brackets,
    reason,
    truncated,
)
from preflight.decode.png.chunks import (
    CHANNELS,
    END,
    GRAY,
    PALETTE,
    PIECE_BYTES,
    SIGNATURE,
    Png,
    PngFrame,
    crc32,
)
from preflight.decode.reading import Reading

MAX_SIDE = 1_000_000  # libpng's.
_BAND_BYTES = 2 << 20
_STORED_BLOCK = 65_535
_BLOCK_HEAD = struct.Struct("<BHH")
_IHDR = struct.Struct(">4sIIBB3x")
_START = SIGNATURE + b"\0\0\0\x0d"
_BETWEEN = struct.Struct(">II")  # The header's checksum, and the next chunk's length.
_ZLIB_FRAME_BYTES = 6
# Where the chunk of rows and its checksum lie in the small PNG.
_CHECKSUM = slice(-len(END) - 4, -len(END))
_CHUNK = slice(len(_START) + _IHDR.size + _BETWEEN.size, _CHECKSUM.start)


def row_bytes(png: Png, width: int) -> int:
    """The length of one stored row, including its filter byte."""
    return 1 + (width * CHANNELS[png.colour] * png.depth + 7) // 8


def whole_frame(reading: Reading, png: Png, frame: PngFrame) -> Pixels | None:
    """The samples of a frame that is not interlaced, or None if anything at all is amiss."""
    packed = b"".join([reading.source.view_at(*span) for span in frame.spans])
    expected = row_bytes(png, frame.width) * frame.height
    try:
        rows = deflate_decode(packed, out=expected)
    except DeflateError:
        return None
    # libdeflate ignores the window that the stream declares, but OpenCV's libpng does not.
    window = 256 << (packed[0] >> 4)
    if len(rows) != expected or window < min(expected, 1 << 15):
        return None
    return _unpack(png, _unfilter(png, rows, frame.width, frame.height), frame.width)


class Inflater:
    """Inflates a frame's rows in bands, pass after pass."""

    def __init__(self, reading: Reading, png: Png, frame: PngFrame, where: str) -> None:
        self._reading, self._png, self._where = reading, png, where
        self._stream = zlib.decompressobj()
        self._pieces = (
            reading.source.read_at(start + done, min(PIECE_BYTES, length - done))
            for start, length in frame.spans
            for done in range(0, length, PIECE_BYTES)
        )
        start, length = frame.spans[0] if frame.spans else (0, 0)
        png.ordinary &= length > 0 and reading.source.read_at(start, 1) == b"\x78"

    def bands(self, width: int, height: int) -> Iterator[tuple[int, Pixels]]:
        """Each band's first row and its samples."""
        stride = row_bytes(self._png, width)
        step = max(1, min(_BAND_BYTES // stride, _BAND_BYTES // width, MAX_SIDE - 1))
        above = bytes(stride)  # Filters refer to the row above, so each band starts with it.
        for top in range(0, height, step):
            count = min(step, height - top)
            rows = self._inflate(count * stride)
            if len(rows) < count * stride:
                raise truncated(f"The pixel data{self._where} ends before its last row")
            band = _unfilter(self._png, above + rows, width, count + 1)[1:]
            above = b"\0" + band[-1].astype(band.dtype.newbyteorder(">")).tobytes()
            yield top, _unpack(self._png, band, width)

    def finish(self) -> None:
        """Read on to the stream's own checksum."""
        surplus = False
        while self._inflate(_BAND_BYTES):
            surplus = True
            self._reading.job.heartbeat.advance(1)
        if surplus or not self._stream.eof:
            self._png.ordinary = False
            fault = "goes on past its last row" if surplus else "lacks its closing checksum"
            self._reading.blemish(f"Its compressed data {fault}")

    def _inflate(self, wanted: int) -> bytes:
        parts = []
        while wanted and not self._stream.eof:
            packed = self._stream.unconsumed_tail or next(self._pieces, b"")
            try:
                parts.append(self._stream.decompress(packed, wanted))
            except zlib.error as error:
                out_of_memory.raise_if_reported(error)
                detail = reason(error).rpartition(": ")[2]
                raise corrupt(
                    f"The pixel data{self._where} does not inflate", in_brackets(detail)
                ) from error
            if not (packed or parts[-1]):
                break
            wanted -= len(parts[-1])
        return b"".join(parts)


def _unfilter(png: Png, rows: bytes | bytearray, width: int, height: int) -> Pixels:
    # Indices and packed bits go as 8-bit gray, so that libpng expands nothing.
    if png.depth < 8:
        header = _IHDR.pack(b"IHDR", row_bytes(png, width) - 1, height, 8, GRAY)
    else:
        colour = GRAY if png.colour == PALETTE else png.colour
        header = _IHDR.pack(b"IHDR", width, height, png.depth, colour)
    view, size = memoryview(rows), len(rows)
    starts = range(0, size, _STORED_BLOCK)
    chunk_length = size + _BLOCK_HEAD.size * len(starts) + _ZLIB_FRAME_BYTES
    between = _BETWEEN.pack(zlib.crc32(header), chunk_length)
    parts: list[bytes | memoryview] = [_START, header, between, b"IDAT\x78\x01"]
    for start in starts:
        length = min(_STORED_BLOCK, size - start)
        head = _BLOCK_HEAD.pack(start + length == size, length, length ^ 0xFFFF)
        parts += head, view[start : start + length]
    parts += deflate_adler32(rows, 1).to_bytes(4), bytes(4), END
    stored = bytearray().join(parts)
    stored[_CHECKSUM] = crc32(memoryview(stored)[_CHUNK]).to_bytes(4)
    try:
        return png_decode(stored)
    except PngError as error:
        if max(rows[:: row_bytes(png, width)]) > 4:
            raise corrupt("A row of its pixel data names an unknown filter") from error
        out_of_memory.rule_out(size)
        raise


def _unpack(png: Png, rows: Pixels, width: int) -> Pixels:
    if png.depth >= 8:
        return rows
    if png.depth == 1:
        return np.unpackbits(rows, axis=1, count=width)
    highest = (1 << png.depth) - 1
    shifts = np.arange(8 - png.depth, -1, -png.depth, dtype=np.uint8)
    samples = ((rows[..., None] >> shifts) & highest).reshape(len(rows), -1)[:, :width]
    # Every loader stretches gray of 2 or 4 bits over 0 to 255.
    return samples if png.colour == PALETTE else samples * np.uint8(255 // highest)
