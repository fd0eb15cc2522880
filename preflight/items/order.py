"""The order in which items are read fastest."""

from bisect import bisect_left
from collections.abc import Sequence

from preflight.items.locations import INSIDE, join, member_name, named_stores
from preflight.items.storage import Storage

_WORTH_A_LISTING = 64


def reading_order(root: str, paths: Sequence[str], storage: Storage) -> list[int]:
    """By name, which brings neighbours on the disk together; within a store, as they lie in it."""
    order = sorted(range(len(paths)), key=paths.__getitem__)
    for store, count in named_stores(paths).items():
        if count >= _WORTH_A_LISTING:
            places = {name: n for n, name in enumerate(storage.members(join(root, store)) or ())}
            first = bisect_left(order, store + INSIDE, key=paths.__getitem__)
            items = order[first : first + count]
            at = {
                item: places.get(member_name(paths[item].partition(INSIDE)[2]), -1)
                for item in items
            }
            order[first : first + count] = sorted(items, key=at.__getitem__)
    return order
