"""A folder with a COCO file for each split, and perhaps further ones."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.paths.templates import normalize_paths
from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset, ExportFile, Kept, Writer
from preflight.model.majority import mostly
from preflight.model.observations import Failure
from preflight.model.table import Move
from preflight.model.vocabulary import SPLITS, is_like_masks, split_in_path
from preflight.model.wording import shorten
from preflight.readers.coco.coco_file import CocoFile
from preflight.readers.coco.dataset import Part, coco_dataset
from preflight.readers.coco.images import find_images
from preflight.readers.coco.json_text import InvalidJson
from preflight.readers.manifest_file import starts_as_object
from preflight.readers.protocol import Folder, Input, Unread
from preflight.storage.file_index import FilesByFolder, folder_of
from preflight.storage.locations import is_url
from preflight.storage.source import MAX_WHOLE_BYTES

_FIRST_KEY = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:info|licenses|images|annotations|categories)"'
)
_OTHER_TASKS = re.compile(r"caption|keypoint|panoptic|stuff|image_info|predict|preds|dets")
_MOST_FILES = 40  # More JSON files in one folder are one for each image.
_SPLIT_ORDER = (*SPLITS, "")


class CocoFolder:
    """Sorts a folder's JSON files into those that give rows, and those that do not."""

    def __init__(self, folder: Folder, paths: list[str], encoding: str | None) -> None:
        self.folder, self.encoding = folder, encoding
        self.parts: list[Part] = []
        self.further: list[str] = []  # They describe the same images for another task.
        self.refusals: list[Unread] = []
        self._listed: set[str] = set()
        by_split: dict[str, list[str]] = {split: [] for split in _SPLIT_ORDER}
        for path in paths:
            by_split[split_in_path(path)].append(path)
        # First one file for each split, since only those may share images: that is a leak.
        for split, waiting in by_split.items():
            del waiting[_MOST_FILES:]
            while split and waiting and not any(part.split == split for part in self.parts):
                self._add(waiting.pop(0), may_repeat=True)
        for path in chain.from_iterable(by_split.values()):
            self._add(path, may_repeat=False)
        self.parts.sort(key=lambda part: _SPLIT_ORDER.index(part.split))

    def _add(self, path: str, may_repeat: bool) -> None:
        try:
            part = _read_part(self.folder, path, self.encoding)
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
        self.further.append(path)
        if len(part.file.objects):
            seen = "It holds further annotations of the same images, which were not checked."
            advice = "Check it as the manifest, in a run of its own."
            self.refusals.append(Unread(path, seen, remedy=advice))


def detect(at: Input) -> CocoFolder | None:
    if at.folder is None:
        return None
    paths = sorted(_json_files(at.files), key=_preference)
    found = CocoFolder(at.folder, paths, at.options.encoding)
    if any(len(part.file.objects) for part in found.parts):
        has_urls = any(is_url(name) for part in found.parts for name in part.file.file_names)
        return None if has_urls else found
    if found.refusals:
        raise max(found.refusals, key=lambda refusal: refusal.stops_loaders)
    return None


def read(found: CocoFolder, at: Input) -> Dataset:
    folder, parts = found.folder, found.parts
    dataset = coco_dataset(at, folder, parts)
    images = [path for part in parts for path in part.image_paths()] if found.further else []
    further = _FurtherFiles(folder, found.further, images, found.encoding)
    sources = [
        f"{part.file.name} for {shorten(part.images)}" if part.images else part.file.name
        for part in parts
    ]
    return replace(
        dataset,
        writers=[*dataset.writers, further],
        labels_from=" and ".join(sources),
        issues=[*dataset.issues, *(refusal.issue(folder) for refusal in found.refusals)],
        used=[*dataset.used, *map(folder.item, [*(part.path for part in parts), *found.further])],
    )


@dataclass(frozen=True)
class _FurtherFiles(Writer):
    """They are read again for an export, since holding them all would multiply the memory."""

    folder: Folder
    paths: Sequence[str]
    images: Sequence[str]  # Per row.
    encoding: str | None

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for path in self.paths:
            yield ExportFile(self.folder.item(path), partial(self._write, path))

    def _write(self, path: str, kept: Kept, handle: BinaryIO) -> None:
        part = _read_part(self.folder, path, self.encoding)
        if part is None:
            name = FilePath(shorten(path))
            raise PreflightError(name, " has changed.", remedy="Check the dataset again.")
        kept_images = set(normalize_paths(list(compress(self.images, kept.rows.tolist()))))
        rows = np.array(
            [image in kept_images for image in normalize_paths(part.image_paths())], bool
        )
        part.file.write(rows, None, handle)


def _json_files(files: FilesByFolder) -> Iterator[str]:
    for top, own in files.items():
        names = [name for name in own if name.lower().endswith(".json")]
        if len(names) > _MOST_FILES:
            names = list(filter(_is_named_coco, names))
        yield from (top + name for name in names)


def _read_part(folder: Folder, path: str, encoding: str | None) -> Part | None:
    """Returns None for JSON of another kind. Raises Unread for a COCO file that gives no rows."""
    name, split = shorten(path), split_in_path(path)
    is_expected = _is_named_coco(path) or (bool(split) and is_like_masks(folder_of(path)))
    (content,) = folder.index.contents([path], MAX_WHOLE_BYTES)
    if isinstance(content, Failure) or not starts_as_object(content):
        if is_expected and (problem := _why_no_json(content)):
            raise Unread(path, FilePath(name), problem, stops_loaders=True)
        return None
    starts_as_coco = bool(_FIRST_KEY.match(content))
    try:
        file = CocoFile(name, content.decode("latin-1"), encoding)
        del content
        if not file.read():
            return None
    except InvalidJson as error:
        if starts_as_coco:
            raise Unread(path, error.message, stops_loaders=True) from None
        return None
    except PreflightError:  # Exports write a file even for a split with no image.
        return None
    images = find_images(folder.index, file, folder_of(path), path, may_rise="/" in path)
    if images is not None:
        return Part(file, images, path, split)
    if len(file.objects):  # One download often has the annotations of every split.
        seen = "None of its images lies near it, so it was not read."
        raise Unread(path, seen, remedy=["Check it as the manifest, with ", Option("root"), "."])
    return None


def _why_no_json(content: bytes | Failure) -> Message | None:
    if isinstance(content, Failure):
        return Message(" cannot be read. ", content.message)
    if content.lstrip().startswith(b"["):  # A model's results are a list.
        return None
    problem = " is not JSON." if content.strip() else " is empty."
    return Message(problem, remedy="Copy or export it again.")


def _is_named_coco(path: str) -> bool:
    return re.search("coco|instances|annotations", path.rpartition("/")[2].lower()) is not None


def _preference(path: str) -> tuple[bool, bool, int, str]:
    return bool(_OTHER_TASKS.search(path)), not _is_named_coco(path), path.count("/"), path
