"""Write on a picture with Pillow's built-in font, so that no system font is needed."""

import re
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from preflight.outputs.colours import Colour
from preflight.outputs.escaping import escape, printable

_NOT_IN_FONT = re.compile("[^ -~·°±«»…]")
_ELLIPSIS = "…"
_LONGEST = 400  # More characters than any line has room for.


@cache
def _glyph(character: str, size: int) -> tuple[Image.Image, int]:
    """A letter's shape and advance. Setting each line anew makes a grid take 60% longer."""
    font = _font(size)
    shape = Image.new("L", (size * 3 // 2, size * 3 // 2))
    # Pillow holds even one letter to the caller's pixel limit, so a tiny limit is lifted for it.
    limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = limit if limit is None else max(limit, 4 * size * size)
    try:
        ImageDraw.Draw(shape).text((1, 0), character, 255, font)
    finally:
        Image.MAX_IMAGE_PIXELS = limit
    return shape, round(font.getlength(character))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def text_width(text: str, size: int) -> int:
    return sum(_glyph(character, size)[1] for character in text)


def fitted(text: str, size: int, width: int, *, keep_end: bool = False) -> str:
    """Text that the font can show in this width. With keep_end it is cut in the middle."""
    text = printable(text)
    if len(text) > 2 * _LONGEST:
        text = text[:_LONGEST] + text[-_LONGEST:]
    # An escape is kept or cut as a whole.
    letters = [escape(letter) if _NOT_IN_FONT.match(letter) else letter for letter in text]
    if text_width(whole := "".join(letters), size) <= width:
        return whole
    room = width - text_width(_ELLIPSIS, size)
    end = "".join(_leading(letters[::-1], size, room * 3 // 5)[::-1]) if keep_end else ""
    return "".join(_leading(letters, size, room - text_width(end, size))) + _ELLIPSIS + end


def _leading(letters: list[str], size: int, width: int) -> list[str]:
    for index, letter in enumerate(letters):
        width -= text_width(letter, size)
        if width < 0:
            return letters[:index]
    return letters


def write(canvas: Image.Image, at: tuple[int, int], text: str, size: int, colour: Colour) -> None:
    """Write text that has been fitted."""
    draw = ImageDraw.Draw(canvas)
    left, top = at
    for character in text:
        shape, advance = _glyph(character, size)
        draw.bitmap((left - 1, top), shape, colour)
        left += advance
