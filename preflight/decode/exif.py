"""Check the first directory of an EXIF block. Loaders look at no other."""

import struct

from preflight.decode.reading import Reading
from preflight.model.observations import Observation

# Bytes per value, by TIFF's type number.
TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4}

_ORIENTATION, _X_RESOLUTION, _RESOLUTION_UNIT = 274, 282, 296
_SHORT, _LONG, _RATIONAL = 3, 4, 5
# Pillow reads these two while it opens a JPEG, and may fail on another type or count.
_USUAL_TYPES = {_X_RESOLUTION: _RATIONAL, _RESOLUTION_UNIT: _SHORT}
_TURNS = {
    2: "mirrored",
    3: "turned by 180°",
    4: "flipped upside down",
    5: "mirrored and turned by 90°",
    6: "turned by 90°",
    7: "mirrored and turned by 90°",
    8: "turned by 90°",
}


def check_exif(reading: Reading, block: bytes) -> bool:
    """Warn of a rotation or a broken block. Return whether the block is an ordinary one."""
    block = block.removeprefix(b"Exif\0\0")
    order = {b"II*\0": "<", b"MM\0*": ">"}.get(block[:4])
    entries = _entries(block, order) if order else None
    sound = entries is not None
    usual = True
    for tag, kind, count, value in entries or ():
        size = TYPE_SIZES.get(kind, 0) * count
        if size > 4 and struct.unpack(f"{order}I", value)[0] + size > len(block):
            sound = False
        elif tag == _ORIENTATION and count == 1 and kind in (_SHORT, _LONG):
            layout = f"{order}H" if kind == _SHORT else f"{order}I"
            note_orientation(reading, struct.unpack_from(layout, value)[0])
        elif tag in _USUAL_TYPES and (kind, count) != (_USUAL_TYPES[tag], 1):
            usual = False
    if not sound:
        reading.blemish("Its EXIF block is broken")
    return sound and usual


def _entries(block: bytes, order: str) -> list[tuple[int, int, int, bytes]] | None:
    if len(block) < 8:
        return None
    start = struct.unpack_from(f"{order}I", block, 4)[0] + 2
    if not 10 <= start <= len(block):
        return None
    (count,) = struct.unpack_from(f"{order}H", block, start - 2)
    end = start + 12 * count
    if end > len(block):
        return None
    return list(struct.iter_unpack(f"{order}HHI4s", block[start:end]))


def note_orientation(reading: Reading, orientation: int) -> None:
    if orientation in _TURNS:
        reading.facts.orientation = orientation
        reading.note(
            Observation.EXIF_ROTATION,
            f"Its orientation tag ({orientation}) asks for it to be {_TURNS[orientation]}, which "
            "some loaders do and others do not.",
            remedy="Save it upright, or use one loader throughout.",
        )
