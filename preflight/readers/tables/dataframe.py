"""A pandas DataFrame as a manifest."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from preflight.model.samples import Indices
from preflight.model.table import Move, Table
from preflight.readers.tables.cells import BLOCK_ROWS, cell_text, csv_blocks, moved_cells


class FrameTable(Table):
    """Named levels of the index count as columns, since `set_index("id")` moves the ids there."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__("the DataFrame", None, ".csv")
        self._frame = frame.copy(deep=True)
        own = [_column_name(label) for label in frame.columns]
        levels = {
            level: _column_name(label)
            for level, label in enumerate(frame.index.names)
            if label is not None and _column_name(label) not in own
        }
        self.columns = [*levels.values(), *own]
        self._values = [
            *(self._frame.index.get_level_values(level).array for level in levels),
            *(self._frame.iloc[:, index].array for index in range(len(own))),
        ]

    def __len__(self) -> int:
        return len(self._frame) if self.columns else 0

    def column(self, index: int) -> list[str]:
        return _texts(self._values[index])

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            yield from map(list, zip(*(_texts(each[block]) for each in self._values), strict=True))

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return self._frame.take(rows)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        for block in csv_blocks(chain([self.columns], self.cells(rows))):
            handle.write(block)

    def write_moved_rows(
        self, rows: Indices, columns: Collection[int], move: Move, handle: BinaryIO
    ) -> None:
        moved = (moved_cells(cells, columns, move) for cells in self.cells(rows))
        handle.writelines(csv_blocks(chain([self.columns], moved)))

    def write_numbered_rows(self, rows: Indices, name: str, handle: BinaryIO) -> None:
        numbered = ([*cells, str(row)] for row, cells in zip(rows, self.cells(rows), strict=True))
        handle.writelines(csv_blocks(chain([[*self.columns, name]], numbered)))


def _column_name(label: object) -> str:
    if isinstance(label, tuple):
        return "_".join(filter(None, map(cell_text, label)))
    return cell_text(label)


def _texts(values: Any) -> list[str]:
    # As Python floats, float32 values would gain digits that the user never saw.
    is_short_float = str(values.dtype).lower() in ("float16", "float32")
    items = list(values) if is_short_float else np.asarray(values.astype(object)).tolist()
    missing = np.asarray(pd.isna(values)).tolist()
    return ["" if absent else cell_text(item) for item, absent in zip(items, missing, strict=True)]
