"""Which findings the page lists and which files it pictures, when there are more than fit."""

from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.findings import Severity
from preflight.model.observations import NOT_WORTH_A_PREVIEW
from preflight.model.previews import MOST_FLAGGED
from preflight.model.result import Result
from preflight.model.samples import NO_ITEM, Flags, Indices, Samples
from preflight.outputs.gallery import MAX_SIDE_BY_SIDE, draw_rows, first_of_each, turns
from preflight.outputs.page.comparisons import typical_items
from preflight.storage.locations import INSIDE, is_url

_SMALL_IN_A_FULL = 7  # So many small previews take the room of one full one.
# For each picture of the sample, the classes get so many small ones, of so many pixels in all.
_CLASS_PICTURES, _CLASS_PIXELS = 8, 2_000_000
_MOST_CLASS_PICTURES = 2000
_JPEG_SAVING = 4  # A JPEG is decoded at a fraction of its size.
_MOST_STORE_BYTES = 500_000_000  # One record may cost a pass over its whole shard.


class PictureChoice:
    """Chooses the files that the page pictures.

    Its arrays for each item have a spare last entry, which takes what is said of NO_ITEM.
    """

    def __init__(self, result: Result) -> None:
        self.result = result
        self.roles, self.rows = np.full((2, len(result.paths) + 1), -1)  # An item's first use.
        for index, role in reversed(list(enumerate(result.roles))):
            items, rows = np.unique(role.items, return_index=True)
            self.roles[items], self.rows[items] = index, rows
        self.roles[NO_ITEM] = self.rows[NO_ITEM] = -1
        is_mask_role = np.array([*(role.kind == "mask" for role in result.roles), False])
        self.is_mask = is_mask_role[self.roles]

    @cached_property
    def partners(self) -> Indices:
        """For an image, its row's mask or else its last file; for any other file, the image."""
        roles = self.result.roles
        if len(roles) == 1:
            return np.full(len(self.rows), NO_ITEM)
        second = next((role for role in roles[1:] if role.kind == "mask"), roles[-1])
        partners = np.where(self.roles == 0, second.items[self.rows], roles[0].items[self.rows])
        return np.where(self.rows < 0, NO_ITEM, partners)

    @cached_property
    def showable(self) -> Flags:
        facts = self.result.facts
        showable = np.append(facts.records["found"] & (facts.records["width"] > 0), False)
        for observation in NOT_WORTH_A_PREVIEW:
            showable[list(facts.observed.get(observation, ()))] = False
        return showable

    @cached_property
    def left_out(self) -> Flags:
        """Pictures that the page has no room for, unlike those that would not decode."""
        left_out = self.showable.copy()
        left_out[list(chain(self.result.previews, *self.previews()))] = False
        return left_out

    def previews(self) -> tuple[list[int], list[int]]:
        """Return the items to show in full size, and those to show small."""
        table = self.result.findings.table
        table = table[table["item"] != NO_ITEM]
        # A mask that gives no picture is still judged beside its image.
        shows_image = ~self.showable[table["item"]] & (self.roles[table["item"]] > 0)
        table["item"][shows_image] = self.partners[table["item"][shows_image]]
        table = table[self.showable[table["item"]]]
        table = table[first_of_each(table["item"].astype(np.int64) << 8 | table["rule"])]
        flagged = table["item"][fair_order(table)]
        flagged = flagged[first_of_each(flagged)][:MOST_FLAGGED]
        spare = MOST_FLAGGED - len(flagged)
        full = self._with_related(flagged[: spare // (_SMALL_IN_A_FULL - 1)])
        typical = np.array(typical_items(self.result, flagged.tolist()), np.int64)
        small = np.setdiff1d(np.append(self._with_related(flagged), typical), full)
        return full.tolist(), small.tolist()

    def class_pictures(self) -> list[int]:
        """Return further images to show small, which may each cost a decode."""
        result, sampled = self.result, len(self.result.shown_rows)
        items = class_items(result.samples, result.kept, sampled, result.seed)
        items = items[self.showable[items]]
        if self._are_slow_to_reach(items):
            return []
        records = result.facts.records[items]
        pixels = records["width"].astype(float) * records["height"] * records["frames"]
        pixels[records["format"] == b"JPEG"] /= _JPEG_SAVING
        return items[pixels.cumsum() <= _CLASS_PIXELS * sampled].tolist()

    def _are_slow_to_reach(self, items: Indices) -> bool:
        result = self.result
        paths = [result.paths[item] for item in items]
        if is_url(result.root) or any(map(is_url, paths)):
            return True
        is_large = result.facts.records["bytes"].sum() > _MOST_STORE_BYTES
        return is_large and any(INSIDE in path for path in paths)

    def masks_of(self, images: Indices) -> Indices:
        """The first few masks of each of these images, from all its rows and roles."""
        roles = self.result.roles
        rows = np.flatnonzero(np.isin(roles[0].items, images))
        columns = [role.items[rows] for role in roles[1:] if role.kind == "mask"]
        if not columns:
            return images[:0]
        masks, owners = np.concatenate(columns), np.tile(roles[0].items[rows], len(columns))
        masks, owners = masks[self.showable[masks]], owners[self.showable[masks]]
        places = turns(owners)
        masks = masks[np.argsort(places, kind="stable")[: (places < MAX_SIDE_BY_SIDE).sum()]]
        return masks[first_of_each(masks)][:MOST_FLAGGED]

    @cached_property
    def rejections(self) -> Indices:
        """For a file that no row keeps, the place of a finding that rejected its first row."""
        result, table = self.result, self.result.findings.table
        rejecting = np.flatnonzero((table["severity"] != Severity.WARNING) & (table["row"] >= 0))
        by_row = np.full(len(result.kept) + 1, -1)
        by_row[table["row"][rejecting[::-1]]] = rejecting[::-1]
        places = by_row[self.rows]
        for role in result.roles:
            places[role.items[result.kept]] = -1
        return places

    def _with_related(self, items: Indices) -> Indices:
        """Add each mask's image, each image's masks and each copy's original."""
        images = np.where(self.roles[items] > 0, self.partners[items], items)
        partners = np.concatenate([images, self.masks_of(images[images != NO_ITEM])])
        clusters = self.result.copy_clusters
        copies = np.flatnonzero((clusters >= 0) & np.isin(clusters, clusters[items]))
        copies = np.setdiff1d(copies, self.result.findings.table["item"])
        copies = copies[turns(clusters[copies]) < MAX_SIDE_BY_SIDE][:MOST_FLAGGED]
        related = np.unique(np.concatenate([items, partners, copies]))
        return related[self.showable[related]]


def class_items(samples: Samples, kept: Flags, sampled: int, seed: int) -> Indices:
    """Draw the images that follow a sample of so many rows, from each class in turn."""
    if not (samples.labels or samples.objects):
        return np.empty(0, np.int64)
    count = sampled + min(_CLASS_PICTURES * sampled, _MOST_CLASS_PICTURES)
    return samples.roles[0].items[draw_rows(samples, kept, count, seed)[sampled:]]


def fair_order(table: NDArray[Any]) -> Indices:
    """Order findings from each rule in turn. Copies stay together, but only a few at first."""
    clusters = table["cluster"].astype(np.int64)
    crowd = (clusters >= 0) & (turns(clusters << 8 | table["rule"]) >= MAX_SIDE_BY_SIDE)
    order = np.lexsort((-table["score"], clusters, crowd))
    return order[np.argsort(turns(table["rule"][order]), kind="stable")]
