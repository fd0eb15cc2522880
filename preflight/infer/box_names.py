"""What the names of columns, or of the keys in a cell, say about a box."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_SIZES = ("w h", "width height")
_CENTRES = ("xcenter ycenter", "xcentre ycentre", "centerx centery", "cx cy", "xc yc")
_CORNERS = ("xmin ymin", "minx miny", "x1 y1", "x0 y0", "left top")
# Four names, and the formats that they allow, the likeliest first.
_NAMINGS = {
    **dict.fromkeys(
        (
            *("xmin ymin xmax ymax", "minx miny maxx maxy", "xtl ytl xbr ybr", "x1 y1 x2 y2"),
            *("x0 y0 x1 y1", "left top right bottom"),
            "upperleftcornerx upperleftcornery lowerrightcornerx lowerrightcornery",
        ),
        ("xyxy",),
    ),
    **{f"{centre} {size}": ("cxcywh",) for centre in _CENTRES for size in _SIZES},
    **{f"{corner} {size}": ("xywh",) for corner in _CORNERS for size in _SIZES},
    **{f"x y {size}": ("xywh", "cxcywh") for size in _SIZES},
}
_OF_A_BOX = re.compile(r"^(?:boundingbox|bndbox|bbox|box|bb|roi|rect)|(?:norm|normali[sz]ed)$")


class NamedBox(NamedTuple):
    positions: tuple[int, ...]  # Where the four names stand, in the order of the formats.
    formats: tuple[str, ...]
    is_certain: bool  # Names such as x, y, w and h may also place a tile in its slide.


def plain_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def find_box(names: Sequence[str]) -> NamedBox | None:
    """Find four names that together describe a box, such as xmin, ymin, xmax and ymax."""
    plain = list(map(plain_name, names))
    bare = [_OF_A_BOX.sub("", name) for name in plain]
    # Of `width` and `box_width`, the second is the box's.
    marked = [index for index, name in enumerate(plain) if name != bare[index]]
    by_name = {bare[index]: index for index in reversed([*marked, *range(len(names))])}
    if "x3" in by_name:  # Keypoints, or the corners of a quadrilateral.
        return None
    for naming, formats in _NAMINGS.items():
        if all(name in by_name for name in naming.split()):
            positions = tuple(by_name[name] for name in naming.split())
            is_certain = positions[0] in marked or bool(re.search("min|cent|xtl|corner", naming))
            return NamedBox(positions, formats, is_certain)
    return None
