"""GIF files. Pillow takes a cut between frames for the end, so the blocks are walked too."""

from preflight.decode.failure import truncated
from preflight.decode.pillow import decode_frames
from preflight.decode.reading import Reading
from preflight.model.observations import Failure, Observation

_EXTENSION, _IMAGE, _TRAILER = 0x21, 0x2C, 0x3B


def decode(reading: Reading) -> None:
    cut = _find_cut(reading, reading.content())
    try:
        decode_frames(reading, "GIF")
    except Failure as failure:
        if cut is None or failure.observation == Observation.OVER_LIMIT:
            raise
    if cut:
        raise cut


def _find_cut(reading: Reading, data: bytes) -> Failure | None:
    size = len(data)
    position, frames, animated = 13 + _palette_bytes(data[10:11]), 0, False
    while position < size:
        kind = data[position]
        if kind == _TRAILER:
            return None
        if kind == _IMAGE:
            frames += 1
            reading.count_frames(frames)
            # Pillow allocates a frame's area while it seeks, before its size can be asked.
            width = int.from_bytes(data[position + 5 : position + 7], "little")
            height = int.from_bytes(data[position + 7 : position + 9], "little")
            reading.require_memory(4 * width * height)
            position += 11 + _palette_bytes(data[position + 9 : position + 10])
        elif kind == _EXTENSION:
            animated |= frames > 0 or data.startswith(b"NETSCAPE", position + 3)
            position += 2
        else:  # Loaders skip stray bytes between blocks.
            position += 1
            continue
        while position < size and data[position]:
            position += data[position] + 1
        position += 1
    if position == size and frames == 1 and not animated:
        reading.blemish("It lacks its closing byte")
        return None
    if frames:
        return truncated(f"The file ends in or after frame {frames}")
    return truncated("The file ends before its first frame")


def _palette_bytes(flags: bytes) -> int:
    has_palette = flags and flags[0] & 0x80
    if not has_palette:
        return 0
    colours = 2 << (flags[0] & 7)
    return 3 * colours
