"""Find where one column's files are under one root."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from preflight.manifest.clues import Clue, Clues, Fit, is_absolute
from preflight.manifest.names import (
    SPLIT_WORDS,
    is_like_masks,
    names_image,
    telling_words,
    words,
)
from preflight.manifest.placement import Placement
from preflight.manifest.sample import Sample
from preflight.manifest.scattered import find_homes
from preflight.manifest.templates import Field, Template
from preflight.manifest.tree import Folder, Tree
from preflight.model.rows import RoleKind

_WITNESSES = 100
_MAX_GUESSES = 24
# Nine files in ten may be missing, and a sample shows that only roughly.
_SLIGHTEST_SHARE = 1 / 25


@dataclass(frozen=True)
class Candidate:
    placement: Placement
    fit: Fit
    found: dict[int, str]  # The path of each tried row whose file exists.
    tried: int

    @property
    def files(self) -> int:
        return len(set(self.found.values()))

    @property
    def share(self) -> float:
        return len(self.found) / self.tried

    @property
    def mask_names(self) -> int:
        return sum(map(is_like_masks, self.placement.template.own_text.split("/")))


class Search:
    def __init__(self, sample: Sample, tree: Tree) -> None:
        self.sample = sample
        self.tree = tree
        self._clues = Clues(sample, tree)
        name = posixpath.basename(sample.manifest.name.replace("\\", "/").rstrip("/"))
        self._manifest_words = words(posixpath.splitext(name)[0])

    def paths(self, placement: Placement, rows: Sequence[int]) -> list[str]:
        return placement.paths(self.sample.cells(placement.template.columns, rows), self.tree.exist)

    def best(self, column: int, kind: RoleKind, taken: Sequence[Placement]) -> list[Candidate]:
        """The best places for a column's files, other than the taken ones. Several are a tie."""
        written = self.as_written(column)
        candidates = self.untaken(written, taken)
        if candidates and (self.sample.holds_folders(column) or candidates[0].share > 0.5):
            return candidates
        clues = self._clues.close(column)
        candidates = self.untaken(self._candidates(column, clues), taken) or candidates
        if not any(
            each.share > 0.5 and bool(each.mask_names) == (kind == "mask") for each in candidates
        ):
            loose = self._clues.loose(column)
            if kind == "image" and self.sample.holds_folders(column):
                cells = self.sample.columns[column]
                loose = [clue for clue in loose if is_absolute(cells[clue.row])]
            if loose:
                clues += loose
                candidates = self.untaken(self._candidates(column, clues), taken) or candidates
        return self._narrow(candidates, column, kind)

    def as_written(self, column: int) -> list[Candidate]:
        """The cells as they stand, if they name any file. This needs no listing."""
        template = Template.joining([*(f"{name}/" for name in self.tree.start), Field(column)])
        rows = self.sample.probed_rows(column)
        return self._try([(Placement(template, column), Fit.WHOLE)], rows)

    def is_taken(self, candidate: Candidate, taken: Iterable[Placement]) -> bool:
        rows, paths = list(candidate.found), list(candidate.found.values())
        return any(
            2 * sum(map(str.__eq__, self.paths(other, rows), paths)) > len(rows) for other in taken
        )

    def untaken(self, candidates: list[Candidate], taken: Sequence[Placement]) -> list[Candidate]:
        return [each for each in candidates if not self.is_taken(each, taken)]

    def _try(self, guesses: list[tuple[Placement, Fit]], rows: Sequence[int]) -> list[Candidate]:
        paths = [self.paths(placement, rows) for placement, _ in guesses]
        self.tree.exist(list(chain.from_iterable(paths)))  # One round trip for them all.
        candidates = []
        for (placement, fit), tried in zip(guesses, paths, strict=True):
            outcomes = zip(rows, tried, self.tree.exist(tried), strict=True)
            if found := {row: path for row, path, exists in outcomes if exists}:
                candidates.append(Candidate(placement, fit, found, len(rows)))
        return candidates

    def _candidates(self, column: int, clues: list[Clue]) -> list[Candidate]:
        rows = sorted({*self.sample.probed_rows(column), *_witnesses(clues)})
        tried = set(rows)
        clues = [clue for clue in clues if clue.row in tried]
        votes: Counter[tuple[Template, str, Fit]] = Counter()
        extensions = defaultdict(set)
        for clue in _thin(clues):
            for template in self._clues.templates(clue, column):
                votes[template, clue.dropped, clue.fit] += 1
                extensions[template, clue.dropped].add(clue.extension)
        guesses = [
            (_placement(template, column, dropped, extension), fit)
            for (template, dropped, fit), _ in votes.most_common(_MAX_GUESSES)
            for extension in sorted(extensions[template, dropped])
        ]
        candidates = _merge_extensions(self._try(guesses, rows))
        cells = {self.sample.columns[column][row] for row in rows}
        candidates = _drop_special_cases([c for c in candidates if not self._is_chance(c, cells)])
        return _drop_special_cases(self._gather_scattered(candidates, clues, rows))

    def _is_chance(self, candidate: Candidate, cells: set[str]) -> bool:
        """Small numbers occur in all kinds of file names, as in the dog_1.jpg of another set."""
        if candidate.fit <= Fit.STEM or 2 * candidate.files > len(cells):
            return False
        return candidate.files < 2 or (self.tree.is_fallback and max(map(len, cells)) < 6)

    def _gather_scattered(
        self, candidates: list[Candidate], clues: list[Clue], rows: list[int]
    ) -> list[Candidate]:
        """Widen a candidate that has only a part of the files to the folders with the rest."""
        gathered: list[Candidate] = []
        for candidate in candidates:
            placement = candidate.placement
            if any(candidate.found.items() <= other.found.items() for other in gathered):
                continue
            row, path = next(iter(candidate.found.items()))
            folder = tuple(path.split("/")[:-1])
            own = next((clue for clue in clues if (clue.row, clue.folder) == (row, folder)), None)
            if own and own.field and folder:
                rows_by_folder = _rows_by_folder(clues, own)
                everywhere = set().union(*rows_by_folder.values())
                is_fixed = all(
                    each.startswith(path[: path.rindex("/") + 1])
                    for each in candidate.found.values()
                )
                if (is_fixed or 2 * len(candidate.found) <= len(everywhere)) and (
                    homes := find_homes(self.tree, folder, rows_by_folder)
                ):
                    others = sorted({clue.extension for clue in clues if clue.extension})
                    extensions = tuple(dict.fromkeys([*placement.extensions, *others]))
                    wide = replace(
                        placement, homes=homes, extensions=extensions * bool(own.extension)
                    )
                    gathered += self._try([(wide, candidate.fit)], rows)
            gathered.append(candidate)
        return gathered

    def _narrow(self, candidates: list[Candidate], column: int, kind: RoleKind) -> list[Candidate]:
        most = max((len(each.found) for each in candidates), default=0)
        candidates = [each for each in candidates if len(each.found) >= most * _SLIGHTEST_SHARE]
        column_words = telling_words(self.sample.manifest.columns[column])
        splits = self._manifest_words & set(SPLIT_WORDS.values())

        def own_words(candidate: Candidate) -> set[str]:
            return words(posixpath.splitext(f"{candidate.placement.template.own_text}")[0])

        def is_other_split(candidate: Candidate) -> bool:
            named = own_words(candidate) & set(SPLIT_WORDS.values())
            return bool(named) and not named & splits

        # These hold however few files the right folder has left: masks, or the test set's files
        # of the same names, must not stand in for missing images.
        candidates = _least(candidates, lambda each: not names_image(min(each.found.values())))
        candidates = _least(candidates, lambda each: not own_words(each) & column_words)
        if kind != "target":
            sign = -1 if kind == "mask" else 1
            candidates = _least(candidates, lambda each: sign * each.mask_names)
        if any(own_words(each) & splits for each in candidates):
            candidates = _least(candidates, is_other_split)
        most = max((len(each.found) for each in candidates), default=0)
        candidates = [each for each in candidates if 2 * len(each.found) > most]
        candidates = _least(candidates, lambda each: each.fit)
        candidates = _least(candidates, lambda each: len(each.placement.dropped))
        return _least(candidates, lambda each: not own_words(each) & self._manifest_words)


def _least(candidates: list[Candidate], key: Callable[[Candidate], int]) -> list[Candidate]:
    least = min(map(key, candidates), default=0)
    return [each for each in candidates if key(each) == least]


def _placement(template: Template, column: int, dropped: str, extension: str) -> Placement:
    whole = Template.joining([*template.parts, extension])
    return Placement(whole, column, dropped, (extension,) if extension else ())


def _witnesses(clues: list[Clue]) -> list[int]:
    """Some rows from every folder and extension seen, so that rare ones are tried too."""
    groups = defaultdict(list)
    for clue in clues:
        groups[clue.folder, clue.extension].append(clue.row)
    rounds = zip_longest(*(rows[:3] for rows in sorted(groups.values(), key=len)))
    return [row for rows in rounds for row in rows if row is not None][:_WITNESSES]


def _thin(clues: list[Clue]) -> Iterable[Clue]:
    """A few clues of one form say as much as hundreds."""
    counts: Counter[object] = Counter()
    for clue in clues:
        form = clue.folder, clue.before, clue.after, clue.extension, clue.dropped
        counts[form] += 1
        if counts[form] <= 8:
            yield clue


def _rows_by_folder(clues: list[Clue], like: Clue) -> dict[Folder, set[int]]:
    rows = defaultdict(set)
    for clue in clues:
        if (clue.fit, clue.before, clue.after) == (like.fit, like.before, like.after):
            rows[clue.folder].add(clue.row)
    return rows


def _merge_extensions(candidates: list[Candidate]) -> list[Candidate]:
    """Extensions that different rows have are one set of files; those of the same rows are two."""
    merged: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -len(each.found)):
        for index, larger in enumerate(merged):
            shared = candidate.found.keys() & larger.found.keys()
            if 2 * len(shared) < len(candidate.found) and _differ_in_extension(candidate, larger):
                extensions = larger.placement.extensions + candidate.placement.extensions
                placement = replace(larger.placement, extensions=extensions)
                merged[index] = replace(
                    larger, placement=placement, found=candidate.found | larger.found
                )
                break
        else:
            merged.append(candidate)
    return merged


def _differ_in_extension(one: Candidate, other: Candidate) -> bool:
    def trunk(placement: Placement) -> object:
        *parts, last = placement.template.parts
        return parts, str(last).removesuffix(placement.extensions[0]), placement.dropped

    placements = one.placement, other.placement
    are_images = all(
        each.extensions and names_image(f"a{each.extensions[0]}") for each in placements
    )
    return are_images and trunk(one.placement) == trunk(other.placement)


def _drop_special_cases(candidates: list[Candidate]) -> list[Candidate]:
    """`{label}/{id}.jpg` finds all that `cat/{id}.jpg` does. Of equals, the simplest stays."""

    def order(candidate: Candidate) -> tuple[int, int, int, int]:
        placement = candidate.placement
        fields = sum(isinstance(part, Field) for part in placement.template.parts)
        return -len(candidate.found), bool(placement.homes), candidate.fit, fields

    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=order):
        files = candidate.found.items()
        if not any(2 * len(files & other.found.items()) > len(files) for other in kept):
            kept.append(candidate)
    return kept
