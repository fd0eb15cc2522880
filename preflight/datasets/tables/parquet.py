"""Parquet, through pyarrow."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from preflight.datasets.tables.cells import BLOCK_ROWS, cell_text, text_series
from preflight.errors import PreflightError
from preflight.model.dataset import Dataset
from preflight.model.samples import Indices
from preflight.model.wording import shorten

if TYPE_CHECKING:
    import pandas as pd

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class ParquetTable(Dataset):
    def __init__(self, name: str, location: str | None, suffix: str, content: bytes) -> None:
        super().__init__(name, location, suffix)
        try:
            self._whole = pq.ParquetFile(pa.BufferReader(content)).read()
            self._whole.validate(full=True)
            names = self._whole.column_names
        except (pa.ArrowException, OSError, ValueError) as error:
            raise PreflightError(
                f"{name} cannot be read as Parquet ({shorten(str(error).strip(), 200)}). "
                "Save or download it again."
            ) from error
        # The unnamed index that pandas stores would make every row differ from every other.
        shown = [index for index, name in enumerate(names) if not _PANDAS_INDEX.fullmatch(name)]
        self._table = self._whole.select(shown).replace_schema_metadata()
        self.columns = self._table.column_names

    def __len__(self) -> int:
        return self._table.num_rows if self.columns else 0

    def column(self, index: int) -> list[str]:
        return _texts(self._table.column(index))

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = _select(self._table, rows[start : start + BLOCK_ROWS])
            yield from map(list, zip(*map(_texts, block.columns), strict=True))

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        table = _select(self._table, rows)
        frame = table.to_pandas()
        for index in text_columns:
            frame.isetitem(index, text_series(_texts(table.column(index))))
        return frame

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(_select(self._whole, rows), buffer)
        handle.write(buffer.getvalue())


def _select(table: pa.Table, rows: Indices) -> pa.Table:
    if not len(rows):
        return table.slice(0, 0)
    first, last = int(rows[0]), int(rows[-1])
    wanted = np.zeros(last + 1 - first, bool)
    wanted[np.asarray(rows) - first] = True
    try:
        return table.slice(first, len(wanted)).filter(wanted)
    except pa.ArrowNotImplementedError:  # String views can only be sliced.
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return pa.concat_tables(table.slice(int(run[0]), len(run)) for run in runs)


def _texts(column: pa.ChunkedArray) -> list[str]:
    # As text, a float32 is 0.1 and not 0.10000000149; and a date need not fit Python's range.
    if pa.types.is_float32(column.type):
        return list(map(cell_text, column.to_numpy()))
    if pa.types.is_temporal(column.type) or pa.types.is_integer(column.type):
        column = column.cast(pa.string())
    return list(map(cell_text, column.to_pylist()))
