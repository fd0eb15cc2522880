"""Pillow as it is installed, whatever a user's loader has since set or registered."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from PIL import Image, ImageFile, UnidentifiedImageError

from preflight.decode.failure import (
    corrupt,
    in_brackets,
    library_call,
    rare_kind,
    reason,
    truncated,
)
from preflight.decode.reading import Reading
from preflight.model.observations import Failure, Observation

# This module is imported before any user's loader is, so these are Pillow's own.
Image.init()
_open = Image.open
_OPENERS = {
    name: entry for name, entry in Image.OPEN.items() if entry[0].__module__.startswith("PIL.")
}
# Loading EPS would start Ghostscript on the file.
FORMATS = tuple(name for name in Image.ID if name in _OPENERS and name != "EPS")
SUFFIXES = dict(Image.EXTENSION)

_ENDS_EARLY = (Observation.TRUNCATED, "not enough image data", "buffer is not large enough")
_NOT_READ = ("unsupported", "not available", "not installed", "cannot find loader", "unimplemented")


class Unidentified(Failure):
    """None of the formats that were tried accepts the header."""


@contextmanager
def settings() -> Iterator[None]:
    """Use Pillow's defaults, without its pixel limit. The memory limit stops bombs here."""
    theirs = Image.OPEN, Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    Image.OPEN, Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = _OPENERS, None, False
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.OPEN, Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = theirs


def open_stream(stream: BinaryIO, formats: Sequence[str] = FORMATS) -> ImageFile.ImageFile:
    """Open an image. Call this, and use the image, within settings()."""
    return _open(stream, formats=[name for name in formats if name in _OPENERS])


def open_image(reading: Reading, formats: Sequence[str]) -> ImageFile.ImageFile:
    stream = reading.source.stream()
    with library_call(lambda error: verdict(reading, error)):
        return open_stream(stream, formats)


def verdict(reading: Reading, error: Exception, where: str = "") -> Failure:
    name, detail = reading.facts.format or "image", reason(error)
    if isinstance(error, UnidentifiedImageError):
        failure = corrupt(f"Its {name} header is damaged")
        return Unidentified(failure.observation, failure.message)
    if isinstance(error, NotImplementedError) or any(sign in detail.lower() for sign in _NOT_READ):
        return rare_kind(name, detail)
    if isinstance(error, EOFError) or any(sign in detail.lower() for sign in _ENDS_EARLY):
        return truncated(f"The file ends before the pixels{where} do")
    return corrupt(f"The {name} data{where} does not decode", in_brackets(detail))
