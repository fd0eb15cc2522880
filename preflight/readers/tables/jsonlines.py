"""JSON Lines: one object a line."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Foreign, Message, Text
from preflight.model.samples import Indices
from preflight.model.table import EditCells
from preflight.readers.tables.cells import (
    MAX_CELL_SIZE,
    cell_text,
    has_stray_bytes,
    text_series,
    typed_like,
)
from preflight.readers.tables.text_file import TextFile, TextTable

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]

MAX_KEYS = 5000  # Each is a column, so file names as keys would make the table quadratic.
_FORM = 'JSON Lines has one whole object on each line, such as {"path": "cat.jpg"}.'
_COMMAS = "Look for a comma too many or too few, there or on the line before."
_OPEN_DOCUMENT = re.compile(r"\s*[\[{][ \t]*[\r\n]")  # No line of JSON Lines is a lone bracket.
_COMMENTS_AND_FENCES = ("//", "/*", "#", "```")
_NO_COMMENTS = "Remove that line: JSON allows no comments and no Markdown."


def _not_json(cause: str) -> Message:
    return Message(" is not valid JSON (", Foreign(cause), ").")


class JsonLinesTable(TextTable):
    def __init__(self, text: TextFile, location: str | None, suffix: str) -> None:
        super().__init__(text, location, suffix)
        keys: dict[str, Any] = {}
        row_lines = array("I")
        for number, line in enumerate(text.lines()):
            record = {} if line.isspace() else self._parse(line, number + 1)
            keys.update(record)
            if len(keys) > MAX_KEYS:
                problem = f" has over {MAX_KEYS:,} different keys."
                raise PreflightError(FilePath(self.name), problem, remedy=_FORM)
            if any(value_text(value).strip() for value in record.values()):
                row_lines.append(number)
            else:
                self.empty_lines += 1
        self.columns = list(keys)
        first_lines = np.array(row_lines, np.int64)
        self._set_rows(0, first_lines, first_lines + 1)

    def _parse(self, line: str, number: int) -> dict[str, Any]:
        if len(line) > MAX_CELL_SIZE:
            raise self._bad_line(number, " is over 64 MB, which is the limit.")
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            self._refuse_one_document()
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too long"
            problem = _not_json(cause)
            is_prose = line.lstrip().startswith(_COMMENTS_AND_FENCES)
            raise self._bad_line(number, problem, _NO_COMMENTS if is_prose else _FORM) from error
        if not isinstance(record, dict):
            raise self._bad_line(number, " is not a JSON object.")
        return record

    def _bad_line(self, number: int, problem: Text, remedy: str = _FORM) -> PreflightError:
        return PreflightError(f"Line {number} of ", FilePath(self.name), problem, remedy=remedy)

    def _refuse_one_document(self) -> None:
        whole = self.text.lines().read()
        try:
            json.loads(whole)
        except json.JSONDecodeError as error:
            if not _OPEN_DOCUMENT.match(whole) or error.msg == "Extra data":
                return
            raise self._bad_line(error.lineno, _not_json(error.msg), _COMMAS) from error
        except (ValueError, RecursionError):
            return
        problem = " is valid JSON, but neither COCO nor a table of up to 256 MB."
        remedy = 'Give a list of records, such as [{"path": "cat.jpg"}], or one record a line.'
        raise PreflightError(FilePath(self.name), problem, remedy=remedy)

    def _records(self, rows: Indices) -> Iterator[dict[str, Any]]:
        for lines in self._line_blocks(rows):
            yield from json.loads(f"[{','.join(lines)}]")

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        return (
            [value_text(record.get(key)) for key in self.columns] for record in self._records(rows)
        )

    def column(self, index: int) -> list[str]:
        key = self.columns[index]
        return [value_text(record.get(key)) for record in self._records(np.arange(len(self)))]

    def write_edited_rows(self, rows: Indices, edit: EditCells, handle: BinaryIO) -> None:
        self.write_rows(rows[:0], handle)
        for row, text in self._row_texts(rows):
            changed = changed_fields(row, json.loads(text), self.columns, edit)
            line = json.dumps(json.loads(text) | changed) + "\n" if changed else text
            handle.write(self.text.encode(line))

    def write_numbered_rows(self, rows: Indices, name: str, handle: BinaryIO) -> None:
        self.write_rows(rows[:0], handle)
        for row, text in self._row_texts(rows):
            self._write_extended(text, f', "{name}": {row}', handle, before="}")

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return frame_of_records(self.columns, list(self._records(rows)), text_columns)


def changed_fields(row: int, record: Record, columns: list[str], edit: EditCells) -> Record:
    changed = edit(row, [value_text(record.get(key)) for key in columns])
    return {columns[index]: typed_like(record[columns[index]], changed[index]) for index in changed}


def frame_of_records(
    columns: list[str], records: list[Record], text_columns: Collection[int]
) -> pd.DataFrame:
    import pandas as pd

    series = {}
    for index, key in enumerate(columns):
        values = [record.get(key) for record in records]
        if index in text_columns:
            series[index] = text_series(list(map(value_text, values)))
        else:
            is_odd = any(isinstance(value, str) and has_stray_bytes(value) for value in values)
            series[index] = pd.Series(values, dtype=object if is_odd else None)
    return pd.DataFrame(series).set_axis(pd.Index(text_series(columns)), axis="columns")


def value_text(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return cell_text(value)
