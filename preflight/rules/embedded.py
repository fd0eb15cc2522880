"""The embedded pictures of the kept rows, with their classes and their copies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from preflight.duplicates.clusters import first_equal
from preflight.model.embeddings import Vectors
from preflight.model.samples import Flags, Indices
from preflight.rules import needs
from preflight.rules.augmented import find_sources
from preflight.rules.evidence import Evidence

NO_CLASS = -1
_MOST_EDITS = 32  # More files than this share a word such as "rot", and not a source.


class Pictures(NamedTuple):
    items: Indices  # Ascending.
    vectors: Vectors
    classes: Indices  # Into Evidence.classes.names. NO_CLASS unless it has exactly one label.
    originals: Indices  # The place of the first of its copies, which may be its own.

    def only(self, chosen: Flags) -> "Pictures":
        if chosen.all():
            return self
        originals = first_equal(self.originals[chosen])
        return Pictures(self.items[chosen], self.vectors[chosen], self.classes[chosen], originals)

    @property
    def is_original(self) -> Flags:
        return np.asarray(self.originals == np.arange(len(self.items)))


def embedded_pictures(data: Evidence) -> Pictures:
    assert data.embeddings is not None
    items, vectors = data.embeddings
    pictures = Pictures(items, vectors, _classes(data)[items], _originals(data, items, vectors))
    return pictures.only(np.isin(items, data.whole_items(data.roles[0])))


def _classes(data: Evidence) -> Indices:
    """Return each item's class. The classes of its objects say little of the whole picture."""
    lowest = np.full(len(data.paths) + 1, np.iinfo(np.int64).max)  # The last takes NO_ITEM.
    highest = np.full_like(lowest, NO_CLASS)
    labels = data.classes
    if labels and labels.objects is None:
        kept = data.kept_occurrences(labels)
        items, codes = data.roles[0].items[labels.rows[kept]], labels.codes[kept]
        np.minimum.at(lowest, items, codes)
        np.maximum.at(highest, items, codes)
    return np.where(lowest == highest, highest, NO_CLASS)


def _originals(data: Evidence, items: Indices, vectors: Vectors) -> Indices:
    """Join the copies that the search found, those that their names show, and equal vectors."""
    digests = [xxhash.xxh3_64_intdigest(vector.tobytes()) for vector in vectors]
    groupings = [first_equal(np.array(digests, np.uint64))]
    if needs.FILES.is_met(data):
        clusters = data.clusters.same_picture[items]
        groupings.append(first_equal(np.where(clusters >= 0, clusters, ~items)))
        groupings.append(_edits_of_one_source([data.paths[item] for item in items.tolist()]))
    originals = np.arange(len(items))
    while True:
        before = originals
        for groups in groupings:
            lowest = originals.copy()
            np.minimum.at(lowest, groups, originals)
            originals = lowest[lowest[groups]]
        if (originals == before).all():
            return originals


def _edits_of_one_source(paths: Sequence[str]) -> Indices:
    """Return for each file the first one of its source, since the search misses most edits."""
    firsts, is_edit = find_sources(paths)
    are_edits = np.isin(firsts, firsts[is_edit]) & (np.bincount(firsts)[firsts] <= _MOST_EDITS)
    return np.where(are_edits, firsts, np.arange(len(paths)))
