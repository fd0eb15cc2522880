"""The rows of a dataset as samples: their items by role, and their label, split and group."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.objects import Objects

Indices = NDArray[np.integer]
Flags = NDArray[np.bool_]
RoleKind = Literal["image", "mask", "target"]

NO_ITEM = -1


class Misspelling(NamedTuple):
    """Rows whose cell would not open as it is typed."""

    rows: Indices
    message: str


@dataclass(frozen=True)
class PathColumn:
    """One file of every row, as the manifest names it."""

    name: str  # image, image2, mask, target, ...
    kind: RoleKind
    paths: list[str]  # Per row: relative to the root, absolute, or a URL; empty for a blank cell.
    columns: tuple[int, ...]  # The manifest's columns that the paths are made from.
    inferred: bool  # The user did not name this role.
    optional: bool  # A further inferred column, in which a blank cell is only a warning.
    guessed: bool = False  # Masks that nothing names but their folder.
    misspellings: tuple[Misspelling, ...] = ()


@dataclass(frozen=True)
class Layout:
    """Where a manifest's files are."""

    root: str  # Absolute path or URL.
    path_columns: list[PathColumn]  # Images first, then masks, then targets.
    flags: list[str]  # Unquoted arguments that reproduce the choice; empty if nothing was inferred.


@dataclass(frozen=True)
class Role:
    """One item of every row, as an index into the table of distinct items."""

    name: str
    kind: RoleKind
    items: Indices  # Per row; NO_ITEM for a blank cell.
    inferred: bool = False
    optional: bool = False
    guessed: bool = False
    misspellings: tuple[Misspelling, ...] = ()
    is_only_label: bool = False  # Training needs these masks, however they were found.


@dataclass(frozen=True)
class Categories:
    """A column with few distinct values, such as the label or the split."""

    column: str
    names: list[str]
    codes: Indices  # Per row, an index into names; -1 for a blank.
    parts: list[tuple[str, ...]] | None = None  # Per name, its labels, if some list several.
    # The rows of each rarer spelling that was merged into a name.
    respelled: dict[str, Indices] = field(default_factory=dict)
    are_folders: bool = False


@dataclass(frozen=True)
class Samples:
    """One for each row, held as columns."""

    roles: tuple[Role, ...]
    checked: Flags  # All true unless this is a --sample run.
    path_columns: frozenset[int] = frozenset()  # The dataset's columns that name items.
    labels: Categories | None = None
    splits: Categories | None = None
    groups: Categories | None = None
    declared_size: tuple[int, int] | None = None  # The dataset's columns of width and height.
    objects: Objects | None = None  # They lie on the first role's image.
    sample_of_row: Indices | None = None  # Where a record's pictures are judged as several rows.
    cases: Indices | None = None  # Per row. Rows that share a number are channels of one sample.
