"""Labels that stand in the files' names: the classes of cat.1.jpg, and the text of x7Gk.png."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from preflight.infer.pixels import Pixels
from preflight.model.majority import SNIFFED_ROWS, over_half, spread
from preflight.model.vocabulary.folders import may_name_class, names_no_class
from preflight.model.vocabulary.splits import split_of
from preflight.storage.file_index import folder_of, stem_of

# The class may be numbered itself, as the people in User.2.17.jpg are.
_NUMBERED_CLASS = r"(?i:user|person|subject|class|label)[\W_]*\d+(?=[\W_]+\d)"
_WORDS_BEFORE_NUMBER = re.compile(rf"({_NUMBERED_CLASS}|\D*[^\W\d_])[\W_]*\d[\W\d_]*")
_FEWEST_OF_A_CLASS = 5
_NEARLY_ALL = 0.95
_NUMBER = re.compile(r"\d+")
_SPARSEST_COUNTER = 5
_FEWEST_TEXTS, _LONGEST_TEXT = 20, 10  # Longer names that look random are ids.


def classes_in_names(images: Sequence[str], splits: Sequence[str]) -> list[str]:
    """The class of each image, or an empty list. A test set's names may give nothing away."""
    starts = list(map(_start_of, images))
    held_out = {name for name in set(splits) if split_of(name) in ("val", "test")}
    counts = Counter(
        start for start, split in zip(starts, splits, strict=True) if split not in held_out
    )
    classes = {
        start
        for start, count in counts.items()
        if count >= _FEWEST_OF_A_CLASS and may_name_class(start)
    }
    if len(classes) < 2 or sum(map(counts.__getitem__, classes)) < _NEARLY_ALL * counts.total():
        return []
    rare = {start for start in set(starts) if may_name_class(start) and not names_no_class(start)}
    named = classes | rare
    # Videos and people are held out whole, while a class is in every split.
    held_out_starts = [
        start
        for start, split in zip(starts, splits, strict=True)
        if split in held_out and start in named
    ]
    if over_half(sum(start not in classes for start in held_out_starts), len(held_out_starts)):
        return []
    return [start if start in named else "" for start in starts]


def with_classes_of_names(
    images: Sequence[str], labels: Sequence[str], splits: Sequence[str]
) -> list[str]:
    """Beside train/cat/ and train/dog/, a test set of cat_1.jpg and dog_1.jpg has those classes."""
    classes = set(labels) - {""}
    tests = {name for name in set(splits) if split_of(name) == "test"}
    unlabelled = defaultdict(list)
    for row, label in enumerate(labels if classes else ()):
        if not label and splits[row] in tests:
            unlabelled[folder_of(images[row])].append(row)
    filled = list(labels)
    for rows in unlabelled.values():
        starts = [_start_of(images[row]) for row in rows]
        named = [start for start in starts if start in classes]
        if set(named) == classes and len(named) >= _NEARLY_ALL * len(rows):
            for row, start in zip(rows, starts, strict=True):
                filled[row] = start if start in classes else ""
    return filled


def _start_of(image: str) -> str:
    match = _WORDS_BEFORE_NUMBER.fullmatch(stem_of(image))
    return match[1] if match else ""


def texts_in_names(images: Sequence[str], pixels: Pixels) -> list[str]:
    """The text of each, if they are strips named after it, as captchas and number plates are."""
    by_folder = defaultdict(list)
    for image in images:
        by_folder[folder_of(image)].append(image)
    named = {top for top, own in by_folder.items() if _share_no_pattern(own)}
    chosen = [image for top in sorted(named) for image in by_folder[top]]
    if not chosen or not pixels.are_strips(chosen):
        return []
    return [stem_of(image) if folder_of(image) in named else "" for image in images]


def _share_no_pattern(images: Sequence[str]) -> bool:
    stems = list(map(stem_of, spread(images, SNIFFED_ROWS)))
    short = [stem for stem in stems if len(stem) <= _LONGEST_TEXT]
    patterns = {_NUMBER.sub("0", stem) for stem in short}
    if _are_scattered(short, len(images)):
        patterns = set(short)
    return len(patterns) >= _FEWEST_TEXTS and over_half(len(patterns), len(stems))


def _are_scattered(stems: list[str], count: int) -> bool:
    """Whether they are numbers of one length that lie all over their range, with wide gaps."""
    if not all(map(str.isdecimal, stems)) or len(set(map(len, stems))) != 1:
        return False
    span = int(max(stems)) - int(min(stems))
    return span > _SPARSEST_COUNTER * count and over_half(span, 10 ** len(stems[0]))
