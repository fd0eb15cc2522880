"""Group near copies by their signatures. Blank pictures are left out, since all look alike."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.duplicates.candidates import CandidateFinder
from preflight.duplicates.compare import Comparer, is_small_and_lossless
from preflight.duplicates.spectra import chunks
from preflight.model.measures import Measures
from preflight.model.samples import Flags, Indices

# In levels from 0 to 255. A flat picture may still have some noise.
_FLAT_CONTRAST = 2
_FLAT_SPAN = 2
_NOISE_SPAN = 24
_DARKEST_GLASS = 128
_GLASS_TINT = 30
# For a tile of glass, which nothing but its pixels tells from a photo.
_DARKEST_TILE = 170
_DUST_SPAN = 48
_SCANNER_NOISE = 4  # As a standard deviation.

_LEAST_TISSUE = 0.002  # With less, a slide's signature shows only how its glass is lit.
_SPOT_CELLS, _GROUND_LEVELS = 9, 32  # In a signature, whose cells run from 0 to 255.
_WORTH_ANOTHER_SORT = 0.05
_WORTH_ANOTHER_SEARCH = 0.3
_LEADER_SLACK = 2  # Two copies may each be a whole edit away from their original.
_JOINING_ROUNDS = 8


def is_blank(measures: Measures) -> Flags:
    """Which items are one flat colour, faint noise, or the empty glass of a slide."""
    span, contrast = measures["span"], measures["contrast"]
    # Noise averages out and goes both ways. Faint stars on black do only the first.
    averages_out = (contrast <= _FLAT_CONTRAST) & (4 * contrast <= span)
    goes_both_ways = span <= 4 * measures["floor"]
    noise = averages_out & goes_both_ways & (span <= _NOISE_SPAN)
    flat = (span <= _FLAT_SPAN) | noise
    glass = measures["slide"] & (measures["floor"] >= _DARKEST_GLASS)
    pale = np.flatnonzero((measures["floor"] >= _DARKEST_TILE) & (span <= _DUST_SPAN) & ~flat)
    for part in chunks(len(pale)):
        glass[pale[part]] |= _is_only_shading(measures, pale[part])
    glass[glass] = np.ptp(measures["colour"][glass], axis=1) <= _GLASS_TINT
    holds_more = measures["ids"] | measures["varied"] | _varies_in_colour(measures)
    return measures["measured"] & (flat | glass) & (measures["tissue"] == 0) & ~holds_more


def _varies_in_colour(measures: Measures) -> Flags:
    """Which items have a channel that varies more than their grays explain, as red on green."""
    deviation = 255 * measures["deviations"].max(axis=1)
    is_comparable = ~(measures["stretched"] | measures["slide"]) & (measures["hidden"] == 0)
    return np.asarray(is_comparable & (deviation > measures["span"] / 2 + _FLAT_SPAN))


def _is_only_shading(measures: Measures, items: Indices) -> Flags:
    """Which items change smoothly from cell to cell, as uneven light does and no subject does."""
    cells = measures["signature"][items].astype(np.int16)
    down, across = (np.abs(np.diff(cells, 2, axis)).max(axis=(1, 2)) for axis in (1, 2))
    contrast = measures["contrast"][items]
    is_smooth = np.maximum(down, across) * contrast / 255 <= _FLAT_CONTRAST
    # A fine texture, such as waves or cloth, averages out in the cells but spreads the pixels.
    deviation = 255 * measures["deviations"][items].min(axis=1)
    return np.asarray(is_smooth & (deviation <= contrast / 2 + _SCANNER_NOISE))


def find_near_copies(records: NDArray[Any], measures: Measures, items: Indices) -> Indices:
    """For each of these files, the number of its group of copies, or -1 if it has none."""
    labels = np.full(len(items), -1, np.int32)
    places = np.flatnonzero(_is_recognisable(measures)[items]).astype(np.int32)
    # In a photo, a bird against the sky is such a spot too, and its copies must be found.
    is_dot = is_small_and_lossless(records)[items[places]]
    is_dot[is_dot] = _is_one_spot(measures, items[places[is_dot]])
    places = places[~is_dot]
    if len(places) > 1:
        leaders = _CopySearch(records, measures, items[places]).leaders()
        grouped = np.bincount(leaders)[leaders] > 1
        labels[places[grouped]] = np.unique(leaders[grouped], return_inverse=True)[1]
    return labels


def _is_recognisable(measures: Measures) -> Flags:
    mostly_glass = measures["slide"] & (measures["tissue"] < _LEAST_TISSUE)
    return (measures["contrast"] > _FLAT_CONTRAST) & ~mostly_glass & ~is_blank(measures)


def _is_one_spot(measures: Measures, items: Indices) -> Flags:
    """Which items show only a spot on a plain ground. Their cells hold its place, not its shape."""
    is_spot = np.zeros(len(items), bool)
    for part in chunks(len(items)):
        cells = measures["signature"][items[part]]
        off_black, off_white = cells > _GROUND_LEVELS, cells < 255 - _GROUND_LEVELS
        counts = [off.sum(axis=(1, 2), dtype=np.uint16) for off in (off_black, off_white)]
        is_spot[part] = np.minimum(*counts) <= _SPOT_CELLS
    return is_spot


class _CopySearch:
    """Merges pictures into groups, each with one picture as its leader.

    Groups join only if their leaders are alike, so small steps cannot chain into one huge group.
    """

    def __init__(self, records: NDArray[Any], measures: Measures, items: Indices) -> None:
        self._files = items
        self._comparer = Comparer(records, measures)
        self._candidates = CandidateFinder(measures["signature"], items)
        self._leader = np.arange(len(items), dtype=np.int32)

    def leaders(self) -> Indices:
        """For each picture, the one that stands for its group."""
        self._repeat(self._merge_runs, _WORTH_ANOTHER_SORT)
        # Many copies hide each other's other neighbours, and pass for a crowd until merged.
        self._repeat(self._merge_candidates, _WORTH_ANOTHER_SEARCH)
        return self._leader

    def _repeat(self, merge: Callable[[Indices, int], None], worthwhile: float) -> None:
        """Merge leaders for as long as that takes away more than this share of them."""
        before = math.inf
        for attempt in itertools.count():
            leaders = np.flatnonzero(self._leader == np.arange(len(self._leader))).astype(np.int32)
            if not 1 < len(leaders) < before * (1 - worthwhile):
                return
            before = len(leaders)
            self._comparer.sample_crowd(self._files[leaders])
            merge(leaders, attempt)

    def _merge_runs(self, leaders: Indices, attempt: int) -> None:
        """Merge runs of almost equal pictures first, so that many copies of one cost little."""
        heads, followers = self._candidates.runs(leaders, attempt)
        copies = self._comparer.copies(self._files[heads], self._files[followers])
        self._follow(followers[copies], heads[copies])

    def _merge_candidates(self, leaders: Indices, _attempt: int) -> None:
        for pairs in self._candidates.candidates(leaders):
            first, second = self._distinct_links(*pairs)
            copies = self._comparer.copies(self._files[first], self._files[second])
            self._join(first[copies], second[copies])

    def _distinct_links(self, first: Indices, second: Indices) -> tuple[Indices, Indices]:
        """One pair for each two groups that these pairs link."""
        low, high = np.sort([self._leader[first], self._leader[second]], axis=0)
        _, chosen = np.unique(low.astype(np.int64) << 32 | high, return_index=True)
        chosen = chosen[low[chosen] != high[chosen]]
        return first[chosen], second[chosen]

    def _join(self, first: Indices, second: Indices) -> None:
        """Join the groups of these pairs, which are known to be copies."""
        random = np.random.default_rng(0)
        for _ in range(_JOINING_ROUNDS):
            first, second = self._distinct_links(first, second)
            if not len(first):
                return
            # In one round a group either follows one other or is followed, never both.
            rank = random.permutation(len(self._leader))
            one, other = self._leader[first], self._leader[second]
            swap = rank[one] < rank[other]
            follower = np.where(swap, other, one)
            head = np.where(swap, one, other)
            ready = np.flatnonzero(~np.isin(head, follower))
            tried = ready[np.unique(follower[ready], return_index=True)[1]]
            alike = (one == first)[tried] & (other == second)[tried]
            unproven = tried[~alike]
            alike[~alike] = self._comparer.copies(
                self._files[one[unproven]], self._files[other[unproven]], _LEADER_SLACK
            )
            self._follow(follower[tried[alike]], head[tried[alike]])
            first, second = np.delete(first, tried), np.delete(second, tried)

    def _follow(self, followers: Indices, heads: Indices) -> None:
        self._leader[followers] = heads
        self._leader = self._leader[self._leader]
