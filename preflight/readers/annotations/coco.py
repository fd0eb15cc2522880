"""COCO: one JSON file, or a folder with one for each split."""

import io
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, compress
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.paths.roots import given_root
from preflight.infer.paths.templates import tidy
from preflight.model.annotations import Annotations, ScanLabels
from preflight.model.dataset import ExportFile, Move, Writer
from preflight.model.majority import mostly
from preflight.model.objects import Fault, Objects
from preflight.model.observations import Failure
from preflight.model.result import Result
from preflight.model.samples import Flags
from preflight.model.vocabulary import SPLITS, is_like_masks, is_like_pictures, split_in_path
from preflight.model.wording import redact, shorten
from preflight.readers.annotations.annotated_set import AnnotatedSet, Origin
from preflight.readers.annotations.coco_file import CocoFile
from preflight.readers.annotations.folder import (
    Folder,
    Tree,
    Unread,
    as_prefix,
    folder_of,
    without_suffix,
)
from preflight.readers.annotations.joining import join_objects
from preflight.readers.annotations.json_text import InvalidJson
from preflight.readers.manifest_file import JSON_OBJECT, ManifestFile, starts_as_object
from preflight.storage.locations import is_url, parent
from preflight.storage.source import MAX_WHOLE_BYTES
from preflight.storage.system_paths import absolute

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

    def image_paths(self) -> list[str]:
        names = self.file.file_names
        return [name if is_url(name) else posixpath.join(self.images, name) for name in names]


@dataclass(frozen=True)
class _Read(Annotations):
    table: Objects

    def objects(self, checked: Flags, scan: ScanLabels) -> Objects:
        return self.table


class CocoSet(AnnotatedSet):
    kind = "COCO"

    def __init__(self, origin: Origin, parts: list[_Part], further: Sequence[str] = ()) -> None:
        """`further` files describe the same images for another task, and are only exported."""
        images = [path for part in parts for path in part.image_paths()]
        super().__init__(origin, images, [p.split for p in parts for _ in p.file.file_names])
        self._parts, self._further = parts, further
        named = [(part.file.name, part.file.objects) for part in parts]
        self.annotations = self._own = _Read(join_objects(named, ()))
        self.notes += [note for part in parts for note in part.file.notes]
        self.labels_path = parts[0].path
        self.labels_source = " and ".join(part.file.name for part in parts)
        self.has_other_task = any(part.file.has_other_task for part in parts)

    def cleaned_outputs(self) -> dict[str, Writer]:
        files_in_split = Counter(part.split for part in self._parts)
        outputs: dict[str, Writer] = {}
        for index, part in enumerate(self._parts):
            if len(self._parts) == 1:
                name = "cleaned.json"
            elif part.split and files_in_split[part.split] == 1:
                name = f"cleaned.{part.split}.json"
            else:
                name = "cleaned." + re.sub(r"[^\w.-]", "_", part.path)
            outputs[name] = partial(self._write, index)
        return outputs | super().cleaned_outputs()

    def export_files(self, result: Result, move: Move) -> Iterator[ExportFile]:
        yield from super().export_files(result, move)
        for index, part in enumerate(self._parts):
            write = partial(self._write, index)
            if any(map(os.path.isabs, part.file.file_names)):
                write = partial(_write_moved, write, move)
            for path in [part.path] if part.path else self.export_names("cleaned.json"):
                yield ExportFile(self.origin.item(path), write)
        for path in self._further:
            yield ExportFile(self.origin.item(path), partial(self._write_further, path))

    def _write_further(self, path: str, result: Result, handle: BinaryIO) -> None:
        part = _read_part(self.origin, path)
        if part is None:
            raise PreflightError(f"{shorten(path)} has changed. Check the dataset again.")
        kept = set(tidy(list(compress(self.images, result.kept.tolist()))))
        rows = np.array([image in kept for image in tidy(part.image_paths())], bool)
        part.file.write(rows, None, handle)

    def _write(self, index: int, result: Result, handle: BinaryIO) -> None:
        files = [part.file for part in self._parts]
        rows = np.split(result.kept, list(accumulate(len(each.file_names) for each in files)))
        objects = None
        if result.kept_objects is not None and self.annotations is self._own:
            edges = list(accumulate(len(each.objects) for each in files))
            objects = np.split(result.kept_objects, edges)[index]
        files[index].write(rows[index], objects, handle)


def _write_moved(write: Writer, move: Move, result: Result, handle: BinaryIO) -> None:
    cleaned = io.BytesIO()
    write(result, cleaned)
    document = json.loads(cleaned.getvalue())
    for image in document["images"]:
        image["file_name"] = move(image["file_name"])
    handle.write(json.dumps(document).encode())


def read_coco_file(file: ManifestFile) -> AnnotatedSet | None:
    coco = CocoFile(file.name, file.latin_text(), file.encoding)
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
    files = _CocoFiles(origin)
    files.read(sorted(_json_files(tree), key=_preference))
    if not any(len(part.file.objects) for part in files.parts):
        if files.refusals:
            raise max(files.refusals, key=lambda refusal: refusal.stops_loaders)
        return None
    order = (*SPLITS, "")
    parts = sorted(files.parts, key=lambda part: order.index(part.split))
    dataset = CocoSet(origin, parts, files.further)
    dataset.issues += [each.issue(origin.item(each.path)) for each in files.refusals]
    dataset.used += [origin.item(part.path) for part in parts]
    dataset.used += map(origin.item, [*files.further, *(each.path for each in files.refusals)])
    roots = (
        f"{part.file.name} (--root {shorten(part.images.rstrip('/') or '.')})" for part in parts
    )
    dataset.labels_source = " and ".join(roots)
    return dataset


def _json_files(tree: Tree) -> Iterator[str]:
    for top, files in tree.items():
        names = [name for name in files if name.lower().endswith(".json")]
        if len(names) > _MOST_FILES:
            names = list(filter(_is_named_coco, names))
        yield from (top + name for name in names if not name.startswith("cleaned."))


class _CocoFiles:
    """Sorts a folder's JSON files into those that give rows, and those that do not."""

    def __init__(self, origin: Origin) -> None:
        self.parts: list[_Part] = []
        self.further: list[str] = []
        self.refusals: list[Unread] = []
        self._origin = origin
        self._listed: set[str] = set()

    def read(self, paths: list[str]) -> None:
        """First one file for each split, since only those may share images: that is a leak."""
        by_split: dict[str, list[str]] = {split: [] for split in (*SPLITS, "")}
        for path in paths:
            by_split[split_in_path(path)].append(path)
        for split, waiting in by_split.items():
            del waiting[_MOST_FILES:]
            while split and waiting and not any(part.split == split for part in self.parts):
                self._add(waiting.pop(0), may_repeat=True)
        for path in chain.from_iterable(by_split.values()):
            self._add(path, may_repeat=False)

    def _add(self, path: str, may_repeat: bool) -> None:
        try:
            part = _read_part(self._origin, path)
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
            message = (
                "It holds further annotations of the same images, which were not checked. "
                "Check it as the manifest, in a run of its own."
            )
            self.refusals.append(Unread(message, path))


def _read_part(origin: Origin, path: str) -> _Part | None:
    """None for JSON of another kind. Raises Unread for a COCO file that gives no rows."""
    folder, name, split = origin.folder, shorten(path), split_in_path(path)
    is_expected = _is_named_coco(path) or (bool(split) and is_like_masks(folder_of(path)))
    try:
        content = folder.content(path, MAX_WHOLE_BYTES)
    except Failure as failure:
        if is_expected:
            raise Unread(f"{name} cannot be read. {failure.message}", path, True) from None
        return None
    if not starts_as_object(content):
        if is_expected and not content.lstrip().startswith(b"["):
            problem = "is not JSON" if content.strip() else "is empty"
            raise Unread(f"{name} {problem}. Copy or export it again.", path, True)
        return None
    is_coco = bool(_FIRST_KEY.match(content))
    try:
        file = CocoFile(name, content.decode("latin-1"), origin.encoding)
        del content
        if not file.read():
            return None
    except InvalidJson as error:
        if is_coco:
            raise Unread(str(error), path, True) from None
        return None
    except PreflightError:  # Exports write a file even for a split with no image.
        return None
    tops = _image_folders(folder, folder_of(path), path, may_rise="/" in path)
    images = _find_images(folder, file, list(tops))
    if images is not None:
        return _Part(file, images, path, split)
    if len(file.objects):  # One download often has the annotations of every split.
        message = "None of its images lies near it, so it was not read. Check it with --root."
        raise Unread(message, path)
    return None


def _is_named_coco(path: str) -> bool:
    return re.search("coco|instances|annotations", path.rpartition("/")[2].lower()) is not None


def _preference(path: str) -> tuple[bool, bool, int, str]:
    return bool(_OTHER_TASKS.search(path)), not _is_named_coco(path), path.count("/"), path


def _image_folders(folder: Folder, home: str, path: str, may_rise: bool) -> Iterator[str]:
    """Likeliest first. Splits often number their images alike, so no other split's is tried."""
    stem, split = without_suffix(path.rpartition("/")[2]), split_in_path(path)
    ending = stem.rpartition("_")[2]

    def inner(top: str, wanted: Sequence[str]) -> list[str]:
        listing = folder.listing(top)
        names = listing.folders if listing else wanted
        fitting = (n for n in names if not split or split_in_path(n) in ("", split))
        likely = [n for n in fitting if n in wanted or is_like_pictures(n)]
        likely.sort(key=lambda name: (name not in (stem, ending), not split_in_path(name)))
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
