"""Reduce a decoded picture to the small gray one on which it is measured."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.measure.to_8bit import (
    Pixels,
    blend,
    gray_of,
    opacity,
    own_range,
    split_alpha,
    stretch,
)
from preflight.model.job import MEASURE_SIDE, Decoded

_ROW_STEP = MEASURE_SIDE // 2
_MOST_ROWS = 4 * MEASURE_SIDE
_OUTLIER_REACH = 8


def visible(reduced: NDArray[Any]) -> Pixels:
    """Gray or RGB in 8 bits, on a background against which a shape drawn in alpha shows."""
    pixels, alpha = split_alpha(reduced)
    if pixels.dtype != np.uint8:
        pixels = stretch(pixels, *own_range(pixels, MEASURE_SIDE, _OUTLIER_REACH))
    if alpha is None:
        return pixels
    weights = opacity(alpha)
    alpha_span = int(weights.max() - weights.min())
    if not alpha_span:
        return pixels
    on_white = blend(pixels, weights, np.full_like(pixels, 255))
    if 2 * int(np.ptp(gray_of(on_white))) >= alpha_span:
        return on_white
    on_black = blend(pixels, weights, np.zeros_like(pixels))
    return max(on_white, on_black, key=lambda blended: int(np.ptp(gray_of(blended))))


def thumbnail(gray: Pixels, decoded: Decoded) -> tuple[Pixels, Pixels]:
    """Shrink to one of a few shapes, so that thumbnails can be stacked.

    A row is never coarser than a column. Returns the thumbnail, and the picture at the step before.
    """
    height, width = gray.shape
    proportional_rows = _ROW_STEP * math.ceil(2 * height / width)
    rows = min(max(proportional_rows, MEASURE_SIDE), _MOST_ROWS, height)
    columns = min(width, MEASURE_SIDE)
    is_jpeg = decoded.format == "JPEG"
    filled_x = _filled(width, decoded.width) if is_jpeg else 1
    filled_y = _filled(height, decoded.height) if is_jpeg else 1
    # Halving is much faster than averaging over areas, but as the last step it would turn lines of
    # text into stripes that differ from copy to copy.
    while width >= 4 * columns and height >= 4 * rows:
        width, height = width // 2, height // 2
        gray = cv2.resize(gray, (width, height), interpolation=cv2.INTER_LINEAR)
    fx = min(columns / width / filled_x, 1)
    fy = min(rows / height / filled_y, 1)
    small = cv2.resize(gray, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)
    return small[:rows, :columns], gray


def _filled(reduced: int, stored: int) -> float:
    """The share of a scaled JPEG's side that is picture: its last pixel is partly padding.

    Left in, that would shift a mirrored copy's signature as much as a crop does.
    """
    scale = max(round(stored / reduced), 1)
    if math.ceil(stored / scale) != reduced:
        return 1
    return stored / scale / reduced
