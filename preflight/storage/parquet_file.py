"""The pictures in a Parquet file, which is read a row group at a time."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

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
    MOST_TRIED,
    NESTED_PICTURES,
    Columnar,
    bytes_of,
    columns_of_nested_pictures,
    has_image,
    has_paths,
    is_blob,
    is_list,
    nests_bytes,
    pad_fields,
)
from preflight.storage.container import (
    absent,
    suffix,
)
from preflight.storage.source import Source

_PARQUET_RECIPE = """\
import pandas, pyarrow.parquet
file, first, records = pyarrow.parquet.ParquetFile(store), 0, []
for group in range(file.num_row_groups):
    count = file.metadata.row_group(group).num_rows
    if kept := [n - first for n in rows["index"] if first <= n < first + count]:
        records.append(file.read_row_group(group).take(kept))
    first += count"""


class _RowCursor(NamedTuple):
    """How far one column of a Parquet file has been read."""

    group: int
    next_row: int
    rows: Iterator[Any]


class ParquetFile(Columnar):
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
        declared = self._declared(has_image)
        fields = {name: Field() for name, kind in kinds.items() if "binary" in str(kind)}
        plain = [name for name in kinds if name not in fields]
        for name, field in fields.items():
            if is_blob(kinds[name]):
                self._describe_blobs(name, kinds[name], field, name in declared)
        nested = list(filter(self._has_bytes, self._declared_nested_pictures()))
        nested += self._seen_nested_pictures([name for name in fields if nests_bytes(kinds[name])])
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
            fields=pad_fields(fields, self._group_starts[-1]),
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
            if not (is_list(kind) or (has_paths(kind) and self._lacks_bytes(name, group))):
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
            for index in range(min(self._group_starts[-1], MOST_TRIED)):
                content = bytes_of(self._value(name, index, lambda: None))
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
