"""Bring what a folder's tables say into its rows."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from preflight.infer.columns import read_columns
from preflight.infer.paths.known import NOTHING_KNOWN
from preflight.message import Text
from preflight.model.issues import NO_ROW, Issue
from preflight.model.objects import Objects
from preflight.model.samples import Categories
from preflight.model.vocabulary.folders import is_by_product
from preflight.readers.folders.column_issues import column_issues
from preflight.readers.folders.merger import Merger
from preflight.readers.folders.points import objects_of_points
from preflight.readers.folders.tables import FolderTable
from preflight.readers.sample_list import SampleList
from preflight.readers.tables.columns import ColumnTable


@dataclass
class TableLabels:
    """What the tables gave, beside the cells that they filled in."""

    tables: list[FolderTable] = field(default_factory=list)  # Those that were read.
    sources: list[Categories] = field(default_factory=list)  # Empty if the folders are the classes.
    objects: Objects | None = None
    caption_tables: list[str] = field(default_factory=list)
    value_tables: list[str] = field(default_factory=list)  # Each gives its images numbers.
    labelled_rows: set[int] = field(default_factory=set)  # Those that a table of labels names.

    def issues(self, has_labels: bool) -> Iterator[Issue]:
        for table in self.tables:
            if not ((has_labels or table.points) and table.other_columns.may_be_credits):
                yield from column_issues(table)
            for issue in table.issues:
                if issue.row == NO_ROW:
                    yield issue._replace(path=table.item)
                elif table.rows[issue.row] != NO_ROW:
                    yield issue._replace(row=int(table.rows[issue.row]))

    def notes(self) -> Iterator[Text]:
        for table in self.tables:
            yield from table.dataset.notes


def apply_tables(
    rows: SampleList, tables: Sequence[FolderTable], present: Container[str]
) -> TableLabels:
    """A table that contradicts an earlier one is left unread."""
    if not tables:
        return TableLabels()
    _remove_partners(rows, tables)
    merger = Merger(rows, present, {table.split for table in tables if not table.is_submission})
    found = TableLabels()
    for table in sorted(tables, key=_order):
        if merger.fits(table):
            merger.add(table)
            found.tables.append(table)
            if table.labels:
                found.labelled_rows.update(table.rows[table.rows != NO_ROW].tolist())
            if table.other_columns.caption is not None:
                found.caption_tables.append(table.path)
            if table.other_columns.values:
                found.value_tables.append(table.path)
    if merger.only_number_the_classes():
        merger.give_classes_to_new_rows()
    elif merger.labels:
        rows.labels = [merger.labels.get(row, "") for row in range(len(rows))]
        found.sources = [table.labels for table in found.tables if table.labels]
    elif _only_say_where(rows, found.tables):
        rows.labels = [""] * len(rows)
    with_objects = [each for each in found.tables if each.has_objects]
    if with_objects:
        found.objects = _objects(with_objects, len(rows))
    else:
        found.objects = objects_of_points(found.tables)
    return found


def _only_say_where(rows: SampleList, tables: Sequence[FolderTable]) -> bool:
    """Whether the tables name one folder, which has nearly all the rows but for by-products."""
    named = {row for table in tables for row in table.rows.tolist()} - {NO_ROW}
    leftovers = set(filter(is_by_product, set(rows.labels)))
    others = sum(row not in named and name not in leftovers for row, name in enumerate(rows.labels))
    return len(named) >= 3 * others and len({rows.labels[row] for row in named} - {""}) == 1


def _remove_partners(rows: SampleList, tables: Sequence[FolderTable]) -> None:
    """A picture that a table names as a mask is no sample, and its folder no class."""
    named = {path for table in tables for paths in table.partners.values() for path in paths}
    images = {image for table in tables for image in table.images} - {""}
    named -= images
    if not named.isdisjoint(rows.paths):
        _put_first(rows, images, named)
        rows.remove(named)
        if len(set(rows.labels)) == 1:
            rows.labels = [""] * len(rows)


def _put_first(rows: SampleList, images: set[str], partners: set[str]) -> None:
    """A table knows better than the folder which of a sample's pictures is its image."""
    for column in rows.partners.values():
        for row, path in enumerate(column):
            if path in images and rows.paths[row] in partners:
                rows.paths[row], column[row] = path, rows.paths[row]


def _order(table: FolderTable) -> tuple[object, ...]:
    samples = table.dataset.samples
    has_labels = samples.labels is not None or samples.objects is not None
    # Bare boxes are often derived from those with classes.
    has_classes = samples.objects is None or bool(samples.objects.written_classes)
    has_no_split = not samples.splits, not table.split
    return table.is_submission, not has_labels, not has_classes, *has_no_split, table.path


def _objects(tables: Sequence[FolderTable], row_count: int) -> Objects | None:
    """The tables have the same columns, and are read as one so that they get one box format."""
    first = tables[0].dataset
    columns = first.table.columns
    cells = [
        [cell for each in tables for cell in each.dataset.table.column(index)]
        for index in range(len(columns))
    ]
    joined = ColumnTable(first.name, None, columns, cells)
    joined.has_decimal_commas = first.table.has_decimal_commas
    samples, _ = read_columns(joined, tables[0].options, first.samples.path_columns, NOTHING_KNOWN)
    if samples.objects is None:
        return None
    start = 0
    for table in tables:
        own = np.arange(start, start + len(table.rows))
        table.object_starts = np.searchsorted(samples.objects.rows, own)
        table.object_ends = np.searchsorted(samples.objects.rows, own, side="right")
        start += len(own)
    rows = np.concatenate([table.rows for table in tables])
    first_of_row = np.full(row_count + 1, len(rows))  # Past the end, where no size is declared.
    first_of_row[rows[::-1]] = np.arange(len(rows))[::-1]
    sizes = samples.objects.declared_sizes
    padded = None if sizes is None else np.vstack([sizes, [np.nan, np.nan]])
    return replace(samples.objects, declared_sizes=padded).renumbered(rows, first_of_row[:-1])
