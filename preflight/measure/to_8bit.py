"""Bring samples of any type to 8-bit levels."""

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


def full_range(samples: NDArray[Any]) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    low, high = float(samples.real.min()), float(samples.real.max())
    if np.isfinite(low) and np.isfinite(high):
        return low, high
    finite = samples.real[np.isfinite(samples.real)]
    return full_range(finite) if finite.size else (0.0, 0.0)


def own_range(samples: NDArray[Any], sample_side: int, reach: float) -> tuple[float, float]:
    """The range without the hot pixels and no-data marks that would flatten the picture.

    An end is dropped if it lies over `reach` times as far from the other values as they spread.
    """
    low, high = full_range(samples)
    down, across = (max(side // sample_side, 1) for side in samples.shape[:2])
    values = samples[::down, ::across].real.astype(np.float64)
    values = np.sort(values[(values > low) & (values < high)])
    if values.size:
        skipped = -(-values.size // _OUTLIER_RARITY) - 1
        black, white = float(values[skipped]), float(values[-1 - skipped])
        if far := reach * (white - black):
            return (black if black - low > far else low), (white if high - white > far else high)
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
    """Deep alpha is taken on its own range too: 12 bits are often stored in 16."""
    return alpha if alpha.dtype == np.uint8 else stretch(alpha, 0, full_range(alpha)[1])


def blend(pixels: Pixels, weights: Pixels, background: Pixels) -> Pixels:
    if pixels.ndim == 3:
        weights = cv2.cvtColor(weights, cv2.COLOR_GRAY2RGB)
    front = cv2.multiply(pixels, weights, scale=1 / 255)
    return cv2.add(front, cv2.multiply(background, ~weights, scale=1 / 255))
