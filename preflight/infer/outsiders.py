"""Tell the pictures that lie in a dataset's folder and are no part of it.

People keep screenshots, charts and try-out pictures there, and the pool that the splits were drawn
from. When in doubt a picture stays a sample, since a row too many costs less than one too few.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import compress

from preflight.infer.join import join_paths
from preflight.infer.pixels import PROBED_PAIRS, Pixels
from preflight.model.majority import over_half, spread
from preflight.model.vocabulary import (
    is_by_product,
    is_models_output,
    is_split_folder,
    needs_no_labels,
    only_says_pictures,
    split_of,
)
from preflight.storage.file_index import folder_of, folder_parts
from preflight.storage.listing import PathParts

_MEMBERS_PER_OUTSIDER = 2  # With more unlabelled pictures, the labels are the exception.
_TIMES_SMALLER = 10  # A folder that is so much smaller than its siblings is not one of them.


def find_outsiders(
    images: Sequence[str], splits: Sequence[str], is_labelled: Sequence[bool], pixels: Pixels
) -> set[str]:
    """The arguments have one entry for each row. Any kind of label counts, a mask's too."""
    in_splits = _without_outputs(set(compress(images, splits)))
    pool = _pool(images, splits, pixels)
    members = in_splits.union(compress(images, is_labelled)) - pool
    bare = _in_bare_folders([image for image in images if image not in pool], members)
    if not members or not bare:
        return pool
    left_over = leftovers(members, bare, pixels)
    doubtful = _without_siblings(bare - left_over, members)
    are_few = _MEMBERS_PER_OUTSIDER * len(bare - left_over) <= len(members)
    return pool | left_over | (doubtful if are_few else set())


def leftovers(members: Collection[str], others: Collection[str], pixels: Pixels) -> set[str]:
    """Those of the others that the set was made from, or that were made from it."""
    folders = set(filter(is_by_product, set(map(folder_of, others))))
    named = {image for image in others if folder_of(image) in folders}
    return named | copies(members, [image for image in others if image not in named], pixels)


def copies(originals: Collection[str], others: Collection[str], pixels: Pixels) -> set[str]:
    """In the folders that mostly repeat the originals, those pictures that have their names."""
    by_folder: defaultdict[str, dict[str, str]] = defaultdict(dict)  # The copy of each original.
    for link in join_paths(originals, others) if originals else ():
        by_folder[folder_of(link.path)][link.image_paths[0]] = link.path
    counts = Counter(map(folder_of, others))
    found: set[str] = set()
    for top, namesakes in by_folder.items():
        probed = spread(list(namesakes.items()), PROBED_PAIRS)
        if over_half(len(namesakes), counts[top]) and pixels.are_identical(probed):
            found.update(namesakes.values())
    return found


def _pool(images: Sequence[str], splits: Sequence[str], pixels: Pixels) -> set[str]:
    """The pictures of which the splits hold copies."""
    sizes = Counter(splits)
    training = sum(size for name, size in sizes.items() if split_of(name) == "train")
    if not training:  # Those in no split are then what a test set has leaked from.
        return set()
    # all/ beside train/ passes for a split. A small one of an odd name is held out, and leaks.
    drawn = {name for name in sizes if split_of(name) or (name and sizes[name] <= training)}
    rows = list(zip(images, splits, strict=True))
    in_splits = {image for image, split in rows if split in drawn}
    return copies(in_splits, [image for image, split in rows if split not in drawn], pixels)


def _without_outputs(images: set[str]) -> set[str]:
    """runs/detect/train/ holds the charts of a training run, and is no split."""
    outputs = set(filter(is_models_output, set(map(folder_of, images))))
    return {image for image in images if folder_of(image) not in outputs}


def _in_bare_folders(images: Sequence[str], members: Collection[str]) -> set[str]:
    """Those whose folders hold no member, and are not named as needing no labels."""
    folders = set(map(folder_of, images)).difference(map(folder_of, members))
    bare = {top for top in folders if not needs_no_labels(top)}
    return {image for image in images if folder_of(image) in bare}


def _without_siblings(images: set[str], members: Collection[str]) -> set[str]:
    """Beside a labelled cat/ or day1/, an unlabelled bird/ or day2/ holds samples too."""
    sizes: defaultdict[PathParts, list[int]] = defaultdict(list)  # Of such folders, by parent.
    for top, count in Counter(map(folder_of, members)).items():
        *parent, name = folder_parts(top) or [""]
        if name and not (is_split_folder(name) or only_says_pictures(name)):
            sizes[tuple(parent)].append(count)
    smallest = {parent: min(counts) for parent, counts in sizes.items()}
    siblings = {
        top
        for top, count in Counter(map(folder_of, images)).items()
        if top and _TIMES_SMALLER * count >= smallest.get(folder_parts(top)[:-1], math.inf)
    }
    return {image for image in images if folder_of(image) not in siblings}
