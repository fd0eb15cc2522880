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
        """The same for only these. Whatever is in no run is loose."""
        wanted = set(items)
        runs = [Run([n for n in own if n in wanted], in_order) for own, in_order in self.runs]
        in_runs = {item for run in runs for item in run.items}
        return Order([item for item in items if item not in in_runs], runs)


def reading_order(root: str, paths: Sequence[str], storage: Storage) -> Order:
    """By name, which brings neighbours on the disk together; within a store, as they lie in it."""
    by_name = sorted(range(len(paths)), key=paths.__getitem__)
    root_is_inside = split_member(root) is not None
    if not root_is_inside and not named_stores(paths):
        return Order(by_name, [])
    loose, runs = array("i"), []
    inner: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for item in by_name:
        if (root_is_inside or INSIDE in paths[item]) and (
            split := split_member(join(root, paths[item]))
        ):
            inner[split[0]].append((item, split[1]))
        else:
            loose.append(item)
    listed = [store for store, named in inner.items() if len(named) >= _WORTH_A_LISTING]
    catalogues = dict(zip(listed, storage.catalogues(listed), strict=True))
    for store, named in inner.items():
        if not isinstance(catalogue := catalogues.get(store), Catalogue):
            catalogue = Catalogue()
        places = {item: catalogue.place(member) for item, member in named}
        items = array("i", sorted(places, key=places.__getitem__))
        if catalogue.access == Access.ANY:
            loose += items
        else:
            runs.append(Run(items, catalogue.access == Access.IN_ORDER))
    return Order(loose, runs)
