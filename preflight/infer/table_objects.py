"""The boxes and run-length masks in a table's cells, as objects."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat, zip_longest
from typing import NamedTuple

import numpy as np

from preflight.infer.object_cells import (
    CellBox,
    Runs,
    is_blank,
    is_packed,
    parse_boxes,
    parse_number,
    parse_runs,
)
from preflight.infer.object_columns import ObjectColumns, filled_cells, spell_columns
from preflight.message import Option
from preflight.model.geometry import is_finite
from preflight.model.majority import mostly
from preflight.model.objects import Conventions, Floats, Guesses, ObjectList, Objects
from preflight.model.samples import Categories
from preflight.model.settings import Settings
from preflight.model.table import Table
from preflight.model.wording import quoted, shorten

_UNREAD = CellBox(None)
_LARGEST_RUN = 1 << 53


class _BadCells(NamedTuple):
    """The cells of an object that do not parse."""

    object: int
    columns: tuple[int, ...]
    expected: str  # Completes "which is not".


def read_objects(
    table: Table, columns: ObjectColumns, labels: Categories | None, settings: Settings
) -> Objects:
    """Read the objects. A format that the names leave open is settled later, by image sizes."""
    packed = columns.runs is not None and mostly(map(is_packed, filled_cells(table, columns.runs)))
    coco = settings.rle_format == "coco" if settings.rle_format else packed
    found, formats = ObjectList(), columns.box_formats
    unread: dict[int, list[_BadCells]] = {}
    cells = zip(
        range(len(table)),
        _boxes(table, columns.boxes),
        _runs(table, columns.runs, coco),
        _labels(labels),
        strict=False,
    )
    for row, boxes, masks, names in cells:
        count = max(len(boxes), len(masks))
        if len(names) != count:
            names = names * count if len(names) == 1 else ()
        for box, runs, name in zip_longest(boxes, masks, names):
            box = box or CellBox([])
            formats = formats or box.formats
            index = found.add(row, box.label or name, box.values or None, runs=runs or None)
            if box.values is None:
                bad = _BadCells(index, columns.boxes, "a box of four numbers")
                unread.setdefault(row, []).append(bad)
            elif runs == [] and columns.runs is not None:
                bad = _BadCells(index, (columns.runs,), "run lengths")
                unread.setdefault(row, []).append(bad)
    _report_bad_cells(table, unread, found)

    objects = found.finish(Conventions())
    box_formats = () if settings.box_format else _box_formats(formats, objects.boxes)
    run_formats: tuple[str, ...] = ()
    if columns.runs is not None and not settings.rle_format:
        # COCO wins a tie, since counts that fill the image exactly are no chance.
        as_numbers = ("pairs",) if objects.runs.look_like_pairs() else ("coco", "relative")
        run_formats = ("coco",) if packed else as_numbers
    box_format = settings.box_format or box_formats[0]
    run_format = settings.rle_format or (run_formats[0] if run_formats else "pairs")
    conventions = Conventions(box_format, run_format)
    guesses = Guesses(
        box_formats,
        run_formats,
        "" if columns.surely_boxes else spell_columns(table, columns.boxes),
        list(_inferred(table, columns, settings)),
    )
    return replace(objects, conventions=conventions, guesses=guesses)


def _report_bad_cells(table: Table, by_row: dict[int, list[_BadCells]], found: ObjectList) -> None:
    records = table.cells(np.array(list(by_row), int))
    for row, record in zip(by_row, records, strict=True):
        place = f"Row {row}" if table.lines is None else f"Line {table.lines[row]}"
        for bad in by_row[row]:
            text = quoted([shorten(",".join(record[column] for column in bad.columns))])
            message = f"{place} has {text}, which is not {bad.expected}."
            found.add_issue("bad-annotation", message, row, bad.object)


def _boxes(table: Table, columns: tuple[int, ...]) -> Iterator[list[CellBox]]:
    if not columns:
        yield from repeat([])
    for cells in zip(*map(table.column, columns), strict=True):
        if all(map(is_blank, cells)):
            yield []
            continue
        try:
            if len(cells) == 1:
                yield parse_boxes(cells[0])
            else:
                yield [CellBox([parse_number(cell, table.has_decimal_commas) for cell in cells])]
        except ValueError:
            yield [_UNREAD]


def _runs(table: Table, column: int | None, coco: bool) -> Iterator[list[Runs]]:
    """Yield each row's masks. An empty list of numbers stands for a mask that does not parse."""
    for cell in repeat("") if column is None else table.column(column):
        try:
            masks = parse_runs(cell, coco) if cell else []
        except ValueError:
            masks = [[]]
        yield [
            runs if runs and -_LARGEST_RUN < min(runs) <= max(runs) < _LARGEST_RUN else []
            for runs in masks
        ]


def _labels(labels: Categories | None) -> Iterator[tuple[str, ...]]:
    if labels is None:
        return repeat(())
    parts = [*(labels.parts or ((name,) for name in labels.names)), ()]
    return map(parts.__getitem__, labels.codes.tolist())


def _box_formats(named: tuple[str, ...], boxes: Floats) -> tuple[str, ...]:
    boxes = boxes[is_finite(boxes) & boxes.any(axis=1)]
    if len(boxes) and np.median(boxes.max(axis=1)) <= 1.5 and (boxes % 1).any():
        return tuple(f"{each}n" for each in named or ("xyxy", "cxcywh", "xywh"))
    return named or ("xyxy", "xywh", "cxcywh")


def _inferred(table: Table, columns: ObjectColumns, settings: Settings) -> Iterator[Option]:
    if columns.runs is not None and not settings.rle:
        yield Option("rle", spell_columns(table, (columns.runs,)))
    if columns.boxes and not settings.boxes:
        yield Option("boxes", spell_columns(table, columns.boxes))
