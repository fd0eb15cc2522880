"""The tiles or strips of one TIFF page: where they are, and how each decodes."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from preflight.decode.canvas import Pixels
from preflight.decode.failure import corrupt, library_call, reason
from preflight.decode.jpeg import markers, strict
from preflight.decode.jpeg.strict import JpegDamage
from preflight.decode.reading import Reading
from preflight.model.observations import Observation

JPEG_CODES = frozenset({COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY})
DEFLATE_CODES = frozenset({COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE})

_JPEG2000_CODES = frozenset({33003, 33004, 33005, 34712})
_READ_BYTES = 4 << 20
_GAP_BYTES = 1 << 16  # Reading across a gap of this size is cheaper than another call.
_BAND_BYTES = 4 << 20


class BadSegment(Exception):
    def __init__(self, observation: Observation, detail: str, pixels: Pixels | None = None) -> None:
        super().__init__(observation, detail)
        self.observation, self.detail, self.pixels = observation, detail, pixels


def _plain_reason(error: Exception) -> str:
    detail = reason(error)
    if "reshape" in detail or "INSUFFICIENT_SPACE" in detail:
        return "it decodes to the wrong size"
    return "its compressed data is invalid" if "BAD_DATA" in detail else detail


class Segments:
    """A page's tiles or strips, numbered across, then down, then by depth, then by plane."""

    def __init__(self, reading: Reading, page: TiffPage, where: str) -> None:
        self._reading, self.page = reading, page
        self.kind = "tile" if page.is_tiled else "strip"
        self.width = page.tilewidth if page.is_tiled else page.imagewidth
        self.height = page.tilelength if page.is_tiled else page.rowsperstrip
        self.planes, _, _, _, self.samples = page.shaped
        if not (self.width and self.height and page.imagewidth and page.imagelength):
            raise corrupt(f"The TIFF directory{where} describes a picture without pixels")
        self.across = -(-page.imagewidth // self.width)
        self.per_layer = self.across * -(-page.imagelength // self.height)
        self.per_plane = self.per_layer * -(-page.imagedepth // max(1, page.tiledepth))
        count = self.per_plane * self.planes
        with library_call(lambda _: corrupt(f"The table of {self.kind}s{where} is damaged")):
            self.offsets = np.array(page.dataoffsets[:count], np.int64).reshape(count)
            self.lengths = np.array(page.databytecounts[:count], np.int64).reshape(count)
        if count == 0 or self.offsets.min() < 0 or self.lengths.min() < 0:
            raise corrupt(f"The table of {self.kind}s{where} is damaged")
        if page.parent.is_lsm:  # It records each strip's length before compression.
            self.lengths = np.minimum(
                self.lengths, np.maximum(reading.source.size - self.offsets, 1)
            )
        self.is_jpeg = page.compression in JPEG_CODES
        # Whether decode() can give a segment at a smaller scale.
        self.scales = self.is_jpeg and page.bitspersample == 8 and self.samples in (1, 3)
        self._sample_bytes = page.dtype.itemsize if page.dtype else 8
        self._in_bands = self._split_long_strips()

    def reporting_to(self, reading: Reading) -> Self:
        """A copy for another thread, whose warnings go to this reading."""
        other = copy(self)
        other._reading = reading
        return other

    def _split_long_strips(self) -> bool:
        """Split one large uncompressed strip into bands. Return whether that was done."""
        page = self.page
        stride = self.width * self.samples * self._sample_bytes
        plain = (page.compression, page.predictor, page.fillorder, page.imagedepth) == (1, 1, 1, 1)
        plain &= page.bitspersample == 8 * self._sample_bytes and page.sampleformat != 5
        one_strip = self.per_plane == 1 and not page.is_tiled
        size = stride * page.imagelength
        if not (plain and one_strip and _BAND_BYTES < size <= self.lengths.min()):
            return False
        self.height = max(1, _BAND_BYTES // stride)
        starts = np.arange(0, size, self.height * stride)
        self.offsets = (self.offsets[:, None] + starts).ravel()
        self.lengths = np.tile(np.diff(starts, append=size), self.planes)
        self.per_layer = self.per_plane = len(starts)
        return True

    @property
    def size(self) -> int:
        """The samples in one segment."""
        return int(self.width * self.height * self.samples * max(1, self.page.tiledepth))

    def memory_needed(self, scale: int) -> int:
        stored = min(int(self.lengths.max()), self._reading.source.size)
        # OpenJPEG holds each sample as 32 bits, twice.
        codec_bytes = 8 if self.page.compression in _JPEG2000_CODES else 0
        per_sample = 3 * self._sample_bytes + codec_bytes
        return 2 * stored + per_sample * self.size // scale**2

    def area(self, index: int) -> tuple[int, int, int, int]:
        """Left, top, width and height of the part that lies within the picture."""
        row, column = divmod(index % self.per_layer, self.across)
        x, y = column * self.width, row * self.height
        width, height = self.page.imagewidth - x, self.page.imagelength - y
        return x, y, min(self.width, width), min(self.height, height)

    def read(self, index: int) -> bytes:
        return self._reading.source.read_at(int(self.offsets[index]), int(self.lengths[index]))

    def read_in_order(self, indices: NDArray[Any]) -> Iterator[tuple[int, bytes]]:
        """Each segment's bytes, in the file's order and with few reads."""
        indices = indices[np.argsort(self.offsets[indices], kind="stable")]
        starts = self.offsets[indices].tolist()
        ends = (self.offsets[indices] + self.lengths[indices]).tolist()
        block, low, high = b"", 0, 0
        for place, index in enumerate(indices.tolist()):
            if ends[place] > high:
                low, high = starts[place], ends[place]
                for later in range(place + 1, len(starts)):
                    if starts[later] > high + _GAP_BYTES or ends[later] > low + _READ_BYTES:
                        break
                    high = max(high, ends[later])
                block = self._reading.source.read_at(low, high - low)
            yield index, block[starts[place] - low : ends[place] - low]

    def decode(self, data: bytes, index: int, scale: int) -> Pixels:
        """Pixels shaped (h, w, c) that cover the area at this scale. Raises BadSegment."""
        if self.offsets[index] < 8:
            raise BadSegment(Observation.CORRUPT, "its place in the file is not recorded")
        if len(data) < self.lengths[index]:
            return self._decode_cut(data, index)
        if self._in_bands:
            stored = np.dtype(self.page.parent.byteorder + np.dtype(self.page.dtype).char)
            samples = np.frombuffer(data, stored).astype(self.page.dtype, copy=False)
            return samples.reshape(-1, self.width, self.samples)
        if not self.is_jpeg:
            return self._decode_with_tifffile(data, index)
        try:
            return self._decode_jpeg(data, index, scale)
        except JpegDamage as damage:
            observation = Observation.CORRUPT if damage.pixels is None else Observation.GARBLED
            raise BadSegment(observation, damage.detail, damage.pixels) from damage

    def _decode_cut(self, data: bytes, index: int) -> Pixels:
        _, _, _, height = self.area(index)
        stride = -(-self.width * self.samples * self.page.bitspersample // 8)
        if self.page.compression != 1 or self.page.is_tiled or len(data) < height * stride:
            raise BadSegment(Observation.TRUNCATED, "")
        self._reading.blemish("Its last strip claims more bytes than the file has")
        self._reading.set_loadable(False)
        return self._decode_with_tifffile(data[: height * stride], index)

    def _decode_with_tifffile(self, data: bytes, index: int) -> Pixels:
        page = self.page
        options: dict[str, Any] = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader}
        try:
            with library_call(lambda error: BadSegment(Observation.CORRUPT, _plain_reason(error))):
                return np.asarray(page.decode(data, index, **options)[0])[0]
        except BadSegment:
            is_short = not page.is_tiled and self.area(index)[3] < self.height
            if not (is_short and page.compression in DEFLATE_CODES):
                raise
        # Some writers fill the last strip to the full height, which the first strip has.
        pixels = self._decode_with_tifffile(data, 0)
        self._reading.blemish("Its last strip holds more rows than the picture has")
        self._reading.set_loadable(False)
        return pixels

    def _decode_jpeg(self, data: bytes, index: int, scale: int) -> Pixels:
        stream = strict.with_end_marker(self._reading, self._jpeg_stream(data, index))
        header = markers.read_header(stream)
        if header is None or not strict.is_readable(header):
            raise JpegDamage("its JPEG header is damaged")
        _, _, width, height = self.area(index)
        plain = strict.is_plain(header)
        # Lossless data may lay the same samples out in another shape.
        fits = header.width >= width and header.height >= height and header.channels == self.samples
        is_far_too_large = header.width * header.height > 4 * self.width * self.height + 4096
        if (plain and not fits) or is_far_too_large:
            raise JpegDamage("its JPEG header gives the wrong size")
        if plain and self.scales:
            return strict.decode_plain(self._reading, stream, header, scale)
        strict.verify_deep(self._reading, stream, header)
        return self._decode_with_tifffile(data, index)[::scale, ::scale]

    def _jpeg_stream(self, data: bytes, index: int) -> bytes:
        page = self.page
        if page.jpegheader:
            # An NDPI tile is one restart interval of the level's stream, with its closing marker.
            last = index == len(self.offsets) - 1
            if not last and data[-2:] != bytes((0xFF, 0xD0 + index % 8)):
                raise JpegDamage("its restart marker is missing")
            return page.jpegheader + (data if last else data[:-2] + markers.END)
        if not data.startswith(b"\xff\xd8"):
            return b""
        return self._jpeg_start + data[2:]

    @cached_property
    def _jpeg_start(self) -> bytes:
        page = self.page
        tables = page.jpegtables if isinstance(page.jpegtables, bytes) else b""
        # Aperio stores RGB without saying so in the stream. A JFIF segment overrules this.
        is_rgb = page.photometric == PHOTOMETRIC.RGB and self.samples == 3
        colours = markers.adobe_segment(0) if is_rgb else b""
        return b"\xff\xd8" + colours + tables[2 : tables.rfind(markers.END)]
