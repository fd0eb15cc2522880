"""Placements that were tried on a sample, and which of them is best."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from preflight.infer.paths.filename_matches import MatchKind
from preflight.infer.paths.placement import Placement
from preflight.infer.paths.templates import Field
from preflight.model.majority import over_half, under_half
from preflight.model.samples import RoleKind
from preflight.model.vocabulary.columns import distinguishing_words
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.words import SPLIT_WORDS, words

_SPLITS = frozenset(SPLIT_WORDS.values())
# Nine files in ten may be missing, and a sample shows that only roughly.
_SLIGHTEST_SHARE = 1 / 25


@dataclass(frozen=True)
class Candidate:
    placement: Placement
    match_kind: MatchKind
    found: dict[int, str]  # The path of each tried row whose file exists.
    tried: int

    @property
    def files(self) -> int:
        return len(set(self.found.values()))

    @property
    def share(self) -> float:
        return len(self.found) / self.tried

    @cached_property
    def folders(self) -> set[str]:
        return set(map(posixpath.dirname, self.found.values()))

    @property
    def mask_names(self) -> int:
        return sum(map(is_like_masks, self.placement.template.fixed_text.split("/")))

    @property
    def folder_words(self) -> set[str]:
        return words(self.placement.template.fixed_text.rpartition("/")[0])

    @property
    def fixed_words(self) -> set[str]:
        text = self.placement.template.fixed_text
        if self.placement.extensions:
            text = text.removesuffix(self.placement.extensions[0])
        return words(text)


def best_of(
    candidates: list[Candidate], kind: RoleKind, column_name: str, manifest_name: str
) -> list[Candidate]:
    """The candidates that nothing sets apart from the best one."""
    column_words = distinguishing_words(column_name)
    file_name = posixpath.basename(manifest_name.replace("\\", "/").rstrip("/"))
    # The 2 of train_v2.csv says nothing for t2/.
    file_words = words(posixpath.splitext(file_name)[0])
    manifest_words = {word for word in file_words if len(word) > 1 and word.isalpha()}
    splits = manifest_words & _SPLITS

    # These hold however few files the right folder has left: masks, or the test set's files of
    # the same names, must not stand in for missing images.
    left = _near_most(candidates, _SLIGHTEST_SHARE)
    left = _least(left, lambda each: not names_image(min(each.found.values())))
    if kind == "mask":
        left = _least(left, lambda each: -each.mask_names)
    elif kind == "image":
        left = _least(left, lambda each: each.mask_names)
    left = _least(left, lambda each: not each.fixed_words & column_words)
    if any(each.fixed_words & splits for each in left):
        left = [
            each for each in left if each.fixed_words & splits or not each.fixed_words & _SPLITS
        ]

    left = _near_most(left, 1 / 2)
    left = _least(left, lambda each: each.match_kind)
    left = _least(left, lambda each: len(each.placement.dropped))
    return _least(left, lambda each: not each.folder_words & manifest_words)


def _near_most(candidates: list[Candidate], share: float) -> list[Candidate]:
    most = max((len(each.found) for each in candidates), default=0)
    return [each for each in candidates if len(each.found) > most * share]


def _least(candidates: list[Candidate], key: Callable[[Candidate], int]) -> list[Candidate]:
    least = min(map(key, candidates), default=0)
    return [each for each in candidates if key(each) == least]


def merge_extensions(candidates: list[Candidate]) -> list[Candidate]:
    """Merge the candidates that differ only in extension, if they find different rows' files."""
    merged: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -len(each.found)):
        for index, larger in enumerate(merged):
            shared = candidate.found.keys() & larger.found.keys()
            finds_other_rows = under_half(len(shared), len(candidate.found))
            if finds_other_rows and _differ_in_extension(candidate, larger):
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


def drop_special_cases(candidates: list[Candidate]) -> list[Candidate]:
    """Drop each candidate whose files another finds too. Of equals, the simplest stays.

    For example, `{label}/{id}.jpg` finds all that `cat/{id}.jpg` does.
    """

    def order(candidate: Candidate) -> tuple[int, ...]:
        placement = candidate.placement
        fields = sum(isinstance(part, Field) for part in placement.template.parts)
        return (
            -candidate.files,
            -len(candidate.found),
            bool(placement.folder_by_filename),
            candidate.match_kind,
            fields,
        )

    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=order):
        if any(_is_one_class_of(candidate, other) for other in candidates):
            continue
        files = set(candidate.found.values())
        overlaps = (len(files.intersection(each.found.values())) for each in kept)
        if not any(over_half(overlap, len(files)) for overlap in overlaps):
            kept.append(candidate)
    return kept


def _is_one_class_of(candidate: Candidate, other: Candidate) -> bool:
    """Whether the candidate is just one of the class folders that the other covers.

    Where every class numbers its files from 0, any one folder seems to hold them all.
    """
    return (
        len(candidate.folders) == 1
        and candidate.folders < other.folders
        and len(other.placement.template.columns) > len(candidate.placement.template.columns)
        and candidate.match_kind == other.match_kind
        and over_half(other.files, candidate.files)
    )
