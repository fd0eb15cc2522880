"""What the manifest's other columns mean: label, split, group, declared size, boxes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from unicodedata import normalize

import numpy as np

from preflight.infer.box_names import plain_name
from preflight.infer.label_cells import split_labels
from preflight.infer.label_columns import (
    are_classes,
    find_flag_columns,
    is_one_hot,
    named_flag_columns,
    read_flags,
)
from preflight.infer.object_columns import (
    ObjectColumns,
    find_object_columns,
    has_other_coordinates,
    unread_columns,
)
from preflight.infer.paths.known import Known
from preflight.infer.table_objects import read_objects
from preflight.model.issues import Issue
from preflight.model.objects import Floats
from preflight.model.samples import Categories, Indices, ObjectCells, Samples
from preflight.model.settings import Settings
from preflight.model.table import Table
from preflight.model.vocabulary.splits import may_name_split

_LABELS = (
    *("label", "labels", "class", "classes", "classname", "classid", "classlabel", "labelname"),
    *("labelid", "category", "categoryid", "categoryname", "target", "breed", "species"),
    *("diagnosis", "grade", "y", "cls"),
)
_LABEL_ENDINGS = ("label", "labels", "class", "grade")
_SPLITS = (
    *("split", "splits", "fold", "kfold", "foldid", "cvfold", "partition", "datasplit"),
    *("isvalid", "isval", "istest", "istrain", "istraining"),
)
# These names mean other things too, so their values must look like splits.
_PERHAPS_SPLITS = ("set", "subset", "dataset", "phase", "stage", "usage", "mode")
_X = re.compile(r"(?<![a-z])x(?![a-z])", re.IGNORECASE)
_ROW_NUMBERS = re.compile(r"\s*|Unnamed: 0")  # As pandas writes its index.
_NO_GROUP = ("nan", "-1", "-1.0")
_FEW = 50
_OBJECT_LABELS = ("celltype", "objecttype", "objectname", "object", "type", "name", "tag")


def read_columns(
    table: Table, settings: Settings, path_columns: frozenset[int], known: Known
) -> tuple[Samples, list[Issue]]:
    """The samples still lack their roles."""
    names_objects = settings.boxes or settings.box_format or settings.rle or settings.rle_format
    found, issues = ObjectColumns(), []
    if names_objects or not known.is_listing:
        found = find_object_columns(table, settings, path_columns)
    has_objects = bool(found.boxes) or found.runs is not None
    if not has_objects and not known.is_listing:
        issues = list(unread_columns(table, path_columns))
    by_name: dict[str, int] = {}
    for index, name in enumerate(table.columns):
        if index not in (*found.boxes, found.runs):
            by_name.setdefault(plain_name(name), index)

    splits = _read_splits(table, settings.split, by_name)
    groups = read_groups(table, settings.group)
    size_columns = _size_columns(by_name)
    labels: Categories | None
    label_issues: list[Issue] = []
    if settings.label:
        labels, label_issues = _stated_labels(table, settings.label)
    elif found.label is not None:
        labels = categories(table, found.label)
    elif known.is_listing:
        labels = _filled(categories(table, by_name["label"]))
    else:
        labels = _labels_by_name(table, by_name, path_columns, bool(found.boxes), known)
        if not (has_objects or issues or known.has_objects or known.templates):
            taken = {*path_columns, *(size_columns or ())}
            taken.update(table.columns.index(each.column) for each in (splits, groups) if each)
            labels, label_issues = _labels_by_values(table, taken, labels)
    if labels and known.is_listing:
        labels = replace(labels, are_folders=True)
    elif labels and not labels.are_flags:
        parts = split_labels(labels.names, settings.classes or (), has_objects)
        labels = replace(labels, parts=parts)

    sizes = declared_sizes(table, size_columns) if size_columns else None
    objects = None
    if has_objects and not known.has_objects and not settings.annotations:
        objects = replace(read_objects(table, found, labels, settings), declared_sizes=sizes)
    explained = [table.columns.index(labels.column)] if labels and not labels.are_flags else []
    samples = Samples(
        roles=(),
        checked=np.ones(len(table), bool),
        path_columns=path_columns,
        labels=labels,
        splits=splits,
        groups=groups,
        declared_sizes=sizes,
        size_columns=size_columns,
        has_other_coordinates=has_other_coordinates(table, found, {*path_columns, *explained}),
        object_columns=None if objects is None else ObjectCells(found.boxes, found.runs),
        objects=objects,
    )
    return samples, [*issues, *label_issues]


def _stated_labels(table: Table, typed: str) -> tuple[Categories, list[Issue]]:
    if columns := named_flag_columns(table, typed):
        return read_flags(table, columns)
    return categories(table, table.find_column(typed)), []


def _labels_by_values(
    table: Table, taken: Collection[int], named: Categories | None
) -> tuple[Categories | None, list[Issue]]:
    """`named` is a column with a label's name. It wins, unless it is one of one-hot columns."""
    columns = [i for i, name in enumerate(table.columns) if not _ROW_NUMBERS.fullmatch(name)]
    free = [index for index in columns if index not in taken]
    may_be_flag = named is None or len(named.names) <= 2
    flags = find_flag_columns(table, free) if may_be_flag else ()
    if flags and (named is None or table.columns.index(named.column) in flags):
        labels, issues = read_flags(table, flags)
        if is_one_hot(labels) or (named is None and any(labels.parts or ())):
            return labels, issues
    if named is None and len(columns) == 2 and len(free) == 1:
        other = categories(table, free[0])
        return (other if are_classes(other) else None), []
    return named, []


def _filled(categories: Categories) -> Categories | None:
    return categories if categories.names else None


def read_groups(table: Table, name: str | None) -> Categories | None:
    if not name:
        return None
    # macOS stores an accent apart from its letter. Names are also compared between manifests.
    composed = partial(normalize, "NFC")
    groups = categories(table, table.find_column(name), _NO_GROUP, composed)
    return replace(groups, names=list(map(composed, groups.names)))


def categories(
    table: Table, index: int, blanks: Sequence[str] = (), key: Callable[[str], str] = str
) -> Categories:
    """Cells with one key are one category, which its commonest spelling names."""
    cells = table.column(index)
    counts = Counter(cells)
    spellings: dict[str, list[str]] = {}
    for cell in counts:
        if (name := cell.strip()) and name.lower() not in blanks:
            spellings.setdefault(key(name), []).append(cell)
    codes = {cell: code for code, group in enumerate(spellings.values()) for cell in group}
    coded = np.fromiter(map(codes.get, cells, repeat(-1)), np.int32, len(cells))
    usual = [max(group, key=counts.__getitem__) for group in spellings.values()]
    rare: dict[str, list[int]] = {c: [] for c, code in codes.items() if c != usual[code]}
    for row, cell in enumerate(cells if rare else ()):
        if cell in rare:
            rare[cell].append(row)
    respelled: dict[str, Indices] = {cell: np.array(rows) for cell, rows in rare.items()}
    names = [cell.strip() for cell in usual]
    return Categories(
        table.columns[index],
        names,
        coded,
        respelled=respelled,
    )


def _labels_by_name(
    table: Table,
    by_name: dict[str, int],
    path_columns: Collection[int],
    has_boxes: bool,
    known: Known,
) -> Categories | None:
    usual = [name for name in _LABELS if name in by_name and (name != "y" or "x" not in by_name)]
    usual += [name for name in by_name if name.endswith(_LABEL_ENDINGS)]
    # Beside the arrays x or x_train of a store, y or y_train holds the labels.
    twins = (_X.sub("y", table.columns[index]) for index in known.templates)
    usual += [name for name in map(plain_name, twins) if name in by_name]
    if has_boxes:
        usual += [n for n in _OBJECT_LABELS if n in by_name and by_name[n] not in path_columns]
    for name in (each for each in usual if by_name[each] not in known.templates):
        labels = categories(table, by_name[name])
        # Values that hardly repeat are measurements, ids or paths, not classes.
        most = len(table) // 2
        if 0 < len(labels.names) <= (most if by_name[name] in path_columns else max(most, _FEW)):
            return labels
    return None


def _split_key(name: str) -> str:
    return normalize("NFKC", name).casefold()


def _read_splits(table: Table, stated: str | None, by_name: dict[str, int]) -> Categories | None:
    if stated:
        return categories(table, table.find_column(stated), key=_split_key)
    for name in (*_SPLITS, *_PERHAPS_SPLITS):
        if name in by_name:
            splits = categories(table, by_name[name], key=_split_key)
            plausible = name in _SPLITS or all(map(may_name_split, splits.names))
            if plausible and 0 < len(splits.names) <= _FEW:
                return splits
    return None


def _size_columns(by_name: dict[str, int]) -> tuple[int, int] | None:
    # Beside one corner of a box, a bare width and height are the box's.
    has_corner = {"x", "y"} <= by_name.keys() or {"left", "top"} <= by_name.keys()
    for prefix in ("image", "img", *(() if has_corner else ("",))):
        if prefix + "width" in by_name and prefix + "height" in by_name:
            return by_name[prefix + "width"], by_name[prefix + "height"]
    return None


def declared_sizes(table: Table, columns: tuple[int, int]) -> Floats:
    """Per row, width and height, or NaN."""
    sizes = np.stack([_numbers(table.column(index)) for index in columns], axis=1)
    sizes[(sizes <= 1).all(axis=1)] = np.nan  # They are shares of the image, and so a box's.
    return sizes


def _numbers(cells: list[str]) -> Floats:
    def number(cell: str) -> float:
        try:
            return float(cell)
        except ValueError:
            return np.nan

    known = {cell: number(cell) for cell in set(cells)}
    return np.fromiter(map(known.__getitem__, cells), float, len(cells))
