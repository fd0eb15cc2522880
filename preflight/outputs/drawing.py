"""Draw boxes, polygons, run-length masks and marks of damage on a thumbnail."""

from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw

from preflight.model.geometry import Outline
from preflight.outputs.colours import FAULT, Colour, class_colour
from preflight.outputs.lettering import fitted, text_width, write
from preflight.outputs.lookup import Scene

Box = tuple[int, int, int, int]

_FILL = 90
_LETTERS, _TAG_HEIGHT, _MOST_TAGS = 10, 12, 5
_FAR = 10_000  # Pillow's drawing takes 32-bit coordinates, and time for every line between them.
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


def draw_scene(picture: Image.Image, scene: Scene) -> None:
    """Draw the objects on an RGB picture that has been turned as the scene says."""
    draw = ImageDraw.Draw(picture, "RGBA")
    scale = np.divide(picture.size, scene.size)
    tags = []
    for place in reversed(range(len(scene.outlines))):  # So that the faulty ones lie on top.
        outline, faulty = scene.outlines[place], place < scene.faulty
        colour = FAULT if faulty else class_colour(scene.classes[place])
        box = _draw_shapes(picture, draw, outline, scale, colour)
        if box and faulty:
            _draw_fault(draw, box)
        elif box and outline.box:
            draw.rectangle(box, None, colour)
        if faulty or (box and outline.name):
            tags.append((box, f"! {outline.name}".strip() if faulty else outline.name, colour))
    _draw_tags(picture, tags[::-1])


def draw_damage(picture: Image.Image, areas: np.ndarray) -> None:
    """Frame the areas of Lookup.damage on an RGB picture that has not been turned."""
    draw = ImageDraw.Draw(picture)
    last_pixel = np.subtract(picture.size, 1)
    for box in (areas * np.tile(last_pixel, 2)).round().astype(int).tolist():
        _draw_fault(draw, box)


def _draw_fault(draw: ImageDraw.ImageDraw, box: Box) -> None:
    left, top, right, bottom = box
    draw.rectangle((left - 2, top - 2, right + 2, bottom + 2), None, _WHITE)
    draw.rectangle((left - 1, top - 1, right + 1, bottom + 1), None, FAULT, 2)


def _draw_shapes(
    picture: Image.Image,
    draw: ImageDraw.ImageDraw,
    outline: Outline,
    scale: np.ndarray,
    colour: Colour,
) -> Box | None:
    """Fill an outline's polygons and runs, and return its box.

    The box is pulled in to the picture's edge, so that one outside the picture still shows.
    """
    corners: list[float] = []  # x, y, x, y, ...
    for polygon in outline.polygons:
        points = np.minimum(np.maximum(polygon * scale, -_FAR), _FAR).ravel().tolist()
        closed = points + points[:2]
        draw.polygon(closed, (*colour, _FILL))
        draw.line(closed, colour)
        corners += points
    mask = outline.mask(*picture.size)
    if mask is not None:
        shape = Image.fromarray(mask.astype(np.uint8) * (_FILL + 30))
        picture.paste(colour, mask=shape)
        corners += shape.getbbox() or ()
    if outline.box:
        corners = [value * each for value, each in zip(outline.box, cycle(scale.tolist()))]
    if not corners:
        return None
    left, right = _extent(corners[::2], picture.width)
    top, bottom = _extent(corners[1::2], picture.height)
    return left, top, right, bottom


def _extent(values: list[float], side: int) -> tuple[int, int]:
    """The first and the last pixel that the values cover, on a side of this length."""
    first, last = max(min(values), 0), max(*values, 0)
    return round(min(first, side - 1)), round(min(last, side - 1))


def _draw_tags(picture: Image.Image, tags: list[tuple[Box | None, str, Colour]]) -> None:
    """Each class is named once, and no name covers another: a thumbnail has little room."""
    taken: dict[str, Box] = {}
    for box, name, colour in tags:
        if name in taken or len(taken) == _MOST_TAGS:
            continue
        text = fitted(name, _LETTERS, max(picture.width * 2 // 3, 24))
        width = text_width(text, _LETTERS) + 4
        left, top = (box[0], box[1] - _TAG_HEIGHT) if box else (0, 0)
        if box and top < 0 and box[3] - box[1] < 2 * _TAG_HEIGHT:
            top = box[3] + 2
        left, top = max(min(left, picture.width - width), 0), max(top, 0)
        right, bottom = left + width, top + _TAG_HEIGHT
        if any(
            left < other[2] and other[0] < right and top < other[3] and other[1] < bottom
            for other in taken.values()
        ):
            continue
        taken[name] = left, top, right, bottom
        picture.paste(colour, taken[name])
        write(picture, (left + 2, top - 1), text, _LETTERS, _WHITE if colour == FAULT else _BLACK)
