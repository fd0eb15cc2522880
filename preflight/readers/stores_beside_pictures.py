"""Stores in a folder that is read as a folder of pictures."""

import posixpath
from collections.abc import Iterator, Sequence

from preflight.infer.picture_fields import picture_fields
from preflight.message import Message
from preflight.model.issues import UNREAD_DATA, Issue
from preflight.model.vocabulary.files import names_image
from preflight.readers.store_names import is_named_like_a_store
from preflight.storage.catalogue import Catalogue
from preflight.storage.locations import join
from preflight.storage.storage import Storage

# With more pictures than this for each store, the pictures are the dataset.
_PICTURES_FOR_A_STORE = 10
_TRIED_OF_AN_ENDING = 8
_MESSAGE = Message(
    "This store is not checked, since its folder is read as a folder of pictures.",
    remedy="Give the store itself, or a quoted pattern of its shards.",
)


def unchecked_stores(
    root: str, files: Sequence[str], picture_count: int, storage: Storage
) -> Iterator[Issue]:
    """Warn of stores that may be the real dataset, which the pictures only illustrate."""
    stores = [name for name in files if is_named_like_a_store(name)]
    if picture_count >= _PICTURES_FOR_A_STORE * len(stores):
        return
    pictures = {posixpath.basename(name) for name in files if names_image(name)}
    stems = {posixpath.splitext(name)[0] for name in pictures}
    by_ending: dict[str, list[str]] = {}
    for name in stores:
        stem, ending = posixpath.splitext(posixpath.basename(name))
        if stem not in stems and stem != "metadata":  # Those say something of the pictures.
            by_ending.setdefault(ending, []).append(name)
    for names in by_ending.values():
        tried = names[:_TRIED_OF_AN_ENDING]
        found = storage.catalogues([join(root, name) for name in tried])
        unchecked = [
            name
            for name, contents in zip(tried, found, strict=True)
            if isinstance(contents, Catalogue) and _has_other_pictures(contents, pictures)
        ]
        if unchecked:
            unchecked += names[_TRIED_OF_AN_ENDING:]
        for name in unchecked:
            yield Issue(UNREAD_DATA, _MESSAGE, path=name)


def _has_other_pictures(store: Catalogue, pictures: set[str]) -> bool:
    """Whether a store holds pictures that the folder lacks, as its source archive does not."""
    if store.members:
        names = (posixpath.basename(name) for name in store.members if names_image(name))
        return any(name not in pictures and not name.startswith(".") for name in names)
    return bool(picture_fields([store])) and not store.is_one_sample
