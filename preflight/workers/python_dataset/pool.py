"""Ask the workers for the samples of the user's dataset, or follow a stream in one worker."""

import math
import time
from collections import Counter
from collections.abc import Container, Sequence
from functools import cached_property
from statistics import fmean
from typing import cast

import numpy as np

from preflight.model.facts import Facts
from preflight.model.loads import Load, Loads, Sampling, item_name
from preflight.model.memory_growth import steady_growth
from preflight.workers.backend import Backend, memory_share
from preflight.workers.collector import Collector, OnScanProgress
from preflight.workers.dispatcher import Dispatcher, Scan, run_in_threads
from preflight.workers.feed import Feed
from preflight.workers.protocol import Batch, Draw, Follow, Loaded, Setup
from preflight.workers.python_dataset.interrupt import Interrupted, deferred_interrupt
from preflight.workers.python_dataset.real_batches import run_real_batches
from preflight.workers.python_dataset.skipped import excuse_skipped
from preflight.workers.supervisor import Lost, Supervisor

_WORKING_BYTES = 400_000_000  # What a worker needs beside the dataset itself.
_PARTNER_CANDIDATES = 9
_SUSPECT_RISE_BYTES = 500_000
_MOST_WATCHED_SAMPLES, _LEAST_WATCH_SECONDS = 10_000, 30
_WATCHED_AT_ONCE = 64
_GRIDS_OF_A_STREAM = 4  # So many grids' worth of previews, so that each class can be drawn from.


class SamplePool:
    """The workers for the user's dataset. An item is a sample's index."""

    def __init__(self, backend: Backend, setup: Setup, is_light: bool) -> None:
        """Start the workers: all at once if the dataset is_light, and else the first alone."""
        # Only a worker can tell how many samples there are.
        supervisors = cast(list[Supervisor], backend.runners(setup, None))
        starting = supervisors if is_light else supervisors[:1]
        self.traits = run_in_threads([supervisor.traits for supervisor in starting])[0]
        # Every worker holds its own copy of what a function builds.
        worker_bytes = supervisors[0].idle_bytes + _WORKING_BYTES
        self._available_bytes = backend.available_bytes
        count = max(1, memory_share(self._available_bytes) // worker_bytes)
        self._supervisors = supervisors[: 1 if self.traits.is_stream else count]
        for supervisor in self._supervisors:
            supervisor.share_among(self.workers)
        self._dispatcher = Dispatcher(
            self._supervisors, is_local=True, is_nearby=True, may_be_short=False
        )
        self._partner: int | None = None  # The sample that a collate_fn joins with each other one.

    @property
    def workers(self) -> int:
        return len(self._supervisors)

    @property
    def first(self) -> Supervisor:
        """The worker for tasks that need only one."""
        return self._supervisors[0]

    @cached_property
    def sampling(self) -> Sampling:
        """The rows that there are to load. Without a sampler, they are all the indices."""
        length = self.traits.length or 0
        if not self.traits.has_sampler:
            return Sampling(length, length)
        reply: Sampling | Lost = self.first.call(Draw())
        return Sampling(length, length, error=reply.what) if isinstance(reply, Lost) else reply

    def load_all(self, rows: Sequence[int], on_progress: OnScanProgress) -> Facts:
        """Load these samples. The facts have a record for every index of the dataset."""
        if self.traits.is_tried_in_pairs:
            step = math.ceil(len(rows) / _PARTNER_CANDIDATES)
            self._partner = _most_typical(self._load_aside(rows[::step]))
        collector = Collector(self.sampling.row_count, on_progress, self._available_bytes)
        loads = collector.facts.loads
        loads.traits, loads.sampling = self.traits, self.sampling
        scan = Scan(self._batch, collector)
        started = time.monotonic()
        self._dispatcher.scan(scan, self._feed(rows))
        loads.scan_seconds = time.monotonic() - started
        self._watch_memory(loads)
        self._dispatcher.scan_postponed(scan)
        if self.traits.collation == "custom":
            run_real_batches(loads, self._supervisors)
        if self._partner is not None:
            excuse_skipped(collector.facts, self.first, self._partner)
        return collector.facts

    def follow(self, most: int | None, grid: int, on_progress: OnScanProgress) -> Facts:
        """Go through a stream. The facts have a record for each sample it gave or failed on."""
        supervisor = self._supervisors[0]
        if self.traits.is_tried_in_pairs:
            first = enumerate(supervisor.follow(Follow(_PARTNER_CANDIDATES, None, 0)))
            self._partner = _most_typical({row: each.loads[0] for row, each in first if each.loads})
        collector = Collector(0, on_progress, self._available_bytes)
        facts, loads = collector.facts, collector.facts.loads
        loads.traits = self.traits
        started = time.monotonic()
        failures: list[Loaded] = []  # Those since the last good sample.
        task = Follow(most, self._partner, _GRIDS_OF_A_STREAM * grid)
        try:
            with deferred_interrupt() as raise_if_pressed:
                for loaded in supervisor.follow(task, raise_if_pressed):
                    if loaded.loads:
                        for each in (*failures, loaded):
                            collector.append(supervisor, each)
                        failures.clear()
                    else:
                        failures.append(loaded)
                    raise_if_pressed()
        except Interrupted:
            supervisor.close()
            if not (collector.done or failures):
                raise KeyboardInterrupt from None
            loads.was_interrupted = True
        reached = collector.done + len(failures)
        ended_on_failure = bool(failures) and reached not in (most, self.traits.length)
        was_cut = loads.was_interrupted or ended_on_failure
        # A reader that is stuck on one record repeats its error for ever.
        if was_cut and all(each == failures[0] for each in failures):
            failures = failures[:1]
        for loaded in failures:
            collector.append(supervisor, loaded)
        facts.records = np.zeros(collector.done, facts.records.dtype)
        loads.cut_at = collector.done if was_cut else None
        loads.scan_seconds = time.monotonic() - started
        return facts

    def show(self, rows: Sequence[int], loads: Loads) -> None:
        """Load a few samples again for their pictures. A stream's came with its facts."""
        if self.traits.is_stream:
            return
        for row, load in self._load_aside(rows, frozenset(map(item_name, rows))).items():
            loads.add_shown(row, load)

    def _feed(self, rows: Sequence[int]) -> Feed:
        return Feed(rows, self.sampling.row_count, self.workers)

    def _batch(self, rows: Sequence[int], shown: Container[str] = ()) -> Batch:
        return Batch(
            list(map(item_name, rows)), [0] * len(rows), shown=shown, partner=self._partner
        )

    def _load_aside(self, rows: Sequence[int], shown: Container[str] = ()) -> dict[int, Load]:
        """Load samples apart from the scan, so that no verdict changes. Failures are left out."""
        answers = self._dispatcher.ask(lambda items: self._batch(items, shown), self._feed(rows))
        found = {}
        for items, answer in answers:
            for position, loaded in answer.loaded.items():
                if loaded.loads:
                    found[items[position]] = loaded.loads[0]
        return found

    def _watch_memory(self, loads: Loads) -> None:
        """Where memory rose, let one worker go on with samples that are new to it.

        Each worker saw only a share of them, which may be too few to fill a bounded cache.
        """
        longest = max(loads.memory.values(), key=lambda readings: readings[-1], default=[])
        if not longest or not steady_growth(longest, _SUSPECT_RISE_BYTES):
            return
        seen, _ = longest[-1]
        if seen >= _MOST_WATCHED_SAMPLES or any(each.was_restarted for each in self._supervisors):
            return
        supervisor = self._supervisors[0]
        worker = supervisor.traits().worker
        rows = np.unique(np.array(loads.items)[np.array(loads.workers) != worker]).tolist()
        deadline = time.monotonic() + max(_LEAST_WATCH_SECONDS, loads.scan_seconds)
        while rows and time.monotonic() < deadline:
            batch = self._batch(rows[:_WATCHED_AT_ONCE])
            batch = batch._replace(seconds=self._dispatcher.batch_seconds, alone=True)
            answer = supervisor.run(batch, lambda _: None)
            del rows[answer.first : answer.stop]
            for loaded in answer.loaded.values():
                for load in loaded.loads:
                    loads.add_memory(load)
            readings = loads.memory.get(worker, [(0, 0)])
            count, _ = readings[-1]
            is_level = count > seen and not steady_growth(readings, _SUSPECT_RISE_BYTES)
            if is_level or answer.needs_restart or count >= _MOST_WATCHED_SAMPLES:
                return


def _most_typical(loads: dict[int, Load]) -> int | None:
    """Return the row of a sample that collates with itself, and is most like the others.

    Shapes are compared axis by axis. Where all differ in size, the channels still tell the odd one.
    """
    features = {
        row: [
            (field.path, field.kind, field.dtype, field.flaw, axis)
            for field in loads[row].structure
            for axis in (None, *enumerate(field.shape))
        ]
        for row in sorted(loads)
        if not loads[row].collate_error
    }
    counts = Counter(feature for each in features.values() for feature in each)

    def typicality(row: int) -> float:
        return fmean(counts[feature] for feature in features[row])

    return max(features, key=typicality, default=None)
