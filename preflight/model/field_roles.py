"""Find a sample's image, mask, label and boxes by their names and shapes."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from preflight.model.axes import Axes, axes_of_picture
from preflight.model.loads import NO_NUMBERS, Field, Structure

_IMAGE = re.compile(r"im(age|g)?s?$|pixel|^x$|^input|^lr$")
_MASK = re.compile(r"mask|seg")
_LABEL = re.compile(r"^(labels?|targets?|class(es|_ids?|_labels)?|category(_ids?)?|cls|y)$")
_BOXES = re.compile(r"box")
_KEY = re.compile(r"\['([^']*)'\]$")
_INTEGER_TYPES = ("int", "uint", "bool")
_LEAST_SIDE = 2
_BOX_WIDTHS = (4, 5, 6)  # With a class, and with a score or the image's number.


class FieldRoles(NamedTuple):
    """Which field of a sample has which role."""

    image: Field | None = None
    second: Field | None = None  # The mask or the target.
    is_mask: bool = False
    label: Field | None = None
    boxes: Field | None = None
    box_classes: Field | None = None


def axes(field: Field) -> Axes | None:
    """The field's axes if it is a picture. A batch or a clip gives those of its first picture."""
    if not field.is_array or not field.bytes or field.flaw == NO_NUMBERS:
        return None
    shape = field.shape
    if len(shape) == 4:
        shape = shape[1:]
    if len(shape) not in (2, 3):
        return None
    if field.kind == "picture":
        return axes_of_picture(shape, channels_last=True)
    found = axes_of_picture(shape)
    return found if min(found.size) >= _LEAST_SIDE else None


@lru_cache(maxsize=64)
def roles_of(structure: Structure) -> FieldRoles:
    boxes = _boxes(structure)
    pictures = [field for field in structure if field != boxes and axes(field)]
    image = _image(pictures)
    others = [field for field in pictures if field != image]
    masks = [field for field in others if image and _is_mask(field, image)]
    targets = [field for field in others if _is_large_picture(field)]
    second = next(iter(masks or targets), None)
    if not boxes:
        return FieldRoles(image, second, is_mask=bool(masks), label=_label(structure))
    per_box = [field for field in structure if field.shape == boxes.shape[:1] and field != boxes]
    box_classes = _first_named(per_box, _LABEL)
    return FieldRoles(image, second, is_mask=bool(masks), boxes=boxes, box_classes=box_classes)


def _image(pictures: list[Field]) -> Field | None:
    not_masks = [field for field in pictures if not _MASK.search(_key(field))]
    named = _first_named(not_masks, _IMAGE)
    return named or next(iter(not_masks or pictures), None)


def pictures_in(structure: Structure) -> list[Field]:
    roles = roles_of(structure)
    main = (roles.image, roles.second)
    return [field for field in structure if field in main or _is_large_picture(field)]


def _is_large_picture(field: Field) -> bool:
    """Whether the field is too wide to be boxes or key points, which have two axes too."""
    found = axes(field)
    return found is not None and min(found.size) > max(_BOX_WIDTHS)


def box_places(structure: Structure) -> frozenset[tuple[str, tuple[int, ...]]]:
    """The path and shape of each field that may hold boxes, even ones that cannot be drawn."""
    image = roles_of(structure).image
    places = set()
    for field in structure:
        is_row = field.kind == "list" and field.path.count("[") > 1
        is_table = field.is_array and len(field.shape) == 2 and field != image
        has_box_shape = (is_row or is_table) and field.shape[-1] in _BOX_WIDTHS
        if has_box_shape or _BOXES.search(_key(field)):
            places.add((field.path, field.shape))
    return frozenset(places)


def _key(field: Field) -> str:
    match = _KEY.search(field.path)
    return match[1].lower() if match else ""


def _first_named(fields: Iterable[Field], name: re.Pattern[str]) -> Field | None:
    return next((field for field in fields if name.search(_key(field))), None)


def _boxes(structure: Structure) -> Field | None:
    rows = [each for each in structure if each.is_array and each.shape[1:] == (4,)]
    empty = [each for each in structure if each.is_array and each.shape == (0,)]
    lists = [each for each in structure if each.kind == "list" and each.path.count("[") <= 2]
    named = _first_named([*rows, *empty, *lists], _BOXES)
    if named:
        return named
    # Beside a batch of pictures, rows of four are just as often one-hot labels.
    has_image = any(axes(each) and len(each.shape) < 4 for each in structure if each not in rows)
    if not has_image:
        return None
    return next((each for each in rows if not _key(each)), None)


def _is_mask(field: Field, image: Field) -> bool:
    field_axes = axes(field)
    image_axes = axes(image)
    assert field_axes and image_axes
    if _MASK.search(_key(field)):
        return image_axes.size in (field_axes.size, field.shape[-2:])
    if not (field.holds_ids or field.dtype.startswith(_INTEGER_TYPES)):
        return False
    # A batch of masks has no axis for the channel.
    if len(image.shape) == 4 and field.shape == (image.shape[0], *image_axes.size):
        return True
    return field_axes.size == image_axes.size and field_axes.channels == 1


def _label(structure: Structure) -> Field | None:
    candidates = [field for field in structure if _is_one_text_or_integer(field)]
    named = _first_named(candidates, _LABEL)
    return named or next((field for field in candidates if field.path == "[1]"), None)


def _is_one_text_or_integer(field: Field) -> bool:
    if field.kind == "text" and not field.shape:
        return True
    return field.shape in ((), (1,)) and field.dtype.startswith(_INTEGER_TYPES)
