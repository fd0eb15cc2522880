"""The names that give a picture its role, such as masks, targets and previews."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import Literal, NamedTuple

from preflight.model.vocabulary.words import (
    CHANNEL_ENDING,
    PICTURE_WORDS,
    SPLIT_WORDS,
    SPLITS,
    folder_words,
    word_set,
    words,
)

_MASK_WORDS = word_set(
    "mask label seg segmentation annotation gt groundtruth truth trimap "
    "ann anno annot labelmap segmap semantic instance panoptic mascara masque maske"
)
# Of a folder, these say that it holds something else than ids, or photos of a class.
_NOT_MASK_WORDS = word_set(
    "depth disp disparity flow normal with without no non not wear wearing worn incorrect"
)
# The words of each role. Those that are not sure name classes of photos too.
_TRUTH_WORDS = word_set("gt groundtruth truth")
_DEPTH_WORDS = word_set("depth disp disparity flow")
_SURE_TARGET_WORDS = word_set("target hr hq")
_TARGET_WORDS = word_set(
    "b high clean cleaned denoised enhanced restored clear sharp norain normal ref reference "
    "output after"
)
PREVIEW_WORDS = word_set(
    "viz visualization overlay preview thumb thumbnail predict prediction result"
)
_INPUT_WORDS = word_set(
    "input lr lq low noisy noise hazy haze blur blurry blurred rain rainy degraded raw left before "
    "gray grey grayscale bw watermarked damaged corrupted distorted foggy"
)
_SECOND_CAMERA_WORDS = word_set("right thermal infrared ir nir")
_FOR_THE_EYE = word_set("color colour rgb vis") | PREVIEW_WORDS
_BY_INSTANCE = word_set("instance object panoptic")
_NUMBERED_CLASS = re.compile(r"label[ _-]?\d+/?", re.IGNORECASE)
_SCALE = re.compile(r"x[2348]", re.IGNORECASE)
_MASK_HINT = re.compile("|".join(_MASK_WORDS), re.IGNORECASE)
_USUAL_WORDS = frozenset().union(
    ["im", "rgb", "right", *SPLIT_WORDS],
    PICTURE_WORDS,
    _MASK_WORDS,
    _DEPTH_WORDS,
    _SURE_TARGET_WORDS,
    _INPUT_WORDS,
)


def is_like_masks(name: str) -> bool:
    """Whether a folder, a file or a column of this name holds masks."""
    if not _MASK_HINT.search(name):
        return False
    found = folder_words(name)
    return not found.isdisjoint(_MASK_WORDS) and found.isdisjoint(_NOT_MASK_WORDS)


def mentions_mask(name: str) -> bool:
    """Whether `mask` is anywhere in it. Beside with_mask/ or unmasked/, mask/ is a class."""
    return "mask" in name.lower()


# What a picture is to its sample. Here `image` means a further image, and a preview is in no row.
PictureKind = Literal["image", "mask", "target", "preview"]


class NamedRole(NamedTuple):
    kind: PictureKind
    is_sure: bool  # Beside a folder of images, the pixels need not agree.
    may_be_masks: bool = False


@lru_cache(4096)
def role_of(name: str) -> NamedRole | None:
    """What a folder's name, or a word of a file's name, says of the pictures that have it."""
    found = folder_words(name)
    if found & PREVIEW_WORDS:
        return NamedRole("preview", True)
    if found & _DEPTH_WORDS:
        return NamedRole("target", True)
    if is_like_masks(name) and not _NUMBERED_CLASS.fullmatch(name):
        return NamedRole("mask", found.isdisjoint(_TRUTH_WORDS))
    if found & (_SURE_TARGET_WORDS | _TARGET_WORDS):
        return NamedRole("target", bool(found & _SURE_TARGET_WORDS), may_be_masks=True)
    if CHANNEL_ENDING.fullmatch(name) and name != "_0000":
        return NamedRole("image", True)
    return NamedRole("image", False) if found & _SECOND_CAMERA_WORDS else None


def is_input_word(name: str) -> bool:
    """Whether it names degraded pictures, such as `hazy` or `LR`, whose target is a better one."""
    return not words(name).isdisjoint(_INPUT_WORDS)


def is_later_view(name: str) -> bool:
    """Whether it names only the second picture of a change, as `B` and `train_after` do."""
    return words(name).difference(SPLITS) in ({"b"}, {"after"})


def is_role_word(word: str) -> bool:
    """Whether it is one word in lower case that names a role, such as `masks`."""
    singular = word.removesuffix("s") or word
    return role_of(word) is not None and words(word) == {singular}


@lru_cache(4096)
def is_usual_word(word: str) -> bool:
    """Whether it says what a file is, and so cannot be the name of one sample."""
    plain = word.lower()
    plain = plain if len(plain) < 4 else plain.removesuffix("s")
    return plain in _USUAL_WORDS or _SCALE.fullmatch(word) is not None


def mask_drawback(found: Set[str]) -> int:
    """The rank of masks with these words: 0 for class ids, 1 for instances, 2 for colours."""
    if found & _FOR_THE_EYE:
        return 2
    return 1 if found & _BY_INSTANCE else 0
