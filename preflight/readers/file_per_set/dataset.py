"""A set of one or several files, and their cleaned copies."""

import io
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.table import Move
from preflight.model.vocabulary.splits import split_of
from preflight.readers.annotated import annotated_dataset
from preflight.readers.file_per_set.joining import join_objects
from preflight.readers.file_per_set.protocol import AnnotationFile, FileFormat
from preflight.readers.protocol import Folder, Input
from preflight.readers.table_writer import export_names
from preflight.storage.locations import is_url


@dataclass(frozen=True)
class Part:
    """One file of a set."""

    file: AnnotationFile
    images: str  # The folder that its file names start from.
    path: str = ""  # Its own, in a folder of several.
    split: str = ""
    repeats: dict[str, AnnotationFile] = field(default_factory=dict)  # Such files, by their paths.

    def splits(self) -> list[str]:
        named = {subset: split_of(subset) or self.split for subset in set(self.file.subsets)}
        splits = [named[subset] for subset in self.file.subsets]
        return splits or [self.split] * len(self.file.file_names)

    def image_paths(self) -> list[str]:
        names = self.file.file_names
        return [name if is_url(name) else posixpath.join(self.images, name) for name in names]


def dataset_of_parts(
    format: FileFormat,
    at: Input,
    folder: Folder,
    parts: Sequence[Part],
    test_images: Sequence[str] = (),
) -> Dataset:
    """The test images are in no file, and become the last rows."""
    images = [path for part in parts for path in part.image_paths()]
    splits = [split for part in parts for split in part.splits()]
    objects = join_objects([(part.file.name, part.file.objects) for part in parts])
    if test_images and objects.declared_sizes is not None:
        images += test_images
        splits += ["test"] * len(test_images)
        unstated = np.full((len(test_images), 2), np.nan)
        objects = replace(objects, declared_sizes=np.vstack([objects.declared_sizes, unstated]))
    dataset = annotated_dataset(
        format.name, at, folder, images, splits, objects, labels_from=parts[0].path or at.name
    )
    return with_parts(format, dataset, at, folder, parts)


def with_parts(
    format: FileFormat, dataset: Dataset, at: Input, folder: Folder, parts: Sequence[Part]
) -> Dataset:
    writer = _CleanedFiles(format, folder.prefix, parts, at.location, not at.options.annotations)
    has_other_task = any(part.file.has_other_task for part in parts)
    return replace(
        dataset,
        samples=replace(dataset.samples, needs_objects=not has_other_task, layout=format.layout),
        writers=[writer, *dataset.writers],
        notes=[*dataset.notes, *dict.fromkeys(note for part in parts for note in part.file.notes)],
    )


@dataclass(frozen=True)
class _CleanedFiles(Writer):
    format: FileFormat
    prefix: str
    parts: Sequence[Part]
    location: str | None
    has_own_objects: bool  # Otherwise those that were judged came from --annotations.

    def outputs(self) -> dict[str, Write]:
        files_in_split = Counter(part.split for part in self.parts)
        outputs: dict[str, Write] = {}
        for index, part in enumerate(self.parts):
            if len(self.parts) == 1:
                name = f"cleaned{self.format.suffix}"
            elif part.split and files_in_split[part.split] == 1:
                name = f"cleaned.{part.split}{self.format.suffix}"
            else:
                name = "cleaned." + re.sub(r"[^\w.-]", "_", part.path)
            outputs[name] = partial(self._write, index, part.file)
        return outputs

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        names = export_names(f"cleaned{self.format.suffix}", self.location)
        for index, part in enumerate(self.parts):
            own = dict.fromkeys([part.path] if part.path else names, part.file)
            for path, file in (own | part.repeats).items():
                write = partial(self._write, index, file)
                if any(map(os.path.isabs, part.file.file_names)):
                    write = partial(self._write_moved, write, move)
                yield ExportFile(self.prefix + path, write)

    @cached_property
    def _first_rows(self) -> list[int]:
        return list(accumulate((len(part.file.file_names) for part in self.parts), initial=0))

    @cached_property
    def _first_objects(self) -> list[int]:
        return list(accumulate((len(part.file.objects) for part in self.parts), initial=0))

    def _write(self, index: int, file: AnnotationFile, kept: Kept, handle: BinaryIO) -> None:
        objects = None
        if kept.kept_objects is not None and self.has_own_objects:
            objects = kept.kept_objects[self._first_objects[index] : self._first_objects[index + 1]]
        first, end = self._first_rows[index : index + 2]
        edits = {row - first: kept.edits[row] for row in range(first, end) if row in kept.edits}
        file.write(kept.rows[first:end], objects, edits, handle)

    def _write_moved(self, write: Write, move: Move, kept: Kept, handle: BinaryIO) -> None:
        cleaned = io.BytesIO()
        write(kept, cleaned)
        handle.write(self.format.with_moved_images(cleaned.getvalue(), move))
