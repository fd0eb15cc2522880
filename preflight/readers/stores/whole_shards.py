"""Cells that name whole shards, or records of several pictures. Each picture is judged as a row."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from preflight.infer.columns import read_columns
from preflight.model.dataset import Dataset
from preflight.model.objects import NO_ROW, Objects
from preflight.model.observations import Observation
from preflight.model.samples import Flags, Indices, Layout, Samples
from preflight.model.settings import Settings
from preflight.model.stores import UNREAD_LABELS, StoreFault
from preflight.model.vocabulary import is_like_pictures, names_file, names_image
from preflight.model.wording import quoted
from preflight.readers.picture_fields import are_labels, images_among, items_of, picture_fields
from preflight.readers.stores import faults
from preflight.readers.stores.record_pictures import pictures_by_path
from preflight.readers.stores.shards import Shard
from preflight.storage.catalogue import Catalogue
from preflight.storage.locations import INSIDE, is_url, join
from preflight.storage.storage import Storage

if TYPE_CHECKING:
    import pandas as pd

_LOOKED_AT, _PROBED = 10_000, 8
_SHARD_URL = re.compile(r"\.(tfrec|record|tar|tgz|parquet|arrow)|-of-[0-9]")


class Unfolded(NamedTuple):
    paths: list[list[str]]  # For each role: of each picture, and of each file that is no shard.
    owners: Indices  # The row of each, ascending.
    faults: list[StoreFault]  # On the table's own rows.
    has_shards: bool  # Otherwise the pictures of a row belong to one sample.

    @property
    def firsts(self) -> Indices:
        """Per row, the place of its first record."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))


def unfold(layout: Layout, checked: Flags, storage: Storage) -> tuple[Layout, Unfolded | None]:
    """In the layout, each shard's first record then stands for it."""
    by_role = [column.paths for column in layout.path_columns]
    if not checked.all():
        chosen = checked.tolist()
        by_role = [
            [path if chosen[row] else "" for row, path in enumerate(each)] for each in by_role
        ]
    if not (unfolded := _unfold(layout.root, by_role, storage)):
        return layout, None
    firsts = unfolded.firsts.tolist()
    columns = [
        replace(column, paths=[paths[place] for place in firsts])
        for column, paths in zip(layout.path_columns, unfolded.paths, strict=True)
    ]
    return replace(layout, path_columns=columns), unfolded


def record_rows(
    table: Dataset, samples: Samples, unfolded: Unfolded, items: list[Indices], settings: Settings
) -> tuple[RecordRows, Samples]:
    rows, owners = RecordRows(table, unfolded), unfolded.owners
    roles = tuple(
        replace(role, items=own, misspellings=())
        for role, own in zip(samples.roles, items, strict=True)
    )
    # A row's objects lie on its first picture.
    objects = samples.objects
    if objects is not None:
        objects = renumbered(objects, unfolded.firsts, owners)
    records = Samples(
        roles,
        samples.checked[owners],
        samples.path_columns,
        objects=objects,
        sample_of_row=None if unfolded.has_shards else owners,
    )
    return rows, read_columns(rows, settings, records)


def renumbered(objects: Objects, new_rows: Indices, old_rows: Indices) -> Objects:
    """The objects of a table for its records, or the reverse. Each array maps the other's rows."""
    new_rows = np.append(new_rows, NO_ROW)  # The last place takes NO_ROW.
    sizes, turned = objects.declared_sizes, objects.turned_rows
    return replace(
        objects,
        rows=new_rows[objects.rows],
        faults=[fault._replace(row=int(new_rows[fault.row])) for fault in objects.faults],
        declared_sizes=None if sizes is None else sizes[old_rows],
        turned_rows=None if turned is None else turned[old_rows],
    )


def _unfold(root: str, by_role: list[list[str]], storage: Storage) -> Unfolded | None:
    """None where each cell names one picture."""
    shards = _named_shards(root, by_role[0], storage)
    records = {name: _pictures(name, catalogue) for name, catalogue in shards.items()}
    replaced: dict[str, list[str]] = {}
    for paths in (*by_role, *records.values()):
        replaced |= pictures_by_path(root, paths, storage)
    for name, paths in records.items():
        replaced[name] = [each for path in paths for each in replaced.get(path, [path])] or [name]
    if not replaced:
        return None
    unfolded: list[list[str]] = [[] for _ in by_role]
    counts = []
    seen: list[StoreFault] = []
    for row, cells in enumerate(zip(*by_role, strict=True)):
        pictures = [replaced.get(cell, [cell]) for cell in cells]
        count = max(map(len, pictures))
        # Pictures pair by position. An image with several masks is repeated for each of them.
        for paths, own in zip(unfolded, pictures, strict=True):
            paths.extend(own + own[-1:] * (count - len(own)))
        counts.append(count)
        if cells[0] in shards:
            seen += _faults(Shard(cells[0], cells[0], shards[cells[0]]), row)
    return Unfolded(unfolded, np.repeat(np.arange(len(counts)), counts), seen, bool(shards))


def _named_shards(root: str, paths: Sequence[str], storage: Storage) -> dict[str, Catalogue]:
    """The cells that name a whole shard. A few are tried first, since most tables have none."""
    doubtful = [path for path in paths[:: len(paths) // _LOOKED_AT + 1] if _may_be_shard(path)]
    probed = [join(root, path) for path in doubtful[:_PROBED]]
    if not any(map(_is_shard, storage.catalogues(probed))):
        return {}
    names = list(filter(_may_be_shard, dict.fromkeys(paths)))
    found = storage.catalogues([join(root, name) for name in names])
    return {name: each for name, each in zip(names, found, strict=True) if _is_shard(each)}


def _may_be_shard(path: str) -> bool:
    """Trying a URL costs a request, so it must look like one."""
    if not path or INSIDE in path or names_file(path):
        return False
    return not is_url(path) or _SHARD_URL.search(path) is not None


def _is_shard(found: object) -> TypeGuard[Catalogue]:
    return isinstance(found, Catalogue) and found.is_shard


def _pictures(shard: str, catalogue: Catalogue) -> list[str]:
    return [shard + INSIDE + item for item in _items(catalogue)]


def _items(catalogue: Catalogue) -> list[str]:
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
        yield StoreFault(Observation.DAMAGED_STORE, shard.name, str(shard.catalogue.damage), row)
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
        self.firsts = firsts = unfolded.firsts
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

    def row_digests(self) -> NDArray[np.uint64]:
        """The records of one row are no repeats of each other."""
        positions = np.arange(len(self)) - self.firsts[self.owners]
        return self._table.row_digests()[self.owners] + positions.astype(np.uint64)

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return self._table.frame(np.unique(self.owners[rows]), text_columns)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._table.write_rows(np.unique(self.owners[rows]), handle)
