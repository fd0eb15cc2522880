"""AVIF files."""

from PIL import features

from preflight.scan.formats.boxes import require_whole_boxes
from preflight.scan.formats.failure import not_installed
from preflight.scan.formats.pillow import decode_frames
from preflight.scan.formats.reading import Reading


def decode(reading: Reading) -> None:
    require_whole_boxes(reading)
    if not features.check("avif"):
        raise not_installed("an AVIF picture", "Install a build of Pillow that reads AVIF.")
    reading.require_memory(2 * reading.source.size)
    decode_frames(reading, "AVIF")
