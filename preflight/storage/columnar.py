"""What Parquet and Arrow files share: pictures in columns, as Hugging Face stores them."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

from preflight.message import Message
from preflight.model.extensions import has_image_extension, starts_like_a_picture
from preflight.model.observations import Failure, Observation
from preflight.model.wording import shorten
from preflight.storage.catalogue import (
    HEADS,
    Field,
    split_index,
    split_position,
    with_position,
)
from preflight.storage.container import (
    Container,
    absent,
    damaged,
    needs,
    no_codec,
    require_room,
)
from preflight.storage.fields import LONGEST_TEXT
from preflight.storage.source import MemorySource, Source

_LONGEST_LIST = 4096  # In bytes a row. More are an embedding or raw pixels.
MOST_TRIED = 10_000  # Rows, in search of some that hold bytes.
NESTED_PICTURES = Message(
    "Its pictures lie inside a struct or a list of lists, where they are not read.",
    remedy="Give them a column of their own.",
)


class Columnar(Container):
    def __init__(self, source: Source, what: str) -> None:
        super().__init__(source)
        try:
            import pyarrow
        except ImportError:
            raise needs(what, "tables", "pyarrow") from None
        self._pa = pyarrow
        self._schema: Any = None
        self._picture_counts: dict[str, int] = {}
        self._files: dict[str, str] = {}

    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        name, index = split_index(member)
        name, position = split_position(name, self._schema.names)
        if index is None or name not in self._schema.names:
            raise absent(f"No column is named '{shorten(name, 40)}' (as in image/0, for row 0)")
        if not is_blob(self._schema.field(self._schema.names.index(name)).type):
            raise Failure(
                Observation.NOT_AN_IMAGE,
                "The column holds no bytes.",
                remedy="Name the one with the pictures.",
            )
        content = bytes_of(self._value(name, index, on_progress), position)
        if content is None:
            raise Failure(
                Observation.MISSING_FILE,
                "This row holds no picture's bytes.",
                remedy="Write it again, or leave it out.",
            )
        require_room(len(content), memory_limit)
        return MemorySource(content, self._name_of(member))

    @abstractmethod
    def _value(self, name: str, index: int, on_progress: Callable[[], None]) -> Any: ...

    @contextmanager
    def _reading(self, damage: str) -> Iterator[None]:
        try:
            yield
        except (self._pa.ArrowException, OSError, ValueError) as error:
            if self.source.failure or isinstance(error, MemoryError):
                raise self.source.failure or MemoryError from error
            if isinstance(error, NotImplementedError):
                raise no_codec("pyarrow", error, "Update pyarrow.") from error
            raise damaged(damage) from error

    def _as_table(self, batch: Any) -> Any:
        return self._pa.Table.from_batches([batch])  # pyarrow.table would import pandas.

    def _note_cells(self, name: str, field: Field, cells: Any, first_row: int) -> None:
        """Record the cells that hold several pictures, and the pictures that are only a path."""
        for row, cell in enumerate(cells, first_row):
            entries = entries_of(cell)
            if len(entries) > 1:
                self._picture_counts[f"{name}/{row}"] = len(entries)
            for position, entry in enumerate(entries):
                path = path_without_bytes(entry)
                if path:
                    self._files[f"{with_position(name, position)}/{row}"] = path
                    field.holds_pictures = field.holds_pictures or has_image_extension(path)

    def _declared_nested_pictures(self) -> list[str]:
        declared = self._declared(has_image)
        columns = (column for column in self._schema if column.name in declared)
        return [column.name for column in columns if not is_blob(column.type)]

    def _declared(self, is_wanted: Callable[[object], bool]) -> list[str]:
        """Name the columns whose feature in Hugging Face's metadata is wanted."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            features = json.loads(self._schema.metadata[b"huggingface"])["info"]["features"]
            return [name for name, kind in features.items() if is_wanted(kind)]
        return []

    def _add_values(self, fields: dict[str, Field], table: Any, count: int) -> None:
        """Append the table's values to the fields. A struct gives one field for each part."""
        table = table.flatten()
        for name, column in zip(table.column_names, table.columns, strict=True):
            field = fields.setdefault(name, Field(values=[], is_plain=True))
            most = LONGEST_TEXT if str(column.type).endswith("string") else _LONGEST_LIST
            values = None
            if "binary" not in str(column.type) and column.nbytes <= most * len(column):
                with suppress(ValueError, OverflowError, self._pa.ArrowException):
                    values = ["" if value is None else value for value in column.to_pylist()]
            if values is None or field.values is None:
                field.values, field.is_plain = None, False
            else:
                field.values += [""] * (count - len(field.values)) + values


def columns_of_nested_pictures(rows: Any) -> list[str]:
    """Name the columns of a table whose first values show pictures that lie too deep to be read."""
    names = []
    for name, column in zip(rows.column_names, rows.slice(0, MOST_TRIED).columns, strict=True):
        if nests_bytes(column.type) and any(map(_shows_pictures, column.chunks)):
            names.append(name)
    return names


def _shows_pictures(values: Any) -> bool:
    """Whether the first bytes at any depth of this array are those of pictures."""
    if "binary" not in str(values.type):
        return False
    if is_list(values.type):
        return _shows_pictures(values.flatten())
    if is_struct(values.type):
        return any(map(_shows_pictures, values.flatten()))
    contents = (value.as_py() for value in values if value.is_valid)
    first = islice(contents, HEADS)
    return any(isinstance(each, bytes) and starts_like_a_picture(each) for each in first)


def nests_bytes(kind: Any) -> bool:
    return "binary" in str(kind) and not is_blob(kind)


def is_blob(kind: Any) -> bool:
    """Whether a cell of this type holds one encoded file, or a list of them."""
    if is_list(kind):
        kind = kind.value_type
    if is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
    return str(kind).startswith(("binary", "large_binary", "fixed_size_binary"))


def is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct")


def has_image(feature: object) -> bool:
    if isinstance(feature, dict):
        return feature.get("_type") == "Image" or any(map(has_image, feature.values()))
    return isinstance(feature, list) and any(map(has_image, feature))


def is_list(kind: Any) -> bool:
    return str(kind).startswith(("list", "large_list", "fixed_size_list"))


def has_paths(kind: Any) -> bool:
    return is_struct(kind) and kind.get_field_index("path") >= 0


def entries_of(cell: Any) -> Any:
    """The pictures of a cell, each as bytes or as a struct."""
    if not cell.is_valid:
        return []
    return cell.values if is_list(cell.type) else [cell]


def bytes_of(cell: Any, position: int = 0) -> bytes | None:
    entries = entries_of(cell)
    held = entries[position].as_py() if position < len(entries) else None
    return held["bytes"] if isinstance(held, dict) else held


def path_without_bytes(entry: Any) -> str:
    if not entry.is_valid or not has_paths(entry.type) or entry["bytes"].is_valid:
        return ""
    return str(entry["path"].as_py() or "")


def pad_fields(fields: dict[str, Field], count: int) -> dict[str, Field]:
    for field in fields.values():
        field.length = count
        if field.values is not None:
            field.values += [""] * (count - len(field.values))
    return fields
