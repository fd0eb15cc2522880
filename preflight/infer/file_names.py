"""Classes that stand in the files' names, as in cat.1.jpg and dog (2).jpg."""

import re
from collections import Counter
from collections.abc import Sequence

from preflight.model.majority import over_half
from preflight.model.vocabulary.folders import may_name_class, names_no_class
from preflight.model.vocabulary.splits import split_of
from preflight.storage.file_index import stem_of

# The class may be numbered itself, as the people in User.2.17.jpg are.
_NUMBERED_CLASS = r"(?i:user|person|subject|class|label)[\W_]*\d+(?=[\W_]+\d)"
_WORDS_BEFORE_NUMBER = re.compile(rf"({_NUMBERED_CLASS}|\D*[^\W\d_])[\W_]*\d[\W\d_]*")
_FEWEST_OF_A_CLASS = 5
_NEARLY_ALL = 0.95


def classes_in_names(images: Sequence[str], splits: Sequence[str]) -> list[str]:
    """The class of each image, or an empty list. A test set's names may give nothing away."""
    matches = (_WORDS_BEFORE_NUMBER.fullmatch(stem_of(image)) for image in images)
    starts = [match[1] if match else "" for match in matches]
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
