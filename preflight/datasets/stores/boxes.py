"""Gather the fields that hold a record's boxes and their classes into one, as a table has it."""

import re
from dataclasses import replace
from itertools import zip_longest

from preflight.items.catalogue import Catalogue, Field

_COLUMN = "objects"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# TensorFlow's object detection tools, then Hugging Face.
_TF_BOX, _TF_CLASSES = "image/object/bbox/", ("image/object/class/text", "image/object/class/label")
_HF_BOX, _HF_CLASSES = "objects.bbox", ("objects.category", "objects.label", "objects.categories")
# TensorFlow Datasets gives one flat list for each record: ymin, xmin, ymax and xmax of each box.
_TFDS_SHARD, _TFDS_BOX = re.compile(r"\.tfrecord-\d+-of-\d+$"), "objects/bbox"
_BOXES = re.compile(r"(.*[/._])?b?box(es)?", re.IGNORECASE)


def with_objects(catalogue: Catalogue, shard_name: str) -> Catalogue:
    fields = dict(catalogue.fields)
    plain = [name for name, field in fields.items() if field.is_plain]

    def lists(*names: str) -> list[list[object]]:
        """Of the first that the store has."""
        values = next((fields[name].values for name in names if name in plain), None)
        return list(map(_as_list, values or ()))

    boxes = list(filter(_BOXES.fullmatch, plain))
    used = [_TF_BOX + corner for corner in _CORNERS]
    values: list[object]
    if all(name in plain for name in used):
        records = zip_longest(*map(lists, used), lists(*_TF_CLASSES), fillvalue=[])
        values = [_by_corner(*record) for record in records]
    elif _HF_BOX in plain and (classes := lists(*_HF_CLASSES)):
        used = [_HF_BOX]
        pairs = zip(lists(_HF_BOX), classes, strict=True)
        values = [{"bbox": own, "label": labels} if own else "" for own, labels in pairs]
    elif used := [n for n in boxes if n == _TFDS_BOX or _TFDS_SHARD.search(shard_name)][:1]:
        classes = lists(used[0].removesuffix("bbox") + "label")
        pairs = zip(flat := lists(*used), classes or [[]] * len(flat), strict=True)
        values = [_by_corner(b[1::4], b[::4], b[3::4], b[2::4], labels) for b, labels in pairs]
    else:
        for name in boxes:
            fields[name] = replace(
                fields[name], values=[*map(_in_fours, fields[name].values or ())]
            )
        return replace(catalogue, fields=fields)
    others = {name: field for name, field in fields.items() if name not in used}
    return replace(catalogue, fields=others | {_COLUMN: Field(len(values), values, is_plain=True)})


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _in_fours(value: object) -> object:
    """A TFRecord has no lists of lists, so several boxes follow each other."""
    if isinstance(value, list) and len(value) > 4 and isinstance(value[0], int | float):
        return value if len(value) % 4 else [value[at : at + 4] for at in range(0, len(value), 4)]
    return value


def _by_corner(*lists: list[object]) -> list[dict[str, object]]:
    """Where one corner's list is shorter, a box lacks that corner."""
    boxes = (dict(zip((*_CORNERS, "label"), box, strict=True)) for box in zip_longest(*lists))
    return [box for box in boxes if any(box[corner] is not None for corner in _CORNERS)]
