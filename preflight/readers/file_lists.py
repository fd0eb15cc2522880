"""Read a file of a folder as a table, and find the images that it lists."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.by_name import ImagesByName
from preflight.model.majority import over_half
from preflight.model.table import Table, numbered_columns
from preflight.model.vocabulary.columns import id_likelihood, is_class_field
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.words import words
from preflight.readers.tables.delimited import read_delimited
from preflight.readers.tables.json_document import read_json
from preflight.readers.tables.text_file import TextFile
from preflight.storage.file_index import lower_suffix

WORKBOOK = ".xlsx"

_ROWS_TRIED = 1000
_NUMBERED_SHARE = 0.7  # Of a split, which a counter must cover unless its table names labels.
_BETWEEN_NAMES = re.compile(
    r"""[",;|<>\t\r\n]|(?<==)'|'(?=[\s/>,:\]])|(?<=\.\w{3})[ =:#]|(?<=\.\w{4})[ =:#]"""
)


def file_names_in(content: bytes) -> Iterator[str]:
    return filter(names_image, _BETWEEN_NAMES.split(content.decode("utf-8", "surrogateescape")))


def as_table(path: str, content: bytes, encoding: str | None = None) -> Table | None:
    if not content.strip() or lower_suffix(path) == ".xml":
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


def naming_column(table: Table, path: str, images: ImagesByName) -> int | None:
    """The column that names the most images, if that is over half of the rows or the images."""
    rows = list(table.cells(np.arange(min(len(table), _ROWS_TRIED))))
    best, most = None, 0
    for index, name in islice(enumerate(table.columns), 50):
        named = {row[index]: images.named_by(row[index], path) for row in rows}
        cells = [row[index] for row in rows if named[row[index]]]
        distinct = len(set(cells))
        # Epochs, counts and classes are small numbers too, but do not number a whole split.
        size = min(images.split_size(named[cells[0]][0]), _ROWS_TRIED) if cells else 0
        least = 1 if any(map(is_class_field, table.columns)) else max(1, _NUMBERED_SHARE * size)
        is_index = _may_count_images(table, index) and distinct > least
        is_list = len(table.columns) == 1 and over_half(distinct, len(cells))
        may_be_ids = id_likelihood(name) >= 2 or is_index or is_list
        if not may_be_ids and all(cell.strip().isdigit() for cell in cells):
            continue
        is_enough = over_half(len(cells), len(rows)) or over_half(distinct, images.count)
        if is_enough and distinct > most:
            best, most = index, distinct
    return best


def _may_count_images(table: Table, index: int) -> bool:
    is_unnamed_key = index == 0 and table.columns == numbered_columns(2)
    return is_unnamed_key or not words(table.columns[index]).isdisjoint(["index", "no", "number"])
