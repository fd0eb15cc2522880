"""A folder of images, also inside an archive. Its folders may be classes, splits and masks."""

import os
import zlib
from dataclasses import replace

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.class_folders import class_names, find_strays, folder_splits
from preflight.infer.mask_folders import find_mask_folders
from preflight.infer.paths.known import Known
from preflight.message import FilePath
from preflight.model.dataset import Dataset
from preflight.model.issues import Issue
from preflight.model.observations import Failure
from preflight.model.samples import Indices
from preflight.model.vocabulary import names_image
from preflight.model.wording import shorten
from preflight.readers.building import from_images
from preflight.readers.protocol import Input
from preflight.readers.stores_beside_pictures import unchecked_stores
from preflight.storage.file_index import FileIndex, FilesByFolder
from preflight.storage.listing import Listing, PathParts

KIND = "a folder of images"
_SAMPLED_BYTES, _LARGEST_BYTES = 1 << 18, 1 << 27


class ImageTree:
    """The folders under a root, told apart as pictures and masks."""

    def __init__(self, index: FileIndex, files: FilesByFolder) -> None:
        self._index, self._files = index, files
        self._listings = _complete_listings(index)
        pictures = {
            tuple(top.split("/")[:-1]): list(filter(names_image, names))
            for top, names in files.items()
        }
        self._with_pictures = {
            folder: pictures[folder] for folder in sorted(pictures) if pictures[folder]
        }
        location = index.location
        is_archive = location.member == ""
        name = (
            os.path.splitext(os.path.basename(location.store))[0] if is_archive else location.name
        )
        outer_name = name if location.is_on_disk else ""
        self.masks = find_mask_folders(
            self._with_pictures, self._list, outer_name, self._compressed_size
        )
        self.pictures = self._with_pictures
        if self.masks:
            self.pictures = self.masks.without_masks(self.pictures)
        self._classes = class_names(self.pictures, name)

    def columns(self) -> tuple[list[str], list[str], list[str]]:
        """The path, the label and the split of each picture."""
        paths, labels, splits = [], [], []
        split_of = folder_splits(self.pictures, self._classes)
        for folder, names in self.pictures.items():
            top = "".join(f"{name}/" for name in folder)
            paths += [top + name for name in names]
            labels += [self._classes[folder]] * len(names)
            splits += [split_of[folder]] * len(names)
        return paths, labels, splits

    def unlabelled_rows(self) -> Indices:
        """Those in a split such as test/, which has no class folders at all."""
        parents = {folder[:-1] for folder, name in self._classes.items() if name}
        flags = [not name and folder not in parents for folder, name in self._classes.items()]
        counts = [len(names) for names in self.pictures.values()]
        return np.flatnonzero(np.repeat(np.array(flags, bool), counts))

    def strays(self) -> list[Issue]:
        filled = [*self._with_pictures, *filter(self._holds_outputs, self._listings)]
        accounted = {folder[:end] for folder in filled for end in range(len(folder) + 1)}
        found = find_strays(self._classes, self._listings, accounted, self._list)
        return [Issue("stray-entry", message, path="/".join(folder)) for folder, message in found]

    def _holds_outputs(self, folder: PathParts) -> bool:
        top = "".join(f"{name}/" for name in folder)
        return (
            "report.json" in self._listings[folder].files and "report.json" not in self._files[top]
        )

    def _list(self, folders: list[PathParts]) -> list[Listing | None]:
        listings = self._index.listings(folders)
        return [listings[folder] for folder in folders]

    def _compressed_size(self, file: PathParts) -> int:
        """Estimate a file's size if it were compressed, from its middle."""
        try:
            with self._index.storage.open(self._index.at("/".join(file)), _LARGEST_BYTES) as source:
                source.read_sparingly()
                part = source.read_at(max(source.size - _SAMPLED_BYTES, 0) // 2, _SAMPLED_BYTES)
                return source.size * len(zlib.compress(part, 1)) // max(len(part), 1)
        except Failure:
            return 0


def detect(at: Input) -> ImageTree | None:
    if at.folder is None:
        return None
    tree = ImageTree(at.folder.index, at.files)
    return tree if tree.pictures else None


def read(tree: ImageTree, at: Input) -> Dataset:
    assert at.folder is not None
    index = at.folder.index
    paths, labels, splits = tree.columns()
    dataset = from_images(KIND, at, at.folder, paths, splits, labels, Known(masks=tree.masks))
    issues = list(dataset.issues)
    if index.location.is_on_disk:  # No loader of folders reads anything else.
        issues += tree.strays()
    if not at.folder.archive:
        files = [top + name for top, names in at.files.items() for name in names]
        issues += unchecked_stores(index.root, files, len(paths), at.here)
    return replace(
        dataset,
        samples=replace(dataset.samples, unlabelled_rows=tree.unlabelled_rows()),
        issues=issues,
        loader_folders=[index.root] if index.location.is_on_disk else [],
    )


def _complete_listings(index: FileIndex) -> dict[PathParts, Listing]:
    """Refuse a folder that cannot be listed, since its images would be lost without a word."""
    listings = {}
    for folder, listing in index.walk().items():
        if listing is None:
            name = FilePath(shorten(index.at("/".join(folder))))
            raise PreflightError(
                "The folder ", name, " cannot be listed.", remedy="Check its permissions."
            )
        listings[folder] = listing
    return listings
