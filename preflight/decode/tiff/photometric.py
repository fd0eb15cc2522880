"""What the samples of a TIFF page mean, and which decoders read them."""

import math
from functools import partial

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from preflight.decode import out_of_memory, picture
from preflight.decode.canvas import Pixels
from preflight.decode.picture import Colouring
from preflight.decode.tiff.segments import DEFLATE_CODES, JPEG_CODES

# The codes of TIFF tags.
_PHOTOMETRIC, _ORIENTATION, _ROWS_PER_STRIP = 262, 274, 278
_STRIP_TABLES = frozenset({273, 279})  # Offsets and lengths.
_TILE_TABLES = frozenset({324, 325})
_TILE_SIDES = frozenset({322, 323})
_PER_SAMPLE = frozenset({258, 339})  # Bits and format.

_ALPHA = (1, 2)  # In ExtraSamples.
_EVERYDAY = DEFLATE_CODES | {COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS}
_ROWS_THAT_OPENCV_REFUSES = range(1 << 16, (1 << 32) - 1)  # In RowsPerStrip; it sizes a buffer.
_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB)


def dtype_name(page: TiffPage) -> str:
    return page.dtype.name if page.dtype else ""


def mode(page: TiffPage) -> str:
    channels, dtype = page.samplesperpixel, dtype_name(page)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return {1: "P", 2: "PA"}.get(channels, "")
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return "CMYK" if channels == 4 else ""
    if page.photometric in _LAB:
        return "LAB" if channels == 3 else ""
    is_colour = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    if channels > 1 and (is_colour != (channels > 2) or page.bitspersample not in (8, 16)):
        return ""
    if (channels, page.bitspersample, dtype, page.parent.byteorder) == (1, 16, "uint16", ">"):
        return "I;16B"
    return picture.pillow_mode(channels, dtype)


def colouring(page: TiffPage) -> Colouring:
    palette = _palette(page) if page.photometric == PHOTOMETRIC.PALETTE else None
    if palette is not None:
        return lambda block: palette.take(block[..., 0].astype(np.intp), axis=0, mode="clip")
    if page.dtype is not None and page.dtype.kind in "ui":
        if page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel >= 4:
            return picture.from_cmyk
        converted = page.compression in JPEG_CODES and page.planarconfig == 1
        is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and not converted
        is_ycbcr |= page.compression == COMPRESSION.APERIO_JP2000_YCBC
        if is_ycbcr and page.samplesperpixel == 3:
            return picture.from_ycbcr
    return partial(_shown_bands, page)


def _palette(page: TiffPage) -> Pixels | None:
    colours = page.colormap
    if not isinstance(colours, np.ndarray) or colours.ndim != 2 or not colours.size:
        return None
    if colours.dtype.kind != "u" or len(colours) != 3:
        return None
    # The entries should span 16 bits, but old writers store 8.
    return np.ascontiguousarray((colours >> 8 if colours.max() > 255 else colours).T, np.uint8)


def _shown_bands(page: TiffPage, block: Pixels) -> Pixels:
    colours = 3 if block.shape[2] >= 3 and page.photometric not in _LAB else 1
    extra = page.extrasamples if isinstance(page.extrasamples, tuple) else ()
    has_alpha = page.samplesperpixel == colours + 1 and any(kind in _ALPHA for kind in extra)
    block = block[..., : colours + has_alpha]
    if block.dtype.kind == "c":
        return np.abs(block)
    if block.dtype.kind == "b":
        block = picture.from_bits(block)
    elif block.dtype == np.uint8 and isinstance(page.bitspersample, int) and page.bitspersample < 8:
        block = block * np.uint8(255 // ((1 << page.bitspersample) - 1))
    if page.photometric == PHOTOMETRIC.MINISWHITE and _PHOTOMETRIC in page.tags:
        gray = -block[..., :1] if block.dtype.kind == "f" else ~block[..., :1]
        block = np.dstack((gray, block[..., 1:]))
    return block


def tifffile_decodes(page: TiffPage) -> bool:
    if page.compression == COMPRESSION.OJPEG:  # It tries, but lacks the tables in the tags.
        return False
    try:
        page.decode(None, 0)  # Without data, it raises only for what it does not support.
    except Exception as error:
        out_of_memory.raise_if_reported(error)
        return False
    return True


def _tables_are_exact(page: TiffPage) -> bool:
    """Whether the tags that locate the segments are present, alone, and of the right length."""
    tags = page.tags
    tables = _TILE_TABLES if page.is_tiled else _STRIP_TABLES
    needed = tables | _TILE_SIDES if page.is_tiled else tables
    present = {tag.code for tag in tags}
    segment_count = math.prod(page.chunked)
    return (
        _PHOTOMETRIC in present
        and present & (_STRIP_TABLES | _TILE_TABLES | _TILE_SIDES) == needed
        and all(tags[code].count == segment_count for code in tables)
        and all(tags[code].count == page.samplesperpixel for code in _PER_SAMPLE & present)
        and page.tilewidth % 16 == page.tilelength % 16 == 0
    )


def _has_no_spare_bytes(page: TiffPage) -> bool:
    """Whether uncompressed segments have their exact lengths. If not, libtiff guesses them."""
    if page.is_tiled:
        return set(page.databytecounts) == {math.prod(page.chunks) * page.bitspersample // 8}
    return sum(page.databytecounts) == page.nbytes


def is_ordinary(page: TiffPage) -> bool:
    """Whether Pillow and OpenCV both load such a page whenever its segments decode."""
    kind = (page.photometric, page.samplesperpixel, page.bitspersample, page.sampleformat)
    gray, rgb = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB
    return (
        kind in ((gray, 1, 8, 1), (gray, 1, 16, 1), (rgb, 3, 8, 1))
        and page.compression in _EVERYDAY
        and (page.planarconfig, page.fillorder, page.imagedepth) == (1, 1, 1)
        and page.predictor in (1, 2)
        and page.tags.valueof(_ORIENTATION, 1) in range(1, 5)
        and not page.extrasamples
        and _tables_are_exact(page)
        and (page.compression != COMPRESSION.NONE or _has_no_spare_bytes(page))
        and page.tags.valueof(_ROWS_PER_STRIP, 1) not in _ROWS_THAT_OPENCV_REFUSES
        and all(page.databytecounts)
        and not (page.parent.is_bigtiff and page.parent.byteorder == ">")
    )
