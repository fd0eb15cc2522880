"""The pictures that the outputs show. Those for the page are made only where one is written."""

from contextlib import closing, suppress
from dataclasses import replace

from preflight.errors import PreflightError
from preflight.model.facts import Facts
from preflight.model.previews import at_hand
from preflight.model.result import Result
from preflight.model.settings import Settings
from preflight.outputs.gallery import items_to_preview
from preflight.outputs.page.choice import Choice
from preflight.storage.item_table import ItemTable
from preflight.workers.cache import Cache, cache_folder
from preflight.workers.launch import start_backend
from preflight.workers.pool import Pool
from preflight.workers.protocol import Setup


def with_previews(result: Result, pool: Pool, for_page: bool) -> Result:
    wanted = _Wanted(result, for_page)
    return wanted.added(pool.previews(wanted.is_small, result.facts))


def with_late_previews(
    result: Result, settings: Settings, setup: Setup, table: ItemTable
) -> Result:
    """For Report.write, when the check's workers have gone."""
    wanted = _Wanted(result, for_page=True)
    known = at_hand(result.facts, wanted.is_small)
    if len(known) < len(wanted.is_small):
        # A cluster may have closed meanwhile. The page then has the pictures at hand.
        with (
            suppress(PreflightError),
            start_backend(settings) as backend,
            closing(Cache(cache_folder(settings.cache), setup)) as cache,
        ):
            return with_previews(result, Pool(backend, setup, table, cache), for_page=True)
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
    """What is still to be decoded. On the page, one file stands for all with the same pixels."""

    def __init__(self, result: Result, for_page: bool) -> None:
        self._result = result
        self._stand_ins: dict[int, int] = {}
        is_small = dict.fromkeys(items_to_preview(result), False)
        if for_page:
            choice, firsts = Choice(result), dict[object, int]()
            full, small = choice.previews()
            self._stand_ins = {
                item: firsts.setdefault((_content(result.facts, item), choice.is_mask[item]), item)
                for item in (*is_small, *full, *small)
            }
            in_full = {*is_small, *full}
            is_small |= {item: item not in in_full for item in firsts.values()}
        lacking, widths = is_small.keys() - result.previews.keys(), result.facts.records["width"]
        self.is_small = {item: is_small[item] for item in lacking if widths[item]}

    def added(self, made: dict[int, bytes]) -> Result:
        made = made | self._result.previews
        shared = {item: made[first] for item, first in self._stand_ins.items() if first in made}
        # They arrive in an order that depends on the workers and the cache.
        return replace(self._result, previews=dict(sorted((shared | made).items())))
