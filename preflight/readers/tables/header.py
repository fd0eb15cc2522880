"""Tell a table's title, header and first row apart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from preflight.model.vocabulary.columns import is_file_column, is_usual_column
from preflight.model.vocabulary.files import names_file

Record = Sequence[str]

HEAD_RECORDS = 200
MAX_TITLE_RECORDS = 30

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"\w+")
_DIGITS = re.compile(r"\d+")
_MISSING = frozenset(["", "na", "n/a", "nan", "null", "none", "-", "?"])
_COMPARED_COLUMNS = 40
_COMPARED_LENGTH = 300


class HeaderPlace(NamedTuple):
    titles: int  # Records above the header or, without one, above the first row.
    has_header: bool


def is_blank(record: Record) -> bool:
    return not "".join(record).strip()


def filled_width(record: Record) -> int:
    """Count the cells up to the last filled one."""
    return next((end for end in range(len(record), 0, -1) if record[end - 1].strip()), 0)


def most_common(values: Iterable[int]) -> int:
    """Return the most common width. The larger wins a tie, since titles are narrower than rows."""
    return max(Counter(values).items(), key=lambda item: item[::-1])[0]


def find_header(head: Sequence[Record]) -> HeaderPlace:
    """Find the header among the first records of a table, none of which is blank."""
    records = [[cell.strip()[-_COMPARED_LENGTH:] for cell in record] for record in head]
    first = range(min(len(records), MAX_TITLE_RECORDS + 1))
    lead = list(takewhile(lambda index: not _is_row(records, index), first))
    length = most_common(map(len, records))
    width = max(most_common(map(filled_width, records)), min(2, length))
    plain = [index for index in lead if not _is_comment(records[index], length)]
    wide = [index for index in plain if filled_width(records[index]) >= width]
    named = [index for index in plain if any(map(is_usual_column, records[index]))]
    several = [index for index in plain if sum(map(bool, records[index])) > 1]
    has_rows = len(lead) < len(records)
    is_list_of_files = width == 1 and has_rows and names_file(records[len(lead)][0])
    if len(records[0]) == 1 and width == 1 and is_file_column(records[0][0]):
        return HeaderPlace(0, True)
    from_best_to_worst = (
        [index for index in named if index in wide],
        [index for index in named if index in several],
        [index for index in first if _is_header_below_notes(records, index)],
        [index for index in wide if is_list_of_files and _WORD.fullmatch(records[index][0])],
        wide,
        named,
        several[-1:] if has_rows else lead,
    )
    for candidates in from_best_to_worst:
        if candidates:
            return HeaderPlace(candidates[0], True)
    return HeaderPlace(len(lead), False)


def lacks_first_name(header: Record, rows: Sequence[Record]) -> bool:
    """R and many lists of attributes give no name to the files. pandas makes them the index."""
    is_one_short = all(filled_width(row) == len(header) + 1 and names_file(row[0]) for row in rows)
    return bool(rows) and is_one_short and not is_file_column(header[0])


def _is_comment(record: Record, length: int) -> bool:
    """Whether a record is a comment. `# path,label`, as numpy writes it, is a header."""
    names = (cell.lstrip("# ") for cell in record)
    is_header = len(record) == length and (record[0] == "#" or any(map(is_usual_column, names)))
    return record[0].startswith("#") and not is_header


def _is_header_below_notes(records: Sequence[Record], index: int) -> bool:
    """Whether it is a clear header, even below lines that could be rows, such as `Version,2`."""
    record = records[index]
    width = filled_width(record)
    return (
        sum(map(bool, record)) > 1
        and not record[0].startswith("#")
        and any(map(is_file_column, record[:_COMPARED_COLUMNS]))
        and all(filled_width(r) < width or not any(map(names_file, r)) for r in records[:index])
        and index + 1 < len(records)
        and False in _verdicts(records, index)
        and _is_row(records, index + 1)
    )


def _is_row(records: Sequence[Record], index: int) -> bool:
    """Whether a record is like those below it. Without evidence it is not, as pandas assumes."""
    filled = [cell for cell in records[index] if cell]
    if filled[0].startswith("# ") or filled[0] == "#":
        return False
    if any(map(names_file, filled)):
        return True
    if len(filled) > 2 and list(records[index]) == ["", *map(str, range(len(filled)))]:
        return False  # pandas numbers the columns that have no names, and not its index.
    if index + 1 == len(records):
        return any(map(_NUMBER.fullmatch, filled)) and not any(map(is_usual_column, filled))
    verdicts = _verdicts(records, index)
    return True in verdicts and False not in verdicts


def _verdicts(records: Sequence[Record], index: int) -> list[bool | None]:
    below = records[index + 1 :]
    return [
        _fits(cell, [other[column] for other in below if column < len(other)], index == 0)
        for column, cell in enumerate(records[index][:_COMPARED_COLUMNS])
    ]


def _fits(cell: str, column: list[str], is_first: bool) -> bool | None:
    """Whether a cell is like the cells below it, or None if that does not show."""
    if is_first and is_usual_column(cell) and cell not in column:
        return False
    # The header may still be to come, or come again where files were joined end to end.
    column = [each for each in column if each.lower() not in _MISSING and not is_usual_column(each)]
    if cell.lower() in _MISSING or not column:
        return None
    if cell in column:
        return True

    def nearly_all(hits: Iterable[object]) -> bool:
        return sum(map(bool, hits)) >= 0.8 * len(column)

    if nearly_all(map(names_file, column)):
        return " " not in cell and "." in cell[1:] and not is_usual_column(cell)
    if nearly_all(map(_NUMBER.fullmatch, column)):
        return _NUMBER.fullmatch(cell) is not None
    if nearly_all("/" in other or "\\" in other for other in column):
        return "/" in cell or "\\" in cell
    column_has_digits = nearly_all(map(_DIGITS.search, column))
    if not _DIGITS.search(cell):
        return False if column_has_digits else None
    shapes = {_DIGITS.sub("0", other) for other in column}
    if _DIGITS.sub("0", cell) in shapes:
        return True
    if is_usual_column(cell.rstrip("0123456789")):
        return False
    if nearly_all(len(other) == len(cell) for other in column):
        return True
    return True if column_has_digits and " " not in cell else None
