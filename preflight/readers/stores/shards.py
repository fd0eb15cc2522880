"""Which stores a manifest stands for: one, those that a glob matches, or those in a folder."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import unquote

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, joined
from preflight.model.observations import Failure
from preflight.model.wording import natural_order, shorten
from preflight.readers.manifest_file import suffix_of
from preflight.readers.store_names import is_named_like_a_shard, is_unreadable_store
from preflight.storage.arrays.folder import BCOLZ_MARKER, ZARR_MARKERS, is_named_like_a_folder_store
from preflight.storage.catalogue import Catalogue
from preflight.storage.container import EmptyStore, absent, damaged
from preflight.storage.file_index import is_hidden
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import (
    Location,
    is_url,
    is_web,
    join,
    split_name,
    split_query,
    store_of,
)
from preflight.storage.storage import Storage
from preflight.storage.system_paths import absolute

_WILD = re.compile(r"[*?]|\[.+\]")
_RANGE = re.compile(r"\{([0-9]{1,18})\.\.([0-9]{1,18})\}")  # As webdataset names its shards.
_MOST_IN_RANGES = 100_000
_NOT_A_SHARD = damaged("Not a valid shard, although the other files of this pattern are")
_DEEPEST = 4
_MOST_QUOTED = 5
_TRIED_OF_A_KIND, _MOST_KINDS = 8, 1000
_COMPRESSED = (".gz", ".bz2", ".xz")
# What Hugging Face's map, filter and shuffle leave beside the shards.
_WORKING_FILE = re.compile(r"(.*/)?cache-[0-9a-f]{16}[^/]*\.arrow")
# Beside this file, load_from_disk and TensorFlow Datasets ask for every shard of a set.
_DESCRIPTION, _ONE_OF = "dataset_info.json", re.compile(r"(.*-)(\d{5})(-of-\d{5}(?:\.arrow)?)")


class Shard(NamedTuple):
    name: str  # From the root.
    location: str
    catalogue: Catalogue


class Shards(NamedTuple):
    root: str
    opened: list[Shard]
    broken: dict[str, Failure]  # By name.
    set_aside: Sequence[Shard] = ()  # In a folder: labels, features and single pictures.
    unreadable: Sequence[str] = ()  # The names of stores of a kind that preflight does not read.


def quoted_stores(names: Sequence[str]) -> Message:
    """A short list of stores. A name is absolute where its store lies outside the root."""
    shown = (Message("'", FilePath(shorten(name)), "'") for name in names[:_MOST_QUOTED])
    more = len(names) - _MOST_QUOTED
    return Message(joined(", ", shown), f" and {more:,} more" if more > 0 else "")


def is_glob(location: str) -> bool:
    return _first_wildcard(split_query(store_of(location))[0]) is not None


def _first_wildcard(pattern: str) -> int | None:
    """Index of the first path part with a wildcard, unless a file has that literal name."""
    parts = pattern.replace(os.sep, "/").split("/")
    for place, part in enumerate(parts):
        if is_url(pattern):
            is_wild = "*" in part and not is_web(pattern)  # The web cannot be listed.
        else:
            is_wild = _WILD.search(part) is not None
        if (is_wild or _RANGE.search(part)) and not os.path.lexists("/".join(parts[: place + 1])):
            return place
    return None


def one_store(location: str, root: str | None, storage: Storage) -> Shards:
    folder, name = split_name(location)
    return _open(folder, {name: location}, root, storage)


def matching(pattern: str, root: str | None, storage: Storage) -> Shards:
    """Open the stores that a glob, or a pattern with ranges, stands for."""
    address, query = split_query(pattern)
    parts = address.replace(os.sep, "/").split("/")
    first = _first_wildcard(address)
    folder = ("/".join(parts[:first]) or "/") + query
    inner = "/".join(parts[first:])
    if not _RANGE.search(inner):
        return _open_stores_among(
            folder, list(_matches(folder, "", parts[first:], storage)), root, storage
        )
    if _WILD.search(inner) or "{" in _RANGE.sub("", inner):
        raise PreflightError(
            f"{shorten(inner)} mixes a range with another pattern.",
            remedy="Give a glob, or ranges alone.",
        )
    names = _expand_ranges(unquote(inner) if is_web(pattern) else inner)
    stores = {name: join(folder, name) for name in names}
    return _open(
        folder, stores, root, storage, absent("The range names it, but there is no such store")
    )


def _expand_ranges(pattern: str) -> list[str]:
    """List the names that a pattern's ranges stand for. A leading zero fixes the width."""
    names = [""]
    *pieces, ending = _RANGE.split(pattern)
    for start in range(0, len(pieces), 3):
        text, *ends = pieces[start : start + 3]
        low, high = sorted(map(int, ends))
        if len(names) * (high - low + 1) > _MOST_IN_RANGES:
            raise PreflightError(
                f"{shorten(pattern)} names more than {_MOST_IN_RANGES:,} shards.",
                remedy="Narrow the range.",
            )
        width = max(map(len, ends)) if any(end[:-1].startswith("0") for end in ends) else 1
        names = [f"{name}{text}{n:0{width}}" for name in names for n in range(low, high + 1)]
    return [name + ending for name in names]


def in_folder(folder: str, root: str | None, storage: Storage) -> Shards:
    names = list(filterfalse(_WORKING_FILE.fullmatch, _all_below(folder, storage)))
    shards = _open_stores_among(folder, names, root, storage)
    for name, seen in _missing_shards(names):
        shown = name if root is None else relative_to_root(join(folder, name), root)
        shards.broken[shown] = absent(seen)
    sets = {pattern_of(each.name) for each in shards.opened if not each.catalogue.is_one_sample}

    def is_shard(store: Shard) -> bool:
        """Whether it gives rows. A last shard of three gray pictures looks like a colour one."""
        fields = store.catalogue.fields.values()
        shows = any(field.holds_pictures and not field.is_plain for field in fields)
        return not store.catalogue.is_one_sample or (shows and pattern_of(store.name) in sets)

    return shards._replace(
        opened=list(filter(is_shard, shards.opened)),
        set_aside=list(filterfalse(is_shard, shards.opened)),
    )


def _all_below(top: str, storage: Storage) -> list[str]:
    """List the files at any depth and the folders that are stores, folder by folder."""
    found: list[tuple[PathParts, str]] = []

    def is_store(folder: PathParts) -> bool:
        location = join(top, "/".join(folder))
        return is_named_like_a_folder_store(location) or is_folder_store(location, storage)

    def plain_folders(folder: PathParts, listing: Listing) -> Iterator[str]:
        for name in filterfalse(is_hidden, listing.folders):
            if is_store((*folder, name)):
                found.append((folder, name))
            else:
                yield name

    for folder, listing in storage.walk(top, plain_folders):
        if listing:
            found.extend((folder, name) for name in listing.files if not is_hidden(name))
    found.sort(key=lambda each: (list(map(_numbers_in_order, each[0])), _numbers_in_order(each[1])))
    return ["/".join((*folder, name)) for folder, name in found]


def _missing_shards(names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the first missing shard of each set that has a dataset_info.json, and what was seen.

    Without that file, the user may have chosen a part of the set.
    """
    described = {posixpath.dirname(n) for n in names if posixpath.basename(n) == _DESCRIPTION}
    sets: dict[tuple[str, str], set[int]] = {}
    for parts in filter(None, map(_ONE_OF.fullmatch, names)):
        if posixpath.dirname(parts[0]) in described:
            sets.setdefault((parts[1], parts[3]), set()).add(int(parts[2]))
    for (start, end), found in sets.items():
        total = int(end.removeprefix("-of-")[:5])
        lacking = set(range(total)) - found
        if lacking:
            seen = f"Only {total - len(lacking):,} of the {total:,} shards of its set are here"
            yield f"{start}{min(lacking):05}{end}", seen


def _matches(top: str, folder: str, parts: Sequence[str], storage: Storage) -> Iterator[str]:
    listing = storage.list_folder(join(top, folder) if folder else top)
    if not listing:
        return
    part, *rest = parts
    stores = set(filter(is_named_like_a_folder_store, listing.folders))
    names = list(set(listing.folders) - stores) if rest else [*listing.files, *stores]
    if part == "**" and rest:
        yield from _matches(top, folder, rest, storage)
        if folder.count("/") >= _DEEPEST:  # Links may form a loop.
            return
        rest = list(parts)
    for name in sorted(names, key=_numbers_in_order):
        if fnmatchcase(name, part) and not is_hidden(name):
            path = posixpath.join(folder, name)
            yield from _matches(top, path, rest, storage) if rest else [path]


def _numbers_in_order(name: str) -> list[tuple[bool, int, str]]:
    return list(map(natural_order, re.split(r"([0-9]+)", name)))


def pattern_of(name: str) -> str:
    """Return what the shards of one set share: their name without its numbers."""
    return re.sub(r"[0-9]+", "0", name)


def _kind_of(name: str) -> str:
    """Return a file's extension or, if it has none, its name without the numbers."""
    plain = pattern_of(posixpath.basename(name))
    stem, ending = os.path.splitext(plain)
    return os.path.splitext(stem)[1] + ending if ending in _COMPRESSED else ending or plain


def _open_stores_among(folder: str, names: list[str], root: str | None, storage: Storage) -> Shards:
    """Open all files of each kind of which some are stores. A README or an index is left out."""
    kinds: dict[str, list[str]] = {}
    for name in names:
        kinds.setdefault(_kind_of(name), []).append(join(folder, name))
    tried = {
        location: kind
        for kind in sorted(kinds, key=lambda kind: -len(kinds[kind]))[:_MOST_KINDS]
        for location in kinds[kind][:_TRIED_OF_A_KIND]
    }
    found = zip(tried.values(), storage.catalogues(list(tried)), strict=True)
    wanted = {kind for kind, each in found if each and not isinstance(each, EmptyStore)}
    # An empty file has no content to tell its kind by.
    stores = {
        name: join(folder, name)
        for name in names
        if _kind_of(name) in wanted or (wanted and is_named_like_a_shard(name))
    }
    unreadable = [name for name in names if name not in stores and is_unreadable_store(name)]
    return _open(folder, stores, root, storage)._replace(unreadable=unreadable)


def _open(
    folder: str,
    stores: dict[str, str],
    root: str | None,
    storage: Storage,
    if_none: Failure = _NOT_A_SHARD,
) -> Shards:
    shards = Shards(folder, [], {})
    found = storage.catalogues(list(stores.values()))
    for (name, location), contents in zip(stores.items(), found, strict=True):
        name = name if root is None else relative_to_root(location, root)
        if isinstance(contents, Catalogue):
            shards.opened.append(Shard(name, location, contents))
        else:
            shards.broken[name] = contents or if_none
    return shards


def relative_to_root(location: str, root: str) -> str:
    """Return the path relative to the root, or absolute if it lies outside it."""
    if is_url(root):
        address, top = split_query(location)[0], split_query(root)[0].rstrip("/") + "/"
        if not address.startswith(top):
            return location
        return unquote(address.removeprefix(top)) if is_web(root) else address.removeprefix(top)
    inner = location.removeprefix(os.path.join(absolute(os.path.expanduser(root)), ""))
    return inner.replace(os.sep, "/")


def is_folder_store(location: str, storage: Storage) -> bool:
    """Tell a store that is a folder, such as zarr, by its listing or, behind a URL, by its name."""
    place = Location.parse(location)
    if place.member is not None:
        return False
    if place.is_url and is_named_like_a_folder_store(location):
        return storage.catalogues([location.rstrip("/")])[0] is not None
    if place.is_web or (place.is_url and suffix_of(location)):
        return False
    listing = storage.list_folder(location)
    if not listing:
        return False
    if any(name in listing.files for name in ZARR_MARKERS):
        return True
    folder, file = BCOLZ_MARKER.split("/")
    inner = storage.list_folder(join(location, folder)) if folder in listing.folders else None
    return bool(inner and file in inner.files)
