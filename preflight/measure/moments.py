"""Each channel's mean and standard deviation, as they are in the picture at its full size."""

import math
import warnings
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.measure.to_8bit import subsample
from preflight.model.job import Decoded

_MOST_VALUES = 50_000  # So many are summed sooner than they are sampled.
_SAMPLE_SIDE = 61  # A prime, so that the sample does not fall in step with a pattern.
_HARMLESS_SHRINKAGE = 2  # It loses too little to be worth the time of an estimate.
# Fitted on real photos, scans and renderings that were decoded at a half to an eighth.
_DETAIL_GAIN, _OCTAVE_POWER, _MOST_OCTAVES = 1.55, 0.7, 3


class Moments(NamedTuple):
    channels: int  # 1 for gray, 3 for colour, and 0 if they are unknown.
    means: tuple[float, ...]  # Gray is repeated three times.
    deviations: tuple[float, ...]


_UNKNOWN = Moments(0, (0.0,) * 3, (0.0,) * 3)


def moments_of(decoded: Decoded, reduced: NDArray[Any]) -> Moments:
    """Alpha is left out, and integers are divided by their type's highest value."""
    if not _has_moments(decoded) or reduced.dtype.kind not in "uif":
        return _UNKNOWN
    channels = 3 if reduced.ndim == 3 and reduced.shape[2] > 2 else 1
    if reduced.dtype == np.uint8:
        full, (means, deviations) = 255, _of_bytes(reduced)
    else:
        full = 1 if reduced.dtype.kind == "f" else np.iinfo(reduced.dtype).max
        means, deviations = _of_numbers(reduced)
    lost = _lost_variance(reduced, decoded.width / reduced.shape[1])
    if channels == 1:
        means, deviations = means[:1] * 3, deviations[:1] * 3
    return Moments(
        channels,
        tuple([mean / full for mean in means[:3]]),
        tuple([math.sqrt(each * each + lost) / full for each in deviations[:3]]),
    )


def are_those_of_the_pixels(decoded: Decoded, reduced: NDArray[Any]) -> bool:
    """Whether the picture has moments, and the decoder's shrinking took nothing from them."""
    return _has_moments(decoded) and decoded.width <= _HARMLESS_SHRINKAGE * reduced.shape[1]


def moments_of_stack(planes: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The means and deviations of whole 8-bit pictures, shaped (channel, picture, pixel)."""
    count = planes.shape[2]
    sums, squares = np.vecdot(planes, np.ones(count)), np.vecdot(planes, planes)
    return sums.T / (255 * count), np.sqrt(count * squares - sums * sums).T / (255 * count)


def _has_moments(decoded: Decoded) -> bool:
    has_other_bands = not decoded.mode and decoded.channels not in (1, 3)
    return not (has_other_bands or decoded.volume or decoded.inverted)


def _of_bytes(pixels: NDArray[Any]) -> tuple[list[float], list[float]]:
    if pixels.size > _MOST_VALUES:
        # Single pixels, since any averaging would lower the deviation.
        pixels = cv2.resize(pixels, (_SAMPLE_SIDE,) * 2, interpolation=cv2.INTER_NEAREST)
    means, deviations = cv2.meanStdDev(pixels)
    return means.ravel().tolist(), deviations.ravel().tolist()


def _of_numbers(pixels: NDArray[Any]) -> tuple[list[float], list[float]]:
    sample = np.atleast_3d(subsample(pixels, _SAMPLE_SIDE)).astype(np.float64)
    with warnings.catch_warnings(action="ignore"):  # All may be NaN, or too large to square.
        return np.nanmean(sample, (0, 1)).tolist(), np.nanstd(sample, (0, 1)).tolist()


def _lost_variance(reduced: NDArray[Any], shrinkage: float) -> float:
    """Estimate the variance of the detail that the decoder's shrinking averaged away.

    Where neighbours differ as much as pixels two apart do, the detail goes on below one pixel, as
    in print or gravel. In a smooth picture they differ half as much, and little was lost.
    """
    if shrinkage <= _HARMLESS_SHRINKAGE or min(reduced.shape[:2]) < 3:
        return 0
    plane = reduced if reduced.dtype == np.uint8 else reduced.astype(np.float64)
    if plane.ndim == 3:
        plane = cv2.extractChannel(plane, 1 if plane.shape[2] > 2 else 0)
    near, far = _mean_square_step(plane, 1), _mean_square_step(plane, 2)
    if not 0 < far < math.inf:
        return 0
    octaves = min(math.log2(shrinkage), _MOST_OCTAVES)
    return _DETAIL_GAIN * near * min(near / far, 1) ** 2 * octaves**_OCTAVE_POWER


def _mean_square_step(plane: NDArray[Any], distance: int) -> float:
    down = cv2.norm(plane[distance:], plane[:-distance], cv2.NORM_L2SQR)
    across = cv2.norm(plane[:, distance:], plane[:, :-distance], cv2.NORM_L2SQR)
    height, width = plane.shape
    return (down + across) / (2 * plane.size - distance * (height + width))
