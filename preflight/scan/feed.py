"""Hand out files, so that every worker stays busy to the end."""

from __future__ import annotations

import heapq
import os
import threading
from array import array
from collections import deque
from collections.abc import Iterable, Sequence

from preflight.storage.locations import join_all

_LARGE_BYTES = 4 << 20


class Feed:
    """Large files go first, and batches shrink as the end comes near. Safe for threads."""

    def __init__(self, files: Iterable[int], total_files: int, lanes: int) -> None:
        self._order = array("i", files)
        self._cursor = 0
        self._lanes = lanes
        self._claimed = bytearray(total_files)
        self._returned: deque[int] = deque()
        self._large: list[tuple[int, int]] = []  # A heap of (-size, file).
        self._sizes: dict[int, int] = {}
        self._busy = 0
        self._stopped = False
        self._change = threading.Condition()

    def find_large_files(self, root: str, paths: Sequence[str]) -> None:
        """Run beside the scan, from the far end, in a thread that a dead mount may keep."""
        locations = join_all(root, map(paths.__getitem__, reversed(self._order)))
        for file, location in zip(reversed(self._order), locations, strict=True):
            if self._stopped or self._claimed[file]:
                return
            try:
                size = os.stat(location).st_size
            except (OSError, ValueError):
                continue
            if size >= _LARGE_BYTES:
                with self._change:
                    if not self._claimed[file]:
                        self._claimed[file], self._sizes[file] = True, size
                        heapq.heappush(self._large, (-size, file))

    def take(self, most: int) -> list[int]:
        """Empty once all is done. A busy worker may yet give files back, so this may wait."""
        with self._change:
            while not self._stopped:
                if files := self._next(most):
                    self._busy += 1
                    return files
                if not self._busy:
                    break
                self._change.wait(0.5)
            return []

    def _next(self, most: int) -> list[int]:
        waiting = len(self._large) or len(self._returned) + len(self._order) - self._cursor
        count = min(most, -(-waiting // (2 * self._lanes)))
        if self._large:
            return [heapq.heappop(self._large)[1] for _ in range(count)]
        files = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        while len(files) < count and self._cursor < len(self._order):
            file = self._order[self._cursor]
            self._cursor += 1
            if not self._claimed[file]:
                self._claimed[file] = True
                files.append(file)
        return files

    def finish(self, untouched: Sequence[int]) -> None:
        """End a batch that take gave out."""
        with self._change:
            for file in reversed(untouched):
                if file in self._sizes:
                    heapq.heappush(self._large, (-self._sizes[file], file))
                else:
                    self._returned.appendleft(file)
            self._busy -= 1
            self._change.notify_all()

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()
