"""Find the masks of a manifest's rows, listing only folders that are named like masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from preflight.infer.join import Join, PathRule
from preflight.infer.partners import PartnerColumn, gather
from preflight.infer.series import group_series
from preflight.model.majority import spread
from preflight.model.vocabulary.files import names_image
from preflight.model.vocabulary.roles import is_like_masks, mentions_mask
from preflight.model.vocabulary.splits import split_in_path
from preflight.storage.file_index import folder_of, folder_parts, is_hidden
from preflight.storage.listing import Lister, Listing, PathParts
from preflight.storage.locations import INSIDE

_PAIRED_SHARE = 0.8
_LEVELS = 4  # How far above an image the masks' folder may branch off.
_FEW = 12  # Folders looked into, of the many that one level may have.


class NearbyMasks(NamedTuple):
    rules: tuple[PathRule, ...]
    lacking: frozenset[str]  # Splits whose images have no masks, as a test set has none.
    unread: tuple[str, ...]  # Other masks of the same images.
    root_name: str = ""  # Set where the masks lie beside the root.

    def mask_of(self, image: str) -> str:
        """The path of an image's mask, or nothing if its folder has no masks beside it."""
        if not image:
            return ""
        store, path = split_store(image)
        if self.lacking and split_in_path(folder_of(path)) in self.lacking:
            return ""
        if self.root_name:
            path = f"{self.root_name}/{path}"
        for rule in self.rules:
            if mask := rule.apply(path):
                return f"../{mask}" if self.root_name else store + mask
        return ""


def split_store(path: str) -> tuple[str, str]:
    """Split a path into its store, such as `train.zip::` or nothing, and the rest."""
    store, mark, rest = path.rpartition(INSIDE)
    return store + mark, rest


def find_nearby_masks(
    images: Sequence[str], list_folders: Lister, root_name: str
) -> NearbyMasks | None:
    """Find the masks of some of the rows' images. Given the root's name, look beside it too."""
    found = _find(images, list_folders, "")
    if found or not root_name:
        return found

    def list_from_above(folders: list[PathParts]) -> list[Listing | None]:
        return list_folders(
            [each[1:] if each[:1] == (root_name,) else ("..", *each) for each in folders]
        )

    return _find([f"{root_name}/{image}" for image in images], list_from_above, root_name)


def _find(images: Sequence[str], list_folders: Lister, root_name: str) -> NearbyMasks | None:
    folders = sorted({folder_parts(image) for image in images})
    nearby = dict.fromkeys(_nearby_files(folders, list_folders))
    if not nearby:
        return None
    image_series, mask_series = group_series(images, nearby)
    found = gather(image_series, dict.fromkeys(mask_series, "mask"))
    if not found.columns:
        return None
    masks, *others = found.columns
    join, read = Join(image_series), set(masks.files.values())
    # Each channel of a case may be a row here, and then they all have its mask.
    for link in chain.from_iterable(map(join.links, mask_series)):
        if link.path not in read:
            continue
        for image in link.image_paths[1:]:
            masks.files[image], masks.keys[image] = link.path, link.key
    splits = {image: split_in_path(folder_of(image)) for image in images}
    lacking = set(splits.values()).difference(map(splits.get, masks.files))
    expecting = [image for image in images if splits[image] not in lacking]
    rules = tuple(rule for rule in masks.rules(masks.files) if _holds(rule, expecting, masks))
    if not rules:
        return None
    unread = [path for column in others for path in column.files.values()]
    unread += _outside_read_folders(found.unread, masks)
    return NearbyMasks(rules, frozenset(lacking), tuple(unread), root_name)


def _outside_read_folders(unread: list[str], masks: PartnerColumn) -> list[str]:
    """The unread masks outside the folders that are read, where they belong to other rows."""
    read_folders = set(map(folder_of, masks.files.values()))
    return [path for path in unread if folder_of(path) not in read_folders]


def _holds(rule: PathRule, images: Sequence[str], masks: PartnerColumn) -> bool:
    expected = {image: rule.apply(image) for image in images}
    covered = [image for image in images if expected[image]]
    paired = sum(masks.files.get(image) == expected[image] for image in covered)
    return paired >= _PAIRED_SHARE * len(covered)


def _nearby_files(folders: list[PathParts], list_folders: Lister) -> Iterator[str]:
    image_folders = set(folders)
    for candidates in _candidate_folders(folders, list_folders):
        # A few first, since each costs a listing.
        if not any(each and each.files for each in list_folders(spread(candidates, _FEW))):
            continue
        for folder, listing in zip(candidates, list_folders(candidates), strict=True):
            if listing and folder not in image_folders:
                yield from (
                    "/".join((*folder, name)) for name in listing.files if names_image(name)
                )


def _candidate_folders(folders: list[PathParts], list_folders: Lister) -> Iterator[list[PathParts]]:
    """For each folder that is named like masks, the places in it where these images' may lie."""
    below: defaultdict[PathParts, list[PathParts]] = defaultdict(list)
    for folder in folders:
        for depth in range(max(0, len(folder) - _LEVELS), len(folder) + 1):
            below[folder[:depth]].append(folder)
    for depth in sorted(set(map(len, below))):
        parents = sorted(parent for parent in below if len(parent) == depth)
        beneath = list(chain.from_iterable(below[parent] for parent in parents))
        # Beside with_mask/ or unmasked/, mask/ is a class.
        images = [each for each in beneath if len(each) == depth or not mentions_mask(each[depth])]
        seen = spread(parents, _FEW)
        parent_of = {
            name: parent
            for parent, listing in zip(seen, list_folders(seen), strict=True)
            for name in _mask_folders(listing)
        }
        for name, parent in sorted(parent_of.items()):
            (listing,) = list_folders([(*parent, name)])
            inner = listing.folders if listing and len(listing.folders) <= _FEW else []
            for new in [(name,), *((name, each) for each in inner)]:
                places = (each[:depth] + new + each[depth + 1 :] for each in images)
                yield list(dict.fromkeys(places))


def _mask_folders(listing: Listing | None) -> list[str]:
    names = listing.folders if listing else []
    return [name for name in names if is_like_masks(name) and not is_hidden(name)][:_FEW]
