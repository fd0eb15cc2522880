"""The cleaned manifest."""

import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from preflight.model.dataset import ExportFile, Kept, Write, Writer
from preflight.model.samples import PathColumn
from preflight.model.table import Move, Table
from preflight.model.vocabulary import is_sought_by_loaders


class TableWriter(Writer):
    def __init__(self, table: Table, roles: Sequence[PathColumn], prefix: str = "") -> None:
        self._table, self._roles, self._prefix = table, roles, prefix
        self._name = f"cleaned{table.suffix}"

    def outputs(self) -> dict[str, Write]:
        return {self._name: self._write}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        absolute = [role for role in self._roles if any(map(os.path.isabs, role.paths))]
        columns = {index for role in absolute for index in role.columns}

        def write_moved(kept: Kept, handle: BinaryIO) -> None:
            self._table.write_moved_rows(np.flatnonzero(kept.rows), columns, move, handle)

        for name in export_names(self._name, self._table.location):
            yield ExportFile(self._prefix + name, write_moved if columns else self._write)

    def _write(self, kept: Kept, handle: BinaryIO) -> None:
        self._table.write_rows(np.flatnonzero(kept.rows), handle)


def export_names(cleaned: str, location: str | None) -> list[str]:
    """The cleaned manifest's name, and the manifest's own if a loader looks for that."""
    own = os.path.basename(location or "")
    is_same_form = os.path.splitext(own)[1].lower() == os.path.splitext(cleaned)[1]
    return [cleaned, own] if is_same_form and is_sought_by_loaders(own) else [cleaned]
