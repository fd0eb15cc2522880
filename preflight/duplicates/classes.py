"""Tell apart pictures whose small difference is their class: 6 and 9, or a lamp on and off."""

import numpy as np

from preflight.duplicates.compare import Comparer
from preflight.model.facts import Facts
from preflight.model.samples import Flags, Indices

# Fewer may be edited copies that were labelled wrongly. The share is of the smaller class.
_FEWEST_CLUSTERS, _LEAST_SHARE = 3, 0.25


def differ_by_class(facts: Facts, items: Indices, firsts: Indices, labels: Indices) -> Flags:
    """Which items differ from their cluster's first in a way that goes with the label.

    `firsts` has each item's first, and `labels` the label of every file and of NO_ITEM, or -1.
    """
    pairs = np.sort([labels[items], labels[firsts]], axis=0).astype(np.int64)
    disputed = (pairs[0] >= 0) & (pairs[0] != pairs[1])
    comparer = Comparer(facts.records, facts.measures)
    differs = disputed.copy()
    differs[disputed] = ~comparer.plain_copies(items[disputed], firsts[disputed])
    pair_codes = pairs[0] << 32 | pairs[1]
    in_clusters = np.unique([pair_codes[differs], firsts[differs]], axis=1)
    codes, cluster_counts = np.unique(in_clusters[0], return_counts=True)
    _, picture_counts = np.unique(pair_codes[differs], return_counts=True)
    class_sizes = np.bincount(labels[labels >= 0])
    smaller = np.minimum(class_sizes[codes >> 32], class_sizes[codes & 0xFFFFFFFF])
    is_usual = (cluster_counts >= _FEWEST_CLUSTERS) & (picture_counts >= _LEAST_SHARE * smaller)
    # A small circle roughly fits a small square, and an M fits a W that is upside down.
    by_chance = disputed.copy()
    if disputed.any():
        comparer.sample_crowd(np.flatnonzero(labels[:-1] >= 0))
        by_chance[disputed] = comparer.match_by_chance(items[disputed], firsts[disputed])
    return by_chance | (differs & np.isin(pair_codes, codes[is_usual]))
