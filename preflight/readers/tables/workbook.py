"""Excel workbooks, through openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from preflight.errors import PreflightError
from preflight.message import FilePath, Foreign, Message
from preflight.model.issues import UNREAD_DATA, Issue
from preflight.model.majority import at_least_half
from preflight.model.vocabulary.columns import is_file_column
from preflight.model.vocabulary.files import names_file
from preflight.model.wording import shorten
from preflight.readers.tables.cells import cell_text
from preflight.readers.tables.delimited import DelimitedTable, table_of_records
from preflight.readers.tables.header import HEAD_RECORDS, filled_width, find_header, is_blank
from preflight.storage.locations import INSIDE
from preflight.storage.source import MAX_WHOLE_BYTES

_WORKBOOK = "xl/workbook.xml"
_STRICT = b"purl.oclc.org/ooxml/spreadsheetml/main"
# A number format is cut into digits and literal text. Anything else makes it no id's format.
_FORMAT_PART = re.compile(r'(0)|"([^"]*)"|\\(.)|([- ()])')
_LOCALE_OR_COLOUR = re.compile(r"\[(?:\$-\w+|[A-Za-z]+)\]|^#+")


def read_workbook(name: str, location: str | None, content: bytes) -> DelimitedTable:
    """Read the first visible sheet that seems to list files, or else the first filled one."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
            return _read_sheet(name, location, content)
    except (PreflightError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML parsers raise.
        raise PreflightError(
            FilePath(name),
            " cannot be read as an xlsx workbook (",
            Foreign(shorten(str(error))),
            ").",
            remedy="Save it again, or as CSV. If it is an archive, unpack it first.",
        ) from error


def _read_sheet(name: str, location: str | None, content: bytes) -> DelimitedTable:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WHOLE_BYTES:
            raise PreflightError(
                FilePath(name), " unpacks to over 2 GB, which is the limit.", remedy="Split it."
            )
        about = archive.read(_WORKBOOK) if _WORKBOOK in archive.namelist() else b""
    if _STRICT in about:
        raise PreflightError(
            FilePath(name),
            " is a Strict Open XML workbook, which preflight cannot read.",
            remedy="Save it as an Excel Workbook (xlsx) or as CSV.",
        )
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    # XlsxWriter saves 0 for every formula, and asks Excel to calculate them on opening.
    stand_ins = (None, 0) if b'fullCalcOnLoad="1"' in about else (None,)
    visible = [_Sheet(each, stand_ins) for each in book.worksheets if each.sheet_state == "visible"]
    sheets = [sheet for sheet in visible if sheet.head]
    if not sheets:
        for sheet in visible:
            unsaved = sheet.unsaved_formulas(content, 1)
            if unsaved:
                raise PreflightError(_about_formulas(name, unsaved))
        raise PreflightError(
            FilePath(name), " is empty.", remedy="Give a manifest that lists the images."
        )
    sheet, *unread = [each for each in sheets if _lists_files(each.head)] or sheets[:1]
    titles, has_header = find_header([record for _, record in sheet.head])
    body = [*sheet.head[titles:], *sheet.rest]
    first_number, first_record = body[0]
    last_number, _ = body[-1]
    header = first_record if has_header else []
    unsaved = sheet.unsaved_formulas(content, first_number if has_header else 1)
    # Rows are lost only if the formulas name their files, or are all that there is to go by.
    of_files = {n for n, title in enumerate(header, 1) if is_file_column(title)}
    if unsaved and (not of_files or of_files & unsaved.keys()):
        raise PreflightError(_about_formulas(name, unsaved))
    # Unlike a line of text, a sheet's row has no length of its own, so none is ragged.
    width = max(len(record) for _, record in body)
    records = (record + [""] * (width - len(record)) for _, record in body)
    table = table_of_records(name, location, records, has_header)
    rows = body[1:] if has_header else body
    table.lines = np.array([number for number, _ in rows], np.int64)
    table.empty_lines = last_number - first_number + 1 - len(body)
    if unsaved:
        table.notes.append(Message(_about_formulas(name, unsaved), " They are read as blank or 0."))
    table.issues += [_unread_sheet(name, sheet.title, each.title) for each in unread]
    return table


def _unread_sheet(name: str, read: str, unread: str) -> Issue:
    message = Message(
        f"Only the sheet '{read}' was checked, and the cleaned manifest holds no other. "
        f"The sheet '{unread}' lists files too.",
        remedy="Save it as a file of its own, and check that.",
    )
    return Issue(UNREAD_DATA, message, path=f"{name}{INSIDE}{unread}")


def _about_formulas(name: str, unsaved: dict[int, str]) -> Message:
    first = next(iter(unsaved.values()))
    return Message(
        FilePath(name),
        f" has formulas with no saved value, the first in cell {first}.",
        remedy="Open and save it in Excel or LibreOffice, or replace the formulas with values.",
    )


class _Sheet:
    """The filled rows with their numbers: the first few at once, the rest on demand."""

    def __init__(self, sheet: Any, stand_ins: tuple[int | None, ...]) -> None:
        self.title = sheet.title
        self._maybe_unsaved: set[tuple[int, int]] = set()
        self.rest = self._filled_records(sheet, stand_ins)
        self.head = list(islice(self.rest, HEAD_RECORDS))

    def _filled_records(
        self, sheet: Any, stand_ins: tuple[int | None, ...]
    ) -> Iterator[tuple[int, list[str]]]:
        for number, cells in enumerate(_rows(sheet), 1):
            self._maybe_unsaved.update(
                (cell.row, cell.column)
                for cell in cells
                if cell.value in stand_ins and cell.data_type == "n" and cell is not EMPTY_CELL
            )
            record = list(map(_text, cells))
            if not is_blank(record):
                yield number, record[: filled_width(record)]

    def unsaved_formulas(self, content: bytes, first_row: int) -> dict[int, str]:
        """Find the first unsaved formula of each column. openpyxl needs a second pass for it."""
        firsts: dict[int, str] = {}
        if self._maybe_unsaved:
            sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[self.title]
            for cell in chain.from_iterable(islice(_rows(sheet), first_row - 1, None)):
                if cell.data_type == "f" and (cell.row, cell.column) in self._maybe_unsaved:
                    firsts.setdefault(cell.column, cell.coordinate)
        return firsts


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    return sheet.iter_rows()


def _lists_files(head: list[tuple[int, list[str]]]) -> bool:
    records = [record for _, record in head]
    titles, has_header = find_header(records)
    if has_header and any(map(is_file_column, records[titles])):
        return True
    return at_least_half(sum(any(map(names_file, record)) for record in records), len(records))


def _text(cell: Any) -> str:
    value = cell.value
    text = cell_text(value)
    if isinstance(value, datetime) and value.time() == time():
        return text[:10]
    if cell.data_type != "n" or not text.isdigit():
        return text
    parts = _id_format(cell.number_format)
    if not parts:
        return text
    places = parts.count(None)
    padded = text.zfill(places)
    # The first place takes all the digits that the others have no room for.
    digits = iter([padded[: 1 - places], *padded[1 - places :]])
    return "".join(next(digits) if part is None else part for part in parts)


@lru_cache
def _id_format(number_format: str) -> list[str | None]:
    """Split a format that pads, such as 00000 or "IMG_"0000. None stands for each digit."""
    for_positive = _LOCALE_OR_COLOUR.sub("", number_format.partition(";")[0])
    if _FORMAT_PART.sub("", for_positive):
        return []
    parts = [
        None if digit else "".join(text) for digit, *text in _FORMAT_PART.findall(for_positive)
    ]
    is_quantity = any(part and " " in part for part in parts)  # As 000 000 and 00" kg" are.
    return parts if parts.count(None) > 1 and not is_quantity else []
