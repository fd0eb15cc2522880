"""Decode one JPEG stream strictly, be it a file, a slide's tile or a DICOM frame."""

import os
import tempfile
import threading

import numpy as np
import simplejpeg

from preflight.decode import out_of_memory
from preflight.decode.canvas import Pixels
from preflight.decode.failure import in_brackets, library_call, reason
from preflight.decode.jpeg import markers
from preflight.decode.jpeg.markers import JpegHeader
from preflight.decode.jpeg.repair import repair_segments, without_padding
from preflight.decode.reading import Reading
from preflight.message import Message

_DCT = markers.SEQUENTIAL | {markers.PROGRESSIVE, markers.ARITHMETIC_PROGRESSIVE}
_HUFFMAN = frozenset({markers.BASELINE, markers.EXTENDED, markers.PROGRESSIVE, markers.LOSSLESS})
_UNUSUAL_SAMPLING = "subsampling"
MISSING_GRAY = 128  # What libjpeg shows where data is missing.
_STDERR_LOCK = threading.Lock()


class JpegDamage(Exception):
    def __init__(self, detail: str, pixels: Pixels | None = None) -> None:
        super().__init__(detail)
        self.detail = detail.removeprefix("Corrupt JPEG data: ")
        self.pixels = pixels  # What a lenient decoder makes of it, if anything.


def is_plain(header: JpegHeader) -> bool:
    """Whether the strict decoder gives its pixels, which it can do at a smaller scale."""
    return header.precision == 8 and header.coding in _DCT and header.channels in (1, 3, 4)


def is_readable(header: JpegHeader) -> bool:
    """False for hierarchical and lossless arithmetic coding, and for a height that comes late."""
    known = header.coding in _DCT or header.coding in (markers.LOSSLESS, markers.JPEG_LS)
    return known and header.height > 0 and header.width > 0


def is_too_short(data: bytes, header: JpegHeader) -> bool:
    """Whether the stream is too short for its size, at one bit for each block of 8 by 8."""
    return header.coding in _HUFFMAN and header.width * header.height > 1024 * len(data)


def reserve(reading: Reading, data: bytes, header: JpegHeader, scale: int) -> None:
    samples = header.width * header.height * header.channels
    reading.reserve(len(data) + _memory_needed(header, samples, scale), samples)


def _memory_needed(header: JpegHeader, samples: int, scale: int) -> int:
    if not is_plain(header):
        return 5 * samples
    # Without a single sequential scan, libjpeg holds every coefficient until the end.
    _, start, end, _ = header.segments[-1]
    streams = header.coding in markers.SEQUENTIAL and end - start == 4 + 2 * header.channels
    return 2 * samples // scale**2 + (0 if streams else 2 * samples)


def decode_plain(reading: Reading, data: bytes, header: JpegHeader, scale: int) -> Pixels:
    """Decode to gray or RGB shaped (h, w, c), at 1/scale of the size, or raise JpegDamage."""
    try:
        return _decode(data, header, scale)
    except JpegDamage as damage:
        first = damage.detail
    reading.set_loadable(False)
    repaired, fault = repair_segments(data, header)
    try:
        pixels = _decode_padded(reading, repaired, header, scale)
    except JpegDamage as damage:
        # A marker faked by damage makes the repaired stream less reliable than the file.
        if not repaired.endswith(markers.END):
            raise JpegDamage(first, _leniently(data, header, scale)) from damage
        raise JpegDamage(damage.detail, _leniently(repaired, header, scale)) from damage
    reading.blemish(fault or Message("libjpeg objects to its metadata", in_brackets(first)))
    return pixels


def decode_again(reading: Reading, data: bytes, header: JpegHeader, scale: int) -> Pixels | None:
    """Decode without smoothing colour across blocks. Return None if memory does not allow it."""
    samples = header.width * header.height * header.channels
    if len(data) + 4 * _memory_needed(header, samples, scale) > reading.job.memory_limit:
        return None
    reserve(reading, data, header, scale)
    return _leniently(data, header, scale)


def verify_deep(reading: Reading, data: bytes, header: JpegHeader) -> None:
    """Look for damage in 12-bit or lossless data, whose own decoders let it pass."""
    if header.coding == markers.JPEG_LS or header.channels not in (1, 3, 4):
        return
    repaired, fault = repair_segments(data, header, as_8bit=True)
    # Lossless data cannot be scaled, and the decoder would write past a smaller buffer.
    _decode_padded(reading, repaired, header, 1 if header.coding == markers.LOSSLESS else 8)
    if fault:
        reading.blemish(fault)


def with_end_marker(reading: Reading, data: bytes) -> bytes:
    """Add the end marker, which may be missing in TIFF or DICOM. A cut stream still fails."""
    if data.endswith(markers.END) or not markers.is_cut(data):
        return data
    reading.blemish("Its JPEG data lacks an end marker")
    return data + markers.END


def _decode_padded(reading: Reading, data: bytes, header: JpegHeader, scale: int) -> Pixels:
    def complaint(trial: bytes) -> str:
        try:
            _decode(trial, header, scale)
        except JpegDamage as damage:
            return damage.detail
        return ""

    try:
        return _decode(data, header, scale)
    except JpegDamage as damage:
        bare = without_padding(data, complaint) if "extraneous bytes" in damage.detail else None
        if bare is None:
            raise
    reading.blemish("It has padding after its coded data")
    return _decode(bare, header, scale)


def _decode(data: bytes, header: JpegHeader, scale: int, strict: bool = True) -> Pixels:
    height, width = -(-header.height // scale), -(-header.width // scale)
    # After a warning, the lenient decoder hides that it gave up, and leaves its buffer as it was.
    buffer = (
        None
        if strict
        else np.full(height * width * min(header.channels, 3), MISSING_GRAY, np.uint8)
    )
    try:
        return simplejpeg.decode_jpeg(
            data,
            "GRAY" if header.channels == 1 else "RGB",
            min_height=height,
            min_width=width,
            buffer=buffer,
            strict=strict,
            fastupsample=not strict,
        )
    except (ValueError, KeyError) as error:
        out_of_memory.raise_if_reported(error)
        if isinstance(error, ValueError) and _UNUSUAL_SAMPLING not in str(error):
            raise JpegDamage(reason(error).rpartition("(): ")[2]) from error
    return _decode_with_opencv(data, header, scale, strict)


def _leniently(data: bytes, header: JpegHeader, scale: int) -> Pixels | None:
    try:
        return _decode(data, header, scale, strict=False)
    except JpegDamage:
        return None


def _decode_with_opencv(data: bytes, header: JpegHeader, scale: int, strict: bool) -> Pixels:
    """Decode a sampling that simplejpeg refuses. Here libjpeg prints its warning to stderr."""
    import cv2

    reductions = {
        2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
        4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
        8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    }
    flag = reductions.get(scale, 0) | cv2.IMREAD_IGNORE_ORIENTATION
    if header.channels > 1:
        flag |= cv2.IMREAD_COLOR
    with _STDERR_LOCK, tempfile.TemporaryFile() as printed:
        saved = os.dup(2)
        os.dup2(printed.fileno(), 2)
        try:
            with library_call(lambda _: JpegDamage("its header is invalid")):
                pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flag)
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        printed.seek(0)
        lines = printed.read().decode(errors="replace").splitlines()
    # OpenCV's own log lines start with a bracket.
    warning = next((line for line in lines if line and not line.startswith("[")), "")
    if pixels is None or (warning and strict):
        raise JpegDamage(warning or "its header or its data is invalid")
    return np.ascontiguousarray(np.atleast_3d(pixels)[..., ::-1])
