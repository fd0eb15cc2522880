"""Tell the pictures that lie in a dataset's folder and are no part of it.

People keep screenshots, charts and try-out pictures there, and the pool that the splits were drawn
from. When in doubt a picture stays a sample, since a row too many costs less than one too few.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Sequence
from itertools import chain, compress

from preflight.infer.folder_tree import without_plain_end
from preflight.infer.join import join_paths
from preflight.infer.pixels import PROBED_PAIRS, Pair, Pixels
from preflight.model.majority import at_least_half, over_half, spread
from preflight.model.vocabulary.files import is_code
from preflight.model.vocabulary.folders import is_by_product, is_models_output, needs_no_labels
from preflight.model.vocabulary.splits import is_split_folder, split_of
from preflight.storage.file_index import FilesByFolder, folder_of, folder_parts
from preflight.storage.listing import PathParts

_HANDFUL = 10  # With more pictures, a folder may be for evaluation, unless a split already is.
_MEMBERS_PER_STRAY = 4
_TIMES_SMALLER = 10  # A folder that is so much smaller than its siblings is not one of them.


def find_outsiders(
    images: Sequence[str],
    splits: Sequence[str],
    label_counts: Sequence[int],
    pixels: Pixels,
    loaded_folders: Container[str] = (),
) -> set[str]:
    """The sequences have one entry for each row. Any kind of label counts, a mask too.

    A loader reads the pictures of the loaded folders, even without a label.
    """
    pool = _pool(images, splits, label_counts, pixels)
    if all(label_counts):
        return pool
    in_splits = _without_outputs(set(compress(images, splits)))
    loaded = (image for image in images if folder_of(image) in loaded_folders)
    members = in_splits.union(compress(images, label_counts), loaded) - pool
    if not members:
        return pool | _few_outputs(images)
    bare = _in_bare_folders([image for image in images if image not in pool], members)
    if not bare:
        return pool
    left_over = leftovers(members, bare, pixels)
    has_held_out = len({split_of(name) for name in set(splits)} - {""}) > 1
    # Where folders give the labels, a larger one may be a class that was never split.
    largest = math.inf if has_held_out and not loaded_folders else _HANDFUL
    return pool | left_over | _strays(bare - left_over, members, largest)


def leftovers(members: Collection[str], others: Collection[str], pixels: Pixels) -> set[str]:
    """Those of the others that the set was made from, or that were made from it."""
    # Where the set itself lies in raw/, that word says nothing of raw/day2/.
    shared = set(chain.from_iterable(map(folder_parts, set(map(folder_of, members)))))
    folders = {
        top
        for top in set(map(folder_of, others))
        if is_by_product("".join(f"{name}/" for name in folder_parts(top) if name not in shared))
    }
    named = {image for image in others if folder_of(image) in folders}
    rest = [image for image in others if image not in named]
    return named | {copy for _, copy in _copies(members, rest, pixels)}


def among_code(images: Sequence[str], set_size: int, files: FilesByFolder) -> set[str]:
    """A handful of pictures beside as many programs are their icons and try-outs."""
    sizes = Counter(map(folder_of, images))
    few = (top for top, size in sizes.items() if size <= _HANDFUL)
    tops = {top for top in few if sum(map(is_code, files.get(top, ()))) >= sizes[top]}
    found = {image for image in images if folder_of(image) in tops} if tops else set()
    return found if _MEMBERS_PER_STRAY * len(found) <= set_size - len(found) else set()


def _pool(
    images: Sequence[str], splits: Sequence[str], label_counts: Sequence[int], pixels: Pixels
) -> set[str]:
    """The pictures of which the splits hold copies, with all their labels."""
    sizes = Counter(splits)
    training = sum(size for name, size in sizes.items() if split_of(name) == "train")
    # all/ beside train/ passes for a split. A small one of an odd name is held out, and leaks.
    drawn = {name for name in sizes if split_of(name) or (name and sizes[name] <= training)}
    # Without a training split, those in no split are what a test set has leaked from.
    if not training or len(drawn) == len(sizes):
        return set()
    rows = list(zip(images, splits, strict=True))
    in_splits = {image for image, split in rows if split in drawn}
    pairs = _copies(in_splits, [image for image, split in rows if split not in drawn], pixels)
    counts = dict(zip(images, label_counts, strict=True))
    return {copy for image, copy in pairs if counts[copy] <= counts[image]}


def _copies(originals: Collection[str], others: Collection[str], pixels: Pixels) -> list[Pair]:
    """The originals with their copies, if half of them have one. Fewer copies are a leak."""
    if not at_least_half(len(others), len(originals)):
        return []
    by_folder: defaultdict[str, list[Pair]] = defaultdict(list)
    for link in join_paths(originals, others):
        by_folder[folder_of(link.path)].append((link.image_paths[0], link.path))
    sizes = Counter(map(folder_of, others))
    candidates = [
        pairs
        for top, pairs in by_folder.items()
        if over_half(len(pairs), min(sizes[top], len(originals)))
    ]
    probed = [spread(pairs, PROBED_PAIRS) for pairs in candidates]
    copies = pixels.copies(list(chain.from_iterable(probed)))
    confirmed = list(chain.from_iterable(compress(candidates, map(copies.issuperset, probed))))
    return confirmed if at_least_half(len(confirmed), len(originals)) else []


def _without_outputs(images: set[str]) -> set[str]:
    """runs/detect/train/ holds the charts of a training run, and is no split."""
    outputs = set(filter(is_models_output, set(map(folder_of, images))))
    return {image for image in images if folder_of(image) not in outputs}


def _few_outputs(images: Sequence[str]) -> set[str]:
    """With no labels or splits, only a name such as predictions/ tells what is no sample."""
    others = _without_outputs(set(images))
    outputs = set(images) - others
    return outputs if _MEMBERS_PER_STRAY * len(outputs) <= len(others) else set()


def _in_bare_folders(images: Sequence[str], members: Collection[str]) -> set[str]:
    """Those in no folder of members, nor below one: many loaders search the inner folders too."""
    homes = set(map(folder_parts, set(map(folder_of, members))))

    def is_bare(top: str) -> bool:
        folder = folder_parts(top)
        above = (folder[:end] for end in range(1, len(folder)))
        return folder not in homes and homes.isdisjoint(above) and not needs_no_labels(top)

    bare = set(filter(is_bare, set(map(folder_of, images))))
    return {image for image in images if folder_of(image) in bare}


def _strays(images: set[str], members: Collection[str], largest: float) -> set[str]:
    """Those in small folders, if few in all. Beside a labelled day1/, day2/ holds samples."""
    smallest: dict[PathParts, float] = defaultdict(lambda: math.inf)  # Of such folders, by parent.
    for top, size in Counter(map(folder_of, members)).items():
        folder = without_plain_end(folder_parts(top))
        if folder and not is_split_folder(folder[-1]):
            smallest[folder[:-1]] = min(smallest[folder[:-1]], size)

    def is_sibling(top: str, size: int) -> bool:
        folder = without_plain_end(folder_parts(top))
        return bool(folder) and _TIMES_SMALLER * size >= smallest[folder[:-1]]

    sizes = Counter(map(folder_of, images))
    small = {top for top, size in sizes.items() if size <= largest and not is_sibling(top, size)}
    strays = {image for image in images if folder_of(image) in small}
    return strays if _MEMBERS_PER_STRAY * len(strays) <= len(members) else set()
