"""Labels that no column's name gives away: one-hot columns, and the second of two columns."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from preflight.errors import PreflightError
from preflight.infer.label_cells import split_labels
from preflight.infer.object_columns import spell_columns
from preflight.message import Message, Option
from preflight.model.issues import Issue
from preflight.model.labelling import whole_number
from preflight.model.majority import SNIFFED_ROWS, mostly, over_half
from preflight.model.samples import Categories
from preflight.model.table import SECOND_COLUMN, Table, column_index
from preflight.model.vocabulary.columns import names_quantity
from preflight.model.vocabulary.files import names_file
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import words
from preflight.model.wording import quoted, shorten

_NO, _YES, _BLANK, _ODD = range(4)
_MARKS = {
    **dict.fromkeys(["0", "0.0", "0,0", "-1", "-1.0", "false"], _NO),
    **dict.fromkeys(["1", "1.0", "1,0", "true"], _YES),
    **dict.fromkeys(["", "nan", "na"], _BLANK),
}
_NO_TAG = "(none)"
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_NO_CLASS_WORDS = frozenset(["width", "height", "size", "caption", "text", "prompt"])
_LONGEST_LABEL = 200
_SENTENCE_WORDS = 5
_FEW_NUMBERS = 10
# A part of a set may skip many ids. Numbers that skip more are readings, as of a meter.
_IMAGENET_IDS, _SPARSEST_IDS = 1000, 100


def named_flag_columns(table: Table, typed: str) -> tuple[int, ...]:
    """The columns of `--label a,b,c`. None if it names a single column."""
    if "," not in typed or column_index(table.columns, typed) is not None:
        return ()
    names = [name for name in typed.split(",") if name.strip()]
    columns = tuple(dict.fromkeys(map(table.find_column, names)))
    flags = _holding_flags(table, columns)
    for index in columns:
        if index not in flags:
            raise PreflightError(
                Option("label"),
                " takes several columns only if each holds 0 or 1, and "
                f"{quoted([table.columns[index]])} does not.",
                remedy="Name one column of classes, or only the columns of 0 and 1.",
            )
    return columns


def find_flag_columns(table: Table, free: Sequence[int]) -> tuple[int, ...]:
    """A few flags among many other columns describe the picture, and are not its classes."""
    flags = _holding_flags(table, free) if len(free) > 1 else ()
    return flags if len(flags) > 1 and over_half(len(flags), len(free)) else ()


def _holding_flags(table: Table, columns: Sequence[int]) -> tuple[int, ...]:
    rows = list(table.cells(np.arange(0, len(table), len(table) // SNIFFED_ROWS + 1)))

    def holds_flags(index: int) -> bool:
        marks = [_mark(row[index]) for row in rows]
        return 20 * marks.count(_ODD) <= len(marks) - marks.count(_BLANK)

    return tuple(filter(holds_flags, columns))


def _mark(cell: str) -> int:
    return _MARKS.get(cell.strip().lower(), _ODD)


def read_flags(table: Table, columns: tuple[int, ...]) -> tuple[Categories, list[Issue]]:
    """Each column is a class. A row of zeros has a label all the same: it shows none of them."""
    marks = np.empty((len(table), len(columns)), np.uint8)
    for row, cells in enumerate(table.cells(np.arange(len(table)))):
        marks[row] = [_mark(cells[index]) for index in columns]
    classes = [table.columns[index].strip() or f"col{index + 1}" for index in columns]
    numbers: dict[bytes, int] = {}
    parts: list[tuple[str, ...]] = []
    codes = np.full(len(table), -1, np.int32)
    is_set = marks == _YES
    for row in np.flatnonzero((marks != _BLANK).any(axis=1)).tolist():
        codes[row] = numbers.setdefault(is_set[row].tobytes(), len(numbers))
        if len(numbers) > len(parts):
            parts.append(tuple(classes[place] for place in np.flatnonzero(is_set[row])))
    names = ["|".join(tags) or _NO_TAG for tags in parts]
    labels = Categories(spell_columns(table, columns), names, codes, parts, are_flags=True)
    return labels, list(_odd_flags(table, columns, marks == _ODD))


def _odd_flags(
    table: Table, columns: tuple[int, ...], is_odd: NDArray[np.bool_]
) -> Iterator[Issue]:
    rows = np.flatnonzero(is_odd.any(axis=1))
    for row, cells in zip(rows.tolist(), table.cells(rows), strict=True):
        index = columns[int(is_odd[row].argmax())]
        message = Message(
            f"The column {quoted([table.columns[index]])} holds '{shorten(cells[index])}', "
            "where other rows have 0 or 1.",
            remedy="Correct it.",
        )
        yield Issue("odd-label", message, row)


def is_one_hot(labels: Categories) -> bool:
    return len(labels.names) > 1 and all(len(tags) == 1 for tags in labels.parts or ())


def are_classes(values: Categories) -> bool:
    """Whether a column holds classes, and not measurements, captions, run lengths or splits."""
    names = values.names
    if not names or names_quantity(values.column) or words(values.column) & _NO_CLASS_WORDS:
        return False
    if max(map(len, names)) > _LONGEST_LABEL or all(map(split_of, names)):
        return False
    if mostly(names_file(name) or "://" in name for name in names):
        return False
    # Without a header, `path number` is the usual list of classes, however few rows each has.
    numbers = [number for number in map(whole_number, names) if number is not None]
    is_list = values.column == SECOND_COLUMN and len(numbers) == len(names)
    if is_list and _may_be_ids(numbers):
        return True
    parts = split_labels(names, ())
    classes = list({tag for tags in parts for tag in tags}) if parts else names
    repeat = 3 * len(classes) <= 2 * int((values.codes >= 0).sum())
    if not classes or not repeat:
        return False
    if mostly(bool(_NUMBER.fullmatch(name)) for name in classes):
        return _are_class_numbers([name for name in classes if _NUMBER.fullmatch(name)])
    return not are_sentences(classes)


def are_sentences(cells: Sequence[str]) -> bool:
    return mostly(len(cell.split()) >= _SENTENCE_WORDS for cell in cells)


def _may_be_ids(numbers: list[int]) -> bool:
    """-1 often stands for no class. Lower numbers are angles or offsets."""
    return min(numbers) >= -1 and max(numbers) <= max(_IMAGENET_IDS, _SPARSEST_IDS * len(numbers))


def _are_class_numbers(names: list[str]) -> bool:
    """Classes are few, or are counted from 0 or 1 with few gaps. Ages and prices are not."""
    numbers = [number for number in map(whole_number, names) if number is not None]
    if len(numbers) < len(names) or min(numbers) < -1:
        return False
    return len(numbers) <= _FEW_NUMBERS or (min(numbers) <= 1 and max(numbers) < 2 * len(numbers))
