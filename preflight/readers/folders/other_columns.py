"""What the columns of a folder's table hold, beside its files, classes and boxes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preflight.infer.box_names import plain_name
from preflight.infer.columns import categories
from preflight.infer.label_columns import are_classes, are_sentences
from preflight.infer.table_points import point_columns
from preflight.model.dataset import Dataset
from preflight.model.majority import SNIFFED_ROWS, mostly, over_half, spread
from preflight.model.table import Table, has_no_names
from preflight.model.vocabulary.columns import (
    CAPTION_COLUMNS,
    id_likelihood,
    is_bookkeeping,
    names_quantity,
)
from preflight.model.vocabulary.files import names_file

NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*")

_MOST_CLASSES = 50
_BOX_NUMBERS = 4
_FIRST_CLASS_IDS = frozenset(["0", "1"])
_MOST_TRIED_COLUMNS = 12  # Each is read whole, to see whether it holds classes.
_FRACTION = re.compile(r"[.,]\d*[1-9]")
# Numbers, or records. Donut's records, which start with gt_parse, are the text that it learns.
_NO_TEXT = re.compile(r"[-+\d.,;eE\s()\[\]]+|\[?\s*\{\s*[\"'](?!gt_parse).*", re.DOTALL)


class Points(NamedTuple):
    columns: Sequence[int]
    are_fractions: bool  # Of the image's sides. Otherwise they are pixels.


class OtherColumns(NamedTuple):
    caption: int | None = None
    points: Points | None = None
    values: Sequence[int] = ()  # Numbers, such as an age, or a steering angle and a speed.
    unexplained: Sequence[int] = ()  # The table gave no labels, and these may be some.
    like_classes: Sequence[int] = ()  # Those of them whose few values repeat.
    may_be_credits: bool = False  # All of them are like authors, dates, links and files.

    @property
    def value(self) -> int | None:
        """The column that gives each image its one number."""
        return self.values[0] if len(self.values) == 1 and not self.points else None


class _Column(NamedTuple):
    position: int
    name: str
    rows: list[int]  # Some, evenly spaced.
    cells: Sequence[str]  # Of those rows.

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @property
    def holds_numbers(self) -> bool:
        return mostly(map(bool, map(NUMBER.fullmatch, self.filled)))


def find_other_columns(dataset: Dataset, points: Points | None = None) -> OtherColumns:
    if dataset.samples.objects is not None:
        return OtherColumns()
    table, taken = dataset.table, points.columns if points else ()
    columns = [column for column in _unexplained_columns(dataset) if column.position not in taken]
    may_be_credits = False
    if len(columns) > 1 or (columns and points):
        columns = [column for column in columns if not _says_nothing(table, column)]
        telling = [column for column in columns if not is_bookkeeping(column.name)]
        columns, may_be_credits = telling or columns, not telling
    positions = [column.position for column in columns]
    if columns and all(mostly(map(names_file, column.filled)) for column in columns):
        return OtherColumns(_caption(table, []), points, unexplained=positions, may_be_credits=True)
    is_one_of_classes = len(columns) == 1 and bool(_like_classes(table, positions))
    caption = _caption(table, [] if is_one_of_classes else columns)
    values = [each.position for each in columns if each.holds_numbers and each.position != caption]
    if points and values == positions:  # Such as a circle's radius.
        are_explained = True
    elif len(columns) == 1:
        are_explained = bool(values) and not is_one_of_classes
    else:
        are_explained = _are_measurements(table, columns) and not _may_be_places(dataset, columns)
    if are_explained:
        return OtherColumns(caption, points, values, may_be_credits=may_be_credits)
    like_classes = positions if is_one_of_classes else _like_classes(table, positions)
    return OtherColumns(caption, points, (), positions, like_classes, may_be_credits)


def free_columns(dataset: Dataset) -> list[int]:
    """Those that give neither a file nor its size."""
    taken = {*dataset.samples.path_columns, *(dataset.samples.size_columns or ())}
    return [index for index in range(len(dataset.table.columns)) if index not in taken]


def _like_classes(table: Table, positions: list[int]) -> list[int]:
    tried = positions[:_MOST_TRIED_COLUMNS]
    return [index for index in tried if are_classes(categories(table, index))]


def _caption(table: Table, columns: list[_Column]) -> int | None:
    """A column named like captions, a lone one of any text, or one of two that has sentences."""
    names = list(map(plain_name, table.columns))
    found = [names.index(name) for name in CAPTION_COLUMNS if name in names]
    for column in columns if len(columns) <= 2 else ():
        is_text = mostly(not _NO_TEXT.fullmatch(cell) for cell in column.filled)
        if is_text and (len(columns) == 1 or are_sentences(column.filled)):
            found.append(column.position)
    # One that is mostly blank holds remarks.
    return found[0] if found and mostly(map(bool, table.column(found[0]))) else None


def _says_nothing(table: Table, column: _Column) -> bool:
    """Whether it has one word for all rows, or only tells them apart."""
    cells, distinct = list(column.cells), len(set(column.cells))
    is_constant = distinct == 1 and not _NO_TEXT.fullmatch(cells[0])
    counts_rows = any(cells == [str(row + first) for row in column.rows] for first in (0, 1))
    is_id = distinct == len(cells) and id_likelihood(column.name) >= 2
    if is_constant or is_id:  # The sample may miss a rare class, or every other row.
        return len(set(table.column(column.position))) in (1, len(table))
    return counts_rows


def _may_be_places(dataset: Dataset, columns: list[_Column]) -> bool:
    """Whether they are named so. Without names, four numbers may be a box, and more a shape.

    But none lies between -1 and 0, as steering angles do: -1 itself stands for a hidden point.
    """
    table = dataset.table
    if not has_no_names(table.columns):
        coordinates = point_columns(table, [column.position for column in columns])
        # Beside a speed and a steering angle, one x and y, or any with a z, are the vehicle's.
        is_log = len(coordinates) <= 2 and sum(names_quantity(each.name) for each in columns) > 1
        return not is_log and (dataset.samples.has_other_coordinates or bool(coordinates))
    cells = [cell.strip() for each in columns for cell in each.filled]
    numbers = len(columns) * (1 + any("," in cell for cell in cells))  # 3,4 may be two.
    return numbers >= _BOX_NUMBERS and not any(cell.startswith("-0.") for cell in cells)


def _are_measurements(table: Table, columns: list[_Column]) -> bool:
    """Whether one holds a quantity, and none could be the classes."""
    has_quantity = False
    for column in columns:
        if id_likelihood(column.name) >= 2:  # Such as a session's, which its rows share.
            continue
        values = set(column.filled)
        are_many = len(values) > _MOST_CLASSES and over_half(len(values), len(column.cells))
        has_fractions = any(map(_FRACTION.search, values))
        are_numbers = bool(values) and all(map(NUMBER.fullmatch, values))
        if has_no_names(table.columns):
            is_no_class = _FIRST_CLASS_IDS.isdisjoint(map(str.strip, values))
        else:
            is_no_class = names_quantity(column.name)
        if are_numbers and (are_many or has_fractions or is_no_class):
            has_quantity = True
        elif len(values) > 1 and not are_many:
            return False
    return has_quantity


def _unexplained_columns(dataset: Dataset) -> list[_Column]:
    table, samples = dataset.table, dataset.samples
    if samples.labels:
        return []
    explained = {each.column for each in (samples.splits, samples.groups) if each}
    free = set(free_columns(dataset))
    rows = spread(range(len(table)), SNIFFED_ROWS)
    cells = zip(*table.cells(np.array(rows)), strict=True)
    return [
        _Column(index, name, rows, own)
        for index, (name, own) in enumerate(zip(table.columns, cells, strict=False))
        if index in free and name not in explained and name.strip()
    ]
