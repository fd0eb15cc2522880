"""A folder with an annotation file for each split, and perhaps further ones."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, compress
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.paths.templates import normalize_paths
from preflight.message import FilePath, Option, Piece
from preflight.model.dataset import Dataset, ExportFile, Kept, Writer
from preflight.model.issues import NO_ROW
from preflight.model.majority import mostly
from preflight.model.table import Move
from preflight.model.vocabulary.files import is_outdated
from preflight.model.vocabulary.folders import is_by_product
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import is_in_test_set, split_in_path
from preflight.model.vocabulary.words import SPLITS
from preflight.model.wording import listed, shorten
from preflight.readers.file_per_set.by_names import FoldersByName
from preflight.readers.file_per_set.dataset import Part, dataset_of_parts
from preflight.readers.file_per_set.images import find_images
from preflight.readers.file_per_set.protocol import AnnotationFile, FileFormat
from preflight.readers.protocol import Folder, Input, Unread, images_in
from preflight.storage.file_index import FilesByFolder, folder_of, folder_parts
from preflight.storage.locations import is_url

_MOST_FILES = 40  # More such files in one folder are one for each image.
_MOST_MISSES = 40
_SPLIT_ORDER = (*SPLITS, "")


@dataclass(frozen=True)
class _PartReader:
    format: FileFormat
    folder: Folder
    files: FilesByFolder
    encoding: str | None

    def read(self, path: str) -> Part | None:
        """Returns None for a file of another kind. Raises Unread for one that gives no rows."""
        file = self.format.read_found(self.folder, path, self.encoding)
        if file is None:
            return None
        images = self._find_images(file, path)
        if images is not None:
            return Part(file, images, path, split_in_path(path))
        if len(file.objects):  # One download often has the annotations of every split.
            seen = "None of its images lies near it, so it was not read."
            advice: list[Piece] = ["Check it as the manifest, with ", Option("root"), "."]
            raise Unread(path, seen, remedy=advice)
        return None

    def _find_images(self, file: AnnotationFile, path: str) -> str | None:
        """The folder that its names start from. Where they lie in several, they gain those."""
        top = find_images(self.folder.index, file, folder_of(path), path, may_rise="/" in path)
        split = split_in_path(path)
        if top is None:
            splits = {"", split} if split else {"", *SPLITS}
        elif split_in_path(top) and not split:  # The one file may be for train/ and val/ alike.
            splits = set(SPLITS)
        else:
            return top
        tops = self._folders.holding(file.file_names, splits)
        if len(set(tops)) < 2:
            return tops[0] if tops else top
        file.file_names = list(map(posixpath.join, tops, file.file_names))
        file.subsets = list(map(split_in_path, tops))
        return ""

    @cached_property
    def _folders(self) -> FoldersByName:
        return FoldersByName(self.files)


class FoundFiles:
    """Sorts a folder's files into those that give rows, and those that do not."""

    def __init__(self, reader: _PartReader, paths: list[str]) -> None:
        self.reader = reader
        self.parts: list[Part] = []
        self.further: list[str] = []  # They describe the same images for another task.
        self.refusals: list[Unread] = []
        self._listed: set[str] = set()
        self._misses: Counter[str] = Counter()  # By split, the files that gave no rows.
        by_split: dict[str, list[str]] = {split: [] for split in _SPLIT_ORDER}
        for path in paths:
            by_split[split_in_path(path)].append(path)
        # First one file for each split, since only those may share images: that is a leak.
        for split, waiting in by_split.items():
            while split and waiting and not any(part.split == split for part in self.parts):
                self._add(waiting.pop(0), may_repeat=True)
        for path in chain.from_iterable(by_split.values()):
            self._add(path, may_repeat=False)
        self.parts.sort(key=lambda part: _SPLIT_ORDER.index(part.split))

    def _add(self, path: str, may_repeat: bool) -> None:
        split, count = split_in_path(path), len(self.parts)
        if self._misses[split] < _MOST_MISSES:
            self._sort(path, may_repeat)
            self._misses[split] += len(self.parts) == count

    def _sort(self, path: str, may_repeat: bool) -> None:
        try:
            part = self.reader.read(path)
        except Unread as refusal:
            self.refusals.append(refusal)
            return
        if part is None:
            return
        images = part.image_paths()
        if may_repeat or not mostly(image in self._listed for image in images):
            self.parts.append(part)
            self._listed.update(images)
            return
        for earlier in self.parts:
            if earlier.images == part.images and part.file.repeats(earlier.file):
                earlier.repeats[path] = part.file
                return
        self.further.append(path)
        if len(part.file.objects):
            seen = "It holds further annotations of the same images, which were not checked."
            advice = "Check it as the manifest, in a run of its own."
            self.refusals.append(Unread(path, seen, remedy=advice))


def find_files(format: FileFormat, at: Input) -> FoundFiles | None:
    if at.folder is None:
        return None
    paths = sorted(_candidates(format, at.files), key=partial(_preference, format))
    found = FoundFiles(_PartReader(format, at.folder, at.files, at.options.encoding), paths)
    if any(len(part.file.objects) for part in found.parts):
        has_urls = any(is_url(name) for part in found.parts for name in part.file.file_names)
        return None if has_urls else found
    if found.refusals:
        raise max(found.refusals, key=lambda refusal: refusal.stops_loaders)
    return None


def folder_dataset(found: FoundFiles, at: Input) -> Dataset:
    format, folder, parts = found.reader.format, found.reader.folder, found.parts
    test_images = _test_images(at.files, parts) if format.takes_test_folder else []
    dataset = dataset_of_parts(format, at, folder, parts, test_images)
    paths = [path for part in parts for path in (part.path, *part.repeats)]
    images = [path for part in parts for path in part.image_paths()] if found.further else []
    further = _FurtherFiles(found.reader, found.further, images)
    sources = [
        part.file.name
        if part.images == folder_of(part.file.name)
        else f"{part.file.name} for {shorten(part.images or './')}"
        for part in parts
    ]
    return replace(
        dataset,
        writers=[*dataset.writers, further],
        labels_from=listed(sources, 3),
        issues=[*dataset.issues, *(refusal.issue(folder) for refusal in found.refusals)],
        used=[*dataset.used, *map(folder.item, [*paths, *found.further])],
    )


@dataclass(frozen=True)
class _FurtherFiles(Writer):
    """They are read again for an export, since holding them all would multiply the memory."""

    reader: _PartReader
    paths: Sequence[str]
    images: Sequence[str]  # Per row.

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for path in self.paths:
            yield ExportFile(self.reader.folder.item(path), partial(self._write, path))

    def _write(self, path: str, kept: Kept, handle: BinaryIO) -> None:
        part = self.reader.read(path)
        if part is None:
            name = FilePath(shorten(path))
            raise PreflightError(name, " has changed.", remedy="Check the dataset again.")
        row_of = {image: row for row, image in enumerate(normalize_paths(list(self.images)))}
        kept_images = set(normalize_paths(list(compress(self.images, kept.rows.tolist()))))
        images = normalize_paths(part.image_paths())
        rows = np.array([image in kept_images for image in images], bool)
        owners = enumerate(row_of.get(image, NO_ROW) for image in images)
        edits = {own: kept.edits[row] for own, row in owners if row in kept.edits}
        part.file.write(rows, None, edits, handle)


def _test_images(files: FilesByFolder, parts: Sequence[Part]) -> list[str]:
    """The answers to a test set are often withheld, and then no file lists it."""
    if any("test" in part.splits() for part in parts):
        return []
    listed = {folder_of(path) for part in parts for path in normalize_paths(part.image_paths())}
    return images_in({top: files[top] for top in files.keys() - listed if _is_test_folder(top)})


def _is_test_folder(top: str) -> bool:
    names = folder_parts(top)
    return is_in_test_set(top) and not (is_by_product(names[-1]) or any(map(is_like_masks, names)))


def _candidates(format: FileFormat, files: FilesByFolder) -> Iterator[str]:
    for top, own in files.items():
        names = [name for name in own if name.lower().endswith(format.suffix)]
        if len(names) > _MOST_FILES:
            names = list(filter(format.has_usual_name, names))
        yield from (top + name for name in names)


def _preference(format: FileFormat, path: str) -> tuple[bool, bool, int, str]:
    is_second_choice = format.is_second_choice(path) or is_outdated(path)
    return is_second_choice, not format.has_usual_name(path), path.count("/"), path
