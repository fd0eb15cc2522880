"""Bring samples of any type to 8-bit levels."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]  # Of uint8. OpenCV's annotations promise no narrower type.

_BAND_SAMPLES = 1 << 16
_OUTLIER_RARITY = 1000


def split_alpha(pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Gray as (h, w) or RGB as (h, w, 3), and the alpha channel if there is one."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 0
    if channels in (0, 3):
        return pixels, None
    if channels < 3:
        return pixels[..., 0], pixels[..., 1] if channels == 2 else None
    if pixels.dtype == np.uint8:  # Much faster than the copy that a slice would need later.
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pixels, 3)
    return pixels[..., :3], pixels[..., 3]


def gray_of(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def subsample(pixels: NDArray[Any], side: int) -> NDArray[Any]:
    """A view of evenly spaced rows and columns: at least `side` of each, if there are so many."""
    down = max(pixels.shape[0] // side, 1)
    across = max(pixels.shape[1] // side, 1)
    return pixels[::down, ::across]


def full_range(samples: NDArray[Any]) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    low, high = float(samples.real.min()), float(samples.real.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = samples.real[np.isfinite(samples.real)]
    return full_range(finite) if finite.size else (0.0, 0.0)


def own_range(samples: NDArray[Any], sample_side: int, tolerance: float) -> tuple[float, float]:
    """The range without the hot pixels and no-data marks that would flatten the picture.

    An extreme is dropped if it is further from the other values than `tolerance` times their span.
    """
    low, high = full_range(samples)
    values = subsample(samples, sample_side).real.astype(np.float64)
    values = np.sort(values[(values > low) & (values < high)])
    if not values.size:
        return low, high
    skipped = math.ceil(values.size / _OUTLIER_RARITY) - 1
    inner_low = float(values[skipped])
    inner_high = float(values[-1 - skipped])
    too_far = tolerance * (inner_high - inner_low)
    if too_far and inner_low - low > too_far:
        low = inner_low
    if too_far and high - inner_high > too_far:
        high = inner_high
    return low, high


def stretch(samples: NDArray[Any], black: float, white: float) -> Pixels:
    """Map black to 0 and white to 255. NaN is black, and so is all of an empty range."""
    levels = np.zeros(samples.shape, np.uint8)
    half_span = white / 2 - black / 2  # The whole span of a float picture can overflow.
    if not half_span:
        return levels
    exact = np.float32 if samples.dtype.kind in "iu" and samples.itemsize <= 2 else np.float64
    rows = max(_BAND_SAMPLES // samples[0].size, 1)
    with np.errstate(all="ignore"):
        for top in range(0, len(samples), rows):
            band: NDArray[Any] = samples[top : top + rows].real.astype(exact)
            band -= black
            band /= half_span
            band *= 127.5
            levels[top : top + rows] = np.rint(np.fmin(np.fmax(band, 0), 255))
    return levels


def opacity(alpha: NDArray[Any]) -> Pixels:
    """Alpha in 8 bits. Deeper alpha is scaled by its highest value: 16 bits often hold 12."""
    return alpha if alpha.dtype == np.uint8 else stretch(alpha, 0, full_range(alpha)[1])


def blend(pixels: Pixels, weights: Pixels, background: Pixels) -> Pixels:
    if pixels.ndim == 3:
        weights = cv2.cvtColor(weights, cv2.COLOR_GRAY2RGB)
    front = cv2.multiply(pixels, weights, scale=1 / 255)
    return cv2.add(front, cv2.multiply(background, ~weights, scale=1 / 255))
