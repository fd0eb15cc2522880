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
from preflight.model.vocabulary.columns import CAPTION_COLUMNS
from preflight.model.vocabulary.folders import is_models_output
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
    records: Sequence[Record] = field(default=(), repr=False)

    @property
    def are_understood(self) -> bool:
        """Boxes and captions do not count, since an export could not repair them."""
        samples, columns = self.dataset.samples, self.other_columns
        has_rest = columns.unexplained or columns.caption is not None or self.partners
        is_read = samples.labels or columns.points or columns.values
        return bool(is_read) and not has_rest and samples.objects is None

    @property
    def items(self) -> list[str]:
        return list(filter(None, self.files))

    def outputs(self) -> dict[str, Write]:
        return {}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for line in np.flatnonzero(kept.rows[self.rows]).tolist():
            if self.files[line]:
                yield self._exported(line, kept.edits.get(int(self.rows[line]), NO_EDIT))

    def follows_renames(self, role: str) -> bool:
        return False

    def _exported(self, line: int, edit: RowEdit) -> ExportFile:
        """A repair may correct the spelling of a class. Only JSON files have words."""
        item, record, labels = self.files[line], self.records[line], self.dataset.samples.labels
        written = record.get(labels.column) if labels else None
        if not (labels and isinstance(written, str)) or edit.label(written) == written:
            return ExportFile(item)
        corrected = record | {labels.column: edit.label(written)}
        return ExportFile.holding(item, json.dumps(corrected).encode())


def read_sidecars(
    at: Input, folder: Folder, companions: Companions, images: Sequence[str]
) -> list[FolderTable]:
    file_of = _one_for_each(companions)
    tops = set(map(folder_of, file_of))
    expected = [image for image in images if folder_of(image) in tops]
    sample = _records(folder, spread(list(file_of.values()), SNIFFED_FILES))
    if not (mostly(map(_is_plain, sample.values())) and at_least_half(len(file_of), len(expected))):
        return []
    paths = [file_of.get(image, "") for image in expected]
    by_path = _records(folder, list(filter(None, paths)))
    records = [by_path.get(path) or {} for path in paths]
    name = "*" + lower_suffix(next(iter(by_path)))
    cells = _table_of(name, expected, records)
    table = None if cells is None else read_table(at, folder, name, cells, companions.images)
    if table is None:
        return []
    path = folder_of(common_start(list(by_path))) + name
    issues = [*table.dataset.issues, *_faults(paths, by_path)]
    table = replace(table, path=path, dataset=replace(table.dataset, issues=issues))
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
    """None if the file cannot be read. A text's one number is the second cell of its line."""
    if not isinstance(content, bytes):
        return None
    try:
        text = content.decode("utf-8-sig").strip()
        if lower_suffix(path) == ".txt":
            return {SECOND_COLUMN: text} if NUMBER.fullmatch(text) else {}
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {"points": value}


def _is_plain(record: Record | None) -> bool:
    """Captions have their own reader, and a tool's shapes may be too large to hold them all."""
    if not record:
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


def _faults(paths: list[str], records: dict[str, Record | None]) -> Iterator[Issue]:
    absent = Message("It has no label file, while others in its folder have.", remedy="Label it.")
    for line, path in enumerate(paths):
        if not path:
            yield Issue("missing-annotation", absent, line, role="image")
        elif records[path] is None:
            kind = "JSON" if lower_suffix(path) == ".json" else "text"
            message = Message(FilePath(shorten(path)), f" cannot be read as {kind} in UTF-8.")
            yield Issue(BAD_ANNOTATION, message, line, role="image")
