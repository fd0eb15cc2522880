"""The order in which items are read fastest."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from preflight.storage.catalogue import Access, Catalogue
from preflight.storage.locations import INSIDE, join, named_stores, split_member
from preflight.storage.storage import Storage

_WORTH_A_LISTING = 3


class Run(NamedTuple):
    """The items of one store, as they lie in it."""

    items: Sequence[int]
    in_order: bool  # One worker must read them all.


class Order(NamedTuple):
    loose: Sequence[int]  # Any worker may read any of these.
    runs: list[Run]

    def of(self, items: Sequence[int]) -> "Order":
        """Restrict the order to these items. Any that is in no run is loose."""
        wanted = set(items)
        runs = [
            Run([item for item in run.items if item in wanted], run.in_order) for run in self.runs
        ]
        in_runs = {item for run in runs for item in run.items}
        return Order([item for item in items if item not in in_runs], runs)


def reading_order(root: str, paths: Sequence[str], storage: Storage) -> Order:
    """Sort files by name, which keeps neighbours on disk together, and members by position."""
    by_name = sorted(range(len(paths)), key=paths.__getitem__)
    root_is_inside = split_member(root) is not None
    if not root_is_inside and not named_stores(paths):
        return Order(by_name, [])
    loose = array("i")
    members_by_store: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for item in by_name:
        may_be_member = root_is_inside or INSIDE in paths[item]
        split = split_member(join(root, paths[item])) if may_be_member else None
        if split:
            store, member = split
            members_by_store[store].append((item, member))
        else:
            loose.append(item)
    listed = [
        store for store, members in members_by_store.items() if len(members) >= _WORTH_A_LISTING
    ]
    catalogues = dict(zip(listed, storage.catalogues(listed), strict=True))
    runs = []
    for store, members in members_by_store.items():
        catalogue = catalogues.get(store)
        if not isinstance(catalogue, Catalogue):
            catalogue = Catalogue()
        places = {item: catalogue.place(member) for item, member in members}
        items = array("i", sorted(places, key=places.__getitem__))
        if catalogue.access == Access.ANY:
            loose += items
        else:
            runs.append(Run(items, catalogue.access == Access.IN_ORDER))
    return Order(loose, runs)
