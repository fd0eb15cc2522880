"""Ask the workers for the facts and the previews of files."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, cast

from preflight.model.facts import Facts
from preflight.model.majority import over_half
from preflight.model.previews import MOST_FLAGGED, SMALL_MARK, stored_previews
from preflight.model.settings import Settings
from preflight.storage.item_table import ItemTable
from preflight.storage.locations import is_url
from preflight.storage.order import Order, reading_order
from preflight.workers.backend import Backend
from preflight.workers.cache import Cache
from preflight.workers.collector import Collector, OnScanProgress
from preflight.workers.dispatcher import LARGEST_BATCH, SMALLEST_BATCH, Dispatcher, Scan
from preflight.workers.feed import Feed
from preflight.workers.protocol import Batch, Request, Setup

# Setup.requests holds those of the item table, then these, then LABEL_REQUEST.
PREVIEW_REQUESTS = tuple(
    Request(is_mask, preview_only=True, small_preview=small)
    for small in (False, True)
    for is_mask in (False, True)
)
LABEL_REQUEST = Request(is_labels=True)
# Every item table starts with these, so that a probe and the scan can share their workers.
PLAIN_REQUESTS = (Request(is_mask=False), Request(is_mask=True))
_PREVIEWS_AT_ONCE = 200  # Writing them to the cache copies each a few times.


class Shown(NamedTuple):
    """The items that are likely to be shown. They bring their previews, which spares a decode."""

    full: Sequence[int] = ()
    small: Sequence[int] = ()
    flagged: bool = False  # Those with an observation are shown small.


def setup_for(table: ItemTable, settings: Settings) -> Setup:
    return Setup(
        root=table.root,
        requests=(*cast(list[Request], table.requests), *PREVIEW_REQUESTS, LABEL_REQUEST),
        timeout=settings.timeout,
        memory_limit=settings.memory_limit,
        caching=bool(settings.cache),
        storage_options=settings.storage_options,
    )


class Pool:
    """The workers for the files of one item table."""

    def __init__(self, backend: Backend, setup: Setup, table: ItemTable, cache: Cache) -> None:
        self._cache = cache
        self._storage = backend.storage
        self._table = table
        url = next(filter(is_url, chain([table.root], table.paths)), None)
        if url and backend.is_local:
            from preflight.storage.remote.transports import filesystem

            filesystem(url, setup.storage_options)  # A missing library is said once, and now.
        self._is_nearby = backend.is_local and not url
        self._available_bytes = backend.available_bytes
        self._dispatcher = Dispatcher(
            backend.runners(setup, table.paths),
            is_local=backend.is_local,
            is_nearby=self._is_nearby,
            may_be_short=self._is_nearby and self._is_few_and_cached(),
        )
        self._order = Order([], [])  # The scan's order within stores, kept for the previews.

    def _is_few_and_cached(self) -> bool:
        paths, codes = self._table.paths, self._table.request_codes
        if len(paths) > LARGEST_BATCH:
            return False
        step = len(paths) // SMALLEST_BATCH + 1
        keys = self._cache.keys(paths[::step], codes[::step])
        return over_half(len(self._cache.look_up(keys)), len(keys))

    @property
    def workers(self) -> int:
        return len(self._dispatcher.runners)

    def scan(
        self, on_progress: OnScanProgress, shown: Shown, meanwhile: Callable[[], None]
    ) -> Facts:
        """Return the facts of all the table's items."""
        table = self._table
        return self._scan(table.paths, table.request_codes, on_progress, shown, meanwhile)

    def scan_labels(self, paths: list[str], on_progress: OnScanProgress) -> Facts:
        """Return the facts of label files, which are no items of the table."""
        code = len(self._table.requests) + len(PREVIEW_REQUESTS)
        return self._scan(paths, [code] * len(paths), on_progress, Shown())

    def _scan(
        self,
        paths: list[str],
        codes: Sequence[int],
        on_progress: OnScanProgress,
        shown: Shown,
        meanwhile: Callable[[], None] | None = None,
    ) -> Facts:
        full, small = frozenset(shown.full), frozenset(shown.small)
        most_previews = MOST_FLAGGED + len(small)
        collector = Collector(len(paths), on_progress, self._available_bytes)

        def make_batch(items: list[int]) -> Batch:
            return Batch(
                [paths[item] for item in items],
                [codes[item] for item in items],
                shown={paths[item] for item in full.intersection(items)},
                shown_small={paths[item] for item in small.intersection(items)},
                preview_flagged=shown.flagged and len(collector.facts.previews) < most_previews,
            )

        scan = Scan(make_batch, collector, self._cache)
        self._dispatcher.scan(scan, self._feed(paths), meanwhile)
        self._dispatcher.scan_postponed(scan)
        return collector.facts

    def _feed(self, paths: list[str]) -> Feed:
        root = self._table.root
        order = reading_order(root, paths, self._storage)
        if paths is self._table.paths:
            self._order = Order([], order.runs)
        feed = Feed(order.loose, len(paths), self.workers, order.runs)
        if self._is_nearby and self.workers > 1:
            threading.Thread(target=feed.find_large_items, args=(root, paths), daemon=True).start()
        return feed

    def previews(self, is_small: Mapping[int, bool], facts: Facts) -> dict[int, bytes]:
        """Return these items' previews. Making one that is missing may read a whole shard."""
        previews = stored_previews(facts, is_small)
        missing = sorted(is_small.keys() - previews.keys())
        if not missing:
            return previews
        made = self._decode_again(missing, is_small, facts)
        # Which slice a volume shows depends on its row's mask.
        lasting = [item for item in missing if item in made and item not in facts.volumes]
        for start in range(0, len(lasting), _PREVIEWS_AT_ONCE):
            some = lasting[start : start + _PREVIEWS_AT_ONCE]
            paths = [self._table.paths[item] for item in some]
            keys = self._cache.keys(paths, [self._table.request_codes[item] for item in some])
            self._cache.add_previews(keys, facts.records[some], [made[item] for item in some])
        while made:
            item, content = made.popitem()
            previews[item] = content.removesuffix(SMALL_MARK)
        return previews

    def _decode_again(
        self, wanted: list[int], is_small: Mapping[int, bool], facts: Facts
    ) -> dict[int, bytes]:
        paths = self._table.paths

        def make_batch(items: list[int]) -> Batch:
            volumes = [item for item in items if item in facts.volumes]
            return Batch(
                [paths[item] for item in items],
                [self._preview_code(item, is_small[item]) for item in items],
                alone=True,
                slices={paths[item]: facts.shown_slices[item] for item in volumes},
            )

        order = self._order.of(wanted)
        feed = Feed(order.loose, len(paths), self.workers, order.runs)
        made = {}
        for items, answer in self._dispatcher.ask(make_batch, feed):
            for position, extras in answer.extras.items():
                if extras.preview:
                    made[items[position]] = extras.preview
        return made

    def _preview_code(self, item: int, is_small: bool) -> int:
        table = self._table
        is_mask = cast(Request, table.requests[table.request_codes[item]]).is_mask
        request = Request(is_mask, preview_only=True, small_preview=is_small)
        return len(table.requests) + PREVIEW_REQUESTS.index(request)
