"""Boil each decoded picture down to a few numbers and a signature."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.model.measures import MEASURES, SIGNATURE_SIDE
from preflight.scan.job import MEASURE_SIDE, Decoded
from preflight.scan.levels import Pixels, blend, full_range, opacity, split_alpha, stretch

_SLIDE_FORMATS = frozenset({"SVS", "NDPI", "MRXS", "SCN", "BIF", "VMS", "VMU", "SVSLIDE"})
_STAIN_LEVELS = 12
_SHADOW_LEVELS = 48
_COLOUR_SAMPLE = (32, 32)
_STACK_PIXELS = 1 << 17  # Thumbnails are measured in stacks that fit the processor's cache.
_DETAIL_ORDER = 6
_CELL_SIGMA = 0.6


class _Picture(NamedTuple):
    place: int
    thumbnail: Pixels
    stretched: bool
    slide: bool
    tissue: float
    darkest: int
    span: int
    colour: tuple[float, ...]


class Measurer:
    """Measures a batch. The arithmetic on stacks is exact, so no picture sways another."""

    def __init__(self) -> None:
        self._count = 0
        self._waiting: dict[tuple[int, ...], list[_Picture]] = defaultdict(list)
        self._done: list[tuple[list[int], NDArray[Any]]] = []

    def add(self, decoded: Decoded | None) -> None:
        self._count += 1
        if decoded is None or decoded.reduced is None or not decoded.reduced.size:
            return
        picture = _reduce(self._count - 1, decoded, decoded.reduced)
        alike = self._waiting[picture.thumbnail.shape]
        alike.append(picture)
        if len(alike) * picture.thumbnail.size >= _STACK_PIXELS:
            self._finish(picture.thumbnail.shape)

    def take(self) -> NDArray[Any]:
        """One entry for each call of add since the last take."""
        for shape in list(self._waiting):
            self._finish(shape)
        measures = np.zeros(self._count, MEASURES)
        for places, entries in self._done:
            measures[places] = entries
        self._count, self._done = 0, []
        return measures

    def _finish(self, shape: tuple[int, ...]) -> None:
        pictures = self._waiting.pop(shape)
        self._done.append(([picture.place for picture in pictures], _measure(pictures)))


def _reduce(place: int, decoded: Decoded, reduced: NDArray[Any]) -> _Picture:
    """All that needs the picture as it arrived, after which it can be let go."""
    pixels = _visible(reduced)
    sample = pixels
    if pixels.size > 3 * MEASURE_SIDE**2:
        sample = cv2.resize(pixels, _COLOUR_SAMPLE, interpolation=cv2.INTER_LINEAR)
    if pixels.ndim == 3:
        gray, colour = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.mean(sample)[:3]
    else:
        gray, colour = pixels, cv2.mean(sample)[:1] * 3
    low, high, _, _ = cv2.minMaxLoc(gray)
    slide = decoded.levels > 1 or decoded.format in _SLIDE_FORMATS
    tissue = _tissue_share(pixels, gray) if slide else 0
    stretched = reduced.dtype != np.uint8
    darkest = int(pixels.min())
    return _Picture(
        place, _thumbnail(gray, decoded), stretched, slide, tissue, darkest, int(high - low), colour
    )


def _visible(reduced: NDArray[Any]) -> Pixels:
    """Gray or RGB in 8 bits, on a background against which a shape drawn in alpha shows."""
    colour, alpha = split_alpha(reduced)
    pixels = colour if colour.dtype == np.uint8 else stretch(colour, *full_range(colour))
    if alpha is None:
        return pixels
    weights = opacity(alpha)
    alpha_span = int(np.ptp(weights))
    if not alpha_span:
        return pixels
    on_white = blend(pixels, weights, np.full_like(pixels, 255))
    if 2 * int(np.ptp(on_white)) >= alpha_span:
        return on_white
    return blend(pixels, weights, np.zeros_like(pixels))


def _tissue_share(pixels: Pixels, gray: Pixels) -> float:
    """Glass may be tinted and unevenly lit, but it has neither stains nor deep shadows."""
    found = np.abs(gray.astype(np.int16) - int(np.median(gray[::4, ::4]))) > _SHADOW_LEVELS
    if pixels.ndim == 3:
        for channel in (0, 2):
            tint = pixels[..., channel].astype(np.int16) - pixels[..., 1]
            found |= np.abs(tint - int(np.median(tint[::4, ::4]))) > _STAIN_LEVELS
    return float(found.mean())


def _thumbnail(gray: Pixels, decoded: Decoded) -> Pixels:
    """One of a few shapes, so that they stack, in which a row is no coarser than a column."""
    height, width = gray.shape
    step = MEASURE_SIDE // 2
    rows = min(max(step * -(-2 * height // width), MEASURE_SIDE), 4 * MEASURE_SIDE)
    rows, columns = min(height, rows), min(width, MEASURE_SIDE)
    if (rows, columns) == gray.shape:
        return gray.copy()
    filled_x = _filled(width, decoded.width) if decoded.format == "JPEG" else 1
    filled_y = _filled(height, decoded.height) if decoded.format == "JPEG" else 1
    # Halving is several times as fast as averaging over areas of any other size.
    while width >= 4 * columns and height >= 4 * rows:
        width, height = width // 2, height // 2
        gray = cv2.resize(gray, (width, height), interpolation=cv2.INTER_LINEAR)
    fx, fy = min(columns / width / filled_x, 1), min(rows / height / filled_y, 1)
    return cv2.resize(gray, None, fx=fx, fy=fy, interpolation=cv2.INTER_AREA)[:rows, :columns]


def _filled(reduced: int, stored: int) -> float:
    """The share of a scaled JPEG's side that is picture: its last pixel is partly padding.

    Left in, that would shift a mirrored copy's signature as much as a crop does.
    """
    scale = max(round(stored / reduced), 1)
    return stored / scale / reduced if -(-stored // scale) == reduced else 1


def _measure(pictures: list[_Picture]) -> NDArray[Any]:
    columns = dict(zip(_Picture._fields, zip(*pictures, strict=True), strict=True))
    stack = np.array(columns["thumbnail"])
    measures = np.zeros(len(stack), MEASURES)
    measures["measured"] = True
    for name in ("stretched", "slide", "tissue", "darkest", "span"):
        measures[name] = columns[name]
    measures["colour"] = np.rint(columns["colour"])
    measures["highlight"] = _highlight(stack)
    measures["edges"], measures["fine_detail"] = _sharpness(stack)
    measures["signature"], measures["floor"], measures["contrast"] = _signature(stack)
    return measures


def _highlight(stack: Pixels) -> Pixels:
    levels = stack.reshape(len(stack), -1)
    rank = levels.shape[1] - 1 - levels.shape[1] // 200
    return np.partition(levels.astype(np.int16), rank, axis=1)[:, rank].astype(np.uint8)


def _sharpness(stack: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    edges, detail = np.zeros((2, len(stack)))
    if min(stack.shape[1:]) > _DETAIL_ORDER:
        for axis in (1, 2):
            steps = np.diff(stack.astype(np.int16), axis=axis)
            edges = np.maximum(edges, np.abs(steps).max(axis=(1, 2)))
            ripples = np.diff(steps, _DETAIL_ORDER - 1, axis=axis)
            detail = np.maximum(detail, np.abs(ripples).max(axis=(1, 2)))
    return edges, detail


def _signature(stack: Pixels) -> tuple[Pixels, NDArray[Any], NDArray[Any]]:
    cells = _averaging(stack.shape[1]) @ stack.astype(np.float64) @ _averaging(stack.shape[2]).T
    floor = cells.min(axis=(1, 2))
    cells -= floor[:, None, None]
    contrast = cells.max(axis=(1, 2))
    cells *= 255 / np.maximum(contrast, 1)[:, None, None]
    return np.rint(cells).astype(np.uint8), floor, contrast


@lru_cache(maxsize=4 * MEASURE_SIDE)
def _averaging(length: int) -> NDArray[np.float64]:
    """The weight of each pixel in each cell. Cells overlap, so a small shift changes little.

    The weights are whole multiples of 2**-16, which makes every sum exact in any order.
    """
    fine = (np.arange(length * SIGNATURE_SIDE) + 0.5) / length - 0.5
    bells = np.exp(-0.5 * ((fine - np.arange(SIGNATURE_SIDE)[:, None]) / _CELL_SIGMA) ** 2)
    weights = bells.reshape(SIGNATURE_SIDE, length, SIGNATURE_SIDE).sum(axis=2)
    totals = np.rint(weights.cumsum(axis=1) / weights.sum(axis=1, keepdims=True) * 2**16)
    return np.diff(totals, axis=1, prepend=0) / 2**16
