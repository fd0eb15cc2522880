"""Decide which columns name a row's files, and in which roles."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.infer.paths.guessed_masks import guess_masks
from preflight.infer.paths.placement import Placement
from preflight.infer.paths.ranking import Candidate
from preflight.infer.paths.search import Search
from preflight.infer.paths.templates import Template
from preflight.message import FilePath, Message, Option, Text, joined
from preflight.model.majority import mostly, over_half
from preflight.model.samples import RoleKind
from preflight.model.vocabulary.columns import distinguishing_words, id_likelihood
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.wording import shorten
from preflight.storage.locations import join
from preflight.storage.series import looks_like_slices

KINDS: tuple[RoleKind, ...] = ("image", "mask", "target")

_MAX_ID_COLUMNS = 8
_MAX_PATH_COLUMNS = 64
_SHOWN_CANDIDATES = 12
_FEW_CLASSES = 2
_NUMBERS = re.compile(r"[-+0-9.,;e()\[\] ]+")


class Request(NamedTuple):
    """A role that the user named, by a template or by the index of a column."""

    kind: RoleKind
    given: Template | int


@dataclass(frozen=True)
class Choice:
    kind: RoleKind
    placement: Placement
    inferred: bool = False
    optional: bool = False
    guessed: bool = False


class NotFound(Exception):
    """No file under this root; another root may have them."""

    def __init__(self, request: Request | None) -> None:
        super().__init__(request)
        self.request = request  # None if it was the image to infer.


def choose(search: Search, requests: Sequence[Request]) -> list[Choice]:
    """Every role's placement: images first, then masks, then targets."""
    settled = {
        index: Placement(request.given, request.given.columns[0])
        for index, request in enumerate(requests)
        if isinstance(request.given, Template)
    }
    inferred: list[Choice] = []
    if not any(request.kind == "image" for request in requests):
        inferred = _infer(search, list(settled.values()), requests)
    for index, request in enumerate(requests):
        if isinstance(request.given, int):
            taken = [*settled.values(), *(choice.placement for choice in inferred)]
            placed = [Choice(requests[at].kind, settled[at]) for at in sorted(settled)] + inferred
            guessed = _guess_again(search, request, placed)
            settled[index] = guessed or _place_column(search, request, request.given, taken)
    named = [Choice(request.kind, settled[index]) for index, request in enumerate(requests)]
    choices = [*named, *inferred]
    if search.sample.known.seeks_masks and not any(choice.kind == "mask" for choice in choices):
        masks = _guess(search, choices)
        if masks:
            choices.append(Choice("mask", masks, inferred=True, guessed=True))
    return sorted(choices, key=lambda choice: KINDS.index(choice.kind))


def _guess(search: Search, choices: Sequence[Choice]) -> Placement | None:
    image = next((choice.placement for choice in choices if choice.kind == "image"), None)
    return image and guess_masks(search, image, [choice.placement for choice in choices])


def _guess_again(search: Search, request: Request, choices: Sequence[Choice]) -> Placement | None:
    """The masks that are guessed when --mask names the image's own column.

    That is the flag which is printed for a guess that no template can express.
    """
    is_images = any(each.placement.column == request.given for each in choices)
    if request.kind != "mask" or not is_images:
        return None
    # A target may be the same files, and is placed before the mask only if it is a template.
    masks = _guess(search, choices) or _guess(search, [c for c in choices if c.kind != "target"])
    return masks if masks and not masks.is_template else None


def likely_columns(search: Search) -> list[int]:
    """The columns that may name local files, the likeliest first."""
    sample = search.sample
    names = sample.table.columns

    def likelihood(column: int) -> tuple[bool, int]:
        return sample.holds_image_names(column), id_likelihood(names[column])

    usable = (each for each in range(len(names)) if sample.filled(each))
    local = (column for column in usable if not sample.holds_urls(column))
    return sorted(local, key=likelihood, reverse=True)


def _place_column(
    search: Search, request: Request, column: int, taken: list[Placement]
) -> Placement:
    sample = search.sample
    if sample.holds_urls(column):
        return Placement.as_written(column)
    if not _holds_classes(search, column):
        candidates = search.best(column, request.kind, taken)
        if candidates:
            return _sole_placement(search, candidates, request.kind)
    # Masks that are all absent are findings, since the images may still be checked.
    if request.kind != "image" and sample.holds_image_names(column):
        return Placement.as_written(column)
    raise NotFound(request)


def _holds_classes(search: Search, column: int) -> bool:
    """Whether a column holds classes, such as 0 and 1, which only seem to name 0.png and 1.png."""
    sample = search.sample
    if id_likelihood(sample.table.columns[column]) or sample.holds_image_names(column):
        return False
    return sample.repeats(column) and not sample.holds_folders(column)


def _seems_labels(search: Search, column: int, rivals: list[int]) -> bool:
    """Whether a column has a few values that repeat, while another tells the rows apart."""
    sample = search.sample
    names, cells = sample.table.columns, sample.filled(column)
    values, likelihood = set(cells), id_likelihood(names[column])
    if likelihood == 3 or over_half(len(values), len(cells)) or sample.holds_folders(column):
        return False
    are_codes = all(value.isdecimal() and int(value[:9]) <= len(values) for value in values)
    if are_codes and likelihood < 2 and len(values) <= _FEW_CLASSES:
        return True

    def identifies(rival: int) -> bool:
        rival_cells = sample.filled(rival)
        if len(set(rival_cells)) < 2 * len(values):
            return False
        # In a table of boxes, the rows' own numbers and their coordinates name no picture.
        is_text = mostly(not _NUMBERS.fullmatch(cell) for cell in rival_cells)
        rank = id_likelihood(names[rival])
        return rank == 3 or (is_text and rank >= likelihood) or (are_codes and rank == 2)

    return any(map(identifies, rivals))


def _infer(search: Search, taken: list[Placement], requests: Sequence[Request]) -> list[Choice]:
    sample = search.sample
    named = {request.given for request in requests if isinstance(request.given, int)}
    likely = likely_columns(search)
    of_paths = [each for each in likely if sample.holds_image_names(each)]
    of_ids = [each for each in likely if each not in of_paths and not _holds_classes(search, each)]
    of_ids = [each for each in of_ids if not _seems_labels(search, each, of_ids[:_MAX_ID_COLUMNS])]
    # Columns with folders come first: a column of bare names often only repeats one of them.
    free = [column for column in of_paths if column not in named][:_MAX_PATH_COLUMNS]
    free.sort(key=lambda column: (not sample.holds_folders(column), column))
    of_masks = [each for each in free if is_like_masks(sample.table.columns[each])]
    images = _place_all(search, [each for each in free if each not in of_masks], "image", taken)
    if not images:
        # Where a column plainly names the images, a column of numbers must not stand in for it.
        least = 2 if len(free) > len(of_masks) else 0
        names = sample.table.columns
        of_ids = [each for each in of_ids if id_likelihood(names[each]) >= least]
        images = _place_ids(search, [each for each in of_ids if each not in named], taken)
    if not images:  # The user's mask column, or one named like it, may name the image too.
        for column in [*sorted(named & set(likely)), *of_masks]:
            images = images or _place_all(search, [column], "image", taken)
    if not images:
        raise NotFound(None)
    masks = _place_all(search, of_masks, "mask", [*taken, *images])
    first, *further = sorted(images, key=lambda placement: placement.column)
    return [
        Choice("image", first, inferred=True),
        *(Choice("image", each, inferred=True, optional=True) for each in further),
        *(Choice("mask", each, inferred=True, optional=True) for each in masks),
    ]


def _place_all(
    search: Search, columns: list[int], kind: RoleKind, taken: list[Placement]
) -> list[Placement]:
    """Every one of these columns that names files which no other role has."""
    placed: list[Placement] = []
    for column in columns:
        if any(_only_repeats(search, column, other) for other in placed):
            continue
        others = [*taken, *placed]
        candidates = search.best(column, kind, [])
        fresh = search.untaken(candidates, others)
        if candidates and not fresh and kind == "image" and not placed:
            # As with `--mask masks/{name}` and the column `name`, the image may be a namesake.
            fresh = search.best(column, kind, others)
        if fresh:
            placed.append(_sole_placement(search, fresh, kind))
        elif kind == "mask" and not candidates:  # Training would stop at the first of them.
            placed.append(Placement.as_written(column))
    return placed


def _only_repeats(search: Search, column: int, other: Placement) -> bool:
    """Whether a column only repeats another's file names, as `filename` does beside `path`."""
    sample = search.sample
    if any(distinguishing_words(sample.table.columns[each]) for each in (column, other.column)):
        return False
    names = (posixpath.basename(cell) for cell in sample.columns[other.column])
    is_same = map(str.__eq__, names, sample.columns[column])
    return sample.holds_folders(other.column) and mostly(is_same)


def _place_ids(search: Search, columns: list[int], taken: list[Placement]) -> list[Placement]:
    """Place the one column of ids that identifies the picture, or none."""
    names = search.sample.table.columns
    found: list[Candidate] = []
    for likelihood in (3, 2, 1, 0):
        peers = [column for column in columns if id_likelihood(names[column]) == likelihood]
        rivals = [
            candidate
            for column in peers[:_MAX_ID_COLUMNS]
            for candidate in search.best(column, "image", taken)
        ]
        most = max((each.files for each in rivals), default=0)
        # A less likely column must find far more than chance would give it.
        if most > 10 * max((each.files for each in found), default=0):
            found = [each for each in rivals if over_half(each.files, most)]
        if any(each.share > 0.5 for each in found) or (found and likelihood == 1):
            break
    # Without telling names, ids differ from classes in that they do not repeat.
    unique = [each for each in found if not search.sample.repeats(each.placement.column)]
    most_files = max((each.files for each in found), default=0)
    if any(each.files == most_files for each in unique):
        found = unique
    distinct: list[Candidate] = []
    for candidate in sorted(found, key=lambda each: (each.match_kind, -each.files)):
        is_rival = not distinct or candidate.match_kind == distinct[0].match_kind
        if is_rival and not search.is_taken(candidate, [each.placement for each in distinct]):
            distinct.append(candidate)
    return [_sole_placement(search, distinct, "image")] if distinct else []


def _sole_placement(search: Search, candidates: list[Candidate], kind: RoleKind) -> Placement:
    """The placement of the one candidate. If several tie, ask the user to choose."""
    if len(candidates) == 1:
        return candidates[0].placement
    choices = sorted((_options_for(search, each.placement, kind) for each in candidates), key=str)
    lead = Message(
        "Several sets of files fit the rows of ",
        FilePath(search.sample.table.name),
        ". ",
        "Choose one or, if each row has several files, give them all (as ",
        Option("image"),
        ", ",
        Option("mask"),
        " or ",
        Option("target"),
        "):",
    )
    lines: list[Text] = [lead, *(Message("  ", each) for each in choices[:_SHOWN_CANDIDATES])]
    if len(choices) > _SHOWN_CANDIDATES:
        lines.append(f"  and {len(choices) - _SHOWN_CANDIDATES} more")
    if folder := _series_folder(search, candidates):
        lines.append(Message("If they are the slices of one scan: ", Option(kind, folder)))
    raise PreflightError(joined("\n", lines))


def _series_folder(search: Search, candidates: list[Candidate]) -> str:
    """The template of each row's folder, if the candidates that tie are the slices in it."""
    columns = search.sample.table.columns
    templates = [each.placement.spell(columns) for each in candidates]
    folder, *others = set(map(posixpath.dirname, templates))
    is_series = "{" in folder and looks_like_slices(map(posixpath.basename, templates))
    return shorten(folder, 300) if is_series and not others else ""


def _options_for(search: Search, placement: Placement, kind: RoleKind) -> Message:
    """The options that choose this one of several placements, which a bare column would not."""
    options = [Option(kind, shorten(placement.spell(search.sample.table.columns), 300))]
    start = placement.template.parts[0]
    if not placement.is_template and isinstance(start, str) and "/" in start:
        folders = set(placement.folder_by_filename.values()) or {start.rpartition("/")[0]}
        root = join(search.tree.root, posixpath.commonpath(list(folders)))
        options.append(Option("root", shorten(root, 300)))
    return Message(*options)
