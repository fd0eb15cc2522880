"""Which findings the page lists and pictures, when there are more than fit."""

from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.observations import NOT_WORTH_A_PREVIEW
from preflight.model.previews import MOST_FLAGGED
from preflight.model.result import Result
from preflight.model.samples import NO_ITEM, Flags, Indices
from preflight.outputs.gallery import MAX_SIDE_BY_SIDE, first_of_each, turns

_SMALL_IN_A_FULL = 7  # So many small previews take the room of one full one.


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
        table = table[self.showable[table["item"]]]
        table = table[first_of_each(table["item"].astype(np.int64) << 8 | table["rule"])]
        flagged = table["item"][fair_order(table)]
        flagged = flagged[first_of_each(flagged)][:MOST_FLAGGED]
        spare = MOST_FLAGGED - len(flagged)
        full = self._with_related(flagged[: spare // (_SMALL_IN_A_FULL - 1)])
        return full.tolist(), np.setdiff1d(self._with_related(flagged), full).tolist()

    def _with_related(self, items: Indices) -> Indices:
        """Add each mask's image and each copy's original, which may have no finding."""
        partners = self.partners[items]
        partners = partners[(self.roles[items] > 0) | self.is_mask[partners]]
        clusters = self.result.copy_clusters
        copies = np.flatnonzero((clusters >= 0) & np.isin(clusters, clusters[items]))
        copies = np.setdiff1d(copies, self.result.findings.table["item"])
        copies = copies[turns(clusters[copies]) < MAX_SIDE_BY_SIDE][:MOST_FLAGGED]
        related = np.unique(np.concatenate([items, partners, copies]))
        return related[self.showable[related]]


def fair_order(table: NDArray[Any]) -> Indices:
    """Order findings from each rule in turn. Copies stay together, but only a few at first."""
    clusters = table["cluster"].astype(np.int64)
    crowd = (clusters >= 0) & (turns(clusters << 8 | table["rule"]) >= MAX_SIDE_BY_SIDE)
    order = np.lexsort((clusters, crowd))
    return order[np.argsort(turns(table["rule"][order]), kind="stable")]
