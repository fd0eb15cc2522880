"""Spread the files over the workers, and gather their facts."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import cast

from preflight.model.facts import Facts
from preflight.model.majority import under_half
from preflight.model.previews import MARK, MOST_FLAGGED, at_hand
from preflight.storage.item_table import ItemTable
from preflight.storage.locations import is_url
from preflight.storage.order import Order, reading_order
from preflight.workers.backend import Backend, Runner
from preflight.workers.cache import Cache
from preflight.workers.collector import Collector, OnScanProgress
from preflight.workers.feed import Feed
from preflight.workers.protocol import Batch, Request, Setup
from preflight.workers.supervisor import Stopped

with warnings.catch_warnings():
    # Without semaphores joblib runs the lanes in turn, which changes no verdict.
    warnings.filterwarnings("ignore", ".*joblib will operate in serial mode")
    import joblib

PREVIEW_REQUESTS = tuple(
    Request(is_mask, preview_only=True, small_preview=small)
    for small in (False, True)
    for is_mask in (False, True)
)
LABEL_REQUEST = Request(is_labels=True)
_SMALLEST_BATCH, _LARGEST_BATCH = 64, 2000
# Short enough to share work well and lose little in a crash; long enough to hide a round trip.
_LOCAL_SECONDS, _DISTANT_SECONDS = 0.25, 2.0
_LAST_SECONDS = 0.06  # Batches shrink towards the end, but not to less work than this.
# On a cluster the next batch may go to another worker, which would read the shard from its start.
_WHOLE_SHARD, _SHARD_SECONDS = 100_000, 3600.0


class Pool:
    def __init__(self, backend: Backend, setup: Setup, table: ItemTable, cache: Cache) -> None:
        self._cache = cache
        self._storage = backend.storage
        self._table = table
        self._label_code = len(table.requests) + len(PREVIEW_REQUESTS)
        url = next(filter(is_url, chain([table.root], table.paths)), None)
        if url and backend.is_local:
            from preflight.storage.remote.transports import filesystem

            filesystem(url, setup.storage_options)  # A missing library is said once, and now.
        self._runners = backend.runners(setup, table.paths)
        self._nearby = backend.is_local and not url
        self._is_local = backend.is_local
        self._order = Order([], [])
        self._needs_all = not (self._nearby and setup.caching) or len(table.paths) > _LARGEST_BATCH
        self._call_for_help = threading.Event()

    @property
    def workers(self) -> int:
        return len(self._runners)

    def scan(
        self,
        on_progress: OnScanProgress,
        shown: Iterable[int],
        meanwhile: Callable[[], None],
        for_page: bool = False,
    ) -> Facts:
        """The files that are likely to be shown bring their previews, to spare a second decode."""
        table = self._table
        return self._scan(table.paths, table.request_codes, on_progress, shown, meanwhile, for_page)

    def scan_labels(self, paths: list[str], on_progress: OnScanProgress) -> Facts:
        """Label files are no items of the rows, so they have a table of facts of their own."""
        return self._scan(paths, [self._label_code] * len(paths), on_progress, (), lambda: None)

    def _scan(
        self,
        paths: list[str],
        codes: Sequence[int],
        on_progress: OnScanProgress,
        shown: Iterable[int],
        meanwhile: Callable[[], None],
        for_page: bool = False,
    ) -> Facts:
        shown_paths = frozenset(paths[item] for item in shown)
        collector = Collector(len(paths), on_progress)

        def step(runner: Runner, items: list[int], seconds: float, alone: bool = False) -> range:
            names, requests = [paths[item] for item in items], [codes[item] for item in items]
            known = self._cache.look_up(names, requests)
            if under_half(len(known), len(items)):
                self._needs_all = True
                self._call_for_help.set()
            stamps = {position: entry.stamp for position, entry in known.items()}
            flagged = for_page and len(collector.facts.previews) < MOST_FLAGGED
            batch = Batch(names, requests, stamps, seconds, alone, shown_paths, flagged)
            answer = runner.run(batch, lambda done: collector.progress(runner, done))
            self._cache.save(batch, answer, known)
            if runner.has_more_memory_alone and not alone:
                answer = collector.put_off_the_large(items, answer)
            collector.add(runner, items, answer, known)
            return range(answer.first, answer.first + len(answer.stamps))

        order = reading_order(self._table.root, paths, self._storage)
        feed = Feed(order.loose, len(paths), self.workers, order.runs)
        if paths is self._table.paths:
            self._order = Order([], order.runs)  # For the previews.
        del order
        if self._nearby and self.workers > 1:
            arguments = (self._table.root, paths)
            threading.Thread(target=feed.find_large_items, args=arguments, daemon=True).start()
        self._drain(feed, step, meanwhile)
        for item in sorted(collector.put_off):
            collector.done -= 1
            step(self._runners[0], [item], self._seconds, alone=True)
        return collector.facts

    def previews(self, is_small: Mapping[int, bool], facts: Facts) -> dict[int, bytes]:
        """Decode these items again to show them. Each call may read a whole shard."""
        table = self._table
        previews = at_hand(facts, is_small)
        wanted = sorted(is_small.keys() - previews.keys())

        def code(item: int) -> int:
            is_mask = cast(Request, table.requests[table.request_codes[item]]).is_mask
            request = Request(is_mask, preview_only=True, small_preview=is_small[item])
            return len(table.requests) + PREVIEW_REQUESTS.index(request)

        def step(runner: Runner, items: list[int], seconds: float) -> range:
            paths = [table.paths[item] for item in items]
            slices = {table.paths[n]: facts.shown_slices[n] for n in items if n in facts.volumes}
            batch = Batch(paths, list(map(code, items)), {}, seconds, True, slices=slices)
            answer = runner.run(batch, lambda _: None)
            for position, extras in answer.extras.items():
                if extras.preview:
                    previews[items[answer.first + position]] = extras.preview
            return range(answer.first, answer.first + len(answer.stamps))

        if not wanted:
            return previews
        loose, runs = self._order.of(wanted)
        self._drain(Feed(loose, len(table.paths), self.workers, runs), step, lambda: None)
        made = [item for item in wanted if item in previews]
        # Which slice a volume shows depends on its row's mask.
        lasting = [item for item in made if item not in facts.volumes]
        self._cache.add_previews(
            [table.paths[item] for item in lasting],
            [table.request_codes[item] for item in lasting],
            facts.records[lasting],
            [previews[item] for item in lasting],
        )
        return previews | {item: previews[item].removesuffix(MARK) for item in made}

    @property
    def _seconds(self) -> float:
        return _LOCAL_SECONDS if self._nearby else _DISTANT_SECONDS

    def _drain(
        self,
        feed: Feed,
        step: Callable[[Runner, list[int], float], range],
        meanwhile: Callable[[], None],
    ) -> None:
        def lane(runner: Runner) -> None:
            most, least, in_order = _SMALLEST_BATCH, 1, 0 if self._is_local else _WHOLE_SHARD
            if not (self._needs_all or runner is self._runners[0]):
                self._call_for_help.wait(_LOCAL_SECONDS)
            with suppress(Stopped):
                while items := feed.take(most, runner, in_order, least):
                    started = time.perf_counter()
                    is_whole = not self._is_local and feed.is_in_order(runner)
                    done = step(runner, items, _SHARD_SECONDS if is_whole else self._seconds)
                    feed.finish(items[: done.start] + items[done.stop :], runner)
                    wanted = 4 * len(items) if len(done) == len(items) else len(done)
                    most = max(_SMALLEST_BATCH, min(wanted, _LARGEST_BATCH))
                    least = int(len(done) * _LAST_SECONDS / (time.perf_counter() - started))
            self._call_for_help.set()

        # A short warm run is over before more workers could start, so they wait to be called.
        self._call_for_help.clear()
        # Threads only supervise. joblib's processes could not survive a crash or a stall.
        threads = joblib.Parallel(self.workers + 1, backend="threading", batch_size=1, verbose=0)
        try:
            threads([*map(joblib.delayed(lane), self._runners), joblib.delayed(meanwhile)()])
        finally:
            feed.stop()
