"""Look into folders and stores without opening the items in them."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option
from preflight.model.observations import Failure, Observation
from preflight.model.wording import redact
from preflight.storage.catalogue import Access, Catalogue
from preflight.storage.container import Container, Member
from preflight.storage.listing import Listing, PathParts, list_members
from preflight.storage.locations import (
    inside,
    is_url,
    join,
    may_hold_colons,
    split_member,
    store_of,
)
from preflight.storage.overlap import overlapped
from preflight.storage.source import Source

if TYPE_CHECKING:
    from preflight.storage.finder import Finder

_REFUSALS_BORNE = 64
_LISTED_AT_ONCE = 4

# What is in a store, why it does not open, or None where it is no store.
Contents = Catalogue | Failure | None


class Storage:
    """Disks and URLs alike. `train.zip::` is a folder. A call may be a round trip: batch them."""

    def __init__(self, options: Mapping[str, Any] | None = None, timeout: float = 60) -> None:
        self.options = options or {}
        self.timeout = timeout
        may_hold_colons.cache_clear()  # A new run sees the disk anew.
        # Where a cache keeps catalogues, it takes this place.
        self.lister: Callable[[str, Container], Catalogue] = _list_afresh
        self._listings: dict[str, Listing | None] = {}
        self._catalogues: dict[str, Contents] = {}
        self._inner_listings: dict[str, dict[str, Listing]] = {}

    def _finder(self) -> Finder:
        from preflight.storage.finder import Finder  # With numpy, which the start-up goes without.

        return Finder(self.options, self.timeout)

    def here(self) -> Storage:
        """The files as this machine sees them, which a cluster's workers may not."""
        return self

    def forget(self) -> None:
        """Each folder is listed once; this frees the names when no stage needs them any more."""
        self._listings, self._catalogues, self._inner_listings = {}, {}, {}

    def list_folder(self, location: str) -> Listing | None:
        """None where it is no folder or cannot be listed, as on most web servers."""
        return self.list_folders([location])[0]

    def list_folders(self, locations: Sequence[str]) -> list[Listing | None]:
        new = [each for each in dict.fromkeys(locations) if each not in self._listings]
        for location in new:
            if (split := split_member(location)) and self.members(split[0]) is not None:
                self._listings[location] = self._list_inside(*split)
        new = [each for each in new if each not in self._listings]
        self._listings.update(zip(new, self.read_folders(new), strict=True))
        return [self._listings[location] for location in locations]

    def walk(
        self, top: str, inner: Callable[[PathParts, Listing], Iterable[str]]
    ) -> Iterator[tuple[PathParts, Listing | None]]:
        """Level by level, into the folders that `inner` names, and around no loop of links."""
        # Each folder comes with its real path, after the real paths of those above it.
        level: dict[PathParts, PathParts] = {(): (top if is_url(top) else os.path.realpath(top),)}
        while level:
            places = [join(top, "/".join(folder)) if folder else top for folder in level]
            deeper = {}
            for (folder, reals), listing in zip(
                level.items(), self.list_folders(places), strict=True
            ):
                yield folder, listing
                for name in inner(folder, listing) if listing else ():
                    real = os.path.join(reals[-1], name)
                    if listing and name in listing.links:
                        real = os.path.realpath(real)
                    if real not in reals:
                        deeper[*folder, name] = (*reals, real)
            level = deeper

    def _list_inside(self, store: str, folder: str) -> Listing | None:
        if store not in self._inner_listings:
            self._inner_listings[store] = list_members(self.members(store) or ())
        return self._inner_listings[store].get(folder)

    def members(self, store: str) -> Sequence[str] | None:
        """In the store's own order. None where it is no store, or does not open."""
        (contents,) = self.catalogues([store])
        return contents.members if isinstance(contents, Catalogue) else None

    def catalogues(self, stores: Sequence[str]) -> list[Contents]:
        """Each store is read once in a run, however often it is asked for."""
        if new := [each for each in dict.fromkeys(stores) if each not in self._catalogues]:
            self._catalogues.update(zip(new, self.read_catalogues(new), strict=True))
        return [self._catalogues[store] for store in stores]

    @contextmanager
    def open(self, location: str, limit: int) -> Iterator[Source]:
        """Raises Failure, also for a member that inflates to more bytes than the limit."""
        with closing(self._finder()) as finder:
            item = finder.find(location)
            if isinstance(item, Member):
                item = item.container.open(item.name, limit, lambda: None)
            with closing(item):
                yield item

    # A cluster answers the calls below from a worker.

    def read_folders(self, locations: Sequence[str]) -> list[Listing | None]:
        if len(locations) == 1:  # A thread costs more than most listings.
            return [self._read_folder(locations[0])]
        # A sound mount may take minutes for one large folder, so this has no time limit.
        return overlapped(self._read_folder, locations)

    def _read_folder(self, location: str) -> Listing | None:
        if is_url(location):
            from preflight.storage.remote.access import list_folder

            return list_folder(location, self.options, self.timeout)
        files, folders = [], []
        try:
            with os.scandir(location) as entries:
                for entry in entries:
                    if _is_folder(entry):
                        folders.append(entry)
                    else:
                        files.append(entry.name)
            links = frozenset(entry.name for entry in folders if entry.is_symlink())
        except (OSError, ValueError):
            return None
        return Listing(sorted(files), sorted(entry.name for entry in folders), links)

    def read_catalogues(self, stores: Sequence[str]) -> list[Contents]:
        """In turn, until one waits or inflates. Threads that only parse take over twice as long."""
        found: list[Contents] = []
        for store in takewhile(lambda each: not (is_url(each) or each.endswith("gz")), stores):
            clock, work = time.perf_counter(), time.thread_time()
            found.append(last := self._read_catalogue(store))
            has_waited = time.perf_counter() - clock > 2 * (time.thread_time() - work)
            if has_waited or (isinstance(last, Catalogue) and last.access == Access.IN_ORDER):
                break
        if len(rest := stores[len(found) :]) < 2:
            return [*found, *map(self._read_catalogue, rest)]
        import joblib

        threads = joblib.Parallel(min(len(rest), _LISTED_AT_ONCE), backend="threading")
        return [*found, *threads(map(joblib.delayed(self._read_catalogue), rest))]

    def _read_catalogue(self, store: str) -> Contents:
        with closing(self._finder()) as finder:
            try:
                top = finder.find(inside(store))
                return self.lister(store, top.container) if isinstance(top, Member) else None
            except Failure as failure:
                is_none = failure.observation == Observation.MISSING_FILE
                return None if is_none else failure.with_traceback(None)

    def files_exist(self, locations: Sequence[str]) -> list[bool]:
        """Whether each is something other than a folder. A damaged store may hold any member."""
        asked = [each for each in locations if is_url(each) or split_member(each)]
        found = dict(zip(asked, self._probe(asked), strict=False))
        local = [each for each in locations if each not in found]
        try:
            answers = overlapped(_is_no_folder, local, self.timeout)
        except TimeoutError:
            raise PreflightError(
                "The disk of ",
                FilePath(local[0]),
                " gives no answer.",
                remedy=["Check it, or raise ", Option("timeout"), "."],
            ) from None
        # The scan reports a file that hangs.
        found.update(zip(local, (answer is not False for answer in answers), strict=True))
        return [found[each] for each in locations]

    def _probe(self, locations: Sequence[str]) -> list[bool]:
        """A refusal says nothing either way, so it stops the run if no file was found at all."""
        answers: list[bool] = []
        refusal = None
        with (
            closing(self._finder()) as finder,
            closing(finder.find_all(locations, range(len(locations)))) as items,
        ):
            for location, item in zip(locations, items, strict=True):
                if isinstance(item, Member):
                    (contents,) = self.catalogues([store_of(location)])
                    answers.append(not isinstance(contents, Catalogue) or contents.holds(item.name))
                elif not isinstance(item, Failure) or item.observation == Observation.DAMAGED_STORE:
                    answers.append(True)
                else:
                    answers.append(False)
                    if item.observation == Observation.STORAGE_ERROR:
                        refusal = refusal or Message(
                            "Cannot look for ", FilePath(redact(location)), ". ", item.message
                        )
                        if len(answers) > _REFUSALS_BORNE and not any(answers):
                            break
        if refusal and not any(answers):
            raise PreflightError(refusal)
        return answers


def _list_afresh(store: str, container: Container) -> Catalogue:
    return container.catalogue()


def _is_no_folder(path: str) -> bool:
    try:
        mode = os.lstat(path).st_mode
    except (OSError, ValueError):
        return False
    return not (os.path.isdir(path) if stat.S_ISLNK(mode) else stat.S_ISDIR(mode))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links.
        return False
