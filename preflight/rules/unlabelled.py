"""Find the splits that have no labels of any kind, beside one that has."""

import numpy as np

from preflight.model.issues import NO_ROW
from preflight.model.samples import NO_ITEM, Flags
from preflight.model.vocabulary.folders import is_unlabelled_on_purpose
from preflight.model.vocabulary.splits import split_of
from preflight.rules.evidence import Evidence


def _labelled_rows(data: Evidence) -> dict[str, Flags]:
    """Flag the rows that have each kind of label, by its name for people."""
    samples, kinds = data.samples, {}
    if samples.objects is not None:
        rows = samples.objects.rows
        kinds["objects"] = np.bincount(rows[rows != NO_ROW], minlength=len(data.kept)) > 0
    if samples.labels:
        kinds["classes"] = samples.labels.codes >= 0
    for role in data.roles:
        if role.kind != "image":
            name = f"{role.kind}s"
            kinds[name] = kinds.get(name, False) | (role.items != NO_ITEM)
    if "caption" in data.table.columns:
        captions = data.table.column(data.table.columns.index("caption"))
        kinds["captions"] = np.array([bool(text.strip()) for text in captions], bool)
    return {name: flags for name, flags in kinds.items() if flags.any()}


def unlabelled_splits(data: Evidence) -> dict[int, str]:
    """For each such split for training or validation, by its code, name what the others have."""
    splits = data.samples.splits
    # A sample's label files are not all read.
    if not splits or (data.sampled and data.samples.objects is not None):
        return {}
    expected = [
        code
        for code, name in enumerate(splits.names)
        if split_of(name) in ("train", "val") and not is_unlabelled_on_purpose(name)
    ]
    kinds = _labelled_rows(data) if expected else {}
    if not kinds:
        return {}
    labelled = splits.codes[np.any(list(kinds.values()), axis=0)]
    bare = np.setdiff1d(np.intersect1d(expected, splits.codes[data.kept]), labelled)
    return dict.fromkeys(bare.tolist(), " or ".join(kinds))


def rows_said_once(data: Evidence, rule: str) -> Flags:
    """Flag the rows for which their split's finding stands, unless the user rejects each."""
    if "error" in data.settings.severities.get(rule, {}).values():
        return np.zeros(len(data.kept), bool)
    if data.is_ignored("missing-label", data.roles[0]):
        return np.zeros(len(data.kept), bool)
    return np.isin(data.split_codes().codes, list(unlabelled_splits(data)))
