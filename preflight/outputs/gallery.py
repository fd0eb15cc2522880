"""Which pictures the grid, the page and the notebook show.

The choice never depends on the previews, since it is made before there are any.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from preflight.model.findings import Severity
from preflight.model.result import Result
from preflight.model.rows import NO_FILE, Categories, Indices, Role, RoleKind
from preflight.outputs.examples import Example, examples, raised_rules

MAX_SAMPLE_ROWS = 1000
MAX_SIDE_BY_SIDE = 6
_EXAMPLES_PER_RULE = 6
_FLAGGED_FILES = 72
_CLUSTER_MEMBERS = 4
# A second try would show nothing, and may cost another timeout or another worker.
_NOT_WORTH_READING = (
    "empty-file",
    "not-an-image",
    "timeout",
    "decoder-crash",
    "over-limit",
    "storage-error",
)


@dataclass(frozen=True)
class Tile:
    file: int
    row: int  # -1 for a file of another manifest.
    kind: RoleKind = "image"
    under: int = NO_FILE  # The image that a mask is laid over.


@dataclass(frozen=True)
class Strip:
    """Pictures that belong side by side: the files of a row, or the copies of a picture."""

    tiles: tuple[Tile, ...]
    rule: str = ""
    finding: Example | None = None
    left_out: int = 0  # Further copies.

    @property
    def severity(self) -> str:
        return Severity(self.finding.severity if self.finding else 0).label


def files_to_preview(result: Result) -> list[int]:
    tiles = [tile for strip in sample(result) + flagged(result) for tile in strip.tiles]
    files = {tile.file for tile in tiles} | {tile.under for tile in tiles}
    return sorted(file for file in files if _worth_reading(result, file))


def _worth_reading(result: Result, file: int) -> bool:
    if file == NO_FILE or not result.facts.records["found"][file]:
        return False
    return not any(file in result.facts.observed.get(rule, ()) for rule in _NOT_WORTH_READING)


def sample(result: Result, max_tiles: int = 2 * MAX_SAMPLE_ROWS) -> list[Strip]:
    """Kept rows with distinct images, taken from each class in turn and shown class by class."""
    roles = _shown_roles(result)
    wanted = min(result.grid_size, MAX_SAMPLE_ROWS)
    # Rows of many files get fewer rows, since every file shown is decoded again.
    wanted = min(wanted, -(-min(2 * wanted, max_tiles) // len(roles)))
    files = roles[0].files
    rows = np.flatnonzero(result.kept & (files != NO_FILE))
    if not wanted or not len(rows):
        return []
    rows = rows[np.argsort(_shuffle_keys(files[rows], result.seed), kind="stable")]
    if labels := result.labels:
        pairs = files[rows].astype(np.int64) * (len(labels.names) + 1) + labels.codes[rows]
        rows = rows[_first_of_each(pairs)]
        rows = rows[np.argsort(_turns(labels.codes[rows]), kind="stable")]
    chosen = rows[_first_of_each(files[rows])[:wanted]].tolist()
    chosen.sort(key=lambda row: (len(name := category(labels, row)) * name.isdigit(), name, row))
    return [Strip(_row_tiles(result, row, roles)) for row in chosen]


def _shown_roles(result: Result) -> list[Role]:
    """Where a row has too many files, the last stays, as it is the mask or the target."""
    roles = list(result.roles)
    return roles[:-1][: MAX_SIDE_BY_SIDE - 1] + roles[-1:]


def _shuffle_keys(files: Indices, seed: int) -> Indices:
    """SplitMix64, as numpy's generators may give other numbers in another version."""
    keys = files.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def _first_of_each(values: Indices) -> Indices:
    return np.sort(np.unique(values, return_index=True)[1])


def _turns(codes: Indices) -> Indices:
    """For each entry, how many earlier ones have the same code."""
    order = np.argsort(codes, kind="stable")
    turns = np.empty(len(codes), np.int64)
    turns[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return turns


def category(column: Categories | None, row: int) -> str:
    if column is None or row < 0 or column.codes[row] < 0:
        return ""
    return column.names[column.codes[row]]


def _row_tiles(result: Result, row: int, roles: list[Role]) -> tuple[Tile, ...]:
    first = result.roles[0]
    image = int(first.files[row]) if first.kind == "image" else NO_FILE
    return tuple(
        Tile(int(role.files[row]), row, role.kind, image if role.kind == "mask" else NO_FILE)
        for role in roles
    )


def flagged(result: Result, max_tiles: int = _FLAGGED_FILES) -> list[Strip]:
    """One example of every rule, then more of each in turn while there is room."""
    candidates = {
        rule.name: [
            example
            for example in examples(result, rule, _EXAMPLES_PER_RULE, one_per_cluster=True)
            if example.row >= 0
        ]
        for rule in raised_rules(result)
    }
    chosen: dict[str, list[Strip]] = {rule: [] for rule in candidates}
    tiles = 0
    for turn in range(_EXAMPLES_PER_RULE):
        for rule, found in candidates.items():
            if turn >= len(found):
                continue
            strip = _illustrate(result, rule, found[turn])
            if turn and tiles + len(strip.tiles) > max_tiles:
                # Nothing more of this rule, so a smaller gallery is part of a larger one.
                return [strip for strips in chosen.values() for strip in strips]
            chosen[rule].append(strip)
            tiles += len(strip.tiles)
    return [strip for strips in chosen.values() for strip in strips]


def _illustrate(result: Result, rule: str, example: Example) -> Strip:
    roles = [result.roles[max(example.role, 0)]]
    if example.cluster >= 0:
        own = _row_tiles(result, example.row, roles)[0]
        copies = np.flatnonzero(result.copy_clusters == example.cluster)
        others = _other_copies(result, own, copies[copies != own.file])
        return Strip((own, *others), rule, example, max(len(copies) - 1 - len(others), 0))
    if example.role > 0 and result.facts.records["whole"][example.file] and example.file != NO_FILE:
        roles.insert(0, result.roles[0])  # A mask or a target means little without its image.
    return Strip(_row_tiles(result, example.row, roles), rule, example)


def _other_copies(result: Result, own: Tile, files: Indices) -> list[Tile]:
    """Copies in another split or class come first, since they are what a leak is about."""
    rows = np.full(len(result.paths) + 1, -1)  # The last entry takes the blank cells.
    for role in reversed(result.roles):
        rows[role.files[::-1]] = np.arange(len(role.files))[::-1]
    rows = rows[files]
    alike = np.zeros(len(files), np.int8)
    for column in filter(None, (result.splits, result.labels)):
        alike += (column.codes[rows] == column.codes[own.row]) & (rows >= 0)
    shown = np.argsort(alike, kind="stable")[: _CLUSTER_MEMBERS - 1]
    return [Tile(int(files[index]), int(rows[index])) for index in shown]
