"""Delimited text: CSV and its kin."""

from __future__ import annotations

import csv
import io
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from preflight.errors import PreflightError
from preflight.manifest.dialects import Dialect, Separated, choose_dialect, large_cells
from preflight.manifest.header import HEAD_RECORDS, filled_width, find_top, is_blank
from preflight.manifest.table import csv_blocks, has_stray_bytes, numbered_columns, text_series
from preflight.manifest.text import TextFile, TextTable
from preflight.model.rows import Indices

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 2000
_HEAD_LINE_LENGTH = 2000


class Form(NamedTuple):
    dialect: Dialect
    first_line: int  # Of the header or, without one, of the rows.
    has_header: bool


class DelimitedManifest(TextTable):
    def __init__(self, text: TextFile, location: str | None, suffix: str, form: Form) -> None:
        super().__init__(text, location, suffix)
        self._dialect = form.dialect
        with large_cells():
            self._index_rows(form)

    def _index_rows(self, form: Form) -> None:
        line = body_line = form.first_line
        first_lines, end_lines, ragged = array("I"), array("I"), array("I")
        try:
            records = _with_end_lines(self._dialect, self.text.lines(line), line)
            if form.has_header:
                self.columns, body_line = next(records)
                line = body_line
            width = len(self.columns)
            for record, end in records:
                if not (record and record[0].strip()) and is_blank(record):
                    self.empty_lines += 1
                else:
                    if len(record) > width and not form.has_header:
                        width = len(record)
                    elif len(record) > width and filled_width(record) > width:
                        ragged.append(len(first_lines))
                    first_lines.append(line)
                    end_lines.append(end)
                line = end
        except csv.Error as error:
            raise PreflightError(_explain(error, self.name, line + 1)) from error
        self.columns = self.columns or numbered_columns(width)
        self.ragged_rows = np.array(ragged, np.int64)
        self._set_rows(body_line, np.array(first_lines, np.int64), np.array(end_lines, np.int64))

    def _record_blocks(self, rows: Indices) -> Iterator[list[list[str]]]:
        width = len(self.columns)
        for lines in self._line_blocks(rows):
            with large_cells():
                records = list(self._dialect.parse(lines))
            if set(map(len, records)) != {width}:
                records = [_fit(record, width) for record in records]
            yield records

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        return chain.from_iterable(self._record_blocks(rows))

    def column(self, index: int) -> list[str]:
        return list(map(itemgetter(index), self.cells(np.arange(len(self)))))

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        import pandas as pd

        width = len(self.columns)
        texts: dict[int, list[str]] = {index: [] for index in text_columns}

        def records() -> Iterator[list[str]]:
            yield self.columns
            for record in self.cells(rows):
                for index, cells in texts.items():
                    cells.append(record[index])
                yield record[:width]

        content = b"".join(csv_blocks(records()))
        # Arrow, which holds the strings of pandas 3, refuses bytes that are not UTF-8.
        use_arrow = pd.get_option("future.infer_string") and not has_stray_bytes(
            content.decode("utf-8", "surrogateescape")
        )
        with pd.option_context("future.infer_string", use_arrow):
            frame = pd.read_csv(
                io.BytesIO(content),
                encoding_errors="surrogateescape",
                skip_blank_lines=False,
                low_memory=False,
            )
            for index, cells in texts.items():
                frame.isetitem(index, text_series(cells).array)
        return frame


def read_delimited(text: TextFile, location: str | None, suffix: str) -> DelimitedManifest:
    with large_cells():
        form = _find_form(text)
    return DelimitedManifest(text, location, suffix, form)


def compose(
    name: str, location: str | None, records: Iterable[Sequence[str]], has_header: bool
) -> DelimitedManifest:
    """A manifest from a source that is not text, held as the CSV that its cleaned form will be."""
    text = TextFile(name, b"".join(csv_blocks(records)), "utf-8")
    return DelimitedManifest(text, location, ".csv", Form(Separated(), 0, has_header))


def _find_form(text: TextFile) -> Form:
    lines = list(map(_abridge, islice(text.lines(), _HEAD_LINES)))
    dialect = choose_dialect([line for line in lines if not line.isspace()][:HEAD_RECORDS])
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
        return Form(dialect, 0, has_header=False)
    titles, has_header = find_top(head)
    if has_header:
        return Form(dialect, spans[titles].start, has_header)
    return Form(dialect, spans[titles - 1].stop if titles else 0, has_header)


def _abridge(line: str) -> str:
    """A line without the middle of its giant cells, such as run-length masks."""
    if len(line) <= _HEAD_LINE_LENGTH:
        return line
    keep = _HEAD_LINE_LENGTH // 2
    middle = line[keep:-keep]
    return line[:keep] + '"' * (middle.count('"') % 2) + line[-keep:]


def _with_end_lines(
    dialect: Dialect, lines: Iterable[str], first_line: int, strict: bool = True
) -> Iterator[tuple[list[str], int]]:
    """Each record with the line after it; a quoted cell may span several."""
    end = first_line

    def counted() -> Iterator[str]:
        nonlocal end
        for line, end in zip(lines, count(first_line + 1)):  # noqa: B007
            yield line

    for record in dialect.parse(counted(), strict):
        yield record, end


def _fit(record: list[str], width: int) -> list[str]:
    if len(record) < width:
        return record + [""] * (width - len(record))
    return record[: max(width, filled_width(record))]


def _explain(error: csv.Error, name: str, line: int) -> str:
    if "field limit" in str(error):
        return (
            f"Line {line} of {name} has a cell over 64 MB, which is the limit. "
            "Look for a quote that is never closed, or move that column to another file."
        )
    if "end of data" in str(error):
        return f'Line {line} of {name} opens a quote (") that is never closed. Close or remove it.'
    return (
        f"Line {line} of {name} is badly quoted: text follows a closing quote. "
        'Close each quoted cell, and write a quote inside one twice ("").'
    )
