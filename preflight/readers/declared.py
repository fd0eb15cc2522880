"""A table of records says where they lie, whether it comes from stores or is their cleaned.csv."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preflight.model.dataset import Dataset, column_index
from preflight.readers.image_folder import ARCHIVE_COLUMNS
from preflight.readers.picture_fields import EITHER, are_masks, choose_image
from preflight.storage.locations import INSIDE

FIRST_COLUMNS = ["store", "index"]
BY_INDEX = f"{{store}}{INSIDE}{{index}}"  # The records of a lone array have no field.
_STORE_NAME = re.compile(r"\.[a-z]\w*$")


class Roles(NamedTuple):
    """As templates, where the dataset declares one for what the user named or left open."""

    image: Sequence[str]
    mask: Sequence[str]
    target: Sequence[str]
    flags: list[str]  # For the choices that were made here.
    guessed_masks: bool = False


def declare_items(dataset: Dataset) -> None:
    """A cell is an ITEM if it has the name that its field and its record give it."""
    if dataset.columns[:2] != FIRST_COLUMNS:
        return
    (cells,) = dataset.cells(np.arange(1))
    for place, (name, cell) in enumerate(zip(dataset.columns, cells, strict=False)):
        endings = tuple(f".{each}" for each in name.split(EITHER))
        is_path = place == 2 and dataset.columns[:5] == ARCHIVE_COLUMNS
        is_item = cell == f"{name}/{cells[1]}" or cell.endswith(endings)
        if place >= 2 and (is_path or (is_item and INSIDE not in name)):  # Or it is a partner's.
            dataset.templates[place] = f"{{store}}{INSIDE}{{col{place + 1}}}"
    if not dataset.templates and cells[1].isdigit() and _STORE_NAME.search(cells[0]):
        dataset.templates[1] = BY_INDEX


def declared_roles(
    dataset: Dataset, image: Sequence[str], mask: Sequence[str], target: Sequence[str]
) -> Roles:
    if not dataset.templates:
        return Roles(image, mask, target, [])

    def template(text: str) -> str:
        if (index := column_index(dataset.columns, text)) is None:
            return text
        return dataset.templates.get(index, f"{{col{index + 1}}}")

    named = {column_index(dataset.columns, text) for text in (*image, *mask, *target)}
    free = [dataset.columns[index] for index in dataset.templates if index not in named]
    flags, guessed = [], False
    if not image and free:
        image = [choose_image(dataset.name, free)]
        if image[0] not in ("path", "index"):  # There is no other.
            flags = ["--image", *image]
        if not mask and (mask := [each for each in free if are_masks(each) and each != image[0]]):
            flags, guessed = [*flags, *(word for each in mask for word in ("--mask", each))], True
    first, second, third = ([template(text) for text in own] for own in (image, mask, target))
    return Roles(first, second, third, flags, guessed)
