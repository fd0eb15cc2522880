"""The scan loop: hand batches to the workers until every item has an answer.

Files, label files, previews and the samples of the user's dataset all go through it.
"""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from preflight.workers.backend import Runner
from preflight.workers.cache import Cache
from preflight.workers.collector import Collector
from preflight.workers.feed import Feed
from preflight.workers.protocol import Answer, Batch
from preflight.workers.supervisor import Stopped

SMALLEST_BATCH, LARGEST_BATCH = 64, 2000
# Short enough to share work well and lose little in a crash; long enough to hide a round trip.
_NEARBY_SECONDS, _DISTANT_SECONDS = 0.25, 2.0
_LAST_SECONDS = 0.06  # Batches shrink towards the end, but not to less work than this.
# On a cluster the next batch may go to another worker, which would read the shard from its start.
_WHOLE_SHARD, _SHARD_SECONDS = 100_000, 3600.0

_Value = TypeVar("_Value")
MakeBatch = Callable[[list[int]], Batch]
# Has a worker do these items, or as many of them as it can start in so many seconds.
_Step = Callable[[Runner, list[int], float], Answer]


class Scan(NamedTuple):
    """What to ask the workers about some items, and where their facts go."""

    make_batch: MakeBatch
    collector: Collector
    cache: Cache | None = None


def run_in_threads(calls: Sequence[Callable[[], _Value]]) -> list[_Value]:
    """Make all the calls at once. The first error, or Ctrl-C, does not wait for the others."""
    with warnings.catch_warnings():
        # Without semaphores joblib makes its calls in turn, which changes no verdict.
        warnings.filterwarnings("ignore", ".*joblib will operate in serial mode")
        import joblib  # It would be a tenth of a short run from the cache.

    # Threads only supervise. joblib's processes could not survive a crash or a stall.
    threads = joblib.Parallel(len(calls), backend="threading", batch_size=1, verbose=0)
    return list(threads(joblib.delayed(call)() for call in calls))


def _nothing() -> None:
    pass


class Dispatcher:
    """Drives each worker from a thread of its own, which is called its lane."""

    def __init__(
        self, runners: Sequence[Runner], *, is_local: bool, is_nearby: bool, may_be_short: bool
    ) -> None:
        """is_local tells of the workers, and is_nearby of both the workers and the files.

        A short run from the cache is over before a second worker could start. So if the run
        may_be_short, one worker begins alone.
        """
        self.runners = runners
        self.batch_seconds = _NEARBY_SECONDS if is_nearby else _DISTANT_SECONDS
        self._is_local = is_local
        self._may_be_short = may_be_short

    def scan(self, scan: Scan, feed: Feed, meanwhile: Callable[[], None] | None = None) -> None:
        """Gather the facts of the feed's items. Call scan_postponed afterwards."""
        self._drain(feed, partial(self._scan_batch, scan), meanwhile or _nothing)

    def scan_postponed(self, scan: Scan) -> None:
        """Give each item that needed more than one worker's share of memory all of it."""
        for item in scan.collector.take_postponed():
            self._scan_batch(scan, self.runners[0], [item], self.batch_seconds, alone=True)

    def ask(self, make_batch: MakeBatch, feed: Feed) -> list[tuple[list[int], Answer]]:
        """Return each answer with the items that it is about. This changes no facts."""
        answers = []

        def step(runner: Runner, items: list[int], seconds: float) -> Answer:
            answer = runner.run(make_batch(items)._replace(seconds=seconds), lambda _: None)
            answers.append((items[answer.first : answer.stop], answer))
            return answer

        self._drain(feed, step)
        return answers

    def _scan_batch(
        self, scan: Scan, runner: Runner, items: list[int], seconds: float, alone: bool = False
    ) -> Answer:
        batch = scan.make_batch(items)
        keys = scan.cache.keys(batch.paths, batch.requests) if scan.cache else []
        known = scan.cache.look_up(keys) if scan.cache else {}
        stamps = {position: entry.stamp for position, entry in known.items()}
        batch = batch._replace(stamps=stamps, seconds=seconds, alone=alone)
        answer = runner.run(batch, partial(scan.collector.progress, runner))
        if scan.cache:
            scan.cache.save(keys, answer, known)
        if runner.has_more_memory_alone and not alone:
            answer = scan.collector.postpone_the_large(items, answer)
        scan.collector.add(runner, items, answer, known)
        return answer

    def _drain(self, feed: Feed, step: _Step, meanwhile: Callable[[], None] = _nothing) -> None:
        try:
            if self._may_be_short:
                meanwhile()
                if self._finishes_alone(feed, step):
                    return
                self._may_be_short, meanwhile = False, _nothing
            lanes: list[Callable[[], None]] = [
                partial(self._run_lane, runner, feed, step) for runner in self.runners
            ]
            run_in_threads([*lanes, meanwhile])
        finally:
            feed.stop()

    def _finishes_alone(self, feed: Feed, step: _Step) -> bool:
        """Give the first worker one batch's time for all the items. Its start does not count."""
        runner, deadline = self.runners[0], math.inf
        while items := feed.take(LARGEST_BATCH, runner, least=LARGEST_BATCH):
            answer = step(runner, items, self.batch_seconds)
            untouched = items[: answer.first] + items[answer.stop :]
            feed.finish(untouched, runner)
            deadline = min(deadline, time.monotonic() + self.batch_seconds)
            if untouched or time.monotonic() > deadline:
                return False
        return True

    def _run_lane(self, runner: Runner, feed: Feed, step: _Step) -> None:
        most, least = SMALLEST_BATCH, 1
        most_in_order = 0 if self._is_local else _WHOLE_SHARD
        with suppress(Stopped):
            while items := feed.take(most, runner, most_in_order, least):
                started = time.perf_counter()
                is_whole_shard = not self._is_local and feed.is_in_order(runner)
                seconds = _SHARD_SECONDS if is_whole_shard else self.batch_seconds
                answer = step(runner, items, seconds)
                feed.finish(items[: answer.first] + items[answer.stop :], runner)
                # Batches grow until one no longer fits into its time.
                done = answer.stop - answer.first
                wanted = 4 * done if done == len(items) else done
                most = max(SMALLEST_BATCH, min(wanted, LARGEST_BATCH))
                least = int(done * _LAST_SECONDS / (time.perf_counter() - started))
