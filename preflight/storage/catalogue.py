"""What a store says of itself, without its pictures."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from preflight.message import Message, Option
from preflight.model.wording import shorten

HEADS, HEAD_LENGTH = 16, 132  # The first 132 bytes of 16 values show what a field holds.
_MOST_NOTES = 8
_POSITION = re.compile(r"(.*)\[([0-9]{1,9})\]", re.DOTALL)
ONE_PICTURE_EACH = Message(
    "If each array is one picture, list them in a table, and give their places as in ",
    Option("image", "data.h5::{id}"),
    " or ",
    Option("image", "{file}::image"),
    ".",
)
NO_DAMAGE = Message()  # It is false.


class Access(Enum):
    ANY = auto()  # Any worker may read any item.
    STRETCHES = auto()  # Neighbours are cheap and a jump is not, so each worker gets a stretch.
    IN_ORDER = auto()  # A jump costs all that lies before it, so one worker reads the store.


@dataclass
class Field:
    """Something that a store's records have: a feature, a column, an array, an ending."""

    length: int = 0
    values: list[object] | None = None  # Per record, and None where the record lacks it.
    is_plain: bool = False  # The values are numbers, text or short lists, and fit into cells.
    holds_pictures: bool = False  # As the store declares. Otherwise the heads decide.
    heads: list[bytes] = field(default_factory=list)
    has_bytes: bool = True  # False if its records only give the paths of their pictures.

    def has(self, index: int) -> bool:
        return index < self.length and (self.values is None or self.values[index] is not None)


class RecordFault(NamedTuple):
    """A fault found while listing a store, perhaps in a field that no worker reads."""

    record: int
    item: str
    rule: str
    message: Message
    field: str = ""  # If set, the fault harms only a loader that reads this field.


@dataclass(frozen=True)
class Catalogue:
    """An archive has members. A store of records has fields. A WebDataset has both, and keys."""

    members: Sequence[str] = ()  # In the order in which they are read fastest.
    fields: Mapping[str, Field] = field(default_factory=dict)  # A lone array's has no name.
    keys: Sequence[str] = ()
    picture_counts: Mapping[str, int] = field(default_factory=dict)  # For items with several.
    files: Mapping[str, str] = field(default_factory=dict)  # The paths of items without bytes.
    kind: str = ""  # What a loader must be told about it, such as a TFRecord's compression.
    repeated: str = ""  # The first name that two members of a tar have.
    access: Access = Access.ANY
    is_shard: bool = False  # A cell that names the store stands for all its records.
    is_one_sample: bool = False  # Its arrays are single pictures or labels, so it is no shard.
    has_single_picture: bool = False  # One of its arrays is shaped like a picture with channels.
    damage: Message = NO_DAMAGE  # Why the usual reader stops early, or gets wrong bytes.
    faults: Sequence[RecordFault] = ()
    notes: Sequence[Message] = ()
    unread: Sequence[Message] = ()  # What it holds beyond its items, and how to check that.
    refused: Mapping[str, Message] = field(default_factory=dict)  # Why these fields are not read.
    # A line of imports, then lines that read the kept `rows` of `store`. IMAGE stands for a column.
    recipe: str = ""

    @property
    def notes_and_refusals(self) -> list[Message]:
        refusals = [
            Message(f"'{shorten(name, 40)}' is skipped. ", why)
            for name, why in islice(self.refused.items(), _MOST_NOTES)
        ]
        return [*self.notes, *refusals]

    def item(self, name: str, index: int) -> str:
        """The name that this record's field has, or would have."""
        if self.keys:
            return f"{self.keys[index]}.{name}"
        return f"{name}/{index}" if name else str(index)

    def pictures_of(self, item: str) -> list[str]:
        """The item of each picture in a record's field."""
        name, _, index = item.rpartition("/")
        positions = range(1, self.picture_counts.get(item, 1))
        return [item, *(f"{with_position(name, each)}/{index}" for each in positions)]

    def holds(self, item: str) -> bool:
        """Whether the store has this item. A damaged store may have held anything."""
        name, index = split_index(item)
        name, _ = split_position(name, self.fields)
        is_record = index is not None and name in self.fields and self.fields[name].has(index)
        is_record = is_record or item in self.refused or name in self.refused
        return is_record or item in self._places or item in self.fields or bool(self.damage)

    def place(self, item: str) -> int:
        """The item's position in the store. Absent items come last, since they take a full read."""
        place = self._places.get(item)
        if place is None and not self.keys and self.fields:
            place = split_index(item)[1]
        return 1 << 62 if place is None else place

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.members)}


def split_index(item: str) -> tuple[str, int | None]:
    """Split an item into field and record: `image/12` is the field `image` of record 12."""
    name, _, last = item.rpartition("/")
    is_index = last.isascii() and last.isdigit() and len(last) < 19
    return (name, int(last)) if is_index else (item, None)


def with_position(name: str, position: int) -> str:
    """Name one picture of a field: `pages[2]` is the third, and plain `pages` the first."""
    return f"{name}[{position}]" if position else name


def split_position(name: str, fields: Container[str]) -> tuple[str, int]:
    """Undo with_position, unless a field really has such a name."""
    parts = None if name in fields else _POSITION.fullmatch(name)
    return (parts[1], int(parts[2])) if parts else (name, 0)
