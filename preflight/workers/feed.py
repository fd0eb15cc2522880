"""Hand out files, so that every worker stays busy to the end."""

from __future__ import annotations

import heapq
import os
import threading
from array import array
from collections import deque
from collections.abc import Iterable, Sequence

from preflight.items.locations import join_all

_LARGE_BYTES = 4 << 20


class Feed:
    """Large files go first, and batches shrink as the end comes near. Safe for threads."""

    def __init__(self, items: Iterable[int], total_files: int, lanes: int) -> None:
        self._order = array("i", items)
        self._cursor = 0
        self._lanes = lanes
        self._claimed = bytearray(total_files)
        self._returned: deque[int] = deque()
        self._large: list[tuple[int, int]] = []  # A heap of (-size, file).
        self._sizes: dict[int, int] = {}
        self._busy = 0
        self._stopped = False
        self._change = threading.Condition()

    def find_large_items(self, root: str, paths: Sequence[str]) -> None:
        """Run beside the scan, from the far end, in a thread that a dead mount may keep."""
        locations = join_all(root, map(paths.__getitem__, reversed(self._order)))
        for item, location in zip(reversed(self._order), locations, strict=True):
            if self._stopped or self._claimed[item]:
                return
            try:
                size = os.stat(location).st_size
            except (OSError, ValueError):
                continue
            if size >= _LARGE_BYTES:
                with self._change:
                    if not self._claimed[item]:
                        self._claimed[item], self._sizes[item] = True, size
                        heapq.heappush(self._large, (-size, item))

    def take(self, most: int) -> list[int]:
        """Empty once all is done. A busy worker may yet give files back, so this may wait."""
        with self._change:
            while not self._stopped:
                if items := self._next(most):
                    self._busy += 1
                    return items
                if not self._busy:
                    break
                self._change.wait(0.5)
            return []

    def _next(self, most: int) -> list[int]:
        waiting = len(self._large) or len(self._returned) + len(self._order) - self._cursor
        count = min(most, -(-waiting // (2 * self._lanes)))
        if self._large:
            return [heapq.heappop(self._large)[1] for _ in range(count)]
        items = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        while len(items) < count and self._cursor < len(self._order):
            item = self._order[self._cursor]
            self._cursor += 1
            if not self._claimed[item]:
                self._claimed[item] = True
                items.append(item)
        return items

    def finish(self, untouched: Sequence[int]) -> None:
        """End a batch that take gave out."""
        with self._change:
            for item in reversed(untouched):
                if item in self._sizes:
                    heapq.heappush(self._large, (-self._sizes[item], item))
                else:
                    self._returned.appendleft(item)
            self._busy -= 1
            self._change.notify_all()

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()
