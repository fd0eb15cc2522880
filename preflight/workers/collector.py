"""Put the workers' answers into the table of facts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Text
from preflight.model.facts import RECORD, Facts
from preflight.model.observations import Observation
from preflight.workers.backend import Runner
from preflight.workers.cache import ROW, CacheEntry
from preflight.workers.protocol import Answer, Extras, Loaded

# Told the files done, in part for a slide, and the files that failed.
OnScanProgress = Callable[[float, int], None]
_PLAIN_RECORD = np.dtype((np.void, RECORD.itemsize))


class Collector:
    """Fills one table of facts, and reports the progress. It is safe for threads."""

    def __init__(self, items: int, on_progress: OnScanProgress, available_bytes: int) -> None:
        self.facts = Facts.blank(items)
        self.facts.loads.available_bytes = available_bytes
        self._postponed: list[int] = []
        self.done = 0
        self._failed = 0
        self._in_progress: dict[Runner, float] = {}
        self._messages: dict[Text, Message] = {}
        self._lock = threading.Lock()
        self._on_progress = on_progress

    def progress(self, runner: Runner, done: float) -> None:
        with self._lock:
            self._in_progress[runner] = done
            self._on_progress(self.done + sum(self._in_progress.values()), self._failed)

    def postpone_the_large(self, items: list[int], answer: Answer) -> Answer:
        """Set aside the items that need more than one worker's share of memory."""
        kept = {}
        for position, extras in answer.extras.items():
            if Observation.OVER_LIMIT in dict(extras.observed):
                self._postponed.append(items[answer.first + position])
            else:
                kept[position] = extras
        return answer._replace(extras=kept)

    def take_postponed(self) -> Iterator[int]:
        """Yield the items that were set aside. Each then counts as not done."""
        for item in sorted(self._postponed):
            self.done -= 1
            yield item

    def add(
        self, runner: Runner, items: list[int], answer: Answer, known: dict[int, CacheEntry]
    ) -> None:
        """Store the answer to a batch of these items. known has the cache's entries by position."""
        facts = self.facts
        answered = items[answer.first : answer.stop]
        with self._lock:
            self._put(answered, answer.records, answer.measures)
            if answer.unchanged:
                self._add_cached(
                    [answered[position] for position in answer.unchanged],
                    [known[answer.first + position] for position in answer.unchanged],
                )
            for position, extras in answer.extras.items():
                self._add_extras(answered[position], extras)
            for position, loaded in answer.loaded.items():
                facts.loads.add(answered[position], loaded.loads, loaded.cause)
            self.done += len(answered)
        self.progress(runner, 0)

    def _put(self, items: list[int], records: NDArray[Any], measures: NDArray[Any]) -> None:
        places = np.array(items, np.intp)
        # As plain bytes, since numpy copies records a field at a time.
        self.facts.records.view(_PLAIN_RECORD)[places] = records.view(_PLAIN_RECORD)
        self.facts.measures.put(places, measures.tobytes())

    def _add_cached(self, items: list[int], entries: list[CacheEntry]) -> None:
        facts = self.facts
        rows = np.frombuffer(b"".join([entry.row for entry in entries]), ROW)
        self._put(items, rows["record"], rows["measures"])
        for item, entry in zip(items, entries, strict=True):
            if entry.extras:
                self._add_extras(item, entry.extras)
        facts.cached += len(items)

    def append(self, runner: Runner, loaded: Loaded) -> None:
        """Store the next sample of a stream, whose length is not known yet."""
        item = self.done
        self._observe(item, loaded.observed)
        if loaded.mask_values:
            self.facts.mask_values[item] = loaded.mask_values
        if loaded.model_input:
            self.facts.model_inputs[item] = loaded.model_input
        self.facts.loads.add(item, loaded.loads, loaded.cause)
        if not loaded.loads:
            self._failed += 1
        self.done += 1
        self.progress(runner, 0)

    def _observe(self, item: int, observed: Sequence[tuple[Observation, Text]]) -> None:
        for observation, text in observed:
            message = self._messages.get(text)
            if message is None:
                message = self._messages[text] = Message.of(text)
            self.facts.observed.setdefault(observation, {})[item] = message

    def _add_extras(self, item: int, extras: Extras) -> None:
        facts = self.facts
        self._observe(item, extras.observed)
        seen = [observation for observation, _ in extras.observed]
        if seen and Observation.LOADER_ONLY not in seen:
            has_failed = Observation.LOADER_FAILED in seen or not facts.records["whole"][item]
            self._failed += int(has_failed)
        if extras.level_sizes:
            facts.level_sizes[item] = extras.level_sizes
        if extras.mask_values:
            facts.mask_values[item] = extras.mask_values
        if extras.preview:
            facts.previews[item] = extras.preview
        if extras.labels:
            facts.labels[item] = extras.labels
        if extras.volume:
            facts.volumes[item] = extras.volume
        if extras.damage:
            facts.damage[item] = extras.damage
        if extras.model_input:
            facts.model_inputs[item] = extras.model_input
