"""Another store, whose records pair with the rows by position."""

import json
import os
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.infer.picture_fields import images_among, items_of, picture_fields
from preflight.message import FilePath
from preflight.model.observations import Failure
from preflight.model.settings import Settings
from preflight.model.vocabulary import is_mask_folder, split_words, words
from preflight.model.wording import quoted, shorten
from preflight.readers.stores.shards import Shard, Shards, from_root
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
        """Past its end a picture gets the path that it would have."""
        own = self.column[first : first + count]
        stem = self.shard.name + INSIDE + (self.field and self.field + "/")
        beyond = range(first + len(own), first + count)
        return own + ["" if self.holds_values else f"{stem}{index}" for index in beyond]


def _places(store: str, root: str) -> list[str]:
    """From the root, or else from the current folder."""
    store = os.path.expanduser(store)
    places = dict.fromkeys([join(os.path.expanduser(root), store), store])
    return [place if is_url(place) else absolute(place) for place in places]


def find_partner(text: str, for_values: bool, root: str, storage: Storage) -> Partner | None:
    """STORE or STORE::FIELD."""
    store, name = split_member(text) or (text, None)
    for location in _places(store, root):
        (catalogue,) = storage.catalogues([location])
        if isinstance(catalogue, Failure) and not os.path.isdir(location):
            raise PreflightError("Cannot read ", FilePath(shorten(text)), ". ", catalogue.message)
        if catalogue and not isinstance(catalogue, Failure):
            return _partner(Shard(from_root(location, root), location, catalogue), name, for_values)
    return None


def without_partners(shards: Shards, named: Settings) -> tuple[list[Shard], list[Shard]]:
    """Beside images.npy, masks.npy gives no rows. Also those that nothing reads."""
    texts = filter(None, (*named.mask, *named.target, named.label))
    root = named.root or shards.root
    partners = {place for text in texts for place in _places(store_of(text), root)}
    free = [each for each in shards.opened if each.location not in partners]
    are_x_and_y = all(words(os.path.basename(each.name)) & {"x", "y"} for each in free)
    own = [each for each in free if not _waits_to_be_named(each, named, are_x_and_y)] or free
    used = partners.union(each.location for each in own)
    idle = [each for each in (*free, *shards.set_aside) if each.location not in used]
    return own or shards.opened, idle


def _waits_to_be_named(shard: Shard, named: Settings, are_x_and_y: bool) -> bool:
    """It holds masks or targets, or the arrays of another split than the one named."""
    fields, name = shard.catalogue.fields, os.path.basename(shard.name)
    if "" in fields:
        return is_mask_folder(name) or (are_x_and_y and "y" in words(name))
    return not shard.catalogue.is_shard and any(
        image not in fields and len(split_words(image) ^ split_words(name)) > 1
        for image in named.image
    )


def _partner(shard: Shard, name: str | None, for_values: bool) -> Partner:
    catalogue = shard.catalogue
    if for_values:
        names = [each for each, field in catalogue.fields.items() if field.is_plain]
    else:
        names = (
            images_among(picture_fields([catalogue])) if name is None else list(catalogue.fields)
        )
    fitting = [each for each in names if name in (None, each) and each in catalogue.fields]
    if len(fitting) != 1:
        remedy = f"Name one of {quoted(names)} as STORE::FIELD." if names else "Name another store."
        store = FilePath(shorten(shard.name))
        raise PreflightError("Cannot tell which field of ", store, " to use.", remedy=remedy)
    field = catalogue.fields[name := fitting[0]]
    if for_values:
        return Partner(shard, name, cells_of(field, field.length), True)
    paths = [shard.name + INSIDE + item for item in items_of(catalogue, name, field.length)]
    return Partner(shard, name, paths, False)


def cells_of(field: Field | None, count: int) -> list[str]:
    cells = list(map(_cell, field.values[:count])) if field and field.values else []
    return cells + [""] * (count - len(cells))


def _cell(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else cell_text(value)
