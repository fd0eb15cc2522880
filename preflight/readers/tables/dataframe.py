"""A pandas DataFrame as a manifest."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd

from preflight.model.samples import Indices
from preflight.readers.tables.cells import BLOCK_ROWS, cell_text
from preflight.readers.tables.columns import MemoryTable


class FrameTable(MemoryTable):
    """Named levels of the index count as columns, since `set_index("id")` moves the ids there."""

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__("the DataFrame", None, ".csv")
        self._frame = frame.copy(deep=True)
        names = [_column_name(label) for label in frame.columns]
        self._values: list[Any] = []
        for level, label in enumerate(frame.index.names):
            if label is not None and _column_name(label) not in names:
                self.columns.append(_column_name(label))
                self._values.append(self._frame.index.get_level_values(level).array)
        self.columns += names
        self._values += [self._frame.iloc[:, index].array for index in range(len(names))]

    def __len__(self) -> int:
        return len(self._frame) if self.columns else 0

    def column(self, index: int) -> list[str]:
        return _texts(self._values[index])

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            columns = [_texts(values[block]) for values in self._values]
            yield from map(list, zip(*columns, strict=True))

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return self._frame.take(rows)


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
