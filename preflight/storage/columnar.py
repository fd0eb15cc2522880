"""The pictures in the columns of Parquet and Arrow files, as Hugging Face stores them."""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, islice
from typing import Any, NamedTuple

from preflight.message import Message
from preflight.model.extensions import has_image_extension, starts_like_a_picture
from preflight.model.observations import Failure, Observation
from preflight.model.wording import counted, shorten
from preflight.storage.catalogue import (
    HEAD_LENGTH,
    HEADS,
    NO_DAMAGE,
    Catalogue,
    Field,
    RecordFault,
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
    suffix,
)
from preflight.storage.fields import LONGEST_TEXT
from preflight.storage.local import LocalSource
from preflight.storage.source import MemorySource, Source

_LONGEST_LIST = 4096  # In bytes a row. More are an embedding or raw pixels.
_MOST_TRIED = 10_000  # Rows, in search of some that hold bytes.
NESTED_PICTURES = Message(
    "Its pictures lie inside a struct or a list of lists, where they are not read.",
    remedy="Give them a column of their own.",
)
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
_PARQUET_RECIPE = """\
import pandas, pyarrow.parquet
file, first, records = pyarrow.parquet.ParquetFile(store), 0, []
for group in range(file.num_row_groups):
    count = file.metadata.row_group(group).num_rows
    if kept := [n - first for n in rows["index"] if first <= n < first + count]:
        records.append(file.read_row_group(group).take(kept))
    first += count"""
# By slices, since take fails on the views that polars writes.
_ARROW_RECIPE = """\
import pandas, pyarrow
reader, batches = pyarrow.ipc.open_stream(pyarrow.memory_map(store)), []
while sum(map(len, batches)) <= rows["index"].max():
    batches.append(reader.read_next_batch())
table = pyarrow.Table.from_batches(batches)
records = pyarrow.concat_tables(table.slice(n, 1) for n in rows["index"])"""
_FEATHER_RECIPE = """\
import pandas, pyarrow.feather
table = pyarrow.feather.read_table(store)
records = pyarrow.concat_tables(table.slice(n, 1) for n in rows["index"])"""


class _Columnar(Container):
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
        if not _is_blob(self._schema.field(self._schema.names.index(name)).type):
            raise Failure(
                Observation.NOT_AN_IMAGE,
                "The column holds no bytes.",
                remedy="Name the one with the pictures.",
            )
        content = _bytes_of(self._value(name, index, on_progress), position)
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
            entries = _entries(cell)
            if len(entries) > 1:
                self._picture_counts[f"{name}/{row}"] = len(entries)
            for position, entry in enumerate(entries):
                path = _path_without_bytes(entry)
                if path:
                    self._files[f"{with_position(name, position)}/{row}"] = path
                    field.holds_pictures = field.holds_pictures or has_image_extension(path)

    def _declared_nested_pictures(self) -> list[str]:
        declared = self._declared(_has_image)
        columns = (column for column in self._schema if column.name in declared)
        return [column.name for column in columns if not _is_blob(column.type)]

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
    for name, column in zip(rows.column_names, rows.slice(0, _MOST_TRIED).columns, strict=True):
        if _nests_bytes(column.type) and any(map(_shows_pictures, column.chunks)):
            names.append(name)
    return names


def _shows_pictures(values: Any) -> bool:
    """Whether the first bytes at any depth of this array are those of pictures."""
    if "binary" not in str(values.type):
        return False
    if _is_list(values.type):
        return _shows_pictures(values.flatten())
    if _is_struct(values.type):
        return any(map(_shows_pictures, values.flatten()))
    contents = (value.as_py() for value in values if value.is_valid)
    first = islice(contents, HEADS)
    return any(isinstance(each, bytes) and starts_like_a_picture(each) for each in first)


def _nests_bytes(kind: Any) -> bool:
    return "binary" in str(kind) and not _is_blob(kind)


def _is_blob(kind: Any) -> bool:
    """Whether a cell of this type holds one encoded file, or a list of them."""
    if _is_list(kind):
        kind = kind.value_type
    if _is_struct(kind) and kind.get_field_index("bytes") >= 0:
        kind = kind.field("bytes").type
    return str(kind).startswith(("binary", "large_binary", "fixed_size_binary"))


def _is_struct(kind: Any) -> bool:
    return str(kind).startswith("struct")


def _has_image(feature: object) -> bool:
    if isinstance(feature, dict):
        return feature.get("_type") == "Image" or any(map(_has_image, feature.values()))
    return isinstance(feature, list) and any(map(_has_image, feature))


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(("list", "large_list", "fixed_size_list"))


def _has_paths(kind: Any) -> bool:
    return _is_struct(kind) and kind.get_field_index("path") >= 0


def _entries(cell: Any) -> Any:
    """The pictures of a cell, each as bytes or as a struct."""
    if not cell.is_valid:
        return []
    return cell.values if _is_list(cell.type) else [cell]


def _bytes_of(cell: Any, position: int = 0) -> bytes | None:
    entries = _entries(cell)
    held = entries[position].as_py() if position < len(entries) else None
    return held["bytes"] if isinstance(held, dict) else held


def _path_without_bytes(entry: Any) -> str:
    if not entry.is_valid or not _has_paths(entry.type) or entry["bytes"].is_valid:
        return ""
    return str(entry["path"].as_py() or "")


def _pad_fields(fields: dict[str, Field], count: int) -> dict[str, Field]:
    for field in fields.values():
        field.length = count
        if field.values is not None:
            field.values += [""] * (count - len(field.values))
    return fields


class _RowCursor(NamedTuple):
    """How far one column of a Parquet file has been read."""

    group: int
    next_row: int
    rows: Iterator[Any]


class ParquetFile(_Columnar):
    def __init__(self, source: Source) -> None:
        super().__init__(source, "Parquet")
        import pyarrow.parquet

        with self._reading("The Parquet file is cut or broken, so none of its rows can be read"):
            # With a buffer and no reading ahead, a page is held at a time, not a row group.
            self._file = pyarrow.parquet.ParquetFile(
                source.stream(),
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            self._schema, metadata = self._file.schema_arrow, self._file.metadata
            self._groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        self._group_starts = [0, *accumulate(group.num_rows for group in self._groups)]
        self._cursors: dict[str, _RowCursor] = {}
        self._last_cells: dict[str, tuple[int, Any]] = {}  # A cell may hold several pictures.

    @staticmethod
    def recognises(source: Source) -> bool:
        return source.read_at(0, 5) == b"PAR1\x15" or suffix(source) == ".parquet"

    def catalogue(self) -> Catalogue:
        kinds = dict(zip(self._schema.names, self._schema.types, strict=True))
        declared = self._declared(_has_image)
        fields = {name: Field() for name, kind in kinds.items() if "binary" in str(kind)}
        plain = [name for name in kinds if name not in fields]
        for name, field in fields.items():
            if _is_blob(kinds[name]):
                self._describe_blobs(name, kinds[name], field, name in declared)
        nested = list(filter(self._has_bytes, self._declared_nested_pictures()))
        nested += self._seen_nested_pictures([name for name in fields if _nests_bytes(kinds[name])])
        refused = dict.fromkeys(nested, NESTED_PICTURES)
        if not (refused or any(field.heads or field.holds_pictures for field in fields.values())):
            return Catalogue()  # A table, such as the metadata beside the shards of img2dataset.
        faults = []
        for group, first in enumerate(self._group_starts[:-1] if plain else ()):
            count = first
            try:
                with self._reading(f"Row group {group} is damaged"):
                    for batch in self._file.iter_batches(1024, [group], plain, use_threads=False):
                        self._add_values(fields, self._as_table(batch), count)
                        count += len(batch)
            except Failure as failure:
                if failure.observation != Observation.DAMAGED_STORE:
                    raise
                rows = range(first, self._group_starts[group + 1])
                faults += [RecordFault(n, "", failure.observation, failure.message) for n in rows]
        largest = max((group.total_byte_size for group in self._groups), default=0)
        return Catalogue(
            fields=_pad_fields(fields, self._group_starts[-1]),
            access=self._access_after(largest),
            is_shard=True,
            damage=faults[0].message if faults else NO_DAMAGE,
            faults=faults,
            picture_counts=self._picture_counts,
            files=self._files,
            refused=refused,
            recipe=_PARQUET_RECIPE,
        )

    def _seen_nested_pictures(self, names: list[str]) -> list[str]:
        """Name those of these columns whose first rows hold pictures, or cannot be read."""
        if not names:
            return []
        try:
            with self._reading("The first rows are damaged"):
                batch = next(self._file.iter_batches(HEADS, columns=names, use_threads=False), None)
        except Failure as failure:
            if failure.observation != Observation.DAMAGED_STORE:
                raise
            return names
        return [] if batch is None else columns_of_nested_pictures(self._as_table(batch))

    def _describe_blobs(self, name: str, kind: Any, field: Field, is_declared: bool) -> None:
        """Describe a binary column. Its rows are read only if they are lists or lack bytes."""
        field.has_bytes = self._has_bytes(name)
        if field.has_bytes:
            heads = None if is_declared else self._heads(name)
            field.holds_pictures, field.heads = heads is None, heads or []
        rows_at_once = 1 if field.has_bytes else 1024
        for group, row in enumerate(self._group_starts[:-1]):
            if not (_is_list(kind) or (_has_paths(kind) and self._lacks_bytes(name, group))):
                continue
            try:
                with self._reading(f"Row group {group} is damaged"):
                    batches = self._file.iter_batches(
                        rows_at_once, [group], [name], use_threads=False
                    )
                    for batch in batches:
                        self._note_cells(name, field, batch.column(name), row)
                        row += len(batch)
            except Failure as failure:
                if failure.observation != Observation.DAMAGED_STORE:  # Workers report that.
                    raise

    def _chunks_of_bytes(self, name: str, group: int) -> list[Any]:
        metadata = self._groups[group]
        leaf = re.compile(rf"{re.escape(name)}(\.list\.\w+|\.(.*\.)?bytes)?")
        chunks = map(metadata.column, range(metadata.num_columns))
        return [chunk for chunk in chunks if leaf.fullmatch(chunk.path_in_schema)]

    def _has_bytes(self, name: str) -> bool:
        """Whether any row has bytes. Hugging Face leaves them out if the pictures are files."""
        return any(
            not chunk.is_stats_set or chunk.statistics.null_count != chunk.num_values
            for group in range(len(self._groups))
            for chunk in self._chunks_of_bytes(name, group)
        )

    def _lacks_bytes(self, name: str, group: int) -> bool:
        chunks = self._chunks_of_bytes(name, group)
        return any(not chunk.is_stats_set or chunk.statistics.null_count for chunk in chunks)

    def _heads(self, name: str) -> list[bytes] | None:
        """Read the first bytes of some values. None if they are damaged, which workers report."""
        heads: list[bytes] = []
        try:
            for index in range(min(self._group_starts[-1], _MOST_TRIED)):
                content = _bytes_of(self._value(name, index, lambda: None))
                if content:
                    heads.append(content[:HEAD_LENGTH])
                if len(heads) == HEADS:
                    break
        except Failure:
            return None
        finally:
            self._cursors.clear()
        return heads

    def _value(self, name: str, index: int, on_progress: Callable[[], None]) -> Any:
        if index >= self._group_starts[-1]:
            raise absent(f"The file ends after {counted(self._group_starts[-1], 'row')}")
        last_index, last_cell = self._last_cells.get(name, (-1, None))
        if last_index == index:
            return last_cell
        group = bisect_right(self._group_starts, index) - 1
        cursor = self._cursors.pop(name, None)
        with self._reading(f"Row group {group} is damaged, at or before this row"):
            if not cursor or cursor.group != group or cursor.next_row > index:
                rows = self._file.iter_batches(1, [group], [name], use_threads=False)
                cursor = _RowCursor(group, self._group_starts[group], rows)
            rows = cursor.rows
            self._cursors[name] = _RowCursor(group, index + 1, iter(()))  # In case it fails.
            for _ in range(cursor.next_row, index + 1):
                batch = next(rows, None)
                if batch is None:
                    raise ValueError("fewer rows than stated")
                on_progress()
            self._cursors[name] = _RowCursor(group, index + 1, rows)
            cell = batch.column(name)[0]  # type: ignore[union-attr]
        self._last_cells[name] = index, cell
        return cell


class ArrowFile(_Columnar):
    """The stream that save_to_disk writes, or the file form, which is also Feather."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, "Arrow")
        self._is_stream = source.read_at(0, 6) != b"ARROW1"
        self._rewind(source.stream())

    @staticmethod
    def recognises(source: Source) -> bool:
        head = source.read_at(0, 12)
        is_stream = head[:4] == b"\xff" * 4 and head[7:8] == b"\0" and head[9:] == bytes(3)
        return is_stream or head.startswith(b"ARROW1\0\0") or suffix(source) == ".arrow"

    def _rewind(self, handle: Any) -> None:
        with self._reading("The Arrow file is cut or broken, so none of its rows can be read"):
            if self._is_stream:
                reader = self._pa.ipc.open_stream(handle)
                self._batches = iter(reader)
            else:
                reader = self._pa.ipc.open_file(handle)
                self._batches = map(reader.get_batch, range(reader.num_record_batches))
            self._schema = reader.schema
        self._batch: Any = ()
        self._first = 0  # The row with which the batch starts.
        self._damage = ""  # Stays set once a batch has failed.

    def _advance(self) -> bool:
        """Move to the next batch. Returns False at the end, and keeps failing after damage."""
        self._first += len(self._batch)
        self._batch = ()
        if self._damage:
            raise damaged(self._damage)
        self._damage = f"The Arrow file is cut or broken from row {self._first} on"
        with self._reading(self._damage):
            batch = next(self._batches, None)
            if batch is not None:
                batch.validate(full=True)  # Or a wild offset crashes whoever follows it.
                self._batch = batch
        self._damage = ""
        return batch is not None

    def _early_end(self) -> Failure | None:
        if not self._is_stream or self.source.read_at(self.source.size - 8, 8) == _END_OF_STREAM:
            return None
        return damaged(f"The Arrow stream is cut after {counted(self._first, 'row')}")

    def catalogue(self) -> Catalogue:
        if isinstance(self.source, LocalSource):  # Mapped, the pictures are never read.
            self._rewind(self._pa.memory_map(self.source.name))
        blobs = [field.name for field in self._schema if _is_blob(field.type)]
        nested = self._declared_nested_pictures()
        declared = self._declared(_has_image)
        fields = {name: Field() for name in blobs}
        faults = []
        try:
            while self._advance():
                table = self._as_table(self._batch)
                self._add_values(fields, table.drop_columns(blobs), self._first)
                if self._first < HEADS:
                    nested += columns_of_nested_pictures(table)
                for name in blobs:
                    field = fields[name]
                    held = map(_bytes_of, table[name][: HEADS - len(field.heads)])
                    field.heads += [content[:HEAD_LENGTH] for content in held if content]
                    field.holds_pictures |= name in declared and bool(field.heads)
                    cells = self._batch.column(name)
                    lacks_bytes = _has_paths(cells.type) and cells.field("bytes").null_count
                    if _is_list(cells.type) or lacks_bytes:
                        self._note_cells(name, field, cells, self._first)
            damage = self._early_end()
        except Failure as failure:
            if not self._first or failure.observation != Observation.DAMAGED_STORE:
                raise
            damage = failure
            faults.append(RecordFault(self._first, "", failure.observation, failure.message))
        return Catalogue(
            fields=_pad_fields(fields, self._first + len(faults)),
            access=self._access_after(self.source.size),
            is_shard=True,
            damage=damage.message if damage else NO_DAMAGE,
            faults=faults,
            picture_counts=self._picture_counts,
            files=self._files,
            refused=dict.fromkeys(nested, NESTED_PICTURES),
            recipe=_ARROW_RECIPE if self._is_stream else _FEATHER_RECIPE,
        )

    def _value(self, name: str, index: int, on_progress: Callable[[], None]) -> Any:
        if index < self._first:
            self._rewind(self.source.stream())
        while index >= self._first + len(self._batch):
            on_progress()
            if not self._advance():
                ending = f"The file ends after {counted(self._first, 'row')}"
                raise self._early_end() or absent(ending)
        return self._batch.column(self._schema.names.index(name))[index - self._first]
