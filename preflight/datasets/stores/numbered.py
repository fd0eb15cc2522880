"""A table whose rows pair with the records of a store by their number, as `{#}` says."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, BinaryIO

from preflight.datasets.stores import faults
from preflight.datasets.stores.shards import Shard
from preflight.items.catalogue import Catalogue, split_index
from preflight.items.locations import INSIDE, join
from preflight.items.storage import Storage
from preflight.model.dataset import Dataset, column_index
from preflight.model.samples import Indices, Layout
from preflight.model.stores import StoreFault

if TYPE_CHECKING:
    import pandas as pd

NUMBER = "{#}"
_COLUMN = "preflight_index"


def is_numbered(dataset: Dataset, texts: Collection[str]) -> bool:
    return any(NUMBER in text for text in texts) and column_index(dataset.columns, "#") is None


class Numbered(Dataset):
    """The table with a last column, which keeps each row's number once others are dropped."""

    def __init__(self, table: Dataset) -> None:
        vars(self).update(vars(table))
        self._table = table
        self._name = _COLUMN
        while self._name in table.columns:
            self._name += "_"
        self.columns = [*table.columns, self._name]
        self.notes = [
            *table.notes,
            f"Once rows are dropped, {NUMBER} no longer fits. With the cleaned table, "
            f"use its column {self._name} in its place.",
        ]

    def fill_in(self, texts: Collection[str]) -> tuple[str, ...]:
        return tuple(text.replace(NUMBER, f"{{{self._name}}}") for text in texts)

    def as_typed(self, flags: Collection[str]) -> list[str]:
        return [flag.replace(f"{{{self._name}}}", NUMBER) for flag in flags]

    def __len__(self) -> int:
        return len(self._table)

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        width = len(self._table.columns)
        for row, cells in zip(rows.tolist(), self._table.cells(rows), strict=True):
            yield [*cells[:width], str(row), *cells[width:]]

    def column(self, index: int) -> list[str]:
        is_number = index == len(self._table.columns)
        return list(map(str, range(len(self)))) if is_number else self._table.column(index)

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        own = [index for index in text_columns if index < len(self._table.columns)]
        return self._table.frame(rows, own).assign(**{self._name: rows})

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._table.write_numbered_rows(rows, self._name, handle)

    def count_faults(self, layout: Layout, storage: Storage) -> Iterator[StoreFault]:
        """Of each role that runs along one field of one store."""
        for column in layout.path_columns:
            if column.columns == (len(self._table.columns),):
                store, _, item = column.paths[0].partition(INSIDE)
                name, index = split_index(item)
                location = join(layout.root, store)
                (found,) = storage.catalogues([location]) if index == 0 else [None]
                if isinstance(found, Catalogue) and name in found.fields:
                    yield from faults.of_counts(Shard(store, location, found), name, len(self))
