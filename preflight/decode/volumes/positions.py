"""Where the slices of a DICOM series lie, and what follows from that."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from preflight.decode.canvas import Pixels
from preflight.decode.dicom import named_stream, promises_pixels, sop_class
from preflight.message import Message
from preflight.storage.source import Source

_LONG_STEP, _SHORT_STEP = 1.5, 0.1  # Times the median.
_SAME_DIRECTION, _OTHER_DIRECTION = 0.01, 0.1
_MOST_STRAYS = 0.25  # With a greater share, the series is radial, or several stacks.
_SAME_PLACE = 1e-4  # Millimetres.
_TO_NIFTI_AXES = np.array([[-1], [-1], [1]])  # DICOM counts towards the left and the back.
# These hold pixels, but are not slices of the scan that they lie beside.
_DRAWN_ON_A_SCAN = {
    "RT Dose Storage",
    "Segmentation Storage",
    "Label Map Segmentation Storage",
    "Parametric Map Storage",
}


class SliceTags(NamedTuple):
    """The DICOM tags that place a slice. A tag that the file lacks is empty."""

    series: str = ""
    sop_class: str = ""
    is_image: bool = True
    number: tuple[float, ...] = ()
    position: tuple[float, ...] = ()
    directions: tuple[float, ...] = ()  # Along a row, then down a column.
    spacing: tuple[float, ...] = ()  # Between rows, then between columns.
    slope: tuple[float, ...] = ()
    intercept: tuple[float, ...] = ()
    thickness: tuple[float, ...] = ()
    frames: tuple[float, ...] = ()


_LENGTHS = {
    "InstanceNumber": 1,
    "ImagePositionPatient": 3,
    "ImageOrientationPatient": 6,
    "PixelSpacing": 2,
    "RescaleSlope": 1,
    "RescaleIntercept": 1,
    "SliceThickness": 1,
    "NumberOfFrames": 1,
}


def read_tags(source: Source) -> SliceTags:
    """Read a slice's tags. If that fails they are empty, and the decoder explains why later."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        import pydicom

        wanted: list[Any] = ["SeriesInstanceUID", "SOPClassUID", "Rows", *_LENGTHS]
        header = pydicom.dcmread(
            named_stream(source), stop_before_pixels=True, force=True, specific_tags=wanted
        )
        numbers = (_numbers(header, *each) for each in _LENGTHS.items())
        series = str(header.get("SeriesInstanceUID") or "")
        return SliceTags(series, sop_class(header), promises_pixels(header), *numbers)
    return SliceTags()


def only_slices(tags: dict[str, SliceTags]) -> dict[str, SliceTags]:
    """Drop reports, plans, contours, doses and segmentations, unless there is nothing else.

    A damaged slice may seem to hold no image too. But it has the class of the other slices, or
    its header does not read as far as its series.
    """
    classes = {each.sop_class for each in tags.values() if each.is_image}
    if classes - _DRAWN_ON_A_SCAN - {""}:
        classes -= _DRAWN_ON_A_SCAN
    return {
        name: each
        for name, each in tags.items()
        if not classes or each.sop_class in classes or not (each.series and each.sop_class)
    }


def _numbers(header: Any, keyword: str, length: int) -> tuple[float, ...]:
    with suppress(Exception):
        numbers = np.ravel(np.array(header.get(keyword), float))
        if len(numbers) == length and np.isfinite(numbers).all():
            return tuple(numbers.tolist())
    return ()


class SliceStack:
    """The files in order: along the slices' normal, or else by instance number, or as listed."""

    def __init__(self, tags: Mapping[str, SliceTags]) -> None:
        self._tags = tags
        self._depths = _depths(tags)
        numbered = sorted(tags, key=lambda name: tags[name].number)
        self.names = sorted(numbered, key=lambda name: self._depths.get(name, np.inf))

    def strays(self) -> Message | None:
        """A warning if a few slices are not parallel to the rest."""
        strays = self.names[len(self._depths) :]
        if not self._depths or not strays:
            return None
        more = f" In all, {len(strays):,} are not parallel." if len(strays) > 1 else ""
        return Message(
            f"{strays[0]} is not parallel to the other slices, as with a localizer, but a loader "
            f"stacks it too.{more}",
            remedy="Move such files out.",
        )

    def gap(self) -> Message | None:
        """A warning if the parallel slices are not evenly spaced."""
        steps = np.diff(sorted(self._depths.values()))
        if not len(steps) or (len(steps) > 1 and steps.max() < _SAME_PLACE):
            return None  # Slices that all lie at one place are a film.
        places = np.cumsum(np.append(0, steps >= _SAME_PLACE))
        phases = int(np.median(np.bincount(places)))
        if places[-1] and phases > 1:
            return Message(
                f"{phases:,} slices lie at the same place, all through the series, as with phases, "
                "echoes or copies.",
                remedy="Load them as separate volumes.",
            )
        usual = float(np.median(steps))
        is_short = steps < max(_SHORT_STEP * usual, _SAME_PLACE)
        is_long = (steps > _LONG_STEP * usual) & (usual >= _SAME_PLACE)
        odd = np.flatnonzero(is_short | is_long)
        if not len(odd):
            return None
        faults = odd[is_short[odd] | ~self._follow_thickness(steps)[odd]]
        at = faults[0] if len(faults) else odd[0]
        pair = f"{self.names[at]} and {self.names[at + 1]}"
        more = f" In all, {len(faults):,} steps are odd." if len(faults) > 1 else ""
        if is_short[at]:
            return Message(
                f"{pair} lie at the same place.{more}", remedy="Remove the repeated slice."
            )
        seen = f"{pair} lie {steps[at]:.4g} mm apart, while the usual step is {usual:.4g} mm"
        if len(faults):
            return Message(
                f"{seen}.{more}", remedy="Fetch what is missing, or resample by position."
            )
        return Message(
            f"{seen}, since the slices differ in thickness.",
            remedy="Load it resampled by position.",
        )

    def _follow_thickness(self, steps: Pixels) -> Pixels:
        """For each step, whether it is no longer than usual for slices that thick."""
        stated = np.array(
            [sum(self._tags[name].thickness) for name in self.names[: len(steps) + 1]]
        )
        shares = steps / np.maximum(stated[:-1], stated[1:]) if stated.min() > 0 else steps
        return np.asarray(shares <= _LONG_STEP * np.median(shares))

    def affine(self) -> Pixels | None:
        """The matrix from voxels to NIfTI's axes, or None unless the grid is regular."""
        first, last = self._tags[self.names[0]], self._tags[self.names[-1]]
        if len(self._depths) < 2 or not first.spacing or self.strays() or self.gap():
            return None
        along, down = np.reshape(first.directions, (2, 3))
        step = np.subtract(last.position, first.position) / (len(self.names) - 1)
        columns = (along * first.spacing[1], down * first.spacing[0], step, first.position)
        return np.column_stack(columns) * _TO_NIFTI_AXES if step.any() else None


def _depths(tags: Mapping[str, SliceTags]) -> dict[str, float]:
    """Each parallel slice's position along their normal.

    It is empty unless all slices have a position, and few lie across the rest.
    """
    if not all(each.position and each.directions for each in tags.values()):
        return {}
    directions = np.array([each.directions for each in tags.values()])
    normals = np.cross(directions[:, :3], directions[:, 3:])
    is_stray = np.abs(normals - np.median(normals, axis=0)).max(axis=1) > _OTHER_DIRECTION
    if is_stray.mean() > _MOST_STRAYS:
        return {}
    normals = normals[~is_stray]
    if np.ptp(normals, axis=0).max() > _SAME_DIRECTION or not normals.any():
        return {}
    return {name: float(normals[0] @ tags[name].position) for name in compress(tags, ~is_stray)}
