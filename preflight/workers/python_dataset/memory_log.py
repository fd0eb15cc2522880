"""A worker's readings of its own memory, from which growth is told."""

import gc

import psutil

from preflight.workers.memory import private_bytes

_READINGS_TO_DOUBLE = 24
_WARM_UP, _ENOUGH = 2, 16
_MOST_GROWTH = 1_000_000_000


class MemoryLog:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._count = self._next = self._warm_bytes = 0

    def count_sample(self) -> tuple[int, int] | None:
        """Count a sample. Now and then, return the samples so far and the bytes in use."""
        self._count += 1
        if self._count < self._next:
            return None
        self._next = self._count + 1 + self._count // _READINGS_TO_DOUBLE
        gc.collect()  # Garbage in cycles would go in the end.
        used = private_bytes(self._process)
        if self._count <= _WARM_UP:
            self._warm_bytes = used
            gc.freeze()  # Or each collection would walk the framework and the dataset.
        return self._count, used

    def needs_restart(self, room: int) -> bool:
        """Tell whether this worker keeps so much memory that a new one should take over."""
        if self._count <= _WARM_UP:
            return False
        growth = private_bytes(self._process) - self._warm_bytes
        return growth > room // 2 or (growth > _MOST_GROWTH and self._count >= _ENOUGH)
