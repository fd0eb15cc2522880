"""Say what a file is when it is not a picture that preflight reads."""

import re

from preflight.decode.failure import (
    COPY_AGAIN,
    UnknownFormat,
    UnsupportedFormat,
    unsupported_format,
)
from preflight.decode.reading import Reading
from preflight.message import Message, Option
from preflight.model.observations import Failure, Observation
from preflight.storage.arrays.store import ArrayStore
from preflight.storage.finder import container_kind
from preflight.storage.source import LFS_POINTER

_AGAIN = "Download the picture again, or remove the row."
_UNPACK = "Unpack it, and list the pictures in it."
_INSIDE = "Name a picture in it as STORE::ITEM, or check it as the manifest."
_NOT_IMAGES = (
    (LFS_POINTER, "a Git LFS pointer", "Run git lfs pull."),
    (rb"(\.\./)*\.?(git)?/annex/objects/", "a git-annex pointer", "Run git annex get."),
    (rb"\0\x05\x16\x07", "a macOS ._ file of metadata", "Remove the row."),
    (rb"\0\0\0\x01Bud1", "a macOS .DS_Store file", "Remove the row."),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|script|!--|h1)", "a web page", _AGAIN),
    (rb"(\xef\xbb\xbf)?\s*<(?!svg|.*<svg)[?A-Za-z]", "an XML document or a web page", _AGAIN),
    (rb'\s*\[?\s*\{\s*"', "JSON text", _AGAIN),
    (rb"data:image/|/9j/4|iVBORw0KGgo", "Base64 text", "Decode it to bytes."),
)
_NAMED_ARRAYS = (
    (rb"PK\x03\x04.{26}[ -~]{1,200}?\.npy", "a NumPy .npz archive"),
    (rb"\x89HDF\r\n", "an HDF5 file"),
)
_NAME_ONE = Message(
    "Name one, as in ",
    Option("image", "{file}::image"),
    " for a column 'file' and an array 'image', or pass ",
    Option("loader", "module:function"),
    ".",
)
# What it is, and the library that usually loads it.
_UNREAD = (
    (rb".{344}ni1\0|....ni2\0", "the header of a two-file NIfTI volume", "nibabel"),
    (rb"\x5c\x01\0\0|\0\0\x01\x5c", "the header of an Analyze volume", "nibabel"),
    (rb"NRRD000", "an NRRD volume", "pynrrd"),
    (rb"ObjectType *= *Image", "a MetaImage volume", "SimpleITK"),
    (rb".{208}MAP ", "an MRC volume", "mrcfile"),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", "netCDF4"),
    (rb"MATLAB \d", "a MATLAB file", "scipy"),
    (rb"\x76\x2f\x31\x01", "an OpenEXR picture", "OpenEXR"),
    (rb"#\?(RADIANCE|RGBE)", "a Radiance HDR picture", ""),
    (rb"PF\s+\d+\s+\d+\s", "a colour PFM picture", ""),
    (rb"P7\nWIDTH", "a PAM picture", ""),
    (rb"PIEH", "a .flo file of optical flow", ""),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL picture", "pillow-jxl-plugin"),
    (rb"II\xbc\x01", "a JPEG XR picture", ""),
    (rb"\xda\xce\xbe\x0a", "a Nikon ND2 file", "nd2"),
    (
        rb"FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|II.{4}HEAPCCDR|....ftypcrx",
        "a camera raw file",
        "rawpy",
    ),
    (
        rb"....(ftyp....|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3|FLV\x01|\0\0\x01[\xb3\xba]|0&\xb2u",
        "a video",
        "",
    ),
    (rb"%PDF-", "a PDF document", "pypdfium2"),
    (rb"%!PS|\xc5\xd0\xd3\xc6", "a PostScript drawing", "Ghostscript"),
    (rb"(\xef\xbb\xbf)?\s*(<.*)?<svg", "an SVG drawing", "cairosvg"),
)
_COMPRESSED = rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd"
_ARCHIVES = _COMPRESSED + rb"|PK\x03\x04|7z\xbc\xaf|Rar!|.{257}ustar"
# The same, where the first bytes say too little: they count only with the end of the name.
_UNREAD_BY_NAME = (
    (r"\.(img|raw|zraw|rec|brik)", b"", "a file of raw voxels or pixels", ""),
    (r"\.mg[hz]", rb"\0\0\0\x01|\x1f\x8b", "a FreeSurfer volume", "nibabel"),
    (r"(?<!\.tar)\.(gz|bz2|xz|zst|svgz)", _COMPRESSED, "a compressed file", ""),
)
_ZERO_SCAN_BYTES = 1 << 20


def recognise(head: bytes) -> Failure | None:
    for signature, what, remedy in _NOT_IMAGES:
        if re.match(signature, head, re.DOTALL):
            return Failure(
                Observation.NOT_AN_IMAGE, f"This is {what}, not an image.", remedy=remedy
            )
    for signature, what in _NAMED_ARRAYS:
        if re.match(signature, head, re.DOTALL):
            return UnsupportedFormat(what, "whose arrays are checked only by name.", _NAME_ONE)
    for signature, what, library in _UNREAD:
        if re.match(signature, head, re.DOTALL):
            return unsupported_format(what, library)
    return None


def unknown(reading: Reading, head: bytes) -> Failure:
    name = reading.source.name.lower()
    for ending, signature, what, library in _UNREAD_BY_NAME:
        if re.search(f"{ending}$", name) and re.match(signature, head):
            return unsupported_format(what, library)
    if not reading.source.read_at(0, _ZERO_SCAN_BYTES).strip(b"\0"):
        extent = "holds only" if reading.source.size <= _ZERO_SCAN_BYTES else "starts with 1 MB of"
        seen = f"It {extent} zeros, as after a copy that was interrupted."
        return Failure(Observation.NOT_AN_IMAGE, seen, remedy=COPY_AGAIN)
    kind = None if head.startswith(b"PK") else container_kind(reading.source)
    if kind and not issubclass(kind, ArrayStore):  # Under their names, a loader may read anything.
        kind(reading.source)  # This raises if it is damaged, or if its library is missing.
        return UnknownFormat(
            Observation.NOT_AN_IMAGE, "This is an archive, not an image.", remedy=_INSIDE
        )
    if re.match(_ARCHIVES, head, re.DOTALL):
        return UnknownFormat(
            Observation.NOT_AN_IMAGE, "This is an archive, not an image.", remedy=_UNPACK
        )
    if not re.search(rb"[\0-\x08\x0e-\x1a]", head) and head.isascii():
        return UnknownFormat(Observation.NOT_AN_IMAGE, "This is text, not an image.", remedy=_AGAIN)
    seen = f"It starts with the bytes {head[:4].hex(' ')}, like no known image format."
    return UnknownFormat(Observation.NOT_AN_IMAGE, seen, remedy=_AGAIN)
