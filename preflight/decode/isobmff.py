"""The outer boxes of AVIF, HEIF and JPEG 2000 files."""

from collections.abc import Iterator

from preflight.decode.failure import truncated
from preflight.decode.reading import Reading

_NEEDED = (b"ftyp", b"meta", b"moov", b"mdat", b"jp2h", b"jp2c")
_MOST_BOXES = 10_000


def boxes(reading: Reading) -> Iterator[tuple[bytes, int]]:
    """Each box's kind and end. Phones append bytes that are not a box, and those are ignored."""
    source, position = reading.source, 0
    for _ in range(_MOST_BOXES):
        head = source.read_at(position, 16)
        if len(head) < 8:
            return
        length, kind = int.from_bytes(head[:4]), head[4:8]
        if length == 1:
            length = int.from_bytes(head[8:]) if len(head) == 16 else 16
        position += length or source.size - position
        if position > source.size:
            if kind in _NEEDED:
                raise truncated(f"The file ends within its {kind.decode()} box")
            return
        yield kind, position


def require_whole_boxes(reading: Reading) -> None:
    kinds = {kind for kind, _ in boxes(reading)}
    if b"meta" not in kinds and b"moov" not in kinds:
        raise truncated("The file ends before it describes a picture")
