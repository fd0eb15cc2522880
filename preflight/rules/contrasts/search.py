"""Find a simple trait, such as "is a PNG file", that sets some images apart from all the others.

The traits to try are chosen without a look at the images that test them. Fisher's exact test, with
Bonferroni's correction, then bounds how often chance alone gives a result.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from preflight.model.samples import Indices
from preflight.rules.contrasts.properties import Numbers, Property

FEWEST_IMAGES = 10  # On a side, and outside it.
LARGE_GAP = 0.6  # Between the shares with the trait, which then sorts four in five images rightly.
_LEAST_EXCLUSIVE_SHARE = 0.1  # Enough for a format or a mode that no other side has.
_LIMITS, _COMMON_VALUES = 32, 8
_FEWEST_CELLS = 5  # Nearly equal images may lie around one corner of a grid.


class Sides(NamedTuple):
    """Each side, such as a class, is compared with all the images that are not on it."""

    members: Indices  # Into a property's values. An image may be on several sides.
    codes: Indices  # The side of each member, from 0.
    number: int  # Of sides.


class Trait(NamedTuple):
    """Having a value from `least` to `most`."""

    least: float
    most: float


class Contrast(NamedTuple):
    property: Property
    side: int
    trait: Trait | None  # None for lying in the cells of a grid where the side is common.
    inside: int  # The side's images that have the trait,
    inside_total: int
    outside: int  # and the other images that have it.
    outside_total: int

    def gap(self) -> float:
        return self.inside / self.inside_total - self.outside / self.outside_total


def find_contrasts(compared: Property, sides: Sides, chance: float) -> Iterator[Contrast]:
    """Yield each side's plainest contrast. `chance` bounds the risk of a false one."""
    search = _fitted_contrasts if compared.is_grid else _simple_contrasts
    return search(compared, sides, chance)


def _fitted_contrasts(compared: Property, sides: Sides, chance: float) -> Iterator[Contrast]:
    """Choose each side's cells on half the images, and test that choice on the rest."""
    distinct = np.unique(compared.values)
    if len(distinct) < _FEWEST_CELLS:
        return
    cells = np.searchsorted(distinct, compared.values)

    # Drawn by lot, since the classes may take turns in a manifest.
    halves = np.random.default_rng(0).permutation(len(cells)) % 2

    def histograms(images: Indices) -> np.ndarray:
        """One for each half."""
        places = halves[images] * len(distinct) + cells[images]
        return np.bincount(places, minlength=2 * len(distinct)).reshape(2, -1)

    everyone = histograms(np.arange(len(cells)))
    order = np.argsort(sides.codes, kind="stable")
    members_by_side = np.split(sides.members[order], np.bincount(sides.codes).cumsum()[:-1])
    for side, members in enumerate(members_by_side):
        own = histograms(members)
        (own_fit, inside), (other_fit, outside) = own, everyone - own
        if min(inside.sum(), outside.sum()) < FEWEST_IMAGES:
            continue
        has = own_fit * other_fit.sum() > other_fit * own_fit.sum()
        table = (inside[has].sum(), inside.sum(), outside[has].sum(), outside.sum())
        contrast = Contrast(compared, side, None, *map(int, table))
        if contrast.gap() >= LARGE_GAP and _log_p_value(contrast) < math.log(chance / sides.number):
            yield contrast


def _simple_contrasts(compared: Property, sides: Sides, chance: float) -> Iterator[Contrast]:
    is_known = ~np.isnan(compared.values)
    distinct, counts = np.unique(compared.values[is_known], return_counts=True)
    if len(distinct) < 2:
        return
    traits = _traits(distinct, counts, compared.is_category)
    # The values between two traits' ends are alike to every trait, so they share a bin.
    starts, ends = np.array(traits).T
    before_starts = distinct[np.maximum(np.searchsorted(distinct, starts) - 1, 0)]
    bin_ends = np.unique([*before_starts, *ends, distinct[-1]])
    has_trait = (starts[:, None] <= bin_ends) & (bin_ends <= ends[:, None])
    bin_of_value = np.searchsorted(bin_ends, distinct)
    everyone = np.bincount(bin_of_value, counts).astype(np.int64)
    scaled = np.log(distinct) if compared.is_ratio else distinct
    centres = np.bincount(bin_of_value, counts * scaled) / everyone

    counted = is_known[sides.members]
    bins = np.searchsorted(bin_ends, compared.values[sides.members[counted]])
    cells = sides.codes[counted].astype(np.int64) * len(bin_ends) + bins
    by_side = np.bincount(cells, minlength=sides.number * len(bin_ends)).reshape(sides.number, -1)
    sizes = by_side.sum(axis=1)
    is_testable = np.minimum(sizes, everyone.sum() - sizes) >= FEWEST_IMAGES
    tests = 2 * len(traits) * int(is_testable.sum())  # A trait may be common or rare on a side.

    for side in np.flatnonzero(is_testable).tolist():
        inside, outside = by_side[side], everyone - by_side[side]
        for index in _large_effects(has_trait, inside, outside, compared.is_category):
            has = has_trait[index]
            table = (inside[has].sum(), inside.sum(), outside[has].sum(), outside.sum())
            contrast = Contrast(compared, side, traits[index], *map(int, table))
            common, rare = (inside, outside) if contrast.gap() > 0 else (outside, inside)
            is_noticeable = _distance(centres, common * has, rare * ~has) >= compared.margin
            if is_noticeable and _log_p_value(contrast) < math.log(chance / tests):
                yield contrast
                break


def _traits(distinct: Numbers, counts: Indices, is_category: bool) -> list[Trait]:
    """The commonest values and, of numbers, being above or not above evenly spread limits."""
    common = distinct[np.argsort(-counts, kind="stable")[:_COMMON_VALUES]].tolist()
    traits = [Trait(value, value) for value in common]
    if is_category:
        return traits
    ranks = np.arange(1, _LIMITS) / _LIMITS * counts.sum()
    places = np.unique(np.searchsorted(counts.cumsum(), ranks))
    return traits + [Trait(-math.inf, limit) for limit in distinct[places].tolist()]


def _large_effects(
    has_trait: np.ndarray, inside: Indices, outside: Indices, is_category: bool
) -> list[int]:
    """List the traits whose shares are far apart, the farthest first."""
    here, elsewhere = has_trait @ inside / inside.sum(), has_trait @ outside / outside.sum()
    gaps = np.abs(here - elsewhere)
    is_large = gaps >= LARGE_GAP
    if is_category:
        is_large |= (elsewhere == 0) & (here >= _LEAST_EXCLUSIVE_SHARE)
    order = np.lexsort((-here, -gaps.round(6)))
    return order[is_large[order]].tolist()


def _distance(centres: Numbers, first: Indices, second: Indices) -> float:
    """How far a typical image of the second histogram is from the first one's median."""

    def median(values: Numbers, weights: Indices) -> float:
        order = np.argsort(values)
        return values[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)]]

    return median(np.abs(centres - median(centres, first)), second)


def _log_p_value(contrast: Contrast) -> float:
    """An upper bound for Fisher's test: each more extreme table is rarer by at least one ratio."""
    a, b = contrast.inside, contrast.inside_total - contrast.inside
    c, d = contrast.outside, contrast.outside_total - contrast.outside
    if contrast.gap() < 0:
        a, b, c, d = b, a, d, c
    this_table = _log_choose(a + b, a) + _log_choose(c + d, c) - _log_choose(a + b + c + d, a + c)
    return this_table - math.log1p(-b * c / ((a + 1) * (d + 1)))


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
