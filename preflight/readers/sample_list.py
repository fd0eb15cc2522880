"""The rows of a folder, while its pictures, tables and captions are still being read."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import compress

from preflight.model.samples import RoleKind


@dataclass
class SampleList:
    """One row for each sample. Paths start from the folder."""

    paths: list[str]
    labels: list[str]
    splits: list[str]
    partners: dict[str, list[str]] = field(default_factory=dict)  # By role: mask, mask2, target.
    others: dict[str, list[str]] = field(default_factory=dict)  # Such as the caption.

    def __len__(self) -> int:
        return len(self.paths)

    def add_partner(self, kind: RoleKind, paths: list[str]) -> None:
        number = sum(name.startswith(kind) for name in self.partners) + 1 + (kind == "image")
        self.partners[kind if number == 1 else f"{kind}{number}"] = paths

    def remove(self, paths: Container[str]) -> None:
        stays = [path not in paths for path in self.paths]
        for column in (self.paths, *self._further_columns()):
            column[:] = compress(column, stays)

    def _further_columns(self) -> list[list[str]]:
        return [self.labels, self.splits, *self.partners.values(), *self.others.values()]

    def other_column(self, name: str) -> list[str]:
        return self.others.setdefault(name, [""] * len(self))

    def add_row(self, path: str, like: int | None = None) -> int:
        """The new row is blank, or a copy of another. Returns its number."""
        for column in self._further_columns():
            column.append("" if like is None else column[like])
        self.paths.append(path)
        return len(self) - 1
