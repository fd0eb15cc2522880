"""KITTI's object labels, which NVIDIA TAO uses too: 15 values on a line for each object."""

import math
import re

from preflight.decode.labels.lines import parse_numbers
from preflight.model.annotations import Label
from preflight.model.dataset import Dataset
from preflight.model.objects import ObjectList
from preflight.model.repairs import RowEdit
from preflight.model.wording import counted
from preflight.readers.file_per_image import LineFormat, paired_dataset
from preflight.readers.image_sets import read_image_sets, with_image_sets
from preflight.readers.pairing import Pairs, pair_by_stem
from preflight.readers.protocol import Input

_VALUE_COUNTS = (15, 16)  # A model's results end with a score.
_BOX = slice(3, 7)  # After the truncation, the occlusion and an angle.
_OTHER_CAMERA = re.compile(r"(?:^|/)image_[013]/")


def detect(at: Input) -> Pairs | None:
    pairs = pair_by_stem(at, ".txt", _is_kitti)
    return _left_camera_only(pairs) if pairs else None


def read(pairs: Pairs, at: Input) -> Dataset:
    assert at.folder is not None
    splits = pairs.splits()
    sets = list(read_image_sets(at.folder, at.files, "ImageSets", pairs, splits))
    # Its loaders expect no label files in the testing folder.
    is_loadable = [label in pairs.present or not label for label in pairs.labels]
    return with_image_sets(paired_dataset(at, pairs, splits, _KITTI), at.folder, sets, is_loadable)


def _is_kitti(path: str, content: bytes, is_beside: bool) -> bool:
    """A YOLO polygon of seven points has 15 values too, but they are fractions."""
    for label in _KITTI.sound_labels(content):
        truncation, occlusion = label.values[:2]
        has_states = -1 <= truncation <= 1 and occlusion in (-1, 0, 1, 2, 3)
        is_numbered = not parse_numbers([label.name])[1]
        if not is_numbered or (has_states and max(label.values[_BOX]) > 2):
            return True
    return False


def _left_camera_only(pairs: Pairs) -> Pairs:
    """The boxes of label_2 were drawn on image_2. The other cameras' files have the same names."""
    if not any("image_2/" in image for image in pairs.images):
        return pairs
    rows = [row for row, image in enumerate(pairs.images) if not _OTHER_CAMERA.search(image)]
    return pairs.only(rows)


def _parse_line(words: list[str]) -> tuple[str, list[float], str]:
    numbers, problem = parse_numbers(words[1:])
    if not problem and len(words) not in _VALUE_COUNTS:
        problem = f"has {counted(len(words), 'value')}, but KITTI has 15"
    if not all(map(math.isfinite, numbers)):
        problem = "has a value that is not a finite number"
    return words[0], numbers, problem


class _Kitti(LineFormat):
    def add_label(self, found: ObjectList, row: int, label: Label) -> None:
        if label.name.lower() == "dontcare":  # It marks a region that loaders pass over.
            found.add(row, crowd=True)
        else:
            found.add(row, label.name, label.values[_BOX])

    def edited_words(self, words: list[str], edit: RowEdit) -> list[str]:
        name, *values = words
        if edit.transform:
            box = edit.transform.box(list(map(float, values[_BOX])))
            values[_BOX] = [f"{value:.2f}" for value in box]
        return [edit.label(name), *values]


_KITTI = _Kitti("KITTI", _parse_line)
