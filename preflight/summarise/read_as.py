"""One line from which a newcomer can see that a dataset was misread."""

import posixpath

import numpy as np

from preflight.model.dataset import Dataset
from preflight.model.samples import Role
from preflight.model.wording import counted, listed, quoted, shorten
from preflight.rules.evidence import Evidence
from preflight.summarise.counts import split_counts

_SPLITS_SHOWN = 6
_FOLDERS_SAMPLED = 1000


def read_as(dataset: Dataset, data: Evidence) -> str:
    samples = counted(int(data.samples.checked.sum()), "row")
    if len(data.roles) > 1:
        samples += " with " + " and ".join(_partner(data, role) for role in data.roles[1:])
    has_partners = len(data.roles) > len(data.roles_of("image"))
    labels = _labels(dataset, data) or ("" if has_partners else "no labels")
    splits = [f"{shorten(name, 24)} {rows:,}" for name, rows in split_counts(data).items()]
    parts = [samples, labels, listed(splits, _SPLITS_SHOWN) or "no splits"]
    return f"{dataset.kind}: {'; '.join(filter(None, parts))}"


def _labels(dataset: Dataset, data: Evidence) -> str:
    labels, objects = data.samples.labels, data.samples.objects
    classes = counted(len(data.classes.names) if data.classes else 0, "class", "classes")
    if objects is not None:
        is_named = dataset.labels_from not in ("", ".", dataset.name)
        source = f" from {shorten(dataset.labels_from, 200)}" if is_named else ""
        of_classes = f" of {classes}" if objects.written_classes else ""
        return f"{counted(len(objects), 'object')}{of_classes}{source}"
    if labels is None:
        return ""
    return f"{classes} from {'folder names' if labels.are_folders else quoted([labels.column])}"


def _partner(data: Evidence, role: Role) -> str:
    """The role, and its folder unless that only repeats the role's name."""
    items = role.items[np.flatnonzero(role.items >= 0)]
    paths = [data.paths[item] for item in items[:: len(items) // _FOLDERS_SAMPLED + 1].tolist()]
    folder = posixpath.dirname(posixpath.commonprefix(paths))
    if folder.removesuffix("s") in ("", role.name):
        return role.name
    return f"{role.name} ({shorten(folder, 60)}/)"
