"""Group the files that hold one picture."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.copies.group import find_near_copies, is_blank
from preflight.model.facts import Facts
from preflight.model.samples import Indices


class Clusters(NamedTuple):
    """Per item, or -1 for a file without a copy. The last place takes NO_ITEM."""

    same_bytes: Indices  # The first file with these bytes.
    same_picture: Indices  # A number from 1, in the order of first appearance.


def find_clusters(facts: Facts, items: Indices) -> Clusters:
    items = items[~is_blank(facts.measures)[items]]
    originals = items[first_equal(facts.records["digest"][items])]
    distinct = items[originals == items]
    near = np.asarray(find_near_copies(facts.records, facts.measures, distinct))

    picture = np.full(len(facts.records) + 1, -1, np.int32)
    picture[distinct] = np.where(near >= 0, distinct[first_equal(near)], distinct)
    picture[items] = picture[originals]
    same_bytes = np.full_like(picture, -1)
    same_bytes[items] = np.where(_is_shared(originals), originals, -1)
    copies = items[_is_shared(picture[items])]
    same_picture = np.full_like(picture, -1)
    same_picture[copies] = np.unique(picture[copies], return_inverse=True)[1] + 1
    return Clusters(same_bytes, same_picture)


def first_equal(values: NDArray[Any]) -> Indices:
    """For each value, the position of the first one equal to it."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


def _is_shared(labels: Indices) -> NDArray[np.bool_]:
    return np.bincount(labels)[labels] > 1
