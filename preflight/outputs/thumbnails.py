"""Turn previews into pictures to show, with masks in colour over their images."""

import colorsys
import io
import math

from PIL import Image

from preflight.model.result import Result
from preflight.outputs.gallery import Tile, is_mask

Colour = tuple[int, int, int]

_MASK_BACKGROUND = (32, 36, 44)
_FIRST_COLOURS = [
    (255, 59, 48),
    (0, 200, 83),
    (41, 121, 255),
    (255, 214, 0),
    (213, 0, 249),
    (0, 229, 255),
    (255, 145, 0),
    (255, 128, 171),
]
_LAST_COLOUR = (0, 150, 150)
_OPACITY = 150


def mask_colour(value: int) -> Colour:
    """The same for an id in every picture and legend; neighbouring ids differ widely."""
    if value == 0:
        return _MASK_BACKGROUND
    if value == 255:  # As usual as the first ids: the subject of a binary mask, or "ignore".
        return _LAST_COLOUR
    if value <= len(_FIRST_COLOURS):
        return _FIRST_COLOURS[value - 1]
    red, green, blue = colorsys.hsv_to_rgb(value * 0.618034 % 1, 0.85, 1 - value % 3 * 0.2)
    return round(red * 255), round(green * 255), round(blue * 255)


def legend_colour(value: str) -> Colour | None:
    """The colour of a key of the summary's mask values, if the overlays give it one."""
    if value.startswith("#"):
        red, green, blue = bytes.fromhex(value[1:])
        return red, green, blue
    return mask_colour(int(value)) if value.isdigit() and int(value) < 256 else None


_PALETTE = bytes(part for value in range(256) for part in mask_colour(value))


def thumbnail(result: Result, tile: Tile, box: tuple[int, int]) -> Image.Image | None:
    """An RGB picture that fills the box in one direction, or None if there is no preview."""
    preview = _open(result, tile.item)
    if preview is None:
        return None
    scale = min(box[0] / preview.width, box[1] / preview.height)
    size = math.ceil(preview.width * scale - 1e-6), math.ceil(preview.height * scale - 1e-6)
    if not is_mask(result, tile):
        return _resized(preview, size)
    image = _open(result, tile.under)
    # Stretching an image of other proportions under the mask would hide that they disagree.
    fits = image and abs(image.width * preview.height - image.height * preview.width) <= 2 * (
        max(image.size) + max(preview.size)
    )
    return _overlay(preview, _resized(image, size) if image and fits else None, size)


def _open(result: Result, item: int) -> Image.Image | None:
    """Through the plugins' own classes: Image.open obeys the caller's MAX_IMAGE_PIXELS."""
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    content = result.previews.get(item)
    if not content:
        return None
    return (PngImageFile if is_png(content) else JpegImageFile)(io.BytesIO(content))


def is_png(content: bytes) -> bool:
    return content.startswith(b"\x89PNG")


def _resized(preview: Image.Image, size: tuple[int, int]) -> Image.Image:
    # Tiny images keep their hard pixels, so that they do not look blurred.
    tiny = size[0] >= 2 * preview.width
    method = Image.Resampling.NEAREST if tiny else Image.Resampling.HAMMING
    preview.draft(None, (max(size[0] - 1, 1), max(size[1] - 1, 1)))
    return preview.resize(size, method).convert("RGB")


def _overlay(mask: Image.Image, image: Image.Image | None, size: tuple[int, int]) -> Image.Image:
    mask = mask.resize(size, Image.Resampling.NEAREST)
    filled = mask.convert("RGB").point([0, *[255] * 255] * 3).convert("L")
    if mask.mode == "L":
        mask.putpalette(_PALETTE)
    colours = mask.convert("RGB")
    if image is None:
        return colours
    # Over gray, an id has the same hue whatever lies under it.
    under = image.convert("L").convert("RGB")
    return Image.composite(colours, under, filled.point([0, *[_OPACITY] * 255]))
