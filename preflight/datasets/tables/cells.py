"""What all kinds of manifest share: finding a column, cells as text, and CSV to write."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import xxhash
from numpy.typing import NDArray

from preflight.errors import PreflightError, did_you_mean
from preflight.items.locations import redact
from preflight.model.samples import Indices

if TYPE_CHECKING:
    import pandas as pd

MAX_MANIFEST_BYTES = 2 << 30
MAX_CELL_SIZE = 64 << 20
BLOCK_ROWS = 4096

_FRACTIONS = (float, np.floating, Decimal)
_POSITION = re.compile(r"col([1-9][0-9]{0,5})")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_OF_NO_BYTE = re.compile("[\ud800-\udc7f\udd00-\udfff]")


class Table(ABC):
    """The base of every implementation of model.rows.Manifest."""

    def __init__(self, name: str, location: str | None, suffix: str) -> None:
        self.name = name
        self.location = location
        self.suffix = suffix
        self.columns: list[str] = []
        self.lines: Indices | None = None
        self.empty_lines = 0
        self.is_folder = False
        self.ragged_rows: Indices = np.empty(0, np.int64)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self, rows: Indices) -> Iterator[list[str]]: ...

    @abstractmethod
    def column(self, index: int) -> list[str]: ...

    @abstractmethod
    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame: ...

    @abstractmethod
    def write_rows(self, rows: Indices, handle: BinaryIO) -> None: ...

    def find_column(self, name: str) -> int:
        index = column_index(self.columns, name)
        if index is None:
            known = [shorten(column.strip(), 40) for column in self.columns]
            hint = did_you_mean(shorten(name.strip()), known)
            listed = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
            raise PreflightError(
                f"{self.name} has no column '{shorten(name)}'.{hint} Its columns are: {listed}."
            )
        return index

    def row_digests(self) -> NDArray[np.uint64]:
        rows = (text.rstrip("\0").encode("utf-8", "surrogatepass") for text in self._joined_rows())
        return np.fromiter(map(xxhash.xxh3_64_intdigest, rows), np.uint64, len(self))

    def _joined_rows(self) -> Iterator[str]:
        return map("\0".join, self.cells(np.arange(len(self))))


def column_index(columns: Sequence[str], name: str) -> int | None:
    """The closest spelling wins. `col3` is the third column, which reaches a repeated name."""
    for spell in (str, str.strip, lambda text: text.strip().casefold()):
        spelled = [spell(column) for column in columns]
        if spell(name) in spelled:
            return spelled.index(spell(name))
    position = _POSITION.fullmatch(name.strip().lower())
    return int(position[1]) - 1 if position and int(position[1]) <= len(columns) else None


def numbered_columns(count: int) -> list[str]:
    return [f"col{number}" for number in range(1, count + 1)]


def shorten(text: str, limit: int = 120) -> str:
    """A user's text as a message may hold it: one bounded line without credentials."""
    text = redact(text[: limit * 20])
    if len(text) > limit:
        text = f"{text[: limit // 2]}...{text[-(limit // 2) :]}"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def cell_text(value: object) -> str:
    """A typed value as a cell. Tables store ids as floats once one is missing, so 7.0 is `7`."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, _FRACTIONS):
        number = float(value)
        if number.is_integer() and value == int(value):
            return str(int(value))
        return "" if math.isnan(number) else str(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value.tolist() if isinstance(value, np.ndarray) else value)


def csv_blocks(records: Iterable[Sequence[str]]) -> Iterator[bytes]:
    """Records as UTF-8 CSV. A file name's bytes that are not UTF-8 come out as they were."""
    remaining = iter(records)
    while block := list(islice(remaining, BLOCK_ROWS)):
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(block)
        if "\r" in buffer.getvalue():  # The writer quotes only the line ends that it uses itself.
            buffer = io.StringIO()
            csv.writer(buffer, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(block)
        text = buffer.getvalue()
        if not text.isascii():
            text = _SURROGATE_OF_NO_BYTE.sub("\ufffd", text)
        yield text.encode("utf-8", "surrogateescape")


def text_series(cells: list[str]) -> pd.Series[Any]:
    import pandas as pd

    # Arrow, which holds the strings of pandas 3, refuses bytes that are not UTF-8.
    return pd.Series(cells, dtype=object if has_stray_bytes("".join(cells)) else str)


def has_stray_bytes(text: str) -> bool:
    return not text.isascii() and _SURROGATE.search(text) is not None
