"""What the name of a table's column, or of a store's field, says of its values."""

import re
from functools import lru_cache

from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.words import PICTURE_WORDS, PIXEL_WORDS, word_set, words

CAPTION_COLUMNS = (
    *("caption", "captions", "text", "prompt", "description", "sentence", "words"),
    *("transcription", "latex", "answer", "conversations", "messages"),
)
_PICTURE_FIELD_WORDS = PIXEL_WORDS | word_set("x data")
_ID_WORDS = word_set("id uid uuid name imageid imagename")
_MASK_STEM = re.compile("mask|segm", re.IGNORECASE)
# Words for labels. A field with one of these is read as the class.
_LABEL_WORDS = word_set("label class target")
# A column with one of these sorts rows into groups, so it is no id.
_GROUPING_WORDS = _LABEL_WORDS | word_set("category split fold grade score")
# A field with one of these holds some annotation, though not always one class.
_ANNOTATION_WORDS = frozenset(
    word.removesuffix("s")  # To match what `words` gives.
    for word in word_set(
        "classes cls category categories y breed species diagnosis grade box boxes bbox bboxes"
    )
)
_ABOUT_LABELS = word_set("name map weight count num size format")  # As in class_names.
_MEASURE_WORDS = word_set(
    "width height x y w h xmin xmax ymin ymax bbox area age count size unnamed"
)
_QUANTITY_WORDS = word_set("age count score price angle steering throttle brake speed distance")
_BOOKKEEPING_WORDS = word_set(
    "time timestamp date created updated url link license licence author annotator photographer "
    "credit hash md sha checksum byte"
)
_FILE_COLUMN = re.compile(
    r"(?:image|img|photo|picture|slide|mask|rel|relative|full)?s?(?:file)?s?"
    r"(?:id|name|fname|path|url|index)?s?"
)


def distinguishing_words(column: str) -> set[str]:
    """The words that set a column apart from other columns of files, as `left` does."""
    return {word for word in words(column) - PICTURE_WORDS - _ID_WORDS if word.isalpha()} - {"col"}


def is_file_column(name: str) -> bool:
    """Whether this is a usual name for the column of files, such as `path` or `Image ID`."""
    plain = re.sub(r"[ _.-]", "", name.strip().lower())
    return len(plain) > 1 and _FILE_COLUMN.fullmatch(plain) is not None


@lru_cache(1024)
def is_usual_column(name: str) -> bool:
    plain = name.strip().lower()
    return (
        is_file_column(name)
        or plain in _GROUPING_WORDS
        or plain.removesuffix("s") in _GROUPING_WORDS
    )


def is_mask_field(name: str) -> bool:
    """Whether a store's field is named like masks. Such names often run words together."""
    return is_like_masks(name) or _MASK_STEM.search(name) is not None


def is_class_field(name: str) -> bool:
    """Whether a store's field is named like the class of each record."""
    return name == "cls" or not _LABEL_WORDS.isdisjoint(words(name))


def is_annotation_field(name: str) -> bool:
    """Whether a field or a store is named like classes, boxes or masks."""
    found = words(name)
    if found & _ABOUT_LABELS:
        return False
    return is_mask_field(name) or is_class_field(name) or bool(found & _ANNOTATION_WORDS)


def names_quantity(column: str) -> bool:
    """Whether a model would predict this column's numbers, however few of them there are."""
    return not words(column).isdisjoint(_QUANTITY_WORDS)


def is_bookkeeping(column: str) -> bool:
    """Whether a column says where a picture is from, and not what it shows."""
    return not words(column).isdisjoint(_BOOKKEEPING_WORDS)


def is_picture_field(name: str) -> bool:
    """Whether a store's field is named like pictures, and not like their file names."""
    return not words(name).isdisjoint(_PICTURE_FIELD_WORDS)


def id_likelihood(column: str) -> int:
    """How strongly a column's name says that it identifies the picture: from 0 (not) to 3."""
    found = words(column)
    if not found or found & _GROUPING_WORDS or found & _MEASURE_WORDS:
        return 0
    if found & PICTURE_WORDS or found & {"imageid", "imagename"}:
        return 3
    return 2 if found & _ID_WORDS else 1
