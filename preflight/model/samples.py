"""A manifest's rows, and the files that they name."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Indices = NDArray[np.integer]
Flags = NDArray[np.bool_]
RoleKind = Literal["image", "mask", "target"]

NO_ITEM = -1


class Manifest(Protocol):
    """A table of text cells. Rows count from 0, and empty lines are not rows."""

    name: str  # For people to read; never holds a credential.
    location: str | None  # Absolute path or URL of the file or folder; None for a DataFrame.
    suffix: str  # Of the cleaned manifest, with its dot.
    columns: list[str]
    lines: Indices | None  # The line, from 1, on which each row starts, where that has a meaning.
    empty_lines: int
    ragged_rows: Indices  # Rows with more filled cells than the header.

    def __len__(self) -> int: ...

    def find_column(self, name: str) -> int:
        """The index of a column, ignoring case and outer spaces, or PreflightError with a hint."""

    def column(self, index: int) -> list[str]:
        """A column's cells as text; a missing value is the empty string."""

    def cells(self, rows: Indices) -> Iterator[list[str]]:
        """All the cells of each of these rows, which are ascending. A ragged row has more."""

    def row_digests(self) -> NDArray[np.uint64]:
        """One number per row; equal for rows whose cells are all equal."""

    def frame(self, rows: Indices, text_columns: Collection[int]) -> pd.DataFrame:
        """These rows as a DataFrame. One that came from a file keeps text_columns as text."""

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        """Write the manifest in its own format with only these rows, which are ascending."""


@dataclass(frozen=True)
class PathColumn:
    """One file of every row, as the manifest names it."""

    name: str  # image, image2, mask, target, ...
    kind: RoleKind
    paths: list[str]  # Per row: relative to the root, absolute, or a URL; empty for a blank cell.
    columns: tuple[int, ...]  # The manifest's columns that the paths are made from.
    inferred: bool  # The user did not name this role.
    optional: bool  # A further inferred column, in which a blank cell is only a warning.


@dataclass(frozen=True)
class Layout:
    """Where a manifest's files are."""

    root: str  # Absolute path or URL.
    path_columns: list[PathColumn]  # Images first, then masks, then targets.
    flags: list[str]  # Unquoted arguments that reproduce the choice; empty if nothing was inferred.


@dataclass(frozen=True)
class Role:
    """One file of every row, as an index into the table of distinct files."""

    name: str
    kind: RoleKind
    items: Indices  # Per row; NO_ITEM for a blank cell.
    inferred: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Categories:
    """A column with few distinct values, such as the label or the split."""

    column: str
    names: list[str]
    codes: Indices  # Per row, an index into names; -1 for a blank.
