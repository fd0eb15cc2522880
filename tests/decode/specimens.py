"""One valid file of each kind, for the property tests and the fuzzer."""

import importlib.util
import zlib
from collections.abc import Callable
from typing import NamedTuple

import imagecodecs
import numpy as np
from PIL import Image

from tests.decode.support import dicom, encode, png, png_rows, tiff


class Kind(NamedTuple):
    name: str
    mode: str
    build: Callable[[Image.Image], bytes]
    tail: int = 0  # Bytes at the end that are no picture data.


def _saved(name, format, mode, tail=0, **options):
    return Kind(name, mode, lambda image: encode(image.convert(mode), format, **options), tail)


def _animated(name, format, mode, tail=0, **options):
    def build(image):
        frames = [image.point(lambda value, n=n: (value + 80 * n) % 256) for n in range(3)]
        frames = [frame.convert(mode) for frame in frames]
        return encode(frames[0], format, save_all=True, append_images=frames[1:], **options)

    return Kind(name, mode, build, tail)


def _tiff(name, mode, convert=np.asarray, **options):
    return Kind(name, mode, lambda image: tiff(convert(image), metadata=None, **options))


def _deep(image):
    return np.asarray(image.convert("L")).astype(np.uint16) * 257


def _interlaced(image):
    return png(*image.size, zlib.compress(png_rows(np.asarray(image), 8, True)), interlaced=True)


def _packed_dicom(name, mode, syntax, convert, codec, **tags):
    def build(image):
        frame = convert(image)
        return dicom(np.stack([frame, frame]), syntax, [bytes(codec(frame))] * 2, **tags)

    return Kind(name, mode, build)


def _heif(image):
    import io

    import pillow_heif

    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, enc_params={"preset": "ultrafast"})
    return buffer.getvalue()


_EXIF = Image.Exif()
_EXIF.update({274: 1, 282: 72.0, 296: 2, 305: "a program"})

KINDS = [
    _saved("baseline.jpg", "JPEG", "RGB", exif=_EXIF, icc_profile=bytes(200), comment="text"),
    _saved("gray.jpg", "JPEG", "L", optimize=True),
    _saved("cmyk.jpg", "JPEG", "CMYK"),
    _saved("progressive.jpg", "JPEG", "RGB", progressive=True),
    _saved("restarts.jpg", "JPEG", "RGB", restart_marker_blocks=2, subsampling=1),
    _animated("views.mpo", "MPO", "RGB"),
    Kind(
        "lossless.jpg",
        "RGB",
        lambda image: imagecodecs.jpeg8_encode(
            np.asarray(image), lossless=True, colorspace="rgb", outcolorspace="rgb"
        ),
    ),
    *(_saved(f"{mode}.png", "PNG", mode) for mode in ("1", "L", "LA", "P", "RGBA")),
    _saved("RGB.png", "PNG", "RGB", exif=_EXIF, icc_profile=bytes(200), dpi=(72, 72)),
    Kind("deep.png", "I;16", lambda image: encode(Image.fromarray(_deep(image)), "PNG")),
    Kind("interlaced.png", "RGB", _interlaced),
    _animated("animated.png", "PNG", "RGB"),
    _tiff("raw.tif", "RGB", rowsperstrip=7),
    _tiff("deflate.tif", "I;16B", _deep, compression="zlib", predictor=True, byteorder=">"),
    _tiff("float.tif", "F", lambda image: _deep(image).astype("f4"), compression="zstd"),
    _tiff("tiled.tif", "RGB", tile=(16, 16), compression="jpeg", bigtiff=True),
    _tiff(
        "planar.tif",
        "RGB",
        lambda image: np.moveaxis(np.asarray(image), 2, 0),
        photometric="rgb",
        planarconfig="separate",
        compression="lzw",
    ),
    _saved("libtiff.tif", "TIFF", "P", compression="tiff_lzw"),
    _saved("tables.tif", "TIFF", "RGB", compression="jpeg"),
    _saved("fax.tif", "TIFF", "1", compression="group4"),
    _saved("cmyk.tif", "TIFF", "CMYK", compression="packbits"),
    _animated("pages.tif", "TIFF", "L", tail=16),
    _saved("still.gif", "GIF", "P", tail=1),
    _animated("animated.gif", "GIF", "P", loop=0),
    _saved("RGB.bmp", "BMP", "RGB", tail=3),
    _saved("P.bmp", "BMP", "P", tail=3),
    _saved("lossy.webp", "WEBP", "RGB"),
    _animated("animated.webp", "WEBP", "RGB", lossless=True),
    _saved("still.avif", "AVIF", "RGB", speed=10, max_threads=1),
    _saved("boxed.jp2", "JPEG2000", "RGB"),
    _saved("bare.j2k", "JPEG2000", "L", no_jp2=True),
    _saved("raw.ppm", "PPM", "RGB"),
    _saved("rle.tga", "TGA", "RGB", tail=26, rle=True),
    _saved("quite.qoi", "QOI", "RGB", tail=8),
    Kind("raw.dcm", "I;16", lambda image: dicom(np.stack([_deep(image)] * 2))),
    _packed_dicom(
        "jpeg.dcm",
        "RGB",
        "1.2.840.10008.1.2.4.50",
        np.asarray,
        imagecodecs.jpeg8_encode,
        PhotometricInterpretation="YBR_FULL_422",
    ),
    _packed_dicom(
        "lossless.dcm",
        "I;16",
        "1.2.840.10008.1.2.4.70",
        _deep,
        lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=16),
    ),
    _packed_dicom(
        "j2k.dcm",
        "I;16",
        "1.2.840.10008.1.2.4.90",
        _deep,
        lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k"),
    ),
]
if importlib.util.find_spec("pillow_heif"):
    KINDS.append(Kind("phone.heic", "RGB", _heif))
if not importlib.util.find_spec("pydicom"):
    KINDS = [kind for kind in KINDS if not kind.name.endswith(".dcm")]
