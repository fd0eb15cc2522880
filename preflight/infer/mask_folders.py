"""Find the folders of masks that lie beside the images, by the names of their files."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple, TypeVar

from preflight.model.issues import UNREAD_LABELS, Issue
from preflight.model.majority import mostly
from preflight.model.vocabulary import (
    CHANNEL_ENDING,
    is_like_pictures,
    is_mask_folder,
    names_image,
    only_says_pictures,
    split_extension,
    split_words,
    words,
)
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import INSIDE

Names = Mapping[PathParts, Sequence[str]]  # Images, or a sample of them.
Lister = Callable[[list[PathParts]], list[Listing | None]]
Scales = Callable[[PathParts], int]  # What a file weighs when compressed, in bytes, or 0.
Each = TypeVar("Each")

PAIRED_SHARE = 0.8
_SAMPLE = 200
_LEVELS = 4  # How far above an image the masks' folder may branch off.
_FEW = 12  # Folders looked into, of the many that one level may have.
_FEW_SIBLINGS = 4
_WEIGHED = 5
_LIGHTEST_PHOTO = 2000
# What a photo weighs at least, in parts of its partner. PNG is far heavier than JPEG.
_PHOTO_SHARE, _PHOTO_SHARE_ACROSS_FORMATS = 0.4, 1.5
_HEAD = re.compile(r"[^\W\d_]+[_.-]?(?=\d)|[^\W\d_]+[_.-]")
_TAIL = re.compile(r"[_.-][^\W\d_][^_.-]*\Z")
_ANY_CHANNEL = "_000?"
_MASK_TAIL = re.compile(r"(?:[_. -]*[^\W\d_].*)?")
_FOR_THE_EYE = frozenset(["color", "colour", "rgb", "vis", "viz", "overlay", "preview"])
_BY_INSTANCE = frozenset(["instance", "object", "panoptic"])


class Renaming(NamedTuple):
    """From img_7_sat.jpg to gt_7_mask.png: what goes at each end of the stem, and what comes."""

    old_head: str = ""
    old_tail: str = ""
    head: str = ""
    ending: str = ""  # With the extension.

    def __call__(self, name: str) -> str:
        return self.head + self.core(split_extension(name)[0]) + self.ending

    def core(self, stem: str) -> str:
        stem = stem.removeprefix(self.old_head)
        if self.old_tail == _ANY_CHANNEL:
            return CHANNEL_ENDING.sub("", stem)
        return stem.removesuffix(self.old_tail)


@dataclass(frozen=True)
class Swap:
    """A folder on the way to the images, and what stands in its place on the way to the masks."""

    depth: int
    old: PathParts  # Empty where the masks' folder lies among the images.
    new: PathParts
    lacking: frozenset[PathParts]  # Folders above `old` that are known to hold no masks.
    rename: Renaming = Renaming()  # noqa: RUF009
    share: float = 0

    def covers(self, folder: PathParts) -> bool:
        above, own = folder[: self.depth], folder[self.depth : self.depth + 1]
        return own == self.old and len(above) == self.depth and above not in self.lacking

    def top(self, folder: PathParts) -> PathParts:
        return folder[: self.depth] + self.new

    def apply(self, folder: PathParts) -> PathParts:
        return self.top(folder) + folder[self.depth + 1 :]


@dataclass(frozen=True)
class MaskFolders:
    swaps: tuple[Swap, ...]
    rivals: tuple[Swap, ...]  # They pair too, with images that have their masks already.
    root_name: str = ""  # Set where the masks lie beside the root.

    @cached_property
    def _places(self) -> dict[str, tuple[str, Renaming] | None]:
        return {}

    def mask_of(self, image: str) -> str:
        """Empty if the image's folder has no masks beside it."""
        start = max(image.rfind("/") + 1, len(split_store(image)[0]))
        if (folder := image[:start]) not in self._places:
            self._places[folder] = self._place(folder)
        place = self._places[folder]
        return place[0] + place[1](image[start:]) if place and image else ""

    def _place(self, path: str) -> tuple[str, Renaming] | None:
        store, rest = split_store(path)
        above = (self.root_name,) if self.root_name else ()
        folder = (*above, *rest.split("/")[:-1])
        swap = next((swap for swap in self.swaps if swap.covers(folder)), None)
        if swap is None:
            return None
        return store + "../" * len(above) + "/".join((*swap.apply(folder), "")), swap.rename

    def without_masks(self, folders: Mapping[PathParts, Each]) -> dict[PathParts, Each]:
        swaps = () if self.root_name else (*self.swaps, *self.rivals)
        tops = {swap.top(folder) for swap in swaps for folder in filter(swap.covers, folders)}
        return {
            folder: content
            for folder, content in folders.items()
            if tops.isdisjoint(folder[:end] for end in range(len(folder) + 1))
        }

    def unread(self) -> Iterator[Issue]:
        message = "These masks pair with the images too, and were not read. Name them with --mask."
        for name in sorted({"/".join(swap.new) for swap in self.rivals}):
            yield Issue(UNREAD_LABELS, message, path=name)


def split_store(path: str) -> tuple[str, str]:
    """`train.zip::` and what follows it."""
    store, mark, rest = path.rpartition(INSIDE)
    return store + mark, rest


def find_mask_folders(
    images: Names, list_folders: Lister, root_name: str, weigh: Scales | None = None
) -> MaskFolders | None:
    """The root's name is empty where nothing outside it may be looked at."""
    found = _find(images, list_folders, weigh)
    if found or not only_says_pictures(root_name):
        return found
    found = _find(
        {(root_name, *folder): names for folder, names in images.items()},
        lambda folders: list_folders([_from_above(folder, root_name) for folder in folders]),
    )
    return found and replace(found, root_name=root_name)


def _from_above(folder: PathParts, root_name: str) -> PathParts:
    return folder[1:] if folder[:1] == (root_name,) else ("..", *folder)


def _find(images: Names, list_folders: Lister, weigh: Scales | None = None) -> MaskFolders | None:
    tried = (_try(swap, images, list_folders) for swap in _candidates(images, list_folders))
    swaps: list[Swap] = []
    rivals: list[Swap] = []
    for swap in sorted(filter(None, tried), key=_order):
        if any(_is_claimed(swap, other, images) for other in swaps):
            continue
        if weigh and _holds_photos(swap, images, weigh):
            continue
        is_new = not any(
            swap.covers(folder) and other.covers(folder) for other in swaps for folder in images
        )
        (swaps if is_new else rivals).append(swap)
    rivals = [rival for rival in rivals if all(rival.new != swap.new for swap in swaps)]
    return MaskFolders(tuple(swaps), tuple(rivals)) if swaps else None


def _order(swap: Swap) -> tuple[object, ...]:
    """Training images have the first claim, and class ids come before other kinds of masks."""
    old = "".join(swap.old)
    splits = split_words(old)
    is_held_out = bool(splits) and "train" not in splits
    drawback = _drawback(" ".join((*swap.new, swap.rename.ending)))
    return is_held_out, not is_like_pictures(old), drawback, -swap.share, swap.old, swap.new


def _drawback(name: str) -> int:
    found = words(name)
    return 2 if found & _FOR_THE_EYE else int(bool(found & _BY_INSTANCE))


def _is_claimed(swap: Swap, other: Swap, images: Names) -> bool:
    """test/1.png does not get the mask of train/1.png."""
    if (swap.depth, swap.new) != (other.depth, other.new):
        return False
    ours, theirs = (
        {
            (each.apply(f), each.rename(name))
            for f in filter(each.covers, images)
            for name in images[f]
        }
        for each in (swap, other)
    )
    return not ours.isdisjoint(theirs)


def _holds_photos(swap: Swap, images: Names, weigh: Scales) -> bool:
    """As the gt/ of a restoration task does. Only workers decode, but flat regions weigh little."""
    if is_like_pictures("".join(swap.old)):
        return False  # Masks that were saved as JPEG can weigh as much as photos.
    votes = []
    for folder, name in _spread(_covered(swap, images), _WEIGHED):
        partner = swap.rename(name)
        is_alike = split_extension(name)[1].lower() == split_extension(partner)[1].lower()
        least = (_PHOTO_SHARE if is_alike else _PHOTO_SHARE_ACROSS_FORMATS) * weigh((*folder, name))
        votes.append(weigh((*swap.apply(folder), partner)) >= max(least, _LIGHTEST_PHOTO))
    return mostly(votes)


def _covered(swap: Swap, images: Names) -> list[tuple[PathParts, str]]:
    return [(folder, name) for folder in filter(swap.covers, images) for name in images[folder]]


def _spread(items: Sequence[Each], count: int) -> Sequence[Each]:
    return items[:: len(items) // count + 1]


def _candidates(images: Names, list_folders: Lister) -> Iterator[Swap]:
    below: defaultdict[PathParts, set[PathParts]] = defaultdict(set)
    for folder in images:
        for depth in range(max(0, len(folder) - _LEVELS), len(folder) + 1):
            below[folder[:depth]].add(folder[depth : depth + 1])
    for depth in sorted(set(map(len, below))):
        parents = _spread(sorted(each for each in below if len(each) == depth), _FEW)
        beside = {
            parent: list(filter(is_mask_folder, listing.folders))[:_FEW] if listing else []
            for parent, listing in zip(parents, list_folders(list(parents)), strict=True)
        }
        for name in sorted(set(chain.from_iterable(beside.values()))):
            having = [parent for parent in parents if name in beside[parent]]
            lacking = frozenset(parents).difference(having)
            (listing,) = list_folders([(*having[0], name)])
            inner = listing.folders if listing and len(listing.folders) <= _FEW else []
            olds = sorted({old for parent in having for old in below[parent]})
            for old in _spread([old for old in olds if not _names_masks("".join(old))], _FEW):
                for new in [(name,), *((name, each) for each in inner)]:
                    ours, theirs = (split_words(" ".join(each)) for each in (old, new))
                    if ours & theirs or not (ours and theirs):
                        yield Swap(depth, old, new, lacking)


def _names_masks(name: str) -> bool:
    """Or, as `unmasked` does, a class that goes with the class `mask`."""
    return is_mask_folder(name) or "mask" in name.lower()


def _try(swap: Swap, images: Names, list_folders: Lister) -> Swap | None:
    sample = _spread(_covered(swap, images), _SAMPLE)
    votes: Counter[Renaming] = Counter()
    # A few rows first, since each may cost a listing.
    for rows in (_spread(sample, _FEW), sample):
        votes.clear()
        listings = list_folders([swap.apply(folder) for folder, _ in rows])
        for (_, name), listing in zip(rows, listings, strict=True):
            votes.update(set(_renamings(name, listing.files)) if listing else ())
        if not votes:
            return None
    enough = [each for each, count in votes.items() if count >= PAIRED_SHARE * len(sample)]
    if not enough:
        return None
    rename = min(enough, key=lambda r: (_drawback(r.ending), -votes[r], len("".join(r)), r))
    if _may_be_a_class(swap, rename, *sample[0], list_folders):
        return None
    return replace(swap, rename=rename, share=votes[rename] / len(sample))


def _renamings(name: str, files: list[str]) -> Iterator[Renaming]:
    """Each way in which one of these files is named after the image."""
    stem = split_extension(name)[0]
    heads = {"", *(_match(_HEAD, file) for file in _spread(files, 3))}
    tail = found[0] if (found := _TAIL.search(stem)) else ""
    for old_head in {"", _match(_HEAD, stem)}:
        for old_tail in {"", _ANY_CHANNEL if CHANNEL_ENDING.search(stem) else tail}:
            core = Renaming(old_head, old_tail).core(stem)
            for head in heads if core else ():
                for ending in _endings(head + core, files):
                    yield Renaming(old_head, old_tail, head, ending)


def _match(pattern: re.Pattern[str], text: str) -> str:
    return found[0] if (found := pattern.match(text)) else ""


def _endings(start: str, files: list[str]) -> Iterator[str]:
    # 1.png sorts before 10.png, and 1_mask.png after 19.png.
    places = {bisect_left(files, start), bisect_left(files, start + ":")}
    for place in places:
        for file in takewhile(lambda file: file.startswith(start), files[place : place + _FEW]):
            tail = split_extension(file)[0][len(start) :]
            if names_image(file) and _MASK_TAIL.fullmatch(tail):
                yield file[len(start) :]


def _may_be_a_class(
    swap: Swap, rename: Renaming, folder: PathParts, name: str, list_folders: Lister
) -> bool:
    """hat/1.jpg and mask/1.jpg are photos of two classes."""
    extension = split_extension(rename(name))[1].lower()
    if is_like_pictures("".join(swap.old)) or extension != split_extension(name)[1].lower():
        return False
    (above,) = list_folders([folder[: swap.depth]])
    return extension in (".jpg", ".jpeg") or not above or len(above.folders) > _FEW_SIBLINGS
