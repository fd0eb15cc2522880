"""What the formats with objects share."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

from preflight.errors import PreflightError
from preflight.infer.paths.known import Known
from preflight.infer.paths.roots import given_root
from preflight.infer.paths.templates import normalize_paths
from preflight.model.dataset import Dataset
from preflight.model.objects import Objects
from preflight.readers.building import from_sample_list
from preflight.readers.label_files import LabelFiles
from preflight.readers.other_pictures import other_pictures
from preflight.readers.protocol import Folder, Input
from preflight.readers.sample_list import SampleList
from preflight.storage.file_index import FileIndex
from preflight.storage.locations import parent


def annotated_dataset(
    kind: str,
    at: Input,
    folder: Folder,
    images: Sequence[str],
    splits: Sequence[str],
    objects: Objects | LabelFiles,
    *,
    labels_from: str,
    labels: Sequence[str] = (),
) -> Dataset:
    """A row is one image. Raises Unread if the set is a small part of the input's folder."""
    rows = SampleList(list(images), list(labels or [""] * len(images)), list(splits))
    paths = normalize_paths(rows.paths)
    _add_masks(rows, paths, at)
    others = other_pictures(kind, at, chain(paths, *rows.partners.values()), labels_from)
    label_files = objects if isinstance(objects, LabelFiles) else None
    known = Known(has_objects=True, seeks_masks=False)
    dataset = from_sample_list(kind, at, folder, rows, known, label_files)
    samples = replace(dataset.samples, needs_objects=True)
    if isinstance(objects, Objects) and not at.options.annotations:
        samples = replace(samples, objects=objects)
    labels_from = dataset.labels_from or labels_from
    return others.added_to(replace(dataset, samples=samples, labels_from=labels_from))


def _add_masks(rows: SampleList, paths: list[str], at: Input) -> None:
    """Tools often save masks of class ids beside the outlines that they were drawn from."""
    if set(paths).issuperset(at.pictures):
        return
    for column in at.partners.columns:
        masks = [column.files.get(path, "") for path in paths]
        if column.kind == "mask" and not column.drawback and any(masks):
            rows.add_partner("mask", masks)


def folder_of_file(at: Input) -> Folder:
    """The folder that the paths in a named file start from: the root, or else its own."""
    if at.options.root:
        with suppress(PreflightError):  # On a cluster only the workers may see it.
            return Folder(FileIndex(given_root(at.options.root, at.here), at.here))
    return Folder(FileIndex(parent(at.location) if at.location else os.getcwd(), at.here))


def write_lines(lines: Iterable[str], handle: BinaryIO) -> None:
    handle.writelines(f"{line}\n".encode("utf-8", "surrogateescape") for line in lines)


def read_lines(content: bytes) -> list[str]:
    """The filled lines of a list of files, whose names may be any bytes."""
    text = content.decode("utf-8-sig", "surrogateescape")
    return [line for line in map(str.strip, text.splitlines()) if line]
