"""Where objects lie on their images, in pixels, for the rules and for drawing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.objects import Floats, Integers, Objects, Ragged

FIRST_SIDEWAYS_ORIENTATION = 5
_MARK = 0.015 * np.array([[-1, 0], [0, -1], [1, 0], [0, 1]])  # A point is drawn as a diamond.
_BATCH_CHARACTERS = 1 << 16
_MOST_CHARACTERS = 12  # Of one packed count, which then fills 60 bits.


class Frames(NamedTuple):
    """Per row, the picture that its objects lie on."""

    sizes: Floats  # Width and height.
    turned: NDArray[np.bool_]  # It is the photo after its EXIF rotation, not as stored.


def is_sideways(records: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(records["orientation"] >= FIRST_SIDEWAYS_ORIENTATION)


def frames(objects: Objects, records: NDArray[Any]) -> Frames:
    """From the record of each row's image. A sideways photo may declare either size."""
    stored = np.stack([records["width"], records["height"]], axis=1).astype(float)
    sideways = is_sideways(records)
    turned = (records["orientation"] > 1) & objects.conventions.applies_exif
    if objects.turned_rows is not None:
        turned |= objects.turned_rows
    if objects.declared_sizes is not None:
        telling = sideways & (stored[:, 0] != stored[:, 1])
        turned |= telling & (objects.declared_sizes == stored[:, ::-1]).all(axis=1)
        turned &= ~(telling & (objects.declared_sizes == stored).all(axis=1))
    return Frames(np.where((turned & sideways)[:, None], stored[:, ::-1], stored), turned)


def is_finite(boxes: Floats) -> NDArray[np.bool_]:
    """Per box, in float32, as training will hold it."""
    return np.asarray((np.abs(boxes) <= np.finfo(np.float32).max).all(axis=1))


def corners(boxes: Floats, box_format: str, sizes: Floats) -> Floats:
    """Left, top, right and bottom in pixels, given the size of each box's image."""
    first, second = boxes[:, :2], boxes[:, 2:]
    with np.errstate(invalid="ignore", over="ignore"):
        if box_format.startswith("xywh"):
            second = first + second
        elif box_format.startswith("cxcywh"):
            first, second = first - second / 2, first + second / 2
        if box_format.endswith("n"):
            first, second = first * sizes, second * sizes
    return np.concatenate([first, second], axis=1)


def run_spans(runs: NDArray[Any], run_format: str) -> tuple[Integers, Integers]:
    """Where each run of the object's pixels starts and ends, from 0 and down the columns."""
    runs = runs[: len(runs) // 2 * 2]
    if run_format == "pairs":
        return runs[::2] - 1, runs[::2] - 1 + runs[1::2]
    edges = np.cumsum(runs)
    return edges[::2], edges[1::2]


def run_batches(objects: Objects) -> Iterator[Ragged]:
    """Every object's runs as numbers, of which only a few packed ones are unpacked at a time."""
    yield objects.runs
    owners, offsets, text = objects.packed
    firsts = np.flatnonzero(np.diff(offsets[:-1] // _BATCH_CHARACTERS, prepend=-1))
    for first, end in pairwise([*firsts.tolist(), len(owners)]):
        edges = offsets[first : end + 1]
        yield Ragged(
            owners[first:end], *unpack_counts(text[edges[0] : edges[-1]], edges - edges[0])
        )


def runs_of(objects: Objects, index: int) -> NDArray[Any] | None:
    unpacked = (
        unpack_counts(text, np.array([0, len(text)]))[1] for text in objects.packed.of(index)
    )
    return next(iter([*objects.runs.of(index), *unpacked]), None)


def unpack_counts(text: NDArray[Any], edges: Integers) -> tuple[Integers, Integers]:
    """COCO packs five bits to a character. Gives the lists' offsets, and all their counts."""
    codes = text - np.uint8(48)
    lasts = np.flatnonzero(codes < 32)
    widths = np.diff(lasts, prepend=-1)
    values = (codes[lasts].astype(np.int64) ^ 16) - 16  # The last five bits carry the sign.
    longer = np.flatnonzero(widths > 1)
    for back in range(1, min(widths.max(initial=0), _MOST_CHARACTERS)):
        values[longer] = values[longer] << 5 | codes[lasts[longer] - back] & 31
        longer = longer[widths[longer] > back + 1]
    offsets = np.searchsorted(lasts, edges)
    # From the fourth on, each count is written less the one two before it.
    is_whole = np.arange(len(values)) - np.repeat(offsets[:-1], np.diff(offsets)) < 3
    for own, starts in ((values[n::2], np.flatnonzero(is_whole[n::2])) for n in (0, 1)):
        if len(own):
            own[starts[1:]] -= np.add.reduceat(own, starts)[:-1]
            np.cumsum(own, out=own)
    return offsets, values


@dataclass(frozen=True)
class Outline:
    """One object in its frame's pixels. A faulty one may lie anywhere, but is finite."""

    index: int  # Into Objects, as a finding's "object" is.
    name: str  # Of its class; may be empty.
    crowd: bool
    box: tuple[float, float, float, float] | None  # Left, top, right, bottom.
    polygons: list[Floats]  # Points as rows of x and y.
    spans: tuple[Integers, Integers] | None
    frame: tuple[int, int]

    def mask(self, width: int, height: int) -> NDArray[np.bool_] | None:
        """Its runs, decoded straight at this size, so that a slide costs no more than a photo."""
        if self.spans is None:
            return None
        xs = ((np.arange(width) + 0.5) * self.frame[0] / width).astype(np.int64)
        ys = ((np.arange(height) + 0.5) * self.frame[1] / height).astype(np.int64)
        pixels = xs * self.frame[1] + ys[:, None]
        begun, ended = (np.searchsorted(np.sort(edge), pixels, "right") for edge in self.spans)
        return np.asarray(begun > ended)


def outlines(objects: Objects, indices: Integers, width: int, height: int) -> list[Outline]:
    """These objects on a frame of this size; see `frames`."""
    conventions = objects.conventions
    size = np.array([width, height], float)
    scale = size if conventions.box_format.endswith("n") else 1.0
    boxes = corners(objects.boxes[indices], conventions.box_format, size)
    are_finite = np.asarray(np.isfinite(boxes).all(axis=1))
    has_runs = len(objects.runs.owners) or len(objects.packed.owners)
    all_polygons = _finite_polygons(objects.polygons.of_each(indices), scale)
    if len(objects.points.owners):
        all_points = _finite_polygons(objects.points.of_each(indices), scale)
        for polygons, points in zip(all_polygons, all_points, strict=True):
            polygons += [point + _MARK * size.max() for point in chain.from_iterable(points)]
    found = []
    for index, box, has_box, polygons in zip(
        indices.tolist(), boxes.tolist(), are_finite, all_polygons, strict=True
    ):
        runs = runs_of(objects, index) if has_runs else None
        outline = Outline(
            index,
            objects.class_name(index),
            bool(objects.crowd[index]),
            tuple(box) if has_box else None,
            polygons,
            None if runs is None else run_spans(runs, conventions.run_format),
            (width, height),
        )
        found.append(outline)
    return found


def _finite_polygons(
    by_object: list[list[NDArray[Any]]], scale: Floats | float
) -> list[list[Floats]]:
    """For each object, its polygons as scaled points, but for those with a NaN or an infinity."""
    every_value = np.concatenate([np.empty(0), *chain.from_iterable(by_object)])
    are_all_finite = np.isfinite(every_value).all()
    return [
        [
            np.multiply(values[: len(values) // 2 * 2].reshape(-1, 2), scale, dtype=float)
            for values in own
            if len(values) > 1 and (are_all_finite or np.isfinite(values).all())
        ]
        for own in by_object
    ]
