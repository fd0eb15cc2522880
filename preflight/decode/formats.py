"""The registry of image formats, which picks a decoder by a file's first bytes."""

import re
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import NamedTuple

from preflight.decode.reading import Reading
from preflight.model.extensions import DICOM_START

HEAD_BYTES = 512


class Format(NamedTuple):
    name: str
    module: str  # In this package, with a function decode(reading). Imported on first use.
    signature: bytes  # A pattern for the file's first bytes.
    suffixes: str  # The names that such a file may rightly have.


# Under a NIfTI's name: gzip, or a header's length, even if the file ends before its magic.
_NIFTI_START = re.compile(rb"\x1f\x8b|\x5c\x01\0\0|\0\0\x01\x5c")
_JPEG2000_NAMES = ".jp2 .j2k .jpx .jpf .j2c .jpc"
_TIFF_NAMES = ".tif .tiff .btf .tf2 .tf8 .svs .ndpi .scn .bif .qptiff .ptif .lsm .stk"

# The first match wins. What matches nothing is offered to Pillow's other formats.
FORMATS = (
    # A DICOM file may start with anything, even with a TIFF header.
    Format("DICOM", "dicom", DICOM_START, ".dcm .dicom"),
    Format("JPEG", "jpeg", rb"\xff\xd8\xff", ".jpg .jpeg .jpe .jfif .mpo .jls"),
    Format("PNG", "png", rb"\x89PNG|.{10,14}IHDR", ".png .apng"),
    Format("TIFF", "tiff", rb"II[*+]\0|MM\0[*+]", _TIFF_NAMES),
    Format("WEBP", "webp", rb"RIFF....WEBP", ".webp"),
    Format("GIF", "gif", rb"GIF8[79]a", ".gif"),
    Format("BMP", "bmp", rb"BM.{13}\0\0\0", ".bmp .dib"),
    Format("AVIF", "avif", rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])", ".avif .avifs .heif"),
    Format("HEIF", "heif", rb"....ftyp(he[iv][cxms]|m[is]f1)", ".heic .heif .hif .heics .heifs"),
    Format("JPEG2000", "jpeg2000", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", _JPEG2000_NAMES),
    Format("VMS", "vendor_slides", rb"\[(Uncompressed )?Virtual Microscope Spec", ".vms .vmu"),
    Format("NPY", "npy", rb"\x93NUMPY", ""),  # Its suffix promises nothing, so loaders may differ.
    Format("CZI", "vendor_slides", rb"ZISRAWFILE", ".czi"),
    Format("NIFTI", "volumes.nifti", rb".{344}n\+1\0|....n\+2\0", ""),
)

# These two have no signature of their own: one is a JPEG preview, the other an SQLite database.
_BY_NAME = {
    ".mrxs": Format("MRXS", "vendor_slides", b"", ".mrxs"),
    ".svslide": Format("SVSLIDE", "vendor_slides", b"", ".svslide"),
}
OTHER = Format("", "pillow", b"", ".dib .ico .pbm .pcx .pgm .pnm .ppm .psd .qoi .tga")

_SIGNATURES = re.compile(
    b"|".join(b"(?P<%b>%b)" % (known.name.encode(), known.signature) for known in FORMATS),
    re.DOTALL,
)
_NAMED = {known.name: known for known in FORMATS}

# For each suffix, the formats that it promises.
PROMISES = {
    suffix: tuple(other.name for other in (*FORMATS, OTHER) if suffix in other.suffixes.split())
    for known in (*FORMATS, OTHER)
    for suffix in known.suffixes.split()
}


def identify(head: bytes, suffix: str) -> Format:
    if suffix in _BY_NAME:
        return _BY_NAME[suffix]
    if suffix in (".nii", ".nii.gz") and _NIFTI_START.match(head):
        return _NAMED["NIFTI"]
    match = _SIGNATURES.match(head)
    return _NAMED[match.lastgroup] if match and match.lastgroup else OTHER


@cache
def decoder(module: str) -> Callable[[Reading], None]:
    return import_module(f"{__package__}.{module}").decode
