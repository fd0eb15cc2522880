"""The lists of stems in ImageSets, which give the splits of Pascal VOC and KITTI."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, NamedTuple

from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.repairs import NO_EDIT
from preflight.model.table import Move
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.vocabulary.words import SPLIT_WORDS
from preflight.readers.annotated import read_lines, write_lines
from preflight.readers.pairing import Pairs
from preflight.readers.protocol import Folder, Unread
from preflight.storage.file_index import FilesByFolder, folder_of, folders_above, without_suffix
from preflight.storage.source import MAX_WHOLE_BYTES

_WITH_PRESENCE = re.compile(r".*\s(?:1|0|-1)")  # As in dog_val.txt, which is no image set.


class ImageSet(NamedTuple):
    path: str
    name: str  # In its cleaned copy's file name.
    lines: list[str]
    rows: list[int]  # Per line.
    is_loose: bool = False  # It has blank lines or a byte-order mark, which are not among these.

    @property
    def cleaned_name(self) -> str:
        return ".".join(filter(None, ("cleaned", re.sub(r"[^\w.-]", "_", self.name), "txt")))


def with_image_sets(
    dataset: Dataset, folder: Folder, sets: list[ImageSet], is_loadable: list[bool]
) -> Dataset:
    return replace(
        dataset,
        writers=[_ImageSets(folder.prefix, sets, is_loadable), *dataset.writers],
        used=[*dataset.used, *(folder.item(each.path) for each in sets if each.path)],
    )


@dataclass(frozen=True)
class _ImageSets(Writer):
    prefix: str
    sets: list[ImageSet]
    is_loadable: list[bool]  # Loaders stop at an image whose label file is absent.

    def outputs(self) -> dict[str, Write]:
        return {each.cleaned_name: partial(self._write, each, False) for each in self.sets}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for each in self.sets:
            path = self.prefix + (each.path or each.cleaned_name)
            yield ExportFile(path, partial(self._write, each, True))

    def _write(self, image_set: ImageSet, is_export: bool, kept: Kept, handle: BinaryIO) -> None:
        # Only an export has the label files that lost an object.
        shortened = () if is_export else kept.dropped_positions
        lines = (
            kept.edits.get(row, NO_EDIT).path(line)
            for line, row in zip(image_set.lines, image_set.rows, strict=True)
            if kept.rows[row] and self.is_loadable[row] and row not in shortened
        )
        write_lines(lines, handle)


def folder_sets(pairs: Pairs, splits: list[str]) -> Iterator[ImageSet]:
    for split in dict.fromkeys(splits):
        rows = [row for row, own in enumerate(splits) if own == split and pairs.labels[row]]
        if rows:
            yield ImageSet("", split, [_listed_name(pairs.images[row]) for row in rows], rows)


def _listed_name(path: str) -> str:
    """The name by which a list knows an image. In a name like 2007.01, the dot is no suffix."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return without_suffix(name) if names_image(name) else name


def read_image_sets(
    folder: Folder, files: FilesByFolder, place: str, pairs: Pairs, splits: list[str]
) -> Iterator[ImageSet]:
    """Read the lists and fill in the splits. A stem with no image gains a row."""
    sets_folder = re.compile(f"(.*/|){place}/", re.IGNORECASE)
    homes = {top: match[1] for top in files if (match := sets_folder.fullmatch(top))}
    rows_below: dict[str, list[int]] = {home: [] for home in homes.values()}
    for row, image in enumerate(pairs.images if homes else ()):
        for home in filter(rows_below.__contains__, folders_above(image)):
            rows_below[home].append(row)
    for top, home in homes.items():
        own = sorted(rows_below[home], key=lambda row: not pairs.labels[row])
        if not own or not pairs.labels[own[0]]:
            continue
        # A line is a stem, or a path below the folder of the images. Labelled images win.
        rows = {_listed_name(pairs.images[row]): row for row in reversed(own)}
        for row in reversed(own):
            rows[without_suffix(pairs.images[row].removeprefix(home).partition("/")[2])] = row
        # KITTI numbers its test images from 0 again, in a folder of their own.
        test_rows = {
            _listed_name(pairs.images[row]): row
            for row in own
            if split_in_path(pairs.images[row]) == "test"
        }
        listed: set[int] = set()
        lists = dict(_lists(folder, top, files[top]))
        has_train_or_val = "train" in lists or "val" in lists
        for name, content in lists.items():
            lines = read_lines(content)
            is_split = name.lower() in SPLIT_WORDS or (name == "trainval" and not has_train_or_val)
            members = []
            for line in lines:
                stem = line if line in rows else _listed_name(line)
                if stem not in rows:
                    rows[stem] = _add_absent_image(pairs, splits, stem, like=own[0])
                row = test_rows.get(stem, rows[stem]) if name == "test" else rows[stem]
                if is_split:
                    row = pairs.put_in_split(splits, row, name, row in listed)
                    listed.add(row)
                members.append(row)
            unique_name = home + name if len(homes) > 1 else name
            yield ImageSet(f"{top}{name}.txt", unique_name, lines, members, _is_loose(content))


def _add_absent_image(pairs: Pairs, splits: list[str], stem: str, like: int) -> int:
    image = pairs.images[like]
    label = f"{folder_of(pairs.labels[like])}{stem}{posixpath.splitext(pairs.labels[like])[1]}"
    pairs.images.append(folder_of(image) + stem + image[image.rfind(".") :])
    pairs.labels.append(label if label in pairs.present else "")
    splits.append("")
    return len(splits) - 1


def _lists(folder: Folder, top: str, files: list[str]) -> Iterator[tuple[str, bytes]]:
    names = [name for name in files if name.endswith(".txt")]
    contents = folder.index.contents([top + name for name in names], MAX_WHOLE_BYTES)
    for name, content in zip(names, contents, strict=True):
        if not isinstance(content, bytes):
            raise Unread(top + name, "It cannot be read. ", content.message)
        if not all(map(_WITH_PRESENCE.fullmatch, read_lines(content))):
            yield name.removesuffix(".txt"), content


def _is_loose(content: bytes) -> bool:
    return content.startswith(codecs.BOM_UTF8) or not all(map(bytes.strip, content.splitlines()))
