"""A COCO set of one or several files, and their cleaned copies."""

import io
import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.table import Move
from preflight.readers.annotated import annotated_dataset
from preflight.readers.coco.coco_file import CocoFile
from preflight.readers.coco.joining import join_objects
from preflight.readers.protocol import Folder, Input
from preflight.readers.table_writer import export_names
from preflight.storage.locations import is_url


@dataclass(frozen=True)
class Part:
    """One COCO file of a set."""

    file: CocoFile
    images: str  # The folder that its file names start from.
    path: str = ""  # Its own, in a folder of several.
    split: str = ""

    def image_paths(self) -> list[str]:
        names = self.file.file_names
        return [name if is_url(name) else posixpath.join(self.images, name) for name in names]


def coco_dataset(at: Input, folder: Folder, parts: Sequence[Part]) -> Dataset:
    images = [path for part in parts for path in part.image_paths()]
    splits = [part.split for part in parts for _ in part.file.file_names]
    objects = join_objects([(part.file.name, part.file.objects) for part in parts])
    dataset = annotated_dataset(
        "COCO", at, folder, images, splits, objects, labels_from=parts[0].path or at.name
    )
    return with_parts(dataset, at, folder, parts)


def with_parts(dataset: Dataset, at: Input, folder: Folder, parts: Sequence[Part]) -> Dataset:
    writer = _CocoFiles(folder.prefix, parts, at.location, not at.options.annotations)
    has_other_task = any(part.file.has_other_task for part in parts)
    return replace(
        dataset,
        samples=replace(dataset.samples, needs_objects=not has_other_task),
        writers=[writer, *dataset.writers],
        notes=[*dataset.notes, *(note for part in parts for note in part.file.notes)],
    )


@dataclass(frozen=True)
class _CocoFiles(Writer):
    prefix: str
    parts: Sequence[Part]
    location: str | None
    has_own_objects: bool  # Otherwise those that were judged came from --annotations.

    def outputs(self) -> dict[str, Write]:
        files_in_split = Counter(part.split for part in self.parts)
        outputs: dict[str, Write] = {}
        for index, part in enumerate(self.parts):
            if len(self.parts) == 1:
                name = "cleaned.json"
            elif part.split and files_in_split[part.split] == 1:
                name = f"cleaned.{part.split}.json"
            else:
                name = "cleaned." + re.sub(r"[^\w.-]", "_", part.path)
            outputs[name] = partial(self._write, index)
        return outputs

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for index, part in enumerate(self.parts):
            write = partial(self._write, index)
            if any(map(os.path.isabs, part.file.file_names)):
                write = partial(_write_moved, write, move)
            for path in [part.path] if part.path else export_names("cleaned.json", self.location):
                yield ExportFile(self.prefix + path, write)

    def _write(self, index: int, kept: Kept, handle: BinaryIO) -> None:
        files = [part.file for part in self.parts]
        rows = np.split(kept.rows, list(accumulate(len(each.file_names) for each in files)))
        objects = None
        if kept.kept_objects is not None and self.has_own_objects:
            edges = list(accumulate(len(each.objects) for each in files))
            objects = np.split(kept.kept_objects, edges)[index]
        files[index].write(rows[index], objects, handle)


def _write_moved(write: Write, move: Move, kept: Kept, handle: BinaryIO) -> None:
    cleaned = io.BytesIO()
    write(kept, cleaned)
    document = json.loads(cleaned.getvalue())
    for image in document["images"]:
        image["file_name"] = move(image["file_name"])
    handle.write(json.dumps(document).encode())
