"""An annotation file that the user names."""

import os
import posixpath
from dataclasses import replace

from preflight.infer.paths.known import Known
from preflight.message import Option
from preflight.model.dataset import Dataset
from preflight.model.wording import redact
from preflight.readers.annotated import folder_of_file
from preflight.readers.building import from_table, listing_table
from preflight.readers.file_per_set.dataset import Part, dataset_of_parts, with_parts
from preflight.readers.file_per_set.images import find_images
from preflight.readers.file_per_set.protocol import AnnotationFile, FileFormat
from preflight.readers.protocol import Folder, Input
from preflight.storage.file_index import FileIndex
from preflight.storage.locations import parent
from preflight.storage.system_paths import absolute


def named_dataset(format: FileFormat, file: AnnotationFile, at: Input) -> Dataset:
    home, root = parent(at.location) if at.location else os.getcwd(), at.options.root
    index = folder_of_file(at).index
    # Its own folder's name may say which split it is.
    path = f"{os.path.basename(home)}/{os.path.basename(at.location or at.name)}"
    images = find_images(index, file, "", path, may_rise=not root)
    if images is None:
        return _with_inferred_paths(format, file, at, Folder(index))
    if images and not root:
        index = FileIndex(_plain(index, images), at.here)
    dataset = dataset_of_parts(format, at, Folder(index), [Part(file, images if root else "")])
    return replace(dataset, inferred=dataset.inferred or [Option("root", _as_typed(index.root))])


def _with_inferred_paths(
    format: FileFormat, file: AnnotationFile, at: Input, folder: Folder
) -> Dataset:
    """The search that serves any table may still find the images."""
    part = Part(file, "")
    blanks = [""] * len(file.file_names)
    table = listing_table(at, [file.file_names, blanks, part.splits()], None)
    dataset = from_table(
        format.name, table, at, Known(is_listing=True, has_objects=True, seeks_masks=False)
    )
    if not at.options.annotations:
        samples = replace(dataset.samples, objects=file.objects)
        dataset = replace(dataset, samples=samples, labels_from=at.name)
    return with_parts(format, dataset, at, folder, [part])


def _plain(index: FileIndex, folder: str) -> str:
    location = index.at(folder)
    if index.location.is_url:
        return location
    return absolute(location) if index.location.is_on_disk else posixpath.normpath(location)


def _as_typed(location: str) -> str:
    here = os.path.join(os.getcwd(), "")
    return "." if location == os.getcwd() else redact(location.removeprefix(here))
