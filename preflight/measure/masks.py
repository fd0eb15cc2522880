"""Count a mask's values exactly, block by block."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.facts import Borders, MaskValues

Pixels = NDArray[Any]
Counts = NDArray[np.int64]

_KEPT_AT_EACH_END = 32_768
_PIXELS_AT_ONCE = 1 << 20  # Counting widens each value to eight bytes.
_PARTS_BEFORE_MERGING = 256
_ROWS_SEARCHED = 32  # For borders, in each block.
_ENOUGH_STEPS = 20_000
_ENOUGH_RAMP_VALUES = 64


class _Histogram:
    """A value dropped from the middle can never return to an end, so kept counts stay exact."""

    def __init__(self) -> None:
        self._parts: list[tuple[Pixels, Counts]] = []
        self._length = 0

    def add(self, values: Pixels, counts: Counts) -> None:
        self._parts.append((values.astype(np.float64), counts))
        self._length += len(values)
        if len(self._parts) > _PARTS_BEFORE_MERGING or self._length > 8 * _KEPT_AT_EACH_END:
            self._parts = [self.merged()]
            self._length = len(self._parts[0][0])

    def merged(self) -> tuple[Pixels, Counts]:
        values, places = np.unique(np.concatenate([v for v, _ in self._parts]), return_inverse=True)
        counts = np.zeros(len(values), np.int64)
        np.add.at(counts, places, np.concatenate([c for _, c in self._parts]))
        middle = slice(_KEPT_AT_EACH_END, -_KEPT_AT_EACH_END)
        return np.delete(values, middle), np.delete(counts, middle)


class _Channels:
    """Whether each further channel has so far been empty, equal to the first, or opaque."""

    def __init__(self) -> None:
        self._ways: dict[int, set[str]] = {}

    def compare(self, planes: Pixels) -> list[set[str]]:
        found = [self._ways_of(planes, channel) for channel in range(1, len(planes))]
        for channel, ways in enumerate(found):
            self._ways[channel] = self._ways.get(channel, ways) & ways
        return found

    @staticmethod
    def _ways_of(planes: Pixels, channel: int) -> set[str]:
        plane = planes[channel]
        full = np.iinfo(plane.dtype).max if plane.dtype.kind in "iu" else 1
        is_alpha = len(planes) in (2, 4) and channel == len(planes) - 1
        tests = {
            "empty": not plane.any(),
            "equal": np.array_equal(plane, planes[0]),
            "opaque": is_alpha and (plane == full).all(),
        }
        return {way for way, holds in tests.items() if holds}

    @property
    def colour_coded(self) -> bool:
        return not all(self._ways.values())


class _Borders:
    """Follows some rows from left to right."""

    def __init__(self) -> None:
        self._pixels = self._steps = self._ramps = 0
        self._ramp_values: set[float] = set()

    def add(self, block: Pixels) -> None:
        if self._steps > _ENOUGH_STEPS:
            return
        rows = block[:: -(-len(block) // _ROWS_SEARCHED)]
        if rows.ndim == 3:
            rows = np.nan_to_num(rows[..., :3]).sum(axis=2, dtype=np.float64)
        rises, falls = rows[:, 1:] > rows[:, :-1], rows[:, 1:] < rows[:, :-1]
        ramps = rows[:, 1:-1][(rises[:, 1:] & rises[:, :-1]) | (falls[:, 1:] & falls[:, :-1])]
        self._pixels += rows.size
        self._steps += int(np.count_nonzero(rises | falls))
        self._ramps += len(ramps)
        self._ramp_values.update(np.unique(ramps)[:_ENOUGH_RAMP_VALUES].tolist())

    def result(self) -> Borders:
        return Borders(self._pixels, self._steps, self._ramps, len(self._ramp_values))


class Tally:
    def __init__(self) -> None:
        self._first = _Histogram()
        self._colours = _Histogram()
        self._channels = _Channels()
        self._borders = _Borders()

    def add(self, block: Pixels) -> None:
        """A block shaped (h, w) or (h, w, c)."""
        if block.shape[2:] in ((), (1,), (3,)) and not block.any():  # Most of a slide's mask.
            self.add_zeros(block.shape[0] * block.shape[1])
            return
        rows = max(1, _PIXELS_AT_ONCE // block.shape[1])
        for top in range(0, len(block), rows):
            self._add_planes(_planes(block[top : top + rows]))
        self._borders.add(block)

    def add_zeros(self, pixels: int) -> None:
        """An empty area, which says nothing about how the channels relate."""
        for histogram in (self._first, self._colours):
            histogram.add(np.zeros(1), np.array([pixels]))

    def _add_planes(self, planes: Pixels) -> None:
        values, counts = _count(planes[0])
        self._first.add(values, counts)
        if len(planes) == 1:
            return
        ways = self._channels.compare(planes)[:2]
        if len(planes) == 2:
            self._colours.add(_pack(values, values, values), counts)
        elif all(ways):  # The colours follow from the first channel, which spares a sort.
            green, blue = (values if "equal" in way else np.zeros_like(values) for way in ways)
            self._colours.add(_pack(values, green, blue), counts)
        else:
            self._colours.add(*_count(_pack(planes[0], planes[1], planes[2])))

    def result(self) -> MaskValues:
        colour_coded = self._channels.colour_coded
        values, counts = (self._colours if colour_coded else self._first).merged()
        return MaskValues(values, counts, colour_coded, self._borders.result())


def channels_differ(blocks: Iterable[Pixels]) -> bool:
    """Whether a further channel of these (h, w, c) blocks adds anything to the first."""
    channels = _Channels()
    for block in blocks:
        channels.compare(_planes(block))
    return channels.colour_coded


def ids_or_colours(mask: Pixels) -> Pixels:
    """A mask as (h, w) ids, or as RGB if it is colour-coded."""
    if mask.ndim == 2:
        return mask
    if not channels_differ([mask]):
        return np.ascontiguousarray(mask[..., 0])
    return np.ascontiguousarray(mask[..., [0, 1, 2] if mask.shape[2] > 2 else [0, 0, 0]])


def _planes(block: Pixels) -> Pixels:
    pixels = block.shape[0] * block.shape[1]
    return np.ascontiguousarray(block.reshape(pixels, -1).T)


def _count(plane: Pixels) -> tuple[Pixels, Counts]:
    if plane.min() == plane.max():
        return plane[:1], np.array([plane.size])
    if plane.dtype.kind == "u" and plane.itemsize <= 2:
        counts = np.bincount(plane)
        values = np.flatnonzero(counts)
        return values.astype(plane.dtype), counts[values]
    return np.unique(plane, return_counts=True)


def _pack(red: Pixels, green: Pixels, blue: Pixels) -> Pixels:
    return _byte(red) << 16 | _byte(green) << 8 | _byte(blue)


def _byte(plane: Pixels) -> Pixels:
    if plane.dtype == np.uint16:
        plane = np.where(plane > 255, plane >> 8, plane)
    elif plane.dtype != np.uint8:
        plane = np.nan_to_num(plane).astype(np.float64).clip(0, 255)
    return plane.astype(np.uint32)
