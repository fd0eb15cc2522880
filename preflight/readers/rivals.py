"""A folder may hold its labels in two formats, of which one is stale or was exported badly."""

from itertools import chain

import numpy as np

from preflight.model.dataset import Dataset
from preflight.model.issues import BAD_ANNOTATION, NO_ROW, UNREAD_LABELS
from preflight.readers.protocol import Input, Unread

_ROWS_PER_FAULT = 4


def may_be_stale(dataset: Dataset, at: Input) -> bool:
    """Whether a good part of it is unusable, while other labels lie unread beside it."""
    has_rivals = any(issue.rule == UNREAD_LABELS for issue in dataset.issues)
    if not has_rivals or dataset.samples.objects is None:
        return False
    return _ROWS_PER_FAULT * _unusable_count(dataset, at) >= len(dataset.table)


def is_sound(dataset: Dataset, at: Input) -> bool:
    """Where a download is cut short, both formats lack the images, and the first one stands."""
    return bool(dataset.samples.objects) and not _unusable_count(dataset, at)


def stale_files(dataset: Dataset, at: Input) -> list[Unread]:
    assert at.folder is not None
    seen = "Many of its images are absent or have faulty annotations, so other labels were read."
    advice = "If you train on it, check it as the manifest."
    paths = (item.removeprefix(at.folder.prefix) for item in dataset.used)
    return [Unread(path, seen, remedy=advice) for path in paths]


def _unusable_count(dataset: Dataset, at: Input) -> int:
    """The rows with no image or with a faulty annotation, and the labels that have no row."""
    assert at.folder is not None and dataset.samples.objects is not None
    present = set(map(at.folder.item, at.pictures))
    is_absent = [path not in present for path in dataset.path_columns[0].paths]
    issues = list(chain(dataset.issues, dataset.samples.objects.issues))
    faulty = {issue.row for issue in issues if issue.rule == BAD_ANNOTATION} - {NO_ROW}
    orphans = sum(issue.rule == "orphan-annotation" for issue in issues)
    return len(faulty.union(np.flatnonzero(is_absent).tolist())) + orphans
