"""Reduce each decoded picture to a few numbers and a signature."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import xxhash
from numpy.typing import NDArray

from preflight.measure.moments import are_those_of_the_pixels, moments_of, moments_of_stack
from preflight.measure.shrink import thumbnail, visible
from preflight.measure.to_8bit import Pixels, gray_of
from preflight.measure.traits import hidden_share, looks_like_ids, tissue_share
from preflight.model.job import MEASURE_SIDE, Decoded
from preflight.model.measures import LOSSY_FORMATS, MEASURES, SIGNATURE_SIDE, SLIDE_FORMATS

_SAMPLE_SIDE = 32
_HIGHEST_MEAN_ID = 26
_STACK_BYTES = 1 << 18  # Pictures are measured in stacks that fit the processor's cache.
_MOST_SHAPES = 64
_DETAIL_ORDER = 6  # Of the difference between neighbouring pixels that picks out fine detail.
_RIPPLE = np.diff(np.eye(_DETAIL_ORDER + 1, dtype=np.float32), _DETAIL_ORDER)  # As a column.
_CELL_SIGMA = 0.6


class _Tones(NamedTuple):
    """Levels that shrinking would lose. They are numbers for one picture, or arrays for a stack."""

    darkest: Any
    lightest: Any
    darkest_gray: Any
    lightest_gray: Any
    sample: Any  # Of its pixels.


class _Traits(NamedTuple):
    """Each field is copied to the measure of the same name."""

    ids: bool  # For a small picture, it only means that the format could hold ids.
    varied: bool
    checksum: int
    quality: int


class _OwnMeasures(NamedTuple):
    """The same, for what a stack cannot tell about a picture that is not plain."""

    stretched: bool
    slide: bool
    tissue: float
    grain: float
    hidden: float
    inverted: bool
    channels: int
    means: tuple[float, ...]
    deviations: tuple[float, ...]


class _ReducedPicture(NamedTuple):
    place: int  # In the batch.
    pixels: Pixels
    traits: _Traits
    own: _OwnMeasures | None  # None for a plain picture: small, whole, and 8-bit gray or RGB.
    tones: _Tones | None  # None for a small picture, which waits with all its pixels.


class Measurer:
    """Measures a batch in stacks. A picture's measures do not depend on the others."""

    def __init__(self) -> None:
        self._count = 0
        self._waiting: dict[tuple[Any, ...], list[_ReducedPicture]] = defaultdict(list)
        self._done: list[tuple[list[int], NDArray[Any]]] = []

    def add(self, decoded: Decoded | None) -> None:
        self._count += 1
        if decoded is None or decoded.reduced is None or not decoded.reduced.size:
            return
        picture = _reduce(self._count - 1, decoded, decoded.reduced)
        kind = (picture.pixels.shape, picture.tones is None, picture.own is None)
        alike = self._waiting[kind]
        alike.append(picture)
        if len(alike) * picture.pixels.size >= _STACK_BYTES or len(self._waiting) > _MOST_SHAPES:
            self._finish(kind)

    def take(self) -> NDArray[Any]:
        """Return the measures of all that was added since the last call, in the same order."""
        for kind in list(self._waiting):
            self._finish(kind)
        measures = np.zeros(self._count, MEASURES)
        for places, entries in self._done:
            measures[places] = entries
        self._count, self._done = 0, []
        return measures

    def _finish(self, kind: tuple[Any, ...]) -> None:
        pictures = self._waiting.pop(kind)
        self._done.append(([picture.place for picture in pictures], _measure(pictures)))


def _reduce(place: int, decoded: Decoded, reduced: NDArray[Any]) -> _ReducedPicture:
    """Take the measures that need the picture as it was decoded, so that it can be freed."""
    is_stretched = reduced.dtype.char != "B"
    is_slide = decoded.levels > 1 or decoded.format in SLIDE_FORMATS
    is_small = max(reduced.shape[:2]) <= MEASURE_SIDE and not is_slide
    holds_ids = not is_stretched and decoded.format not in LOSSY_FORMATS
    checksum = xxhash.xxh3_64_intdigest(reduced.ravel().data) >> 32
    traits = _Traits(holds_ids, decoded.varied, checksum, decoded.quality)
    if is_small and not is_stretched and _is_plain(decoded, reduced):
        return _ReducedPicture(place, reduced.copy(), traits, None, None)

    pixels = visible(reduced)
    tissue = grain = 0.0
    if is_small:
        small = pixels.copy()
        tones = None
    else:
        sample = _colour_sample(pixels)
        if holds_ids:
            is_dark = max(cv2.mean(sample)) < _HIGHEST_MEAN_ID
            traits = traits._replace(ids=is_dark and looks_like_ids(pixels, decoded.varied))
        gray = gray_of(pixels)
        if is_slide:
            tissue = tissue_share(pixels, gray)
        small, larger = thumbnail(gray, decoded)
        grain = _grain(larger)
        tones = _tones(pixels, gray, sample)

    has_alpha = reduced.shape[2:] in ((2,), (4,))
    hidden = hidden_share(reduced) if has_alpha and not is_slide else 0
    moments = moments_of(decoded, reduced)
    own = _OwnMeasures(is_stretched, is_slide, tissue, grain, hidden, decoded.inverted, *moments)
    return _ReducedPicture(place, small, traits, own, tones)


def _is_plain(decoded: Decoded, reduced: Pixels) -> bool:
    return reduced.shape[2:] in ((), (3,)) and are_those_of_the_pixels(decoded, reduced)


def _tones(pixels: Pixels, gray: Pixels, sample: Pixels) -> _Tones:
    darkest_gray, lightest_gray, _, _ = cv2.minMaxLoc(gray)
    if pixels.ndim == 3:
        darkest, lightest, _, _ = cv2.minMaxLoc(pixels.reshape(len(pixels), -1))
        return _Tones(darkest, lightest, darkest_gray, lightest_gray, sample)
    rgb_sample = cv2.cvtColor(sample, cv2.COLOR_GRAY2RGB)
    return _Tones(darkest_gray, lightest_gray, darkest_gray, lightest_gray, rgb_sample)


def _grain(gray: Pixels) -> float:
    ripples = cv2.filter2D(gray, cv2.CV_16S, _RIPPLE, borderType=cv2.BORDER_REPLICATE)
    return min(cv2.norm(ripples, cv2.NORM_L1) / ripples.size, 255)


def _colour_sample(pixels: Pixels) -> Pixels:
    picked = cv2.resize(pixels, (2 * _SAMPLE_SIDE,) * 2, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(picked, (_SAMPLE_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)


def _measure(pictures: list[_ReducedPicture]) -> NDArray[Any]:
    measures = np.zeros(len(pictures), MEASURES)
    stack = np.array([picture.pixels for picture in pictures])
    known_tones = [picture.tones for picture in pictures if picture.tones]
    are_small = not known_tones
    if are_small:
        stack, tones = _gray_and_tones(stack)
    else:
        tone_columns = zip(*known_tones, strict=True)
        tones = _Tones(*map(np.array, tone_columns))
    measures["measured"] = True
    _copy_fields([picture.traits for picture in pictures], measures)
    planes = _planes(tones.sample)
    own_measures = [picture.own for picture in pictures if picture.own]
    if own_measures:
        _copy_fields(own_measures, measures)
    else:
        measures["channels"] = len(planes)
        measures["means"], measures["deviations"] = moments_of_stack(planes)
    measures["darkest"] = tones.darkest
    measures["span"] = tones.lightest_gray - tones.darkest_gray
    measures["colour"], measures["subject"] = _colours(planes, tones.sample)
    if are_small:
        measures["ids"] &= measures["colour"].max(axis=1) < _HIGHEST_MEAN_ID
        for place in np.flatnonzero(measures["ids"]).tolist():
            picture = pictures[place]
            measures["ids"][place] = looks_like_ids(picture.pixels, picture.traits.varied)
    # A picture in one colour, such as a blue stain, is much lighter than its gray.
    boost = tones.lightest / np.maximum(tones.lightest_gray, 1)
    measures["highlight"] = np.rint(_highlight(stack) * boost)
    measures["edges"], measures["fine_detail"] = _sharpness(stack)
    measures["signature"], measures["floor"], measures["contrast"] = _signature(stack)
    return measures


def _copy_fields(rows: Sequence[NamedTuple], measures: NDArray[Any]) -> None:
    columns = zip(*rows, strict=True)
    with np.errstate(over="ignore"):  # A mean may be too large for its field.
        for name, values in zip(rows[0]._fields, columns, strict=True):
            measures[name] = values


def _gray_and_tones(stack: Pixels) -> tuple[Pixels, _Tones]:
    rows = stack.reshape(len(stack), -1, *stack.shape[3:])  # Each picture as one row of pixels.
    gray = gray_of(rows)
    samples = stack.reshape(len(stack), -1)
    tones = _Tones(
        darkest=samples.min(axis=1),
        lightest=samples.max(axis=1),
        darkest_gray=gray.min(axis=1),
        lightest_gray=gray.max(axis=1),
        sample=stack,
    )
    return gray.reshape(stack.shape[:3]), tones


def _planes(samples: Pixels) -> NDArray[np.float64]:
    """Shaped (channel, picture, pixel). Their sums of products are exact, in any order."""
    rows = samples.reshape(len(samples), -1, *samples.shape[3:])
    return np.array(cv2.split(rows), np.float64)


def _colours(planes: NDArray[np.float64], samples: Pixels) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each picture's mean colour, and that of the pixels which stand out from it."""
    gray = gray_of(samples.reshape(len(samples), -1, *samples.shape[3:]))
    count = gray.shape[1]
    evenly = np.ones(count)
    weights = gray.astype(np.float64)
    weights -= np.vecdot(weights, evenly)[:, None] // count
    weights *= weights
    weights += 1
    colour = np.vecdot(planes, evenly) / count
    subject = np.vecdot(planes, weights) / np.vecdot(weights, evenly)
    return np.rint(colour.T), np.rint(subject.T)


def _highlight(stack: Pixels) -> NDArray[Any]:
    levels = stack.reshape(len(stack), -1).astype(np.int32)  # numpy selects among bytes slowly.
    rank = levels.shape[1] - 1 - levels.shape[1] // 200
    levels.partition(rank, axis=1)
    return levels[:, rank]


def _sharpness(stack: Pixels) -> NDArray[Any]:
    """Each picture's steepest step, and its strongest fine detail."""
    count, height, width = stack.shape
    peaks = np.zeros((2, count), np.int16)
    if min(height, width) > _DETAIL_ORDER:
        # With the lines as the first axis, each difference is one long run through memory.
        columns = cv2.transpose(stack.reshape(-1, width)).reshape(width, count, height)
        for lines in (stack.swapaxes(0, 1), columns):
            steps = np.diff(lines.astype(np.int16, order="C"), axis=0)
            ripples = np.diff(steps, _DETAIL_ORDER - 1, axis=0)
            for peak, values in zip(peaks, (steps, ripples), strict=True):
                np.maximum(peak, np.abs(values, out=values).max(axis=0).max(axis=1), out=peak)
    return peaks


def _signature(stack: Pixels) -> tuple[Pixels, NDArray[Any], NDArray[Any]]:
    _, height, width = stack.shape
    lines = _averaging(height).astype(np.float32) @ stack.astype(np.float32)
    cells = lines.reshape(-1, width).astype(np.float64) @ _averaging(width).T
    cells = cells.reshape(len(stack), -1).astype(np.float32)
    floor = cells.min(axis=1)
    cells -= floor[:, None]
    contrast = cells.max(axis=1)
    cells *= 255 / np.maximum(contrast, 1)[:, None]
    signatures = np.rint(cells, out=cells).astype(np.uint8)
    return signatures.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE), floor, contrast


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
