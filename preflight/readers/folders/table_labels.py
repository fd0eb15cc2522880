"""Bring what a folder's tables say into its rows."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from preflight.infer.box_names import plain_name
from preflight.infer.columns import read_columns
from preflight.infer.paths.known import NOTHING_KNOWN
from preflight.message import FilePath, Message, Option, Text
from preflight.model.issues import NO_ROW, UNREAD_LABELS, Issue
from preflight.model.majority import mostly, over_half
from preflight.model.objects import Objects
from preflight.model.samples import Categories
from preflight.model.wording import counted, shorten
from preflight.readers.folders.captions import CAPTION, CAPTION_COLUMNS
from preflight.readers.folders.tables import FolderTable
from preflight.readers.sample_list import SampleList
from preflight.readers.tables.columns import ColumnTable

_SNIFFED_ROWS = 200
_NUMBER = re.compile(r"\s*[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?\s*")


@dataclass
class TableLabels:
    """What the tables gave, beside the cells that they filled in."""

    tables: list[FolderTable] = field(default_factory=list)  # Those that were read.
    sources: list[Categories] = field(default_factory=list)  # Empty if the folders are the classes.
    objects: Objects | None = None
    caption_tables: list[str] = field(default_factory=list)
    value_tables: list[str] = field(default_factory=list)  # Each gives its images one number.
    labelled_rows: set[int] = field(default_factory=set)  # Those that a table of labels names.

    def issues(self) -> Iterator[Issue]:
        for table in self.tables:
            yield from table.misnamed()
            yield from _of_other_columns(table)
            for issue in table.dataset.issues:
                if issue.row == NO_ROW:
                    yield issue._replace(path=table.item)
                elif table.rows[issue.row] != NO_ROW:
                    yield issue._replace(row=int(table.rows[issue.row]))

    def notes(self) -> Iterator[Text]:
        for table in self.tables:
            yield from table.dataset.notes
            named = table.dataset.path_columns[0].paths
            outside = sum(bool(path) for path in named) - sum(map(bool, table.images))
            if outside:
                files = f" names {counted(outside, 'file')} outside this folder, not checked here."
                yield Message(FilePath(shorten(table.path)), files)


def apply_tables(
    rows: SampleList, tables: Sequence[FolderTable], present: Container[str]
) -> TableLabels:
    """A table that contradicts an earlier one is left unread."""
    merger = _Merger(rows, present)
    found = TableLabels()
    for table in sorted(tables, key=_order):
        if merger.fits(table):
            merger.add(table)
            found.tables.append(table)
            if _labels_of(table):
                found.labelled_rows.update(table.rows[table.rows != NO_ROW].tolist())
            if _caption_column(table) is not None:
                found.caption_tables.append(table.path)
            if _value_column(table) is not None:
                found.value_tables.append(table.path)
    if merger.replaces_classes():
        rows.labels = [merger.labels.get(row, "") for row in range(len(rows))]
        found.sources = list(filter(None, map(_labels_of, found.tables)))
    with_objects = [each for each in found.tables if _has_objects(each)]
    if with_objects:
        found.objects = _objects(with_objects, len(rows))
    return found


def _order(table: FolderTable) -> tuple[object, ...]:
    samples = table.dataset.samples
    has_labels = samples.labels is not None or samples.objects is not None
    return table.is_submission, not has_labels, not samples.splits, not table.split, table.path


def _has_objects(table: FolderTable) -> bool:
    return table.dataset.samples.objects is not None and not table.is_submission


def _caption_column(table: FolderTable) -> int | None:
    names = list(map(plain_name, table.dataset.table.columns))
    column = next((names.index(name) for name in CAPTION_COLUMNS if name in names), None)
    other = _only_other_column(table)
    if column is None and other is not None and _value_column(table) is None:
        column = other  # As the text on a picture is.
    return None if table.is_submission or _has_objects(table) else column


def _unexplained_columns(table: FolderTable) -> list[int]:
    """The columns beside the files, of a table that gave no labels."""
    samples, names = table.dataset.samples, table.dataset.table.columns
    if samples.labels or samples.objects is not None or table.is_submission:
        return []
    explained = {each.column for each in (samples.splits, samples.groups) if each}
    return [
        index
        for index, name in enumerate(names)
        if index not in samples.path_columns and name not in explained and name.strip()
    ]


def _only_other_column(table: FolderTable) -> int | None:
    columns = _unexplained_columns(table)
    return columns[0] if len(columns) == 1 else None


def _value_column(table: FolderTable) -> int | None:
    column = _only_other_column(table)
    cells = [] if column is None else table.dataset.table.column(column)[:_SNIFFED_ROWS]
    return column if mostly(bool(_NUMBER.fullmatch(cell)) for cell in cells if cell) else None


def _of_other_columns(table: FolderTable) -> Iterator[Issue]:
    column = _value_column(table)
    if column is not None:
        message = Message(
            "Its value in ", FilePath(shorten(table.path)), " is no number.", remedy="Fill it in."
        )
        for row, cell in zip(table.rows.tolist(), table.dataset.table.column(column), strict=True):
            if row != NO_ROW and not _NUMBER.fullmatch(cell):
                yield Issue("missing-label", message, row)
    elif _unexplained_columns(table) and _caption_column(table) is None and table.split != "test":
        message = Message(
            "None of its columns was understood as labels.",
            remedy=["Name a column of classes with ", Option("label"), "."],
        )
        yield Issue(UNREAD_LABELS, message, path=table.item)


def _labels_of(table: FolderTable) -> Categories | None:
    """A submission's labels are placeholders, and those of boxes belong to the boxes."""
    labels, caption = table.dataset.samples.labels, _caption_column(table)
    if labels is None or table.is_submission or _has_objects(table):
        return None
    is_caption = caption is not None and labels.column == table.dataset.table.columns[caption]
    return None if is_caption and not table.options.label else labels


def _cells(categories: Categories | None, count: int) -> list[str]:
    if categories is None:
        return [""] * count
    names = [*categories.names, ""]  # The last place takes the blanks.
    return [names[code] for code in categories.codes.tolist()]


class _Merger:
    def __init__(self, rows: SampleList, present: Container[str]) -> None:
        self._rows, self._present = rows, present
        self._row_of = {
            path: row
            for column in (*rows.partners.values(), rows.paths)
            for row, path in enumerate(column)
        }
        self._folder_splits = list(rows.splits)
        self.labels: dict[int, str] = {}
        self._split_by: dict[int, FolderTable] = {}
        self._with_objects: set[str] = set()
        self._object_columns: list[str] = []

    def fits(self, table: FolderTable) -> bool:
        if not any(image in self._row_of for image in filter(None, table.images)):
            return False
        if _has_objects(table):
            is_alike = self._object_columns in ([], table.dataset.table.columns)
            repeats = sum(image in self._with_objects for image in table.images)
            return is_alike and not over_half(repeats, len(table.images))
        labels = _cells(_labels_of(table), len(table.images))
        both = [
            label != self.labels[self._row_of[image]]
            for image, label in zip(table.images, labels, strict=True)
            if label and self._row_of.get(image) in self.labels
        ]
        return not over_half(sum(both), len(table.images))

    def add(self, table: FolderTable) -> None:
        samples, count = table.dataset.samples, len(table.images)
        labels, splits = _cells(_labels_of(table), count), _cells(samples.splits, count)
        for index, image in enumerate(table.images):
            if image:
                table.rows[index] = self._place(table, image, labels[index], splits[index])
        caption = _caption_column(table)
        if caption is not None:
            self._fill(CAPTION, table, table.dataset.table.column(caption))
        value = _value_column(table)
        if value is not None:
            self._fill("value", table, table.dataset.table.column(value))
        if samples.groups:
            self._fill("group", table, _cells(samples.groups, count))
        if _has_objects(table):
            self._with_objects.update(table.images)
            self._object_columns = table.dataset.table.columns

    def _place(self, table: FolderTable, image: str, label: str, stated_split: str) -> int:
        """Return the image's row. It gains another if it is listed with another label or split."""
        rows = self._rows
        if image not in self._row_of:
            if image in self._present:  # No sample's picture, such as a preview.
                return NO_ROW
            self._row_of[image] = rows.add_row(image)
        row = self._row_of[image]
        earlier = self._split_by.get(row)
        is_in_train = row >= len(self._folder_splits) or self._folder_splits[row] in ("", "train")
        split = stated_split or (table.split if is_in_train else "")
        # A table of folds says more than train.csv, and does not contradict it.
        is_comparable = earlier is table or (
            earlier is not None and not (earlier.dataset.samples.splits or stated_split)
        )
        is_in_two_splits = is_comparable and split not in ("", rows.splits[row])
        if table.is_submission:
            is_in_two_splits = False
        if is_in_two_splits or (label and self.labels.get(row, label) != label):
            row, earlier = rows.add_row(image, like=row), None
        if split and earlier is None:
            rows.splits[row], self._split_by[row] = split, table
        if label:
            self.labels[row] = label
        return row

    def _fill(self, name: str, table: FolderTable, cells: list[str]) -> None:
        column = self._rows.other_column(name)
        for row, cell in zip(table.rows.tolist(), cells, strict=True):
            if row != NO_ROW and not column[row]:
                column[row] = cell

    def replaces_classes(self) -> bool:
        """The folders' names stay where the tables only number them."""
        by_folder, by_label = defaultdict(set), defaultdict(set)
        for row, label in self.labels.items():
            if name := self._rows.labels[row]:
                by_folder[name].add(label)
                by_label[label].add(name)
        agree = all(len(each) == 1 for each in (*by_folder.values(), *by_label.values()))
        if not (by_folder and agree):
            return bool(self.labels)
        for row, label in self.labels.items():
            if not self._rows.labels[row]:
                self._rows.labels[row] = next(iter(by_label[label]), label)
        return False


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
