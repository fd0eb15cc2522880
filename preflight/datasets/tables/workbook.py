"""Excel workbooks, through openpyxl."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import numpy as np
import openpyxl

from preflight.datasets.names import is_file_column, names_file
from preflight.datasets.tables.cells import MAX_MANIFEST_BYTES, cell_text
from preflight.datasets.tables.delimited import DelimitedTable, compose
from preflight.datasets.tables.header import HEAD_RECORDS, filled_width, find_top, is_blank
from preflight.errors import PreflightError
from preflight.model.wording import shorten


def read_workbook(name: str, location: str | None, content: bytes) -> DelimitedTable:
    """The first visible sheet that seems to list files, or else the first that holds anything."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            return _read_sheet(name, location, content)
    except (PreflightError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise.
        raise PreflightError(
            f"{name} cannot be read as an xlsx workbook ({shorten(str(error))}). "
            "Save it again, or as CSV. If it is an archive, unpack it first."
        ) from error


def _read_sheet(name: str, location: str | None, content: bytes) -> DelimitedTable:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MANIFEST_BYTES:
            raise PreflightError(f"{name} unpacks to over 2 GB, which is the limit. Split it.")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    heads = ((list(islice(each, HEAD_RECORDS)), each) for each in map(_filled_records, visible))
    sheets = [(head, rest) for head, rest in heads if head]
    if not sheets:
        raise PreflightError(f"{name} is empty. Give a manifest that lists the images.")
    head, filled = next((sheet for sheet in sheets if _lists_files(sheet[0])), sheets[0])
    titles, has_header = find_top([record for _, record in head])
    # Unlike a line of text, a sheet's row has no length of its own, so none is ragged.
    body = list(chain(head[titles:], filled))
    width = max(len(record) for _, record in body)
    records = (record + [""] * (width - len(record)) for _, record in body)
    dataset = compose(name, location, records, has_header)
    dataset.lines = np.array([number for number, _ in body[has_header:]], np.int64)
    dataset.empty_lines = body[-1][0] - body[0][0] + 1 - len(body)
    return dataset


def _filled_records(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        record = list(map(_text, values))
        if not is_blank(record):
            yield number, record[: filled_width(record)]


def _lists_files(head: list[tuple[int, list[str]]]) -> bool:
    records = [record for _, record in head]
    titles, has_header = find_top(records)
    if has_header and any(map(is_file_column, records[titles])):
        return True
    return 2 * sum(any(map(names_file, record)) for record in records) >= len(records)


def _text(value: object) -> str:
    is_date = isinstance(value, datetime) and value.time() == time()
    return cell_text(value)[:10] if is_date else cell_text(value)
