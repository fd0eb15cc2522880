"""What the columns of a folder's table hold, beside its files, classes and boxes."""

import re
from typing import NamedTuple

from preflight.infer.box_names import plain_name
from preflight.infer.columns import categories
from preflight.infer.label_columns import are_classes, are_sentences
from preflight.model.dataset import Dataset
from preflight.model.majority import mostly, spread
from preflight.model.table import SECOND_COLUMN, Table
from preflight.model.vocabulary.columns import (
    CAPTION_COLUMNS,
    id_likelihood,
    is_bookkeeping,
    names_quantity,
)

NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*")

_SNIFFED_ROWS = 200
_MOST_CLASSES = 50
_FRACTION = re.compile(r"[.,]\d*[1-9]")
# Numbers, or records. Donut's records, which start with gt_parse, are the text that it learns.
_NO_TEXT = re.compile(r"[-+\d.,;eE\s()\[\]]+|\[?\s*\{\s*[\"'](?!gt_parse).*", re.DOTALL)


class OtherColumns(NamedTuple):
    caption: int | None = None
    value: int | None = None  # It gives each image one number.
    has_measurements: bool = False  # Several numbers, such as a steering angle and a speed.
    has_unexplained: bool = False  # The table gave no labels, and has columns that may be some.
    likely_classes: int | None = None  # The only one of those, if its few values repeat.


def find_other_columns(dataset: Dataset) -> OtherColumns:
    if dataset.samples.objects is not None:
        return OtherColumns()
    table, unexplained = dataset.table, _unexplained_columns(dataset)
    if len(unexplained) > 1:
        unexplained = [index for index in unexplained if not _says_nothing(table, index)]
        if len(unexplained) == 1 and are_classes(categories(table, unexplained[0])):
            (only,) = unexplained
            return OtherColumns(_caption(table, []), has_unexplained=True, likely_classes=only)
    caption = _caption(table, unexplained)
    may_be_places = dataset.samples.has_other_coordinates or _may_be_points(table, unexplained)
    if len(unexplained) > 1 and not may_be_places and _are_measurements(table, unexplained):
        return OtherColumns(caption, has_measurements=True)
    is_value = len(unexplained) == 1 and unexplained[0] != caption
    is_value = is_value and mostly(map(bool, map(NUMBER.fullmatch, _some(table, unexplained[0]))))
    value = unexplained[0] if is_value else None
    return OtherColumns(caption, value, has_unexplained=bool(unexplained))


def _some(table: Table, index: int) -> list[str]:
    return list(filter(None, spread(table.column(index), _SNIFFED_ROWS)))


def _caption(table: Table, unexplained: list[int]) -> int | None:
    """A column named like captions, a lone one of any text, or one of two that has sentences."""

    def holds_text(index: int) -> bool:
        cells = _some(table, index)
        is_text = mostly(not _NO_TEXT.fullmatch(cell) for cell in cells)
        return is_text and (
            len(unexplained) == 1 or (len(unexplained) == 2 and are_sentences(cells))
        )

    names = list(map(plain_name, table.columns))
    named = [names.index(name) for name in CAPTION_COLUMNS if name in names]
    caption = next(iter(named or filter(holds_text, unexplained)), None)
    holds_remarks = caption is not None and not mostly(map(bool, table.column(caption)))
    return None if holds_remarks else caption


def _says_nothing(table: Table, index: int) -> bool:
    """Whether it has one word for all rows, only tells them apart, or is for bookkeeping."""
    name, cells = table.columns[index], table.column(index)
    distinct = len(set(cells))
    is_constant = distinct == 1 and not _NO_TEXT.fullmatch(cells[0])
    counts_rows = any(cells == list(map(str, range(n, n + len(cells)))) for n in (0, 1))
    is_id = distinct == len(cells) and id_likelihood(name) >= 2
    return is_constant or counts_rows or is_id or is_bookkeeping(name)


def _may_be_points(table: Table, columns: list[int]) -> bool:
    """Whether two differ as px and py do or, without names, none is signed as angles are."""
    names = list(map(plain_name, table.columns))
    if SECOND_COLUMN not in names:
        return any("x" in name and name.replace("x", "y") in names for name in names)
    cells = (cell for index in columns for cell in _some(table, index))
    return not any(cell.strip().startswith("-0.") for cell in cells)


def _are_measurements(table: Table, columns: list[int]) -> bool:
    """Whether one holds a quantity, and none could be the classes."""
    has_quantity = False
    for index in columns:
        name, cells = table.columns[index], set(_some(table, index))
        if id_likelihood(name) >= 2:  # Such as a session's, which its rows share.
            continue
        are_many = len(cells) > _MOST_CLASSES
        are_numbers = bool(cells) and all(map(NUMBER.fullmatch, cells))
        if are_numbers and (are_many or names_quantity(name) or any(map(_FRACTION.search, cells))):
            has_quantity = True
        elif len(cells) > 1 and not are_many:
            return False
    return has_quantity


def _unexplained_columns(dataset: Dataset) -> list[int]:
    samples = dataset.samples
    if samples.labels:
        return []
    explained = {each.column for each in (samples.splits, samples.groups) if each}
    return [
        index
        for index, name in enumerate(dataset.table.columns)
        if index not in samples.path_columns and name not in explained and name.strip()
    ]
