"""Which fields of a store hold its pictures."""

import re
from collections.abc import Iterable, Sequence

from preflight.decode import formats
from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option, joined
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.vocabulary.columns import is_mask_field
from preflight.model.vocabulary.splits import split_words
from preflight.model.wording import shorten
from preflight.storage.catalogue import ONE_PICTURE_EACH, Catalogue, Field

EITHER = ";"  # As in webdataset's to_tuple("jpg;png").

_MOST_CHOICES = 12
_CHOOSE_OR_GIVE_ALL = Message(
    "Choose one or, if each row has several, give them all (as ",
    Option("image"),
    ", ",
    Option("mask"),
    " or ",
    Option("target"),
    "):",
)
_IMAGE_ARRAY = re.compile(r"(?i)(image|img|rgb)s?\.npy")


def picture_fields(catalogues: Sequence[Catalogue]) -> list[str]:
    """Name the fields of pictures. Where no sample has both a jpg and a png, they are one field."""
    fields = (each for catalogue in catalogues for each in catalogue.fields.items())
    names = list(dict.fromkeys(name for name, field in fields if _holds_pictures(field)))
    if all(map(is_mask_field, names)):  # Beside a picture, an array is more likely its embedding.
        webdatasets = [catalogue for catalogue in catalogues if catalogue.keys]
        arrays = [name for each in webdatasets for name in each.fields if name.endswith(".npy")]
        images = list(filter(_IMAGE_ARRAY.fullmatch, arrays))
        if images:
            names = list(dict.fromkeys([*images, *names, *filter(is_mask_field, arrays)]))
    endings = [name for name in names if name.lower() in IMAGE_EXTENSIONS]
    if len(endings) < 2 or not all(_exclude_each_other(each, endings) for each in catalogues):
        return names
    return [EITHER.join(endings), *(name for name in names if name not in endings)]


def _holds_pictures(field: Field) -> bool:
    return field.holds_pictures or any(formats.identify(head, "").name for head in field.heads)


def _exclude_each_other(catalogue: Catalogue, names: list[str]) -> bool:
    fields = [catalogue.fields[name] for name in names if name in catalogue.fields]
    records = range(len(catalogue.keys))
    return bool(records) and all(sum(field.has(n) for field in fields) <= 1 for n in records)


def items_of(catalogue: Catalogue, name: str, count: int) -> list[str]:
    """Name the item that a field has in each record, or would have."""
    if not catalogue.keys or EITHER not in name:
        return [catalogue.item(name, index) for index in range(count)]
    endings = name.split(EITHER)
    fields = {each: catalogue.fields[each] for each in endings if each in catalogue.fields}
    items = []
    for index in range(count):
        present = (ending for ending, field in fields.items() if field.has(index))
        items.append(catalogue.item(next(present, endings[0]), index))
    return items


def images_among(pictures: Iterable[str]) -> list[str]:
    """Keep the fields that are not named like masks, or all if there is no such field."""
    names = list(pictures)
    return [name for name in names if not is_mask_field(name)] or names


def choose_image(dataset_name: str, pictures: Iterable[str]) -> str:
    candidates = images_among(pictures)
    if len(candidates) == 1:
        return candidates[0]
    splits = {frozenset(split_words(name)) for name in candidates}
    last_parts = {name.rpartition("/")[2] for name in candidates}
    if len(splits) > 1:
        advice = Message("Check one split at a time:")
    elif len(candidates) > _MOST_CHOICES or len(last_parts) == 1:
        advice = Message(ONE_PICTURE_EACH, " Or choose one:")
    else:
        advice = _CHOOSE_OR_GIVE_ALL
    choices = [Option("image", shorten(name)) for name in candidates[:_MOST_CHOICES]]
    raise PreflightError(
        "Several fields of ",
        FilePath(dataset_name),
        " hold pictures.",
        remedy=joined("\n  ", [advice, *choices]),
    )
