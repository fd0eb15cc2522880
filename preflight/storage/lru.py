"""A small cache of the stores, files, arrays or blocks that were used last."""

from collections.abc import Callable
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class LruCache(Generic[Key, Value]):
    """Keeps the values used last, and lets its owner close those it drops. For one thread."""

    def __init__(self, size: int, on_drop: Callable[[Key, Value], object] | None = None) -> None:
        self.size = size
        self._on_drop = on_drop
        self._values: dict[Key, Value] = {}  # The one used last is at the end.

    def __contains__(self, key: Key) -> bool:
        return key in self._values

    def __getitem__(self, key: Key) -> Value:
        value = self._values.pop(key)
        self._values[key] = value
        return value

    def __setitem__(self, key: Key, value: Value) -> None:
        self._values.pop(key, None)
        self._values[key] = value
        while len(self._values) > self.size:
            self._drop(next(iter(self._values)))

    def drop_where(self, is_stale: Callable[[Value], bool]) -> None:
        for key in [key for key, value in self._values.items() if is_stale(value)]:
            self._drop(key)

    def clear(self) -> None:
        for key in list(self._values):
            self._drop(key)

    def _drop(self, key: Key) -> None:
        value = self._values.pop(key)
        if self._on_drop:
            self._on_drop(key, value)
