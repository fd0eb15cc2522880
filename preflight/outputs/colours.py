"""The colours of mask values and of objects' classes, the same in every picture and legend."""

import colorsys
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from preflight.measure.masks import ids_as_bytes
from preflight.model.objects import NO_CLASS
from preflight.model.result import Result
from preflight.outputs.escaping import percent

Colour = tuple[int, int, int]

FAULT = (230, 20, 20)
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


def mask_colour(value: int) -> Colour:
    """Colour a mask's id from 0 to 255. Neighbouring ids differ widely."""
    if value == 0:
        return _MASK_BACKGROUND
    if value == 255:  # As usual as the first ids: the subject of a binary mask, or "ignore".
        return _LAST_COLOUR
    if value <= len(_FIRST_COLOURS):
        return _FIRST_COLOURS[value - 1]
    return _bright(value * 0.618034 % 1, 0.85, 1 - value % 3 * 0.2)


@lru_cache(1024)
def class_colour(code: int) -> Colour:
    """Colour a class: never red, which marks a fault, and light enough for black letters."""
    return _bright(0.1 + (0.3 + max(code, 0) * 0.381966) % 1 * 0.76, 0.75 - code % 3 * 0.12, 1)


def _bright(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return round(red * 255), round(green * 255), round(blue * 255)


def css(colour: Colour | None) -> str:
    return f"#{bytes(colour).hex()}" if colour else ""


PALETTE = bytes(part for value in range(256) for part in mask_colour(value))


class LegendKey(NamedTuple):
    """One entry of a legend."""

    text: str
    colour: Colour | None  # None for what the overlays leave clear, and for "the rest".


def mask_legend(shares: Mapping[str, float], limit: int) -> list[LegendKey]:
    """List the values with the most pixels, in their own order and named as in the summary."""
    values = [value for value in shares if value != "other"]
    largest = set(sorted(values, key=lambda value: -shares[value])[:limit])
    keys = [
        LegendKey(f"{value} ({percent(shares[value])})", _value_colour(value))
        for value in values
        if value in largest
    ]
    rest = sum(share for value, share in shares.items() if value not in largest)
    if rest:
        keys.append(LegendKey(f"other values, in their own colours ({percent(rest)})", None))
    return keys


def object_legend(result: Result, limit: int) -> list[LegendKey]:
    """List the commonest classes of objects."""
    objects = result.samples.objects
    if not objects:
        return []
    counts = np.bincount(objects.classes[objects.classes >= 0])
    ranked = [code for code in np.argsort(-counts, kind="stable").tolist() if counts[code]]
    keys = [LegendKey(objects.class_names[code], class_colour(code)) for code in ranked[:limit]]
    if len(ranked) > limit:
        keys.append(LegendKey(f"{len(ranked) - limit:,} more, in their own colours", None))
    if (result.findings.table["object"] >= 0).any():
        keys.append(LegendKey("! has a finding", FAULT))
    return keys or [LegendKey("no class given", class_colour(NO_CLASS))]


def _value_colour(value: str) -> Colour | None:
    if value.startswith("#"):
        red, green, blue = bytes.fromhex(value[1:])
        return (red, green, blue) if red or green or blue else None
    if value.isdigit() and int(value) < 256:
        byte = int(value)
    else:
        byte = int(ids_as_bytes(np.array(float(value))))
    return mask_colour(byte) if byte else None
