"""What the manifest's other columns mean: label, split, group, declared size, boxes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from preflight.model.dataset import Dataset
from preflight.model.samples import Categories, Samples
from preflight.model.settings import Settings

_LABELS = (
    *("label", "labels", "class", "classes", "classname", "classid", "classlabel", "labelname"),
    *("labelid", "category", "categoryid", "categoryname", "target", "breed", "species"),
    *("diagnosis", "grade", "y"),
)
_LABEL_ENDINGS = ("label", "labels", "class", "grade")
_SPLITS = (
    *("split", "splits", "fold", "kfold", "foldid", "cvfold", "partition", "datasplit"),
    *("isvalid", "isval", "istest", "istrain", "istraining"),
)
# These names mean other things too, so their values must look like splits.
_PERHAPS_SPLITS = ("set", "subset", "dataset", "phase", "stage", "usage", "mode")
_SPLIT_VALUE = re.compile(r"train|test|val|dev|holdout", re.IGNORECASE)
_NO_GROUP = ("nan", "-1", "-1.0")
_FEW = 50
_BOXES = {"xmin", "x1", "xtl", "bbox", "boxes", "box", "bboxes", "xcenter", "bboxx"}
_RUN_LENGTHS = {"encodedpixels", "rle", "rlemask", "maskrle", "segmentation", "encoding"}


def read_columns(dataset: Dataset, settings: Settings, samples: Samples) -> Samples:
    path_columns = samples.path_columns
    by_name: dict[str, int] = {}
    for index, name in enumerate(dataset.columns):
        by_name.setdefault(re.sub(r"[^a-z0-9]", "", name.lower()), index)
    has_corner = {"x", "y"} <= by_name.keys() or {"left", "top"} <= by_name.keys()
    has_boxes = any(name in _BOXES or name.startswith("bbox") for name in by_name) or (
        has_corner and not by_name.keys().isdisjoint(("width", "w"))
    )
    return replace(
        samples,
        labels=_named(dataset, settings.label) or _infer_labels(dataset, by_name, path_columns),
        splits=_named(dataset, settings.split) or _infer_splits(dataset, by_name),
        groups=read_groups(dataset, settings.group),
        declared_size=_size_columns(by_name, has_corner),
        has_annotations=has_boxes or bool(_RUN_LENGTHS & by_name.keys()),
    )


def read_groups(dataset: Dataset, name: str | None) -> Categories | None:
    return _categories(dataset, dataset.find_column(name), _NO_GROUP) if name else None


def _named(dataset: Dataset, name: str | None) -> Categories | None:
    return _categories(dataset, dataset.find_column(name)) if name else None


def _categories(dataset: Dataset, index: int, blanks: Sequence[str] = ()) -> Categories:
    cells = dataset.column(index)
    names: dict[str, int] = {}
    codes = {}
    for cell in dict.fromkeys(cells):
        name = cell.strip()
        is_blank = not name or name.lower() in blanks
        codes[cell] = -1 if is_blank else names.setdefault(name, len(names))
    coded = np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    return Categories(dataset.columns[index], list(names), coded)


def _infer_labels(
    dataset: Dataset, by_name: dict[str, int], path_columns: Collection[int]
) -> Categories | None:
    usual = [name for name in _LABELS if name in by_name and (name != "y" or "x" not in by_name)]
    for name in [*usual, *(name for name in by_name if name.endswith(_LABEL_ENDINGS))]:
        labels = _categories(dataset, by_name[name])
        # Values that hardly repeat are measurements, ids or paths, not classes.
        most = len(dataset) // 2
        if 0 < len(labels.names) <= (most if by_name[name] in path_columns else max(most, _FEW)):
            return labels
    return None


def _infer_splits(dataset: Dataset, by_name: dict[str, int]) -> Categories | None:
    for name in (*_SPLITS, *_PERHAPS_SPLITS):
        if name in by_name:
            splits = _categories(dataset, by_name[name])
            plausible = name in _SPLITS or all(map(_SPLIT_VALUE.search, splits.names))
            if plausible and 0 < len(splits.names) <= _FEW:
                return splits
    return None


def _size_columns(by_name: dict[str, int], has_corner: bool) -> tuple[int, int] | None:
    # Beside one corner of a box, a bare width and height are the box's.
    one_corner = has_corner or ("xmin" in by_name and "xmax" not in by_name) or "xcenter" in by_name
    for prefix in ("image", "img", *(() if one_corner else ("",))):
        if prefix + "width" in by_name and prefix + "height" in by_name:
            return by_name[prefix + "width"], by_name[prefix + "height"]
    return None


def are_folds(splits: Categories) -> bool:
    """Folds take turns as the validation set; splits do not."""
    if any(map(_SPLIT_VALUE.search, splits.names)):
        return False
    if any("fold" in text.lower() for text in (splits.column, *splits.names)):
        return True
    numbered = all(re.fullmatch(r"-?\d+", name) for name in splits.names)
    return numbered and len(splits.names) > 2 and "partition" not in splits.column.lower()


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
