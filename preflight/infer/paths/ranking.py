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
from preflight.model.vocabulary import (
    SPLIT_WORDS,
    distinguishing_words,
    is_like_masks,
    names_image,
    words,
)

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
        return sum(map(is_like_masks, self.placement.template.own_text.split("/")))

    @property
    def folder_words(self) -> set[str]:
        return words(self.placement.template.own_text.rpartition("/")[0])

    @property
    def own_words(self) -> set[str]:
        text = self.placement.template.own_text
        return words(
            text.removesuffix(self.placement.extensions[0]) if self.placement.extensions else text
        )


def best_of(
    candidates: list[Candidate], kind: RoleKind, column_name: str, manifest_name: str
) -> list[Candidate]:
    """The candidates that nothing sets apart from the best one."""
    column_words = distinguishing_words(column_name)
    file_name = posixpath.basename(manifest_name.replace("\\", "/").rstrip("/"))
    # The 2 of train_v2.csv says nothing for t2/.
    manifest_words = {
        w for w in words(posixpath.splitext(file_name)[0]) if len(w) > 1 and w.isalpha()
    }
    splits = manifest_words & _SPLITS

    # These hold however few files the right folder has left: masks, or the test set's files of
    # the same names, must not stand in for missing images.
    left = _near_most(candidates, _SLIGHTEST_SHARE)
    left = _least(left, lambda each: not names_image(min(each.found.values())))
    if kind != "target":
        left = _least(left, lambda each: each.mask_names * (-1 if kind == "mask" else 1))
    left = _least(left, lambda each: not each.own_words & column_words)
    if any(each.own_words & splits for each in left):
        left = [each for each in left if each.own_words & splits or not each.own_words & _SPLITS]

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
    """Extensions that different rows have are one set of files; those of the same rows are two."""
    merged: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: -len(each.found)):
        for index, larger in enumerate(merged):
            shared = candidate.found.keys() & larger.found.keys()
            if under_half(len(shared), len(candidate.found)) and _differ_in_extension(
                candidate, larger
            ):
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
    """`{label}/{id}.jpg` finds all that `cat/{id}.jpg` does. Of equals, the simplest stays."""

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
        if not any(
            over_half(len(files.intersection(each.found.values())), len(files)) for each in kept
        ):
            kept.append(candidate)
    return kept


def _is_one_class_of(candidate: Candidate, other: Candidate) -> bool:
    """Where every class numbers its files from 0, any one folder seems to hold them all."""
    return (
        len(candidate.folders) == 1
        and candidate.folders < other.folders
        and len(other.placement.template.columns) > len(candidate.placement.template.columns)
        and candidate.match_kind == other.match_kind
        and over_half(other.files, candidate.files)
    )
