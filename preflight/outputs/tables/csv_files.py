"""Write the composed tables as CSV, in flat memory and without pandas."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from preflight.model.result import Result
from preflight.outputs.escaping import spreadsheet_text
from preflight.outputs.tables import parts


def write_findings(result: Result, handle: BinaryIO) -> None:
    _write_parts(handle, parts.finding_parts(result, spreadsheet_text))


def write_files(result: Result, handle: BinaryIO) -> None:
    _write_parts(handle, parts.file_parts(result, spreadsheet_text))


def write_folds(result: Result, handle: BinaryIO) -> None:
    _write_parts(handle, parts.fold_parts(result, spreadsheet_text))


def write_rejected(result: Result, handle: BinaryIO) -> None:
    _write_lines(handle, _rejected_lines(result))


def _write_lines(handle: BinaryIO, lines: Iterable[Sequence[str]]) -> None:
    text = io.TextIOWrapper(handle, "utf-8", newline="")
    csv.writer(text).writerows(lines)
    text.detach()


def _write_parts(handle: BinaryIO, table: Iterable[parts.Columns]) -> None:
    for index, part in enumerate(table):
        if index == 0:
            _write_lines(handle, [list(part)])
        columns = list(map(_cells, part.values()))
        lines = zip(*columns, strict=True)
        if any(map(_needs_quotes, columns)):
            _write_lines(handle, lines)
        else:  # Four times as fast as the csv module, which looks at each letter.
            handle.write("\r\n".join([*map(",".join, lines), ""]).encode())


def _needs_quotes(cells: list[str]) -> bool:
    text = "".join(cells)
    return any(mark in text for mark in ',"\r\n')


def _cells(column: list[str] | np.ndarray[Any, Any]) -> list[str]:
    if isinstance(column, list):
        return column
    return parts.looked_up(column, lambda number: str(number) if number >= 0 else "")


def _rejected_lines(result: Result) -> Iterator[list[str]]:
    table = result.table
    renamed = parts.earlier_reasons(table.columns)
    header = [renamed.get(name, name) for name in table.columns]
    header += parts.surplus_columns(result)
    yield [*map(spreadsheet_text, header), *parts.REASON_COLUMNS]
    width = len(header)
    rows = table.cells(parts.rejected_rows(result))
    for cells, reason in zip(rows, parts.reasons(result, spreadsheet_text), strict=True):
        if len(cells) != width:
            cells = (cells + [""] * width)[:width]
        yield [*map(spreadsheet_text, cells), *reason]
