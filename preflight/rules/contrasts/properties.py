"""The properties of an image that are compared, and the words for them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.facts import Facts
from preflight.model.samples import Indices
from preflight.rules.shapes import mode_names

Numbers = NDArray[np.float64]

_SIZE_MARGIN, _PROPORTION_MARGIN = 0.2, 0.1  # Between logarithms, so about 20% and 10%.


class Property(NamedTuple):
    name: str
    values: Numbers  # For each image that is compared; NaN where it has none.
    text: Callable[[float], str]
    phrase: str  # Follows "images", with {} for a value or a limit.
    margin: float = 0  # A model would not notice a smaller difference. 0 for a category.
    is_ratio: bool = False  # The margin is between logarithms.
    images: str = "images"  # What those that have a value are called.
    is_grid: bool = False  # Its values are cells, of which only many together may tell a side.

    @property
    def is_category(self) -> bool:
        return not self.margin


def file_properties(facts: Facts, items: Indices) -> list[Property]:
    """Those that tell where a file came from, and not what it shows."""
    records = facts.records
    widths, heights = (records[side][items].astype(float) for side in ("width", "height"))
    quality = facts.measures["quality"][items]
    return [
        Property(
            "size",
            np.maximum(widths, heights),
            "{:,.0f}".format,
            "measure {} pixels on their longer side",
            margin=_SIZE_MARGIN,
            is_ratio=True,
        ),
        Property(
            "proportions",
            np.maximum(np.round(widths / heights, 2), 0.01),
            "{:.2f}".format,
            "are {} times as wide as they are high",
            margin=_PROPORTION_MARGIN,
            is_ratio=True,
        ),
        _category("format", records["format"][items], "are {} files"),
        _category("mode", mode_names(records, items), "have the mode {}"),
        Property(
            "JPEG quality",
            np.where(quality > 0, quality, np.nan),
            "{:.0f}".format,
            "have a quality of {}",
            margin=8,
            images="JPEG files",
        ),
        _dimensions(widths, heights),
    ]


def tone_properties(facts: Facts, items: Indices) -> list[Property]:
    measures = facts.measures
    has_levels = measures["measured"][items] & ~measures["stretched"][items]
    red, green, blue = np.where(has_levels, measures["colour"][items].T, np.nan)

    def levels(name: str, values: Numbers, phrase: str, margin: int) -> Property:
        return Property(name, np.rint(values) + 0.0, "{:.0f}".format, phrase, margin)

    return [
        levels("brightness", (red + green + blue) / 3, "have a mean level of {} out of 255", 20),
        levels("colour", red - blue, "have {} levels more red than blue", 12),
        levels("colour", green - (red + blue) / 2, "have {} levels more green than purple", 12),
    ]


def _dimensions(widths: Numbers, heights: Numbers) -> Property:
    """Size and proportions together can tell what neither does alone."""
    sizes = np.rint(np.log(np.maximum(widths, heights)) / _SIZE_MARGIN)
    proportions = np.rint(np.log(widths / heights) / _PROPORTION_MARGIN)
    cells = sizes * 1000 + proportions  # The latter stay within 500 either way.

    def text(cell: float) -> str:
        in_cell = cells == cell
        return f"{np.median(widths[in_cell]):.0f}x{np.median(heights[in_cell]):.0f}"

    return Property("width and height", cells, text, "measure about {} pixels", is_grid=True)


def _category(name: str, values: NDArray[Any], phrase: str) -> Property:
    # Most sets hold one value, and sorting text is slow.
    if (values == values[0]).all():
        names, codes = values[:1].copy(), np.broadcast_to(0.0, len(values))
    else:
        names, places = np.unique(values, return_inverse=True)
        codes = places.astype(float)
    return Property(name, codes, lambda code: names[int(code)].decode(), phrase)
