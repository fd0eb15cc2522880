"""YOLO: a text file for each image, with or without a data.yaml."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.infer.paths.roots import given_root
from preflight.model.annotations import LabelFile
from preflight.model.dataset import ExportFile, Move, Writer
from preflight.model.issues import Issue
from preflight.model.objects import Fault
from preflight.model.observations import Failure
from preflight.model.result import Result
from preflight.model.samples import Flags
from preflight.model.stores import UNREAD_LABELS
from preflight.model.vocabulary import CLASS_LISTS, SPLIT_WORDS, SPLITS, split_of
from preflight.model.wording import redact, shorten
from preflight.readers.annotations import data_yaml
from preflight.readers.annotations.annotated_set import (
    AnnotatedSet,
    Origin,
    decoded,
    write_lines,
)
from preflight.readers.annotations.data_yaml import DataYaml
from preflight.readers.annotations.folder import (
    Folder,
    Tree,
    Unread,
    as_prefix,
    folder_of,
    without_suffix,
)
from preflight.readers.annotations.label_files import LabelFiles, dropped_positions, orphans
from preflight.readers.annotations.pairing import Pairs, pair_by_stem, template_flags
from preflight.readers.annotations.yolo_objects import NO_KEYPOINTS
from preflight.readers.annotations.yolo_splits import Splits, label_folder
from preflight.readers.manifest_file import YAML_SUFFIXES, ManifestFile
from preflight.storage.locations import join, parent
from preflight.storage.system_paths import absolute

_NOT_LABELS = {*CLASS_LISTS, *(f"{n}.txt" for n in (*SPLIT_WORDS, "trainval", "license", "labels"))}
_ENDINGS = tuple(
    f".{ending}"
    for ending in "avif bmp heic heif jp2 jpeg jpg mpo png tif tiff webp".split()  # noqa: SIM905
)
_MOST_YAMLS = 30
_NO_VAL = (
    "There is no validation split, so cleaned.yaml has no val, which Ultralytics requires. Move "
    "about a fifth of the lines of cleaned.train.txt to val.txt, and add 'val: val.txt'."
)


class YoloSet(AnnotatedSet):
    kind = "YOLO"

    def __init__(
        self, origin: Origin, pairs: Pairs, splits: list[str], data: DataYaml, faults: list[Fault]
    ) -> None:
        super().__init__(origin, pairs.images, splits)
        self._data = data
        self.flags = template_flags(origin, pairs, splits, ".txt")
        has_labels = any(pairs.labels)
        self._lists: dict[str, list[int]] = {}
        kinds = {split: split_of(split) for split in set(splits)}
        # Beside a training split, images in no split may be held out on purpose.
        unnamed = "other" if "train" in kinds.values() else "train"
        self.labels_path = self.labels_source = pairs.labels_folder()
        self.used = [origin.item(path) for path in pairs.present]
        for row, split in enumerate(splits):
            own = kinds[split] or unnamed
            if own == "test" or pairs.labels[row] or not has_labels:
                self._lists.setdefault(own, []).append(row)
        stray = filter(_may_be_label, sorted(pairs.present.difference(pairs.labels)))
        self.annotations = LabelFiles(
            list(map(origin.item, pairs.labels)),
            origin.folder.storage,
            "YOLO",
            None if data.names is None else {str(n): name for n, name in enumerate(data.names)},
            data.keypoints,
            [*faults, *_unread_endings(pairs.images), *orphans(list(map(origin.item, stray)))],
        )

    def cleaned_outputs(self) -> dict[str, Writer]:
        return self._manifests(is_export=False) | super().cleaned_outputs()

    def notices(self, kept: Flags) -> Iterator[str]:
        filled = self._filled_lists(kept)
        if "train" not in filled:
            yield "No training image is left, so cleaned.yaml has no train."
        elif "val" not in filled:
            yield _NO_VAL
        if "other" in filled:
            yield (
                "Images in no split are listed in cleaned.other.txt, which cleaned.yaml leaves out."
            )

    def _filled_lists(self, kept: Flags) -> list[str]:
        return [name for name, rows in self._lists.items() if kept[rows].any()]

    def export_files(self, result: Result, move: Move) -> Iterator[ExportFile]:
        yield from super().export_files(result, move)
        yield ExportFile(self.origin.item("data.yaml"), self._write_yaml)
        for name, write in self._manifests(is_export=True).items():
            yield ExportFile(self.origin.item(name), write)

    def _manifests(self, is_export: bool) -> dict[str, Writer]:
        lists = {
            f"cleaned.{split}.txt": partial(self._write_list, rows, is_export)
            for split, rows in self._lists.items()
        }
        return {"cleaned.yaml": self._write_yaml, **lists}

    def _write_list(
        self, rows: list[int], is_export: bool, result: Result, handle: BinaryIO
    ) -> None:
        """Only an export has the label files that lost an object."""
        shortened = () if is_export else dropped_positions(result)
        images = (self.images[row] for row in rows if result.kept[row] and row not in shortened)
        if is_export:
            write_lines((f"./{image}" for image in images), handle)
        else:
            write_lines((redact(join(result.root, self.origin.item(i))) for i in images), handle)

    def _write_yaml(self, result: Result, handle: BinaryIO) -> None:
        import yaml

        filled = self._filled_lists(result.kept)
        lists = {split: f"cleaned.{split}.txt" for split in SPLITS if split in filled}
        names = self._data.names or _numbered_classes(result)
        document = {**lists, "names": dict(enumerate(names)), **self._data.passed_on}
        objects = result.samples.objects
        if objects is not None and objects.conventions.keypoints != NO_KEYPOINTS:
            document.setdefault("kpt_shape", list(objects.conventions.keypoints))
        handle.write(
            yaml.safe_dump(document, sort_keys=False, allow_unicode=True, encoding="utf-8")
        )


def read_data_yaml(file: ManifestFile) -> AnnotatedSet | None:
    content = file.source.read_at(0, data_yaml.LARGEST_BYTES)
    data = data_yaml.parse_data_yaml(file.name, content, file.encoding)
    if file.named.root:
        data.path = ""
    home = parent(file.location) if file.location else os.getcwd()
    top = given_root(file.named.root, file.storage) if file.named.root else home
    origin = Origin(file.name, file.location, Folder(top, file.storage))
    return _from_yaml(origin, file.name, "", data, may_move=not file.named.root)


def read_yaml_folder(origin: Origin, tree: Tree) -> AnnotatedSet | None:
    paths = [top + n for top, files in tree.items() for n in files if n.endswith(YAML_SUFFIXES)]
    paths.sort(key=lambda path: (path.count("/"), not path.endswith("data.yaml")))
    del paths[_MOST_YAMLS:]
    contents = list(origin.folder.contents(paths, data_yaml.LARGEST_BYTES))
    refusals = []
    for path, content in zip(paths, contents, strict=True):
        if isinstance(content, bytes) and data_yaml.looks_like_data_yaml(content):
            try:
                data = data_yaml.parse_data_yaml(shorten(path), content, origin.encoding)
                dataset = _from_yaml(origin, shorten(path), folder_of(path), data, may_move=False)
            except PreflightError as refusal:
                refusals.append(Unread(str(refusal), path))
                continue
            dataset.labels_path = path
            dataset.labels_source += f" and {path}"
            dataset.used.append(origin.item(path))
            return dataset
    if refusals:
        raise refusals[0]
    return None


def read_yolo_folder(origin: Origin, tree: Tree) -> AnnotatedSet | None:
    if not (pairs := pair_by_stem(origin, tree, ".txt", _is_yolo)):
        return None
    homes = {
        folder_of(i): folder_of(own)
        for i, own in zip(pairs.images, pairs.labels, strict=True)
        if own
    }
    faults = [
        Fault(
            "annotation-risk",
            f"Ultralytics looks for the labels of {shorten(top or '.')} in "
            f"{shorten(usual or '.')}, but they are in {shorten(home or '.')}. "
            "Move them, or it learns only background.",
        )
        for top, home in homes.items()
        if (usual := label_folder(origin.folder, top)) != home
    ]
    data = DataYaml(names=_listed_classes(origin, tree, set(homes.values())))
    return YoloSet(origin, pairs, pairs.splits(), data, faults[:1])


def _from_yaml(origin: Origin, name: str, home: str, data: DataYaml, may_move: bool) -> YoloSet:
    folder = origin.folder
    found = Splits(name, folder, home, data, stays_home=not may_move)
    if not found.images:
        causes = "".join(f"\n  {fault.message}" for fault in found.faults[:6])
        raise PreflightError(f"{name} leads to no image.{causes}")
    home_of = cache(partial(label_folder, folder))
    labels = [
        f"{home_of(folder_of(image))}{without_suffix(image.rpartition('/')[2])}.txt"
        for image in found.images
    ]
    trees = (folder.tree(home_of(top)) for top in set(found.whole_folders))
    present = {top + n for tree in trees for top in tree for n in tree[top] if n.endswith(".txt")}
    if folder.listing(found.base + "masks"):  # Ultralytics' default, which it seeks beside path.
        data.passed_on.setdefault("masks_dir", "masks")
    has_maps = "masks_dir" in data.passed_on or data.names == ["depth"]
    # The answers to a test set are often withheld, and masks or depth maps need no label files.
    tests = [row for row, split in enumerate(found.splits) if split == "test"]
    for rows in (tests, range(len(labels) * has_maps)):
        if not any(
            folder.listing(top) for top in {folder_of(labels[r]) for r in rows if labels[r]}
        ):
            for row in rows:
                labels[row] = ""
    pairs = Pairs(found.images, labels, present)
    if may_move and folder.is_local:
        origin, pairs = _at_common_root(origin, pairs)
    data.keypoints = data.keypoints or NO_KEYPOINTS
    faults = [*(Fault("bad-annotation", problem) for problem in data.problems), *found.faults]
    dataset = YoloSet(origin, pairs, found.splits, data, faults)
    dataset.loader_folders = list(map(folder.at, found.whole_folders))
    dataset.used += [
        origin.item(path) if origin.folder == folder else folder.at(path) for path in found.lists
    ]
    if has_maps and not any(labels):
        dataset.expects_masks = Issue(
            UNREAD_LABELS,
            f"{name} is for masks or depth maps, which were neither checked nor exported. "
            "Name them with --mask or --target.",
            str(data.passed_on.get("masks_dir", name)),
        )
    if origin.folder != folder:
        dataset.notes.append(f"The splits lie in {shorten(origin.root, 300)}.")
    return dataset


def _at_common_root(origin: Origin, pairs: Pairs) -> tuple[Origin, Pairs]:
    """Where the files lie outside the YAML file's folder, paths start from the one above them."""
    folder = origin.folder
    tops = set(map(folder_of, filter(None, (*pairs.images, *pairs.labels, *pairs.present))))
    whole = {top: as_prefix(absolute(folder.at(top)).replace(os.sep, "/")) for top in tops}
    real = [top for top in tops if folder.listing(top)]
    if not any(os.path.isabs(top) or top.startswith("../") for top in real):
        return origin, pairs
    root = folder_of(os.path.commonprefix([whole[top] for top in real]))  # noqa: RUF071
    if not root:  # On several drives.
        return origin, pairs

    def move(path: str) -> str:
        return path and whole[folder_of(path)].removeprefix(root) + path.rpartition("/")[2]

    moved = Pairs(
        list(map(move, pairs.images)), list(map(move, pairs.labels)), set(map(move, pairs.present))
    )
    return replace(origin, folder=Folder(root.rstrip("/") or "/", folder.storage)), moved


def _unread_endings(images: list[str]) -> Iterator[Fault]:
    message = "Ultralytics passes over a file with this ending without a word. Convert it."
    rows = (row for row, image in enumerate(images) if not image.lower().endswith(_ENDINGS))
    return (Fault("annotation-risk", message, row) for row in rows)


def _is_yolo(file: LabelFile, is_beside: bool) -> bool:
    """Pixels are taken for a mistake only in a folder of labels."""
    return any(
        label.name.isdecimal()
        and len(label.values) >= 4
        and (max(label.values[:4]) < 2 or (not is_beside and len(label.values) == 4))
        for label in file.labels
    )


def _may_be_label(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name not in _NOT_LABELS and not name.startswith(("readme", "cleaned."))


def _listed_classes(origin: Origin, tree: Tree, homes: set[str]) -> list[str] | None:
    """Labelling tools leave a list in each folder, and the longest is the latest."""
    tops = [top for top in tree if any(home.startswith(top) for home in homes)][:_MOST_YAMLS]
    lists = []
    for path in (top + name for top in tops for name in CLASS_LISTS if name in tree[top]):
        with suppress(Failure):
            content = origin.folder.content(path, data_yaml.LARGEST_BYTES)
            lines = decoded(shorten(path), content, origin.encoding).splitlines()
            lists.append(list(filter(None, map(str.strip, lines))))
    return max(lists, key=len, default=None) or None


def _numbered_classes(result: Result) -> list[str]:
    objects = result.samples.objects
    assert objects is not None
    codes = np.unique(objects.classes[result.kept_objects])
    written = (objects.written_classes[code] for code in codes if code >= 0)
    last = max((int(text) for text in written if text.isdecimal() and len(text) < 6), default=0)
    return list(map(str, range(last + 1)))
