"""What the loaders of folders mind in a tree of classes, or in its tables of metadata."""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset
from preflight.model.extensions import starts_like_a_picture
from preflight.model.issues import Issue
from preflight.model.majority import SNIFFED_FILES, spread
from preflight.model.observations import Failure
from preflight.model.usual_loaders import HUGGING_FACE, Habit, LayoutKind
from preflight.model.vocabulary.files import HUGGING_FACE_TABLES, is_misnamed_metadata
from preflight.model.wording import shorten
from preflight.readers.folders.tables import FolderTable
from preflight.readers.habits import Habits, like_others
from preflight.readers.protocol import Folder
from preflight.readers.sample_list import SampleList
from preflight.storage.file_index import FilesByFolder, folder_of
from preflight.storage.previous_outputs import INDEX
from preflight.storage.source import MAX_WHOLE_BYTES

# Hugging Face's own words for splits. It tries the folders' names first, and then the files'.
_SPLIT = r"(?:^|[-._ 0-9/])(?:train|training|validation|valid|dev|val|test|testing|eval|evaluation)"
_IN_FOLDER, _IN_FILE = re.compile(_SPLIT + r"[-._ 0-9/]"), re.compile(_SPLIT + r"[-._ 0-9]")
_HEAD_BYTES = 12
_OUTPUTS_IN_TREE = Message(
    "preflight's outputs lie in the tree of classes, where ImageFolder and Keras take grid.png for "
    "a sample and its folder for a class.",
    remedy=["Move this folder away, and name one outside the tree with ", Option("out"), "."],
)


def of_class_tree(folder: Folder, files: FilesByFolder, rows: SampleList) -> Habits:
    habits = Habits()
    if not folder.index.location.is_on_disk:
        return habits
    labelled = {folder_of(path) for path, name in zip(rows.paths, rows.labels, strict=True) if name}
    classes = sorted(labelled)
    emptied = (top for top, names in files.items() if not names)  # Outputs are not in `files`.
    for top in emptied:
        if os.path.isfile(folder.index.at(top + INDEX)):
            habits.issues += _outputs_in_tree(top, labelled)
    found = {Habit.NO_ENDING: _pictures_without_ending(folder, files, classes)}
    if any(map(HUGGING_FACE.takes_name, rows.paths)):
        like_splits, loaded = _as_hugging_face_splits(files, rows.paths)
        passed_over = set(rows.paths).difference(loaded)
        if not labelled.isdisjoint(map(folder_of, passed_over)):
            found[Habit.SPLIT_IN_NAME] = like_splits[:1]
        found[Habit.OTHER_DEPTH] = _at_other_depths(loaded)
        tops = (top.rstrip("/") for top in classes)
        found[Habit.LINKED_CLASS] = [top for top in tops if os.path.islink(folder.index.at(top))]
    for habit, paths in found.items():
        if paths:
            habits.add(habit, FilePath(shorten(paths[0])), aside=like_others(len(paths) - 1))
    return habits


def with_future_outputs(dataset: Dataset, out: Path) -> Dataset:
    """Warn before the outputs are there, since training may well follow the first check."""
    labels = dataset.samples.labels
    if dataset.samples.layout != LayoutKind.CLASS_FOLDERS or not dataset.loader_folders:
        return dataset
    root, place = Path(os.path.realpath(dataset.root)), Path(os.path.realpath(out))
    if labels is None or place == root or not place.is_relative_to(root):
        return dataset
    labelled = set(map(folder_of, compress(dataset.path_columns[0].paths, labels.codes >= 0)))
    issues = _outputs_in_tree(f"{place.relative_to(root).as_posix()}/", labelled)
    unsaid = [issue for issue in issues if issue not in dataset.issues]
    return replace(dataset, issues=[*dataset.issues, *unsaid])


def _outputs_in_tree(top: str, classes: set[str]) -> list[Issue]:
    trees = tuple({folder_of(each.rstrip("/")) for each in classes})
    issue = Issue("stray-entry", _OUTPUTS_IN_TREE, path=top.rstrip("/"))
    return [issue] if top.startswith(trees) else []


def _pictures_without_ending(folder: Folder, files: FilesByFolder, tops: list[str]) -> list[str]:
    bare = [top + name for top in tops for name in files.get(top, ()) if "." not in name]
    sample = spread(bare, SNIFFED_FILES)
    heads = folder.index.contents(sample, _HEAD_BYTES)
    pictures = [
        path
        for path, head in zip(sample, heads, strict=True)
        if isinstance(head, bytes) and starts_like_a_picture(head)
    ]
    return bare if pictures == sample else pictures


def _as_hugging_face_splits(files: FilesByFolder, images: list[str]) -> tuple[list[str], list[str]]:
    """Return what it takes for splits, and the images that it then loads."""
    tops = [top for top, names in files.items() if names and _IN_FOLDER.search(top)]
    if tops:
        chosen = set(tops)
        return tops, [image for image in images if folder_of(image) in chosen]
    named = [top + name for top, names in files.items() for name in names if _IN_FILE.search(name)]
    chosen = set(named)
    return named, [image for image in images if image in chosen] if named else images


def _at_other_depths(images: list[str]) -> list[str]:
    depths = Counter(image.count("/") for image in images)
    if len(depths) < 2:
        return []
    usual, _ = depths.most_common(1)[0]
    return [image for image in images if image.count("/") != usual]


def of_tables(folder: Folder, tables: Sequence[FolderTable]) -> Habits:
    """Hugging Face's loader infers nothing: neither its table's name, nor the files' folder."""
    habits = Habits()
    first = next(filter(_is_for_hugging_face, tables), None)
    for table in tables:
        name = FilePath(shorten(table.path))
        for habit in _of_table(folder, table, first):
            habits.add(habit, name, table.item)
        image = _misspelled_image(table) if _is_for_hugging_face(table) else ""
        if image:
            example = Message(", as for ", FilePath(shorten(image)))
            habits.add(Habit.OTHER_START, name, table.item, example)
    return habits


def _of_table(folder: Folder, table: FolderTable, first: FolderTable | None) -> Iterator[Habit]:
    name, columns = posixpath.basename(table.path), table.dataset.table.columns
    if name in HUGGING_FACE_TABLES and not any("file_name" in column for column in columns):
        if HUGGING_FACE.takes_name(table.images[0]):
            yield Habit.NO_FILE_NAME
    elif is_misnamed_metadata(name) and "file_name" in columns:
        yield Habit.MISNAMED_TABLE
    elif first and _is_for_hugging_face(table):
        has_other_name = name != posixpath.basename(first.path)
        if has_other_name or set(columns) != set(first.dataset.table.columns):
            yield Habit.UNLIKE_TABLES
        if name.endswith(".jsonl") and _has_mixed_column(folder, table.path):
            yield Habit.MIXED_COLUMN


def _is_for_hugging_face(table: FolderTable) -> bool:
    has_its_name = posixpath.basename(table.path) in HUGGING_FACE_TABLES
    return has_its_name and "file_name" in table.dataset.table.columns


def _misspelled_image(table: FolderTable) -> str:
    """Find an image whose file_name is no path below the table's folder, if there is one."""
    cells = table.dataset.table
    written = cells.column(cells.columns.index("file_name"))
    as_written = posixpath.normpath(folder_of(table.path) + written[0].replace("\\", "/"))
    if written[0] and as_written != table.images[0]:
        return table.images[0]
    pairs = zip(table.images, written, strict=True)
    return next((image for image, cell in pairs if cell.startswith(("../", "/"))), "")


def _has_mixed_column(folder: Folder, path: str) -> bool:
    """Arrow takes whole numbers among decimals, and null anywhere."""
    types: dict[str, type] = {}
    with suppress(Failure, ValueError, RecursionError, AttributeError):
        for line in filter(bytes.strip, folder.index.content(path, MAX_WHOLE_BYTES).splitlines()):
            for key, value in json.loads(line, parse_int=float).items():
                if value is not None and types.setdefault(key, type(value)) is not type(value):
                    return True
    return False
