"""Turn a decoded picture into the small one that reports show."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.measure.mask_ids import folded
from preflight.measure.to_8bit import (
    Pixels,
    blend,
    full_range,
    opacity,
    own_range,
    split_alpha,
    stretch,
)
from preflight.model.job import PREVIEW_SIDE, Decoded

_LOSSLESS_SIDE = 128
_JPEG_OPTIONS = (
    *(cv2.IMWRITE_JPEG_QUALITY, 90),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)
_CHECKER_LEVELS = np.array([240, 204], np.uint8)
_CHECKERS_ACROSS = 24


def encode_preview(decoded: Decoded, is_mask: bool) -> bytes | None:
    """A PNG or a JPEG of at most PREVIEW_SIDE. That of a mask holds ids, not colours to show."""
    if decoded.reduced is None or not decoded.reduced.size:
        return None
    picture = _mask(decoded.reduced) if is_mask else _image(decoded.reduced, decoded.window)
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    if is_mask or max(picture.shape[:2]) <= _LOSSLESS_SIDE:
        return cv2.imencode(".png", picture)[1].tobytes()
    return cv2.imencode(".jpg", picture, _JPEG_OPTIONS)[1].tobytes()


def _fitted(pixels: NDArray[Any]) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    scale = min(PREVIEW_SIDE / max(height, width), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _image(reduced: NDArray[Any], window: tuple[float, float] | None) -> Pixels:
    pixels, alpha = split_alpha(reduced)
    if window or pixels.dtype != np.uint8:
        pixels = stretch(pixels, *(window or _shown_range(pixels)))
    if alpha is not None:
        pixels = blend(pixels, opacity(alpha), _checkerboard(pixels))
    return cv2.resize(pixels, _fitted(pixels), interpolation=cv2.INTER_AREA)


def _shown_range(samples: NDArray[Any]) -> tuple[float, float]:
    low, high = own_range(samples, PREVIEW_SIDE, reach=1)
    if low == high and low > 0:  # One value has no range, so show it on its type's.
        return 0, float(np.iinfo(samples.dtype).max) if samples.dtype.kind in "iu" else max(low, 1)
    return low, high


def _checkerboard(like: Pixels) -> Pixels:
    height, width = like.shape[:2]
    side = max(max(height, width) // _CHECKERS_ACROSS, 2)
    rows, columns = (np.arange(length) // side % 2 == 1 for length in (height, width))
    board = np.where(rows[:, None] ^ columns, _CHECKER_LEVELS[1], _CHECKER_LEVELS[0])
    return np.dstack([board] * 3) if like.ndim == 3 else board


def _mask(reduced: NDArray[Any]) -> Pixels:
    width, height = _fitted(reduced)
    rows = (2 * np.arange(height) + 1) * reduced.shape[0] // (2 * height)
    columns = (2 * np.arange(width) + 1) * reduced.shape[1] // (2 * width)
    ids, _ = split_alpha(reduced[rows[:, None], columns])
    if ids.dtype != np.uint8:
        ids = stretch(ids, 0, full_range(ids)[1]) if ids.ndim == 3 else folded(ids)
    return ids
