"""A table whose rows pair with the records of a store by their number, as `{#}` says."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from preflight.infer.paths.known import Known
from preflight.infer.paths.layout import locate_files
from preflight.message import FilePath, Message, Option
from preflight.model.issues import COUNT_MISMATCH, Issue
from preflight.model.samples import Indices, Layout
from preflight.model.settings import Settings
from preflight.model.table import Table, column_index
from preflight.model.wording import counted, shorten
from preflight.storage.catalogue import Catalogue, split_index
from preflight.storage.locations import INSIDE, join
from preflight.storage.storage import Storage

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = "{#}"
_COLUMN = "preflight_index"


def locate_numbered(
    table: Table, known: Known, options: Settings, storage: Storage
) -> tuple[Table, Layout]:
    """Locate the files. Where a template has the row's number, the table gains it as a column."""
    is_used = any(_NUMBER in text for text in (*options.image, *options.mask, *options.target))
    if not is_used or column_index(table.columns, "#") is not None:
        return table, locate_files(table, known, options, storage)
    numbered = _NumberedTable(table)
    field = f"{{{numbered.columns[-1]}}}"

    def with_field(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(text.replace(_NUMBER, field) for text in texts)

    image, mask, target = map(with_field, (options.image, options.mask, options.target))
    layout = locate_files(
        numbered, known, replace(options, image=image, mask=mask, target=target), storage
    )
    inferred = [Option(o.name, str(o.value).replace(field, _NUMBER)) for o in layout.inferred]
    mismatches = _count_issues(numbered, layout, options.batch_size, storage)
    return numbered, replace(layout, inferred=inferred, issues=[*layout.issues, *mismatches])


def _count_issues(
    table: Table, layout: Layout, batch_size: int | None, storage: Storage
) -> Iterator[Issue]:
    """Compare the table with each field of a store that a role runs along."""
    for column in layout.path_columns:
        if column.columns != (len(table.columns) - 1,):
            continue
        store, _, item = column.paths[0].partition(INSIDE)
        name, index = split_index(item)
        if index == 0:
            (found,) = storage.catalogues([join(layout.root, store)])
            if isinstance(found, Catalogue) and name in found.fields:
                yield from count_mismatches(store, found, name, len(table), batch_size)


def count_mismatches(
    store: str, catalogue: Catalogue, field: str, rows: int, batch_size: int | None, first: int = 0
) -> Iterator[Issue]:
    """Report a field whose length is not `rows`. Its records pair with the rows from `first` on."""
    length = catalogue.fields[field].length
    if length == rows or (length < rows and catalogue.damage):
        return
    whole = store + INSIDE + field if field else store
    last_batch = ""
    if batch_size:
        before = min(rows, length) // batch_size * batch_size
        last_rows = min(rows - before, batch_size)
        last_records = min(length - before, batch_size)
        last_batch = (
            f" In batches of {batch_size}, the last then pairs {last_rows} with {last_records}."
        )
    message = Message(
        f"There are {counted(rows, 'row')}, but ",
        FilePath(shorten(whole)),
        f" has {counted(length, 'record')}.{last_batch} Any pair may be out of step.",
        remedy="Write both again from one list.",
    )
    if length > rows:
        yield Issue(COUNT_MISMATCH, message, path=store)
    for index in range(length, rows):
        path = f"{whole}/{index}" if field else f"{whole}{INSIDE}{index}"
        yield Issue(COUNT_MISMATCH, message, first + index, path=path)


class _NumberedTable(Table):
    """The table with a last column, which keeps each row's number once others are dropped."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.name, table.location, table.suffix)
        self._table = table
        self._name = _COLUMN
        while self._name in table.columns:
            self._name += "_"
        self.columns = [*table.columns, self._name]
        self.lines, self.empty_lines = table.lines, table.empty_lines
        self.ragged_rows, self.issues = table.ragged_rows, table.issues
        self.has_decimal_commas = table.has_decimal_commas
        note = Message(
            f"Once rows are dropped, {_NUMBER} no longer fits.",
            remedy=f"With the cleaned table, use its column {self._name} in its place.",
        )
        self.notes = [*table.notes, note]

    def __len__(self) -> int:
        return len(self._table)

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        width = len(self._table.columns)
        for row, cells in zip(rows.tolist(), self._table.cells(rows), strict=True):
            yield [*cells[:width], str(row), *cells[width:]]

    def column(self, index: int) -> list[str]:
        is_number = index == len(self._table.columns)
        return list(map(str, range(len(self)))) if is_number else self._table.column(index)

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        original = [index for index in text_columns if index < len(self._table.columns)]
        return self._table.frame(rows, original).assign(**{self._name: rows})

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._table.write_numbered_rows(rows, self._name, handle)
