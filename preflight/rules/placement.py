"""How each object lies on its image, worked out once for all the rules on objects."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.geometry import corners, frames, is_finite, run_batches
from preflight.model.issues import NO_OBJECT
from preflight.model.objects import Floats, Objects, Ragged
from preflight.model.samples import Flags

_A_PIXEL = 0.999  # Fractions that were rounded must not decide it.


def _reduce(operation: np.ufunc, lists: Ragged, values: NDArray[Any]) -> Floats:
    """Reduce each list to one value, which is NaN for an empty list."""
    filled = np.diff(lists.offsets) > 0
    reduced = np.full(len(filled), np.nan)
    reduced[filled] = operation.reduceat(values, lists.offsets[:-1][filled])
    return reduced


def _at_odd_places(lists: Ragged) -> Flags:
    odd = np.zeros(len(lists.values), bool)
    odd[1::2] = True
    return np.asarray(odd ^ np.repeat(lists.offsets[:-1] % 2 == 1, np.diff(lists.offsets)))


class Placement:
    """How the objects lie on their images, in arrays with an entry for each object.

    A size is NaN where the image gave none, and then the object breaks no rule.
    """

    def __init__(self, objects: Objects, records: NDArray[Any], usable: Flags) -> None:
        """`records` and `usable` are those of each row's image."""
        self.objects, self.conventions = objects, objects.conventions
        self._records, self._usable = records, usable
        sizes = frames(objects, records).sizes
        if objects.conventions.trusts_size and objects.declared_sizes is not None:
            # A wrong size is said once, and not again for each box that was drawn on it.
            sizes = np.where(objects.declared_sizes > 0, objects.declared_sizes, sizes)
        sizes[~usable] = np.nan
        self.sizes: Floats = np.append(sizes, [[np.nan, np.nan]], axis=0)[objects.rows]

    def read_as(self, **conventions: Any) -> Placement:
        objects = replace(self.objects, conventions=replace(self.conventions, **conventions))
        return Placement(objects, self._records, self._usable)

    @cached_property
    def flaws(self) -> dict[int, str]:
        """What is malformed, by object, apart from what the reader has said."""
        objects = self.objects
        polygons, runs = objects.polygons, objects.runs
        numbers = np.diff(polygons.offsets)
        is_coco = self.conventions.run_format == "coco"
        not_finite = _reduce(np.logical_or, polygons, ~np.isfinite(polygons.values)) == 1
        bad_boxes = np.flatnonzero(objects.has_box & ~is_finite(objects.boxes))
        unpaired_runs = runs.owners[(np.diff(runs.offsets) % 2 == 1) & (not is_coco)]
        found = {
            "has a value that is not a finite number": bad_boxes,
            "has a polygon with a value that is not a finite number": polygons.owners[not_finite],
            "has a polygon with an odd count of numbers": polygons.owners[numbers % 2 == 1],
            "has a polygon of fewer than three points": polygons.owners[numbers < 5],
            "has a negative number in its runs": np.flatnonzero(self._run_bounds[0] < 0),
            "has an odd count of numbers in its runs, which come in pairs": unpaired_runs,
        }
        flaws = {index: text for text, indices in found.items() for index in indices.tolist()}
        for index in np.flatnonzero(is_coco & (self.last_pixel < self.pixels)).tolist():
            flaws.setdefault(
                index,
                f"has run lengths that add up to {self.last_pixel[index]:,.0f}, but the "
                f"{self.size_text(index)} image has {self.pixels[index]:,.0f} pixels",
            )
        return {index: text for index, text in flaws.items() if not self._refused[index]}

    @cached_property
    def _refused(self) -> Flags:
        refused = np.zeros(len(self.objects), bool)
        faults = (f for f in self.objects.issues if f.rule == "bad-annotation")
        refused[[fault.object for fault in faults if fault.object != NO_OBJECT]] = True
        return refused

    @cached_property
    def well_formed(self) -> Flags:
        well_formed = ~self._refused
        well_formed[list(self.flaws)] = False
        return well_formed

    @cached_property
    def pixels(self) -> Floats:
        return self.sizes[:, 0] * self.sizes[:, 1]

    @cached_property
    def _run_bounds(self) -> tuple[Floats, Floats]:
        """The least number in an object's runs, and their last pixel."""
        least, last = np.full((2, len(self.objects)), np.nan)
        for runs in run_batches(self.objects):
            values = runs.values.astype(float)
            least[runs.owners] = _reduce(np.minimum, runs, values)
            if self.conventions.run_format == "pairs":
                ends = np.where(_at_odd_places(runs), values + np.roll(values, 1) - 1, 0)
                last[runs.owners] = np.nan_to_num(_reduce(np.maximum, runs, ends))
            else:
                last[runs.owners] = np.nan_to_num(_reduce(np.add, runs, values))
        return least, last

    @property
    def last_pixel(self) -> Floats:
        """Where an object's runs end, counting from 1."""
        return self._run_bounds[1]

    @cached_property
    def hulls(self) -> Floats:
        """The corners round an object's polygons, in the units in which they are written."""
        return self._hulls_of(self.objects.polygons)

    def _hulls_of(self, polygons: Ragged) -> Floats:
        hulls = np.full((len(self.objects), 4), np.nan)
        is_y = _at_odd_places(polygons)
        with np.errstate(invalid="ignore"):
            for axis, chosen in enumerate((~is_y, is_y)):
                values = np.where(chosen, polygons.values, np.float32("nan"))
                for column, extreme in ((axis, np.fmin), (axis + 2, np.fmax)):
                    extreme.at(
                        hulls[:, column], polygons.owners, _reduce(extreme, polygons, values)
                    )
        return hulls

    @cached_property
    def _unscaled(self) -> Floats:
        """The corners of the box, or else round the polygons, in the units as written."""
        boxes = corners(self.objects.boxes, self.conventions.box_format, np.ones(2))
        boxes = np.where(self.objects.has_box[:, None], boxes, self.hulls)
        boxes[~self.well_formed] = np.nan
        return boxes

    def _in_pixels(self, boxes: Floats) -> Floats:
        in_fractions = self.conventions.box_format.endswith("n")
        return corners(boxes, "xyxyn", self.sizes) if in_fractions else boxes

    @cached_property
    def corners(self) -> Floats:
        return self._in_pixels(self._unscaled)

    @cached_property
    def empty(self) -> Flags:
        return np.asarray((self._unscaled[:, 2:] <= self._unscaled[:, :2]).any(axis=1))

    @cached_property
    def past_limits(self) -> Flags:
        if not self.conventions.limits:
            return np.zeros(len(self.objects), bool)
        least, most = self.conventions.limits
        near, far = self._unscaled[:, :2], self._unscaled[:, 2:]
        with np.errstate(invalid="ignore", over="ignore"):
            round_polygons = np.hstack([(near + far) / 2, far - near])
        values = np.where(self.objects.has_box[:, None], self.objects.boxes, round_polygons)
        return ((values < least) | (values > most)).any(axis=1) & self.well_formed & ~self.empty

    @cached_property
    def off_image(self) -> Flags:
        off = (self.corners[:, :2] >= self.sizes) | (self.corners[:, 2:] <= 0)
        return off.any(axis=1) & ~self.empty & ~self.past_limits

    @cached_property
    def has_point_outside(self) -> Flags:
        hulls = self._in_pixels(self._hulls_of(self.objects.points))
        passes = (hulls[:, :2] <= -_A_PIXEL) | (hulls[:, 2:] >= self.sizes + _A_PIXEL)
        return np.asarray(passes.any(axis=1) & ~np.isnan(self.pixels))

    @cached_property
    def past_last_pixel(self) -> Flags:
        return (self.last_pixel > self.pixels) & self.well_formed

    @cached_property
    def reach(self) -> Floats:
        """The pixels by which an otherwise sound object passes each of the four edges."""
        hulls = self._in_pixels(self.hulls)
        near = -np.fmin(self.corners[:, :2], hulls[:, :2])
        far = np.fmax(self.corners[:, 2:], hulls[:, 2:]) - self.sizes
        faulty = ~self.well_formed | self.empty | self.off_image | self.past_limits
        reach = np.nan_to_num(np.hstack([near, far]))
        reach[faulty | np.isnan(self.pixels)] = 0
        return reach

    @cached_property
    def overhanging(self) -> Flags:
        return np.asarray((self.reach >= _A_PIXEL).any(axis=1))

    @cached_property
    def measured(self) -> Flags:
        """Whether the object has a box or a polygon, and its image has a size."""
        return ~np.isnan(self.corners[:, 0]) & ~np.isnan(self.pixels)

    @cached_property
    def misfits(self) -> Flags:
        return (self.empty | self.past_limits | self.off_image | self.overhanging) & self.measured

    @cached_property
    def misfit_share(self) -> float:
        return float(self.misfits.sum() / max(self.measured.sum(), 1))

    @cached_property
    def run_misfit_share(self) -> float:
        known = ~np.isnan(self.last_pixel + self.pixels)
        misfits = (self.past_last_pixel | ~self.well_formed) & known
        return float(misfits.sum() / max(known.sum(), 1))

    def size_text(self, index: int) -> str:
        return "{:.0f}x{:.0f}".format(*self.sizes[index])
