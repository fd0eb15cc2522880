"""Spread the files over the workers, and gather their facts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import cast

import joblib

from preflight.model.facts import Facts
from preflight.model.files import FileTable
from preflight.scan.cache import Cache
from preflight.scan.collector import Collector, OnScanProgress
from preflight.scan.crew import Crew, Runner
from preflight.scan.feed import Feed
from preflight.scan.protocol import Batch, Request, Setup
from preflight.scan.supervisor import Stopped
from preflight.storage.locations import is_url

PREVIEW_REQUESTS = (Request(preview_only=True), Request(is_mask=True, preview_only=True))
_SMALLEST_BATCH, _LARGEST_BATCH = 64, 2000
# Short enough to share work well and lose little in a crash; long enough to hide a round trip.
_LOCAL_SECONDS, _DISTANT_SECONDS = 0.25, 2.0
# A second look at these would only cost another wait, or another worker.
_NOT_WORTH_A_PREVIEW = ("timeout", "decoder-crash", "over-limit", "storage-error", "internal-error")


class Pool:
    def __init__(self, crew: Crew, setup: Setup, table: FileTable, cache: Cache) -> None:
        self._cache = cache
        self._table = table
        url = next(filter(is_url, chain([table.root], table.paths)), None)
        if url and crew.is_local:
            from preflight.storage.transports import filesystem

            filesystem(url, setup.storage_options)  # A missing library is said once, and now.
        self._runners = crew.runners(setup, table.paths)
        self._nearby = crew.is_local and not url

    @property
    def workers(self) -> int:
        return len(self._runners)

    def scan(
        self,
        on_progress: OnScanProgress,
        shown: Iterable[int],
        meanwhile: Callable[[], None],
    ) -> Facts:
        """The files that are likely to be shown bring their previews, to spare a second decode."""
        paths, codes = self._table.paths, self._table.request_codes
        shown_paths = frozenset(paths[file] for file in shown)
        collector = Collector(len(paths), on_progress)

        def step(runner: Runner, files: list[int], alone: bool = False) -> range:
            names, requests = [paths[file] for file in files], [codes[file] for file in files]
            known = self._cache.look_up(names, requests)
            stamps = {position: entry.stamp for position, entry in known.items()}
            batch = Batch(names, requests, stamps, self._seconds, alone, shown_paths)
            answer = runner.run(batch, lambda done: collector.progress(runner, done))
            self._cache.save(batch, answer, known)
            if runner.has_more_memory_alone and not alone:
                answer = collector.put_off_the_large(files, answer)
            collector.add(runner, files, answer, known)
            return range(answer.first, answer.first + len(answer.stamps))

        # In the order of their names, neighbours on the disk and in the cache come together.
        feed = Feed(sorted(range(len(paths)), key=paths.__getitem__), len(paths), self.workers)
        if self._nearby and self.workers > 1:
            arguments = (self._table.root, paths)
            threading.Thread(target=feed.find_large_files, args=arguments, daemon=True).start()
        self._drain(feed, step, meanwhile)
        for file in sorted(collector.put_off):
            collector.done -= 1
            step(self._runners[0], [file], alone=True)
        return collector.facts

    def previews(self, files: Sequence[int], facts: Facts) -> dict[int, bytes]:
        """Decode a few files again to show them. This changes no verdict."""
        table = self._table
        previews = {file: facts.previews[file] for file in files if file in facts.previews}
        troubled = [facts.observed.get(rule, {}) for rule in _NOT_WORTH_A_PREVIEW]
        wanted = [
            file
            for file in dict.fromkeys(files)
            if file not in previews
            and facts.records["width"][file]
            and not any(file in observed for observed in troubled)
        ]

        def step(runner: Runner, files: list[int]) -> range:
            requests = [cast(Request, table.requests[table.request_codes[file]]) for file in files]
            codes = [len(table.requests) + request.is_mask for request in requests]
            batch = Batch([table.paths[file] for file in files], codes, {}, self._seconds, True)
            answer = runner.run(batch, lambda _: None)
            for position, extras in answer.extras.items():
                if extras.preview:
                    previews[files[answer.first + position]] = extras.preview
            return range(answer.first, answer.first + len(answer.stamps))

        self._drain(Feed(wanted, len(table.paths), self.workers), step, lambda: None)
        made = [file for file in wanted if file in previews]
        self._cache.add_previews(
            [table.paths[file] for file in made],
            [table.request_codes[file] for file in made],
            facts.records[made],
            [previews[file] for file in made],
        )
        return previews

    @property
    def _seconds(self) -> float:
        return _LOCAL_SECONDS if self._nearby else _DISTANT_SECONDS

    def _drain(
        self, feed: Feed, step: Callable[[Runner, list[int]], range], meanwhile: Callable[[], None]
    ) -> None:
        def lane(runner: Runner) -> None:
            most = _SMALLEST_BATCH
            with suppress(Stopped):
                while files := feed.take(most):
                    done = step(runner, files)
                    feed.finish(files[: done.start] + files[done.stop :])
                    wanted = 4 * len(files) if len(done) == len(files) else len(done)
                    most = max(_SMALLEST_BATCH, min(wanted, _LARGEST_BATCH))

        # Threads only supervise. joblib's processes could not survive a crash or a stall.
        threads = joblib.Parallel(self.workers + 1, backend="threading", batch_size=1, verbose=0)
        try:
            threads([*map(joblib.delayed(lane), self._runners), joblib.delayed(meanwhile)()])
        finally:
            feed.stop()
