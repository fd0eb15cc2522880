"""Gather the fields that hold a record's boxes and their classes into one, as a table has it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from preflight.message import Message
from preflight.model.issues import COUNT_MISMATCH
from preflight.model.majority import mostly
from preflight.model.vocabulary.columns import is_annotation_field
from preflight.model.wording import shorten
from preflight.storage.catalogue import Catalogue, Field, RecordFault

_COLUMN = "objects"
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# TensorFlow's object detection tools, then Hugging Face.
_TF_BOX, _TF_CLASSES = "image/object/bbox/", ("image/object/class/text", "image/object/class/label")
_HF_BOX, _HF_CLASSES = "objects.bbox", ("objects.category", "objects.label", "objects.categories")
_TFDS_SHARD, _TFDS_BOX = re.compile(r"\.tfrecord-\d+-of-\d+$"), "objects/bbox"
_BOXES = re.compile(r"(.*[/._])?b?box(es)?", re.IGNORECASE)


def with_objects(catalogue: Catalogue, shard_name: str) -> Catalogue:
    """Replace the fields of a shard's boxes with one field that holds each record's objects."""
    catalogue = replace(catalogue, faults=list(_with_box_faults(catalogue)))
    fields = dict(catalogue.fields)
    if catalogue.kind.startswith("TFRecord"):  # It has no lists of lists.
        for name in filter(_BOXES.fullmatch, fields):
            is_tfds = name == _TFDS_BOX or _TFDS_SHARD.search(shard_name) is not None
            labels = fields.get(name.rpartition("/")[0] + "/label", Field())
            fields[name] = _unflattened(fields[name], labels, is_tfds)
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
        return replace(catalogue, fields=fields)
    others = {name: field for name, field in fields.items() if name not in used}
    return replace(catalogue, fields=others | {_COLUMN: Field(len(values), values, is_plain=True)})


def _with_box_faults(catalogue: Catalogue) -> Iterator[RecordFault]:
    """Yield the shard's faults, then the records whose boxes and classes differ in number."""
    for fault in catalogue.faults:
        # The corners' fields lose their names below, and are always read.
        yield fault._replace(field="") if fault.field.startswith(_TF_BOX) else fault
    plain = {name: field for name, field in catalogue.fields.items() if field.is_plain}
    is_flat = catalogue.kind.startswith("TFRecord")
    if _TF_BOX + "xmin" in plain:
        corners = [_lengths(plain[_TF_BOX + each]) for each in _CORNERS if _TF_BOX + each in plain]
        box_counts = list(map(max, zip(*corners, strict=True)))
        for name in filter(plain.__contains__, _TF_CLASSES):
            yield from _uneven(box_counts, name, plain[name])
    elif is_flat:
        for box_name in filter(_BOXES.fullmatch, plain):
            box_counts = [length // 4 for length in _lengths(plain[box_name])]
            for name in filter(is_annotation_field, plain):
                if _is_per_box(box_counts, _lengths(plain[name])):
                    yield from _uneven(box_counts, name, plain[name])
    elif _HF_BOX in plain:
        for name in filter(plain.__contains__, _HF_CLASSES):
            yield from _uneven(_lengths(plain[_HF_BOX]), name, plain[name])


def _lengths(field: Field) -> list[int]:
    return [len(_as_list(value)) for value in field.values or ()]


def _is_per_box(box_counts: list[int], label_counts: list[int]) -> bool:
    """Whether there is a label for each box. Only records with several boxes show that."""
    pairs = zip(box_counts, label_counts, strict=True)
    return mostly(boxes == labels for boxes, labels in pairs if boxes > 1)


def _uneven(box_counts: list[int], name: str, classes: Field) -> Iterator[RecordFault]:
    class_counts = _lengths(classes)
    if not any(class_counts):  # Writers leave a list empty that they have no use for.
        return
    for record, (boxes, count) in enumerate(zip(box_counts, class_counts, strict=True)):
        if boxes != count:
            message = Message(
                f"Its boxes ({boxes:,}) and their classes in '{shorten(name, 40)}' ({count:,}) "
                "differ in number.",
                remedy="Write the record again, with one class for each box.",
            )
            yield RecordFault(record, f"{name}/{record}", COUNT_MISMATCH, message)


def _unflattened(field: Field, labels: Field, is_named_as_tfds: bool) -> Field:
    """Cut each record's flat list of numbers into boxes."""
    flat = list(map(_as_list, field.values or ()))
    if not (is_named_as_tfds and mostly(map(_are_tfds_boxes, filter(None, flat)))):
        return replace(field, values=list(map(_in_fours, field.values or ())))
    pairs = zip_longest(flat, map(_as_list, labels.values or ()), fillvalue=list[object]())
    values: list[object] = []
    for numbers, classes in pairs:
        ymin, xmin, ymax, xmax = (numbers[start::4] for start in range(4))
        values.append(_by_corner(xmin, ymin, xmax, ymax, classes) or "")
    return replace(field, values=values)


def _are_tfds_boxes(flat: list[Any]) -> bool:
    """Whether these are ymin, xmin, ymax and xmax from 0 to 1, as TensorFlow Datasets writes."""
    if len(flat) % 4 or not all(isinstance(each, float) for each in flat):
        return False
    return all(0 <= flat[at] <= flat[at + 2] <= 1 for at in range(len(flat)) if at % 4 < 2)


def _as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def _in_fours(value: object) -> object:
    if isinstance(value, list) and len(value) > 4 and isinstance(value[0], int | float):
        return value if len(value) % 4 else [value[at : at + 4] for at in range(0, len(value), 4)]
    return value


def _by_corner(*lists: list[object]) -> list[dict[str, object]]:
    """Make boxes of four lists of corners and one of labels. A short list leaves a gap."""
    boxes = (dict(zip((*_CORNERS, "label"), box, strict=True)) for box in zip_longest(*lists))
    return [box for box in boxes if any(box[corner] is not None for corner in _CORNERS)]
