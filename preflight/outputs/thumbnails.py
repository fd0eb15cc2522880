"""Turn previews into pictures to show, with masks and objects in colour over their images."""

import io
import math

import numpy as np
from PIL import Image

from preflight.measure.thin_lines import shrunk_mask
from preflight.measure.turning import turned_image
from preflight.model.result import Result
from preflight.outputs.colours import PALETTE
from preflight.outputs.drawing import draw_damage, draw_scene
from preflight.outputs.gallery import Tile, is_mask
from preflight.outputs.lookup import Lookup

_OPACITY = 150


def thumbnail(lookup: Lookup, tile: Tile, side: int) -> Image.Image | None:
    """Make an RGB picture with a long side of this length, or None if there is no preview."""
    result = lookup.result
    preview = _open(result, tile.item)
    if preview is None:
        return None
    scale = side / max(preview.size)
    size = math.ceil(preview.width * scale - 1e-6), math.ceil(preview.height * scale - 1e-6)
    if not is_mask(result, tile):
        picture = _resized(preview, size)
        draw_damage(picture, lookup.damage(tile.item))
        if scene := lookup.scene(tile.item):
            picture = turned_image(picture, scene.orientation)
            draw_scene(picture, scene)
        return picture
    image = _open(result, tile.under)
    # Stretching an image of other proportions under the mask would hide that they disagree.
    if image is None or not _have_same_proportions(image, preview):
        picture = _overlay(preview, None, size)
    else:
        picture = _overlay(preview, _resized(image, size), size)
    draw_damage(picture, lookup.damage(tile.item))
    return picture


def resized_mask(mask: Image.Image, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(shrunk_mask(np.asarray(mask), *size))


def _have_same_proportions(one: Image.Image, other: Image.Image) -> bool:
    """Previews are rounded to whole pixels, so a small difference is none."""
    difference = abs(one.width * other.height - one.height * other.width)
    return difference <= 2 * (max(one.size) + max(other.size))


def _open(result: Result, item: int) -> Image.Image | None:
    content = result.previews.get(item)
    return open_preview(content) if content else None


def open_preview(content: bytes) -> Image.Image:
    """Open a preview without Image.open, which obeys the caller's MAX_IMAGE_PIXELS."""
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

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
    mask = resized_mask(mask, size)
    filled = mask.convert("RGB").point([0, *[255] * 255] * 3).convert("L")
    if mask.mode == "L":
        mask.putpalette(PALETTE)
    colours = mask.convert("RGB")
    if image is None:
        return colours
    # Over gray, an id has the same hue whatever lies under it.
    under = image.convert("L").convert("RGB")
    return Image.composite(colours, under, filled.point([0, *[_OPACITY] * 255]))
