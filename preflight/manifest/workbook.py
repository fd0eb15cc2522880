"""Excel workbooks, through openpyxl."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice

import numpy as np
import openpyxl

from preflight.errors import PreflightError
from preflight.manifest.delimited import DelimitedManifest, compose
from preflight.manifest.header import HEAD_RECORDS, filled_width, find_top, is_blank
from preflight.manifest.table import MAX_MANIFEST_BYTES, cell_text, shorten


def read_workbook(name: str, location: str | None, content: bytes) -> DelimitedManifest:
    """The first visible sheet that holds anything."""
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


def _read_sheet(name: str, location: str | None, content: bytes) -> DelimitedManifest:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_MANIFEST_BYTES:
            raise PreflightError(f"{name} unpacks to over 2 GB, which is the limit. Split it.")
    filled = _filled_records(content)
    head = list(islice(filled, HEAD_RECORDS))
    if not head:
        raise PreflightError(f"{name} is empty. Give a manifest that lists the images.")
    titles, has_header = find_top([record for _, record in head])
    # Unlike a line of text, a sheet's row has no length of its own, so none is ragged.
    body = list(chain(head[titles:], filled))
    width = max(len(record) for _, record in body)
    records = (record + [""] * (width - len(record)) for _, record in body)
    manifest = compose(name, location, records, has_header)
    manifest.lines = np.array([number for number, _ in body[has_header:]], np.int64)
    manifest.empty_lines = body[-1][0] - body[0][0] + 1 - len(body)
    return manifest


def _filled_records(content: bytes) -> Iterator[tuple[int, list[str]]]:
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        sheet.reset_dimensions()  # Some programs state them wrongly.
        found = False
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            record = list(map(_text, values))
            if not is_blank(record):
                found = True
                yield number, record[: filled_width(record)]
        if found:
            return


def _text(value: object) -> str:
    is_date = isinstance(value, datetime) and value.time() == time()
    return cell_text(value)[:10] if is_date else cell_text(value)
