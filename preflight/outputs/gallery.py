"""Which pictures the grid, the page and the notebook show.

The choice never depends on the previews, since it is made before there are any.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from preflight.model.findings import RuleText, Severity
from preflight.model.labelling import of_labels, of_objects
from preflight.model.result import Result
from preflight.model.samples import NO_ITEM, Categories, Flags, Indices, Role, Samples
from preflight.model.wording import natural_order
from preflight.outputs.examples import Finding, first_findings, raised_rules

MAX_SIDE_BY_SIDE = 6
_EXAMPLES_PER_RULE = 6
_PLACEHOLDERS = 3  # For each rule: one looks like the next.
_SAMPLE_TILES, _FLAGGED_TILES = 2000, 72
_CLUSTER_MEMBERS = 4


class Tile(NamedTuple):
    item: int
    row: int  # -1 for a file of another manifest.
    role: int = 0
    under: int = NO_ITEM  # The image that a mask is laid over.


class Strip(NamedTuple):
    """Pictures that belong side by side: the files of a row, or the copies of a picture."""

    tiles: tuple[Tile, ...]
    rule: str = ""
    finding: Finding | None = None
    left_out: int = 0  # Further copies.

    @property
    def severity(self) -> str:
        return Severity(self.finding.severity if self.finding else 0).label


def items_to_preview(result: Result) -> list[int]:
    tiles = [tile for strip in sample(result) + flagged(result) for tile in strip.tiles]
    items = {tile.item for tile in tiles} | {tile.under for tile in tiles}
    return sorted(filter(result.facts.is_worth_a_preview, items))


def sample(result: Result, max_tiles: int = _SAMPLE_TILES) -> list[Strip]:
    """Lay out the sample of kept rows, class by class."""
    roles, labels = _shown_roles(result.roles), result.samples.labels
    rows = result.shown_rows[: math.ceil(max_tiles / len(roles))]
    rows.sort(key=lambda row: (natural_order(category(labels, row)), row))
    return [Strip(tuple(tile_of(result, row, role) for role in roles)) for row in rows]


def likely_sample(samples: Samples, size: int, seed: int) -> list[int]:
    """List the sample's items as if every row were kept."""
    roles, rows = samples.roles, draw_rows(samples, samples.checked, size, seed)
    items = (roles[role].items[row] for role in _shown_roles(roles) for row in rows)
    return [int(item) for item in items if item != NO_ITEM]


def sample_size(samples: Samples, size: int) -> int:
    """Rows of many items get fewer rows, since every item shown may be decoded again."""
    return min(size, math.ceil(2 * size / len(_shown_roles(samples.roles))))


def draw_rows(samples: Samples, kept: Flags, size: int, seed: int) -> list[int]:
    """Draw kept rows with distinct images, from each class in turn and the rarest first.

    A larger draw starts with the smaller one.
    """
    wanted = sample_size(samples, size)
    if not wanted:
        return []
    items = samples.roles[0].items
    rows, classes = _rows_by_class(samples)
    # Rejected rows count too, so that they do not change the order of the classes.
    class_sizes = np.bincount(classes)
    order = np.flatnonzero(kept[rows] & (items[rows] != NO_ITEM))
    order = order[np.argsort(_shuffle_keys(items[rows[order]], seed), kind="stable")]
    rows, classes = rows[order], classes[order]
    if len(class_sizes) > 1:
        distinct = first_of_each(items[rows].astype(np.int64) * len(class_sizes) + classes)
        rows, classes = rows[distinct], classes[distinct]
        places = turns(classes)
        early = np.flatnonzero(places < wanted)  # No later turn comes.
        rows = rows[early[np.lexsort((class_sizes[classes[early]], places[early]))]]
    return rows[first_of_each(items[rows])[:wanted]].tolist()


def _rows_by_class(samples: Samples) -> tuple[Indices, Indices]:
    """Pair each row with its labels and its objects' classes. Class 0 has the rows with none."""
    labellings = [of_labels(samples.labels)] if samples.labels else []
    if samples.objects:
        labellings.append(of_objects(samples.objects))
    has_class = np.zeros(len(samples.checked), bool)
    numbers: dict[str, int] = {}
    rows, classes = [], []
    for each in labellings:
        renumbered = [numbers.setdefault(name, len(numbers) + 1) for name in each.names]
        rows.append(each.rows)
        classes.append(np.array(renumbered, np.int32)[each.codes])
        has_class[each.rows] = True
    others = np.flatnonzero(~has_class)
    classes.append(np.zeros(len(others), np.int32))
    return np.concatenate([*rows, others], dtype=np.int32), np.concatenate(classes)


def _shown_roles(roles: Sequence[Role]) -> list[int]:
    """Choose the roles to show. The last is always one, since it is the mask or the target."""
    last = len(roles) - 1
    return [*range(min(last, MAX_SIDE_BY_SIDE - 1)), last]


def _shuffle_keys(items: Indices, seed: int) -> Indices:
    """Hash the items with SplitMix64. Another numpy may give other random numbers."""
    keys = items.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def first_of_each(values: Indices) -> Indices:
    ordered = np.sort(values)  # Ten times as fast as finding the places.
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(values))
    return np.sort(np.unique(values, return_index=True)[1])


def turns(codes: Indices) -> Indices:
    """Count for each entry how many earlier ones have the same code."""
    order = np.argsort(codes, kind="stable")
    ordered = codes[order]
    earlier = np.arange(len(codes))
    earlier -= np.searchsorted(ordered, ordered)
    turns = np.empty_like(earlier)
    turns[order] = earlier
    return turns


def category(column: Categories | None, row: int) -> str:
    if column is None or row < 0 or column.codes[row] < 0:
        return ""
    return column.names[column.codes[row]]


def tile_of(result: Result, row: int, role: int) -> Tile:
    first, own = result.roles[0], result.roles[role]
    is_overlay = own.kind == "mask" and first.kind == "image"
    return Tile(int(own.items[row]), row, role, int(first.items[row]) if is_overlay else NO_ITEM)


def is_mask(result: Result, tile: Tile) -> bool:
    return result.roles[tile.role].kind == "mask"


def flagged(result: Result, max_tiles: int = _FLAGGED_TILES) -> list[Strip]:
    """Pick one example of every rule, then more of each in turn while there is room.

    So a smaller gallery is part of a larger one, and needs no previews of its own.
    """
    rules = raised_rules(result)
    candidates = []
    for rule in rules:
        examples = first_findings(result, rule, _EXAMPLES_PER_RULE, one_per_cluster=True)
        for turn, example in enumerate(examples):
            if example.row < 0:
                continue
            if turn < _PLACEHOLDERS or result.facts.is_worth_a_preview(example.item):
                candidates.append((turn, rule, example))
    strips = []
    for turn, rule, example in sorted(candidates, key=lambda candidate: candidate[0]):
        strip = _illustrate(result, rule, example)
        max_tiles -= len(strip.tiles)
        if turn and max_tiles < 0:
            break
        strips.append(strip)
    return [strip for rule in rules for strip in strips if strip.rule == rule.name]


def _illustrate(result: Result, rule: RuleText, example: Finding) -> Strip:
    own = tile_of(result, example.row, max(example.role, 0))
    if example.cluster >= 0:
        copies = _other_copies(result, rule, example)
        shown = [Tile(item, row) for item, row in copies[: _CLUSTER_MEMBERS - 1].tolist()]
        return Strip((own, *shown), rule.name, example, len(copies) - len(shown))
    if own.role and own.item != NO_ITEM and result.facts.records["whole"][own.item]:
        # What is wrong with a whole mask or target shows only beside its image.
        return Strip((tile_of(result, example.row, 0), own), rule.name, example)
    return Strip((own,), rule.name, example)


def _other_copies(result: Result, rule: RuleText, example: Finding) -> Indices:
    """List the other copies as pairs of item and row, those in another split or class first."""
    table = result.findings.table
    table = table[table["cluster"] == example.cluster]
    table = table[table["rule"] == result.findings.rules.index(rule)]
    table = table[table["item"] != example.item]
    table = table[first_of_each(table["item"])]
    alike = np.zeros(len(table), np.int8)
    for column in filter(None, (result.samples.splits, result.samples.labels)):
        alike += column.codes[table["row"]] == column.codes[example.row]
    table = table[np.argsort(alike, kind="stable")]
    copies = np.column_stack([table["item"], table["row"]])
    if rule.name != "split-leak":  # The only rule that looks at the files of --against.
        return copies
    foreign = np.flatnonzero(result.copy_clusters[result.manifest_item_count :] == example.cluster)
    no_rows = np.full_like(foreign, -1)
    return np.vstack([np.column_stack([foreign + result.manifest_item_count, no_rows]), copies])
