"""What a reader knows of its table, so that it need not be inferred."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from preflight.infer.picture_fields import choose_image
from preflight.message import Option
from preflight.model.samples import PathColumn
from preflight.model.settings import Settings
from preflight.model.table import Table, column_index
from preflight.model.vocabulary.columns import is_mask_field


@dataclass(frozen=True)
class Known:
    root: str | None = None
    image: str | None = None  # The template of the images.
    templates: Mapping[int, str] = field(default_factory=dict)  # Of the columns that name items.
    prefix: str = ""  # What every item starts with, where they lie in one archive.
    is_listing: bool = False  # The reader filled the columns path, label and split itself.
    # They hold for each kind of role that the user leaves open.
    partners: Sequence[PathColumn] = ()
    seeks_masks: bool = True  # Look for a folder of masks beside the images.
    has_objects: bool = False  # They lie outside the table.


NOTHING_KNOWN = Known()


class Roles(NamedTuple):
    """The columns or templates of the roles, before any file is looked for."""

    image: Sequence[str]
    mask: Sequence[str]
    target: Sequence[str]
    inferred: Sequence[Option] = ()  # For the choices among the fields of a store.
    guessed_masks: bool = False


def roles_to_locate(table: Table, known: Known, options: Settings) -> Roles:
    """The roles that the user named, and the reader's roles for those left open."""
    image: Sequence[str] = options.image or ([known.image] if known.image else [])
    mask: Sequence[str] = options.mask
    if not known.templates:
        return Roles(image, mask, options.target)

    def as_templates(texts: Sequence[str]) -> list[str]:
        indices = (column_index(table.columns, text) for text in texts)
        return [
            text if index is None else known.templates.get(index, f"{{col{index + 1}}}")
            for text, index in zip(texts, indices, strict=True)
        ]

    named = {column_index(table.columns, text) for text in (*image, *mask, *options.target)}
    free = [table.columns[index] for index in known.templates if index not in named]
    inferred, guessed = [], False
    if not image and free:
        image = [choose_image(table.name, free)]
        if image[0] not in ("path", "index"):  # There is no other.
            inferred.append(Option("image", image[0]))
        if not mask:
            mask = [each for each in free if is_mask_field(each) and each != image[0]]
            inferred += [Option("mask", each) for each in mask]
            guessed = bool(mask)
    return Roles(
        as_templates(image), as_templates(mask), as_templates(options.target), inferred, guessed
    )
