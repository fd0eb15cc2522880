"""A few files that have a mark, each with its nearest namesake that lacks it."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from preflight.infer.join import Join
from preflight.infer.pixels import MATCHED_PAIRS, PROBED_PAIRS, Pair, Pixels
from preflight.infer.series import ANY_KEY, Series
from preflight.model.majority import at_least_half, spread
from preflight.model.vocabulary.roles import is_input_word, role_of
from preflight.model.vocabulary.splits import is_split_folder
from preflight.model.vocabulary.words import is_like_pictures

_JOINED_FILES = 40  # Of one mark, to see whether it has namesakes.
_FEWEST_TELLING_KEYS = 10
_MANY_SIBLINGS = 3  # Two may be before and after a change, and look little alike.
_NUMBER = re.compile(r"[0-9]+")


class ProbedPairs(NamedTuple):
    """Some files that have a mark, each with its nearest namesake that lacks it."""

    pairs: list[Pair]
    more_pairs: list[Pair]  # Enough to tell whether they vary together.
    partner_marks: set[str]  # Those that the namesakes lack.
    image_marks: set[str]  # Those that only the namesakes have.
    is_one_to_one: bool  # Every file has just one namesake.
    siblings: list[Pair]  # Where many folders beside theirs have their keys, files of two of those.
    sibling_count: int  # Of all those folders.
    share_distinctive_keys: bool  # All have one, and not because both sides count alike.

    def are_copies(self, pixels: Pixels) -> bool:
        return pixels.copies(self.pairs) == set(self.pairs)

    def are_of_one_scene(self, pixels: Pixels) -> bool:
        return pixels.show_same_scenes(self.pairs) or pixels.vary_together(self.more_pairs)


def _has_distinctive_keys(series: Series) -> bool:
    """Whether another folder could not have its keys by chance, as it may 1, 2, 3 or 0_0, 0_1."""
    if len(series.files) < _FEWEST_TELLING_KEYS:
        return False
    patterns = {_NUMBER.sub("0", key) for key in series.files}
    if len(patterns) >= _FEWEST_TELLING_KEYS:
        return True
    places = zip(*map(_NUMBER.findall, series.files), strict=False)
    return not all(_count_evenly(set(map(int, place))) for place in places)


def _count_evenly(numbers: set[int]) -> bool:
    """Whether they fill half of their range at some step, as every tenth frame does."""
    least = min(numbers)
    step = math.gcd(*(number - least for number in numbers))
    return max(numbers) - least <= 2 * step * len(numbers)


def marks_samples(mark: str) -> bool:
    name = mark.rstrip("/")
    is_sample_or_split = name == ANY_KEY or is_split_folder(name)
    return is_sample_or_split or is_like_pictures(name) or is_input_word(name)


def probe_pairs(
    mark: str, marked: list[Series], join: Join, taken: Collection[Series]
) -> ProbedPairs | None:
    """Return None unless at least half of the files have a namesake."""
    files = [(each, key) for each in marked for key in each.files]
    files = spread(files, _JOINED_FILES)
    found, is_one_to_one, sibling_count = [], True, 0
    siblings: dict[str, Pair] = {}
    for series, key in files:
        namesakes = [
            each
            for each in join.namesakes(series, key)
            if mark not in each.marks and each not in taken
        ]
        is_one_to_one = is_one_to_one and len(namesakes) == 1
        beside = _in_sibling_folders(series, namesakes)
        if len(beside) >= _MANY_SIBLINGS and series.folder[-1:] == (mark.removesuffix("/"),):
            sibling_count = max(sibling_count, len(beside))
            turn = len(siblings) % len(beside)  # So that all the folders get a vote.
            siblings[key] = beside[turn - 1].files[key], beside[turn].files[key]
        if namesakes:
            found.append((_nearest(series, namesakes), series, key))
    if not found or not at_least_half(len(found), len(files)):
        return None
    share_distinctive_keys = len(found) == len(files) and any(map(_has_distinctive_keys, marked))
    # Several series may have one key, which would look like one scene shown twice.
    found = list({key: (image, series, key) for image, series, key in found}.values())
    few, more = (found[:: max(1, len(found) // n)][:n] for n in (PROBED_PAIRS, MATCHED_PAIRS))
    return ProbedPairs(
        [(image.files[key], series.files[key]) for image, series, key in few],
        [(image.files[key], series.files[key]) for image, series, key in more],
        {each for image, series, _ in few for each in series.marks - image.marks},
        {each for image, series, _ in few for each in image.marks - series.marks},
        is_one_to_one,
        list(siblings.values())[:PROBED_PAIRS],
        sibling_count,
        share_distinctive_keys,
    )


def _in_sibling_folders(series: Series, namesakes: list[Series]) -> list[Series]:
    """One namesake from each folder beside its own."""
    parent = series.folder[:-1]
    return list({each.folder: each for each in namesakes if each.folder[:-1] == parent}.values())


def _nearest(series: Series, namesakes: list[Series]) -> Series:
    """The namesake that is likeliest to be its image. One named like a partner comes last."""

    def distance(other: Series) -> tuple[bool, int, bool]:
        extra_marks = other.marks - series.marks
        may_be_partner = any(map(role_of, extra_marks))
        is_named_image = any(map(marks_samples, extra_marks))
        return may_be_partner, -len(series.identifying_words & other.words), not is_named_image

    return min(namesakes, key=distance)
