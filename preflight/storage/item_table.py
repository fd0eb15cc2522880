"""The distinct files that the rows name."""

import os
from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache

import numpy as np

from preflight.model.samples import NO_ITEM, Indices
from preflight.storage.system_paths import absolute


class ItemTable:
    """Lists each file once, however many rows name it, unless their roles need other work."""

    def __init__(self, root: str, requests: Sequence[Hashable] = ()) -> None:
        self.root = root
        self.paths: list[str] = []
        self.requests = list(requests)
        self.request_codes = array("H")  # Per item, an index into requests.
        self._by_request: list[dict[str, int]] = [{} for _ in requests]
        self._root_prefix = os.path.join(root, "").replace(os.sep, "/")
        self._plain_folder = cache(absolute)

    def add(
        self, paths: Sequence[str], request: Hashable, rebase: Callable[[str], str] | None = None
    ) -> Indices:
        """Return the item of each path. `rebase` completes a path that has another root."""
        if request not in self.requests:
            self.requests.append(request)
            self._by_request.append({})
        code = self.requests.index(request)
        known, before = self._by_request[code], len(self.paths)
        if rebase:
            paths = [cell and self._plainest(rebase(cell)) for cell in paths]
        items = array("i")
        for path, key in zip(paths, self._all_plainest(paths), strict=True):
            if not path:
                items.append(NO_ITEM)
                continue
            item = known.setdefault(key, len(self.paths))
            if item == len(self.paths):
                self.paths.append(path)
            items.append(item)
        self.request_codes.extend([code] * (len(self.paths) - before))
        return np.frombuffer(items, np.intc)

    def seal(self) -> None:
        """Free the look-up tables, once every path is added."""
        self._by_request.clear()
        self._plain_folder.cache_clear()

    def _all_plainest(self, paths: Sequence[str]) -> Iterable[str]:
        """Most columns have nothing to respell, which one look at all their text shows."""
        text = "\n".join(paths)
        if any(mark in text for mark in ("./", "//", "\\", self._root_prefix)):
            return map(self._plainest, paths)
        return paths

    def _plainest(self, path: str) -> str:
        """Give a.jpg, ./a.jpg and the absolute path of the same file one spelling."""
        if "./" in path or "//" in path:
            if "://" in path or "://" in self.root:
                return path
            folder, name = os.path.split(os.path.join(self.root, path))
            path = os.path.join(self._plain_folder(folder), name)
        path = path.replace(os.sep, "/")  # Windows takes both.
        return path.removeprefix(self._root_prefix) or path
