"""The rule that gives each row's file for one role."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from preflight.infer.paths.nearby_masks import NearbyMasks
from preflight.infer.paths.templates import (
    Cells,
    Field,
    Template,
    normalize_paths,
    pad,
    spell_column,
)
from preflight.model.issues import Issue

Exist = Callable[[Sequence[str]], list[bool]]


@dataclass(frozen=True)
class Placement:
    """A template, and what inference found that no template can say."""

    template: Template
    column: int  # The one that identifies the file.
    dropped: str = ""  # Leading folders of the cells that are not on disk.
    extensions: tuple[str, ...] = ()  # The template's own, then the others that some files have.
    folder_by_filename: Mapping[str, str] = field(default_factory=dict, compare=False)
    width: int = 0  # To which the column's numbers are padded with zeros on disk.
    masks: NearbyMasks | None = None  # The files meant are the masks of the template's files.
    unread: tuple[Issue, ...] = field(default=(), compare=False)  # About other folders of masks.

    @classmethod
    def as_written(cls, column: int) -> Placement:
        return cls(Template((Field(column),)), column)

    @property
    def is_template(self) -> bool:
        needs_more = self.dropped or self.folder_by_filename or self.width or self.masks
        return not needs_more and len(self.extensions) <= 1

    def spell(self, columns: Sequence[str]) -> str:
        """The option's value for this placement: its template, or else its column's name."""
        if self.is_template:
            return self.template.spell(columns)
        return spell_column(self.column, columns)

    def paths(self, cells: Cells, exist: Exist) -> list[str]:
        """The path of each row. An absent file gets the path that the commonest pattern gives."""
        if self.width:
            cells = {**cells, self.column: pad(cells[self.column], self.width)}
        paths = self._fill(cells)
        if self.folder_by_filename:
            paths = [path and self._in_its_folder(path) for path in paths]
        elif len(self.extensions) > 1:
            self._try_other_extensions(paths, exist)
        return list(map(self.masks.mask_of, paths)) if self.masks else paths

    def _fill(self, cells: Cells) -> list[str]:
        if not self.dropped:
            return normalize_paths(self.template.fill(cells))
        written = normalize_paths(list(cells[self.column]))
        rests = [cell.removeprefix(self.dropped) for cell in written]
        paths = normalize_paths(self.template.fill({**cells, self.column: rests}))
        rows = zip(written, rests, paths, strict=True)
        return [cell if cell == rest else path for cell, rest, path in rows]

    def _in_its_folder(self, path: str) -> str:
        name = path.rpartition("/")[2]
        for extension in self.extensions or ("",):
            other = self._swap(name, extension) if extension else name
            if other in self.folder_by_filename:
                return f"{self.folder_by_filename[other]}/{other}"
        return path

    def _try_other_extensions(self, paths: list[str], exist: Exist) -> None:
        absent = [row for row, path in enumerate(paths) if path]
        for extension in self.extensions:
            tried = [self._swap(paths[row], extension) for row in absent]
            outcomes = list(zip(absent, tried, exist(tried), strict=True))
            absent = [row for row, _, found in outcomes if not found]
            for row, path, found in outcomes:
                if found:
                    paths[row] = path

    def _swap(self, path: str, extension: str) -> str:
        return path.removesuffix(self.extensions[0]) + extension
