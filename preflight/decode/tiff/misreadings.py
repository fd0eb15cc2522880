"""Test Pillow and OpenCV on a tiny TIFF that has the same layout as the user's file.

Both return wrong pixels for some planar and big-endian files, and raise nothing.
"""

import io
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage, imwrite

from preflight.decode import out_of_memory
from preflight.decode.canvas import Pixels
from preflight.decode.reading import Reading
from preflight.decode.tiff import photometric

_SIDES = (16, 32)
_MOST_SAMPLES = 4  # Neither loader reads more.


class _LayoutTraits(NamedTuple):
    dtype: str
    samples: int
    is_rgb: bool
    extra: tuple[int, ...]
    is_planar: bool
    byteorder: str
    is_bigtiff: bool
    is_compressed: bool  # Pillow then leaves the decoding to libtiff.
    is_tiled: bool


def note_misreadings(reading: Reading, page: TiffPage) -> None:
    """Record how Pillow and OpenCV misread a plain gray or RGB page, if they do."""
    is_plain = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
    if not (is_plain and page.dtype and photometric.tifffile_decodes(page)):
        return
    samples, is_planar = page.samplesperpixel, page.samplesperpixel > 1 and page.planarconfig == 2
    reading.correct_loader = "tifffile.imread"
    if is_planar or reading.facts.channels > samples:
        reading.correct_loader += ", which puts the channels first"
    if reading.facts.channels > samples:
        reading.pillow_misreads = "Pillow returns only its first channel"
        reading.opencv_misreads = "OpenCV returns only its first channel"
    elif samples <= _MOST_SAMPLES and page.bitspersample == 8 * page.dtype.itemsize:
        traits = _LayoutTraits(
            dtype=page.dtype.name,
            samples=samples,
            is_rgb=page.photometric == PHOTOMETRIC.RGB,
            extra=page.extrasamples if isinstance(page.extrasamples, tuple) else (),
            is_planar=is_planar,
            byteorder=page.parent.byteorder,
            is_bigtiff=page.parent.is_bigtiff,
            is_compressed=page.compression != COMPRESSION.NONE,
            is_tiled=page.is_tiled,
        )
        if (is_planar or page.dtype.itemsize > 1) and page.dtype.kind in "uif":
            reading.pillow_misreads, reading.opencv_misreads = _misreadings(traits)


@lru_cache
def _misreadings(traits: _LayoutTraits) -> tuple[str, str]:
    """What Pillow and OpenCV each get wrong. Refusals are found on the real file instead."""
    highest = min(256 ** np.dtype(traits.dtype).itemsize // 2, 30_000)
    pixels = np.random.default_rng(0).integers(1, highest, (*_SIDES, traits.samples))
    pixels = pixels.astype(traits.dtype)
    if traits.samples in (2, 4) and pixels.dtype.kind == "u":  # Opaque, if it is alpha.
        pixels[..., -1] = np.iinfo(pixels.dtype).max
    faults = []
    for name, load in (("Pillow", _with_pillow), ("OpenCV", _with_opencv)):
        try:
            loaded = load(_written(pixels, traits), pixels.itemsize > 1)
        except Exception as error:
            out_of_memory.raise_if_reported(error)
            loaded = None
        faults.append("" if loaded is None else _fault(name, np.atleast_3d(loaded), pixels))
    return faults[0], faults[1]


def _written(pixels: Pixels, traits: _LayoutTraits) -> bytes:
    planar_config: Literal["separate", "contig"] | None = None
    if traits.is_planar:
        planar_config = "separate"
    elif traits.samples > 1:
        planar_config = "contig"
    stream = io.BytesIO()
    imwrite(
        stream,
        np.moveaxis(pixels, 2, 0) if traits.is_planar else pixels.squeeze(),
        photometric="rgb" if traits.is_rgb else "minisblack",
        planarconfig=planar_config,
        extrasamples=traits.extra or None,
        byteorder="<" if traits.byteorder == "<" else ">",
        bigtiff=traits.is_bigtiff,
        compression="zlib" if traits.is_compressed else None,
        tile=_SIDES if traits.is_tiled else None,
    )
    return stream.getvalue()


def _with_pillow(content: bytes, _is_deep: bool) -> Pixels:
    from preflight.decode.loaders import stock_pillow

    with stock_pillow.settings():
        return np.asarray(stock_pillow.open_stream(io.BytesIO(content)))


def _with_opencv(content: bytes, is_deep: bool) -> Pixels | None:
    import cv2

    flag = cv2.IMREAD_UNCHANGED if is_deep else cv2.IMREAD_COLOR
    loaded = cv2.imdecode(np.frombuffer(content, np.uint8), flag)
    return loaded[..., 2::-1] if loaded is not None and loaded.ndim == 3 else loaded


def _fault(loader: str, loaded: Pixels, stored: Pixels) -> str:
    colours = 3 if stored.shape[2] >= 3 else 1
    if loaded.shape[2] < colours:
        return f"{loader} returns one channel of its {stored.shape[2]}"
    if stored.dtype == np.uint16 and loaded.dtype == np.uint8:  # Cut to 8 bits, it is the same.
        stored = stored >> 8
    gap = np.abs(np.nan_to_num(loaded[..., :colours]) - stored[..., :colours].astype(np.float64))
    return f"{loader} returns wrong pixels for it" if gap.max() > 1 else ""
