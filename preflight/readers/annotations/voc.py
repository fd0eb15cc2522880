"""Pascal VOC: an XML file for each image, and perhaps lists of stems in ImageSets/Main."""

import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from preflight.model.dataset import ExportFile, Move, Writer
from preflight.model.result import Result
from preflight.model.vocabulary import SPLIT_WORDS, names_image
from preflight.readers.annotations.annotated_set import (
    AnnotatedSet,
    Origin,
    read_lines,
    write_lines,
)
from preflight.readers.annotations.folder import Tree, Unread, folder_of, without_suffix
from preflight.readers.annotations.label_files import LabelFiles, dropped_positions, orphans
from preflight.readers.annotations.pairing import Pairs, pair_by_stem, template_flags
from preflight.storage.source import MAX_WHOLE_BYTES

_SETS_FOLDER = re.compile(r"(.*/|)ImageSets/Main/", re.IGNORECASE)
_WITH_PRESENCE = re.compile(r".*\s(?:1|0|-1)")  # As in dog_val.txt, which is no image set.


class _ImageSet(NamedTuple):
    path: str
    name: str  # In its cleaned copy's file name.
    lines: list[str]
    rows: list[int]  # Per line.


class VocSet(AnnotatedSet):
    kind = "Pascal VOC"

    def __init__(self, origin: Origin, pairs: Pairs, tree: Tree) -> None:
        splits = pairs.splits()
        self._sets = list(_image_sets(origin, tree, pairs, splits))
        super().__init__(origin, pairs.images, splits, pairs.classes())
        self._is_labelled = [label in pairs.present for label in pairs.labels]
        self._sets = self._sets or list(_folder_sets(pairs, splits))
        stray = sorted(map(origin.item, pairs.present.difference(pairs.labels)))
        paths = list(map(origin.item, pairs.labels))
        self.annotations = LabelFiles(paths, origin.folder.storage, "VOC", faults=orphans(stray))
        self.flags = template_flags(origin, pairs, splits, ".xml")
        self.labels_path = self.labels_source = pairs.labels_folder()
        self.used = [origin.item(path) for path in pairs.present]
        self.used += [origin.item(each.path) for each in self._sets if each.path]

    def cleaned_outputs(self) -> dict[str, Writer]:
        sets = {_cleaned_name(each): partial(self._write_set, each, False) for each in self._sets}
        return sets | super().cleaned_outputs()

    def export_files(self, result: Result, move: Move) -> Iterator[ExportFile]:
        yield from super().export_files(result, move)
        for each in self._sets:
            path = self.origin.item(each.path or _cleaned_name(each))
            yield ExportFile(path, partial(self._write_set, each, True))

    def _write_set(
        self, image_set: _ImageSet, is_export: bool, result: Result, handle: BinaryIO
    ) -> None:
        """Only an export has the label files that lost an object."""
        shortened = () if is_export else dropped_positions(result)
        kept = (
            line
            for line, row in zip(image_set.lines, image_set.rows, strict=True)
            if result.kept[row] and self._is_labelled[row] and row not in shortened
        )
        write_lines(kept, handle)


def read_voc_folder(origin: Origin, tree: Tree) -> AnnotatedSet | None:
    pairs = pair_by_stem(origin, tree, ".xml", lambda file, _: not file.problem)
    return VocSet(origin, pairs, tree) if pairs else None


def _cleaned_name(image_set: _ImageSet) -> str:
    return ".".join(filter(None, ("cleaned", re.sub(r"[^\w.-]", "_", image_set.name), "txt")))


def _folder_sets(pairs: Pairs, splits: list[str]) -> Iterator[_ImageSet]:
    for split in dict.fromkeys(splits):
        rows = [row for row, own in enumerate(splits) if own == split and pairs.labels[row]]
        if rows:
            yield _ImageSet("", split, [_stem(pairs.images[row]) for row in rows], rows)


def _stem(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2]
    return without_suffix(name) if names_image(name) else name


def _image_sets(origin: Origin, tree: Tree, pairs: Pairs, splits: list[str]) -> Iterator[_ImageSet]:
    """Fills in the splits. A stem with no image, or in a second split, gains a row."""
    tops = {top: match[1] for top in tree if (match := _SETS_FOLDER.fullmatch(top))}
    for top, home in tops.items():
        own = [row for row, image in enumerate(pairs.images) if image.startswith(home)]
        own.sort(key=lambda row: not pairs.labels[row])
        if not own or not pairs.labels[own[0]]:
            continue
        rows = {_stem(pairs.images[row]): row for row in reversed(own)}
        rows |= {
            without_suffix(pairs.images[r][len(home) :].partition("/")[2]): r for r in own[::-1]
        }
        image, label = pairs.images[own[0]], pairs.labels[own[0]]
        listed: set[int] = set()
        lists = dict(_lists(origin, top, tree[top]))
        for name, lines in lists.items():
            is_split = name.lower() in SPLIT_WORDS or (
                name == "trainval" and lists.keys().isdisjoint(("train", "val"))
            )
            members = []
            for line in lines:
                stem = line if line in rows else _stem(line)
                if stem not in rows:
                    rows[stem] = len(splits)
                    pairs.images.append(folder_of(image) + stem + image[image.rfind(".") :])
                    xml = f"{folder_of(label)}{stem}.xml"
                    pairs.labels.append(xml if xml in pairs.present else "")
                    splits.append("")
                row = rows[stem]
                if is_split:
                    row = _put_in_split(pairs, splits, row, name, row in listed)
                    listed.add(row)
                members.append(row)
            yield _ImageSet(f"{top}{name}.txt", home * (len(tops) > 1) + name, lines, members)


def _put_in_split(pairs: Pairs, splits: list[str], row: int, split: str, is_listed: bool) -> int:
    if not is_listed:
        splits[row] = split
        return row
    pairs.images.append(pairs.images[row])
    pairs.labels.append(pairs.labels[row])
    splits.append(split)
    return len(splits) - 1


def _lists(origin: Origin, top: str, files: list[str]) -> Iterator[tuple[str, list[str]]]:
    names = [name for name in files if name.endswith(".txt")]
    contents = origin.folder.contents([top + name for name in names], MAX_WHOLE_BYTES)
    for name, content in zip(names, contents, strict=True):
        if not isinstance(content, bytes):
            raise Unread(f"It cannot be read. {content.message}", top + name)
        lines = read_lines(content)
        if not all(map(_WITH_PRESENCE.fullmatch, lines)):
            yield name.removesuffix(".txt"), lines
