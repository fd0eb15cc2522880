"""A bounded look at the folders under a root."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Sequence

from preflight.manifest.folder import is_hidden, is_own_output
from preflight.manifest.names import is_like_masks, is_like_pictures
from preflight.storage.folders import Listing, Store
from preflight.storage.locations import is_url, join

Folder = tuple[str, ...]  # The names on the way from the root.

_MAX_LISTINGS = 300
_MAX_ENTRIES = 3_000_000
_MAX_UNLIKE_FOLDERS = 40
_DIGITS = re.compile(r"\d+")
_CODE = re.compile(r"[0-9a-f]{1,3}|.|[0-9a-f.-]{8,}")
_TOOL_FOLDERS = frozenset(["node_modules", "site-packages"])


class Tree:
    """Asks the store nothing twice, since each question may be a round trip."""

    def __init__(
        self, store: Store, root: str, start: Folder = (), is_fallback: bool = False
    ) -> None:
        self.root = root
        self.start = start
        # A fallback may be a home folder, with other datasets further down.
        self.is_fallback = is_fallback
        self._depth = 2 + len(start) if is_fallback else 7
        self._store = store
        self._listings: dict[str, Listing | None] = {}
        self._answers: dict[str, bool] = {}

    def listing(self, folder: Folder) -> Listing | None:
        path = "/".join(folder)
        if path not in self._listings:
            self._listings[path] = self._store.list_folder(
                join(self.root, path) if path else self.root
            )
        return self._listings[path]

    def exist(self, paths: Sequence[str]) -> list[bool]:
        """URLs in cells are never probed: the user has not named them yet."""
        unknown = []
        for path in dict.fromkeys(paths):
            if path in self._answers:
                continue
            folder, slash, name = path.rpartition("/")
            listing = self._listings.get(folder or slash)
            if not path or is_url(path):
                self._answers[path] = False
            elif listing:
                place = bisect_left(listing.files, name)
                self._answers[path] = listing.files[place : place + 1] == [name]
            else:
                unknown.append(path)
        if unknown:
            found = self._store.files_exist([join(self.root, path) for path in unknown])
            self._answers.update(zip(unknown, found, strict=True))
        return [self._answers[path] for path in paths]

    def walk(self, row_names: Container[str]) -> Iterator[tuple[Folder, list[str]]]:
        """Folders with their files, nearest first. Of many like folders only a few are entered."""
        pending = deque([(self.start, 6)])
        entries = 0
        for _ in range(_MAX_LISTINGS):
            if not pending or entries > _MAX_ENTRIES:
                return
            folder, few = pending.popleft()
            listing = self.listing(folder)
            if listing is None or (folder != self.start and holds_no_data(listing)):
                continue
            entries += len(listing.files) + len(listing.folders)
            yield folder, listing.files
            if len(folder) - len(self.start) < self._depth:
                chosen = _choose_folders(listing.folders, row_names, few)
                pending += [((*folder, name), 2 if many else few) for name, many in chosen]


def holds_no_data(listing: Listing) -> bool:
    return is_own_output(listing) or "pyvenv.cfg" in listing.files


def _choose_folders(
    names: list[str], row_names: Container[str], few: int
) -> Iterator[tuple[str, bool]]:
    """Each folder to enter, and whether it stands for many others."""
    families = defaultdict(list)
    for name in names:
        # A template cannot spell a star.
        if not is_hidden(name) and name not in _TOOL_FOLDERS and "*" not in name:
            families[_family(name, row_names)].append(name)
    chosen = []
    for members in families.values():
        if len(members) > max(few, 4):
            # Rows name the folders that matter, and the first rows' files are the likeliest to be
            # present in a partial copy.
            named = [name for name in members if name in row_names] or members
            chosen += [(name, True) for name in named[:few]]
        else:
            chosen += [(name, False) for name in members]
    if len(chosen) <= _MAX_UNLIKE_FOLDERS:
        yield from chosen
        return
    chosen.sort(key=lambda choice: not (is_like_pictures(choice[0]) or is_like_masks(choice[0])))
    yield from ((name, True) for name, _ in chosen[: _MAX_UNLIKE_FOLDERS * few // 6])


def _family(name: str, row_names: Container[str]) -> str:
    if _CODE.fullmatch(name):
        return "/code"
    if _DIGITS.search(name):
        return _DIGITS.sub("0", name)
    is_class = name in row_names and not is_like_pictures(name) and not is_like_masks(name)
    return "/class" if is_class else name
