"""Spread a dataset's samples over the workers, or follow a stream in one."""

import time
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import fmean
from typing import cast

import numpy as np

from preflight.model.facts import Facts
from preflight.model.loads import Load, Loads, Traits, item_name
from preflight.samples.memory_growth import steady_growth
from preflight.storage.item_table import ItemTable
from preflight.workers.backend import Backend, Runner, memory_share
from preflight.workers.cache import Cache
from preflight.workers.collector import Collector, OnScanProgress
from preflight.workers.feed import Feed
from preflight.workers.pool import Pool
from preflight.workers.protocol import Answer, Batch, Follow, Loaded, Setup
from preflight.workers.python_dataset.interrupt import Interrupted, deferred_interrupt
from preflight.workers.supervisor import Supervisor

_MOST_WORKERS = 4096
_ROOM = 400_000_000
_CANDIDATES = 9
_SUSPECT_RISE = 500_000
_LONGEST_WATCH, _LEAST_WATCH_SECONDS = 10_000, 30
_WATCH_STEP = 64
_SHOWN_OF_A_STREAM = 4  # Times the grid, so that it can be drawn from each class.


class SamplePool(Pool):
    """An item is a row's index."""

    def __init__(self, backend: Backend, setup: Setup, is_light: bool) -> None:
        unknown = ItemTable(setup.root)  # Only a worker can tell how many samples there are.
        unknown.paths = [""] * _MOST_WORKERS
        super().__init__(backend, setup, unknown, Cache(None, setup))
        self._supervisors = cast(list[Supervisor], self._runners)
        self._partner: int | None = None
        starting = self._supervisors if is_light else self._supervisors[:1]
        threads = ThreadPoolExecutor(len(starting))
        try:
            self.traits: Traits = next(iter([*threads.map(Supervisor.traits, starting)]))
        finally:
            threads.shutdown(wait=False)  # They end as the backend closes their workers.
        # Every worker holds what a function builds, and needs room beside it.
        fit = memory_share(backend.available_bytes) // (self._supervisors[0].idle_bytes + _ROOM)
        del self._runners[1 if self.traits.is_stream else max(1, fit) :]
        for supervisor in self._supervisors:
            supervisor.share_among(self.workers)

    def load_all(self, rows: Sequence[int], on_progress: OnScanProgress) -> Facts:
        count = self.traits.length or 0
        if self.traits.collation == "custom":
            found: dict[int, Load] = {}
            self._load(rows[:: -(-len(rows) // _CANDIDATES)], (), found.__setitem__)
            self._partner = _usual(found)
        collector = Collector(count, on_progress)
        started = time.monotonic()

        def step(runner: Runner, items: list[int], _: float = 0, alone: bool = False) -> range:
            batch = self._batch(items, (), alone)
            answer = runner.run(batch, partial(collector.progress, runner))
            if runner.has_more_memory_alone and not alone:
                answer = collector.put_off_the_large(items, answer)
            collector.add(runner, items, answer, {})
            return _answered(answer)

        self._drain(Feed(rows, count, self.workers), step, lambda: None)
        loads = collector.facts.loads
        loads.scan_seconds = time.monotonic() - started
        self._watch_memory(loads)
        for item in sorted(collector.put_off):
            collector.done -= 1
            step(self._runners[0], [item], alone=True)
        return self._finished(collector.facts)

    def follow(self, most: int | None, grid: int, on_progress: OnScanProgress) -> Facts:
        """The facts have a record for each sample that the stream gave or failed on."""
        supervisor = self._supervisors[0]
        if self.traits.collation == "custom":
            first = enumerate(supervisor.follow(Follow(_CANDIDATES, None, 0)))
            self._partner = _usual({row: each.loads[0] for row, each in first if each.loads})
        collector = Collector(0, on_progress)
        facts = collector.facts
        started = time.monotonic()
        failures: list[Loaded] = []  # Since the last sample.
        task = Follow(most, self._partner, _SHOWN_OF_A_STREAM * grid)
        try:
            with deferred_interrupt() as raise_if_pressed:
                for loaded in supervisor.follow(task, raise_if_pressed):
                    failures.append(loaded)
                    while loaded.loads and failures:
                        collector.append(supervisor, failures.pop(0))
                    raise_if_pressed()
        except Interrupted:
            supervisor.close()
            if not (collector.done or failures):
                raise KeyboardInterrupt from None
            facts.loads.was_interrupted = True
        reached = collector.done + len(failures)
        is_complete = not failures or reached in (most, self.traits.length)
        if facts.loads.was_interrupted:
            is_complete = False
        # A reader that is stuck on one record repeats its error for ever.
        is_stuck = not is_complete and all(each == failures[0] for each in failures)
        for loaded in failures[:1] if is_stuck else failures:
            collector.append(supervisor, loaded)
        facts.records = np.zeros(collector.done, facts.records.dtype)
        facts.loads.cut_at = None if is_complete else collector.done
        facts.loads.scan_seconds = time.monotonic() - started
        return self._finished(facts)

    def show(self, rows: Sequence[int], loads: Loads) -> None:
        """Load a few samples again for their pictures. A stream's came with its facts."""
        if not self.traits.is_stream:
            self._load(rows, frozenset(map(item_name, rows)), loads.add_shown)

    def _finished(self, facts: Facts) -> Facts:
        facts.loads.traits = self.traits
        return facts

    def _batch(self, rows: Iterable[int], shown: Container[str], alone: bool) -> Batch:
        paths = list(map(item_name, rows))
        requests = [0] * len(paths)
        return Batch(paths, requests, {}, self._seconds, alone, shown, partner=self._partner)

    def _load(
        self, rows: Sequence[int], shown: Container[str], take: Callable[[int, Load], None]
    ) -> None:
        """This changes no verdict."""

        def step(runner: Runner, items: list[int], _: float) -> range:
            answer = runner.run(self._batch(items, shown, False), lambda _: None)
            for position, loaded in answer.loaded.items():
                for load in loaded.loads[:1]:
                    take(items[answer.first + position], load)
            return _answered(answer)

        self._drain(Feed(rows, self.traits.length or 0, self.workers), step, lambda: None)

    def _watch_memory(self, loads: Loads) -> None:
        """Where memory rose, let one worker go on with samples that are new to it.

        Each worker saw only a share of them, which may be too few to fill a bounded cache.
        """
        longest = max(loads.memory.values(), key=lambda readings: readings[-1], default=[])
        if not longest or not steady_growth(longest, _SUSPECT_RISE):
            return
        supervisor, seen = self._supervisors[0], longest[-1][0]
        if seen >= _LONGEST_WATCH or any(each.was_restarted for each in self._supervisors):
            return
        worker = supervisor.traits().worker
        rows = np.unique(np.array(loads.items)[np.array(loads.workers) != worker]).tolist()
        deadline = time.monotonic() + max(_LEAST_WATCH_SECONDS, loads.scan_seconds)
        while rows and time.monotonic() < deadline:
            answer = supervisor.run(self._batch(rows[:_WATCH_STEP], (), True), lambda _: None)
            del rows[answer.first : answer.first + len(answer.stamps)]
            for loaded in answer.loaded.values():
                for load in loaded.loads:
                    loads.add_memory(load)
            readings = loads.memory.get(worker, [(0, 0)])
            count = readings[-1][0]
            is_level = count > seen and not steady_growth(readings, _SUSPECT_RISE)
            if is_level or answer.needs_restart or count >= _LONGEST_WATCH:
                return


def _answered(answer: Answer) -> range:
    return range(answer.first, answer.first + len(answer.stamps))


def _usual(loads: dict[int, Load]) -> int | None:
    """The row of a sample that collates with itself, and is most like the others.

    Axis by axis, since where all differ in size the channels still tell the odd one.
    """
    marks = {
        row: [
            (field.path, field.kind, field.dtype, field.flaw, side)
            for field in loads[row].structure
            for side in (None, *enumerate(field.shape))
        ]
        for row in sorted(loads)
        if not loads[row].collate_error
    }
    counts = Counter(mark for each in marks.values() for mark in each)
    return max(marks, key=lambda row: fmean(map(counts.__getitem__, marks[row])), default=None)
