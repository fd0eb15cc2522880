"""Tell the scenes of a fixed camera apart by their objects, since their pixels hardly differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from preflight.duplicates.compare import Comparer
from preflight.duplicates.spectra import Floats
from preflight.model.facts import Facts
from preflight.model.samples import Flags, Indices

_LEAST_OVERLAP = 0.6
# As a share of the picture. The pixels would show so large an object move, so its box may be loose.
_LARGE_BOX = 0.1
# These bound the work for a long video and for a crowded picture.
_MOST_COMPARED = 64
_MOST_BOXES = 32
_CAMERA_SHARE, _FEWEST_FRAMES = 0.1, 5  # So many files of one size may be from one camera.


class Scene(NamedTuple):
    """The objects of one picture, sorted by class."""

    classes: Indices
    boxes: Floats  # Corners as shares of the picture, from its centre. NaN where there is no box.


SceneOf = Callable[[int], Scene | None]  # None for an item whose objects are not known.


def part_by_scene(facts: Facts, items: Indices, pictures: Indices, scene_of: SceneOf) -> Indices:
    """Return new cluster labels, in which only files with the same objects stay together."""
    labels = pictures.copy()
    comparer = Comparer(facts.records, facts.measures)
    possible_turns = partial(_possible_turns, facts, comparer)
    sizes, is_usual_size = _sizes(facts)
    order = np.argsort(pictures, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(pictures[order])) + 1):
        members = items[places]
        if len(members) < 2:
            continue
        # A camera's frames have one size, or a few that much of the set has.
        is_resized = sizes[members] != sizes[members[0]]
        if is_resized.any() and not is_usual_size[members].all():
            continue
        scenes = {item: scene for item in members.tolist() if (scene := scene_of(item))}
        if not scenes:
            continue
        leaders = dict(_leaders(scenes, possible_turns))
        known = np.array(list(scenes)[:_MOST_COMPARED])
        for item in members.tolist():
            if item not in leaders:
                leaders[item] = leaders[_closest(comparer, item, known)]
        # One frame at two sizes is a copy, whatever its objects are.
        resized, frames = members[is_resized], members[~is_resized][:_MOST_COMPARED]
        if len(resized):
            originals = np.array([_closest(comparer, item, frames) for item in resized.tolist()])
            is_copy = comparer.plain_copies(resized, originals)
            for item, original in zip(resized[is_copy], originals[is_copy], strict=True):
                leaders[int(item)] = leaders[int(original)]
        labels[places] = [leaders[item] for item in members.tolist()]
    return labels


def _sizes(facts: Facts) -> tuple[Indices, Flags]:
    """A number for each file's size, however it is turned, and whether many files have it."""
    short, long = np.sort([facts.records["width"], facts.records["height"]], axis=0)
    keys = short.astype(np.int64) << 32 | long
    _, sizes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes, counts[sizes] >= max(_CAMERA_SHARE * len(sizes), _FEWEST_FRAMES)


def _closest(comparer: Comparer, item: int, others: Indices) -> int:
    return int(others[comparer.distances(np.full(len(others), item), others).argmin()])


def _possible_turns(facts: Facts, comparer: Comparer, item: int, others: Indices) -> Flags:
    """For each other picture, the orientations in which this one's boxes may lie there.

    Boxes turn only with the pixels: an object that moved to the opposite side is no mirror image.
    """
    possible = comparer.fitting_orientations(others, np.full(len(others), item))
    possible[:, 0] = True  # A turned copy may have been given its original's labels.
    # Labels may follow an EXIF orientation or ignore it.
    tags = facts.records["orientation"]
    possible[(tags[others] > 1) | (tags[item] > 1)] = True
    return possible


def _leaders(
    scenes: dict[int, Scene], possible_turns: Callable[[int, Indices], Flags]
) -> Iterator[tuple[int, int]]:
    """Yield each item with the item that stands for its scene."""
    by_classes = defaultdict(list)
    for item, scene in scenes.items():
        by_classes[scene.classes.tobytes()].append(item)
    for items in by_classes.values():
        files, classes = np.array(items), scenes[items[0]].classes
        boxes = np.array([scenes[item].boxes for item in items])
        # Like scenes sort close together, however they are turned.
        order = np.argsort(np.nansum(np.abs(boxes), axis=(1, 2)), kind="stable")
        is_free = np.ones(len(items), bool)
        for rank, leader in enumerate(order.tolist()):
            if not is_free[leader]:
                continue
            others = order[rank + 1 : rank + _MOST_COMPARED]
            others = others[is_free[others]]
            yield items[leader], items[leader]
            if not len(others):
                continue
            turns = possible_turns(items[leader], files[others])
            alike = others[_same_places(classes, boxes[leader], boxes[others], turns)]
            is_free[alike] = False
            yield from ((items[place], items[leader]) for place in alike.tolist())


def _same_places(classes: Indices, boxes: Floats, others: Floats, turns: Flags) -> Flags:
    """Which of the other pictures have a box of the same class on each of these boxes."""
    chosen = np.flatnonzero(~np.isnan(boxes[:, 0]))[:_MOST_BOXES]
    same_class = classes[chosen, None] == classes
    alike = np.zeros(len(others), bool)
    for turned, is_possible in zip(_orientations(boxes[chosen]), turns.T, strict=True):
        unsure = np.flatnonzero(is_possible & ~alike)
        if not len(unsure):
            continue
        matches = _overlap_well(turned[:, None], others[unsure, None]) & same_class
        alike[unsure] = matches.any(axis=2).all(axis=1)
    return alike


def _orientations(boxes: Floats) -> Iterator[Floats]:
    """Yield the boxes as they lie in each mirrored or quarter-turned copy, as `oriented` counts."""
    for upright in (boxes, boxes[:, [1, 0, 3, 2]]):
        for signs in ([1, 1], [-1, 1], [1, -1], [-1, -1]):
            yield np.sort(upright.reshape(-1, 2, 2) * signs, axis=1).reshape(-1, 4)


def _overlap_well(one: Floats, other: Floats) -> Flags:
    sides = np.minimum(one[..., 2:], other[..., 2:]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(0).prod(axis=-1)
    area, other_area = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (one, other))
    smaller, union = np.minimum(area, other_area), area + other_area - shared
    return np.asarray(shared >= _LEAST_OVERLAP * np.where(smaller >= _LARGE_BOX, smaller, union))
