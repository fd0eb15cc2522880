"""A folder of images as a dataset, also inside an archive."""

import os
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.class_folders import class_names, find_strays, folder_splits
from preflight.infer.mask_folders import MaskFolders, find_mask_folders
from preflight.model.issues import Issue
from preflight.model.observations import Failure
from preflight.model.samples import Flags
from preflight.model.vocabulary import names_image
from preflight.model.wording import shorten
from preflight.readers.stores_beside_pictures import unchecked_stores
from preflight.readers.tables.cells import csv_blocks
from preflight.readers.tables.delimited import DelimitedTable, Form
from preflight.readers.tables.dialects import Separated
from preflight.readers.tables.text_file import TextFile
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import inside, is_url, join, split_member, split_name
from preflight.storage.previous_outputs import previous_outputs
from preflight.storage.storage import Storage

_COLUMNS = ["path", "label", "split"]
ARCHIVE_COLUMNS = ["store", "index", *_COLUMNS]
_WEIGHED_BYTES, _HEAVIEST = 1 << 18, 1 << 27
_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "__pycache__", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir"]
)


class NoPictures(PreflightError):
    """A folder may still hold stores."""


class ImageFolder(DelimitedTable):
    """Held as the CSV that its cleaned form will be."""

    kind = "a folder of images"
    labels_are_folders = True

    def __init__(
        self, name: str, location: str, records: Iterable[list[str]], tree: "_Tree"
    ) -> None:
        if not tree.pictures:
            raise NoPictures(
                f"{name} holds no file with an image's extension. "
                "Give the folder or the zip of the images, or a manifest that lists them."
            )
        text = TextFile(name, b"".join(csv_blocks(records)), "utf-8")
        super().__init__(text, location, ".csv", Form(Separated(), 0, has_header=True))
        self.lines = None
        self.masks: MaskFolders | None = tree.masks
        self.unlabelled_rows = np.flatnonzero(tree.unlabelled())


def read_folder(name: str, location: str, storage: Storage) -> ImageFolder:
    split = split_member(location)
    is_on_disk = not split and not is_url(location)
    tree = _Tree(location, os.path.basename(split[1] if split else location), storage, is_on_disk)
    dataset = ImageFolder(name, location, chain([_COLUMNS], tree.rows()), tree)
    dataset.root = location
    if is_on_disk:  # No loader of folders reads anything else.
        dataset.issues += tree.strays()
        dataset.loader_folders = [""]
    dataset.store_faults += unchecked_stores(location, tree.files(), len(dataset), storage)
    return dataset


def read_archive(name: str, location: str, storage: Storage) -> ImageFolder:
    """Its pictures as those of a folder, each with the store and its position there."""
    root, store = split_name(location)
    tree = _Tree(inside(location), os.path.splitext(store)[0], storage, is_on_disk=False)
    rows = ([store, str(index), *cells] for index, cells in enumerate(tree.rows()))
    dataset = ImageFolder(name, location, chain([ARCHIVE_COLUMNS], rows), tree)
    dataset.root = root
    return dataset


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def visible_folders(_: PathParts, listing: Listing) -> list[str]:
    return [name for name in listing.folders if not is_hidden(name)]


class _Tree:
    """The folders under a root, told apart as pictures and masks."""

    def __init__(self, root: str, name: str, storage: Storage, is_on_disk: bool) -> None:
        self._root, self._storage = root, storage
        self._listings = dict(sorted(self._walk()))
        self._filled: list[PathParts] = []  # With pictures, masks or a report.
        self.pictures: dict[PathParts, list[str]] = {}
        for folder, listing in self._listings.items():
            outputs = previous_outputs(self._location(folder), listing, storage)
            files = (file for file in listing.files if names_image(file) and not is_hidden(file))
            if pictures := [file for file in files if file not in outputs]:
                self.pictures[folder] = pictures
            if pictures or outputs:
                self._filled.append(folder)
        outer_name = name if is_on_disk else ""
        self.masks = find_mask_folders(self.pictures, self._list, outer_name, self._weigh)
        if self.masks:
            self.pictures = self.masks.without_masks(self.pictures)
        self._classes = class_names(self.pictures, name)

    def rows(self) -> Iterator[list[str]]:
        splits = folder_splits(self.pictures, self._classes)
        for folder, files in self.pictures.items():
            label, split = self._classes[folder], splits[folder]
            yield from (["/".join((*folder, file)), label, split] for file in files)

    def files(self) -> list[str]:
        return [
            "/".join((*folder, file))
            for folder, listing in self._listings.items()
            for file in listing.files
        ]

    def unlabelled(self) -> Flags:
        """Per row: it lies in a split such as test/, which has no class folders at all."""
        parents = {folder[:-1] for folder, name in self._classes.items() if name}
        flags = [not name and folder not in parents for folder, name in self._classes.items()]
        return np.repeat(np.array(flags, bool), list(map(len, self.pictures.values())))

    def strays(self) -> list[Issue]:
        accounted = {folder[:end] for folder in self._filled for end in range(len(folder) + 1)}
        found = find_strays(self._classes, self._listings, accounted, self._list)
        return [Issue("stray-entry", message, "/".join(folder)) for folder, message in found]

    def _location(self, folder: PathParts) -> str:
        return join(self._root, "/".join(folder)) if folder else self._root

    def _list(self, folders: list[PathParts]) -> list[Listing | None]:
        return self._storage.list_folders(list(map(self._location, folders)))

    def _weigh(self, file: PathParts) -> int:
        """Its size if it were compressed, going by its middle."""
        try:
            with self._storage.open(self._location(file), _HEAVIEST) as source:
                source.read_sparingly()
                part = source.read_at(max(source.size - _WEIGHED_BYTES, 0) // 2, _WEIGHED_BYTES)
                return source.size * len(zlib.compress(part, 1)) // max(len(part), 1)
        except Failure:
            return 0

    def _walk(self) -> Iterator[tuple[PathParts, Listing]]:
        for folder, listing in self._storage.walk(self._root, visible_folders):
            if listing is None:
                name = shorten(self._location(folder))
                raise PreflightError(f"The folder {name} cannot be listed. Check its permissions.")
            yield folder, listing
