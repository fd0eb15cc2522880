"""The tables that rules read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from preflight.model.facts import Facts
from preflight.model.rows import NO_FILE, Flags, Indices, Role, RoleKind
from preflight.rules.base import Hits


@dataclass
class Dataset:
    roles: tuple[Role, ...]
    paths: list[str]
    facts: Facts
    kept: Flags  # Per row: no earlier phase rejected it.

    def roles_of(self, kind: RoleKind) -> list[Role]:
        return [role for role in self.roles if role.kind == kind]

    def whole_files(self, role: Role) -> Indices:
        """The distinct files of this role, in rows still kept, that decoded whole."""
        used = np.zeros(len(self.paths) + 1, bool)  # The last place takes NO_FILE.
        used[role.files[self.kept]] = True
        return np.flatnonzero(used[:NO_FILE] & self.facts.records["whole"])

    def hits(self, role: Role, files: Indices, message: Callable[[int], str]) -> Hits:
        """A finding on each kept row that names one of these files, with that file's message."""
        flagged = np.zeros(len(self.paths) + 1, bool)
        flagged[files] = True
        rows = np.flatnonzero(flagged[role.files] & self.kept)
        return Hits(rows, [message(file) for file in role.files[rows].tolist()], role)
