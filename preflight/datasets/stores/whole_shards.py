"""A table whose cells name whole shards. Each record is judged as a row of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from preflight.datasets.names import is_like_pictures, names_file, names_image
from preflight.datasets.stores import faults
from preflight.datasets.stores.pictures import images_among, items_of, picture_fields
from preflight.datasets.stores.shards import Shard
from preflight.items.catalogue import Catalogue
from preflight.items.locations import INSIDE, is_url, join
from preflight.items.storage import Storage
from preflight.model.dataset import Dataset
from preflight.model.observations import Observation
from preflight.model.samples import Indices
from preflight.model.stores import StoreFault

if TYPE_CHECKING:
    import pandas as pd

_PROBED = 8


class Unfolded(NamedTuple):
    paths: list[str]  # Of each record, and of each file that is no shard.
    owners: Indices  # The row of each, ascending.
    faults: list[StoreFault]  # On the table's own rows.

    @property
    def firsts(self) -> Indices:
        """Per row, the place of its first record."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))


def unfold(root: str, paths: Sequence[str], storage: Storage) -> Unfolded | None:
    """None where no cell names a shard. Only a few are tried, since most tables have none."""
    doubtful = (path for path in paths if path and INSIDE not in path and not names_file(path))
    probed = [
        path
        for path in islice(doubtful, _PROBED)
        if not is_url(path) or "." in path[-10:] or "-of-" in path
    ]
    if not any(map(_is_shard, storage.catalogues([join(root, path) for path in probed]))):
        return None
    names = [p for p in dict.fromkeys(paths) if p and INSIDE not in p and not names_file(p)]
    found = dict(zip(names, storage.catalogues([join(root, name) for name in names]), strict=True))
    items: list[str] = []
    counts, seen = [], []
    for row, path in enumerate(paths):
        own = [path]
        if isinstance(catalogue := found.get(path), Catalogue) and catalogue.is_shard:
            own = [path + INSIDE + item for item in _pictures(catalogue)] or own
            seen += _faults(Shard(path, path, catalogue), row)
        items += own
        counts.append(len(own))
    return Unfolded(items, np.repeat(np.arange(len(paths)), counts), seen)


def _is_shard(found: object) -> bool:
    return isinstance(found, Catalogue) and found.is_shard


def _pictures(catalogue: Catalogue) -> list[str]:
    fields = catalogue.fields
    if not fields:
        return [name for name in catalogue.members if names_image(name) and "._" not in name]
    count = max(field.length for field in fields.values())
    names = images_among(picture_fields([catalogue]))
    names = names or [name for name in fields if is_like_pictures(name)][:1]
    return [item for name in names for item in items_of(catalogue, name, count)]


def _faults(shard: Shard, row: int) -> Iterator[StoreFault]:
    if shard.catalogue.damage:
        yield StoreFault(Observation.DAMAGED_STORE, shard.name, shard.catalogue.damage, row)
    else:
        yield from (each._replace(row=row) for each in faults.of_records(shard, 0, 1 << 62, ""))


class RecordRows(Dataset):
    """The table with each row once for each of its records. It is only read, never written."""

    def __init__(self, table: Dataset, unfolded: Unfolded) -> None:
        super().__init__(table.name, table.location, table.suffix)
        self.columns, self.owners, self._table = table.columns, unfolded.owners, table
        firsts = unfolded.firsts
        self.ragged_rows = firsts[table.ragged_rows]
        self.store_faults = [
            fault._replace(row=int(firsts[fault.row])) if fault.row >= 0 else fault
            for fault in (*table.store_faults, *unfolded.faults)
        ]

    def __len__(self) -> int:
        return len(self.owners)

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        distinct, places = np.unique(self.owners[rows], return_inverse=True)
        return map(list(self._table.cells(distinct)).__getitem__, places.tolist())

    def column(self, index: int) -> list[str]:
        return list(map(self._table.column(index).__getitem__, self.owners.tolist()))

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return self._table.frame(np.unique(self.owners[rows]), text_columns)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._table.write_rows(np.unique(self.owners[rows]), handle)
