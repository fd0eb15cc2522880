"""Measures for special pictures: tissue on a slide, colour under alpha, and class ids."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.measure.masks import ids_or_colours
from preflight.measure.to_8bit import Pixels, full_range, stretch, subsample

_SAMPLE_SIDE = 128
_STAIN_LEVELS = 12
_SHADOW_LEVELS = 48
_VISIBLE_LEVELS = 24
# Editors let a shape's colours bleed a little way into the clear ground, which is harmless.
_MOST_BLEED = 0.25
_MOST_BORDERS = 0.12
_FEW_CLASSES = 5


def tissue_share(pixels: Pixels, gray: Pixels) -> float:
    """The share of a slide that is tissue.

    Glass may be tinted and unevenly lit, but it has neither stains nor deep shadows.
    """
    found = _stands_out(gray, _SHADOW_LEVELS)
    if pixels.ndim == 3:
        red, green, blue = cv2.split(pixels)
        for channel in (red, blue):
            found |= _stands_out(cv2.subtract(channel, green, dtype=cv2.CV_16S), _STAIN_LEVELS)
    return np.count_nonzero(found) / found.size


def _stands_out(levels: NDArray[Any], margin: int) -> NDArray[np.bool_]:
    glass = int(np.median(levels[::4, ::4].astype(np.int32)))  # numpy selects among bytes slowly.
    return (levels < glass - margin) | (levels > glass + margin)


def hidden_share(with_alpha: NDArray[Any]) -> float:
    """The share of the picture that is fully transparent but has colour or detail."""
    sample = subsample(with_alpha, _SAMPLE_SIDE)
    clear = sample[..., -1] == 0
    if clear.all() or not clear.any():  # An alpha channel of zeros is unused, and hides nothing.
        return 0
    colours = sample[..., :-1]
    if colours.dtype != np.uint8:
        colours = stretch(colours, 0, full_range(colours)[1])
    under = colours[clear].astype(np.int16)
    if not under.any():
        return 0
    shows = (np.abs(under - int(np.median(under))) > _VISIBLE_LEVELS).any(axis=1)
    return float(shows.sum() / clear.size) if shows.mean() > _MOST_BLEED else 0


def looks_like_ids(pixels: Pixels, is_from_varied_volume: bool) -> bool:
    """Whether the picture is made of regions that each hold one number, as a mask is."""
    ids = ids_or_colours(pixels[:: max(len(pixels) // _SAMPLE_SIDE, 1)])
    if ids.ndim == 3:
        return False
    counts = np.bincount(ids.ravel())
    if is_from_varied_volume and np.count_nonzero(counts) <= _FEW_CLASSES:
        return True  # It may cut only the tip of a region.
    steps = np.abs(np.diff(ids.astype(np.int16)))
    borders = np.count_nonzero(steps)
    # Specks of noise are all border, and the shading of a dark photo goes level by level.
    are_regions = borders < min(_MOST_BORDERS * ids.size, (ids.size - counts.max()) / 2)
    is_shading = np.count_nonzero(counts) > _FEW_CLASSES and 3 * (steps == 1).sum() > 2 * borders
    return bool(are_regions and not is_shading)
