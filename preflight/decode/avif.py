"""AVIF files."""

from PIL import features

from preflight.decode.failure import not_installed
from preflight.decode.isobmff import require_whole_boxes
from preflight.decode.pillow import decode_frames
from preflight.decode.reading import Reading


def decode(reading: Reading) -> None:
    require_whole_boxes(reading)
    if not features.check("avif"):
        raise not_installed("an AVIF picture", "Install a build of Pillow that reads AVIF.")
    reading.require_memory(2 * reading.source.size)
    decode_frames(reading, "AVIF")
