"""Find where one column's files are under one root."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from preflight.infer.paths.filename_matches import (
    FilenameMatch,
    FilenameMatcher,
    MatchKind,
    is_absolute,
)
from preflight.infer.paths.placement import Placement
from preflight.infer.paths.ranking import (
    Candidate,
    best_of,
    drop_special_cases,
    merge_extensions,
)
from preflight.infer.paths.row_sample import RowSample
from preflight.infer.paths.scattered_files import find_folders_by_filename
from preflight.infer.paths.templates import Field, Template
from preflight.infer.paths.tree import Tree
from preflight.model.majority import mostly, over_half
from preflight.model.samples import RoleKind
from preflight.storage.file_index import folder_parts

_MOST_PROBE_ROWS = 100
_MAX_GUESSES = 24
_TELLING_LENGTH = 8


class Search:
    def __init__(self, sample: RowSample, tree: Tree) -> None:
        self.sample = sample
        self.tree = tree
        self._matcher = FilenameMatcher(sample, tree)

    def paths(self, placement: Placement, rows: Sequence[int]) -> list[str]:
        return placement.paths(self.sample.cells(placement.template.columns, rows), self.tree.exist)

    def best(self, column: int, kind: RoleKind, taken: Sequence[Placement]) -> list[Candidate]:
        """The best places for a column's files, other than the taken ones. Several are a tie."""
        plain = self._best(column, kind, taken)
        share = max((each.share for each in plain), default=0)
        if share == 1 or not self.sample.holds_numbers(column):
            return plain
        width = self._matcher.padded_width(column)
        if not width:
            return plain
        padded = Search(self.sample.padded(column, width), self.tree)._best(column, kind, [])
        better = [replace(each, placement=replace(each.placement, width=width)) for each in padded]
        # A fuller folder does not stand in for the one that the cells name as they are.
        folders = {folder for each in plain for folder in each.folders}
        better = [
            each for each in better if each.share > share and (not plain or each.folders & folders)
        ]
        return self.untaken(better, taken) or plain

    def _best(self, column: int, kind: RoleKind, taken: Sequence[Placement]) -> list[Candidate]:
        written = self.as_written(column)
        candidates = self.untaken(written, taken)
        if candidates and (self.sample.holds_folders(column) or candidates[0].share > 0.5):
            return candidates
        matches = self._matcher.close(column)
        candidates = self.untaken(self._candidates(column, matches), taken) or candidates
        wants_masks = kind == "mask"
        well_named = [each for each in candidates if bool(each.mask_names) == wants_masks]
        if not any(each.share > 0.5 for each in well_named):
            loose = self._matcher.loose(column)
            # A written folder counts, unless the path is the image's and its mask is wanted.
            is_borrowed = kind != "image" and any(each.column == column for each in taken)
            if self.sample.holds_folders(column) and not is_borrowed:
                cells = self.sample.columns[column]
                loose = [match for match in loose if is_absolute(cells[match.row])]
            if loose:
                matches += loose
                candidates = self.untaken(self._candidates(column, matches), taken) or candidates
        table = self.sample.table
        return best_of(candidates, kind, table.columns[column], table.name)

    def as_written(self, column: int) -> list[Candidate]:
        """The cells as they stand, if they name any file. This needs no listing."""
        template = Template.joining([*(f"{name}/" for name in self.tree.start), Field(column)])
        rows = self.sample.probed_rows(column)
        return self._try([(Placement(template, column), MatchKind.WHOLE)], rows)

    def is_taken(self, candidate: Candidate, taken: Iterable[Placement]) -> bool:
        rows, paths = list(candidate.found), list(candidate.found.values())
        return any(mostly(map(str.__eq__, self.paths(other, rows), paths)) for other in taken)

    def untaken(self, candidates: list[Candidate], taken: Sequence[Placement]) -> list[Candidate]:
        return [each for each in candidates if not self.is_taken(each, taken)]

    def _try(
        self, guesses: list[tuple[Placement, MatchKind]], rows: Sequence[int]
    ) -> list[Candidate]:
        paths = [self.paths(placement, rows) for placement, _ in guesses]
        self.tree.exist(list(chain.from_iterable(paths)))  # One round trip for them all.
        candidates = []
        for (placement, match_kind), tried in zip(guesses, paths, strict=True):
            outcomes = zip(rows, tried, self.tree.exist(tried), strict=True)
            if found := {row: path for row, path, exists in outcomes if exists}:
                candidates.append(Candidate(placement, match_kind, found, len(rows)))
        return candidates

    def _candidates(self, column: int, matches: list[FilenameMatch]) -> list[Candidate]:
        rows = sorted({*self.sample.probed_rows(column), *_probe_rows(matches)})
        tried = set(rows)
        matches = [match for match in matches if match.row in tried]
        votes: Counter[tuple[Template, str, MatchKind]] = Counter()
        extensions = defaultdict(set)
        for match in _thin(matches):
            for template in self._matcher.templates(match, column):
                votes[template, match.dropped, match.match_kind] += 1
                extensions[template, match.dropped].add(match.extension)
        guesses = [
            (_placement(template, column, dropped, extension), match_kind)
            for (template, dropped, match_kind), _ in votes.most_common(_MAX_GUESSES)
            for extension in sorted(extensions[template, dropped])
        ]
        candidates = merge_extensions(self._try(guesses, rows))
        cells = {self.sample.columns[column][row] for row in rows}
        candidates = drop_special_cases(
            [each for each in candidates if not self._is_chance(each, cells)]
        )
        return drop_special_cases(self._with_scattered(candidates, matches, rows))

    def _is_chance(self, candidate: Candidate, cells: set[str]) -> bool:
        """Whether its few files may fit by chance, as another set's dog_1.jpg fits the id 1."""
        if over_half(candidate.files, len(cells)):
            return False
        is_loose = candidate.match_kind > MatchKind.STEM
        is_far = is_loose or min(candidate.found.values()).count("/") > 1
        is_unrelated = self.tree.is_fallback and is_far and max(map(len, cells)) < _TELLING_LENGTH
        return is_unrelated or (is_loose and candidate.files < 2)

    def _with_scattered(
        self, candidates: list[Candidate], matches: list[FilenameMatch], rows: list[int]
    ) -> list[Candidate]:
        """Widen each candidate that has only a part of the files to the folders with the rest."""
        # Where cells choose the folder, a file that lies in another is misplaced.
        if any(
            len(each.folders) > 1 and len(each.placement.template.columns) > 1
            for each in candidates
        ):
            return candidates
        widened: list[Candidate] = []
        for candidate in candidates:
            if not any(candidate.found.items() <= each.found.items() for each in widened):
                placement = self._widen(candidate, matches)
                if placement:
                    widened += self._try([(placement, candidate.match_kind)], rows)
        return [*candidates, *widened]

    def _widen(self, candidate: Candidate, matches: list[FilenameMatch]) -> Placement | None:
        folders = {row: folder_parts(path) for row, path in candidate.found.items()}
        example = next((match for match in matches if folders.get(match.row) == match.folder), None)
        if example is None or not example.field or not example.folder:
            return None
        form = example.match_kind, example.before, example.after
        alike = [each for each in matches if (each.match_kind, each.before, each.after) == form]
        if len(candidate.folders) > 1 and over_half(
            len(folders), len({match.row for match in alike})
        ):
            return None  # The id itself chooses the folder.
        rows_by_folder = defaultdict(set)
        for match in alike:
            rows_by_folder[match.folder].add(match.row)
        folder_by_filename = find_folders_by_filename(self.tree, example.folder, rows_by_folder)
        if not folder_by_filename:
            return None
        extensions = candidate.placement.extensions
        if extensions:
            extensions += tuple(sorted({match.extension for match in alike} - {"", *extensions}))
        return replace(
            candidate.placement, folder_by_filename=folder_by_filename, extensions=extensions
        )


def _placement(template: Template, column: int, dropped: str, extension: str) -> Placement:
    whole = Template.joining([*template.parts, extension])
    return Placement(whole, column, dropped, (extension,) if extension else ())


def _probe_rows(matches: list[FilenameMatch]) -> list[int]:
    """Some rows from every folder and extension seen, so that rare ones are tried too."""
    groups = defaultdict(list)
    for match in matches:
        groups[match.folder, match.extension].append(match.row)
    rounds = zip_longest(*(rows[:3] for rows in sorted(groups.values(), key=len)))
    return [row for rows in rounds for row in rows if row is not None][:_MOST_PROBE_ROWS]


def _thin(matches: list[FilenameMatch]) -> Iterable[FilenameMatch]:
    """Yield only the first few matches of each form, which say as much as hundreds."""
    counts: Counter[object] = Counter()
    for match in matches:
        form = match.folder, match.before, match.after, match.extension, match.dropped
        counts[form] += 1
        if counts[form] <= 8:
            yield match
