"""Hand out files, so that every worker stays busy to the end."""

from __future__ import annotations

import heapq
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


@dataclass
class _Stretch:
    """What is left of a run, or of a lane's part of one."""

    items: array[int]
    in_order: bool
    start: int
    stop: int

    def __len__(self) -> int:
        return self.stop - self.start


class Feed:
    """Large files go first, and batches shrink as the end comes near. Safe for threads.

    A run stays with the lane that began it. An idle lane takes the far half, where it may.
    """

    def __init__(
        self, items: Iterable[int], total_files: int, lanes: int, runs: Iterable[Run] = ()
    ) -> None:
        stretches = (_Stretch(array("i", own), in_order, 0, len(own)) for own, in_order in runs)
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

    def take(
        self, most: int, lane: object = 0, most_in_order: int = 0, least: int = 1
    ) -> list[int]:
        """Empty once all is done. A busy worker may yet give files back, so this may wait."""
        with self._change:
            while not self._stopped:
                if items := self._next_for(lane, most, most_in_order or most, least):
                    self._busy += 1
                    return items
                if not self._busy:  # A lane that owns a run will come back for it.
                    break
                self._change.wait(0.5)
            return []

    def _next_for(self, lane: object, most: int, most_in_order: int, least: int) -> list[int]:
        own = self._owned.pop(lane, None) or (self._unowned.pop() if self._unowned else None)
        if not own and (items := self._next(most, least)):
            return items
        if not (own := own or self._take_over()):
            return []
        self._owned[lane] = own
        # What is not handed out can still be shared.
        share = len(own) if self._unowned else max(len(own) // (2 * self._lanes), least, 1)
        count = min(len(own), most_in_order if own.in_order else min(most, share))
        own.start += count
        return own.items[own.start - count : own.start].tolist()

    def _take_over(self) -> _Stretch | None:
        shared = (each for each in self._owned.values() if not each.in_order)
        if (longest := max(shared, key=len, default=None)) is None or len(longest) < _WORTH_A_JUMP:
            return None
        stop, longest.stop = longest.stop, longest.start + len(longest) // 2
        return _Stretch(longest.items, False, longest.stop, stop)

    def _next(self, most: int, least: int) -> list[int]:
        waiting = len(self._large) or len(self._returned) + len(self._order) - self._cursor
        count = min(most, -(-waiting // (2 * self._lanes)))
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
        """End a batch that take gave out."""
        with self._change:
            own = self._owned.get(lane)
            for item in reversed(untouched):
                if own is not None:
                    own.start -= 1
                    own.items[own.start] = item
                elif item in self._sizes:
                    heapq.heappush(self._large, (-self._sizes[item], item))
                else:
                    self._returned.appendleft(item)
            self._busy -= 1
            self._change.notify_all()

    def is_in_order(self, lane: object) -> bool:
        """Of the batch that this lane has."""
        return lane in self._owned and self._owned[lane].in_order

    def stop(self) -> None:
        with self._change:
            self._stopped = True
            self._change.notify_all()
