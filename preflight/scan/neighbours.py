"""Compare the listed files with what else lies in their folders."""

from __future__ import annotations

import posixpath
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache

from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.surroundings import Surroundings, Unlisted
from preflight.storage.folders import Listing, Store
from preflight.storage.locations import is_url, is_web, join

_EXAMPLES = 3


def survey(
    root: str, paths: Sequence[str], own: int, missing: Collection[int], store: Store
) -> Surroundings:
    """Near matches and unlisted images in the folders of the first `own` paths."""
    listed = set(paths)
    # Each folder with its closing slash, so that folder + name is a path as the manifest spells it.
    absent: dict[str, list[int]] = {path[: path.rfind("/") + 1]: [] for path in paths[:own]}
    for file in missing:
        if file < own:
            absent[paths[file][: paths[file].rfind("/") + 1]].append(file)
    folders = sorted(folder for folder in absent if not is_web(join(root, folder or ".")))
    spellings = _spellings(root, {path[: path.rfind("/") + 1] for path in paths})
    speller = _FolderSpeller(root, store)
    found = Surroundings(listable=False)
    listings = store.list_folders([join(root, folder or ".") for folder in folders])
    for folder, listing in zip(folders, listings, strict=True):
        if listing is None:
            if other := speller.respell(folder):
                _match(found, paths, absent[folder], *other)
            continue
        found.listable = True
        _match(found, paths, absent[folder], folder, listing)
        same = spellings[folder]
        if folder == min(spelling for spelling in same if spelling in absent):
            names = [n for n in listing.files if not any(f + n in listed for f in same)]
            if names := _images(names, "report.json" in listing.files):
                found.unlisted.append(Unlisted(folder[:-1] or ".", len(names), names[:_EXAMPLES]))
    return found


def _spellings(root: str, folders: Collection[str]) -> dict[str, list[str]]:
    """For each folder, all the ways in which the manifests spell it."""
    by_place: dict[str, list[str]] = {}
    spellings = {}
    for folder in folders:
        place = join(root, folder or ".")
        same = by_place.setdefault(place if is_url(place) else posixpath.normpath(place), [])
        same.append(folder)
        spellings[folder] = same
    return spellings


def _images(names: list[str], beside_a_report: bool) -> list[str]:
    return [
        name
        for name in names
        if name.rpartition(".")[2].lower() in IMAGE_EXTENSIONS
        and not name.startswith(".")
        and not (beside_a_report and name == "grid.png")
    ]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().strip()


def _stem(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if suffix in IMAGE_EXTENSIONS else name


def _match(
    found: Surroundings, paths: Sequence[str], missing: list[int], folder: str, listing: Listing
) -> None:
    """The same name in another case or Unicode form is closer than one with another extension."""
    if not missing:
        return
    by_name = {_fold(name): name for name in reversed(listing.files)}
    by_stem = {_stem(folded): name for folded, name in by_name.items()}
    for file in missing:
        folded = _fold(paths[file].rpartition("/")[2])
        name = by_name.get(folded) or by_stem.get(_stem(folded)) or by_stem.get(folded)
        if name and folder + name != paths[file]:
            found.near_matches[file] = folder + name


class _FolderSpeller:
    """Finds a folder that exists in another case or Unicode form."""

    def __init__(self, root: str, store: Store) -> None:
        self._root = root
        self._store = store
        self._subfolders = cache(self._list_subfolders)

    def _list_subfolders(self, folder: str) -> dict[str, str]:
        listing = self._store.list_folder(join(self._root, folder or "."))
        return {_fold(name): name for name in listing.folders} if listing else {}

    def respell(self, folder: str) -> tuple[str, Listing] | None:
        if is_url(folder):
            return None
        real = ""
        for part in folder.split("/")[:-1]:
            name = part if part in ("", ".", "..") else self._subfolders(real).get(_fold(part))
            if name is None:
                return None
            real += name + "/"
        listing = self._store.list_folder(join(self._root, real or ".")) if real != folder else None
        return (real, listing) if listing else None
