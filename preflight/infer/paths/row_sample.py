"""The rows that inference looks at."""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from preflight.infer.paths.known import Known
from preflight.infer.paths.templates import normalize_paths, pad
from preflight.model.majority import mostly
from preflight.model.table import Table
from preflight.model.vocabulary.files import names_image, split_extension
from preflight.storage.locations import is_url

PROBED_ROWS = 200
_FIRST_ROWS = 20
_MAX_CELLS = 200_000
_MAX_ROWS = 20_000
_MAX_PATH_LENGTH = 4096
_MAX_NAME_LENGTH = 255


class RowSample:
    """Thousands of rows to recognise listed files by; the first PROBED_ROWS are also probed.

    The order is shuffled, since manifests are often sorted by class. A cell that cannot be part of
    a path, such as a run-length mask, is held as a blank.
    """

    def __init__(self, table: Table, known: Known, most_rows: int = _MAX_ROWS) -> None:
        self.known = known
        self.table = table
        total, width = len(table), len(table.columns)
        size = min(total, most_rows, max(PROBED_ROWS, _MAX_CELLS // width))
        first = min(total, _FIRST_ROWS)
        self._rows = [
            *range(first),
            *random.Random(0).sample(range(first, total), size - first),
        ]

    @cached_property
    def columns(self) -> list[list[str]]:
        ascending = sorted(self._rows)
        cells = (list(map(_usable, row)) for row in self.table.cells(np.array(ascending)))
        by_row = dict(zip(ascending, cells, strict=True))
        return [
            normalize_paths([by_row[row][column] for row in self._rows])
            for column in range(len(self.table.columns))
        ]

    @cached_property
    def names(self) -> set[str]:
        """All that a file or folder of these rows may be called."""
        cells = {cell for column in self.columns for cell in column}
        names = {part for cell in cells for part in cell.split("/")}
        return names | {split_extension(name)[0] for name in names if "." in name}

    def padded(self, column: int, width: int) -> "RowSample":
        """The same rows, with that column's numbers as they are on disk."""
        other = RowSample(self.table, self.known, len(self._rows))
        other.columns = list(self.columns)
        other.columns[column] = pad(self.columns[column], width)
        return other

    def cells(self, columns: Iterable[int], rows: Sequence[int]) -> dict[int, list[str]]:
        return {column: [self.columns[column][row] for row in rows] for column in columns}

    def probed_rows(self, column: int, most: int = PROBED_ROWS) -> list[int]:
        """The first rows whose cell in this column is not blank."""
        filled_rows = (row for row, cell in enumerate(self.columns[column]) if cell)
        return list(islice(filled_rows, most))

    def filled(self, column: int) -> list[str]:
        return list(islice(filter(None, self.columns[column]), PROBED_ROWS))

    def repeats(self, column: int) -> bool:
        cells = self.filled(column)
        return len(set(cells)) < len(cells)

    def holds_urls(self, column: int) -> bool:
        return mostly(map(is_url, self.filled(column)))

    def holds_folders(self, column: int) -> bool:
        return mostly("/" in cell for cell in self.filled(column))

    def holds_numbers(self, column: int) -> bool:
        """Whether most cells are whole numbers, with or without an extension."""
        return mostly(split_extension(cell)[0].isdigit() for cell in self.filled(column))

    def holds_image_names(self, column: int) -> bool:
        return mostly(map(names_image, self.filled(column)))


def _usable(cell: str) -> str:
    if len(cell) <= _MAX_NAME_LENGTH:
        return cell.strip()
    if len(cell) > _MAX_PATH_LENGTH:
        return ""
    longest = max(map(len, cell.replace("\\", "/").split("/")))
    return cell.strip() if longest <= _MAX_NAME_LENGTH or is_url(cell) else ""
