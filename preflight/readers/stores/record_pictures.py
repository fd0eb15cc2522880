"""Items of a store that stand for several pictures, or for a file outside the store."""

import os
import posixpath
from collections.abc import Sequence

from preflight.storage.catalogue import Catalogue
from preflight.storage.locations import INSIDE, is_url, join, named_stores
from preflight.storage.storage import Storage

_PROBED = 20


def pictures_by_path(root: str, paths: Sequence[str], storage: Storage) -> dict[str, list[str]]:
    """The paths to check in place of each such item, in the stores that these paths name."""
    stores = list(named_stores(paths))
    catalogues = storage.catalogues([join(root, store) for store in stores])
    replaced = {}
    for store, catalogue in zip(stores, catalogues, strict=True):
        if not isinstance(catalogue, Catalogue):
            continue
        folder = _folder_of_files(root, store, catalogue, storage)
        for item in (*catalogue.picture_counts, *catalogue.files):
            replaced[store + INSIDE + item] = [
                join(folder, catalogue.files[each])
                if each in catalogue.files
                else store + INSIDE + each
                for each in catalogue.pictures_of(item)
            ]
    return replaced


def _folder_of_files(root: str, store: str, catalogue: Catalogue, storage: Storage) -> str:
    """Where the store's relative paths start: the root, its own folder or the current one."""
    probes = list(catalogue.files.values())[:_PROBED]
    if not probes:
        return ""
    folders = ["", posixpath.dirname(store)]
    if not is_url(root):
        folders.append(os.getcwd())

    def files_found(folder: str) -> int:
        return sum(storage.files_exist([join(root, join(folder, path)) for path in probes]))

    return max(dict.fromkeys(folders), key=files_found)
