"""Keypoints, landmarks and corners in a table."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from preflight.infer.object_cells import is_blank, parse_number, parse_structure
from preflight.infer.object_columns import filled_cells
from preflight.model.majority import mostly
from preflight.model.objects import Floats
from preflight.model.table import Table, has_no_names
from preflight.model.vocabulary.words import word_set, words

_LIST_WORDS = word_set("keypoint landmark point joint corner")
_NO_PLACE_WORDS = word_set("size spacing scale res resolution dpi mpp step stride offset shift")
_X_IN_NAME = re.compile(r"(?<![a-z])x|x(?![a-z])")
_LARGEST_FRACTION = 1.5
_FEWEST_BARE_NUMBERS = 8  # Fewer may be a box, with a class and a score.
_HIDDEN = (-1, -1)
_NO_POINTS = (ValueError, TypeError, KeyError, OverflowError, RecursionError)


Point = tuple[float, float]


def point_columns(table: Table, free: list[int]) -> list[int]:
    """One column that lists the points, or those of x, y, x, y and so on."""
    if has_no_names(table.columns):
        return _bare_pairs(table, free)
    return _named_pairs(table, free) or _list_column(table, free)


def visible_points(table: Table, cells: Sequence[str]) -> list[Point] | None:
    """The cells are one row's, of those columns. None if they are not all numbers."""
    try:
        points = _in_list(cells[0]) if len(cells) == 1 else _in_cells(table, cells)
    except _NO_POINTS:
        return None
    if any(math.isinf(value) for point in points for value in point):
        return None
    return [point for point in points if point != _HIDDEN and not math.isnan(sum(point))]


def are_fractions(values: Floats) -> bool:
    return bool(np.quantile(values, 0.9, method="lower") <= _LARGEST_FRACTION)


def _named_pairs(table: Table, free: list[int]) -> list[int]:
    """Columns whose names differ as nose_x and nose_y do. With a z, they are places in space."""
    by_name = {table.columns[index].strip().lower(): index for index in free}
    columns = []
    for name, index in by_name.items():
        y_name, z_name = (_X_IN_NAME.sub(axis, name) for axis in "yz")
        is_pair = y_name != name and y_name in by_name and words(name).isdisjoint(_NO_PLACE_WORDS)
        if is_pair and _holds_numbers(table, index):
            if z_name in by_name:
                return []
            columns += [index, by_name[y_name]]
    return columns


def _bare_pairs(table: Table, free: list[int]) -> list[int]:
    if len(free) % 2 and not any(filled_cells(table, free[-1])):  # Each line ends in a comma.
        free = free[:-1]
    are_pairs = len(free) >= _FEWEST_BARE_NUMBERS and len(free) % 2 == 0
    return free if are_pairs and _holds_numbers(table, free[0]) else []


def _list_column(table: Table, free: list[int]) -> list[int]:
    for index in free:
        is_named = words(table.columns[index]) & _LIST_WORDS
        if is_named and mostly(map(is_list_of_points, filled_cells(table, index))):
            return [index]
    return []


def _holds_numbers(table: Table, index: int) -> bool:
    def is_number(cell: str) -> bool:
        try:
            return math.isfinite(parse_number(cell, table.has_decimal_commas))
        except ValueError:
            return False

    return not mostly(not is_number(cell) for cell in filled_cells(table, index))


def is_list_of_points(cell: str) -> bool:
    try:
        return bool(_in_list(cell))
    except _NO_POINTS:
        return False


def _in_cells(table: Table, cells: Sequence[str]) -> list[Point]:
    values = [
        math.nan if is_blank(cell) else parse_number(cell, table.has_decimal_commas)
        for cell in cells
    ]
    return list(zip(values[::2], values[1::2], strict=True))


def _in_list(cell: str) -> list[Point]:
    return [] if is_blank(cell) else list(_nested_points(parse_structure(cell.strip())))


def _nested_points(value: Any) -> Iterator[Point]:
    """A point is `[x, y]`, `[x, y, visible]` or a mapping. A longer list could be either."""
    if isinstance(value, dict):
        value = [value["x"], value["y"]] if "x" in value else list(value.values())
    if not isinstance(value, list | tuple):
        raise ValueError("no point")
    if all(isinstance(each, list | tuple | dict) for each in value):
        for each in value:
            yield from _nested_points(each)
    elif len(value) not in (2, 3):
        raise ValueError("no point")
    elif len(value) == 2 or value[2]:
        yield float(value[0]), float(value[1])
