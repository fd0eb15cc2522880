"""JPEG 2000 files, boxed or bare."""

import struct

import numpy as np

from preflight.decode.failure import (
    corrupt,
    in_brackets,
    library_call,
    rare_kind,
    reason,
    truncated,
)
from preflight.decode.isobmff import boxes
from preflight.decode.picture import keep_frame
from preflight.decode.pillow import decode_frames
from preflight.decode.reading import Reading
from preflight.model.observations import Failure

_END = b"\xff\xd9"
_TAIL_BYTES = 4096
_START = b"\xff\x4f\xff\x51"
# The SIZ segment: its length, the far corner, the near corner, and the number of bands.
_SIZE = struct.Struct(">H2x4I16xH")
_PILLOW_BANDS = 4
_BYTES_PER_SAMPLE = 12


def decode(reading: Reading) -> None:
    source = reading.source
    start, end = 0, source.size
    if source.read_at(0, 1) == b"\0":
        end = 0
        for kind, box_end in boxes(reading):
            if kind == b"jp2c":
                end = box_end
                break
            start = box_end
    # The format is made to decode from any prefix, so only its end marker shows that it is whole.
    tail = source.read_at(max(0, end - _TAIL_BYTES), min(end, _TAIL_BYTES))
    if _END not in tail:
        raise truncated("The file ends before its JPEG 2000 data does")
    head = source.read_at(start, 64).partition(_START)[2].ljust(_SIZE.size, b"\0")
    length, right, bottom, left, top, bands = _SIZE.unpack_from(head)
    if bands > _PILLOW_BANDS and length == 38 + 3 * bands and right > left and bottom > top:
        _decode_many_bands(reading, right - left, bottom - top, bands)
    else:
        decode_frames(reading, "JPEG2000")


def _decode_many_bands(reading: Reading, width: int, height: int, bands: int) -> None:
    """Decode a picture with more bands than Pillow supports, such as a satellite's."""
    from imagecodecs import jpeg2k_decode

    reading.describe(width, height, bands, "", "")
    content, count = reading.content(), width * height * bands
    reading.reserve(len(content) + _BYTES_PER_SAMPLE * count, count)
    with library_call(_verdict):
        samples = np.atleast_3d(jpeg2k_decode(content, planar=False))
    reading.facts.dtype = samples.dtype.name
    keep_frame(reading, samples, lambda block: block[..., :3])


def _verdict(error: Exception) -> Failure:
    detail = reason(error)
    if isinstance(error, NotImplementedError):
        return rare_kind("JPEG2000", detail)
    return corrupt("The JPEG2000 data does not decode", in_brackets(detail))
