"""A folder of images as a manifest."""

import os
from collections.abc import Iterator

from preflight.datasets.names import SPLIT_WORDS, names_image
from preflight.datasets.tables.delimited import DelimitedTable, compose
from preflight.errors import PreflightError
from preflight.items.listing import Listing
from preflight.items.locations import is_url, join
from preflight.items.storage import Storage
from preflight.model.wording import shorten

_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "__pycache__", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir"]
)


def read_folder(name: str, location: str, storage: Storage) -> DelimitedTable:
    dataset = compose(name, location, _records(location, storage), has_header=True)
    if not len(dataset):
        raise PreflightError(
            f"The folder {name} holds no file with an image's extension. "
            "Give the folder of the images, or a manifest that lists them."
        )
    dataset.lines = None
    dataset.root = location
    return dataset


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def is_own_output(listing: Listing) -> bool:
    return "grid.png" in listing.files and "report.json" in listing.files


def _records(root: str, storage: Storage) -> Iterator[list[str]]:
    yield ["path", "label", "split"]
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
        is_output = is_own_output(listing)
        if is_output and parts:
            continue
        label = parts[-1] if parts else os.path.basename(root.rstrip("/"))
        split = next((part for part in parts[::-1] if part.lower() in SPLIT_WORDS), "")
        for file in listing.files:
            if names_image(file) and not is_hidden(file) and not (is_output and file == "grid.png"):
                yield ["/".join((*parts, file)), label, split]
        inner = [folder for folder in listing.folders if not is_hidden(folder)]
        pending += [((*parts, folder), (*above, real)) for folder in reversed(inner)]
