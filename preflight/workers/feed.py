"""Hand out files, so that every worker stays busy to the end."""

from __future__ import annotations

import heapq
import math
import os
import threading
from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from preflight.storage.locations import join_all
from preflight.storage.order import Run

_LARGE_BYTES = 4 << 20
_WORTH_A_JUMP = 16
# A large file with so many small ones after it is no longer the last to end, so the search stops.
_MOST_SMALL_IN_A_ROW = 5000


@dataclass
class _Stretch:
    """What is left of a run, or of a lane's part of one."""

    items: array[int]
    in_order: bool
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start

    def take(self, most: int) -> list[int]:
        start = self.start
        self.start = min(start + most, self.stop)
        return self.items[start : self.start].tolist()


class Feed:
    """Large files go first, and batches shrink as the end comes near. Safe for threads.

    A run stays with the lane that began it. An idle lane takes the far half, where it may.
    """

    def __init__(
        self, items: Iterable[int], total_files: int, lanes: int, runs: Iterable[Run] = ()
    ) -> None:
        stretches = (
            _Stretch(array("i", run.items), run.in_order, 0, len(run.items)) for run in runs
        )
        self._unowned = sorted(filter(None, stretches), key=len)
        self._owned: dict[object, _Stretch] = {}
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
        """Move large files to the front. Use a daemon thread, since a dead mount may hang."""
        locations = join_all(root, map(paths.__getitem__, reversed(self._order)))
        small_count = 0
        for item, location in zip(reversed(self._order), locations, strict=True):
            small_count += 1
            if self._stopped or self._claimed[item] or small_count > _MOST_SMALL_IN_A_ROW:
                return
            try:
                size = os.stat(location).st_size
            except (OSError, ValueError):
                continue
            if size >= _LARGE_BYTES:
                small_count = 0
                with self._change:
                    if not self._claimed[item]:
                        self._claimed[item], self._sizes[item] = True, size
                        heapq.heappush(self._large, (-size, item))

    def take(
        self, most: int, lane: object = 0, most_in_order: int = 0, least: int = 1
    ) -> list[int]:
        """Return the next batch, or nothing at the end. Wait while a lane may give some back."""
        with self._change:
            while not self._stopped:
                items = self._next_for(lane, most, most_in_order or most, least)
                if items:
                    self._busy += 1
                    return items
                if not self._busy:  # A lane that owns a run will come back for it.
                    break
                self._change.wait(0.5)
            return []

    def _next_for(self, lane: object, most: int, most_in_order: int, least: int) -> list[int]:
        """Take from the lane's own run, else a new run, else loose items, else another's run."""
        stretch = self._owned.pop(lane, None)
        if not stretch and self._unowned:
            stretch = self._unowned.pop()
        if not stretch:
            items = self._next_loose(most, least)
            if items:
                return items
            stretch = self._take_over()
        if not stretch:
            return []
        self._owned[lane] = stretch
        if stretch.in_order:
            count = most_in_order
        elif self._unowned:
            count = most
        else:  # What is not handed out can still be shared with idle lanes.
            count = min(most, max(len(stretch) // (2 * self._lanes), least, 1))
        return stretch.take(count)

    def _take_over(self) -> _Stretch | None:
        """Split off the far half of the longest run that allows a jump."""
        shareable = (each for each in self._owned.values() if not each.in_order)
        longest = max(shareable, key=len, default=None)
        if longest is None or len(longest) < _WORTH_A_JUMP:
            return None
        middle = longest.start + len(longest) // 2
        far_half = _Stretch(longest.items, False, middle, longest.stop)
        longest.stop = middle
        return far_half

    def _next_loose(self, most: int, least: int) -> list[int]:
        waiting = len(self._large) or len(self._returned) + len(self._order) - self._cursor
        count = min(most, math.ceil(waiting / (2 * self._lanes)))
        if self._large:
            return [heapq.heappop(self._large)[1] for _ in range(count)]
        count = min(most, max(count, least))
        items = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        while len(items) < count and self._cursor < len(self._order):
            item = self._order[self._cursor]
            self._cursor += 1
            if not self._claimed[item]:
                self._claimed[item] = True
                items.append(item)
        return items

    def finish(self, untouched: Sequence[int], lane: object = 0) -> None:
        """End a batch, and take back the items that were not done."""
        with self._change:
            stretch = self._owned.get(lane)
            for item in reversed(untouched):
                if stretch is not None:
                    stretch.start -= 1
                    stretch.items[stretch.start] = item
                elif item in self._sizes:
                    heapq.heappush(self._large, (-self._sizes[item], item))
                else:
                    self._returned.appendleft(item)
            self._busy -= 1
            self._change.notify_all()

    def is_in_order(self, lane: object) -> bool:
        """Tell whether this lane's batch is from a store that must be read in order."""
        return lane in self._owned and self._owned[lane].in_order

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()
