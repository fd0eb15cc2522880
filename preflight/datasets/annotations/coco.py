"""COCO: one JSON file, or a folder with one for each split."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import BinaryIO

import numpy as np

from preflight.datasets.annotations.annotated_set import AnnotatedSet, Origin
from preflight.datasets.annotations.coco_file import CONVENTIONS, CocoFile
from preflight.datasets.annotations.folder import (
    SPLITS,
    Folder,
    Tree,
    as_prefix,
    folder_of,
    split_named_in,
    without_suffix,
)
from preflight.datasets.annotations.joining import join_objects
from preflight.datasets.annotations.json_text import InvalidJson
from preflight.datasets.locate.roots import given_root
from preflight.datasets.locate.templates import tidy
from preflight.datasets.manifest_file import JSON_OBJECT, ManifestFile
from preflight.datasets.names import is_like_pictures
from preflight.errors import PreflightError
from preflight.items.locations import is_url, parent
from preflight.items.source import MAX_WHOLE_BYTES
from preflight.items.system_paths import absolute
from preflight.model.annotations import Annotations, ScanLabels
from preflight.model.dataset import ExportFile, Writer
from preflight.model.objects import Fault, ObjectList, Objects
from preflight.model.observations import Failure
from preflight.model.result import Result
from preflight.model.samples import Flags
from preflight.model.wording import redact, shorten

_FIRST_KEY = re.compile(
    JSON_OBJECT.pattern + rb'\s*"(?:info|licenses|images|annotations|categories)"'
)
_OTHER_TASKS = re.compile(r"caption|keypoint|panoptic|stuff|image_info|predict|preds|dets")
_FOREIGN = re.compile(r"(?:[A-Za-z]:|\.\.)?[/\\]")
_PROBED_NAMES = 50
_MOST_FILES = 40  # More JSON files in one folder are one for each image.
_MOST_FOLDERS = 30


@dataclass(frozen=True)
class _Part:
    file: CocoFile
    images: str  # The folder that its file names start from.
    path: str = ""  # Its own, in a folder of several.
    split: str = ""


@dataclass(frozen=True)
class _Read(Annotations):
    table: Objects

    def objects(self, checked: Flags, scan: ScanLabels) -> Objects:
        return self.table


def only_fault(message: str) -> Annotations:
    found = ObjectList()
    found.fault("bad-annotation", message)
    return _Read(found.finish(CONVENTIONS))


class CocoSet(AnnotatedSet):
    def __init__(self, origin: Origin, parts: list[_Part], faults: Sequence[Fault] = ()) -> None:
        images = [
            name if is_url(name) else posixpath.join(part.images, name)
            for part in parts
            for name in part.file.file_names
        ]
        super().__init__(origin, images, [p.split for p in parts for _ in p.file.file_names])
        self._parts = parts
        named = [(part.file.name, part.file.objects) for part in parts]
        self.annotations = self._own = _Read(join_objects(named, faults))
        self.notes += [note for part in parts for note in part.file.notes]

    def cleaned_outputs(self) -> dict[str, Writer]:
        several = len(self._parts) > 1
        names = (
            f"cleaned.{part.split}.json" if several else "cleaned.json" for part in self._parts
        )
        files = {name: partial(self._write, index) for index, name in enumerate(names)}
        return files | super().cleaned_outputs()

    def export_files(self, result: Result) -> Iterator[ExportFile]:
        yield from super().export_files(result)
        for index, part in enumerate(self._parts):
            path = self.origin.item(part.path or "cleaned.json")
            yield ExportFile(path, partial(self._write, index))

    def _write(self, index: int, result: Result, handle: BinaryIO) -> None:
        files = [part.file for part in self._parts]
        rows = np.split(result.kept, list(accumulate(len(each.file_names) for each in files)))
        objects = None
        if result.kept_objects is not None and self.annotations is self._own:
            edges = list(accumulate(len(each.objects) for each in files))
            objects = np.split(result.kept_objects, edges)[index]
        files[index].write(rows[index], objects, handle)


def read_coco_file(file: ManifestFile) -> AnnotatedSet | None:
    coco = CocoFile(file.name, file.latin_text())
    if not coco.read():
        return None
    home = parent(file.location) if file.location else os.getcwd()
    folder = Folder(home, file.storage)
    with suppress(PreflightError):  # On a cluster only the workers may see it.
        folder = (
            Folder(given_root(file.named.root, file.storage), file.storage)
            if file.named.root
            else folder
        )
    name = file.source.name.replace(os.sep, "/").rpartition("/")[2]
    # Its own folder's name may say which split it is.
    tops = _image_folders(
        folder, "", f"{os.path.basename(home)}/{name}", may_rise=not file.named.root
    )
    images = _find_images(folder, coco, list(tops))
    if images and not file.named.root:
        location = folder.at(images)
        folder = replace(
            folder, location=absolute(location) if folder.is_local else _tidy(location)
        )
    part = _Part(coco, images if images and file.named.root else "")
    dataset = CocoSet(Origin(file.name, file.location, folder), [part])
    if images is None:  # The search that serves any table may still find them.
        dataset.root = dataset.image = None
    else:
        dataset.flags = ["--root", redact(_as_typed(folder.location))]
    return dataset


def read_coco_folder(origin: Origin, tree: Tree) -> AnnotatedSet | None:
    by_split: dict[str, list[str]] = {}
    for top, files in tree.items():
        names = [name for name in files if name.lower().endswith(".json")]
        for name in names if len(names) <= _MOST_FILES else filter(_is_named_coco, names):
            by_split.setdefault(split_named_in(top + name), []).append(top + name)
    parts: list[_Part] = []
    broken: list[str] = []
    notes: list[str] = []
    for split in (*SPLITS, ""):
        paths = sorted(by_split.get(split, ()), key=_preference)[:_MOST_FILES]
        if split or not parts:
            parts += _first_part(origin.folder, paths, split, broken, notes)
    if not any(len(part.file.objects) for part in parts):
        if broken:
            raise InvalidJson(broken[0])
        if notes:
            raise PreflightError(notes[0])
        return None
    dataset = CocoSet(origin, parts, [Fault("bad-annotation", message) for message in broken])
    dataset.notes += notes
    read = (
        f"{part.file.name} (--root {shorten(part.images.rstrip('/') or '.')})" for part in parts
    )
    dataset.notes.append(f"Read as COCO, from {' and '.join(read)}.")
    return dataset


def _is_named_coco(path: str) -> bool:
    return re.search("coco|instances|annotations", path.rpartition("/")[2].lower()) is not None


def _preference(path: str) -> tuple[bool, bool, int, str]:
    return bool(_OTHER_TASKS.search(path)), not _is_named_coco(path), path.count("/"), path


def _first_part(
    folder: Folder, paths: list[str], split: str, broken: list[str], notes: list[str]
) -> list[_Part]:
    for path in paths:
        try:
            content = folder.content(path, MAX_WHOLE_BYTES)
        except Failure:
            continue
        if not JSON_OBJECT.match(content):
            continue
        is_coco = bool(_FIRST_KEY.match(content))
        file = CocoFile(shorten(path), content.decode("latin-1"))
        del content
        try:
            if not file.read():
                continue
        except PreflightError as error:
            if is_coco:  # Exports write a file even for a split with no image.
                (broken if isinstance(error, InvalidJson) else notes).append(str(error))
                return []
            continue
        tops = _image_folders(folder, folder_of(path), path, may_rise="/" in path)
        if (images := _find_images(folder, file, list(tops))) is not None:
            return [_Part(file, images, path, split)]
        if len(file.objects):  # One download often has the annotations of every split.
            notes.append(f"{file.name} was left out, since none of its images lies near it.")
            return []
    return []


def _image_folders(folder: Folder, home: str, path: str, may_rise: bool) -> Iterator[str]:
    """Likeliest first. Splits often number their images alike, so no other split's is tried."""
    stem, split = without_suffix(path.rpartition("/")[2]), split_named_in(path)
    ending = stem.rpartition("_")[2]

    def inner(top: str, wanted: Sequence[str]) -> list[str]:
        listing = folder.listing(top)
        names = listing.folders if listing else wanted
        fitting = (n for n in names if not split or split_named_in(n) in ("", split))
        likely = [n for n in fitting if n in wanted or is_like_pictures(n)]
        likely.sort(key=lambda name: (name not in (stem, ending), not split_named_in(name)))
        return [f"{top}{name}/" for name in likely[:_MOST_FOLDERS]]

    for base in (home, as_prefix(posixpath.normpath(home + ".."))) if may_rise else (home,):
        yield base
        for top in inner(base, (stem, ending, "images")):
            yield from chain([top], inner(top, (stem, ending)))


def _find_images(folder: Folder, file: CocoFile, tops: list[str]) -> str | None:
    """Label Studio writes its server's paths, and puts the files in one folder."""
    top, written = _best_folder(folder, file.file_names, tops), file.file_names
    if top is not None or not all(map(_FOREIGN.match, written)):
        return top
    names = [name.replace("\\", "/").rpartition("/")[2] for name in written]
    if len(set(names)) < len(set(written)) or (top := _best_folder(folder, names, tops)) is None:
        return None
    message = (
        f"{file.name} names files such as {shorten(written[0])}, where loaders find nothing. "
        "They were found by their last parts. Shorten each file_name to that."
    )
    file.file_names = names
    file.objects = replace(
        file.objects, faults=[Fault("annotation-risk", message), *file.objects.faults]
    )
    return top


def _best_folder(folder: Folder, names: list[str], tops: list[str]) -> str | None:
    sample = [name for name in tidy(names[:: len(names) // _PROBED_NAMES + 1]) if not is_url(name)]
    best, most = None, 0
    for top in tops:
        if (count := folder.count_files([posixpath.join(top, name) for name in sample])) > most:
            best, most = top, count
        if 2 * most > len(sample):
            break
    return best


def _tidy(location: str) -> str:
    return location if is_url(location) else posixpath.normpath(location)


def _as_typed(location: str) -> str:
    here = os.path.join(os.getcwd(), "")
    return "." if location == os.getcwd() else location.removeprefix(here)
