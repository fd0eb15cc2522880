"""The rows of a dataset as samples: their items by role, and their label, split and group."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.message import Option
from preflight.model.issues import Issue
from preflight.model.objects import Floats, Objects
from preflight.model.usual_loaders import LayoutKind

Indices = NDArray[np.integer]
Flags = NDArray[np.bool_]
RoleKind = Literal["image", "mask", "target"]

NO_ITEM = -1


@dataclass(frozen=True)
class PathColumn:
    """One file of every row, as the manifest names it."""

    name: str  # image, image2, mask, target, ...
    kind: RoleKind
    paths: list[str]  # Per row: relative to the root, absolute, or a URL; empty for a blank cell.
    columns: tuple[int, ...]  # The manifest's columns that the paths are made from.
    inferred: bool  # The user did not name this role.
    optional: bool  # A further inferred column, in which a blank cell is only a warning.
    guessed: bool = False  # No cell of the user's names these files. Their names do.
    is_only_label: bool = False  # Training needs these masks, however they were found.


@dataclass(frozen=True)
class Layout:
    """Where a manifest's files are."""

    root: str  # Absolute path or URL.
    path_columns: list[PathColumn]  # Images first, then masks, then targets.
    inferred: Sequence[Option]  # Stating these gives the same choice.
    issues: Sequence[Issue]


@dataclass(frozen=True)
class Role:
    """One item of every row, as an index into the table of distinct items."""

    name: str
    kind: RoleKind
    items: Indices  # Per row; NO_ITEM for a blank cell.
    inferred: bool = False
    optional: bool = False
    guessed: bool = False
    is_only_label: bool = False

    @classmethod
    def of(cls, column: PathColumn, items: Indices) -> "Role":
        traits = column.inferred, column.optional, column.guessed, column.is_only_label
        return cls(column.name, column.kind, items, *traits)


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
    are_file_names: bool = False  # As in cat.1.jpg.
    are_flags: bool = False  # Each class has a column of 0 and 1, and `column` lists them all.

    def repeated(self, owners: Indices) -> "Categories":
        """The same for a table in which row n stands for the row owners[n]."""
        respelled: dict[str, Indices] = {
            name: np.flatnonzero(np.isin(owners, rows)) for name, rows in self.respelled.items()
        }
        return replace(self, codes=self.codes[owners], respelled=respelled)


class ObjectCells(NamedTuple):
    """The columns of a table that hold its objects."""

    boxes: tuple[int, ...]  # None, one or four.
    runs: int | None


@dataclass(frozen=True)
class Samples:
    """One for each row, held as columns."""

    roles: tuple[Role, ...]
    checked: Flags  # All true unless this is a --sample run.
    path_columns: frozenset[int] = frozenset()  # The dataset's columns that name items.
    labels: Categories | None = None
    splits: Categories | None = None
    groups: Categories | None = None
    declared_sizes: Floats | None = None  # Per row, the table's width and height, or NaN.
    size_columns: tuple[int, int] | None = None  # Where those stand.
    object_columns: ObjectCells | None = None
    has_other_coordinates: bool = False  # Its table has some that no repair moves, as landmarks.
    # Those that need no label, as in a test split without classes.
    unlabelled_rows: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    mask_values: tuple[int, ...] = ()  # The ids that the dataset declares for its masks.
    needs_objects: bool = False  # Objects are what its format trains on.
    objects: Objects | None = None  # They lie on the first role's image.
    sample_of_row: Indices | None = None  # Where a record's pictures are judged as several rows.
    cases: Indices | None = None  # Per row. Rows that share a number are channels of one sample.
    layout: LayoutKind | None = None  # Set where a usual loader would read the dataset as it is.


def choose_rows(count: int, sample: int | None, seed: int) -> Flags:
    """The rows to check: all, or a seeded sample of them."""
    if sample is None or sample >= count:
        return np.ones(count, bool)
    checked = np.zeros(count, bool)
    checked[random.Random(seed).sample(range(count), sample)] = True
    return checked
