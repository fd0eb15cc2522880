"""Tell a sample's image, mask, label and boxes by their names and shapes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from preflight.model.loads import NO_NUMBERS, Field, Structure

_IMAGE = re.compile(r"im(age|g)?s?$|pixel|^x$|^input|^lr$")
_MASK = re.compile(r"mask|seg")
_LABEL = re.compile(r"^(labels?|targets?|class(es|_ids?|_labels)?|category(_ids?)?|cls|y)$")
_BOXES = re.compile(r"box")
_KEY = re.compile(r"\['([^']*)'\]$")
_LEAST_SIDE = 2
_BOX_WIDTHS = (4, 5, 6)  # With a class, and with a score or the image's number.


class Axes(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool


class Parts(NamedTuple):
    image: Field | None = None
    second: Field | None = None  # The mask or the target.
    is_mask: bool = False
    label: Field | None = None
    boxes: Field | None = None
    box_classes: Field | None = None


def axes(field: Field) -> Axes | None:
    """Those of a picture. Of a batch or a clip, those of its first picture."""
    shape = field.shape[1:] if len(field.shape) == 4 and field.shape[0] else field.shape
    if not field.is_array or len(shape) not in (2, 3) or not field.bytes:
        return None
    if field.flaw == NO_NUMBERS:
        return None
    if len(shape) == 2:
        found = Axes(shape[0], shape[1], 1, False)
    elif field.kind != "picture" and (shape[0] < shape[2] or shape[0] == shape[2] != shape[1]):
        found = Axes(shape[1], shape[2], shape[0], True)
    else:
        found = Axes(shape[0], shape[1], shape[2], False)
    return found if field.kind == "picture" or min(found[:2]) >= _LEAST_SIDE else None


@lru_cache(maxsize=64)
def parts_of(structure: Structure) -> Parts:
    boxes = _boxes(structure)
    pictures = [field for field in structure if field != boxes and axes(field)]
    unmasked = [field for field in pictures if not _MASK.search(_key(field))]
    image = _first(unmasked, _IMAGE) or next(iter(unmasked or pictures), None)
    others = [field for field in pictures if field != image]
    mask = next((field for field in others if image and _is_mask(field, image)), None)
    second = mask or next(filter(_is_no_table, others), None)
    if not boxes:
        return Parts(image, second, bool(mask), _label(structure))
    # One for each box.
    lists = [each for each in structure if each.shape == boxes.shape[:1] and each != boxes]
    return Parts(image, second, bool(mask), None, boxes, _first(lists, _LABEL))


def pictures_in(structure: Structure) -> list[Field]:
    parts = parts_of(structure)
    return [each for each in structure if each in parts[:2] or _is_no_table(each)]


def _is_no_table(field: Field) -> bool:
    """Boxes and key points have two axes too."""
    found = axes(field)
    return bool(found and min(found[:2]) > max(_BOX_WIDTHS))


def box_places(structure: Structure) -> frozenset[tuple[str, tuple[int, ...]]]:
    """It changes with the number of boxes, also where they cannot be drawn."""

    def is_rows(field: Field) -> bool:
        is_row = field.kind == "list" and field.path.count("[") > 1
        is_table = field.is_array and len(field.shape) == 2 and field != parts_of(structure).image
        return (is_row or is_table) and field.shape[-1] in _BOX_WIDTHS

    found = (each for each in structure if _BOXES.search(_key(each)) or is_rows(each))
    return frozenset((each.path, each.shape) for each in found)


def _key(field: Field) -> str:
    match = _KEY.search(field.path)
    return match[1].lower() if match else ""


def _first(fields: Iterable[Field], name: re.Pattern[str]) -> Field | None:
    return next((field for field in fields if name.search(_key(field))), None)


def _boxes(structure: Structure) -> Field | None:
    rows = [each for each in structure if each.is_array and each.shape[1:] == (4,)]
    empty = [each for each in structure if each.is_array and each.shape == (0,)]
    lists = [each for each in structure if each.kind == "list" and each.path.count("[") <= 2]
    named = _first([*rows, *empty, *lists], _BOXES)
    # Beside a batch of pictures, such rows are one-hot labels as often.
    has_image = any(axes(each) and len(each.shape) < 4 for each in structure if each not in rows)
    return named or next((each for each in rows if has_image and not _key(each)), None)


def _is_mask(field: Field, image: Field) -> bool:
    own, theirs = axes(field), axes(image)
    assert own and theirs
    if _MASK.search(_key(field)):
        return theirs[:2] in (own[:2], field.shape[-2:])
    holds_ids = field.holds_ids or field.dtype.startswith(("int", "uint", "bool"))
    # A batch of masks has no axis for the channel.
    is_batch = len(image.shape) == 4 and field.shape == (image.shape[0], *theirs[:2])
    return holds_ids and (is_batch or own[:3] == (*theirs[:2], 1))


def _label(structure: Structure) -> Field | None:
    single = [
        field
        for field in structure
        if (field.kind == "text" and not field.shape)
        or (field.shape in ((), (1,)) and field.dtype.startswith(("int", "uint", "bool")))
    ]
    return _first(single, _LABEL) or next((each for each in single if each.path == "[1]"), None)
