"""Rows of text cells: a manifest as the user wrote it, or the images that a reader found."""

from __future__ import annotations

import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import xxhash
from numpy.typing import NDArray

from preflight.errors import PreflightError, did_you_mean
from preflight.message import Text
from preflight.model.issues import Issue
from preflight.model.samples import Indices
from preflight.model.wording import shorten

if TYPE_CHECKING:
    import pandas as pd


_POSITION = re.compile(r"col([1-9][0-9]{0,5})")

Move = Callable[[str], str]  # From an original's absolute path to that of its copy in an export.


EditCells = Callable[[int, list[str]], dict[int, str]]  # From a row and its cells to the new ones.


class Table(ABC):
    """Rows count from 0, and empty lines are not rows."""

    is_text_file = False  # pandas would parse its cells.
    has_untyped_cells = False  # As in CSV: pandas would take "NA" or "None" for a missing value.
    may_lack_header = False  # Its first line may be a row, although it was taken for a header.
    may_hold_raw_names = False  # Its encoding is a guess, so cells may be file names' own bytes.
    has_decimal_commas = False

    def __init__(self, name: str, location: str | None, suffix: str) -> None:
        self.name = name  # For people to read; never holds a credential.
        self.location = location  # Its absolute path or URL; None for a DataFrame or a pipe.
        self.suffix = suffix  # Of the cleaned manifest, with its dot.
        self.columns: list[str] = []
        self.lines: Indices | None = None  # The line, from 1, on which each row starts.
        self.empty_lines = 0
        self.ragged_rows: Indices = np.empty(0, np.int64)  # With more cells than the header.
        # What showed as it was parsed.
        self.notes: list[Text] = []
        self.issues: list[Issue] = []

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def cells(self, rows: Indices) -> Iterator[list[str]]:
        """All the cells of each of these rows, which are ascending. A ragged row has more."""

    @abstractmethod
    def column(self, index: int) -> list[str]:
        """A column's cells as text; a missing value is the empty string."""

    @abstractmethod
    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        """These rows as a DataFrame. One that came from a file keeps text_columns as text."""

    @abstractmethod
    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        """Write the dataset in its own format with only these rows, which are ascending."""

    def to_bytes(self, rows: Indices) -> bytes:
        handle = io.BytesIO()
        self.write_rows(rows, handle)
        return handle.getvalue()

    def write_numbered_rows(self, rows: Indices, name: str, handle: BinaryIO) -> None:
        """As write_rows, with each row's number in a last column of this name."""
        raise PreflightError(f"{self.name} cannot be paired by {{#}}. List its images in a table.")

    def write_edited_rows(self, rows: Indices, edit: EditCells, handle: BinaryIO) -> None:
        """As write_rows, with some cells changed. A typed cell keeps its type."""
        if any(map(edit, rows.tolist(), self.cells(rows))):
            seen = f"The cells of {self.name} cannot be changed for an export."
            raise PreflightError(seen, remedy="Name its files by relative paths, in a column.")
        self.write_rows(rows, handle)

    def find_column(self, name: str) -> int:
        """The index of a column, ignoring case and outer spaces, or PreflightError with a hint."""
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
        """One number per row; equal for rows whose cells are all equal."""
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
    """The names of the columns of a table that has no header."""
    return [f"col{number}" for number in range(1, count + 1)]


SECOND_COLUMN = numbered_columns(2)[1]  # In a list of files, it says something of each.


def has_no_names(columns: Sequence[str]) -> bool:
    """Whether a table has no header, or one that only counts its columns as pandas does."""
    return SECOND_COLUMN in columns or list(columns[1:3]) in (["0", "1"], ["1", "2"])
