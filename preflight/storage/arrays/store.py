"""What all stores of arrays share. Each kind says which arrays it has, and how to read them."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable

import numpy as np

from preflight.message import Message
from preflight.model.axes import axes_of
from preflight.model.observations import Failure, Observation
from preflight.model.wording import counted, shorten
from preflight.storage.arrays import array_fields
from preflight.storage.arrays.array import NUMBERS, Array, Values
from preflight.storage.arrays.record import Record
from preflight.storage.catalogue import (
    NO_DAMAGE,
    ONE_PICTURE_EACH,
    Access,
    Catalogue,
    Field,
    RecordFault,
    split_index,
)
from preflight.storage.container import Container, absent, require_room
from preflight.storage.source import MemorySource, Source

_LARGEST_SLAB = 256 << 20
_MOST_RECORDS = 100_000_000
_MOST_COLUMNS = 512  # With more arrays, there is one for each case.
_HELD = 4  # A row's picture, masks and targets are read in turn.
_COPIES = 3  # Of a record: as read, as a file, and as the decoder arranges it.
_AS_FEATURES = Message("Each line of an array is checked as features.", remedy=ONE_PICTURE_EACH)


class ArrayStore(Container):
    recipe: str

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._arrays: dict[str, Array] = {}
        self._slabs: dict[str, tuple[tuple[int, int], Values | Failure]] = {}

    def _names(self) -> Iterable[str]:
        """A lone array has no name."""
        return [""]

    @abstractmethod
    def _find(self, name: str) -> Array | None: ...

    def _access(self, share_chunks: bool) -> Access:
        return Access.STRETCHES if share_chunks else Access.ANY

    def catalogue(self) -> Catalogue:
        fields = {name: Field() for name in self._names()}
        # Not the arrays themselves: there may be one for each picture, and an open one is large.
        shapes: dict[str, tuple[int, ...]] = {}
        refused: dict[str, Failure] = {}
        damage, faults, share_chunks = NO_DAMAGE, [], False
        for name, field in fields.items():
            try:
                if not (array := self._find(name)):
                    continue
                if array.length > _MOST_RECORDS:
                    raise Failure(
                        Observation.OVER_LIMIT,
                        f"It states over {_MOST_RECORDS:,} records, the limit.",
                        remedy="Split it.",
                    )
                field.length, field.holds_pictures = array.length, array_fields.has_pictures(array)
                lost = array_fields.fill(field, array) if len(fields) <= _MOST_COLUMNS else {}
            except Failure as failure:
                if failure.observation == Observation.STORAGE_ERROR:
                    raise
                refused[name] = failure
                if failure.observation == Observation.DAMAGED_STORE:
                    damage = damage or failure.message
                continue
            shapes[name] = array.shape if array.dtype.kind in NUMBERS else ()
            share_chunks = share_chunks or array.chunks[:1] > (1,)
            damage = damage or array.damage
            for record, fault in lost.items():
                item = f"{name}/{record}" if name else ""
                faults.append(RecordFault(record, item, fault.observation, fault.message, name))
                if fault.observation == Observation.DAMAGED_STORE:
                    damage = damage or fault.message
        if refused and not shapes:
            raise next(iter(refused.values()))
        self._turn_labels(fields, shapes)
        shown = [each for name, each in shapes.items() if _shows(fields[name])]
        features = [] if shown else array_fields.widest_features(shapes)
        for name in features:
            fields[name].holds_pictures = True
        may_be_gray = any(name and axes_of(shapes[name]).is_picture for name in features)
        return Catalogue(
            fields={name: field for name, field in fields.items() if name in shapes},
            refused={name: why.message for name, why in refused.items()},
            access=self._access(share_chunks),
            is_one_sample=all(map(array_fields.is_one_picture, shown)),
            has_single_picture=any(map(array_fields.is_one_picture, shapes.values())),
            damage=damage,
            faults=faults,
            notes=[_AS_FEATURES] if may_be_gray else [],
            recipe=self.recipe,
        )

    def _turn_labels(self, fields: dict[str, Field], shapes: dict[str, tuple[int, ...]]) -> None:
        """Of the shape (1, N) beside N records, as MATLAB's columns arrive."""
        across = {(1, field.length) for field in fields.values() if field.length > 1}
        for name in [name for name, shape in shapes.items() if shape in across]:
            if (array := self._find(name)) and (values := array_fields.first_record(array)):
                shapes[name] = (len(values),)
                fields[name] = Field(len(values), values, is_plain=True)

    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        name, array, index = self._locate(member)
        chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
        count = array.length if index is None else 1
        require_room(max(chunk_bytes, _COPIES * count * array.record_bytes), memory_limit)
        if index is None:
            records = array.read(0, count, on_progress)
        else:
            records = self._record(name, array, index, memory_limit, on_progress)
        values = records if index is None and array.shape else records[0]
        if array.dtype.kind not in NUMBERS and array.shape[1:] == (1,) and index is not None:
            values = values[0]
        is_features = (
            index is not None and array.dtype.kind in NUMBERS and not array.holds_padded_files
        )
        if not is_features and (content := array_fields.as_file(values)) is not None:
            return MemorySource(content, self._name_of(member))
        if (values := np.asarray(values)).dtype.kind not in NUMBERS:
            raise Failure(
                Observation.NOT_AN_IMAGE,
                "The array holds neither numbers nor encoded pictures.",
                remedy="Name another.",
            )
        is_unwritten = bool(values.size) and array.is_unwritten(index or 0, records)
        return Record(values, self._name_of(member), is_unwritten, array.omits_fill)

    def _locate(self, member: str) -> tuple[str, Array, int | None]:
        """The array's name, the array, and the record unless all of it is meant."""
        name, index = split_index(member)
        # Nothing lies inside an array, so a whole name cannot also be one of its records.
        if index is not None and (array := self._held_array(name)):
            if index >= array.length or not array.shape:
                raise absent(f"The array ends after {counted(array.length, 'record')}")
            return name, array, index
        if array := self._held_array(member):
            return member, array, None
        raise absent(f"No array is named '{shorten(name, 40)}'")

    def _held_array(self, name: str) -> Array | None:
        if array := self._arrays.pop(name, None) or self._find(name):
            self._arrays[name] = array
        if len(self._arrays) > _HELD:
            del self._arrays[oldest := next(iter(self._arrays))]
            self._slabs.pop(oldest, None)
        return array

    def _record(
        self, name: str, array: Array, index: int, memory_limit: int, beat: Callable[[], None]
    ) -> Values:
        """From a slab of neighbours that share all their chunks, and so their fate."""
        shared = array.chunks[0] if array.chunks else array.read_together
        room = min(_LARGEST_SLAB, memory_limit // (2 * _HELD))
        step = max(1, min(shared, room // (array.record_bytes or 1)))
        first = index - index % shared
        start = index - (index - first) % step
        stop = min(start + step, first + shared, array.length)
        if self._slabs.get(name, [None])[0] != (start, stop):
            self._slabs.pop(name, None)
            try:
                self._slabs[name] = (start, stop), array.read(start, stop, beat)
            except Failure as failure:
                if failure.observation != Observation.DAMAGED_STORE:
                    raise
                self._slabs[name] = (start, stop), failure.with_traceback(None)
        if isinstance(slab := self._slabs[name][1], Failure):
            raise Failure(slab.observation, slab.message)
        return slab[index - start : index - start + 1]


def _shows(field: Field) -> bool:
    return field.holds_pictures or bool(field.heads)
