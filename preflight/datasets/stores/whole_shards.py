"""A table whose cells name whole shards. Each record is judged as a row of its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np

from preflight.datasets.columns import read_columns
from preflight.datasets.names import is_like_pictures, names_file, names_image
from preflight.datasets.picture_fields import are_labels, images_among, items_of, picture_fields
from preflight.datasets.stores import faults
from preflight.datasets.stores.shards import Shard
from preflight.items.catalogue import Catalogue
from preflight.items.locations import INSIDE, is_url, join
from preflight.items.storage import Storage
from preflight.model.dataset import Dataset
from preflight.model.observations import Observation
from preflight.model.samples import Flags, Indices, Layout, Samples
from preflight.model.settings import Settings
from preflight.model.stores import UNREAD_LABELS, StoreFault
from preflight.model.wording import quoted

if TYPE_CHECKING:
    import pandas as pd

_LOOKED_AT, _PROBED = 10_000, 8
_SHARD_URL = re.compile(r"\.(tfrec|record|tar|tgz|parquet|arrow)|-of-[0-9]")


class Unfolded(NamedTuple):
    paths: list[str]  # Of each record, and of each file that is no shard.
    owners: Indices  # The row of each, ascending.
    faults: list[StoreFault]  # On the table's own rows.

    @property
    def firsts(self) -> Indices:
        """Per row, the place of its first record."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))


def unfold(layout: Layout, checked: Flags, storage: Storage) -> tuple[Layout, Unfolded | None]:
    """In the layout, each shard's first record then stands for it."""
    image, *others = layout.path_columns
    paths = image.paths
    if not checked.all():
        paths = [path * chosen for path, chosen in zip(paths, checked.tolist(), strict=True)]
    if not (unfolded := _unfold(layout.root, paths, storage)):
        return layout, None
    firsts = [unfolded.paths[place] for place in unfolded.firsts.tolist()]
    return replace(layout, path_columns=[replace(image, paths=firsts), *others]), unfolded


def record_rows(
    table: Dataset, samples: Samples, unfolded: Unfolded, items: Indices, settings: Settings
) -> tuple[RecordRows, Samples]:
    rows, owners = RecordRows(table, unfolded), unfolded.owners
    image, *others = (
        replace(role, items=role.items[owners], misspellings=()) for role in samples.roles
    )
    roles = (replace(image, items=items), *others)
    return rows, read_columns(
        rows, settings, Samples(roles, samples.checked[owners], samples.path_columns)
    )


def _unfold(root: str, paths: Sequence[str], storage: Storage) -> Unfolded | None:
    """None where no cell names a shard. Only a few are tried, since most tables have none."""
    doubtful = [path for path in paths[:: len(paths) // _LOOKED_AT + 1] if _may_be_shard(path)]
    probed = [join(root, path) for path in doubtful[:_PROBED]]
    if not any(map(_is_shard, storage.catalogues(probed))):
        return None
    names = list(filter(_may_be_shard, dict.fromkeys(paths)))
    found = dict(zip(names, storage.catalogues([join(root, name) for name in names]), strict=True))
    items: list[str] = []
    counts = []
    seen: list[StoreFault] = []
    for row, path in enumerate(paths):
        own = [path]
        if isinstance(catalogue := found.get(path), Catalogue) and catalogue.is_shard:
            own = [path + INSIDE + item for item in _pictures(catalogue)] or own
            seen += _faults(Shard(path, path, catalogue), row)
        items += own
        counts.append(len(own))
    return Unfolded(items, np.repeat(np.arange(len(paths)), counts), seen)


def _may_be_shard(path: str) -> bool:
    """Trying a URL costs a request, so it must look like one."""
    if not path or INSIDE in path or names_file(path):
        return False
    return not is_url(path) or _SHARD_URL.search(path) is not None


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
    yield from faults.of_unread(shard.name, shard.catalogue)
    pictures = picture_fields([shard.catalogue])
    if masks := sorted(set(pictures) - set(images_among(pictures))):
        message = f"The masks in {quoted(masks)} are not checked. Give the shards as the manifest."
        yield StoreFault(UNREAD_LABELS, shard.name, message)
    if shard.catalogue.damage:
        yield StoreFault(Observation.DAMAGED_STORE, shard.name, shard.catalogue.damage, row)
    else:
        fields = shard.catalogue.fields
        used = {*pictures, *filter(are_labels, fields)}
        for fault in faults.of_records(shard, 0, 1 << 62, "", used):
            yield fault._replace(row=row)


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
