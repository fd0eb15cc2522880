"""Files beside the images that no reader took: captions, label files, tables and class lists."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from preflight.errors import PreflightError
from preflight.model.dataset import Dataset
from preflight.model.issues import Issue
from preflight.model.stores import UNREAD_LABELS
from preflight.model.vocabulary import (
    CLASS_LISTS,
    case_of,
    id_likelihood,
    is_mask_folder,
    names_image,
    split_extension,
    split_in_path,
)
from preflight.model.wording import counted, shorten
from preflight.readers.annotations.folder import Folder, Tree, folder_of
from preflight.readers.tables.delimited import read_delimited
from preflight.readers.tables.jsonlines import JsonLinesTable
from preflight.readers.tables.text_file import TextFile

_DESCRIPTIONS = frozenset(["dataset.json", *CLASS_LISTS])
_LIST_SUFFIX = re.compile(r"\.(csv|tsv|txt|lst|list|xml|ndjson|json\w?)")
_LABEL_SUFFIX = re.compile(
    r"\.(txt|json|geojson|xml|csv|tsv|ya?ml|mat|npy|pkl|pts|roi|nrrd|captions?|tags|cat)"
)
_NO_DATA = re.compile(r"readme|licen[cs]e|requirements|cleaned\.|reviewed", re.IGNORECASE)
_HAS_NO_LABELS = re.compile(r"submission", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"""[",;|<>\t\r\n]|(?<=\.\w{3}) |(?<=\.\w{4}) """)
_MOST_LISTS = 200
_HEAD_BYTES = 1 << 16


class ImagesByName:
    """Finds the images that another file's name, or a cell, refers to."""

    def __init__(self, images: Iterable[str]) -> None:
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        self._by_place: dict[str, dict[str, list[str]]] = {}
        for image in images:
            case = case_of(image)
            self._by_stem[split_extension(posixpath.basename(case))[0]].append(image)

    def find(self, stem: str, folder: str) -> list[str]:
        """Where several images have this stem, those whose folder is most like this one."""
        images = self._by_stem.get(stem, [])
        if len(images) < 2:
            return images
        if stem not in self._by_place:
            self._by_place[stem] = defaultdict(list)
            for image in images:
                for place in _places(folder_of(image)):
                    self._by_place[stem][place].append(image)
        by_place = self._by_place[stem]
        return next((by_place[place] for place in _places(folder) if place in by_place), images)

    def named_by(self, cell: str, listed_in: str) -> list[str]:
        """The images that a cell of a list names, by a path, a file name or a bare id."""
        path = cell.strip().replace("\\", "/").removeprefix("./")
        stem = split_extension(posixpath.basename(path))[0]
        # A list such as train.csv says by its own name which split it is about.
        folder = folder_of(listed_in) + folder_of(path) if "/" in path else listed_in + "/"
        return self.find(stem, folder)


def _places(folder: str) -> list[str]:
    """What two folders may have in common, the most telling first."""
    split, name = split_in_path(folder), posixpath.basename(folder.rstrip("/"))
    places = [f"folder {folder}", f"split and name {split}/{name}", f"name {name}"]
    return [*places, f"split {split}"] if split else places


@dataclass
class Companions:
    """Paths start from the folder."""

    images: ImagesByName
    sidecars: dict[str, list[str]] = field(default_factory=dict)  # The images that each is for.
    lists: list[str] = field(default_factory=list)  # Each names many images.
    descriptions: list[str] = field(default_factory=list)  # They hold for the whole set.


def find_companions(
    folder: Folder, tree: Tree, images: Collection[str], used: Container[str]
) -> Companions:
    unused = [top + name for top, names in tree.items() for name in names if top + name not in used]
    found = Companions(ImagesByName(images if unused else ()))
    texts = []
    for path in unused:
        top, name = folder_of(path), posixpath.basename(path)
        stem, suffix = split_extension(name) if names_image(name) else posixpath.splitext(name)
        if names_image(name) and not any(map(is_mask_folder, top.split("/"))):
            continue
        if owners := found.images.find(stem, top):
            found.sidecars[path] = owners
        elif _LIST_SUFFIX.fullmatch(suffix.lower()) and not _NO_DATA.match(name):
            texts.append(path)
        if name in _DESCRIPTIONS:
            found.descriptions.append(path)
    del texts[_MOST_LISTS:]
    for path, head in zip(texts, folder.contents(texts, _HEAD_BYTES), strict=True):
        if isinstance(head, bytes) and _lists_images(path, head, found.images):
            found.lists.append(path)
    found.descriptions = [path for path in found.descriptions if path not in found.lists]
    return found


def _lists_images(path: str, head: bytes, images: ImagesByName) -> bool:
    if any(images.named_by(name, path) for name in file_names_in(head)):
        return True
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n") + 1]
    table = as_table(path, head)
    return table is not None and naming_column(table, path, images) is not None


def file_names_in(content: bytes) -> Iterator[str]:
    return filter(names_image, _BETWEEN_NAMES.split(content.decode("utf-8", "surrogateescape")))


def as_table(path: str, content: bytes) -> Dataset | None:
    if not content.strip() or path.lower().endswith((".xml", ".json")):
        return None
    try:
        text = TextFile(path, content, None)
        if content.lstrip().startswith(b"{"):
            return JsonLinesTable(text, None, ".jsonl")
        return read_delimited(text, None, ".csv")
    except PreflightError:
        return None


def naming_column(table: Dataset, path: str, images: ImagesByName) -> int | None:
    """The column that names the most images, if it does so in over half of the first rows."""
    rows = list(table.cells(np.arange(min(len(table), 1000))))
    best, most = None, 0
    for index, name in islice(enumerate(table.columns), 50):
        cells = [row[index] for row in rows if images.named_by(row[index], path)]
        # Epochs, counts and classes are small numbers too.
        may_be_ids = id_likelihood(name) >= 2 or len(table.columns) == 1
        is_chance = not may_be_ids and all(cell.strip().isdigit() for cell in cells)
        if 2 * len(cells) > len(rows) and len(set(cells)) > most and not is_chance:
            best, most = index, len(set(cells))
    return best


def unread_labels(found: Companions, prefix: str) -> Iterator[Issue]:
    """One issue for each list, and one for each folder of label files. Items start with prefix."""
    for path in found.lists:
        if _HAS_NO_LABELS.search(posixpath.basename(path)):
            continue
        message = "It lists these images, and was not read."
        if not path.lower().endswith((".xml", ".json")):
            message += " Check it as the manifest, in a run of its own."
        yield Issue(UNREAD_LABELS, message, prefix + path)
    by_folder = defaultdict(list)
    for path in found.sidecars:
        if names_image(path) or _LABEL_SUFFIX.fullmatch(posixpath.splitext(path)[1].lower()):
            by_folder[folder_of(path)].append(path)
    for top, paths in by_folder.items():
        first = shorten(posixpath.basename(paths[0]))
        message = (
            f"{counted(len(paths), 'file has', 'files have')} the name of an image, as {first} "
            "does, and nothing read that."
        )
        if names_image(first):
            message += " Name masks with --mask."
        elif first.lower().endswith((".txt", ".xml")):
            message += " Name YOLO or Pascal VOC files with --annotations."
        yield Issue(UNREAD_LABELS, message, prefix + (top.rstrip("/") or "."))
