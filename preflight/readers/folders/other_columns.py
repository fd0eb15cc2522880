"""What the columns of a folder's table hold, beside its files, classes and boxes."""

import re
from typing import NamedTuple

from preflight.infer.box_names import plain_name
from preflight.infer.columns import categories
from preflight.infer.label_columns import are_classes
from preflight.model.dataset import Dataset
from preflight.model.majority import mostly, spread
from preflight.model.table import SECOND_COLUMN, Table
from preflight.model.vocabulary import CAPTION_COLUMNS, id_likelihood, names_quantity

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
    has_unexplained: bool = False  # The table gave no labels, and has columns beside its files.


def find_other_columns(dataset: Dataset) -> OtherColumns:
    if dataset.samples.objects is not None:
        return OtherColumns()
    table, unexplained = dataset.table, _unexplained_columns(dataset)
    names = list(map(plain_name, table.columns))
    caption = next((names.index(name) for name in CAPTION_COLUMNS if name in names), None)
    value = None
    if len(unexplained) == 1:
        (only,) = unexplained
        cells = list(filter(None, table.column(only)[:_SNIFFED_ROWS]))
        if only != caption and mostly(bool(NUMBER.fullmatch(cell)) for cell in cells):
            value = only
        if caption is None and mostly(not _NO_TEXT.fullmatch(cell) for cell in cells):
            caption = only  # As the text on a picture is.
    if caption is not None and not mostly(map(bool, table.column(caption))):
        caption = None  # It holds remarks.
    may_be_places = dataset.samples.has_other_coordinates or _may_be_points(table, unexplained)
    if len(unexplained) > 1 and not may_be_places and _are_measurements(table, unexplained):
        return OtherColumns(caption, has_measurements=True)
    return OtherColumns(caption, value, has_unexplained=bool(unexplained))


def column_of_classes(dataset: Dataset) -> int | None:
    """The one column that is neither constant nor an id, if it holds classes."""
    if dataset.samples.objects is not None:
        return None
    table, unexplained = dataset.table, _unexplained_columns(dataset)
    telling = [index for index in unexplained if not _says_nothing(table, index)]
    return telling[0] if len(telling) == 1 and are_classes(categories(table, telling[0])) else None


def _says_nothing(table: Table, index: int) -> bool:
    cells = table.column(index)
    counts_rows = all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)
    return len(set(cells)) == 1 or counts_rows or id_likelihood(table.columns[index]) >= 2


def _may_be_points(table: Table, columns: list[int]) -> bool:
    """Whether two differ as px and py do or, without names, none is signed as angles are."""
    names = list(map(plain_name, table.columns))
    if SECOND_COLUMN not in names:
        return any("x" in name and name.replace("x", "y") in names for name in names)
    cells = (cell for index in columns for cell in spread(table.column(index), _SNIFFED_ROWS))
    return not any(cell.strip().startswith("-0.") for cell in cells)


def _are_measurements(table: Table, columns: list[int]) -> bool:
    """Whether one holds fractions or is named as a quantity, and none could be the classes."""
    has_quantity = False
    for index in columns:
        name, cells = table.columns[index], set(spread(table.column(index), _SNIFFED_ROWS)) - {""}
        are_numbers = bool(cells) and all(map(NUMBER.fullmatch, cells))
        if are_numbers and (names_quantity(name) or any(map(_FRACTION.search, cells))):
            has_quantity = True
        elif 1 < len(cells) <= _MOST_CLASSES and id_likelihood(name) <= 1:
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
