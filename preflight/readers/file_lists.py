"""Read a file of a folder as a table, and find the images that it lists."""

import re
from collections.abc import Iterator
from itertools import compress

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.by_name import ImagesByName
from preflight.model.majority import mostly, over_half
from preflight.model.table import Table, numbered_columns
from preflight.model.vocabulary.columns import id_likelihood, is_class_field
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.words import words
from preflight.readers.tables.delimited import read_delimited
from preflight.readers.tables.json_document import read_json
from preflight.readers.tables.text_file import TextFile
from preflight.storage.file_index import lower_suffix

WORKBOOK = ".xlsx"

_ROWS_TRIED, _COLUMNS_TRIED = 1000, 50
_BYTES_TRIED = 1 << 14
_ONLY_NUMBERS = re.compile(r"\s*-?\d[-\d.,\s]*")
_NUMBERED_SHARE = 0.7  # Of a split, which a counter must cover unless its table names labels.
_BETWEEN_NAMES = re.compile(
    r"""[",;|<>\t\r\n]|(?<==)'|'(?=[\s/>,:\]])|(?<=\.\w{3})[ =:#]|(?<=\.\w{4})[ =:#]"""
)


def file_names_in(content: bytes) -> Iterator[str]:
    return filter(names_image, _BETWEEN_NAMES.split(content.decode("utf-8", "surrogateescape")))


def as_table(path: str, content: bytes, encoding: str | None = None) -> Table | None:
    if not content.strip() or lower_suffix(path) == ".xml" or _has_numbers_below_names(content):
        return None
    try:
        if lower_suffix(path) == ".parquet":
            from preflight.readers.tables.parquet import ParquetTable

            return ParquetTable(path, None, ".parquet", content)
        if lower_suffix(path) == WORKBOOK:
            from preflight.readers.tables.workbook import read_workbook

            return read_workbook(path, None, content)
        text = TextFile(path, content, encoding)
        if lower_suffix(path) == ".json" or content.lstrip().startswith(b"{"):
            is_lines = lower_suffix(path) != ".json" and b"\n" in content.strip()
            return read_json(text, None, ".jsonl" if is_lines else ".json")
        return read_delimited(text, None, ".csv")
    except (PreflightError, ImportError):
        return None


def _has_numbers_below_names(content: bytes) -> bool:
    """Some lists give each image a line, and then one to each of its boxes. They are no tables."""
    lines = content[:_BYTES_TRIED].decode("latin-1").splitlines()
    are_numbers = [_ONLY_NUMBERS.fullmatch(line) is not None for line in lines[1:]]
    below_names = list(compress(are_numbers, map(names_image, lines)))
    return len(below_names) > 1 and mostly(below_names)


def naming_column(table: Table, path: str, images: ImagesByName) -> int | None:
    """The column that names the most images, if that is over half of the rows or the images."""
    rows = list(table.cells(np.arange(min(len(table), _ROWS_TRIED))))
    best, most = None, 0
    for index in range(min(len(table.columns), _COLUMNS_TRIED)):
        cells = [row[index] for row in rows if images.named_by(row[index], path)]
        distinct = len(set(cells))
        are_numbers = all(cell.strip().isdigit() for cell in cells)
        if not cells or (are_numbers and not _may_be_ids(table, index, cells, path, images)):
            continue
        is_enough = over_half(len(cells), len(rows)) or over_half(distinct, images.count)
        if is_enough and distinct > most:
            best, most = index, distinct
    return best


def _may_be_ids(
    table: Table, index: int, cells: list[str], path: str, images: ImagesByName
) -> bool:
    """Epochs, counts and classes are small numbers too, but do not number a whole split."""
    name, distinct = table.columns[index], len(set(cells))
    if id_likelihood(name) >= 2:
        return True
    if len(table.columns) == 1 and over_half(distinct, len(cells)):
        return True
    is_unnamed_key = index == 0 and table.columns == numbered_columns(2)
    if distinct < 2 or not (is_unnamed_key or words(name) & {"index", "no", "number"}):
        return False
    split_size = min(images.split_size(images.named_by(cells[0], path)[0]), _ROWS_TRIED)
    return distinct > _NUMBERED_SHARE * split_size or any(map(is_class_field, table.columns))
