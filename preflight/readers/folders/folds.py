"""Lists such as train1.txt and train2.txt deal the same images out again, which is no leak."""

import re
from collections import defaultdict
from dataclasses import replace

from preflight.message import Message
from preflight.model.wording import quoted_paths
from preflight.readers.folders.tables import FolderTable

_NEARLY_ALL = 0.95


def without_later_folds(tables: list[FolderTable]) -> list[FolderTable]:
    """A fold's tables share the numbers in their paths. Folds have the same splits and images."""
    by_number = defaultdict(list)
    for table in tables:
        numbers = tuple(map(int, re.findall(r"\d{1,9}", table.path)))
        if numbers and table.split:
            by_number[numbers].append(table)
    groups = [by_number[numbers] for numbers in sorted(by_number)]
    groups = [group for group in groups if len(_splits(group)) > 1]
    if len(groups) < 2:
        return tables
    splits, images = _splits(groups[0]), _images(groups[0])
    later = set()
    for group in groups[1:]:
        own = _images(group)
        are_alike = len(own & images) >= _NEARLY_ALL * max(len(own), len(images))
        if are_alike and _splits(group) == splits:
            later.update(group)
    if not later:
        return tables
    first, *others = (table for table in tables if table not in later)
    names = quoted_paths(sorted(table.path for table in later))
    note = Message("Taken for further folds of the same images, and not checked: ", names, ".")
    dataset = replace(first.dataset, notes=[*first.dataset.notes, note])
    return [replace(first, dataset=dataset), *others]


def _splits(tables: list[FolderTable]) -> set[str]:
    return {table.split for table in tables}


def _images(tables: list[FolderTable]) -> set[str]:
    return {image for table in tables for image in table.images}
