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
from preflight.infer.object_columns import find_object_columns
from preflight.infer.table_objects import read_objects
from preflight.model.dataset import Dataset
from preflight.model.objects import Floats
from preflight.model.samples import Categories, Indices, Samples
from preflight.model.settings import Settings
from preflight.model.vocabulary import split_of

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
_SPLIT_VALUE = re.compile(r"train|test|val|dev|holdout", re.IGNORECASE)
_X = re.compile(r"(?<![a-z])x(?![a-z])", re.IGNORECASE)
_NO_GROUP = ("nan", "-1", "-1.0")
_FEW = 50
_OBJECT_LABELS = ("celltype", "objecttype", "objectname", "object", "type", "name", "tag")


def read_columns(dataset: Dataset, settings: Settings, samples: Samples) -> Samples:
    path_columns = samples.path_columns
    by_name: dict[str, int] = {}
    for index, name in enumerate(dataset.columns):
        by_name.setdefault(plain_name(name), index)
    found = find_object_columns(dataset, settings, path_columns)
    by_name = {n: i for n, i in by_name.items() if i not in (*found.boxes, found.runs)}
    label = dataset.find_column(settings.label) if settings.label else found.label
    if label is None:
        labels = _infer_labels(dataset, by_name, path_columns, bool(found.boxes))
    else:
        labels = _categories(dataset, label)
    has_objects = bool(found.boxes) or found.runs is not None
    if labels and not labels.are_folders:
        parts = split_labels(labels.names, settings.classes or (), has_objects)
        labels = replace(labels, parts=parts)
    size_columns, objects = _size_columns(by_name), samples.objects
    if objects is None and has_objects:
        sizes = size_columns and declared_sizes(dataset, size_columns)
        objects = replace(read_objects(dataset, found, labels, settings), declared_sizes=sizes)
    return replace(
        samples,
        labels=labels,
        splits=_read_splits(dataset, settings.split, by_name),
        groups=read_groups(dataset, settings.group),
        declared_size=size_columns,
        objects=objects,
    )


def read_groups(dataset: Dataset, name: str | None) -> Categories | None:
    if not name:
        return None
    # macOS stores an accent apart from its letter. Names are also compared between manifests.
    composed = partial(normalize, "NFC")
    groups = _categories(dataset, dataset.find_column(name), _NO_GROUP, composed)
    return replace(groups, names=list(map(composed, groups.names)))


def _categories(
    dataset: Dataset, index: int, blanks: Sequence[str] = (), key: Callable[[str], str] = str
) -> Categories:
    """Cells with one key are one category, which its commonest spelling names."""
    cells = dataset.column(index)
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
        dataset.columns[index],
        names,
        coded,
        respelled=respelled,
        are_folders=dataset.labels_are_folders,
    )


def _infer_labels(
    dataset: Dataset, by_name: dict[str, int], path_columns: Collection[int], has_boxes: bool
) -> Categories | None:
    usual = [name for name in _LABELS if name in by_name and (name != "y" or "x" not in by_name)]
    usual += [name for name in by_name if name.endswith(_LABEL_ENDINGS)]
    # Beside the arrays x or x_train of a store, y or y_train holds the labels.
    twins = (_X.sub("y", dataset.columns[index]) for index in dataset.templates)
    usual += [name for name in map(plain_name, twins) if name in by_name]
    if has_boxes:
        usual += [n for n in _OBJECT_LABELS if n in by_name and by_name[n] not in path_columns]
    for name in (each for each in usual if by_name[each] not in dataset.templates):
        labels = _categories(dataset, by_name[name])
        # Values that hardly repeat are measurements, ids or paths, not classes.
        most = len(dataset) // 2
        if 0 < len(labels.names) <= (most if by_name[name] in path_columns else max(most, _FEW)):
            return labels
    return None


def _split_key(name: str) -> str:
    return normalize("NFKC", name).casefold()


def _read_splits(
    dataset: Dataset, stated: str | None, by_name: dict[str, int]
) -> Categories | None:
    if stated:
        return _categories(dataset, dataset.find_column(stated), key=_split_key)
    for name in (*_SPLITS, *_PERHAPS_SPLITS):
        if name in by_name:
            splits = _categories(dataset, by_name[name], key=_split_key)
            plausible = name in _SPLITS or all(map(_SPLIT_VALUE.search, splits.names))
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


def declared_sizes(dataset: Dataset, columns: tuple[int, int]) -> Floats:
    """Per row, width and height, or NaN."""
    sizes = np.stack([_numbers(dataset.column(index)) for index in columns], axis=1)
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


def are_folds(splits: Categories) -> bool:
    """Folds take turns as the validation set; splits do not."""
    if any(map(_SPLIT_VALUE.search, splits.names)):
        return False
    if any("fold" in text.lower() for text in (splits.column, *splits.names)):
        return True
    numbered = all(re.fullmatch(r"-?\d+", name) for name in splits.names)
    return numbered and len(splits.names) > 2 and "partition" not in splits.column.lower()


def rows_of_split(samples: Samples, kind: str) -> Indices:
    """The rows of the splits whose names say train, val or test."""
    if samples.splits is None:
        return np.empty(0, np.int64)
    codes = [code for code, name in enumerate(samples.splits.names) if split_of(name) == kind]
    return np.flatnonzero(np.isin(samples.splits.codes, codes))


def sparing_order(splits: Categories) -> list[int]:
    """Per split, its claim to keep a leaked row: test, then validation, then the rest."""

    def rank(name: str) -> int:
        text = name.lower()
        if text in ("true", "1", "yes"):  # A column such as is_valid names the split itself.
            text = splits.column.lower()
        elif text in ("false", "0", "no") and "train" in splits.column.lower():
            text = "val"
        if "train" in text:
            return 2
        return 0 if "test" in text else 1 if re.search("val|dev|holdout", text) else 2

    return [rank(name) for name in splits.names]
