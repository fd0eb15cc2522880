"""A JSON document that is a table: a list of records, or a mapping from file names."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from preflight.message import Message
from preflight.model.issues import Issue
from preflight.model.majority import SNIFFED_FILES, mostly, over_half, spread
from preflight.model.samples import Indices
from preflight.model.table import SECOND_COLUMN, EditCells, Table, numbered_columns
from preflight.model.vocabulary.columns import id_likelihood, is_class_field
from preflight.model.vocabulary.files import names_file
from preflight.model.vocabulary.splits import is_split_folder, split_of
from preflight.model.wording import quoted
from preflight.readers.tables.jsonlines import (
    MAX_KEYS,
    JsonLinesTable,
    Record,
    changed_fields,
    frame_of_records,
    value_text,
)
from preflight.readers.tables.text_file import TextFile

if TYPE_CHECKING:
    import pandas as pd

_LARGEST_BYTES = 256 << 20  # Parsed, it takes ten times as much.
_INDENTED_OBJECT = re.compile(r"\s*\{\s*?[\r\n]")
_SPACE = re.compile(r"\s*")
_FIRST_INDENT = re.compile(r"\s*[\[{][ \t]*\r?\n([ \t]*)")
# The columns that a mapping has no names for.
_KEY, _VALUE, _SPLIT = "image id", SECOND_COLUMN, "split"


class _Entry(NamedTuple):
    section: str | None  # The document's key for its list, unless that is the whole document.
    key: str | None  # In a mapping.
    value: Any
    file_field: str = _KEY  # The column of a bare name.


class _WithRepeats(dict[str, Any]):
    """An object that repeats a key. Loaders take the last value, which may be the wrong label."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else _WithRepeats(pairs)


class JsonTable(Table):
    def __init__(self, text: TextFile, location: str | None, document: Any, entries: list[_Entry]):
        super().__init__(text.name, location, ".json")
        indent = _FIRST_INDENT.match(text.lines().read(1000))
        self._indent = indent[1] if indent else None
        self._escapes_letters = text.content.isascii() or text.codec != "utf-8"
        self.notes += _empty_splits(document)
        self.issues += _overwritten(entries)
        self._document, self._entries = document, entries
        self._sections = {entry.section: entry.key is not None for entry in entries}
        self.columns = list({key: None for entry in entries for key in self._record(entry)})

    def _record(self, entry: _Entry) -> Record:
        record = _fields(entry)
        return record | {_SPLIT: entry.section} if len(self._sections) > 1 else record

    def __len__(self) -> int:
        return len(self._entries)

    def _chosen(self, rows: Indices) -> Iterator[_Entry]:
        return map(self._entries.__getitem__, rows.tolist())

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        for record in map(self._record, self._chosen(rows)):
            yield [value_text(record.get(key)) for key in self.columns]

    def column(self, index: int) -> list[str]:
        key = self.columns[index]
        return [value_text(self._record(entry).get(key)) for entry in self._entries]

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        records = list(map(self._record, self._chosen(rows)))
        return frame_of_records(self.columns, records, text_columns)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        self._write(self._chosen(rows), handle)

    def write_edited_rows(self, rows: Indices, edit: EditCells, handle: BinaryIO) -> None:
        def edited(row: int) -> _Entry:
            entry = self._entries[row]
            changed = changed_fields(row, self._record(entry), self.columns, edit)
            return _with_fields(entry, _fields(entry) | changed)

        self._write(map(edited, rows.tolist()), handle)

    def _write(self, entries: Iterable[_Entry], handle: BinaryIO) -> None:
        document = self._document_of(entries)
        text = json.dumps(document, indent=self._indent, ensure_ascii=self._escapes_letters)
        handle.write(text.encode("utf-8", "backslashreplace"))

    def _document_of(self, entries: Iterable[_Entry]) -> Any:
        if keys := _lists_side_by_side(self._document):
            records = [entry.value for entry in entries]
            return self._document | {key: [record[key] for record in records] for key in keys}
        sections: dict[Any, Any] = {
            name: {} if is_mapping else [] for name, is_mapping in self._sections.items()
        }
        for entry in entries:
            if entry.key is None:
                sections[entry.section].append(entry.value)
            else:
                sections[entry.section][entry.key] = entry.value
        return sections[None] if None in sections else self._document | sections


def _overwritten(entries: list[_Entry]) -> Iterator[Issue]:
    last = {(entry.section, entry.key): entry.value for entry in entries}
    message = Message(
        "Its key comes again with another value, and json.load keeps only that one.",
        remedy="Remove the wrong entry.",
    )
    for row, entry in enumerate(entries):
        if entry.key is not None and last[entry.section, entry.key] != entry.value:
            yield Issue("annotation-risk", message, row)


def _empty_splits(document: Any) -> list[str]:
    sections = document.items() if isinstance(document, dict) else ()
    names = [name for name, rows in sections if rows in ([], {}) and is_split_folder(name)]
    return [f"The list {quoted(names)} is empty, so there is no such split."] if names else []


def read_json(text: TextFile, location: str | None, suffix: str) -> Table:
    """Read one document that is a table, or else a sequence of objects."""
    may_be_document = suffix == ".json" or _INDENTED_OBJECT.match(text.lines().read(1000))
    values = _values(text) if may_be_document and len(text.content) <= _LARGEST_BYTES else []
    entries = _entries(values[0]) if len(values) == 1 else []
    if 0 < len({key for entry in entries for key in _fields(entry)}) <= MAX_KEYS:
        return JsonTable(text, location, values[0], entries)
    line_count = len(text)
    if 1 < len(values) < line_count / 2:  # Each object takes several lines.
        lines = "".join(json.dumps(value) + "\n" for value in values)
        table = JsonLinesTable(TextFile(text.name, lines.encode(), "utf-8"), location, suffix)
        table.lines = None
        return table
    return JsonLinesTable(text, location, suffix)


def _values(text: TextFile) -> list[Any]:
    """The JSON values that follow one another in the text, or none if any is faulty."""
    whole, decoder = text.lines().read().strip(), json.JSONDecoder(object_pairs_hook=_object)
    values, position = [], 0
    while position < len(whole):
        try:
            value, end = decoder.raw_decode(whole, position)
        except (ValueError, RecursionError):
            return []
        values.append(value)
        position = next(_SPACE.finditer(whole, end)).end()
    return values


def _entries(document: Any) -> list[_Entry]:
    if _holds_rows(document):
        return _entries_of(None, document)
    if not isinstance(document, dict):
        return []
    if keys := _lists_side_by_side(document):
        if len({len(document[key]) for key in keys}) > 1:
            return []  # One entry too few would shift all the later labels.
        rows = zip(*map(document.get, keys), strict=True)
        return _entries_of(None, [dict(zip(keys, row, strict=True)) for row in rows])
    lists = {key: _entries_of(key, value) for key, value in document.items() if _holds_rows(value)}
    if lists:
        splits = [entries for key, entries in lists.items() if split_of(key)]
        # Lists that refer to one another, as COCO's do, are no table.
        sections = splits or (list(lists.values()) if len(lists) == 1 else [])
        entries = _in_one_column([entry for section in sections for entry in section])
        return entries if mostly(map(_names_a_picture, spread(entries, SNIFFED_FILES))) else []
    # The keys may be ids. A single record has a file's name among its values instead.
    is_record = any(map(_names_a_file, document.values()))
    are_alike = len(set(map(type, document.values()))) == 1
    return _entries_of(None, document) if len(document) > 1 and are_alike and not is_record else []


def _lists_side_by_side(document: Any) -> list[str]:
    """The keys of columns, as in `{"images": ["1.jpg", "2.jpg"], "labels": [0, 1]}`."""
    items = document.items() if isinstance(document, dict) else ()
    lists = {key: value for key, value in items if isinstance(value, list)}
    of_files = [key for key, value in lists.items() if _holds_rows(value)]
    if len(of_files) != 1 or any(map(is_split_folder, lists)):
        return []
    names = lists[of_files[0]]

    def is_column(key: str) -> bool:
        # A short list named `labels` only names the classes.
        is_cut = is_class_field(key) and over_half(len(lists[key]), len(names))
        return len(lists[key]) == len(names) or is_cut

    keys = list(filter(is_column, lists))
    return keys if len(keys) > 1 and mostly(map(_names_a_file, names)) else []


def _in_one_column(entries: list[_Entry]) -> list[_Entry]:
    """A test set may be bare names, where the other splits have records."""
    record = next((entry.value for entry in entries if isinstance(entry.value, dict)), {})
    field = next((name for name, value in record.items() if _names_a_file(value)), _KEY)
    return [entry._replace(file_field=field) for entry in entries]


def _holds_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and mostly(map(names_file, value))
    return bool(value) and isinstance(value, list) and mostly(map(_is_row, value))


def _is_row(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(value, dict) or _names_a_file(first)


def _names_a_picture(entry: _Entry) -> bool:
    """By its file's name, or in a field such as `image_id`."""
    fields = _fields(entry).items()
    return any(_names_a_file(value) or id_likelihood(name) == 3 for name, value in fields)


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str) and names_file(value)


def _entries_of(section: str | None, rows: list[Any] | dict[str, Any]) -> list[_Entry]:
    if isinstance(rows, dict):
        pairs = rows.pairs if isinstance(rows, _WithRepeats) else rows.items()
        return [_Entry(section, key, value) for key, value in pairs]
    return [_Entry(section, None, value) for value in rows]


def _fields(entry: _Entry) -> Record:
    value = entry.value
    if entry.key is not None:
        return {_KEY: entry.key} | (value if isinstance(value, dict) else {_VALUE: value})
    if isinstance(value, list):
        return dict(zip(numbered_columns(len(value)), value, strict=True))
    return dict(value) if isinstance(value, dict) else {entry.file_field: value}


def _with_fields(entry: _Entry, fields: Record) -> _Entry:
    key = None if entry.key is None else fields.pop(_KEY)
    if isinstance(entry.value, dict):
        return _Entry(entry.section, key, fields)
    values = list(fields.values())
    is_row_of_cells = key is None and isinstance(entry.value, list)
    return _Entry(entry.section, key, values if is_row_of_cells else values[0])
