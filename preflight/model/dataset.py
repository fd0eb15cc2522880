"""Whatever lists samples, and can write itself again without some."""

from __future__ import annotations

import io
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from preflight.errors import PreflightError, did_you_mean
from preflight.model.issues import Issue
from preflight.model.samples import Flags, Indices
from preflight.model.stores import StoreFault
from preflight.model.wording import shorten

if TYPE_CHECKING:
    import pandas as pd

    from preflight.model.annotations import Annotations
    from preflight.model.result import Result

_POSITION = re.compile(r"col([1-9][0-9]{0,5})")

Writer = Callable[["Result", BinaryIO], None]
Move = Callable[[str], str]  # From an original's absolute path to that of its copy in an export.
# Loaders look for a table under one of these names: Hugging Face's, and Roboflow's.
_LOADERS_NAME = re.compile(r"metadata\.\w+|_[\w.]+")


class ExportFile(NamedTuple):
    """A file that an export holds beside the kept rows' items."""

    path: str  # Spelled as the items' paths are, so that it lands in the same layout.
    write: Writer | None = None  # Without one, the original is linked or copied as an item is.


class Dataset(ABC):
    """Seen as a table of text cells. Rows count from 0, and empty lines are not rows."""

    kind = "a table"  # Completes "read as".
    labels_are_folders = False

    def __init__(self, name: str, location: str | None, suffix: str) -> None:
        self.name = name  # For people to read; never holds a credential.
        self.location = location  # Its absolute path or URL; None for a DataFrame or a pipe.
        self.suffix = suffix  # Of the cleaned manifest, with its dot.
        self.columns: list[str] = []
        self.lines: Indices | None = None  # The line, from 1, on which each row starts.
        self.empty_lines = 0
        self.ragged_rows: Indices = np.empty(0, np.int64)  # With more cells than the header.
        self.root: str | None = None  # Where its paths start, if its kind settles that.
        self.image: str | None = None  # The template of its images, likewise.
        self.templates: dict[int, str] = {}  # By column, where its cells name items of a store.
        self.store_faults: list[StoreFault] = []
        self.recipe = ""  # Python lines that read the kept records of one of its stores.
        self.flags: list[str] = []  # Those that reproduce what its reader inferred.
        self.annotations: Annotations | None = None  # Its objects, unless cells hold them.
        self.notes: list[str] = []  # What the summary must say about how it was read.
        self.unlabelled_rows: Indices = np.empty(0, np.int64)  # In a split that has no classes.
        self.issues: list[Issue] = []
        self.expects_masks: Issue | None = None  # To raise unless masks or targets are named.
        self.labels_source = ""  # The files that its objects came from, for people to read.
        self.used: list[str] = []  # The other files that its reader read, spelled as items are.
        self.loader_folders: list[str] = []  # Those in which its loader reads all, at any depth.
        self.has_decimal_commas = False
        self.has_other_task = False  # Its annotations are captions or segments, and no objects.
        # Set where it is a whole folder or archive: what the paths of its items start with.
        self.folder_prefix: str | None = None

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

    def write_moved_rows(
        self, rows: Indices, columns: Collection[int], move: Move, handle: BinaryIO
    ) -> None:
        """As write_rows, with the paths in these columns changed."""
        self.write_rows(rows, handle)

    def notices(self, kept: Flags) -> Iterator[str]:
        """What the verdict must add about its cleaned form."""
        return iter(())

    def cleaned_outputs(self) -> dict[str, Writer]:
        """What stands for the dataset without its rejected rows. Each name starts `cleaned.`."""
        return {f"cleaned{self.suffix}": self._write_kept_rows}

    def export_files(self, result: Result, move: Move) -> Iterator[ExportFile]:
        """What makes the kept items a whole dataset: its manifest, and any label files."""

        def write(result: Result, handle: BinaryIO) -> None:
            rows = np.flatnonzero(result.kept)
            if any(map(os.path.isabs, result.paths[: result.manifest_item_count])):
                self.write_moved_rows(rows, result.samples.path_columns, move, handle)
            else:
                self.write_rows(rows, handle)

        for name in self.export_names(f"cleaned{self.suffix}"):
            yield ExportFile(name, write)
        if self.annotations:
            yield from self.annotations.export_files(result)

    def export_names(self, cleaned: str) -> list[str]:
        """The cleaned manifest's name, and the manifest's own if a loader looks for that."""
        own = os.path.basename(self.location or "")
        is_same_form = os.path.splitext(own)[1].lower() == os.path.splitext(cleaned)[1]
        return [cleaned, own] if is_same_form and _LOADERS_NAME.fullmatch(own) else [cleaned]

    def _write_kept_rows(self, result: Result, handle: BinaryIO) -> None:
        self.write_rows(np.flatnonzero(result.kept), handle)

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
