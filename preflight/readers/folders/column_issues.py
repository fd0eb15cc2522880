"""What is wrong with a table's values, and what of it was not read."""

from collections.abc import Iterator

from preflight.infer.object_columns import spell_columns
from preflight.message import FilePath, Message, Option, Piece, joined
from preflight.model.issues import NO_ROW, UNREAD_LABELS, Issue
from preflight.model.majority import most_rare
from preflight.model.wording import shorten
from preflight.readers.folders.other_columns import NUMBER
from preflight.readers.folders.tables import FolderTable

_MOST_CHOICES = 4


def _has_unread_columns(table: FolderTable) -> bool:
    """A competition's test.csv has further columns, and no labels among them."""
    columns = table.other_columns
    return bool(columns.unexplained) and columns.caption is None and table.split != "test"


def column_issues(table: FolderTable) -> Iterator[Issue]:
    message = Message(
        "Its value in ", FilePath(shorten(table.path)), " is no number.", remedy="Fill it in."
    )
    yield from (Issue("missing-label", message, row) for row in _rows_without_values(table))
    if _has_unread_columns(table):
        yield Issue(UNREAD_LABELS, _what_is_unread(table), path=table.item)


def _rows_without_values(table: FolderTable) -> list[int]:
    """Of several columns, one with many gaps is optional."""
    rows: set[int] = set()
    for index in table.other_columns.values:
        gaps = [not NUMBER.fullmatch(cell) for cell in table.dataset.table.column(index)]
        if index == table.other_columns.value or sum(gaps) <= most_rare(len(gaps)):
            rows.update(table.rows[gaps].tolist())
    return sorted(rows - {NO_ROW})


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
