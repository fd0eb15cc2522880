"""The names of splits."""

import re

from preflight.model.vocabulary.files import DECATHLON_FOLDERS
from preflight.model.vocabulary.words import SPLIT_WORDS, SPLITS, folder_words, word_set, words

# These mean other things too, so they count only in a name that has no plainer word.
_OTHER_WORDS_FOR_VAL = word_set("dev eval evaluate evaluation holdout")
# A split's word may be run together with these, as in isvalid, minival, testdev and trainval.
_SPLIT_IN_WORD = re.compile(
    r"(?:is|in|use|for|public|private|hidden|final|mini|sub|pre|cross|ood|x)?"
    r"(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?)"
    r"|(?P<val>e?val|valid|validate|validation|evaluation|dev|devel|development|holdout))"
    r"(?:set|data|split|fold|image|img|public|private|seen|unseen|dev|std|val|test|[a-d])?"
)
_SPLIT_HINT = re.compile(r"train|test|val|dev|holdout", re.IGNORECASE)
# What a split's folder may have beside the split, as in test_images, train_v2 and trainA.
_SPLIT_FOLDER_WORDS = word_set("image img set data v a b")


def spelled_split(path: str) -> str:
    """The split of a path in the path's own word, so that `validation` does not become `val`."""
    split = split_in_path(path)
    for word in reversed(re.findall(r"[a-z]+", path.lower())):
        if SPLIT_WORDS.get(word) == split:
            return word
    return split


def split_words(name: str) -> set[str]:
    return folder_words(name) & set(SPLIT_WORDS.values())


def split_of(name: str) -> str:
    """train, val or test, if the name speaks of just one of them."""
    if name in DECATHLON_FOLDERS:
        return DECATHLON_FOLDERS[name]
    found = split_words(name)
    if not found and words(name) & _OTHER_WORDS_FOR_VAL:
        return "val"
    return found.pop() if len(found) == 1 else ""


def splits_named_in(value: str) -> set[str]:
    """The splits that a split column's name or value speaks of. `interval` speaks of none."""
    matches = map(_SPLIT_IN_WORD.fullmatch, words(value))
    return {match.lastgroup for match in matches if match and match.lastgroup}


def may_name_split(value: str) -> bool:
    """Whether a split's word is anywhere in it. This is loose, as a missed column hides leaks."""
    return _SPLIT_HINT.search(value) is not None


def split_in_path(path: str) -> str:
    """The split of the innermost name that speaks of any."""
    for name in reversed(path.split("/")):
        if split_of(name) or split_words(name):
            return split_of(name)
    return ""


def without_split(name: str) -> frozenset[str]:
    """The words that `seg_train` and `seg_test` share."""
    return frozenset(folder_words(name) - {*SPLITS, *_OTHER_WORDS_FOR_VAL})


def is_split_folder(name: str) -> bool:
    """Whether it names only a split: `val`, `test_images` or `train2017`, but not `test tube`."""
    if name in DECATHLON_FOLDERS:
        return True
    splits = split_words(name)
    rest = folder_words(name) - splits - _SPLIT_FOLDER_WORDS
    return bool(splits) and all(map(str.isdigit, rest))


def lists_splits(path: str) -> bool:
    """Whether a file is named like eval_partition.txt. partition_1.txt is itself a part."""
    found = words(path.rpartition("/")[2].rpartition(".")[0])
    return "partition" in found and found <= {"partition", "list", "eval", "data", "dataset"}


def is_in_test_set(top: str) -> bool:
    """Whether a folder is or lies in a test split. `sample test` and `test_model` are try-outs."""
    return split_in_path(top) == "test" and any(map(is_split_folder, top.split("/")))
