"""A YOLO set whose splits a data.yaml names. The user gives that file, or a folder with it."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.infer.paths.roots import given_root
from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset
from preflight.model.issues import BAD_ANNOTATION, UNREAD_LABELS, Issue
from preflight.model.wording import common_start, shorten
from preflight.readers.dota import has_only_dota_folders
from preflight.readers.pairing import Pairs
from preflight.readers.protocol import Folder, Input, Unread
from preflight.readers.yolo import data_yaml
from preflight.readers.yolo.data_yaml import DataYaml
from preflight.readers.yolo.dataset import yolo_dataset
from preflight.readers.yolo.splits import Splits, label_folder
from preflight.readers.yolo_objects import NO_KEYPOINTS
from preflight.storage.file_index import FileIndex, as_prefix, folder_of, without_suffix
from preflight.storage.locations import parent
from preflight.storage.system_paths import absolute

_SUFFIXES = (".yaml", ".yml")
_MOST_YAMLS = 30
_DOWNLOAD = re.compile(rb"^download:", re.MULTILINE)
_CAUSES_SHOWN = 6


class Match(NamedTuple):
    path: str  # From the folder. Empty where it is the file that the user named.
    folder: Folder
    data: DataYaml
    splits: Splits


def detect(at: Input) -> Match | None:
    if at.file and at.file.suffix in _SUFFIXES:
        content = at.file.source.read_at(0, data_yaml.LARGEST_BYTES)
        data = data_yaml.parse_data_yaml(at.name, content, at.options.encoding)
        top = parent(at.location) if at.location else os.getcwd()
        if at.options.root:
            top, data.path = given_root(at.options.root, at.here), ""
        return _match(at, "", Folder(FileIndex(top, at.here)), data)
    if has_only_dota_folders(at.files):
        return None
    refusals = []
    for path, content in yaml_files(at):
        assert at.folder is not None
        try:
            data = data_yaml.parse_data_yaml(shorten(path), content, at.options.encoding)
            return _match(at, path, at.folder, data)
        except PreflightError as refusal:
            refusals.append(Unread(path, refusal.message))
    if refusals:
        raise refusals[0]
    return None


def yaml_files(at: Input) -> Iterator[tuple[str, bytes]]:
    """Those in the input's folder that look like a data.yaml, the likeliest first."""
    paths = [top + n for top, names in at.files.items() for n in names if n.endswith(_SUFFIXES)]
    paths.sort(key=lambda path: (path.count("/"), not path.endswith("data.yaml")))
    del paths[_MOST_YAMLS:]
    if at.folder and paths:
        contents = list(at.folder.index.contents(paths, data_yaml.LARGEST_BYTES))
        found = [
            (path, content)
            for path, content in zip(paths, contents, strict=True)
            if isinstance(content, bytes) and data_yaml.looks_like_data_yaml(content)
        ]
        # YOLO's own data/ folder has one for each public set, which says how to download it.
        yield from sorted(found, key=lambda each: _DOWNLOAD.search(each[1]) is not None)


def _match(at: Input, path: str, folder: Folder, data: DataYaml) -> Match:
    name = shorten(path) if path else at.name
    splits = Splits(name, folder.index, folder_of(path), data, stays_home=not _may_move(at))
    if not splits.images:
        causes = [part for issue in splits.issues[:_CAUSES_SHOWN] for part in (" ", issue.message)]
        elsewhere = Message("Correct its paths, or give their folder as ", Option("root"), ".")
        remedy = elsewhere if data.path else ""
        raise PreflightError(FilePath(name), " leads to no image.", *causes, remedy=remedy)
    return Match(path, folder, data, splits)


def _may_move(at: Input) -> bool:
    """A user who names a folder, or a root, means the files in it."""
    return at.folder is None and not at.options.root


def read(match: Match, at: Input) -> Dataset:
    path, folder, data, found = match
    index = folder.index
    if index.listing(found.base + "masks"):  # Ultralytics' default, which it seeks beside path.
        data.passed_on.setdefault("masks_dir", "masks")
    has_maps = "masks_dir" in data.passed_on or data.names == ["depth"]
    pairs = _pairs(index, found, has_maps)
    if _may_move(at) and index.location.is_on_disk:
        folder, pairs = _at_common_root(folder, pairs)
    data.keypoints = data.keypoints or NO_KEYPOINTS
    issues = [*(Issue(BAD_ANNOTATION, problem) for problem in data.problems), *found.issues]
    dataset = yolo_dataset(
        at, folder, pairs, found.splits, data, issues, path or pairs.labels_folder()
    )

    has_moved = folder is not match.folder
    lists = [index.at(each) if has_moved else folder.item(each) for each in found.lists]
    dataset = replace(
        dataset,
        used=[*dataset.used, *lists, *([folder.item(path)] if path else [])],
        loader_folders=list(map(index.at, found.whole_folders)),
    )
    if has_moved:
        note = Message("The splits lie in ", FilePath(shorten(folder.root, 300)), ".")
        dataset = replace(dataset, notes=[*dataset.notes, note])
    return _with_maps(dataset, data) if has_maps and not any(pairs.labels) else dataset


def _pairs(index: FileIndex, found: Splits, has_maps: bool) -> Pairs:
    home_of = cache(partial(label_folder, index))
    labels = [
        f"{home_of(folder_of(image))}{without_suffix(image.rpartition('/')[2])}.txt"
        for image in found.images
    ]
    present: set[str] = set()
    for whole in set(found.whole_folders):
        for top, names in index.files(home_of(whole)).items():
            present.update(top + name for name in names if name.endswith(".txt"))
    # The answers to a test set are often withheld, and masks or depth maps need no label files.
    tests = [row for row, split in enumerate(found.splits) if split == "test"]
    for rows in [tests, range(len(labels))] if has_maps else [tests]:
        homes = {folder_of(labels[row]) for row in rows if labels[row]}
        if not any(map(index.listing, homes)):
            for row in rows:
                labels[row] = ""
    return Pairs(found.images, labels, present)


def _with_maps(dataset: Dataset, data: DataYaml) -> Dataset:
    """For a set that is labelled with masks or depth maps, and not with objects."""
    issues = list(dataset.issues)
    if len(dataset.path_columns) == 1:
        message = Message(
            "The set is for masks or depth maps, which were neither checked nor exported.",
            remedy=["Name them with ", Option("mask"), " or ", Option("target"), "."],
        )
        issues.append(Issue(UNREAD_LABELS, message, path=str(data.passed_on.get("masks_dir", "."))))
    return replace(dataset, issues=issues, samples=replace(dataset.samples, needs_objects=False))


def _at_common_root(folder: Folder, pairs: Pairs) -> tuple[Folder, Pairs]:
    """Where the files lie outside the YAML file's folder, paths start from the one above them."""
    index = folder.index
    tops = set(map(folder_of, filter(None, (*pairs.images, *pairs.labels, *pairs.present))))
    whole = {top: as_prefix(absolute(index.at(top)).replace(os.sep, "/")) for top in tops}
    real = [top for top in tops if index.listing(top)]
    if not any(os.path.isabs(top) or top.startswith("../") for top in real):
        return folder, pairs
    root = folder_of(common_start([whole[top] for top in real]))
    if not root:  # On several drives.
        return folder, pairs

    def move(path: str) -> str:
        return path and whole[folder_of(path)].removeprefix(root) + path.rpartition("/")[2]

    moved = Pairs(
        list(map(move, pairs.images)), list(map(move, pairs.labels)), set(map(move, pairs.present))
    )
    return Folder(FileIndex(root.rstrip("/") or "/", index.storage)), moved
