"""Record what the user's code returned."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from preflight.model.job import Decoded
from preflight.model.loads import Load
from preflight.model.observations import Observation
from preflight.samples.fields import SampleFields, describe
from preflight.workers.protocol import Loaded

if TYPE_CHECKING:
    from preflight.workers.python_dataset.memory_log import MemoryLog


def load_of(described: SampleFields, seconds: float) -> Load:
    ranges = [end for span in described.ranges.values() for end in span]
    return Load(described.structure, ranges, seconds, os.getpid())


def non_finite(described: SampleFields) -> str:
    fields = list(dict.fromkeys(described.non_finite))
    return f"NaN or infinity in {', '.join(fields[:3])}"


class LoaderResults:
    """What the user's loader functions returned for one file after another."""

    def __init__(self) -> None:
        self._loads: list[Load] = []
        self._non_finite = ""

    @cached_property
    def _memory(self) -> "MemoryLog":
        # A worker without the user's code does without psutil, which is a twentieth of its start.
        from preflight.workers.python_dataset.memory_log import MemoryLog

        return MemoryLog()

    def call(self, name: str, load: Callable[[str], object], path: str) -> object:
        started = time.perf_counter()
        result = load(path)
        seconds = time.perf_counter() - started
        if result is None:
            return None
        with suppress(Exception):  # The loader passed, and only warnings rest on this.
            described = describe(result, skips_lazy=True)
            self._loads.append(load_of(described, seconds)._replace(loader=name))
            if described.non_finite:
                self._non_finite = f"The loader {name} returns {non_finite(described)}."
        return result

    def take(self, decoded: Decoded | None) -> Loaded | None:
        """Return the results since the last call, and add any NaN to the file's observations."""
        loads, message = self._loads, self._non_finite
        self._loads, self._non_finite = [], ""
        if not loads or not decoded:
            return None
        if message and Observation.NON_FINITE not in dict(decoded.observed):
            decoded.observed.append((Observation.NON_FINITE, message))
        elif not message:
            decoded.observed[:] = [
                (Observation.EXPECTED_NAN if seen == Observation.NON_FINITE else seen, text)
                for seen, text in decoded.observed
            ]
        loads[0] = loads[0]._replace(memory=self._memory.count_sample())
        return Loaded(loads=loads)

    def needs_restart(self, room: int) -> bool:
        return self._memory.needs_restart(room)
