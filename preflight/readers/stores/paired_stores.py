"""Another store, whose records pair with the rows by position."""

import json
import os
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.infer.picture_fields import images_among, items_of, picture_fields
from preflight.message import FilePath
from preflight.model.observations import Failure
from preflight.model.settings import Settings
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import split_words
from preflight.model.vocabulary.words import words
from preflight.model.wording import quoted, shorten
from preflight.readers.stores.shards import Shard, Shards, relative_to_root
from preflight.readers.tables.cells import cell_text
from preflight.storage.catalogue import Field
from preflight.storage.locations import INSIDE, is_url, join, split_member, store_of
from preflight.storage.storage import Storage
from preflight.storage.system_paths import absolute


class Partner(NamedTuple):
    shard: Shard
    field: str
    column: list[str]  # Its values, or the paths of its pictures.
    holds_values: bool

    def cells(self, first: int, count: int) -> list[str]:
        """Return the cells for some rows. Past its end, a picture gets the path it would have."""
        cells = self.column[first : first + count]
        beyond = range(first + len(cells), first + count)
        if self.holds_values:
            return cells + [""] * len(beyond)
        stem = self.shard.name + INSIDE
        if self.field:
            stem += self.field + "/"
        return cells + [f"{stem}{index}" for index in beyond]


def _places(store: str, root: str) -> list[str]:
    """List where a store may lie: below the root, or else below the current folder."""
    store = os.path.expanduser(store)
    places = dict.fromkeys([join(os.path.expanduser(root), store), store])
    return [place if is_url(place) else absolute(place) for place in places]


def find_partner(text: str, for_values: bool, root: str, storage: Storage) -> Partner | None:
    """Open the partner that is named as STORE or STORE::FIELD, if there is such a store."""
    store, name = split_member(text) or (text, None)
    for location in _places(store, root):
        (catalogue,) = storage.catalogues([location])
        if isinstance(catalogue, Failure) and not os.path.isdir(location):
            raise PreflightError("Cannot read ", FilePath(shorten(text)), ". ", catalogue.message)
        if catalogue and not isinstance(catalogue, Failure):
            return _partner(
                Shard(relative_to_root(location, root), location, catalogue), name, for_values
            )
    return None


def without_partners(shards: Shards, options: Settings) -> tuple[list[Shard], list[Shard]]:
    """Return the shards that give rows, and the stores that nothing reads.

    Beside images.npy, masks.npy gives no rows.
    """
    texts = filter(None, (*options.mask, *options.target, options.label))
    root = options.root or shards.root
    partners = {place for text in texts for place in _places(store_of(text), root)}
    free = [each for each in shards.opened if each.location not in partners]
    are_x_and_y = all(words(os.path.basename(each.name)) & {"x", "y"} for each in free)
    with_rows = [each for each in free if not _waits_to_be_named(each, options, are_x_and_y)]
    with_rows = with_rows or free
    used = partners.union(each.location for each in with_rows)
    idle = [each for each in (*free, *shards.set_aside) if each.location not in used]
    return with_rows or shards.opened, idle


def _waits_to_be_named(shard: Shard, options: Settings, are_x_and_y: bool) -> bool:
    """Whether a store holds masks or targets, or the arrays of a split that was not asked for."""
    fields, name = shard.catalogue.fields, os.path.basename(shard.name)
    if "" in fields:
        return is_like_masks(name) or (are_x_and_y and "y" in words(name))
    return not shard.catalogue.is_shard and any(
        image not in fields and len(split_words(image) ^ split_words(name)) > 1
        for image in options.image
    )


def _partner(shard: Shard, name: str | None, for_values: bool) -> Partner:
    catalogue = shard.catalogue
    if for_values:
        names = [each for each, field in catalogue.fields.items() if field.is_plain]
    elif name is None:
        names = images_among(picture_fields([catalogue]))
    else:
        names = list(catalogue.fields)
    fitting = [each for each in names if name in (None, each) and each in catalogue.fields]
    if len(fitting) != 1:
        remedy = f"Name one of {quoted(names)} as STORE::FIELD." if names else "Name another store."
        store = FilePath(shorten(shard.name))
        raise PreflightError("Cannot tell which field of ", store, " to use.", remedy=remedy)
    (name,) = fitting
    field = catalogue.fields[name]
    if for_values:
        return Partner(shard, name, cells_of(field, field.length), True)
    paths = [shard.name + INSIDE + item for item in items_of(catalogue, name, field.length)]
    return Partner(shard, name, paths, False)


def cells_of(field: Field | None, count: int) -> list[str]:
    cells = list(map(_cell, field.values[:count])) if field and field.values else []
    return cells + [""] * (count - len(cells))


def _cell(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else cell_text(value)
