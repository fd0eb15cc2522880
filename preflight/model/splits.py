"""What the names of a dataset's splits say about them."""

import re

import numpy as np

from preflight.model.samples import Categories, Flags, Indices, Samples
from preflight.model.vocabulary.splits import may_name_split, split_of, splits_named_in

NO_FOLD = -1
VALIDATION_FOLD = 0  # It stands in for the validation split of a set that has none.


def are_folds(splits: Categories) -> bool:
    """Folds take turns as the validation set; splits do not."""
    if any(map(may_name_split, splits.names)):
        return False
    if any("fold" in text.lower() for text in (splits.column, *splits.names)):
        return True
    numbered = all(re.fullmatch(r"-?\d+", name) for name in splits.names)
    return numbered and len(splits.names) > 2 and "partition" not in splits.column.lower()


def rows_of_split(samples: Samples, kind: str) -> Indices:
    """The rows of the splits whose names say train, val or test."""
    if samples.splits is None:
        return np.empty(0, np.int64)
    codes = [code for code, name in enumerate(samples.splits.names) if split_of(name) == kind]
    return np.flatnonzero(np.isin(samples.splits.codes, codes))


def is_in_test_split(samples: Samples) -> Flags:
    if samples.splits is None:
        return np.zeros(len(samples.checked), bool)
    tests = [code for code, rank in enumerate(sparing_order(samples.splits)) if rank == 0]
    return np.isin(samples.splits.codes, tests)


def sparing_order(splits: Categories) -> list[int]:
    """Per split, its claim to keep a leaked row: test, then validation, then the rest."""
    named_by_column = splits_named_in(splits.column)

    def rank(name: str) -> int:
        named = splits_named_in(name)
        if name.lower() in ("true", "1", "yes"):  # A column such as is_valid names the split.
            named = named_by_column
        elif name.lower() in ("false", "0", "no") and "train" in named_by_column:
            named = {"val"}
        if not named or "train" in named:
            return 2
        return 0 if "test" in named else 1

    return [rank(name) for name in splits.names]
