"""Every row's path, spelled as the file on disk is."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from preflight.infer.paths.placement import Exist, Placement
from preflight.message import Message
from preflight.model.issues import Issue
from preflight.model.majority import spread
from preflight.model.table import Table, numbered_columns
from preflight.storage.locations import is_url, join
from preflight.storage.storage import Storage

_PROBED_PATHS = 500
_BATCH = 50_000


def row_paths(table: Table, placement: Placement, root: str, storage: Storage) -> list[str]:
    return paths_and_misspellings(table, placement, root, storage)[0]


def paths_and_misspellings(
    table: Table, placement: Placement, root: str, storage: Storage
) -> tuple[list[str], dict[int, list[Issue]]]:
    """The paths and, by column, the cells that would not open as they are typed.

    Outer spaces and backslashes are read as habits of typing, unless a file really has them.
    """
    exist = partial(_exist, root, storage)
    typed = {column: table.column(column) for column in placement.template.columns}
    stripped = {column: list(map(str.strip, cells)) for column, cells in typed.items()}
    paths = placement.paths(stripped, exist)
    untidy = [
        column
        for column, cells in typed.items()
        if cells != stripped[column] or "\\" in "".join(cells)
    ]
    may_respell = placement.is_template and os.sep == "/"
    if may_respell and untidy:
        _prefer_existing(paths, placement.template.fill(typed), exist)
    if may_respell and table.may_hold_raw_names:
        # A list made with `find` holds the names' own bytes, whatever those seem to spell.
        as_bytes = {column: list(map(_as_bytes, cells)) for column, cells in stripped.items()}
        _prefer_existing(paths, placement.paths(as_bytes, exist), exist)
    whole = [column for column in untidy if column in placement.template.whole_columns]
    return paths, {
        column: list(_misspellings(table, column, typed[column], paths)) for column in whole
    }


def _misspellings(table: Table, column: int, cells: list[str], paths: list[str]) -> Iterator[Issue]:
    """The rows whose path was only made by dropping outer spaces or turning backslashes."""
    spaced = [row for row, cell in enumerate(cells) if cell != cell.strip()]
    if spaced and table.is_text_file and all(cell.strip().isdigit() for cell in cells):
        return  # pandas reads these as numbers.
    slashed = [row for row, cell in enumerate(cells) if "\\" in cell] if os.sep == "/" else []

    def was_respelled(row: int) -> bool:
        return bool(paths[row]) and cells[row] not in paths[row]

    spaced = list(filter(was_respelled, spaced))
    slashed = list(filter(was_respelled, slashed))
    has_header = table.columns != numbered_columns(len(table.columns))
    series = f"df[{table.columns[column] if has_header else column!r}]"
    fixed = series
    if spaced:
        fixed += ".str.strip()"
    if slashed:
        fixed += ".str.replace('\\\\', '/')"
    for rows, flaw in (
        (np.array(slashed, np.int64), "backslashes, so open() fails on Linux and macOS"),
        (np.setdiff1d(spaced, slashed).astype(np.int64), "a space at one end, so open() fails"),
    ):
        message = Message(f"The cell has {flaw}.", remedy=f"Run {series} = {fixed}")
        yield from (Issue("path-spelling", message, row) for row in rows.tolist())


def _as_bytes(cell: str) -> str:
    return cell if cell.isascii() else os.fsdecode(cell.encode("cp1252"))


def _exist(root: str, storage: Storage, paths: Sequence[str]) -> list[bool]:
    found: list[bool] = []
    for start in range(0, len(paths), _BATCH):
        found += storage.files_exist([join(root, path) for path in paths[start : start + _BATCH]])
    return found


def _prefer_existing(paths: list[str], others: list[str], exist: Exist) -> None:
    """Take a row's other spelling where a file has it. A whole list of them is only sampled."""
    rows = [
        row
        for row, (path, other) in enumerate(zip(paths, others, strict=True))
        if path and path != other and not is_url(path) and len(other) < 4096
    ]
    sampled = spread(rows, _PROBED_PATHS)
    if any(exist([others[row] for row in sampled])):
        for row, found in zip(rows, exist([others[row] for row in rows]), strict=True):
            if found:
                paths[row] = others[row]
