"""Have the workers look at a few files while a folder is still being read."""

from contextlib import closing

import numpy as np

from preflight.model.facts import Facts
from preflight.model.settings import Settings
from preflight.storage.item_table import ItemTable
from preflight.workers.backend import Backend
from preflight.workers.cache import Cache
from preflight.workers.cache_file import cache_folder
from preflight.workers.pool import PLAIN_REQUESTS, Pool, Shown, setup_for


class Prober:
    """The workers and the cache are those of the scan, so little is done twice."""

    def __init__(self, settings: Settings, backend: Backend) -> None:
        self._settings, self._backend = settings, backend
        self._known: dict[tuple[object, ...], Facts] = {}

    def __call__(self, root: str, paths: list[str], as_masks: bool) -> Facts:
        question = (root, as_masks, *paths)
        if question not in self._known:
            self._known[question] = self._scan(root, paths, as_masks) if paths else Facts.blank(0)
        return self._known[question]

    def _scan(self, root: str, paths: list[str], as_masks: bool) -> Facts:
        table = ItemTable(root, PLAIN_REQUESTS)
        items = table.add(paths, PLAIN_REQUESTS[as_masks])
        assert np.array_equal(items, np.arange(len(paths))), "The paths must be distinct."
        setup = setup_for(table, self._settings)
        with closing(Cache(cache_folder(self._settings.cache), setup)) as cache:
            pool = Pool(self._backend, setup, table, cache)
            return pool.scan(lambda *_: None, Shown(), lambda: None)
