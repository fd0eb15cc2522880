"""Each occurrence of a class, whether as a row's label or as an object's."""

import re
from typing import NamedTuple

import numpy as np

from preflight.model.issues import NO_ROW
from preflight.model.objects import NO_CLASS, Objects
from preflight.model.samples import Categories, Flags, Indices

_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,18})(?:\.0*)?")


class Labelling(NamedTuple):
    names: list[str]  # Distinct.
    rows: Indices
    codes: Indices  # Into names.
    objects: Indices | None = None

    def counts(self, chosen: Flags) -> Indices:
        return np.bincount(self.codes[chosen], minlength=len(self.names))


def whole_number(name: str) -> int | None:
    """pandas writes 3 as 3.0 once a cell of the column is blank."""
    match = _WHOLE_NUMBER.fullmatch(name)
    return int(match[1]) if match else None


def of_labels(labels: Categories) -> Labelling:
    """A cell with several labels counts for each."""
    rows = np.flatnonzero(labels.codes >= 0)
    if labels.parts is None:
        return Labelling(labels.names, rows, labels.codes[rows])
    names: dict[str, int] = {}
    cells = [[names.setdefault(n, len(names)) for n in dict.fromkeys(p)] for p in labels.parts]
    held = [cells[code] for code in labels.codes[rows].tolist()]
    codes = np.array([code for cell in held for code in cell], np.int64)
    return Labelling(list(names), np.repeat(rows, [len(cell) for cell in held]), codes)


def of_objects(objects: Objects) -> Labelling:
    names: dict[str, int] = {}
    codes = np.array([names.setdefault(name, len(names)) for name in objects.class_names], np.int64)
    indices = np.flatnonzero((objects.classes != NO_CLASS) & (objects.rows != NO_ROW))
    return Labelling(list(names), objects.rows[indices], codes[objects.classes[indices]], indices)
