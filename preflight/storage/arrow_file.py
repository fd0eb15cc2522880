"""The pictures in an Arrow file or stream, which is read a batch at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from preflight.model.observations import Failure, Observation
from preflight.model.wording import counted
from preflight.storage.catalogue import (
    HEAD_LENGTH,
    HEADS,
    NO_DAMAGE,
    Catalogue,
    Field,
    RecordFault,
)
from preflight.storage.columnar import (
    NESTED_PICTURES,
    Columnar,
    bytes_of,
    columns_of_nested_pictures,
    has_image,
    has_paths,
    is_blob,
    is_list,
    pad_fields,
)
from preflight.storage.container import (
    absent,
    damaged,
    suffix,
)
from preflight.storage.local import LocalSource
from preflight.storage.source import Source

_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"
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


class ArrowFile(Columnar):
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
        blobs = [field.name for field in self._schema if is_blob(field.type)]
        nested = self._declared_nested_pictures()
        declared = self._declared(has_image)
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
                    held = map(bytes_of, table[name][: HEADS - len(field.heads)])
                    field.heads += [content[:HEAD_LENGTH] for content in held if content]
                    field.holds_pictures |= name in declared and bool(field.heads)
                    cells = self._batch.column(name)
                    lacks_bytes = has_paths(cells.type) and cells.field("bytes").null_count
                    if is_list(cells.type) or lacks_bytes:
                        self._note_cells(name, field, cells, self._first)
            damage = self._early_end()
        except Failure as failure:
            if not self._first or failure.observation != Observation.DAMAGED_STORE:
                raise
            damage = failure
            faults.append(RecordFault(self._first, "", failure.observation, failure.message))
        return Catalogue(
            fields=pad_fields(fields, self._first + len(faults)),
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
