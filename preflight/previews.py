"""The pictures that the outputs show. Those for the page are made only where one is written."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from preflight.errors import PreflightError
from preflight.model.facts import Facts
from preflight.model.previews import stored_previews
from preflight.model.result import Result
from preflight.model.samples import Samples
from preflight.model.settings import Settings
from preflight.outputs.gallery import Tile, is_mask, items_to_preview, likely_sample, sample_size
from preflight.outputs.page.choice import PictureChoice, class_items
from preflight.storage.item_table import ItemTable
from preflight.storage.locations import join
from preflight.workers.cache import Cache
from preflight.workers.cache_file import cache_folder
from preflight.workers.launch import start_backend
from preflight.workers.pool import PLAIN_REQUESTS, Pool, Shown, setup_for
from preflight.workers.protocol import Setup


def likely_shown(samples: Samples, settings: Settings, for_page: bool) -> Shown:
    """Foresee the pictures as if every row were kept. A rejected row only frees a place."""
    in_grid = likely_sample(samples, settings.grid, settings.seed)
    if not for_page:
        return Shown(in_grid)
    sampled = sample_size(samples, settings.grid)
    of_classes = class_items(samples, samples.checked, sampled, settings.seed)
    return Shown(in_grid, of_classes.tolist(), flagged=True)


def with_previews(result: Result, pool: Pool, for_page: bool) -> Result:
    plan = _PreviewPlan(result, for_page)
    return plan.result_with(pool.previews(plan.is_small, result.facts))


def with_late_previews(
    result: Result, settings: Settings, setup: Setup, table: ItemTable
) -> Result:
    """Add the page's previews with new workers. Report.write runs after the check's have gone."""
    plan = _PreviewPlan(result, for_page=True)
    known = stored_previews(result.facts, plan.is_small)
    if len(known) < len(plan.is_small):
        # A cluster may have closed meanwhile. The page then has only the stored previews.
        with (
            suppress(PreflightError),
            start_backend(settings) as backend,
            closing(Cache(cache_folder(settings.cache), setup)) as cache,
        ):
            return with_previews(result, Pool(backend, setup, table, cache), for_page=True)
    return plan.result_with(known)


def with_previews_of(
    tiles: Sequence[tuple[Result, Sequence[Tile]]], settings: Settings
) -> list[Result]:
    """Add the previews of a few tiles to each result, with one set of new workers."""
    table = ItemTable("", PLAIN_REQUESTS)
    wanted: list[dict[int, int]] = []  # For each result, the table's item for each of its own.
    for result, own in tiles:
        are_masks = {tile.under: False for tile in own if tile.under >= 0}
        are_masks |= {tile.item: is_mask(result, tile) for tile in own}
        wanted.append({})
        for item, as_mask in are_masks.items():
            location = join(result.root, result.paths[item])
            wanted[-1][item] = int(table.add([location], PLAIN_REQUESTS[as_mask])[0])
    setup, items = setup_for(table, settings), range(len(table.paths))
    with start_backend(settings) as backend, closing(Cache(None, setup)) as cache:
        pool = Pool(backend, setup, table, cache)
        made = pool.previews(dict.fromkeys(items, False), Facts.blank(len(items)))
    return [
        replace(
            result, previews={item: made[other] for item, other in own.items() if other in made}
        )
        for (result, _), own in zip(tiles, wanted, strict=True)
    ]


def _picture_key(facts: Facts, item: int) -> object:
    """Return a key that is equal for files that look the same, whatever their metadata."""
    record, measures = facts.records[item], facts.measures
    if item in facts.volumes:  # Its row's mask chooses the slice.
        return item
    # DICOM and what is not 8-bit are shown through a window, which the metadata may give.
    has_window = record["format"] == b"DICOM" or measures["stretched"][item]
    if has_window or not (record["whole"] and measures["measured"][item]):
        return record["digest"] or item
    size = record["width"], record["height"], record["format"], record["mode"]
    return size, measures["checksum"][item], measures["floor"][item], measures["contrast"][item]


class _PreviewPlan:
    """Which previews are still missing. On the page, one file stands for all that look the same."""

    def __init__(self, result: Result, for_page: bool) -> None:
        self._result = result
        self._stand_ins: dict[int, int] = {}  # For each item, the one whose preview it shows.
        is_small = dict.fromkeys(items_to_preview(result), False)
        if for_page:
            is_small |= self._plan_page(list(is_small))
        widths = result.facts.records["width"]
        self.is_small = {
            item: small
            for item, small in is_small.items()
            if item not in result.previews and widths[item]
        }

    def _plan_page(self, in_grid: list[int]) -> dict[int, bool]:
        """Choose the stand-ins, and return for each whether a small preview is enough."""
        choice = PictureChoice(self._result)
        full, small = choice.previews()
        small += [*choice.masks_of(np.array(in_grid, np.int64)).tolist(), *choice.class_pictures()]
        small.sort(key=lambda item: item not in self._result.facts.previews)  # Those cost nothing.
        first_by_key: dict[object, int] = {}
        for item in (*in_grid, *full, *small):
            key = _picture_key(self._result.facts, item), choice.is_mask[item]
            self._stand_ins[item] = first_by_key.setdefault(key, item)
        in_full = {*in_grid, *full}
        return {item: item not in in_full for item in first_by_key.values()}

    def result_with(self, made: dict[int, bytes]) -> Result:
        previews = made | self._result.previews
        for item, stand_in in self._stand_ins.items():
            if item not in previews and stand_in in previews:
                previews[item] = previews[stand_in]
        # They arrive in an order that depends on the workers and the cache.
        return replace(self._result, previews=dict(sorted(previews.items())))
