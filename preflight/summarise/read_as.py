"""One line from which a newcomer can see that a dataset was misread."""

import posixpath
from collections import Counter

import numpy as np

from preflight.message import FilePath, Message, Text, joined
from preflight.model.dataset import Dataset
from preflight.model.samples import Role
from preflight.model.wording import common_start, counted, listed, quoted, shorten
from preflight.rules.evidence import Evidence
from preflight.summarise.counts import split_counts

_SPLITS_SHOWN = 6
_FOLDERS_SAMPLED = 1000


def read_as(dataset: Dataset, data: Evidence) -> Message:
    rows: Text = counted(int(data.samples.checked.sum()), "row")
    if len(data.roles) > 1:
        partners = [_partner(data, role) for role in data.roles[1:]]
        rows = Message(rows, " with ", joined(" and ", partners))
    labels = _labels(dataset, data)
    others = shorten(dataset.other_labels, 200)
    has_only_images = len(data.roles) == len(data.roles_of("image"))
    if has_only_images and not (labels or others):
        labels = Message("no labels", _source(dataset, " in "))
    splits = [f"{shorten(name, 24)} {count:,}" for name, count in split_counts(data).items()]
    parts = [rows, labels, others, listed(splits, _SPLITS_SHOWN) or "no splits"]
    return Message(f"{dataset.kind}: ", joined("; ", filter(None, parts)))


def _labels(dataset: Dataset, data: Evidence) -> Text:
    labels, objects = data.samples.labels, data.samples.objects
    classes = counted(len(data.classes.names) if data.classes else 0, "class", "classes")
    if objects is not None:
        points = len(objects.points.values) // 2
        text = counted(points, "point") if points else counted(len(objects), "object")
        if objects.written_classes:
            text += f" of {classes}"
        return Message(text, _source(dataset, " from "))
    if labels is None:
        return ""
    if labels.are_file_names:
        return f"{classes} from file names"
    if labels.are_folders:
        return Message(f"{classes} from folder names", _source(dataset, " and "))
    return Message(f"{classes} from {quoted([labels.column])}", _source(dataset, " in "))


def _source(dataset: Dataset, lead: str) -> Text:
    """Name the files that hold the labels, unless the user named them."""
    if dataset.labels_from in ("", ".", dataset.name):
        return ""
    return Message(lead, FilePath(shorten(dataset.labels_from, 200)))


def _partner(data: Evidence, role: Role) -> Text:
    """Name the role, and its folder unless that only repeats the role's name."""
    items = role.items[np.flatnonzero(role.items >= 0)]
    step = len(items) // _FOLDERS_SAMPLED + 1
    paths = [data.paths[item] for item in items[::step].tolist()]
    folder = posixpath.dirname(common_start(paths))
    if not folder and paths:  # Each split may have such a folder.
        names = Counter(posixpath.basename(posixpath.dirname(path)) for path in paths)
        folder = min(names) if len(names) == 1 else ""
    if folder.removesuffix("s") in ("", role.name):
        return role.name
    return Message(f"{role.name} (", FilePath(shorten(folder, 60)), "/)")
