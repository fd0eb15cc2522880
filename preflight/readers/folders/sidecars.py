"""A home-made label file for each image, as one table: a number in 7.txt, or fields in 7.json."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from preflight.decode.labels import LARGEST_BYTES
from preflight.infer.table_points import is_list_of_points
from preflight.message import FilePath, Message
from preflight.model.dataset import ExportFile, Kept, Write
from preflight.model.issues import BAD_ANNOTATION, Issue
from preflight.model.majority import SNIFFED_FILES, at_least_half, mostly, spread
from preflight.model.repairs import NO_EDIT, RowEdit
from preflight.model.table import SECOND_COLUMN, Move
from preflight.model.vocabulary.columns import CAPTION_COLUMNS, is_annotation_field
from preflight.model.vocabulary.folders import is_models_output
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import common_start, shorten
from preflight.readers.companions import Companions
from preflight.readers.folders.other_columns import NUMBER
from preflight.readers.folders.tables import FolderTable, read_table
from preflight.readers.protocol import Folder, Input
from preflight.readers.tables.columns import ColumnTable
from preflight.readers.tables.jsonlines import Record, value_text
from preflight.storage.file_index import folder_of, lower_suffix

_MOST_FIELDS = 500


@dataclass(eq=False)
class Sidecars(FolderTable):
    """No cleaned table is written, since the image's row stands for its file."""

    files: Sequence[str] = ()  # Per line, as an item. Empty where there is none.
    records: Sequence[Record | None] = field(default=(), repr=False)  # None if it does not parse.

    @property
    def is_understood(self) -> bool:
        """Boxes and captions do not count, since an export could not repair them."""
        samples, columns = self.dataset.samples, self.other_columns
        has_rest = columns.unexplained or columns.caption is not None or self.partners
        has_other_places = samples.objects is not None or (
            samples.has_other_coordinates and not (columns.points or columns.values)
        )
        if has_rest or has_other_places:
            return False
        if samples.labels:  # A field such as `camera` repeats too.
            name = samples.labels.column
            return name == SECOND_COLUMN or is_annotation_field(name) or bool(self.options.label)
        return bool(columns.points or columns.values)

    @property
    def issues(self) -> Sequence[Issue]:
        """An absent class or value is a blank cell, which has its own finding."""
        absent = Message("It has no label file, while others have.", remedy="Label it.")
        issues = list(self.dataset.issues)
        for line, (item, record) in enumerate(zip(self.files, self.records, strict=True)):
            if record is None:
                message = Message(FilePath(shorten(item)), " is not valid JSON in UTF-8.")
                issues.append(Issue(BAD_ANNOTATION, message, line, role="image"))
            elif not item and self.points:
                issues.append(Issue("missing-annotation", absent, line, role="image"))
        return issues

    @property
    def items(self) -> list[str]:
        return list(filter(None, self.files))

    def outputs(self) -> dict[str, Write]:
        return {}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        keeps_points = self._kept_rows(kept)
        for line in np.flatnonzero(kept.rows[self.rows]).tolist():
            item, record = self.files[line], self.records[line] or {}
            edited = record | self._respelled(record, kept.edits.get(int(self.rows[line]), NO_EDIT))
            if not keeps_points[line]:
                edited |= self._without_points(record)
            if edited != record:
                yield ExportFile.holding(item, json.dumps(edited).encode())
            elif item:
                yield ExportFile(item)

    def follows_renames(self, role: str) -> bool:
        return False

    def _respelled(self, record: Record, edit: RowEdit) -> Record:
        """Only words are ever respelled, and only JSON files have those."""
        labels = self.dataset.samples.labels
        if labels and isinstance(record.get(labels.column), str):
            return {labels.column: edit.label(record[labels.column])}
        return {}

    def _without_points(self, record: Record) -> Record:
        indices = self.points.columns if self.points else ()
        keys = (self.dataset.table.columns[index] for index in indices)
        return {key: [] if isinstance(record.get(key), list) else None for key in keys}


def read_sidecars(
    at: Input, folder: Folder, companions: Companions, images: Sequence[str]
) -> list[FolderTable]:
    file_of = _one_for_each(companions)
    sample = _records(folder, spread(list(file_of.values()), SNIFFED_FILES))
    if not mostly(map(_is_plain, sample.values())):
        return []
    tops = set(map(folder_of, file_of))
    if not at_least_half(len(file_of), sum(folder_of(image) in tops for image in images)):
        return []
    tops |= {top for top in set(map(folder_of, images)) if split_in_path(top) in ("train", "val")}
    expected = [image for image in images if folder_of(image) in tops]
    paths = [file_of.get(image, "") for image in expected]
    by_path = _records(folder, list(filter(None, paths)))
    records = [by_path.get(path, {}) for path in paths]
    name = "*" + lower_suffix(next(iter(by_path)))
    if name == "*.txt" and None in records:
        return []  # Words, or several numbers, are labels of another kind.
    cells = _table_of(name, expected, [record or {} for record in records])
    table = None if cells is None else read_table(at, folder, name, cells, companions.images)
    if table is None:
        return []
    table = replace(table, path=folder_of(common_start(list(by_path))) + name)
    return [Sidecars(**vars(table), files=list(map(folder.item, paths)), records=records)]


def _one_for_each(companions: Companions) -> dict[str, str]:
    """Each image's file. With two for one image, or of two kinds, none is known to be its label."""
    sidecars = {
        path: owners
        for path, owners in companions.sidecars.items()
        if lower_suffix(path) in (".json", ".txt") and not is_models_output(path)
    }
    file_of = {image: path for path, owners in sidecars.items() for image in owners}
    is_clear = len(file_of) == len(sidecars) and len(set(map(lower_suffix, sidecars))) == 1
    return file_of if is_clear else {}


def _records(folder: Folder, paths: list[str]) -> dict[str, Record | None]:
    contents = folder.index.contents(paths, LARGEST_BYTES)
    return {path: _record(path, content) for path, content in zip(paths, contents, strict=True)}


def _record(path: str, content: object) -> Record | None:
    """A text's one number is the second cell of its line, after the image."""
    if not isinstance(content, bytes):
        return None
    try:
        text = content.decode("utf-8-sig").strip()
        if lower_suffix(path) == ".txt":
            return {SECOND_COLUMN: text} if not text or NUMBER.fullmatch(text) else None
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}


def _is_plain(record: Record | None) -> bool:
    """Captions have their own reader, and a tool's shapes may be too large to hold them all."""
    if not record or record == {SECOND_COLUMN: ""}:
        return False
    nested = (
        value_text(each) for each in record.values() if each and isinstance(each, list | dict)
    )
    has_caption = any(map(record.get, CAPTION_COLUMNS))
    return not has_caption and all(map(is_list_of_points, nested))


def _table_of(name: str, images: list[str], records: list[Record]) -> ColumnTable | None:
    keys = list({key: None for record in records for key in record})
    if len(keys) > _MOST_FIELDS:
        return None
    columns = {key: [value_text(record.get(key)) for record in records] for key in keys}
    names = list(map(posixpath.basename, images))
    # A field that names the image says nothing new.
    telling = {
        k: cells for k, cells in columns.items() if not mostly(map(str.endswith, cells, names))
    }
    return ColumnTable(name, None, ["image path", *telling], [images, *telling.values()])
