"""A table whose rows pair with the records of a store by their number, as `{#}` says."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from preflight.model.dataset import Dataset, column_index
from preflight.model.samples import Indices, Layout
from preflight.model.stores import StoreFault
from preflight.readers.stores import faults
from preflight.readers.stores.shards import Shard
from preflight.storage.catalogue import Catalogue, split_index
from preflight.storage.locations import INSIDE, join
from preflight.storage.storage import Storage

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = "{#}"
_COLUMN = "preflight_index"


def locate_numbered(
    dataset: Dataset,
    typed: Mapping[str, Sequence[str]],
    locate: Callable[..., Layout],
    storage: Storage,
) -> tuple[Dataset, Layout]:
    """As locate, which takes the roles as keywords, but it knows the number of a row."""
    texts = (text for own in typed.values() for text in own)
    if not any(_NUMBER in text for text in texts) or column_index(dataset.columns, "#") is not None:
        return dataset, locate(dataset, **typed)
    table = _Numbered(dataset)
    field = f"{{{table.columns[-1]}}}"
    roles = {kind: [text.replace(_NUMBER, field) for text in own] for kind, own in typed.items()}
    layout = locate(table, **roles)
    table.store_faults += table.count_faults(layout, storage)
    return table, replace(layout, flags=[flag.replace(field, _NUMBER) for flag in layout.flags])


class _Numbered(Dataset):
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
            f"Once rows are dropped, {_NUMBER} no longer fits. With the cleaned table, "
            f"use its column {self._name} in its place.",
        ]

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
