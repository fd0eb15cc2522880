"""Give each line of a folder's tables its row, one table after another."""

from collections.abc import Container, Hashable, Sequence

import numpy as np

from preflight.infer.label_columns import are_sentences
from preflight.model.issues import NO_ROW
from preflight.model.majority import SNIFFED_ROWS, over_half, spread
from preflight.model.samples import Categories
from preflight.model.table import Table
from preflight.model.vocabulary.splits import split_of
from preflight.readers.folders.captions import CAPTION
from preflight.readers.folders.tables import FolderTable
from preflight.readers.sample_list import SampleList


def _cells(categories: Categories | None, count: int) -> list[str]:
    if categories is None:
        return [""] * count
    names = [*categories.names, ""]  # The last place takes the blanks.
    return [names[code] for code in categories.codes.tolist()]


def _entries(table: FolderTable) -> Sequence[Hashable]:
    """For each line, what no other line may have too."""
    columns = table.other_columns
    # An image has a line for each of its boxes, captions or partners.
    if table.has_objects or columns.caption is not None or table.partners:
        return range(len(table.images))
    if len(set(table.images)) == len(table.images):
        return table.images
    # Other columns may hold such things too, so only a whole line that stands twice is a fault.
    cells = table.dataset.table
    if table.points or columns.unexplained or _has_sentences(cells):
        return list(cells.row_digests())
    return table.images


def _has_sentences(table: Table) -> bool:
    rows = np.array(spread(range(len(table)), SNIFFED_ROWS))
    return any(map(are_sentences, zip(*table.cells(rows), strict=True)))


class Merger:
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
        if table.has_objects:
            is_alike = self._object_columns in ([], table.dataset.table.columns)
            repeats = sum(image in self._with_objects for image in table.images)
            return is_alike and not over_half(repeats, len(table.images))
        labels = _cells(table.labels, len(table.images))
        both = [
            label != self.labels[self._row_of[image]]
            for image, label in zip(table.images, labels, strict=True)
            if label and self._row_of.get(image) in self.labels
        ]
        return not over_half(sum(both), len(table.images))

    def add(self, table: FolderTable) -> None:
        self._place_rows(table)
        self._fill_columns(table)
        if table.has_objects:
            self._with_objects.update(table.images)
            self._object_columns = table.dataset.table.columns

    def _place_rows(self, table: FolderTable) -> None:
        """Find or add the row of each of its lines, and give that its label and its split."""
        count = len(table.images)
        labels = _cells(table.labels, count)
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
