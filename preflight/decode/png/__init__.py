"""PNG files, animated ones included: every checksum and every row."""

from typing import NamedTuple

import numpy as np

from preflight.decode.failure import over_limit
from preflight.decode.picture import Colouring, FirstFrame, from_bits, keep_frame, through_palette
from preflight.decode.png import chunks
from preflight.decode.png.chunks import Png, PngFrame
from preflight.decode.png.scanlines import MAX_SIDE, Inflater, row_bytes, whole_frame
from preflight.decode.reading import Reading

_MODES = {chunks.RGB: "RGB", chunks.PALETTE: "P", chunks.GRAY_ALPHA: "LA", chunks.RGBA: "RGBA"}
_GRAY_MODES = {1: "1", 16: "I;16"}
_GRAY_RAMP = bytes(index // 3 for index in range(768))
_IN_ONE_PIECE = 8 << 20  # Bytes of samples.

# A pass starts at x, y and takes every so many columns and rows.
_ONE_PASS = ((0, 0, 1, 1),)
_ADAM7 = (
    (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
)  # fmt: skip
_HALF_SIZE_START = (1, 0)  # The pass that starts here is the picture at half its size.


class _Pass(NamedTuple):
    """The part of a frame that one pass of the interlacing holds."""

    x: int
    y: int
    across: int
    down: int
    width: int
    height: int


def decode(reading: Reading) -> None:
    png = chunks.read_header(reading)
    first = png.frames[0]
    mode, dtype = _mode_and_dtype(png)
    reading.describe(first.width, first.height, chunks.CHANNELS[png.colour], dtype, mode)
    chunks.walk(reading, png)
    if first.width > MAX_SIDE:
        raise over_limit(f"It is more than {MAX_SIDE:,} pixels wide, which is libpng's limit")
    colouring: Colouring | None = None
    if mode == "P":
        colouring = _palette(png)
    elif mode == "1":
        colouring = from_bits
    reading.palette_keeps_ids = _GRAY_RAMP.startswith(png.palette)
    reading.facts.fits_preview = True
    _decode_first(reading, png, first, colouring)
    if not reading.job.preview_only:
        for number, frame in enumerate(png.frames[1:], 2):
            _verify(reading, png, frame, number)
    reading.set_loadable(png.ordinary)


def _mode_and_dtype(png: Png) -> tuple[str, str]:
    mode = _MODES.get(png.colour) or _GRAY_MODES.get(png.depth, "L")
    if png.depth == 16:
        # Pillow has no deep gray with alpha.
        return "RGBA" if mode == "LA" else mode, "uint16"
    return mode, "bool" if mode == "1" else "uint8"


def _palette(png: Png) -> Colouring:
    colours = np.zeros((256, 4), np.uint8)
    colours[: len(png.palette) // 3, :3] = np.frombuffer(png.palette, np.uint8).reshape(-1, 3)
    colours[:, 3] = np.frombuffer(png.transparency[:256].ljust(256, b"\xff"), np.uint8)
    return through_palette(colours if png.transparency else colours[:, :3].copy())


def _passes(png: Png, frame: PngFrame) -> list[_Pass]:
    """The passes that hold any pixels of this frame."""
    passes = []
    for x, y, across, down in _ADAM7 if png.interlaced else _ONE_PASS:
        width = len(range(x, frame.width, across))
        height = len(range(y, frame.height, down))
        if width and height:
            passes.append(_Pass(x, y, across, down, width, height))
    return passes


def _decode_first(reading: Reading, png: Png, frame: PngFrame, colouring: Colouring | None) -> None:
    size = max(row_bytes(png, frame.width), frame.width) * frame.height
    if size > _IN_ONE_PIECE or frame.height > MAX_SIDE or reading.source.size > 2 * _IN_ONE_PIECE:
        _decode_in_bands(reading, png, frame, colouring)
        return
    samples = None if png.interlaced else whole_frame(reading, png, frame)
    if samples is None:
        shape = (frame.height, frame.width, chunks.CHANNELS[png.colour])
        samples = np.empty(shape, np.uint16 if png.depth == 16 else np.uint8)
        inflater = Inflater(reading, png, frame, "")
        for each in _passes(png, frame):
            target = samples[each.y :: each.down, each.x :: each.across]
            for top, band in inflater.bands(each.width, each.height):
                target[top : top + len(band)] = np.atleast_3d(band)
        inflater.finish()
    keep_frame(reading, samples, colouring)


def _decode_in_bands(
    reading: Reading, png: Png, frame: PngFrame, colouring: Colouring | None
) -> None:
    passes = _passes(png, frame)
    drawn = next((each for each in passes if (each.x, each.y) == _HALF_SIZE_START), passes[-1])
    picture = FirstFrame(reading, drawn.width, drawn.height, colouring)
    inflater = Inflater(reading, png, frame, "")
    done = 0
    for each in passes:
        for top, band in inflater.bands(each.width, each.height):
            picture.count(band)
            if each is drawn:
                picture.draw(band, 0, top)
            done += len(band) * each.width
            reading.job.heartbeat.advance(done / (frame.width * frame.height * len(png.frames)))
    inflater.finish()
    picture.finish()


def _verify(reading: Reading, png: Png, frame: PngFrame, number: int) -> None:
    inflater = Inflater(reading, png, frame, f" of frame {number}")
    for each in _passes(png, frame):
        for _ in inflater.bands(each.width, each.height):
            reading.job.heartbeat.advance(number / len(png.frames))
    inflater.finish()
