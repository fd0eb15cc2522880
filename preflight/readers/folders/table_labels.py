"""Bring what a folder's tables say into its rows."""

from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from preflight.infer.columns import read_columns
from preflight.infer.label_columns import are_sentences
from preflight.infer.object_columns import spell_columns
from preflight.infer.paths.known import NOTHING_KNOWN
from preflight.message import FilePath, Message, Option, Piece, Text, joined
from preflight.model.issues import NO_ROW, UNREAD_LABELS, Issue
from preflight.model.majority import SNIFFED_ROWS, most_rare, over_half, spread
from preflight.model.objects import Objects
from preflight.model.samples import Categories
from preflight.model.table import Table
from preflight.model.vocabulary.folders import is_by_product
from preflight.model.vocabulary.splits import split_of
from preflight.model.wording import shorten
from preflight.readers.folders.captions import CAPTION
from preflight.readers.folders.other_columns import NUMBER
from preflight.readers.folders.points import objects_of_points
from preflight.readers.folders.tables import FolderTable
from preflight.readers.sample_list import SampleList
from preflight.readers.tables.columns import ColumnTable

_MOST_CHOICES = 4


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
                yield from _of_other_columns(table)
            for issue in table.dataset.issues:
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
    merger = _Merger(rows, present, {table.split for table in tables if not table.is_submission})
    found = TableLabels()
    for table in sorted(tables, key=_order):
        if merger.fits(table):
            merger.add(table)
            found.tables.append(table)
            if _labels_of(table):
                found.labelled_rows.update(table.rows[table.rows != NO_ROW].tolist())
            if table.other_columns.caption is not None:
                found.caption_tables.append(table.path)
            if table.other_columns.values:
                found.value_tables.append(table.path)
    if merger.only_number_the_classes():
        merger.give_classes_to_new_rows()
    elif merger.labels:
        rows.labels = [merger.labels.get(row, "") for row in range(len(rows))]
        found.sources = list(filter(None, map(_labels_of, found.tables)))
    elif _only_say_where(rows, found.tables):
        rows.labels = [""] * len(rows)
    with_objects = [each for each in found.tables if _has_objects(each)]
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


def _has_objects(table: FolderTable) -> bool:
    return table.dataset.samples.objects is not None and not table.is_submission


def _has_unread_columns(table: FolderTable) -> bool:
    """A competition's test.csv has further columns, and no labels among them."""
    columns = table.other_columns
    return bool(columns.unexplained) and columns.caption is None and table.split != "test"


def _of_other_columns(table: FolderTable) -> Iterator[Issue]:
    message = Message(
        "Its value in ", FilePath(shorten(table.path)), " is no number.", remedy="Fill it in."
    )
    yield from (Issue("missing-label", message, row) for row in _rows_without_values(table))
    if _has_unread_columns(table):
        yield Issue(UNREAD_LABELS, _what_is_unread(table), path=table.item)


def _rows_without_values(table: FolderTable) -> list[int]:
    """Of several columns, one with many gaps is optional."""
    rows: set[int] = set()
    for index in table.other_columns.values:
        gaps = [not NUMBER.fullmatch(cell) for cell in table.dataset.table.column(index)]
        if index == table.other_columns.value or sum(gaps) <= most_rare(len(gaps)):
            rows.update(table.rows[gaps].tolist())
    return sorted(rows - {NO_ROW})


def _what_is_unread(table: FolderTable) -> Message:
    if table.points:
        return Message("Its points were checked, but its other columns were not understood.")
    if table.dataset.samples.has_other_coordinates:
        return Message("Its images were checked, but its points were not.")
    columns = table.other_columns.like_classes[:_MOST_CHOICES]
    names = (spell_columns(table.dataset.table, (index,)) for index in columns)
    choices = [Option("label", shorten(name)) for name in names]
    remedy: list[Piece] = [
        "Name a column of classes with ",
        joined(" or ", choices) if choices else Option("label"),
        ".",
    ]
    return Message("None of its columns was understood as labels.", remedy=remedy)


def _labels_of(table: FolderTable) -> Categories | None:
    """A submission's labels are placeholders, and those of boxes belong to the boxes."""
    labels, caption = table.dataset.samples.labels, table.other_columns.caption
    if labels is None or table.is_submission or _has_objects(table):
        return None
    is_caption = caption is not None and labels.column == table.dataset.table.columns[caption]
    return None if is_caption and not table.options.label else labels


def _cells(categories: Categories | None, count: int) -> list[str]:
    if categories is None:
        return [""] * count
    names = [*categories.names, ""]  # The last place takes the blanks.
    return [names[code] for code in categories.codes.tolist()]


def _entries(table: FolderTable) -> Sequence[Hashable]:
    """For each line, what no other line may have too."""
    columns = table.other_columns
    # An image has a line for each of its boxes, captions or partners.
    if _has_objects(table) or columns.caption is not None or table.partners:
        return range(len(table.images))
    # Other columns may hold such things too, so only a whole line that stands twice is a fault.
    cells = table.dataset.table
    if table.points or columns.unexplained or _has_sentences(cells):
        return list(cells.row_digests())
    return table.images


def _has_sentences(table: Table) -> bool:
    rows = np.array(spread(range(len(table)), SNIFFED_ROWS))
    return any(map(are_sentences, zip(*table.cells(rows), strict=True)))


class _Merger:
    def __init__(self, rows: SampleList, present: Container[str], named_splits: set[str]) -> None:
        self._rows, self._present, self._named_splits = rows, present, named_splits
        self._row_of = {
            path: row
            for column in (*rows.partners.values(), rows.paths)
            for row, path in enumerate(column)
        }
        self._folder_splits = dict(zip(rows.paths, map(split_of, rows.splits), strict=True))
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
        self._place_rows(table)
        self._fill_columns(table)
        if _has_objects(table):
            self._with_objects.update(table.images)
            self._object_columns = table.dataset.table.columns

    def _place_rows(self, table: FolderTable) -> None:
        """Find or add the row of each of its lines, and give that its label and its split."""
        count = len(table.images)
        labels = _cells(_labels_of(table), count)
        splits = _cells(table.dataset.samples.splits, count)
        seen: set[Hashable] = set()
        entries = _entries(table)
        own_rows: dict[tuple[str, str, str], int] = {}
        for index, image in enumerate(table.images):
            if image in self._present and image not in self._row_of:  # Such as a preview.
                continue
            split = splits[index] or self._split_by_name(table, image)
            is_repeat = not image or entries[index] in seen
            sample = image, labels[index], split
            if is_repeat or sample not in own_rows:
                own_rows[sample] = self._row_for(table, *sample, is_repeat)
            row = own_rows[sample]
            if split and row not in self._split_by:
                self._split_by[row] = table
                if splits[index] or split_of(self._rows.splits[row]) != split:
                    self._rows.splits[row] = split
            if labels[index]:
                self.labels[row] = labels[index]
            table.rows[index] = row
            seen.add(entries[index])

    def _fill_columns(self, table: FolderTable) -> None:
        for name, paths in table.partners.items():
            role = self._role_of(paths) or name
            column = self._rows.partners.setdefault(role, [""] * len(self._rows))
            for row, path in zip(table.rows.tolist(), paths, strict=True):
                if row != NO_ROW:
                    column[row] = path
        for name, index in (
            (CAPTION, table.other_columns.caption),
            ("value", table.other_columns.value),
        ):
            if index is not None:
                self._fill(name, table, table.dataset.table.column(index))
        groups = table.dataset.samples.groups
        if groups:
            self._fill("group", table, _cells(groups, len(table.images)))

    def _role_of(self, paths: list[str]) -> str:
        """The role that the folder gave these files. A list without a header cannot name one."""
        named = set(paths) - {""}
        columns = self._rows.partners.items()
        shared = {role: len(named.intersection(column)) for role, column in columns}
        return next((role for role, count in shared.items() if over_half(count, len(named))), "")

    def _split_by_name(self, table: FolderTable, image: str) -> str:
        """train.csv may cover val/ too, unless that split has a table of its own."""
        folder_split = self._folder_splits.get(image, "")
        is_overruled = folder_split not in ("", "train", *self._named_splits)
        return "" if is_overruled else table.split

    def _row_for(
        self, table: FolderTable, image: str, label: str, split: str, is_repeat: bool
    ) -> int:
        """An image gains a row each time that it is repeated, or has another label or split."""
        if image not in self._row_of:
            self._row_of[image] = self._rows.add_row(image)
            return self._row_of[image]
        row = self._row_of[image]
        has_other_label = label not in ("", self.labels.get(row, label))
        if is_repeat or has_other_label or self._is_in_other_split(table, row, split):
            return self._rows.add_row(image, like=row if image else None)
        return row

    def _is_in_other_split(self, table: FolderTable, row: int, split: str) -> bool:
        earlier = self._split_by.get(row)
        own = self._rows.splits[row]
        if earlier is None or table.is_submission or split in ("", own, split_of(own)):
            return False
        # A table of folds says more than train.csv, and does not contradict it.
        has_folds = earlier.dataset.samples.splits or table.dataset.samples.splits
        return earlier is table or not has_folds

    def _fill(self, name: str, table: FolderTable, cells: list[str]) -> None:
        column = self._rows.other_column(name)
        for row, cell in zip(table.rows.tolist(), cells, strict=True):
            if row != NO_ROW and not column[row]:
                column[row] = cell

    def _classes_and_labels(self) -> set[tuple[str, str]]:
        pairs = ((self._rows.labels[row], label) for row, label in self.labels.items())
        return {(name, label) for name, label in pairs if name}

    def only_number_the_classes(self) -> bool:
        """Whether the tables have one label for each class folder, and it is no other's name."""
        pairs = self._classes_and_labels()
        names, labels = {name for name, _ in pairs}, {label for _, label in pairs}
        is_swapped = any(label in names and label != name for name, label in pairs)
        return len(pairs) == len(names) == len(labels) > 0 and not is_swapped

    def give_classes_to_new_rows(self) -> None:
        name_of = {label: name for name, label in self._classes_and_labels()}
        for row, label in self.labels.items():
            self._rows.labels[row] = name_of.get(label, label)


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
