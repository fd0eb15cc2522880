"""A folder may hold its labels in two formats, of which one is stale or was exported badly."""

from itertools import chain

import numpy as np

from preflight.model.dataset import Dataset
from preflight.model.issues import BAD_ANNOTATION, NO_ROW, UNREAD_LABELS
from preflight.model.majority import over_half
from preflight.readers.protocol import Input, Unread

_ROWS_PER_ABSENCE = 4
_NEARLY_AS_MANY = 0.9


def may_be_stale(dataset: Dataset, at: Input) -> bool:
    """Whether many of its images are absent or most annotations faulty, beside other labels."""
    has_rivals = any(issue.rule == UNREAD_LABELS for issue in dataset.issues)
    if not has_rivals or dataset.samples.objects is None:
        return False
    count = len(dataset.table)
    absent = count - len(_present_images(dataset, at))
    return _ROWS_PER_ABSENCE * absent >= count or over_half(len(_faulty_rows(dataset)), count)


def replaces(rival: Dataset, stale: Dataset, at: Input) -> bool:
    """Whether it has no such fault, and about as much to say of the same images.

    Where a download is cut short, both formats lack the images, and the first one stands.
    """
    objects = rival.samples.objects
    if not objects or len(_present_images(rival, at)) < len(rival.table) or _faulty_rows(rival):
        return False
    if any(issue.rule == "orphan-annotation" for issue in objects.issues):
        return False
    present = _present_images(stale, at)
    is_as_full = len(np.unique(objects.rows)) >= _NEARLY_AS_MANY * len(present)
    return is_as_full and set(present) <= set(rival.path_columns[0].paths)


def stale_files(dataset: Dataset, at: Input) -> list[Unread]:
    assert at.folder is not None
    seen = "Many of its images are absent or have faulty annotations, so other labels were read."
    advice = "If you train on it, check it as the manifest."
    paths = (item.removeprefix(at.folder.prefix) for item in dataset.used)
    return [Unread(path, seen, remedy=advice) for path in paths]


def _present_images(dataset: Dataset, at: Input) -> list[str]:
    assert at.folder is not None
    present = set(map(at.folder.item, at.pictures))
    return [path for path in dataset.path_columns[0].paths if path in present]


def _faulty_rows(dataset: Dataset) -> set[int]:
    assert dataset.samples.objects is not None
    issues = chain(dataset.issues, dataset.samples.objects.issues)
    return {issue.row for issue in issues if issue.rule == BAD_ANNOTATION} - {NO_ROW}
