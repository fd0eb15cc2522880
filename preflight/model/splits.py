"""What the names of a dataset's splits say about them."""

import re

import numpy as np

from preflight.model.samples import Categories, Indices, Samples
from preflight.model.vocabulary import split_of

SPLIT_VALUE = re.compile(r"train|test|val|dev|holdout", re.IGNORECASE)


def are_folds(splits: Categories) -> bool:
    """Folds take turns as the validation set; splits do not."""
    if any(map(SPLIT_VALUE.search, splits.names)):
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


def sparing_order(splits: Categories) -> list[int]:
    """Per split, its claim to keep a leaked row: test, then validation, then the rest."""

    def rank(name: str) -> int:
        text = name.lower()
        if text in ("true", "1", "yes"):  # A column such as is_valid names the split itself.
            text = splits.column.lower()
        elif text in ("false", "0", "no") and "train" in splits.column.lower():
            text = "val"
        if "train" in text:
            return 2
        return 0 if "test" in text else 1 if re.search("val|dev|holdout", text) else 2

    return [rank(name) for name in splits.names]
