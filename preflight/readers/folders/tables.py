"""The tables and lists in a folder, which give its images their labels, boxes and splits."""

import math
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.by_name import ImagesByName
from preflight.infer.paths.known import Known
from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.issues import NO_ROW, Issue
from preflight.model.majority import SNIFFED_ROWS, spread
from preflight.model.samples import Categories, Flags, Indices, PathColumn
from preflight.model.settings import Settings
from preflight.model.table import SECOND_COLUMN, Move, Table, has_no_names, numbered_columns
from preflight.model.vocabulary.files import is_submission
from preflight.model.vocabulary.folders import is_by_product, is_models_output
from preflight.model.vocabulary.roles import role_of
from preflight.model.vocabulary.splits import lists_splits, split_of
from preflight.readers.building import from_table
from preflight.readers.companions import Companions
from preflight.readers.file_lists import WORKBOOK, as_table, naming_column
from preflight.readers.folders.other_columns import (
    OtherColumns,
    Points,
    find_other_columns,
)
from preflight.readers.protocol import Folder, Input
from preflight.readers.table_edits import TableEditor
from preflight.storage.file_index import folder_of, lower_suffix, stem_of
from preflight.storage.source import MAX_WHOLE_BYTES

_MOST_TABLES = 1000
_COLUMN_OPTIONS = ("label", "split", "group", "boxes", "box_format", "rle", "rle_format")


@dataclass(eq=False)
class FolderTable(Writer):
    """A table, read as it would be if it were the manifest."""

    path: str  # From the folder.
    item: str
    dataset: Dataset
    options: Settings  # Those that it was read with.
    images: list[str]  # Per row, from the folder.
    partners: dict[str, list[str]]  # The same for each further role that it names.
    rows: Indices  # Per row, the folder's row of that image, or NO_ROW.
    other_columns: OtherColumns
    # Per row, the range of its objects among the folder's.
    object_starts: Indices | None = None
    object_ends: Indices | None = None

    @property
    def items(self) -> list[str]:
        """The files that it was read from."""
        return [self.item]

    @property
    def is_understood(self) -> bool:
        """Whether it may give the folder its rows. Columns that are not understood get an issue."""
        return True

    @property
    def issues(self) -> Sequence[Issue]:
        """Their rows are its own lines."""
        return self.dataset.issues

    @property
    def is_submission(self) -> bool:
        return is_submission(self.path)

    @property
    def split(self) -> str:
        """The split that its own name speaks of."""
        name = stem_of(self.path)
        return "test" if self.is_submission else split_of(name)

    @property
    def has_objects(self) -> bool:
        return self.dataset.samples.objects is not None and not self.is_submission

    @property
    def labels(self) -> Categories | None:
        """A submission's labels are placeholders, and those of boxes belong to the boxes."""
        labels, caption = self.dataset.samples.labels, self.other_columns.caption
        if labels is None or self.is_submission or self.has_objects:
            return None
        is_caption = caption is not None and labels.column == self.dataset.table.columns[caption]
        return None if is_caption and not self.options.label else labels

    @property
    def points(self) -> Points | None:
        return self.other_columns.points

    @property
    def may_hold_places(self) -> bool:
        """Two bare numbers may be a point as well as a speed and an angle."""
        are_bare = len(self.other_columns.values) > 1 and has_no_names(self.dataset.table.columns)
        return bool(self.points) or self.dataset.samples.has_other_coordinates or are_bare

    def outputs(self) -> dict[str, Write]:
        name = (self.path + self._new_ending).replace("/", ".")
        return {"cleaned." + re.sub(r"[^\w.-]", "_", name): self._write}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        def write(kept: Kept, handle: BinaryIO) -> None:
            owners = enumerate(self.rows.tolist() if kept.edits else ())
            edits = {line: kept.edits[row] for line, row in owners if row in kept.edits}
            lines = np.flatnonzero(self._kept_rows(kept))
            self._editor.write(lines, edits, kept.objects, move, handle)

        yield ExportFile(self.item + self._new_ending, write)

    def follows_renames(self, role: str) -> bool:
        return self._editor.follows_renames(role)

    @property
    def _new_ending(self) -> str:
        """A workbook's rows are written again as CSV."""
        return ".csv" if lower_suffix(self.path) == WORKBOOK else ""

    @property
    def _editor(self) -> TableEditor:
        return TableEditor(self.dataset.table, self.dataset.path_columns, self.dataset.samples)

    def _write(self, kept: Kept, handle: BinaryIO) -> None:
        self.dataset.table.write_rows(np.flatnonzero(self._kept_rows(kept)), handle)

    def _kept_rows(self, kept: Kept) -> Flags:
        is_kept = np.append(kept.rows, True)[self.rows]  # The last place takes NO_ROW.
        if kept.kept_objects is not None and self.object_starts is not None:
            dropped_before = np.append(0, np.cumsum(~kept.kept_objects))
            is_kept &= dropped_before[self.object_ends] == dropped_before[self.object_starts]
        return np.asarray(is_kept)


def read_tables(at: Input, folder: Folder, companions: Companions) -> list[FolderTable]:
    """Read those of the lists that are tables. A model's predictions are no labels."""
    paths = [path for path in companions.lists if not is_models_output(path)][:_MOST_TABLES]
    tables = []
    for path, content in zip(paths, folder.index.contents(paths, MAX_WHOLE_BYTES), strict=True):
        cells = as_table(path, content, at.options.encoding) if isinstance(content, bytes) else None
        table = None if cells is None else read_table(at, folder, path, cells, companions.images)
        if table:
            tables.append(table)
    return tables


def without_column_options(options: Settings) -> Settings:
    defaults = Settings()
    return replace(options, **{name: getattr(defaults, name) for name in _COLUMN_OPTIONS})


def read_table(
    at: Input, folder: Folder, path: str, table: Table, samples: ImagesByName
) -> FolderTable | None:
    """The user's columns may be in only some tables, as train.csv has what test.csv lacks."""
    stated = replace(at.options, mask=(), target=(), annotations=None, staged=False)
    plain = without_column_options(stated)
    if stated == plain and lists_splits(path) and table.columns == numbered_columns(2):
        stated = plain = replace(plain, split=SECOND_COLUMN)
    for options in [stated] if stated == plain else [stated, plain]:
        readings = _readings(replace(at, options=options), folder, path, table, samples)
        found = _with_fewest_outside(readings)
        if found:
            return found
    return None


def _with_fewest_outside(readings: Iterable[FolderTable]) -> FolderTable | None:
    """A table in train/ may name the images of val/ too, by paths from another machine."""
    best, fewest = None, math.inf
    for reading in readings:
        outside = sum(map(os.path.isabs, reading.images))
        if outside < fewest:
            best, fewest = reading, outside
        if not outside:
            break
    return best


def _readings(
    at: Input, folder: Folder, path: str, table: Table, samples: ImagesByName
) -> Iterator[FolderTable]:
    for top in _starts(path, table, samples):
        known = Known(root=folder.index.at(top), seeks_masks=False)
        with suppress(PreflightError):
            dataset = from_table("a table", table, at, known)
            yield _folder_table(folder, path, top, dataset, at.options)


def _folder_table(
    folder: Folder, path: str, top: str, dataset: Dataset, options: Settings
) -> FolderTable:
    """The table's cells start from `top`."""
    partners = {
        _role(column, dataset.table): [_from_folder(folder, top, each) for each in column.paths]
        for column in dataset.path_columns
    }
    images = partners.pop("image")
    rows = np.full(len(images), NO_ROW)
    others = OtherColumns() if is_submission(path) else find_other_columns(dataset)
    return FolderTable(path, folder.item(path), dataset, options, images, partners, rows, others)


def _role(column: PathColumn, table: Table) -> str:
    """Beside `source`, a column of pictures named `target` is no second input."""
    named = role_of(table.columns[column.columns[0]])
    return "target" if column.name == "image2" and named and named.kind == "target" else column.name


def _starts(path: str, table: Table, samples: ImagesByName) -> Iterator[str]:
    """The folders that its cells may start from, the likeliest first."""
    yield from dict.fromkeys([folder_of(path), ""])
    # Bare names fit rgb/ as well as depth/, but the folder knows which of them are the samples.
    column = naming_column(table, path, samples)
    cells = [] if column is None else spread(table.column(column), SNIFFED_ROWS)
    counts = Counter(folder_of(image) for cell in cells for image in samples.named_by(cell, path))
    rivals = [top for top in counts if not is_by_product(top)] or list(counts)
    if len(rivals) == 1:
        yield rivals[0]


def _from_folder(folder: Folder, top: str, path: str) -> str:
    if os.path.isabs(path):
        return path.removeprefix(folder.index.root.rstrip("/") + "/")
    return path and posixpath.normpath(top + path)
