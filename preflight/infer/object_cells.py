"""The boxes and the run lengths in one cell. What does not parse raises ValueError."""

import ast
import json
import re
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

from preflight.infer.box_names import find_box
from preflight.model.objects import packed_counts

_BLANKS = frozenset(["", "nan", "na", "n/a", "<na>", "none", "null", "[]", "no_box"])
CREATE_ML_KEY = "coordinates"  # Its x and y are the centre.
_BOX_KEYS = ("bbox", "box", "boxes", "bboxes", "box2d", CREATE_ML_KEY)
LABEL_STUDIO_KEY = "rectanglelabels"
_CLASS_KEYS = (
    *("label", "labels", "class", "class_name", "category", "category_id", "name"),
    LABEL_STUDIO_KEY,
)
# How numpy and torch print what a DataFrame's cell holds.
_WRAPPER = re.compile(r"\b(?:np\.\w+|array|tensor)(?=\()|,\s*dtype=[\w.]+")
_NOT_FINITE = re.compile(r"(?<=[\s,\[(:])(-?(?:nan|inf))(?=\s*[,\])}])")
_GROUP_END = re.compile(r"[;|\])]")
_BETWEEN_NUMBERS = re.compile(r"[\s,\[\]()]+")
_CORNERS_AND_CLASS = re.compile(r"(?:-?\d[\d.]*,){4}\d+")
_named_box = lru_cache(64)(find_box)

Runs = list[int] | bytes


class CellBox(NamedTuple):
    values: list[float] | None  # None for an entry that is not four numbers.
    label: str | None = None
    formats: tuple[str, ...] = ()  # Those that its keys allow.


def is_blank(cell: str) -> bool:
    return len(cell) < 20 and cell.strip().lower() in _BLANKS


def parse_number(cell: str, has_decimal_commas: bool) -> float:
    return float(cell.replace(",", ".") if has_decimal_commas else cell)


def parse_structure(cell: str) -> Any:
    """Parse JSON or a Python literal. Nothing is run."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        literal = _NOT_FINITE.sub(r"'\1'", _WRAPPER.sub("", cell))
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(literal)
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError("no literal") from error


def _words(text: str) -> list[str]:
    return list(filter(None, _BETWEEN_NUMBERS.split(text)))


def is_box_list(cell: str) -> bool:
    """Whether it starts as keras-yolo3's lists do: `x1,y1,x2,y2,class`, with spaces between."""
    return _CORNERS_AND_CLASS.fullmatch(cell.partition(" ")[0]) is not None


def _corners_and_class(parts: list[str]) -> CellBox:
    box = _box(parts[:4], parts[4]) if len(parts) == 5 else _box(parts)
    return box._replace(formats=("xyxy",))


def parse_boxes(cell: str) -> list[CellBox]:
    cell = cell.strip()
    if is_blank(cell):
        return []
    if is_box_list(cell):
        return [_corners_and_class(entry.split(",")) for entry in cell.split()]
    try:
        value = parse_structure(cell) if cell[0] in "[({" else None
    except ValueError:
        if "{" in cell:
            raise
        value = None
    if value is None:
        value = list(filter(None, map(_words, _GROUP_END.split(cell))))
    if isinstance(value, dict):
        boxes, labels = _pick(value, _BOX_KEYS), _pick(value, _CLASS_KEYS)
        if not _is_list_of_boxes(boxes):
            return [_box(value)]
        if isinstance(labels, list) and len(labels) == len(boxes):
            return [_box(box, label) for box, label in zip(boxes, labels, strict=True)]
        value = boxes
    return list(map(_box, value if _is_list_of_boxes(value) else [value]))


def _is_list_of_boxes(value: Any) -> bool:
    return isinstance(value, list | tuple) and (
        not value or isinstance(value[0], list | tuple | dict)
    )


def _pick(entry: dict[Any, Any], keys: tuple[str, ...]) -> Any:
    return next((entry[key] for key in keys if key in entry), None)


def _box(entry: Any, label: Any = None) -> CellBox:
    formats: tuple[str, ...] = ()
    is_centred = isinstance(entry, dict) and CREATE_ML_KEY in entry
    in_percent = isinstance(entry, dict) and LABEL_STUDIO_KEY in entry
    if isinstance(entry, dict):
        label, inner = _pick(entry, _CLASS_KEYS), _pick(entry, _BOX_KEYS)
        label = next(iter(label), None) if isinstance(label, list) else label
        entry = entry if inner is None else inner
    named = _named_box(tuple(map(str, entry))) if isinstance(entry, dict) else None
    if named:
        held = list(entry.values())
        entry, formats = [held[position] for position in named.positions], named.formats
        if is_centred and "cxcywh" in formats:
            formats = ("cxcywh",)
    try:
        is_four = isinstance(entry, list | tuple) and len(entry) == 4
        values = list(map(float, entry)) if is_four else None
    except (TypeError, ValueError, OverflowError):
        values = None
    if values and in_percent:
        values, formats = [value / 100 for value in values], ("xywh",)
    return CellBox(values, None if label is None else str(label), formats)


def is_packed(cell: str) -> bool:
    """Whether a cell holds COCO's run lengths: a mapping with `counts`, or a packed string."""
    cell = cell.strip()
    if "counts" in cell and "{" in cell[:2]:
        return True
    return not is_blank(cell) and re.fullmatch(r"(?=.*[^\d\[\]])[0-o]+", cell) is not None


def parse_runs(cell: str, coco: bool) -> list[Runs]:
    """Return the numbers, or the packed text, of each mask in the cell."""
    cell = cell.strip()
    if is_blank(cell) or cell in ("-1", "-1.0"):
        return []
    if not coco or not (is_packed(cell) or cell.isdecimal()):
        return [list(map(int, _words(cell)))]
    if "{" not in cell:
        return [packed_counts(cell)]
    value = parse_structure(cell)
    try:
        found = [mask["counts"] for mask in (value if isinstance(value, list) else [value])]
        found = [each.decode() if isinstance(each, bytes) else each for each in found]
        return [packed_counts(c) if isinstance(c, str) else list(map(int, c)) for c in found]
    except (TypeError, KeyError, OverflowError) as error:
        raise ValueError("no counts") from error
