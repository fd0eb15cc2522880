"""Put the workers' answers into the table of facts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Text
from preflight.model.facts import Facts
from preflight.model.observations import Observation
from preflight.workers.backend import Runner
from preflight.workers.cache import Entry
from preflight.workers.memory import available_memory
from preflight.workers.protocol import Answer, Extras, Loaded

# Told the files done, in part for a slide, and the files that failed.
OnScanProgress = Callable[[float, int], None]


class Collector:
    """Safe for threads."""

    def __init__(self, items: int, on_progress: OnScanProgress) -> None:
        self.facts = Facts.blank(items)
        self.facts.loads.available_bytes = available_memory()
        self.put_off: list[int] = []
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

    def put_off_the_large(self, items: list[int], answer: Answer) -> Answer:
        """Files that need more than a worker's share of memory wait until they can have it all."""
        extras = {}
        for position, rest in answer.extras.items():
            if any(observation == Observation.OVER_LIMIT for observation, _ in rest.observed):
                self.put_off.append(items[answer.first + position])
            else:
                extras[position] = rest
        return answer._replace(extras=extras)

    def add(
        self, runner: Runner, items: list[int], answer: Answer, known: dict[int, Entry]
    ) -> None:
        facts = self.facts
        answered = items[answer.first : answer.first + len(answer.stamps)]
        with self._lock:
            _put(facts.records, answered, answer.records.tobytes())
            facts.measures.put(answered, answer.measures.tobytes())
            extras = dict(answer.extras)
            if answer.unchanged:
                entries = [known[answer.first + position] for position in answer.unchanged]
                cached = [answered[position] for position in answer.unchanged]
                _put(facts.records, cached, b"".join(entry.record for entry in entries))
                facts.measures.put(cached, b"".join(entry.measures for entry in entries))
                for position, entry in zip(answer.unchanged, entries, strict=True):
                    if rest := entry.extras:
                        extras[position] = rest
                facts.cached += len(cached)
            for position, rest in extras.items():
                self._add_extras(answered[position], rest)
            for position, loaded in answer.loaded.items():
                facts.loads.add(answered[position], loaded.loads, loaded.cause)
            self.done += len(answered)
        self.progress(runner, 0)

    def append(self, runner: Runner, loaded: Loaded) -> None:
        """The next sample of a stream, for which no record is waiting."""
        item = self.done
        self._observe(item, loaded.observed)
        if loaded.mask_values:
            self.facts.mask_values[item] = loaded.mask_values
        self.facts.loads.add(item, loaded.loads, loaded.cause)
        self._failed += not loaded.loads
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
            self._failed += Observation.LOADER_FAILED in seen or not facts.records["whole"][item]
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


def _put(table: NDArray[Any], items: list[int], entries: bytes) -> None:
    """As raw bytes, since numpy copies structured entries field by field."""
    raw = f"V{table.itemsize}"
    table.view(raw)[items] = np.frombuffer(entries, raw)
