"""The pictures that only the page shows. They are made only where a page is written."""

from contextlib import closing, suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.items.item_table import ItemTable
from preflight.model.previews import at_hand
from preflight.model.result import Result
from preflight.model.settings import Settings
from preflight.outputs.page.choice import Choice
from preflight.workers.cache import Cache, cache_folder
from preflight.workers.launch import start_backend
from preflight.workers.pool import Pool
from preflight.workers.protocol import Setup


def with_page_previews(result: Result, pool: Pool) -> Result:
    full, small = _wanted(result)
    previews = pool.previews(full, result.facts) | pool.previews(small, result.facts, small=True)
    return replace(result, previews=previews | result.previews)


def with_late_previews(
    result: Result, settings: Settings, setup: Setup, table: ItemTable
) -> Result:
    """For Report.write, when the check's workers have gone."""
    full, small = _wanted(result)
    known = at_hand(result.facts, full, small=False) | at_hand(result.facts, small, small=True)
    if len(known) < len(full) + len(small):
        # A cluster may have closed meanwhile. The page then says that pictures are lacking.
        with (
            suppress(PreflightError),
            start_backend(settings) as backend,
            closing(Cache(cache_folder(settings.cache), setup)) as cache,
        ):
            return with_page_previews(result, Pool(backend, setup, table, cache))
    return replace(result, previews=known | result.previews)


def _wanted(result: Result) -> list[list[int]]:
    sizes = Choice(result).previews()
    return [[item for item in items if item not in result.previews] for items in sizes]
