"""Which columns of a table hold boxes and run-length masks."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.box_names import find_box, plain_name
from preflight.infer.object_cells import (
    LABEL_STUDIO_KEY,
    is_blank,
    is_box_list,
    is_packed,
    parse_boxes,
    parse_number,
    parse_runs,
)
from preflight.message import FilePath, Message, Option
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.majority import SNIFFED_ROWS, mostly
from preflight.model.settings import Settings
from preflight.model.table import SECOND_COLUMN, Table, column_index, numbered_columns
from preflight.model.vocabulary.words import words
from preflight.model.wording import quoted, shorten

_BOX_CELL = re.compile(r".*(?:box|boxes|boxesstring)(?:xyxy|xywh|cxcywh)?n?")
_PERHAPS_BOX_CELL = ("annotation", "annotations", "objects")
_PERHAPS_LIST_OF_BOXES = ("label", "labels", SECOND_COLUMN)
_RUN_CELL = re.compile(r"(?:mask)?rles?(?:mask|counts)?|.+[_ ]rle|encodedpixels")
_PERHAPS_RUN_CELL = ("segmentation", "encoding", "annotation", "mask", "counts")
_ANNOTATION_NAME = re.compile(r"b?box(?:es)?|xmin|xcenter|encodedpixels|rle|polygons?")
_OUTLINE_WORDS = "segmentation|keypoints?|landmarks?|points?|polygons?|vertices"
_COORDINATE_WORD = re.compile(
    rf"c?[xy]\d*|[xy](?:min|max|cent(?:er|re))|b?box(?:es)?|{_OUTLINE_WORDS}"
)
_OUTLINE_KEY = re.compile(rf"""["'](?:{_OUTLINE_WORDS})["']\s*:\s*[\[{{]+\s*[^\s\[\]}}]""")
_FEWEST_PIXELS = 10
_MOST_UNNAMED = 8  # A box, its class, the image's width and height, and a blank after a last comma.


class ObjectColumns(NamedTuple):
    boxes: tuple[int, ...] = ()  # None, one or four.
    box_formats: tuple[str, ...] = ()  # Those that the names allow; empty if they say nothing.
    surely_boxes: bool = True
    runs: int | None = None
    label: int | None = None  # Where the layout settles it.


def find_object_columns(
    table: Table, settings: Settings, path_columns: Collection[int]
) -> ObjectColumns:
    free = {i: name for i, name in enumerate(table.columns) if i not in path_columns}
    found = _named_boxes(table, settings.boxes) if settings.boxes else _infer_boxes(table, free)
    runs = table.find_column(settings.rle) if settings.rle else _infer_runs(table, free)
    if settings.box_format and not found.boxes:
        raise PreflightError(
            Option("box_format"),
            " is about a table's boxes, but ",
            FilePath(table.name),
            " has no column of them.",
            remedy=["Name the columns with ", Option("boxes"), "."],
        )
    if settings.rle_format and runs is None:
        raise PreflightError(
            Option("rle_format"),
            " is about a table's run lengths, but ",
            FilePath(table.name),
            " has no column of them.",
            remedy=["Name the column with ", Option("rle"), "."],
        )
    return found._replace(
        surely_boxes=found.surely_boxes or bool(settings.box_format),
        runs=runs,
        label=_class_beside(table, free, found.boxes),
    )


def _unnamed_box(table: Table, free: dict[int, str]) -> tuple[int, ...]:
    """With no header, a box is four numbers in a row beside the file's name.

    keras-retinanet writes `path,x1,y1,x2,y2,class`, and makesense.ai `class,x,y,w,h,path,w,h`.
    """
    if table.columns != numbered_columns(len(table.columns)) or len(free) > _MOST_UNNAMED:
        return ()
    is_number = partial(_is_number, table)
    numeric = {index for index in free if _most_cells_pass(table, index, is_number)}
    files = set(range(len(table.columns))).difference(free)
    for first in sorted(numeric):
        box = tuple(range(first, first + 4))
        is_beside_file = not files.isdisjoint([first - 1, first + 4])
        # A fifth number is the class only at the end. Elsewhere it may be a score.
        has_more = first - 1 in numeric or (first + 4 in numeric and first + 5 in free)
        if is_beside_file and not has_more and numeric.issuperset(box):
            is_like_retinanet = first == 1 and len(table.columns) == 6
            are_far = all(_most_cells_pass(table, index, _is_far_corner) for index in box[2:])
            return box if is_like_retinanet or are_far else ()
    return ()


def _class_beside(table: Table, free: dict[int, str], box: tuple[int, ...]) -> int | None:
    if len(box) < 4 or box != _unnamed_box(table, free):
        return None
    return next((index for index in (box[-1] + 1, box[0] - 1) if index in free), None)


def _is_far_corner(cell: str) -> bool:
    """Four flags, grades or measurements are no box."""
    return float(cell) > _FEWEST_PIXELS and float(cell).is_integer()


def unread_columns(table: Table, path_columns: Collection[int]) -> Iterator[Issue]:
    """Warn of the first column that is named like boxes or run lengths, and holds numbers."""
    for index, name in enumerate(table.columns):
        plain = plain_name(name)
        if index in path_columns or not _ANNOTATION_NAME.fullmatch(plain):
            continue
        # One number under `box` counts boxes, or numbers them.
        numbers = re.compile(r"\d" if plain.startswith("x") else r"\d[^\d.]+\d")
        if mostly(map(bool, map(numbers.search, filled_cells(table, index)))):
            message = Message(
                f"The column {quoted([name])} was not understood as boxes or run lengths, so "
                "nothing checks it.",
                remedy=[
                    "If it holds them, name it with ",
                    Option("boxes"),
                    " or ",
                    Option("rle"),
                    ".",
                ],
            )
            yield Issue(UNREAD_LABELS, message, path=os.path.basename(table.name))
            return


def has_other_coordinates(table: Table, found: ObjectColumns, taken: Collection[int]) -> bool:
    """Whether it holds places in the pictures, such as landmarks, beside the objects it gave."""
    if len(found.boxes) == 1 and any(map(_OUTLINE_KEY.search, filled_cells(table, found.boxes[0]))):
        return True
    read = {*taken, *found.boxes, found.runs}
    return any(
        mostly(any(map(str.isdigit, cell)) for cell in filled_cells(table, index))
        for index, name in enumerate(table.columns)
        if index not in read and any(map(_COORDINATE_WORD.fullmatch, words(name)))
    )


def _named_boxes(table: Table, typed: str) -> ObjectColumns:
    names = [typed] if column_index(table.columns, typed) is not None else typed.split(",")
    if len(names) not in (1, 4):
        raise PreflightError(
            Option("boxes"),
            " takes four columns, or one that holds a box or a list of boxes, "
            f"not '{shorten(typed)}'.",
        )
    indices = tuple(map(table.find_column, names))
    named = find_box([table.columns[index] for index in indices])
    if named:
        return ObjectColumns(tuple(indices[at] for at in named.positions), named.formats)
    return ObjectColumns(indices)


def _infer_boxes(table: Table, free: dict[int, str]) -> ObjectColumns:
    is_number = partial(_is_number, table)
    named = find_box(list(free.values()))
    if named:
        indices = tuple(list(free)[position] for position in named.positions)
        if all(_most_cells_pass(table, index, is_number, if_blank=True) for index in indices):
            return ObjectColumns(indices, named.formats, named.is_certain)
    for index, name in free.items():
        plain = plain_name(name)
        is_named_like_boxes = _BOX_CELL.fullmatch(plain) or plain in _PERHAPS_BOX_CELL
        if is_named_like_boxes and _most_cells_pass(table, index, _is_boxes):
            formats = re.findall("xyxy|cxcywh|xywh", plain)
            return ObjectColumns((index,), tuple(formats[:1]))
        if name in _PERHAPS_LIST_OF_BOXES and _most_cells_pass(table, index, _shows_boxes):
            return ObjectColumns((index,))
    unnamed = _unnamed_box(table, free)
    return ObjectColumns(unnamed, surely_boxes=False) if unnamed else ObjectColumns()


def _infer_runs(table: Table, free: dict[int, str]) -> int | None:
    for index, name in free.items():
        is_certain = any(map(_RUN_CELL.fullmatch, (name.strip().lower(), plain_name(name))))
        if is_certain or plain_name(name) in _PERHAPS_RUN_CELL:
            test = _is_runs if is_certain else _is_surely_runs
            if _most_cells_pass(table, index, test, if_blank=is_certain):
                return index
    return None


def filled_cells(table: Table, index: int) -> Iterator[str]:
    cells = (record[index] for record in table.cells(np.arange(len(table))))
    filled = (cell for cell in cells if not is_blank(cell) and cell.strip() != "-1")
    return islice(filled, SNIFFED_ROWS)


def _most_cells_pass(
    table: Table, index: int, test: Callable[[str], bool], if_blank: bool = False
) -> bool:
    def passes(cell: str) -> bool:
        try:
            return test(cell)
        except ValueError:
            return False

    verdicts = list(map(passes, filled_cells(table, index)))
    return mostly(verdicts) if verdicts else if_blank


def _is_number(table: Table, cell: str) -> bool:
    return isinstance(parse_number(cell, table.has_decimal_commas), float)


def _is_boxes(cell: str) -> bool:
    return all(box.values for box in parse_boxes(cell))


def _shows_boxes(cell: str) -> bool:
    """A stricter test, for columns whose names say nothing: the cell itself must."""
    if is_box_list(cell) or LABEL_STUDIO_KEY in cell:
        return True
    return "{" in cell and _is_boxes(cell)


def _is_runs(cell: str) -> bool:
    return all(len(runs) > 1 for runs in parse_runs(cell, is_packed(cell)))


def _is_surely_runs(cell: str) -> bool:
    """A stricter test, for names such as `segmentation`, where a list may be a polygon."""
    if is_packed(cell):
        return ("{" in cell or not cell.replace("_", "").isalnum()) and _is_runs(cell)
    return "," not in cell and "[" not in cell and len(parse_runs(cell, False)[0]) > 3


def spell_columns(table: Table, indices: tuple[int, ...]) -> str:
    """Spell columns as --boxes and --rle take them. An unclear name is given by position."""
    spelled = []
    for index in dict.fromkeys(indices):
        name = table.columns[index].strip()
        is_clear = name and "," not in name and column_index(table.columns, name) == index
        spelled.append(name if is_clear else f"col{index + 1}")
    return ",".join(spelled)
