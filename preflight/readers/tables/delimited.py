"""Delimited text, such as CSV and TSV."""

from __future__ import annotations

import csv
import io
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice
from operator import itemgetter
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeVar

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.issues import Issue
from preflight.model.samples import Indices
from preflight.model.table import EditCells, numbered_columns
from preflight.readers.tables.cells import (
    csv_blocks,
    edited_cells,
    typed_frame,
)
from preflight.readers.tables.dialects import (
    Dialect,
    FileAndRest,
    Separated,
    Spaced,
    choose_dialect,
    is_unquoted_text,
    large_cells,
    split_other_separator,
)
from preflight.readers.tables.header import (
    HEAD_RECORDS,
    filled_width,
    find_header,
    is_blank,
    lacks_first_name,
    most_common,
)
from preflight.readers.tables.text_file import TextFile, TextTable

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

_SEPARATOR_NAMES = {"\t": "a tab", " ": "a space"}
_HEAD_LINES = 2000
_HEAD_LINE_LENGTH = 2000


class TextLayout(NamedTuple):
    dialect: Dialect
    first_line: int  # Where the header starts or, without one, the first row.
    has_header: bool
    lacks_first_name: bool = False


class DelimitedTable(TextTable):
    has_untyped_cells = True
    may_lack_header = True

    def __init__(
        self, text: TextFile, location: str | None, suffix: str, layout: TextLayout
    ) -> None:
        super().__init__(text, location, suffix)
        self._dialect, self._has_header = layout.dialect, layout.has_header
        self.has_decimal_commas = self._separator != ","
        self._has_other_separators = False
        with large_cells():
            self._index_rows(layout)
        if not self._is_even:
            self._find_other_separators()

    def _find_other_separators(self) -> None:
        """Such a row is a fault, but its file and its label are still known."""
        width = len(self.columns)
        usual = _SEPARATOR_NAMES.get(self._separator, f"'{self._separator}'")
        message = Message(
            f"Its file name is not followed by {usual}, which separates the other rows' cells.",
            remedy="Use the same separator on every line.",
        )
        is_odd = self._pick(
            np.arange(len(self)), lambda record: split_other_separator(width, record) != record
        )
        issues = [Issue("ragged-row", message, row) for row, odd in enumerate(is_odd) if odd]
        self.issues += issues
        self._has_other_separators = bool(issues)

    def _index_rows(self, layout: TextLayout) -> None:
        line = body_line = layout.first_line
        first_lines, end_lines, ragged = array("I"), array("I"), array("I")
        other_widths: set[int] = set()
        try:
            records = _with_end_lines(self._dialect, self.text.lines(line), line)
            if layout.has_header:
                self.columns, body_line = next(records)
                self.columns = [""] * layout.lacks_first_name + self.columns
                line = body_line
            header_width = len(self.columns)
            for record, end in records:
                if not (record and record[0].strip()) and is_blank(record):
                    self.empty_lines += 1
                else:
                    if len(record) != header_width:
                        other_widths.add(len(record))
                        if layout.has_header and filled_width(record) > header_width:
                            ragged.append(len(first_lines))
                    first_lines.append(line)
                    end_lines.append(end)
                line = end
        except csv.Error as error:
            raise PreflightError(_explain(error, self.name, line + 1)) from error
        self.columns = self.columns or numbered_columns(max(other_widths, default=0))
        self._is_even = other_widths <= {len(self.columns)}
        self.ragged_rows = np.array(ragged, np.int64)
        self._set_rows(body_line, np.array(first_lines, np.int64), np.array(end_lines, np.int64))

    def _pick(self, rows: Indices, pick: Callable[[list[str]], T]) -> Iterator[T]:
        """Apply `pick` to each row. Cells are freed at once, which spares the garbage collector."""

        def blocks() -> Iterator[list[T]]:
            for lines in self._line_blocks(rows):
                with large_cells():
                    records = self._dialect.parse(lines)
                    if self._has_other_separators:
                        records = map(partial(split_other_separator, len(self.columns)), records)
                    block = list(map(pick, records))
                yield block

        return chain.from_iterable(blocks())

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        return self._pick(rows, list if self._is_even else partial(_fit, len(self.columns)))

    def column(self, index: int) -> list[str]:
        return self._column(np.arange(len(self)), index)

    def _column(self, rows: Indices, index: int) -> list[str]:
        if self._is_even:
            return list(self._pick(rows, itemgetter(index)))
        return list(self._pick(rows, lambda record: record[index] if index < len(record) else ""))

    def _joined_rows(self) -> Iterator[str]:
        return self._pick(np.arange(len(self)), "\0".join)

    @property
    def _separator(self) -> str:
        if isinstance(self._dialect, Separated | FileAndRest):
            return self._dialect.separator
        return " " if isinstance(self._dialect, Spaced) else ","

    def write_edited_rows(self, rows: Indices, edit: EditCells, handle: BinaryIO) -> None:
        self.write_rows(rows[:0], handle)
        for (row, text), cells in zip(self._row_texts(rows), self.cells(rows), strict=True):
            edited = edited_cells(row, cells, edit)
            ending = text[len(text.rstrip("\r\n")) :]
            line = text if edited == cells else self._line(edited, text) + ending
            handle.write(self.text.encode(line))

    def _line(self, cells: list[str], original: str) -> str:
        if isinstance(self._dialect, FileAndRest):  # It knows no quotes.
            return self._dialect.join(cells, original)
        line = io.StringIO()
        csv.writer(line, delimiter=self._separator).writerow(cells)
        return line.getvalue().removesuffix("\r\n")

    def write_numbered_rows(self, rows: Indices, name: str, handle: BinaryIO) -> None:
        separator = self._separator
        top = self.text.decode(self.text.content[: self._preamble_end])
        self._write_extended(top, separator + name if self._has_header else "", handle)
        for (row, text), width in zip(self._row_texts(rows), self._pick(rows, len), strict=True):
            missing_cells = max(len(self.columns) - width, 0)
            self._write_extended(text, separator * (missing_cells + 1) + str(row), handle)

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        records = self._pick(rows, itemgetter(slice(len(self.columns))))
        return typed_frame(self.columns, records, partial(self._column, rows), text_columns)


def read_delimited(text: TextFile, location: str | None, suffix: str) -> DelimitedTable:
    with large_cells():
        layout = _find_layout(text)
    return DelimitedTable(text, location, suffix, layout)


def table_of_records(
    name: str, location: str | None, records: Iterable[Sequence[str]], has_header: bool
) -> DelimitedTable:
    """Hold records from a source that is not text as the CSV that their cleaned form will be."""
    text = TextFile(name, b"".join(csv_blocks(records)), "utf-8")
    return DelimitedTable(text, location, ".csv", TextLayout(Separated(), 0, has_header))


def _find_layout(text: TextFile) -> TextLayout:
    lines = list(map(_abridge, islice(text.lines(), _HEAD_LINES)))
    dialect = choose_dialect([line for line in lines if not line.isspace()][:HEAD_RECORDS])
    if b'\t"' in text.content and is_unquoted_text(text.lines()):
        return TextLayout(FileAndRest("\t"), 0, has_header=False)
    head: list[list[str]] = []
    spans: list[range] = []
    start = 0
    with suppress(csv.Error):  # The strict pass reports it, with its line.
        for record, end in _with_end_lines(dialect, lines, 0, strict=False):
            if not is_blank(record) and len(head) < HEAD_RECORDS:
                head.append(record)
                spans.append(range(start, end))
            start = end
    if not head:
        return TextLayout(dialect, 0, has_header=False)
    width = most_common(map(len, head))
    titles, has_header = find_header([split_other_separator(width, record) for record in head])
    if has_header:
        is_spaced = isinstance(dialect, Spaced)
        is_short = is_spaced and lacks_first_name(head[titles], head[titles + 1 :])
        return TextLayout(dialect, spans[titles].start, has_header, is_short)
    return TextLayout(dialect, spans[titles - 1].stop if titles else 0, has_header)


def _abridge(line: str) -> str:
    """Cut the middle out of a very long line, such as one with a run-length mask."""
    if len(line) <= _HEAD_LINE_LENGTH:
        return line
    keep = _HEAD_LINE_LENGTH // 2
    middle = line[keep:-keep]
    unpaired_quote = '"' if middle.count('"') % 2 else ""
    return line[:keep] + unpaired_quote + line[-keep:]


def _with_end_lines(
    dialect: Dialect, lines: Iterable[str], first_line: int, strict: bool = True
) -> Iterator[tuple[list[str], int]]:
    """Yield each record and the number of the next line. A quoted cell may span several lines."""
    end = first_line

    def counted() -> Iterator[str]:
        nonlocal end
        for line, end in zip(lines, count(first_line + 1)):  # noqa: B007
            yield line

    for record in dialect.parse(counted(), strict):
        yield record, end


def _fit(width: int, record: list[str]) -> list[str]:
    if len(record) < width:
        return record + [""] * (width - len(record))
    return record[: max(width, filled_width(record))]


def _explain(error: csv.Error, name: str, line: int) -> Message:
    if "field limit" in str(error):
        problem = " has a cell over 64 MB, which is the limit."
        remedy = "Look for a quote that is never closed, or move that column to another file."
    elif "end of data" in str(error):
        problem = ' opens a quote (") that is never closed.'
        remedy = "Close or remove it."
    else:
        problem = " is badly quoted: text follows a closing quote."
        remedy = 'Close each quoted cell, and write a quote inside one twice ("").'
    return Message(f"Line {line} of ", FilePath(name), problem, remedy=remedy)
