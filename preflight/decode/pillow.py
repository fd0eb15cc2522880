"""Decode every frame of a file with Pillow."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import Image, ImageMode

from preflight.decode import unsupported
from preflight.decode.canvas import Pixels
from preflight.decode.exif import check_exif
from preflight.decode.failure import corrupt, library_call
from preflight.decode.formats import HEAD_BYTES
from preflight.decode.loaders import stock_pillow
from preflight.decode.picture import FirstFrame, check_finite, keep_frame
from preflight.decode.reading import Reading
from preflight.model.job import Decoded
from preflight.model.observations import Failure, Observation

# With a signature of a few bytes or none, Pillow sees these formats in any junk.
_UNSIGNED = frozenset({"IM", "IMT", "IPTC", "PCD", "SPIDER", "TGA"})
_WEAK = _UNSIGNED | {"BMP", "CUR", "DIB", "FLI", "GBR", "ICO", "PCX", "PPM", "SGI", "WMF", "XBM"}
_SHOWN_AS_STORED = frozenset({"L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L"})
_BAND_PIXELS = 1 << 22
# For each pixel, beyond Pillow's own copy: these decoders hold the whole picture themselves.
_DECODER_BYTES = {"JPEG2000": 20, "WEBP": 12, "AVIF": 12, "GIF": 8}


def decode(reading: Reading) -> None:
    """Try Pillow's other formats on a file that matches no signature in the registry."""
    head = reading.source.read_at(0, HEAD_BYTES)
    not_supported = unsupported.recognise(head)
    if not_supported:
        raise not_supported
    named = stock_pillow.SUFFIXES.get(reading.suffix)
    try:
        decode_frames(reading, *(name for name in stock_pillow.FORMATS if name not in _WEAK))
    except stock_pillow.Unidentified:
        weak = _WEAK - (_UNSIGNED - {named}) if named else _WEAK
        try:
            decode_frames(reading, *sorted(weak, key=lambda name: (name != named, name)))
        except Failure as failure:
            # Junk claims any size, but a file that is long enough for its claim may be whole.
            is_plausible = reading.facts.width * reading.facts.height <= 8 * reading.source.size
            is_large = failure.observation == Observation.OVER_LIMIT and is_plausible
            if reading.facts.format == named or is_large:
                raise
            reading.facts = Decoded()
            raise unsupported.unknown(reading, head) from failure


def decode_frames(reading: Reading, *formats: str) -> None:
    with stock_pillow.settings():
        image = stock_pillow.open_image(reading, formats)
        reading.facts.format = reading.facts.format or (image.format or "")[:12]
        describe(reading, image)
        load_frame(reading, image)
        describe(reading, image)  # Some formats know their mode or size only now.
        exif = image.info.get("exif")
        if isinstance(exif, bytes) and exif:
            check_exif(reading, exif)
        keep_image(reading, image)
        if not reading.job.preview_only:
            _load_further_frames(reading, image)
    reading.pillow_loads = True


def describe(reading: Reading, image: Image.Image) -> None:
    with library_call(lambda _: corrupt("Its header names an unknown mode")):
        mode = ImageMode.getmode(image.mode)
    if not (0 < image.width < 1 << 32 and 0 < image.height < 1 << 32):
        raise corrupt("Its header gives an impossible size")
    dtype = np.dtype(mode.typestr).name
    reading.describe(image.width, image.height, len(mode.bands), dtype, image.mode)


def load_frame(reading: Reading, image: Image.Image, where: str = "") -> None:
    stored = 1 if image.mode in ("1", "L", "P") else 4
    bytes_per_pixel = stored + _DECODER_BYTES.get(image.format or "", 0)
    pixels = image.width * image.height
    reading.reserve(pixels * bytes_per_pixel, pixels * len(image.getbands()))
    with library_call(partial(stock_pillow.verdict, reading, where=where)):
        image.load()
    if image.mode == "F":
        for _, band in _bands(image):
            check_finite(reading, np.asarray(band))


def keep_image(reading: Reading, image: Image.Image) -> None:
    if image.width * image.height <= _BAND_PIXELS:
        keep_frame(reading, _samples(reading, image))
        return
    picture = FirstFrame(reading, image.width, image.height)
    for top, band in _bands(image):
        picture.add(_samples(reading, band), 0, top)
        reading.job.heartbeat.advance(top / image.height)
    picture.finish()


def _bands(image: Image.Image) -> Iterator[tuple[int, Image.Image]]:
    rows = max(1, _BAND_PIXELS // image.width)
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _samples(reading: Reading, image: Image.Image) -> Pixels:
    if reading.job.is_mask and image.mode in ("1", "P", "PA"):
        ids = np.asarray(image).astype(np.uint8)
        return ids[..., 0] if ids.ndim == 3 else ids
    if image.mode not in _SHOWN_AS_STORED:
        colours = "RGBA" if image.has_transparency_data else "RGB"
        shown = {"1": "L", "La": "LA", "LAB": "L"}.get(image.mode, colours)
        with library_call(partial(stock_pillow.verdict, reading)):
            image = image.getchannel(0) if image.mode == "LAB" else image.convert(shown)
    samples = np.asarray(image)
    return samples.astype(samples.dtype.newbyteorder("="), copy=False)


def _load_further_frames(reading: Reading, image: Image.Image) -> None:
    if image.format == "PSD":  # Its "frames" are the layers of the one picture.
        return
    with library_call(partial(stock_pillow.verdict, reading)):
        frames = getattr(image, "n_frames", 1)
    reading.count_frames(max(frames, 1))
    for index in range(1, frames):
        where = f" of frame {index + 1}"
        with library_call(partial(stock_pillow.verdict, reading, where=where)):
            image.seek(index)
        load_frame(reading, image, where)
        reading.job.heartbeat.advance(index / frames)
