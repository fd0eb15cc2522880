"""Write on a picture with Pillow's built-in font, so that no system font is needed."""

import math
import re
from bisect import bisect_right
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from preflight.outputs.colours import Colour
from preflight.outputs.escaping import escape, printable

_NOT_IN_FONT = re.compile("[^ -~·°±«»…]")
_ELLIPSIS = "…"
_LONGEST = 400  # More characters than any line has room for.
_LINE_PIXELS = 100_000  # More than any line covers.


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def text_width(text: str, size: int) -> int:
    return math.ceil(_font(size).getlength(text))


def fitted(text: str, size: int, width: int, *, keep_end: bool = False) -> str:
    """Make text that the font can show in this width. With keep_end it is cut in the middle."""
    text = printable(text)
    if len(text) > 2 * _LONGEST:
        text = text[:_LONGEST] + text[-_LONGEST:]
    # An escape is kept or cut as a whole.
    letters = [escape(letter) if _NOT_IN_FONT.match(letter) else letter for letter in text]
    whole = "".join(letters)
    if text_width(whole, size) <= width:
        return whole

    def cut_to(count: int) -> str:
        at_end = count * 3 // 5 if keep_end else 0
        return "".join([*letters[: count - at_end], _ELLIPSIS, *letters[len(letters) - at_end :]])

    counts = range(1, len(letters))
    return cut_to(bisect_right(counts, width, key=lambda count: text_width(cut_to(count), size)))


def write(canvas: Image.Image, at: tuple[int, int], text: str, size: int, colour: Colour) -> None:
    """Write text that has been fitted."""
    # Pillow holds even a line of text to the caller's pixel limit, so a tiny limit is lifted.
    limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = limit if limit is None else max(limit, _LINE_PIXELS)
    try:
        ImageDraw.Draw(canvas).text(at, text, colour, _font(size))
    finally:
        Image.MAX_IMAGE_PIXELS = limit
