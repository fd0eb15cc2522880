"""What a folder's name, or the start of a file's, says of the pictures that have it."""

import re
from functools import lru_cache

from preflight.model.vocabulary.roles import PREVIEW_WORDS, is_usual_word
from preflight.model.vocabulary.splits import split_of
from preflight.model.vocabulary.words import is_like_pictures, only_says_pictures, word_set, words

_PREDICTION_WORDS = word_set("pred predict predicted prediction")
_OUTPUT_PLACE = re.compile(r"(?:^|/)(?:runs/|results?[/.])", re.IGNORECASE)
# Unlabelled pictures in folders with these words went into a set, or came out of it.
_BY_PRODUCT_WORDS = PREVIEW_WORDS | word_set(
    "raw original source backup old temp tmp crop cropped resized output debug "
    "screenshot demo example doc asset figure plot infer inference"
)
_LABELME_EXPORT = re.compile(r"_json(?:/|\Z)")  # It makes 7_json/img.png of 7.json.
# A file's name that starts with one of these says how its picture was taken or saved.
_SOURCE_WORDS = word_set(
    "dsc dscn dscf pxl dji gopr imag pict cimg cam camera capture snap snapshot shot download "
    "untitled video vid clip seq sequence scene page sample copy aug augmented batch part patch"
)
_PART_WORDS = word_set(
    "fold split part batch set tile patient p subject s case session day run take video vid v clip "
    "seq sequence scene"
)
_WITHOUT_LABELS = re.compile(r"un_?label|no_?label|unsup|unannot", re.IGNORECASE)
_NEGATIVE_WORDS = word_set("negative neg background bg")
_AFFIX = r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|images?|imgs?"
_AFFIXED = re.compile(rf"(?:({_AFFIX})[ _.-]?)?(.{{2,255}}?)(?:[ _.-]?({_AFFIX}))?", re.IGNORECASE)


def is_models_output(path: str) -> bool:
    """Whether a path is named like a model's output: predictions.csv or runs/detect/labels/."""
    return bool(words(path) & _PREDICTION_WORDS or _OUTPUT_PLACE.search(path))


def is_by_product(top: str) -> bool:
    """Whether a folder is named like what is left over from making or using a set."""
    is_output = is_models_output(top) or _LABELME_EXPORT.search(top) is not None
    return is_output or not words(top).isdisjoint(_BY_PRODUCT_WORDS)


def may_name_class(start: str) -> bool:
    """Whether the start of a file's name says what is in the picture. `IMG` and `left` do not."""
    says_where_from = words(start) & _SOURCE_WORDS or is_by_product(start)
    says_role = is_like_pictures(start) or is_usual_word(start)
    return len(start) > 1 and not start.isdigit() and not (says_where_from or says_role)


def is_numbered_part(name: str) -> bool:
    """Whether it names one of a set's folds, batches, patients or takes, as `Tile 1` does."""
    found = words(name)
    letters = {word for word in found if not word.isdigit()}
    return bool(letters) and letters != found and letters <= _PART_WORDS


def only_says_which_part(name: str) -> bool:
    """As `Tile 1`, `resized` and `image_v` do."""
    longer_words = " ".join(word for word in words(name) if len(word) > 1)
    return is_numbered_part(name) or is_by_product(name) or only_says_pictures(longer_words)


def names_no_class(name: str) -> bool:
    """Whether a folder's name only fills the place of a class, as `unknown` and `test_dir` do."""
    says_unknown = words(name) & {"unknown", "all", "dummy"} or is_unlabelled_on_purpose(name)
    return bool(says_unknown) or is_like_pictures(name)


def is_unlabelled_on_purpose(name: str) -> bool:
    return _WITHOUT_LABELS.search(name) is not None


def needs_no_labels(top: str) -> bool:
    """Whether a folder is named like samples that a model trains on without any label."""
    return is_unlabelled_on_purpose(top) or not words(top).isdisjoint(_NEGATIVE_WORDS)


@lru_cache(4096)
def class_and_split(name: str) -> tuple[str, str]:
    """The class and the split that `train_cats` or `catstest` would name. So would `contest`."""
    match = _AFFIXED.fullmatch(name)
    if match is None or only_says_pictures(name):
        return name, ""
    return match[2], split_of(match[1] or "") or split_of(match[3] or "")
