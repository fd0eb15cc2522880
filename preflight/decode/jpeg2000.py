"""JPEG 2000 files, boxed or bare."""

from preflight.decode.failure import truncated
from preflight.decode.isobmff import boxes
from preflight.decode.pillow import decode_frames
from preflight.decode.reading import Reading

_END = b"\xff\xd9"
_TAIL_BYTES = 4096


def decode(reading: Reading) -> None:
    source = reading.source
    end = source.size
    if source.read_at(0, 1) == b"\0":
        end = next((end for kind, end in boxes(reading) if kind == b"jp2c"), 0)
    # The format is made to decode from any prefix, so only its end marker shows that it is whole.
    tail = source.read_at(max(0, end - _TAIL_BYTES), min(end, _TAIL_BYTES))
    if _END not in tail:
        raise truncated("The file ends before its JPEG 2000 data does")
    decode_frames(reading, "JPEG2000")
