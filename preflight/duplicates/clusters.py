"""Cluster the files that have the same bytes, and those that hold the same picture."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.duplicates.classes import differ_by_class
from preflight.duplicates.compare import Comparer
from preflight.duplicates.near_copies import find_near_copies, is_blank
from preflight.duplicates.scenes import SceneOf, part_by_scene
from preflight.model.facts import Facts
from preflight.model.samples import Categories, Flags, Indices, Samples


class Clusters(NamedTuple):
    """Each item's cluster, or -1 if it has no copy. The last entry is for NO_ITEM."""

    same_bytes: Indices  # The first file with these bytes.
    same_picture: Indices  # A number from 1, in the order of first appearance.


def find_clusters(
    facts: Facts, items: Indices, samples: Samples | None = None, scene_of: SceneOf | None = None
) -> Clusters:
    items = items[~is_blank(facts.measures)[items]].astype(np.int32)
    originals = items[first_equal(facts.records["digest"][items])]
    distinct = items[originals == items]
    near = np.asarray(find_near_copies(facts.records, facts.measures, distinct))

    picture = np.full(len(facts.records) + 1, -1, np.int32)
    picture[distinct] = np.where(near >= 0, distinct[first_equal(near)], distinct)
    alike = distinct[near >= 0]
    if scene_of:
        parted = part_by_scene(facts, alike, picture[alike], scene_of)
        picture[alike] = alike[first_equal(parted)]
    elif samples and samples.labels and len(alike):
        labels = _codes(facts, samples, samples.labels)
        leaving = alike[differ_by_class(facts, alike, picture[alike], labels)]
        kinds = picture[leaving].astype(np.int64) << 32 | labels[leaving]
        picture[leaving] = leaving[first_equal(kinds)]
    picture[items] = picture[originals]
    if samples and samples.groups:
        in_cluster = _is_shared(picture[items])
        members = items[in_cluster]
        picture[members] = _without_neighbours(
            facts, samples, members, originals[in_cluster], picture[members]
        )

    same_bytes = np.full_like(picture, -1)
    same_bytes[items] = np.where(_is_shared(originals), originals, -1)
    copies = items[_is_shared(picture[items])]
    same_picture = np.full_like(picture, -1)
    same_picture[copies] = np.unique(picture[copies], return_inverse=True)[1] + 1
    return Clusters(same_bytes, same_picture)


def _without_neighbours(
    facts: Facts, samples: Samples, items: Indices, originals: Indices, pictures: Indices
) -> Indices:
    """New cluster labels, in which a mere neighbour stays only with files of the same bytes."""
    is_neighbour = _mere_neighbours(facts, samples, items, pictures)
    stays = np.isin(originals, originals[~is_neighbour])
    labels = originals.copy()
    labels[stays] = originals[stays][first_equal(pictures[stays])]
    return labels


def _mere_neighbours(facts: Facts, samples: Samples, items: Indices, pictures: Indices) -> Flags:
    """Which items are in their cluster only because slices or frames of one group look alike.

    A series shares its group, size and format. One file of each series stays: the one most like
    the rest of its cluster. A cluster that may be a leak loses no file.
    """
    groups = _codes(facts, samples, samples.groups)[items]
    splits = _codes(facts, samples, samples.splits)[items]
    may_leak = (splits < 0) | (splits != splits[first_equal(pictures)])
    traits = [facts.records[name][items] for name in ("width", "height", "format")]
    groups = np.where(groups < 0, ~items, groups)  # An item without a group is alone in its own.
    series = first_equal(np.rec.fromarrays([pictures, groups, *traits]))

    # Each cluster's first series is compared with another of its series, and the rest with it.
    partners = first_equal(pictures)
    is_first = series == partners
    other_series = np.arange(len(items))
    other_series[partners[~is_first]] = np.flatnonzero(~is_first)
    partners[is_first] = other_series[partners[is_first]]
    distances = Comparer(facts.records, facts.measures).distances(items, items[partners])
    order = np.argsort(distances, kind="stable")
    leaves = np.empty(len(items), bool)
    leaves[order] = first_equal(series[order]) != np.arange(len(items))
    return leaves & ~np.isin(pictures, pictures[may_leak])


def _codes(facts: Facts, samples: Samples, column: Categories | None) -> Indices:
    """Each item's code in a column, or -1 if its rows differ, are blank, or are not checked."""
    codes = column.codes if column else np.zeros(len(samples.checked), np.int64)
    lowest = np.full(len(facts.records) + 1, np.iinfo(np.int64).max)  # The last takes NO_ITEM.
    highest = np.full_like(lowest, -1)
    for role in samples.roles:
        np.minimum.at(lowest, role.items, codes)
        np.maximum.at(highest, role.items, codes)
    return np.where(lowest == highest, lowest, -1)


def first_equal(values: NDArray[Any]) -> Indices:
    """For each value, the position of the first one equal to it."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts[inverse]


def _is_shared(labels: Indices) -> NDArray[np.bool_]:
    return np.bincount(labels)[labels] > 1
