"""The lists of a COCO file, parsed into arrays, with what was odd about each entry."""

import json
import math
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from preflight.model.issues import NO_OBJECT, NO_ROW
from preflight.model.objects import (
    Floats,
    Integers,
    ObjectList,
    packed_counts,
)
from preflight.model.usual_loaders import Habit
from preflight.model.wording import shorten

NO_NAME = "(no file_name)"
_LONGEST_SIDE = 1e15
_IDS = (int, str, float)
_NOT_NUMBERS = (TypeError, ValueError, OverflowError)
_NO_BOX, _TURNED_BOX = "has no bbox", "has 5 values in its bbox"
_NUMBERS = (int, float, bool)
_NO_CROWD: tuple[object, ...] = (0, None, "0", "", "false", "False", [], {})

_Size = tuple[float, float] | None


class Entries:
    def __init__(self) -> None:
        self.file_names: list[str] = []
        self.image_ids: list[Hashable] = []
        self.sizes = array("d")
        self.classes: dict[str, str] | None = None
        self.has_category_without_id = False
        self.found = ObjectList()
        self.ids: list[Hashable] = []  # This and the next two have an entry for each annotation.
        self.images, self.indices = array("i"), array("i")
        self.codes: dict[Hashable, int] = {}  # Of the image ids that annotations name.
        self.bare: list[int] = []  # Annotations that describe nothing.
        self.turned: dict[int, list[Any]] = {}  # The five values of each oriented box.
        self.odd_boxes: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        # The annotations, and the images, that have each habit.
        self.traits: defaultdict[Habit, array[int]] = defaultdict(lambda: array("i"))
        self.image_traits: defaultdict[Habit, list[int]] = defaultdict(list)
        self.captions: dict[int, bool] = {}  # By annotation, whether its caption holds anything.
        self.problems: list[tuple[int, str]] = []
        self.mask_sizes: defaultdict[_Size, array[int]] = defaultdict(lambda: array("i"))

    @cached_property
    def row_of_id(self) -> dict[Hashable, int]:
        return {each: row for row, each in enumerate(self.image_ids) if each is not None}

    @cached_property
    def rows(self) -> Integers:
        """Per annotation, its image's row. The images may be listed last, so ask at the end."""
        rows = np.array([self.row_of_id.get(each, NO_ROW) for each in self.codes], np.int32)
        return rows[np.asarray(self.images)]

    @property
    def declared_sizes(self) -> Floats:
        return np.asarray(self.sizes).reshape(-1, 2)

    def read_images(self, entries: Iterator[Any]) -> None:
        for entry in entries:
            image = entry if isinstance(entry, dict) else {}
            name = image.get("file_name")
            url = image.get("coco_url")
            if name is None and isinstance(url, str):  # As in LVIS.
                name = "/".join(url.split("/")[-2:])
            self.file_names.append(name if isinstance(name, str) and name.strip() else NO_NAME)
            row, entry_id = len(self.image_ids), _id(image.get("id"))
            self.image_ids.append(entry_id)
            width, height = image.get("width"), image.get("height")
            self.sizes.extend((number_of(width), number_of(height)))
            if isinstance(entry_id, str | float):
                self.image_traits[Habit.ODD_IMAGE_ID].append(row)
            if math.isnan(self.sizes[-2] + self.sizes[-1]):
                self.image_traits[Habit.NO_SIZE].append(row)
            elif isinstance(width, str) or isinstance(height, str):
                self.image_traits[Habit.TEXT_SIZE].append(row)

    def read_categories(self, entries: Iterator[Any]) -> None:
        listed = list(entries)
        categories = [each for each in listed if isinstance(each, dict) and "id" in each]
        if len(categories) < len(listed):
            self.has_category_without_id = True
        names = {_written(each["id"]): each.get("name", each["id"]) for each in categories}
        self.classes = {key: n if isinstance(n, str) else _written(n) for key, n in names.items()}

    def read_annotations(self, entries: Iterator[Any]) -> None:
        codes, traits, add = self.codes, self.traits, self.found.add
        for number, entry in enumerate(entries):
            get = entry.get if type(entry) is dict else {}.get
            entry_id, image, category = get("id"), get("image_id"), get("category_id")
            if type(entry_id) is not int:
                entry_id = _id(entry_id)
                if type(entry_id) is str and not entry_id.isdecimal():
                    traits[Habit.TEXT_ID].append(number)
            self.ids.append(entry_id)
            image_id = image if type(image) is int else _id(image)
            self.images.append(codes.setdefault(image_id, len(codes)))
            box, outline = get("bbox"), get("segmentation")
            if category is None and box is None and outline is None:  # Such as a caption.
                self.indices.append(NO_OBJECT)
                self.bare.append(number)
                self._note_caption(number, entry)
                continue
            label = str(category) if type(category) is int else self._label(number, category)
            if type(box) is not list or len(box) != 4:
                self._note_odd_box(number, box)
                box = None
            crowd = get("iscrowd") not in _NO_CROWD
            try:
                if not outline:
                    traits[Habit.NO_OUTLINE].append(number)
                    index = add(NO_ROW, label, box, (), None, crowd)
                elif type(outline) is dict:
                    index = add(NO_ROW, label, box, (), _counts(outline.get("counts")), crowd)
                    self.mask_sizes[_size(outline.get("size"))].append(number)
                else:
                    index = add(NO_ROW, label, box, outline, None, crowd)
            except _NOT_NUMBERS:
                index = self._add_faulty(number, label, box, outline)
            self.indices.append(index)
            self._note_habits(number, entry)

    def _note_habits(self, number: int, entry: dict[str, Any]) -> None:
        traits, get = self.traits, entry.get
        if type(get("area")) not in _NUMBERS:
            traits[Habit.ODD_AREA if "area" in entry else Habit.NO_AREA].append(number)
        if type(get("iscrowd")) not in _NUMBERS:
            traits[Habit.ODD_CROWD if "iscrowd" in entry else Habit.NO_CROWD].append(number)
        if get("id") == 0:
            traits[Habit.ZERO_ID].append(number)
        points = get("keypoints")
        if points and not _are_triples(points):
            traits[Habit.ODD_KEYPOINTS].append(number)

    def _note_caption(self, number: int, entry: object) -> None:
        if isinstance(entry, dict) and "caption" in entry:
            caption = entry["caption"]
            self.captions[number] = bool(caption.strip() if isinstance(caption, str) else caption)

    def _label(self, number: int, category: object) -> str | None:
        if category is None:
            self.problems.append((number, "has no category_id"))
            return None
        if isinstance(category, str):
            self.traits[Habit.TEXT_CATEGORY].append(number)
        return _written(category)

    def _note_odd_box(self, number: int, box: object) -> None:
        if box is None or box == []:
            self.odd_boxes[_NO_BOX].append(number)
        elif isinstance(box, list) and len(box) == 5:
            self.odd_boxes[_TURNED_BOX].append(number)
            self.turned[number] = box
        else:
            self.problems.append((number, f"has the bbox {shown(box)}, which is not 4 numbers"))

    def _add_faulty(self, number: int, label: str | None, box: Any, outline: object) -> int:
        try:
            index = self.found.add(NO_ROW, label, box)
        except _NOT_NUMBERS:
            problem = f"has the bbox {shown(box)}, which is not 4 numbers"
            if any(isinstance(value, str) for value in box or ()):
                problem += ": a value in quotes is text"
            self.problems.append((number, problem))
            return self.found.add(NO_ROW, label)
        form = "a list of polygons, as in [[x, y, x, y, x, y]], nor run-length counts"
        self.problems.append((number, f"has the segmentation {shown(outline)}: not {form}"))
        return index


def _counts(value: object) -> list[int] | bytes:
    return value if isinstance(value, list) else packed_counts(value)  # type: ignore[arg-type]


def _are_triples(points: Any) -> bool:
    try:
        return len(points) % 3 == 0 and math.isfinite(sum(points))
    except _NOT_NUMBERS:
        return False


def _id(value: object) -> Hashable:
    """Return the value if it can be an id. NaN cannot, since it equals nothing."""
    return value if isinstance(value, _IDS) and value == value else None


def number_of(value: object) -> float:
    try:
        side = float(value)  # type: ignore[arg-type]
    except _NOT_NUMBERS:
        return math.nan
    return side if abs(side) < _LONGEST_SIDE else math.nan


def _size(value: object) -> _Size:
    if type(value) is not list or len(value) != 2:
        return None
    height, width = map(number_of, value)
    return None if math.isnan(height + width) else (height, width)


def _written(value: object) -> str:
    """Spell a category's id as a key. As in Python, 1.0 is 1, and "1" is not."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) and not value.isdecimal() else shown(value)


def shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 60)
