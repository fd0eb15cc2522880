"""Parse the protocol buffer of a tf.train.Example. Anything else raises ValueError."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, overload

import numpy as np

BYTES, FLOATS, INTEGERS = 1, 2, 3  # The numbers of a Feature's three lists.
_VARINT, _SIZED = 0, 2
_FIXED_LENGTHS = {1: 8, 5: 4}
_LONGEST_NAME = 1024


class Buffer(Protocol):
    @overload
    def __getitem__(self, at: int, /) -> int: ...
    @overload
    def __getitem__(self, at: slice, /) -> bytes: ...


class Feature(NamedTuple):
    name: str
    kind: int  # 0 where it holds no list.
    start: int  # Of the list.
    end: int


def features(data: Buffer, length: int) -> Iterator[Feature]:
    """Yield the features of an Example, or of a SequenceExample's context."""
    for outer in _messages(data, 0, length):
        for entry in _messages(data, *outer):
            name, held = "", (0, 0, 0)
            for number, start, end in _parts(data, *entry):
                if number == 1:
                    name = data[start : min(end, start + _LONGEST_NAME)].decode()
                elif number == 2:
                    lists = (each for each in _parts(data, start, end) if each[0] <= INTEGERS)
                    held = next(lists, held)
            yield Feature(name, *held)


def byte_strings(data: Buffer, feature: Feature) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each of a feature's byte strings."""
    return _messages(data, feature.start, feature.end)


def numbers(data: Buffer, feature: Feature) -> list[float] | list[int]:
    """Decode a feature's numbers, whether they are packed or stored one by one."""
    packed = b"".join(data[start:end] for _, start, end in _parts(data, feature.start, feature.end))
    if feature.kind == FLOATS:  # Through text, a float32 is 0.1 and not 0.10000000149.
        return [float(str(value)) for value in np.frombuffer(packed, "<f4")]
    values, at = [], 0
    while at < len(packed):
        value, at = _varint(packed, at, len(packed))
        values.append((value + (1 << 63)) % (1 << 64) - (1 << 63))
    return values


def _messages(data: Buffer, start: int, end: int) -> Iterator[tuple[int, int]]:
    return ((first, last) for number, first, last in _parts(data, start, end) if number == 1)


def _parts(data: Buffer, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the number of each field of a message, and where its value starts and ends."""
    while at < end:
        tag, start = _varint(data, at, end)
        if tag & 7 == _SIZED:
            length, start = _varint(data, start, end)
            at = start + length
        elif tag & 7 == _VARINT:
            at = _varint(data, start, end)[1]
        else:
            at = start + _FIXED_LENGTHS.get(tag & 7, end)
        if at > end or tag < 8:
            raise ValueError("not a protocol buffer")
        yield tag >> 3, start, at


def _varint(data: Buffer, at: int, end: int) -> tuple[int, int]:
    value = shift = 0
    while at < end and shift < 70:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7
    raise ValueError("a number does not end")
