"""Every reader, in the order in which they are asked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from preflight.errors import PreflightError
from preflight.infer.pixels import Probe, no_probe
from preflight.message import FilePath
from preflight.model.dataset import Dataset
from preflight.model.settings import Settings
from preflight.model.wording import shorten
from preflight.readers import (
    corner_lines,
    cvat,
    decathlon,
    dota,
    kitti,
    labelme,
    manifest,
    paddleocr,
    python_dataset,
    via,
    voc,
)
from preflight.readers.coco import reader as coco
from preflight.readers.folders import reader as folder
from preflight.readers.manifest_file import open_manifest, suffix_of
from preflight.readers.other_pictures import foreign_note
from preflight.readers.protocol import Folder, Input, Reader, Unread
from preflight.readers.rivals import may_be_stale, replaces, stale_files
from preflight.readers.stores import reader as stores
from preflight.readers.stores.shards import is_folder_store, is_glob
from preflight.readers.unread_labels import with_unread_labels
from preflight.readers.yolo import folder_reader as yolo_folder
from preflight.readers.yolo import yaml_reader as yolo_yaml
from preflight.storage.file_index import FileIndex
from preflight.storage.locations import Location
from preflight.storage.storage import Storage

# The first that fits wins. The content decides, since files get renamed.
READERS: tuple[Reader[Any], ...] = (
    python_dataset,
    yolo_yaml,
    coco.READER,
    decathlon,
    paddleocr,
    voc,
    labelme,
    kitti,
    dota,
    corner_lines,
    yolo_folder,
    cvat.READER,
    via.READER,
    folder,
    stores,
    manifest,
)


def read_dataset(
    source: object, options: Settings, storage: Storage, probe: Probe = no_probe
) -> Dataset:
    """Read whatever the user named. The result no longer depends on the source."""
    with _opened(source, options, storage) as at:
        return _read(replace(at, probe=probe))


def _read(at: Input) -> Dataset:
    if at.options.files_only and at.folder and (tree := folder.detect(at)):
        return folder.read(tree, at)
    refusals: list[Unread] = []
    readers = iter(READERS)
    first = next(_readings(readers, at, refusals), None)
    if first is None:
        raise PreflightError(
            FilePath(at.name),
            " holds no file with an image's extension.",
            remedy="Give the folder or the zip of the images, or a manifest that lists them.",
        )
    dataset = _with_refusals(first, at, refusals)
    if at.folder and may_be_stale(dataset, at):
        # A loose table of boxes may as well hold a model's detections.
        others = (reader for reader in readers if reader is not folder)
        with suppress(PreflightError):  # The first reading stands, whatever a later one meets.
            for rival in _readings(others, at, refusals):
                if replaces(rival, first, at):
                    return _with_refusals(rival, at, [*refusals, *stale_files(first, at)])
    return dataset


def _readings(
    readers: Iterable[Reader[Any]], at: Input, refusals: list[Unread]
) -> Iterator[Dataset]:
    """What each reader that fits makes of it. In a folder, the refusals are gathered."""
    for reader in readers:
        try:
            match = reader.detect(at)
            if match is not None:
                yield reader.read(match, at)
        except Unread as refusal:
            if at.folder is None:
                raise
            refusals.append(refusal)


def _with_refusals(dataset: Dataset, at: Input, refusals: list[Unread]) -> Dataset:
    """In a folder, say what was seen and not read."""
    if at.folder is None or dataset.folder_prefix != at.folder.prefix:
        return dataset
    dataset = foreign_note(at, dataset).added_to(dataset)
    issues = [*dataset.issues, *(refusal.issue(at.folder) for refusal in refusals)]
    return with_unread_labels(replace(dataset, issues=issues), at.folder, at.files)


@contextmanager
def _opened(source: object, options: Settings, storage: Storage) -> Iterator[Input]:
    if not isinstance(source, str | os.PathLike):
        yield Input("", options, storage, _read, value=source)
        return
    typed = os.fsdecode(source)
    if not typed:
        raise PreflightError("The manifest's path is empty.", remedy="Give a file or a folder.")
    location, here = Location.typed(typed), storage.here()
    at = Input(shorten(typed, 300), options, storage, _read, location.text)
    if is_glob(location.text) or is_folder_store(location.text, here):
        yield at
    elif _is_folder(location, here):
        top = location.text.rstrip("/") or "/"
        yield replace(at, location=top, folder=Folder(FileIndex(top, here)))
    else:
        with open_manifest(at.name, location.text, here) as file:
            yield replace(at, location=file.location, file=file)


def _is_folder(location: Location, storage: Storage) -> bool:
    if location.is_url and suffix_of(location.text):  # This spares a request.
        return False
    return os.path.isdir(location.text) or storage.list_folder(location.text) is not None
