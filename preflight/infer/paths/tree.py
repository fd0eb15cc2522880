"""A bounded look at the folders under a root."""

import re
from collections import defaultdict, deque
from collections.abc import Container, Iterator
from typing import NamedTuple

from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.words import is_like_pictures
from preflight.storage.file_index import FileIndex, is_hidden
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import INSIDE
from preflight.storage.previous_outputs import EXPORT_RECORD
from preflight.storage.storage import Storage

_MAX_LISTINGS = 300
_MAX_ENTRIES = 3_000_000
_MAX_UNLIKE_FOLDERS = 40
_FEW = 6  # Folders entered of many like ones.
_FEWER = 2  # The same, inside one of those.
_DIGITS = re.compile(r"\d+")
_CODE = re.compile(r"[0-9a-f]{1,3}|.|[0-9a-f.-]{8,}")
_TOOL_FOLDERS = frozenset(["node_modules", "site-packages"])


class Visit(NamedTuple):
    folder: PathParts
    files: list[str]
    is_extra: bool  # Only worth the time if too little was found before.


class Tree(FileIndex):
    """An index that can also be searched, within bounds, for the files that rows name."""

    def __init__(
        self,
        storage: Storage,
        root: str,
        start: PathParts = (),
        is_fallback: bool = False,
        enters_zips: bool = False,
    ) -> None:
        super().__init__(root, storage)
        self.start = start
        # A fallback may be a home folder, with other datasets further down.
        self.is_fallback = is_fallback
        self._depth = 2 + len(start) if is_fallback else 7
        self._enters_zips = enters_zips

    def _listing_of(self, folder: PathParts) -> Listing | None:
        return self.listings([folder])[folder]

    def _zips(self) -> list[str]:
        listing = self._listing_of(()) if self._enters_zips else None
        files = listing.files if listing else []
        return [name + INSIDE for name in files if name.lower().endswith(".zip")]

    def broken_zips(self) -> list[str]:
        return [name.removesuffix(INSIDE) for name in self._zips() if not self._listing_of((name,))]

    def explore(self, row_names: Container[str]) -> Iterator[Visit]:
        """Nearest folders first. Of many like folders a few are entered, and the rest come last."""
        pending = deque([(self.start, _FEW)])
        passed_over: deque[PathParts] = deque()
        is_extra = False
        entries = 0
        for _ in range(_MAX_LISTINGS):
            if not pending and passed_over:
                is_extra = True
                pending.append((passed_over.popleft(), _FEWER))
            if not pending or entries > _MAX_ENTRIES:
                return
            folder, few = pending.popleft()
            listing = self._listing_of(folder)
            if listing is None or (folder != self.start and holds_no_data(listing)):
                continue
            entries += len(listing.files) + len(listing.folders)
            yield Visit(folder, listing.files, is_extra)
            if len(folder) - len(self.start) < self._depth:
                names = [name for name in listing.folders if _may_hold_data(name)]
                if self._enters_zips and folder == self.start:
                    names = self._zips()
                chosen = dict(_choose_folders(names, row_names, few))
                for name, stands_for_many in chosen.items():
                    pending.append(((*folder, name), _FEWER if stands_for_many else few))
                rest = sorted(set(names) - set(chosen))
                rest.sort(key=lambda name: name not in row_names)
                passed_over += [(*folder, name) for name in rest[:_MAX_LISTINGS]]


def _may_hold_data(name: str) -> bool:
    # A template cannot spell a star.
    return not is_hidden(name) and name not in _TOOL_FOLDERS and "*" not in name


def holds_no_data(listing: Listing) -> bool:
    """Whether it is a virtual environment, or an export, which only repeats the originals."""
    return "pyvenv.cfg" in listing.files or EXPORT_RECORD in listing.files


def _choose_folders(
    names: list[str], row_names: Container[str], few: int
) -> Iterator[tuple[str, bool]]:
    """Each folder to enter, and whether it stands for many others."""
    families = defaultdict(list)
    for name in names:
        families[_family(name, row_names)].append(name)
    chosen = []
    for members in families.values():
        if len(members) > max(few, 4):
            named = [name for name in members if name in row_names] or members
            chosen += [(name, True) for name in named[:few]]
        else:
            chosen += [(name, False) for name in members]
    if len(chosen) <= _MAX_UNLIKE_FOLDERS:
        yield from chosen
        return
    chosen.sort(key=lambda choice: not (is_like_pictures(choice[0]) or is_like_masks(choice[0])))
    yield from ((name, True) for name, _ in chosen[: _MAX_UNLIKE_FOLDERS * few // _FEW])


def _family(name: str, row_names: Container[str]) -> str:
    if _CODE.fullmatch(name):
        return "/code"
    if _DIGITS.search(name):
        return _DIGITS.sub("0", name)
    is_class = name in row_names and not is_like_pictures(name) and not is_like_masks(name)
    return "/class" if is_class else name
