"""The tables that rules read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from preflight.model.facts import Facts
from preflight.model.rows import NO_FILE, Categories, Flags, Indices, Manifest, Role, RoleKind
from preflight.model.surroundings import Surroundings
from preflight.rules.base import Hits
from preflight.rules.clusters import Clusters, find_clusters
from preflight.rules.columns import Columns
from preflight.settings import Settings, for_role


@dataclass(frozen=True)
class Other:
    """A manifest of --against. Its rows are never rejected or counted."""

    name: str
    files: Indices
    groups: frozenset[str] | None  # None where it lacks the group column.


@dataclass
class Dataset:
    roles: tuple[Role, ...]
    paths: list[str]
    facts: Facts
    kept: Flags  # Per row: it is being checked, and no earlier phase rejected it.
    settings: Settings = field(default_factory=Settings)
    columns: Columns = field(default_factory=Columns)
    others: Sequence[Other] = ()
    surroundings: Surroundings = field(default_factory=Surroundings)
    manifest: Manifest | None = None

    def __post_init__(self) -> None:
        self.checked = self.kept.copy()
        self.sampled = not self.checked.all()

    @cached_property
    def usable(self) -> Flags:
        """Per file: it decoded whole, or the user accepts its garbled picture."""
        usable = self.facts.records["whole"].copy()
        if {"warn", "ignore"} & set(self.settings.severities.get("garbled", {}).values()):
            usable[self.observed("garbled")] = True
        return usable

    @cached_property
    def clusters(self) -> Clusters:
        images = [role.files for role in self.roles_of("image")]
        files = self.distinct(np.concatenate([*images, *(other.files for other in self.others)]))
        return find_clusters(self.facts, files[self.usable[files]])

    def roles_of(self, kind: RoleKind) -> list[Role]:
        return [role for role in self.roles if role.kind == kind]

    def observed(self, rule: str) -> Indices:
        return np.fromiter(self.facts.observed.get(rule, ()), np.int64)

    def is_ignored(self, rule: str, role: Role) -> bool:
        return for_role(self.settings.severities.get(rule, {}), role.name) == "ignore"

    def distinct(self, files: Indices) -> Indices:
        return np.flatnonzero(self._flags(files)[:NO_FILE])

    def whole_files(self, role: Role) -> Indices:
        """The distinct files of this role, in rows still kept, that gave a picture."""
        files = self.distinct(role.files[self.kept])
        return files[self.usable[files]]

    def hits(self, role: Role, files: Indices, message: Callable[[int], str]) -> Hits:
        """A finding on each kept row that names one of these files, with that file's message."""
        rows = np.flatnonzero(self._flags(files)[role.files] & self.kept & (role.files != NO_FILE))
        shared: dict[str, str] = {}
        texts = map(message, role.files[rows].tolist())
        return Hits(rows, [shared.setdefault(text, text) for text in texts], role)

    def _flags(self, files: Indices) -> Flags:
        flags = np.zeros(len(self.paths) + 1, bool)  # The last place takes NO_FILE.
        flags[files] = True
        return flags

    def size_text(self, file: int) -> str:
        record = self.facts.records[file]
        return f"{record['width']}x{record['height']}"

    def split_codes(self) -> Categories:
        """The splits, or the one split "all"."""
        return self.columns.splits or Categories("", ["all"], np.zeros(len(self.kept), np.int8))
