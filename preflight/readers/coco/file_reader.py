"""A COCO file that the user names."""

import os
import posixpath
from contextlib import suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.infer.paths.known import Known
from preflight.infer.paths.roots import given_root
from preflight.message import Option
from preflight.model.dataset import Dataset
from preflight.model.wording import redact
from preflight.readers.building import from_table, listing_table
from preflight.readers.coco.coco_file import CocoFile
from preflight.readers.coco.dataset import Part, coco_dataset, with_parts
from preflight.readers.coco.images import find_images
from preflight.readers.manifest_file import starts_as_object
from preflight.readers.protocol import Folder, Input
from preflight.storage.file_index import FileIndex
from preflight.storage.locations import parent
from preflight.storage.system_paths import absolute


def detect(at: Input) -> CocoFile | None:
    file = at.file
    if file is None or file.suffix in (".jsonl", ".ndjson"):
        return None
    if not starts_as_object(file.source.read_at(0, 4096)):
        return None
    coco = CocoFile(file.name, file.latin_text(), at.options.encoding)
    return coco if coco.read() else None


def read(coco: CocoFile, at: Input) -> Dataset:
    home, root = parent(at.location) if at.location else os.getcwd(), at.options.root
    index = FileIndex(home, at.here)
    if root:
        with suppress(PreflightError):  # On a cluster only the workers may see it.
            index = FileIndex(given_root(root, at.here), at.here)
    # Its own folder's name may say which split it is.
    path = f"{os.path.basename(home)}/{os.path.basename(at.location or at.name)}"
    images = find_images(index, coco, "", path, may_rise=not root)
    if images is None:
        return _with_inferred_paths(coco, at, Folder(index))
    if images and not root:
        index = FileIndex(_plain(index, images), at.here)
    dataset = coco_dataset(at, Folder(index), [Part(coco, images if root else "")])
    return replace(dataset, inferred=dataset.inferred or [Option("root", _as_typed(index.root))])


def _with_inferred_paths(coco: CocoFile, at: Input, folder: Folder) -> Dataset:
    """The search that serves any table may still find the images."""
    blanks = [""] * len(coco.file_names)
    table = listing_table(at, [coco.file_names, blanks, blanks], None)
    dataset = from_table("COCO", table, at, Known(is_listing=True, has_objects=True))
    if not at.options.annotations:
        samples = replace(dataset.samples, objects=coco.objects)
        dataset = replace(dataset, samples=samples, labels_from=at.name)
    return with_parts(dataset, at, folder, [Part(coco, "")])


def _plain(index: FileIndex, folder: str) -> str:
    location = index.at(folder)
    if index.location.is_url:
        return location
    return absolute(location) if index.location.is_on_disk else posixpath.normpath(location)


def _as_typed(location: str) -> str:
    here = os.path.join(os.getcwd(), "")
    return "." if location == os.getcwd() else redact(location.removeprefix(here))
