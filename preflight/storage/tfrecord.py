"""The features of the records of a TFRecord file."""

import re
import struct
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from preflight.message import Message
from preflight.model.observations import Failure, Observation
from preflight.model.wording import counted, shorten
from preflight.storage import tf_example
from preflight.storage.catalogue import (
    HEAD_LENGTH,
    NO_DAMAGE,
    Access,
    Catalogue,
    RecordFault,
    split_index,
    split_position,
)
from preflight.storage.container import Container, absent, damaged, needs, require_room
from preflight.storage.fields import LONGEST_TEXT, FieldTable, as_text
from preflight.storage.source import BLOCK_BYTES, MemorySource, Source
from preflight.storage.stream import Stream

_HEADER = struct.Struct("<QI")  # The length and its checksum. The data and theirs follow.
_FRAME = _HEADER.size + 4
_WINDOW = 4096
_LONGEST_NUMBERS = 4096  # In bytes. More are an embedding or raw pixels.
_SUFFIX = re.compile(r"\.(tfrec|tfrecords?|records?)(-\d+-of-\d+)?(\.gz)?$")
_RECIPE = """\
import numpy, pandas, tensorflow as tf
keep = numpy.bincount(rows["index"]) > 0
records = tf.data.TFRecordDataset(store, "{}").take(len(keep)).enumerate()
records = records.filter(lambda n, _: tf.gather(keep, n)).map(lambda _, each: each)"""
_KINDS = {tf_example.BYTES: "bytes", tf_example.FLOATS: "floats", tf_example.INTEGERS: "integers"}
_Kinds = dict[str, dict[int, "array[int]"]]  # For each feature, the records of each kind.


class TFRecordFile(Container):
    """A TFRecord file. TensorFlow stops at a bad record, so all records after it count as bad."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        try:
            from google_crc32c import extend
        except ImportError:
            raise needs("a TFRecord file", "stores", "google-crc32c") from None
        self._crc: Callable[[int, bytes], int] = extend
        self._stream = Stream(source, _is_header)
        if not _is_header(self._stream.read_at(0, _HEADER.size)) and not self._has_no_records():
            raise damaged("The TFRecord file is cut or broken at its start")
        self._starts = array("Q", [0])  # Of each record whose checksum holds, and of the next.
        self._held_index = -1
        self._held_data = b""
        self._spans: dict[str, list[tuple[int, int]]] = {}  # Of the held record's features.
        self._first_bad = ""

    def _has_no_records(self) -> bool:
        """Whether the file is empty once it is decompressed."""
        return not self._stream.reaches(1) and not self._stream.fault

    @staticmethod
    def recognises(source: Source) -> bool:
        head = Stream(source, _is_header).read_at(0, _HEADER.size)
        return _is_header(head) or _SUFFIX.search(source.name.lower()) is not None

    def catalogue(self) -> Catalogue:
        """List the features. The data's checksums are left to the workers, which read it anyway."""
        table = FieldTable()
        start = count = 0
        faults = []
        picture_counts: dict[str, int] = {}
        kinds: _Kinds = {}
        damage = NO_DAMAGE
        try:
            while (length := self._length(start, count)) is not None:
                with suppress(ValueError):  # The worker says what is wrong with it.
                    data = self._view(start, length)
                    for feature in tf_example.features(data, length):
                        _list_feature(data, feature, table, count, picture_counts)
                        if feature.kind and not table.is_full:
                            records_by_kind = kinds.setdefault(feature.name, {})
                            records_by_kind.setdefault(feature.kind, array("I")).append(count)
                start += _FRAME + length
                if not self._stream.reaches(start):
                    raise self._cut(count)
                count += 1
            if self._stream.fault:
                damage = damaged(f"The file {self._stream.fault}").message
        except Failure as failure:
            if failure.observation != Observation.DAMAGED_STORE:
                raise
            damage = failure.message
            faults.append(RecordFault(count, "", failure.observation, damage))
            count += 1
        is_compressed = bool(self._stream.compression)
        return Catalogue(
            fields=table.fields(count),
            kind=f"TFRecord {self._stream.compression}",
            access=Access.IN_ORDER if is_compressed else self._access_after(self.source.size),
            is_shard=True,
            damage=damage,
            faults=[*faults, *_type_mismatches(kinds)],
            picture_counts=picture_counts,
            recipe=_RECIPE.format(self._stream.compression),
        )

    def _view(self, start: int, length: int) -> tf_example.Buffer:
        """Return a record's data, or a window on it if most of it can be skipped."""
        start += _HEADER.size
        if length > (8 * BLOCK_BYTES if self._stream.compression else 4 * _WINDOW):
            return _Window(self._stream, start)
        data = self._stream.read_at(start, length)
        if len(data) < length:
            raise ValueError("cut")
        return data

    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        self._stream.on_progress = on_progress
        self._stream.inflate_as_tensorflow()
        name, index = split_index(member)
        if index is None:
            raise absent("A picture in a TFRecord file is named by feature and record: image/0")
        data = self._record(index, memory_limit)
        try:
            features = {each.name: each for each in tf_example.features(data, len(data))}
            feature_name, position = split_position(name, features)
            found = features.get(feature_name)
            if found and found.kind == tf_example.BYTES and feature_name not in self._spans:
                self._spans[feature_name] = list(tf_example.byte_strings(data, found))
        except ValueError:
            raise Failure(
                Observation.NOT_AN_IMAGE,
                "The record is no tf.train.Example.",
                remedy="Write it again.",
            ) from None
        if found and found.kind > tf_example.BYTES:
            raise Failure(
                Observation.NOT_AN_IMAGE,
                "The feature holds numbers, not an encoded picture.",
                remedy="Name another.",
            )
        spans = self._spans.get(feature_name, [])
        if position >= len(spans):
            raise absent(f"The record has no feature '{shorten(name, 40)}'")
        start, end = spans[position]
        return MemorySource(data[start:end], self._name_of(member))

    def _record(self, index: int, memory_limit: int) -> bytes:
        while self._held_index != index:
            at = min(index, len(self._starts) - 1)
            is_new = at == len(self._starts) - 1
            if is_new and self._first_bad:
                raise damaged(self._first_bad)
            length = self._length(self._starts[at], at)
            if length is None:
                if self._stream.fault:
                    raise self._cut(at)
                raise absent(f"The file ends after {counted(at, 'record')}")
            if at == index:
                if not self._stream.compression and length > self.source.size:
                    raise self._cut(at)
                require_room(length, memory_limit // 3)  # With the stream's and the feature's.
            data = self._verified(at, length, length if at == index else BLOCK_BYTES)
            if is_new:
                self._starts.append(self._starts[at] + _FRAME + length)
            if at == index:
                self._held_index = index
                self._held_data = data
                self._spans = {}
        return self._held_data

    def _verified(self, index: int, length: int, step: int) -> bytes:
        """Verify a record's checksum, reading `step` bytes at a time, and return the last block."""
        start, crc, block = self._starts[index] + _HEADER.size, 0, b""
        for offset in range(0, length, step or 1):
            block = self._stream.read_at(start + offset, min(step, length - offset))
            if not block:
                raise self._cut(index)
            crc = self._crc(crc, block)
            self._stream.on_progress()
        stated = self._stream.read_at(start + length, 4)
        if len(stated) < 4:
            raise self._cut(index)
        if int.from_bytes(stated, "little") != _masked(crc):
            self._first_bad = f"Record {index} fails its checksum, and TensorFlow stops there"
            raise damaged(self._first_bad)
        return block

    def _length(self, start: int, index: int) -> int | None:
        """Read a record's length from its header. None at the end of the file."""
        header = self._stream.read_at(start, _HEADER.size)
        if not header:
            return None
        if len(header) < _HEADER.size:
            raise self._cut(index)
        length, stated = _HEADER.unpack(header)
        if stated != _masked(self._crc(0, header[:8])):
            raise damaged(f"The length of record {index} is broken, and TensorFlow stops there")
        return int(length)

    def _cut(self, index: int) -> Failure:
        fault = self._stream.fault or "is cut"
        return damaged(f"The file {fault}, and TensorFlow stops at record {index}")


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _is_header(head: bytes) -> bool:
    """Verify a record's header without google-crc32c, so that its absence can be reported."""
    crc = 0xFFFFFFFF
    for byte in head[:8]:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return head[8:12] == _masked(crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def _type_mismatches(kinds: _Kinds) -> Iterator[RecordFault]:
    """Find records whose feature has an unusual type. A pipeline parses only one type."""
    for name, records in kinds.items():
        usual, *others = sorted(records, key=lambda kind: -len(records[kind]))
        for kind in others:
            message = Message(
                f"It holds {_KINDS[kind]} where other records hold {_KINDS[usual]}, "
                "so TensorFlow fails to parse it.",
                remedy="Write it again.",
            )
            for n in records[kind]:
                yield RecordFault(n, f"{name}/{n}", Observation.CORRUPT, message, name)


def _list_feature(
    data: tf_example.Buffer,
    feature: tf_example.Feature,
    table: FieldTable,
    record: int,
    picture_counts: dict[str, int],
) -> None:
    size = feature.end - feature.start
    values: list[Any]
    if feature.kind != tf_example.BYTES:
        if size > _LONGEST_NUMBERS:
            table.put_bytes(feature.name, record)
            return
        values = tf_example.numbers(data, feature)
    else:
        spans = tf_example.byte_strings(data, feature)
        start, end = next(spans, (0, 0))
        head = data[start : min(end, start + HEAD_LENGTH)]
        values = [None]
        if size <= LONGEST_TEXT and b"\0" not in head:
            values = [as_text(data[a:b]) for a, b in tf_example.byte_strings(data, feature)]
        if None in values:
            table.put_bytes(feature.name, record, head)
            further = sum(1 for _ in spans)
            if further:
                picture_counts[f"{feature.name}/{record}"] = 1 + further
            return
    table.put(feature.name, record, values[0] if len(values) == 1 else values or "")


class _Window:
    """A long record, of which only the parts between the pictures are fetched."""

    def __init__(self, stream: Stream, start: int) -> None:
        self._stream, self._origin = stream, start
        self._start, self._held = 0, b""

    def __getitem__(self, at: Any) -> Any:
        start, end = (at.start, at.stop) if isinstance(at, slice) else (at, at + 1)
        if not self._start <= start <= end <= self._start + len(self._held):
            self._start = start
            self._held = self._stream.read_at(self._origin + start, max(end - start, _WINDOW))
            if len(self._held) < end - start:
                raise ValueError("cut")
        if isinstance(at, slice):
            return self._held[start - self._start : end - self._start]
        return self._held[start - self._start]
