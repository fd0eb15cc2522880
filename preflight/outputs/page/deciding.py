"""What the page's script needs to know in order to take and save decisions."""

import os
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.result import Result
from preflight.model.review import SPLIT_LEAK
from preflight.model.samples import Indices
from preflight.outputs.escaping import short_name
from preflight.rules.review import split_ranks

_SAVED_NAME = "reviewed.csv"
_LONGEST_SPLIT = 20  # It stands on a button.


def has_unread_file(result: Result) -> bool:
    """Tell whether decisions lie where people put them, although this run was not given any."""
    if result.summary.settings.get("reviewed"):
        return False
    folders = [os.curdir]
    if result.table.location:
        folders += [result.table.location, os.path.dirname(result.table.location)]
    return any(os.path.isfile(os.path.join(folder, _SAVED_NAME)) for folder in folders)


def split_order(result: Result) -> list[str]:
    """List the splits, starting with the one that has the best claim to a leaked picture."""
    splits = result.samples.splits
    if splits is None:
        return []
    return [splits.names[code] for code in np.argsort(split_ranks(splits))]


def spared_splits(result: Result, table: NDArray[Any], entries: Indices) -> dict[int, str]:
    """For each file that is itself in several splits, name the one that keep-one leaves it in."""
    splits = result.samples.splits
    if splits is None:
        return {}
    rule = [each.name for each in result.findings.rules].index(SPLIT_LEAK)
    is_leak = table["rule"] == rule
    codes_by_entry: dict[int, set[int]] = defaultdict(set)
    codes = splits.codes[table["row"][is_leak]]
    for entry, code in zip(entries[is_leak].tolist(), codes.tolist(), strict=True):
        if code >= 0:
            codes_by_entry[entry].add(code)
    ranks = split_ranks(splits).tolist()
    return {
        entry: short_name(splits.names[min(held, key=ranks.__getitem__)], _LONGEST_SPLIT)
        for entry, held in codes_by_entry.items()
        if len(held) > 1
    }
