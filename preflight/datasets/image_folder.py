"""A folder of images as a dataset, also inside an archive."""

import os
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote

from preflight.datasets.names import SPLIT_WORDS, names_image
from preflight.datasets.tables.delimited import DelimitedTable, compose
from preflight.errors import PreflightError
from preflight.items.locations import inside, is_url, is_web, join, parent, split_member
from preflight.items.own_outputs import own_outputs
from preflight.items.storage import Storage
from preflight.model.wording import shorten

_COLUMNS = ["path", "label", "split"]
ARCHIVE_COLUMNS = ["store", "index", *_COLUMNS]
_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "__pycache__", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir"]
)


def read_folder(name: str, location: str, storage: Storage) -> DelimitedTable:
    rows = _pictures(
        location,
        os.path.basename(split[1] if (split := split_member(location)) else location),
        storage,
    )
    dataset = _compose(name, location, _COLUMNS, rows)
    dataset.root = location
    return dataset


def read_archive(name: str, location: str, storage: Storage) -> DelimitedTable:
    """Its pictures as those of a folder, each with the store and its position there."""
    address, mark, query = location.partition("?") if is_web(location) else (location, "", "")
    store = os.path.basename(unquote(address) if is_web(location) else address)
    pictures = _pictures(inside(location), os.path.splitext(store)[0], storage)
    rows = ([store, str(index), *cells] for index, cells in enumerate(pictures))
    dataset = _compose(name, location, ARCHIVE_COLUMNS, rows)
    dataset.root = parent(location) + mark + query
    return dataset


def _compose(
    name: str, location: str, columns: list[str], rows: Iterator[list[str]]
) -> DelimitedTable:
    dataset = compose(name, location, chain([columns], rows), has_header=True)
    if not len(dataset):
        raise PreflightError(
            f"{name} holds no file with an image's extension. "
            "Give the folder or the zip of the images, or a manifest that lists them."
        )
    dataset.lines = None
    return dataset


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _pictures(root: str, top_label: str, storage: Storage) -> Iterator[list[str]]:
    # Each folder comes with the real paths of those above it, which show a loop of links.
    pending: list[tuple[tuple[str, ...], tuple[str, ...]]] = [((), ())]
    while pending:
        parts, above = pending.pop()
        location = join(root, "/".join(parts)) if parts else root
        real = location if is_url(location) else os.path.realpath(location)
        if real in above:
            continue
        listing = storage.list_folder(location)
        if listing is None:
            raise PreflightError(
                f"The folder {shorten(location)} cannot be listed. Check its permissions."
            )
        outputs = own_outputs(location, listing, storage)
        label = parts[-1] if parts else top_label
        split = next((part for part in parts[::-1] if part.lower() in SPLIT_WORDS), "")
        for file in listing.files:
            if names_image(file) and not is_hidden(file) and file not in outputs:
                yield ["/".join((*parts, file)), label, split]
        inner = [folder for folder in listing.folders if not is_hidden(folder)]
        pending += [((*parts, folder), (*above, real)) for folder in reversed(inner)]
