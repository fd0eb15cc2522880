"""What is wrong with a table's values, and what of it was not read."""

from collections.abc import Iterator

import numpy as np

from preflight.infer.object_columns import spell_columns
from preflight.message import FilePath, Message, Option, Piece, joined
from preflight.model.issues import NO_ROW, UNREAD_LABELS, Issue
from preflight.model.majority import most_rare
from preflight.model.wording import shorten
from preflight.readers.folders.other_columns import NUMBER
from preflight.readers.folders.tables import FolderTable

_MOST_CHOICES = 4


def column_issues(table: FolderTable) -> Iterator[Issue]:
    message = Message(
        "Its value in ", FilePath(shorten(table.path)), " is no number.", remedy="Fill it in."
    )
    yield from (Issue("missing-label", message, row) for row in _rows_without_values(table))
    if _has_unread_columns(table):
        yield Issue(UNREAD_LABELS, _what_is_unread(table), path=table.item)


def _has_unread_columns(table: FolderTable) -> bool:
    """A competition's test.csv has further columns, and no labels among them."""
    columns = table.other_columns
    return bool(columns.unexplained) and columns.caption is None and table.split != "test"


def _rows_without_values(table: FolderTable) -> list[int]:
    """Of several columns, one with many gaps is optional."""
    columns, count = table.other_columns, len(table.rows)
    if not columns.values:
        return []
    gaps = np.zeros((count, len(columns.values)), bool)
    for line, cells in enumerate(table.dataset.table.cells(np.arange(count))):
        gaps[line] = [not NUMBER.fullmatch(cells[index]) for index in columns.values]
    if columns.value is None:
        gaps = gaps[:, gaps.sum(axis=0) <= most_rare(count)]
    return sorted(set(table.rows[gaps.any(axis=1)].tolist()) - {NO_ROW})


def _what_is_unread(table: FolderTable) -> Message:
    if table.points:
        return Message("Its points were checked, but its other columns were not understood.")
    if table.dataset.samples.has_other_coordinates:
        return Message("Its images were checked, but its points were not.")
    columns = table.other_columns.like_classes[:_MOST_CHOICES]
    names = (spell_columns(table.dataset.table, (index,)) for index in columns)
    choices = [Option("label", shorten(name)) for name in names]
    remedy: list[Piece] = [
        "Name a column of classes with ",
        joined(" or ", choices) if choices else Option("label"),
        ".",
    ]
    return Message("None of its columns was understood as labels.", remedy=remedy)
