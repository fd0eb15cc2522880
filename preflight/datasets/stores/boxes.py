"""Gather the fields that hold a record's boxes and their classes into one, as a table has it."""

from dataclasses import replace
from itertools import zip_longest

from preflight.items.catalogue import Catalogue, Field

_COLUMN = "objects"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# TensorFlow's object detection tools, then Hugging Face.
_TF_BOX, _TF_CLASSES = "image/object/bbox/", ("image/object/class/text", "image/object/class/label")
_HF_BOX, _HF_CLASSES = "objects.bbox", ("objects.category", "objects.label", "objects.categories")


def with_objects(catalogue: Catalogue) -> Catalogue:
    fields = catalogue.fields
    lists = {
        name: [_as_list(value) for value in field.values or ()]
        for name, field in fields.items()
        if field.is_plain and name.startswith(("image/object/", "objects."))
    }
    used = [_TF_BOX + corner for corner in _CORNERS]
    classes = next((lists[name] for name in (*_TF_CLASSES, *_HF_CLASSES) if name in lists), [])
    values: list[object]
    if all(name in lists for name in used):
        records = zip_longest(*(lists[name] for name in used), classes, fillvalue=[])
        values = [_by_corner(*record) for record in records]
    elif _HF_BOX in lists and classes:
        used = [_HF_BOX]
        pairs = zip(lists[_HF_BOX], classes, strict=True)
        values = [{"bbox": boxes, "label": labels} if boxes else "" for boxes, labels in pairs]
    else:
        return catalogue
    others = {name: field for name, field in fields.items() if name not in used}
    return replace(catalogue, fields=others | {_COLUMN: Field(len(values), values, is_plain=True)})


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _by_corner(*lists: list[object]) -> list[dict[str, object]]:
    """Where one corner's list is shorter, a box lacks that corner."""
    boxes = (dict(zip((*_CORNERS, "label"), box, strict=True)) for box in zip_longest(*lists))
    return [box for box in boxes if any(box[corner] is not None for corner in _CORNERS)]
