"""Cells that name whole shards, or records of several pictures. Each picture is judged as a row."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray

from preflight.infer.picture_fields import images_among, items_of, picture_fields
from preflight.message import Message
from preflight.model.dataset import Dataset
from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.majority import spread
from preflight.model.observations import Observation
from preflight.model.records import Records
from preflight.model.samples import Flags, Indices, PathColumn, Samples
from preflight.model.table import Table
from preflight.model.vocabulary.columns import is_annotation_field
from preflight.model.vocabulary.files import names_file, names_image
from preflight.model.vocabulary.words import is_like_pictures
from preflight.model.wording import quoted
from preflight.readers.stores import faults, unchecked
from preflight.readers.stores.shards import Shard
from preflight.storage.catalogue import Catalogue
from preflight.storage.locations import INSIDE, is_url, join, named_stores
from preflight.storage.storage import Storage

if TYPE_CHECKING:
    import pandas as pd

_LOOKED_AT, _PROBED = 10_000, 8
_PROBED_FILES = 20
_SHARD_URL = re.compile(r"\.(tfrec|record|tar|tgz|parquet|arrow)|-of-[0-9]")


class Unfolded(NamedTuple):
    """The rows of a table, each repeated once for each picture that its cells stand for."""

    paths: list[list[str]]  # For each role, the path of each picture.
    owners: Indices  # The table's row of each picture, ascending.
    issues: list[Issue]  # On the table's own rows.
    has_shards: bool  # Otherwise the pictures of a row belong to one sample.

    @property
    def firsts(self) -> Indices:
        """Per row, the place of its first record."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))


def unfold(
    dataset: Dataset, checked: Flags, storage: Storage
) -> tuple[Sequence[PathColumn], Unfolded | None]:
    """List each picture of the checked rows. In the returned columns, a row has its first one."""
    by_role = [column.paths for column in dataset.path_columns]
    if not checked.all():
        chosen = checked.tolist()
        by_role = [
            [path if chosen[row] else "" for row, path in enumerate(each)] for each in by_role
        ]
    unfolded = _unfold(dataset.root, by_role, storage)
    if not unfolded:
        return dataset.path_columns, None
    firsts = unfolded.firsts.tolist()
    columns = [
        replace(column, paths=[paths[place] for place in firsts])
        for column, paths in zip(dataset.path_columns, unfolded.paths, strict=True)
    ]
    return columns, unfolded


def records_of(
    table: Table, samples: Samples, issues: list[Issue], unfolded: Unfolded, items: list[Indices]
) -> Records:
    """Give the samples a row for each picture. A row's objects go to its first picture."""
    owners, firsts = unfolded.owners, unfolded.firsts
    roles = (
        replace(role, items=indices) for role, indices in zip(samples.roles, items, strict=True)
    )
    objects, sizes = samples.objects, samples.declared_sizes
    repeated = Samples(
        roles=tuple(roles),
        checked=samples.checked[owners],
        labels=samples.labels and samples.labels.repeated(owners),
        splits=samples.splits and samples.splits.repeated(owners),
        groups=samples.groups and samples.groups.repeated(owners),
        declared_sizes=None if sizes is None else sizes[owners],
        unlabelled_rows=np.flatnonzero(np.isin(owners, samples.unlabelled_rows)),
        objects=None if objects is None else objects.renumbered(firsts, owners),
        sample_of_row=None if unfolded.has_shards else owners,
    )
    moved = [
        issue._replace(row=int(firsts[issue.row])) if issue.row >= 0 else issue
        for issue in (*issues, *unfolded.issues)
    ]
    return Records(_RecordRows(table, unfolded), repeated, moved, owners, firsts)


def _unfold(root: str, by_role: list[list[str]], storage: Storage) -> Unfolded | None:
    """List the pictures of each row. Return None if each cell names one picture."""
    shards = _named_shards(root, by_role[0], storage)
    records = {name: _pictures(name, catalogue) for name, catalogue in shards.items()}
    replaced: dict[str, list[str]] = {}
    for paths in (*by_role, *records.values()):
        replaced |= _pictures_by_path(root, paths, storage)
    for name, paths in records.items():
        replaced[name] = [each for path in paths for each in replaced.get(path, [path])] or [name]
    if not replaced:
        return None
    unfolded: list[list[str]] = [[] for _ in by_role]
    counts = []
    seen: list[Issue] = []
    for row, cells in enumerate(zip(*by_role, strict=True)):
        pictures = [replaced.get(cell, [cell]) for cell in cells]
        count = max(map(len, pictures))
        # Pictures pair by position. An image with several masks is repeated for each of them.
        for paths, of_cell in zip(unfolded, pictures, strict=True):
            paths.extend(of_cell + of_cell[-1:] * (count - len(of_cell)))
        counts.append(count)
        if cells[0] in shards:
            seen += _shard_issues(Shard(cells[0], cells[0], shards[cells[0]]), row)
    return Unfolded(unfolded, np.repeat(np.arange(len(counts)), counts), seen, bool(shards))


def _named_shards(root: str, paths: Sequence[str], storage: Storage) -> dict[str, Catalogue]:
    """Open the shards that cells name. A few are tried first, since most tables name none."""
    doubtful = [path for path in spread(paths, _LOOKED_AT) if _may_be_shard(path)]
    probed = [join(root, path) for path in doubtful[:_PROBED]]
    if not any(map(_is_shard, storage.catalogues(probed))):
        return {}
    names = list(filter(_may_be_shard, dict.fromkeys(paths)))
    found = storage.catalogues([join(root, name) for name in names])
    return {name: each for name, each in zip(names, found, strict=True) if _is_shard(each)}


def _may_be_shard(path: str) -> bool:
    """Whether a path is worth trying. A URL costs a request, so it must look like a shard."""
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


def _shard_issues(shard: Shard, row: int) -> Iterator[Issue]:
    yield from faults.of_unread(shard.name, shard.catalogue)
    for name in shard.catalogue.refused:
        yield from unchecked.of_refused(shard, name)
    pictures = picture_fields([shard.catalogue])
    masks = sorted(set(pictures) - set(images_among(pictures)))
    if masks:
        message = Message(
            f"The masks in {quoted(masks)} are not checked.",
            remedy="Give the shards as the manifest.",
        )
        yield Issue(UNREAD_LABELS, message, path=shard.name)
    if shard.catalogue.damage:
        yield Issue(Observation.DAMAGED_STORE, shard.catalogue.damage, row, path=shard.name)
    else:
        fields = shard.catalogue.fields
        used = {*pictures, *filter(is_annotation_field, fields)}
        for fault in faults.of_records(shard, 0, 1 << 62, "", used):
            yield fault._replace(row=row)


class _RecordRows(Table):
    """The table with each row once for each of its records. It is only read, never written."""

    def __init__(self, table: Table, unfolded: Unfolded) -> None:
        super().__init__(table.name, table.location, table.suffix)
        self.columns, self.owners, self._table = table.columns, unfolded.owners, table
        self.firsts = unfolded.firsts

    def __len__(self) -> int:
        return len(self.owners)

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        distinct, places = np.unique(self.owners[rows], return_inverse=True)
        return map(list(self._table.cells(distinct)).__getitem__, places.tolist())

    def column(self, index: int) -> list[str]:
        return list(map(self._table.column(index).__getitem__, self.owners.tolist()))

    def row_digests(self) -> NDArray[np.uint64]:
        """Give each record its own digest, so that those of one row do not count as repeats."""
        positions = np.arange(len(self)) - self.firsts[self.owners]
        return self._table.row_digests()[self.owners] + positions.astype(np.uint64)

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        return self._table.frame(np.unique(self.owners[rows]), text_columns)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._table.write_rows(np.unique(self.owners[rows]), handle)


def _pictures_by_path(root: str, paths: Sequence[str], storage: Storage) -> dict[str, list[str]]:
    """Map each item that holds several pictures, or only a file's path, to the paths to check."""
    stores = list(named_stores(paths))
    catalogues = storage.catalogues([join(root, store) for store in stores])
    replaced = {}
    for store, catalogue in zip(stores, catalogues, strict=True):
        if not isinstance(catalogue, Catalogue):
            continue
        folder = _folder_of_files(root, store, catalogue, storage)
        for item in (*catalogue.picture_counts, *catalogue.files):
            replaced[store + INSIDE + item] = [
                join(folder, catalogue.files[each])
                if each in catalogue.files
                else store + INSIDE + each
                for each in catalogue.pictures_of(item)
            ]
    return replaced


def _folder_of_files(root: str, store: str, catalogue: Catalogue, storage: Storage) -> str:
    """Find where a store's relative paths start: the root, its folder or the current one."""
    probes = list(catalogue.files.values())[:_PROBED_FILES]
    if not probes:
        return ""
    folders = ["", posixpath.dirname(store)]
    if not is_url(root):
        folders.append(os.getcwd())

    def files_found(folder: str) -> int:
        return sum(storage.files_exist([join(root, join(folder, path)) for path in probes]))

    return max(dict.fromkeys(folders), key=files_found)
