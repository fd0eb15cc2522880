"""Boxes, polygons, points and run-length masks, in one table of arrays for every format.

A reader gives each object to an ObjectList as the file writes it, faulty ones too, and puts what
`finish` returns into Samples.objects. The rules then find, with no help from the reader: numbers
that are not finite, polygons and runs with a wrong count of numbers, empty boxes, whatever lies
outside or overhangs, unknown and odd classes, repeated objects and wrong declared sizes.
What only the reader can see, it hands over with `add_issue`.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.message import Option, Text
from preflight.model.issues import NO_OBJECT, NO_ROW, Issue

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]

NO_CLASS = -1
_NO_BOX = (np.nan,) * 4
_PACKED = re.compile(r"[0-o]*(?<![P-o])")  # From P on, a character says that another follows.


def packed_counts(text: str) -> bytes:
    """COCO's packed run lengths, as ObjectList takes them, or ValueError."""
    if not _PACKED.fullmatch(text):
        raise ValueError("not packed counts")
    return text.encode()


@dataclass(frozen=True)
class Conventions:
    """How a format writes its objects, and what its usual loader does with them."""

    box_format: str = "xyxy"  # With "n" at its end, polygons are in fractions too.
    run_format: str = "coco"
    name: str = ""  # COCO, YOLO or VOC; empty for a table, whose reading flags can change.
    applies_exif: bool = False  # The loader turns the photo before it lays the objects on it.
    trusts_size: bool = False  # So a wrong declared size is an error.
    limits: tuple[float, float] | None = None  # Of a box's four values as written.
    keypoints: tuple[int, int] = (0, 0)  # YOLO's kpt_shape.


@dataclass(frozen=True)
class Guesses:
    """What was inferred about a table's objects. The other formats leave nothing open."""

    # Those that the values must choose from; empty where the user stated one.
    box_formats: tuple[str, ...] = ()
    run_formats: tuple[str, ...] = ()
    maybe_no_boxes: str = ""  # Inferred columns whose names mean other things too.
    inferred: Sequence[Option] = ()  # They reproduce the reading.
    doubts: Mapping[str, Text] = field(default_factory=dict)  # Why a "box" or a "run" only warns.
    # Despite a doubt, these objects are faulty under every reading.
    surely_faulty: NDArray[np.bool_] | None = None


class Ragged(NamedTuple):
    """Lists of numbers. List i is values[offsets[i]:offsets[i + 1]], of the object owners[i]."""

    owners: Integers  # Ascending.
    offsets: Integers
    values: NDArray[np.number]

    def of(self, owner: int) -> list[NDArray[np.number]]:
        return self.of_each(np.array([owner]))[0]

    def of_each(self, owners: Integers) -> list[list[NDArray[np.number]]]:
        # With keys of another type, numpy would convert all the owners for each search.
        keys, values, offsets = owners.astype(self.owners.dtype), self.values, self.offsets
        firsts, ends = (self.owners.searchsorted(each).tolist() for each in (keys, keys + 1))
        return [
            [values[offsets[n] : offsets[n + 1]] for n in range(first, end)]
            for first, end in zip(firsts, ends, strict=True)
        ]

    def look_like_pairs(self) -> bool:
        """Whether most runs end before the next one starts, if read as start and length."""
        lists = np.split(self.values, self.offsets[1:-1][:1000])[:1000]
        pairs = [each[: len(each) // 2 * 2].reshape(-1, 2) for each in lists]
        rises = np.concatenate([each[:-1].sum(axis=1) <= each[1:, 0] for each in pairs])
        return bool(rises.sum() >= 0.8 * len(rises))


@dataclass(frozen=True)
class Objects:
    """The arrays have one entry for each object, in the order of reading."""

    conventions: Conventions
    rows: Integers  # In any order; NO_ROW for an orphan, which is counted and never kept.
    classes: Integers  # An index into written_classes, or NO_CLASS.
    written_classes: list[str]
    boxes: Floats  # Four values as written, in the order of the box format.
    has_box: NDArray[np.bool_]
    crowd: NDArray[np.bool_]
    polygons: Ragged  # x, y, x, y, ...
    runs: Ragged  # As written in the run format; one list at most for an object.
    packed: Ragged  # In place of runs, COCO's packed text, which unpacked is 8 times as large.
    points: Ragged  # x, y, x, y, ... of those that are visible, in the polygons' units.
    ids: Sequence[object] | None = None  # Without them, an object is known by its position.
    declared_classes: Mapping[str, str] | None = None  # What may be written, and its name.
    declared_sizes: Floats | None = None  # Per row, width and height; NaN where none is stated.
    issues: Sequence[Issue] = ()  # What only the reader can see.
    notes: Sequence[Text] = ()  # For the summary, from a reader that runs after the others.
    guesses: Guesses = field(default_factory=Guesses)
    turned_rows: NDArray[np.bool_] | None = None  # Whose boxes fit only after the EXIF rotation.

    rigid: Set[int] = frozenset()  # Those that have no clipped form, such as ellipses.

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def class_names(self) -> list[str]:
        """For people to read, in step with written_classes. Names may repeat."""
        return [(self.declared_classes or {}).get(text, text) for text in self.written_classes]

    @cached_property
    def _by_row(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.rows, kind="stable")
        return order, self.rows[order]

    @cached_property
    def positions(self) -> Integers:
        """Each object's place among those of its row, from 0."""
        order, rows = self._by_row
        positions = np.empty(len(self), np.int64)
        positions[order] = np.arange(len(self)) - np.searchsorted(rows, rows)
        return positions

    def renumbered(self, new_rows: Integers, old_rows: Integers) -> Objects:
        """The same objects in a table with other rows. Each array maps the other table's rows."""
        new_rows = np.append(new_rows, [NO_ROW])  # The last place takes NO_ROW.
        sizes, turned = self.declared_sizes, self.turned_rows
        return replace(
            self,
            rows=new_rows[self.rows],
            issues=[issue._replace(row=int(new_rows[issue.row])) for issue in self.issues],
            declared_sizes=None if sizes is None else sizes[old_rows],
            turned_rows=None if turned is None else turned[old_rows],
        )

    def of_row(self, row: int) -> Integers:
        order, rows = self._by_row
        first, end = np.searchsorted(rows, np.array([row, row + 1], rows.dtype))
        return order[first:end]

    def id_text(self, index: int) -> str:
        return str(self.positions[index] if self.ids is None else self.ids[index])

    def class_name(self, index: int) -> str:
        code = self.classes[index]
        return "" if code == NO_CLASS else self.class_names[code]


class _RaggedList:
    def __init__(self, typecode: str) -> None:
        self._owners, self._offsets, self._values = array("i"), array("q", [0]), array(typecode)

    def add(self, owner: int, values: array[Any]) -> None:
        self._values.extend(values)
        self._owners.append(owner)
        self._offsets.append(len(self._values))

    def finish(self) -> Ragged:
        return Ragged(np.asarray(self._owners), np.asarray(self._offsets), np.asarray(self._values))


class ObjectList:
    """Collects objects in packed arrays, so that millions cost no Python object each."""

    def __init__(self) -> None:
        self.issues: list[Issue] = []
        self._rows, self._classes, self._boxes = array("i"), array("i"), array("d")
        self._has_box, self._crowd = array("b"), array("b")
        self._polygons, self._runs = _RaggedList("f"), _RaggedList("q")
        self._packed, self._points = _RaggedList("B"), _RaggedList("f")
        self._codes: dict[str, int] = {}
        self._rigid: set[int] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def add(
        self,
        row: int,
        label: str | None = None,
        box: Sequence[float] | None = None,
        polygons: Iterable[Sequence[float]] = (),
        runs: Sequence[int] | bytes | None = None,
        crowd: bool = False,
        is_rigid: bool = False,
        points: Sequence[float] = (),
    ) -> int:
        """Add an object, and return its index. The label is the class as written: an id or a name.

        What is not numbers, or a box of other than four, raises TypeError, ValueError or
        OverflowError and adds nothing. Add that object without it then, and a bad-annotation issue.
        """
        corners = array("d", _NO_BOX if box is None else box)
        if len(corners) != 4:
            raise ValueError(f"a box has 4 values, not {len(corners)}")
        outlines = [array("f", polygon) for polygon in polygons]
        index, codes = len(self._rows), self._codes
        if isinstance(runs, bytes):
            self._packed.add(index, array("B", runs))
        elif runs is not None:
            self._runs.add(index, array("q", runs))
        if points:
            self._points.add(index, array("f", points))
        for outline in outlines:
            self._polygons.add(index, outline)
        self._rows.append(row)
        self._classes.append(NO_CLASS if label is None else codes.setdefault(label, len(codes)))
        self._boxes.extend(corners)
        self._has_box.append(box is not None)
        self._crowd.append(crowd)
        if is_rigid:
            self._rigid.add(index)
        return index

    def add_issue(
        self, rule: str, message: Text, row: int = NO_ROW, object: int = NO_OBJECT
    ) -> None:
        self.issues.append(Issue(rule, message, row, object, role="" if row == NO_ROW else "image"))

    def finish(
        self,
        conventions: Conventions,
        *,
        rows: Integers | None = None,
        ids: Sequence[object] | None = None,
        declared_classes: Mapping[str, str] | None = None,
        declared_sizes: Floats | None = None,
    ) -> Objects:
        """`rows` replaces those given to `add`, for a file that lists its images last."""
        return Objects(
            conventions,
            np.asarray(self._rows) if rows is None else rows,
            np.asarray(self._classes),
            list(self._codes),
            np.asarray(self._boxes).reshape(-1, 4),
            np.asarray(self._has_box).view(bool),
            np.asarray(self._crowd).view(bool),
            self._polygons.finish(),
            self._runs.finish(),
            self._packed.finish(),
            self._points.finish(),
            ids,
            declared_classes,
            declared_sizes,
            self.issues,
            rigid=self._rigid,
        )
