"""The cleaned manifest."""

import os
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from preflight.model.dataset import ExportFile, Kept, Write, Writer
from preflight.model.table import Move
from preflight.model.vocabulary.files import is_sought_by_loaders
from preflight.readers.table_edits import TableEditor


class TableWriter(Writer):
    def __init__(self, editor: TableEditor, prefix: str = "") -> None:
        self._editor, self._table, self._prefix = editor, editor.table, prefix
        self._name = f"cleaned{editor.table.suffix}"

    def outputs(self) -> dict[str, Write]:
        return {self._name: self._write}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        def write(kept: Kept, handle: BinaryIO) -> None:
            self._editor.write(np.flatnonzero(kept.rows), kept.edits, kept.objects, move, handle)

        for name in export_names(self._name, self._table.location):
            yield ExportFile(self._prefix + name, write)

    def follows_renames(self, role: str) -> bool:
        return self._editor.follows_renames(role)

    def _write(self, kept: Kept, handle: BinaryIO) -> None:
        self._table.write_rows(np.flatnonzero(kept.rows), handle)


def export_names(cleaned: str, location: str | None) -> list[str]:
    """The cleaned manifest's name, and the manifest's own if a loader looks for that."""
    own = os.path.basename(location or "")
    is_same_form = os.path.splitext(own)[1].lower() == os.path.splitext(cleaned)[1]
    return [cleaned, own] if is_same_form and is_sought_by_loaders(own) else [cleaned]
