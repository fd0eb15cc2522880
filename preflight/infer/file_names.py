"""Labels that stand in the files' names: the classes of cat.1.jpg, and the text of x7Gk.png."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from preflight.infer.pixels import Pixels
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.majority import SNIFFED_ROWS, over_half, spread
from preflight.model.vocabulary.folders import may_name_class, names_no_class
from preflight.model.vocabulary.splits import split_of
from preflight.storage.file_index import folder_of, stem_of

# The class may be numbered itself, as the people in User.2.17.jpg are.
_NUMBERED_CLASS = r"(?i:user|person|subject|class|label)[\W_]*\d+(?=[\W_]+\d)"
_WORDS_BEFORE_NUMBER = re.compile(rf"({_NUMBERED_CLASS}|\D*[^\W\d_])[\W_]*\d[\W\d_]*")
_RANDOM_ID = re.compile(r"(?<=[\W_])(?=[a-f]*\d)[\da-f]{8,}(?:-[\da-f]{4,})*\Z")
# One number only: after a date or a time, a word says how the photo was taken, as AM and HDR do.
_WORDS_AFTER_NUMBER = re.compile(r"(\D*\d+)[\W_]*([^\W\d_]\D*)")
_FEWEST_OF_A_CLASS = 5
_NEARLY_ALL = 0.95
_NUMBER = re.compile(r"\d+")
_SPARSEST_COUNTER = 5
_FEWEST_TEXTS, _LONGEST_TEXT = 20, 10  # Longer names that look random are ids.


def classes_in_names(images: Sequence[str], splits: Sequence[str]) -> list[str]:
    """The class of each image, or an empty list. A test set's names may give nothing away."""
    starts = list(map(_start_of, images))
    return _classes_among(starts, splits) or _classes_among(_endings_of(images), splits)


def _classes_among(names: Sequence[str], splits: Sequence[str]) -> list[str]:
    """Each image offers one name."""
    held_out = {split for split in set(splits) if split_of(split) in ("val", "test")}
    rows = list(zip(names, splits, strict=True))
    counts = Counter(name for name, split in rows if split not in held_out)
    classes = {
        name
        for name, count in counts.items()
        if count >= _FEWEST_OF_A_CLASS and may_name_class(name)
    }
    if len(classes) < 2 or sum(map(counts.__getitem__, classes)) < _NEARLY_ALL * counts.total():
        return []
    rare = {name for name in set(names) if may_name_class(name) and not names_no_class(name)}
    known = classes | rare
    # Videos and people are held out whole, while a class is in every split.
    held_out_names = [name for name, split in rows if split in held_out and name in known]
    if over_half(sum(name not in classes for name in held_out_names), len(held_out_names)):
        return []
    return [name if name in known else "" for name in names]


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
    match = _WORDS_BEFORE_NUMBER.fullmatch(_RANDOM_ID.sub("0", stem_of(image)))
    return match[1] if match else ""


def _endings_of(images: Sequence[str]) -> list[str]:
    """The words after their numbers. 7_front and 7_side are views of one thing, and no classes."""
    matches = [_WORDS_AFTER_NUMBER.fullmatch(stem_of(image)) for image in images]
    keys = [folder_of(image) + each[1] for image, each in zip(images, matches, strict=True) if each]
    are_own = len(set(keys)) >= _NEARLY_ALL * len(keys)
    endings = (match[2] if match and are_own else "" for match in matches)
    return ["" if ending.lower() in IMAGE_EXTENSIONS else ending for ending in endings]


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
