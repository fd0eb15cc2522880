"""The pictures that only the page shows. They are made only where a page is written."""

from contextlib import closing, suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.items.item_table import ItemTable
from preflight.model.facts import Facts
from preflight.model.previews import at_hand
from preflight.model.result import Result
from preflight.model.settings import Settings
from preflight.outputs.page.choice import Choice
from preflight.workers.cache import Cache, cache_folder
from preflight.workers.launch import start_backend
from preflight.workers.pool import Pool
from preflight.workers.protocol import Setup


def with_page_previews(result: Result, pool: Pool) -> Result:
    wanted = _Wanted(result)
    full = pool.previews(wanted.full, result.facts)
    return wanted.added(full | pool.previews(wanted.small, result.facts, small=True))


def with_late_previews(
    result: Result, settings: Settings, setup: Setup, table: ItemTable
) -> Result:
    """For Report.write, when the check's workers have gone."""
    wanted, facts = _Wanted(result), result.facts
    known = at_hand(facts, wanted.full, small=False) | at_hand(facts, wanted.small, small=True)
    if len(known) < len(wanted.full) + len(wanted.small):
        # A cluster may have closed meanwhile. The page then has the pictures at hand.
        with (
            suppress(PreflightError),
            start_backend(settings) as backend,
            closing(Cache(cache_folder(settings.cache), setup)) as cache,
        ):
            return with_page_previews(result, Pool(backend, setup, table, cache))
    return wanted.added(known)


def _content(facts: Facts, item: int) -> object:
    """Copies often differ only in their metadata."""
    record, measures = facts.records[item], facts.measures
    if item in facts.volumes:  # Its row's mask chooses the slice.
        return item
    # DICOM and what is not 8-bit are shown through a window, which the metadata may give.
    has_window = record["format"] == b"DICOM" or measures["stretched"][item]
    if has_window or not (record["whole"] and measures["measured"][item]):
        return record["digest"] or item
    size = record["width"], record["height"], record["format"], record["mode"]
    return size, measures["checksum"][item], measures["floor"][item], measures["contrast"][item]


class _Wanted:
    """What is still to be decoded. Of files with the same pixels, one stands for all."""

    def __init__(self, result: Result) -> None:
        self._result, choice = result, Choice(result)
        full, small = choice.previews()
        firsts: dict[object, int] = {}
        self._stand_ins = {
            item: firsts.setdefault((_content(result.facts, item), choice.is_mask[item]), item)
            for item in (*sorted(result.previews), *full, *small)
        }
        lacking = set(firsts.values()).difference(result.previews)
        self.full = [item for item in full if item in lacking]
        self.small = [item for item in small if item in lacking]

    def added(self, made: dict[int, bytes]) -> Result:
        made = made | self._result.previews
        shared = {item: made[first] for item, first in self._stand_ins.items() if first in made}
        # They arrive in an order that depends on the workers and the cache.
        return replace(self._result, previews=dict(sorted((shared | made).items())))
