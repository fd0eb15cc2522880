"""Lists such as train.txt and val_labels.csv, which put a labelled set's images into splits."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence

from preflight.infer.by_name import ImagesByName
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.folders import is_models_output
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.readers.file_lists import as_table, naming_column
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of, stem_of
from preflight.storage.source import MAX_WHOLE_BYTES

_MOST_LISTS = 16
_LARGEST_SETTINGS_BYTES = 1 << 14
_DARKNET_LIST = re.compile(r"^\s*(train|valid)\s*=\s*(.+?)\s*$", re.MULTILINE)


def find_split_lists(
    index: FileIndex, files: FilesByFolder, label_files: Container[str]
) -> dict[str, str]:
    """Each list's split, the nearest first. VOC and KITTI read their ImageSets themselves."""
    declared = _darknet_lists(index, files)
    splits = {
        top + name: declared.get(name) or split_of(stem_of(name))
        for top in sorted(files, key=len)
        if "imagesets/" not in top.lower()
        for name in files[top]
        if name.endswith((".txt", ".csv")) and top + name not in label_files
    }
    paths = [path for path, split in splits.items() if split and not is_models_output(path)]
    return {path: splits[path] for path in paths[:_MOST_LISTS]}


def _darknet_lists(index: FileIndex, files: FilesByFolder) -> dict[str, str]:
    """The split of each list that obj.data names. Its `valid` is often called test.txt."""
    paths = [top + name for top in files for name in files[top] if name.endswith(".data")]
    splits: dict[str, str] = {}
    for content in index.contents(paths[:_MOST_LISTS], _LARGEST_SETTINGS_BYTES):
        text = content.decode("utf-8-sig", "surrogateescape") if isinstance(content, bytes) else ""
        for key, path in _DARKNET_LIST.findall(text):
            splits.setdefault(posixpath.basename(path.replace("\\", "/")), split_of(key))
    return splits


def listed_splits(
    index: FileIndex, lists: Mapping[str, str], images: Sequence[str]
) -> dict[str, list[str]]:
    """The splits of each listed image, also of absent ones. A held-out folder keeps its own."""
    paths = list(lists)
    by_name = ImagesByName(images if paths else ())
    splits: defaultdict[str, list[str]] = defaultdict(list)
    home = None
    for path, content in zip(paths, index.contents(paths, MAX_WHOLE_BYTES), strict=True):
        # Lists in other folders are other folds, or older ones.
        if home not in (None, folder_of(path)) or not isinstance(content, bytes):
            continue
        split = lists[path]
        for image in set(_named_images(path, content, by_name)):
            if split_in_path(folder_of(image)) in ("", "train") and split not in splits[image]:
                splits[image].append(split)
                home = folder_of(path)
    return {image: own for image, own in splits.items() if own}


def _named_images(path: str, content: bytes, images: ImagesByName) -> Iterator[str]:
    table = as_table(path, content)
    column = None if table is None else naming_column(table, path, images)
    if table is None or column is None:
        return
    top, absent = "", []
    for cell in table.column(column):
        named = images.named_by(cell, path)
        # KITTI numbers its test images from 0 again, and val.txt is not about those.
        named = [each for each in named if split_in_path(each) != "test"] or named
        yield from named
        if named:
            top = folder_of(named[0])
        elif names_image(cell):
            absent.append(posixpath.basename(cell.strip().replace("\\", "/")))
    # The lists' own paths often start on another machine.
    yield from (top + name for name in absent)
