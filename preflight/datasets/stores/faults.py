"""What the catalogues show to be wrong, as findings on rows and on stores."""

from collections.abc import Iterator, Sequence
from statistics import mode

from preflight.datasets.picture_fields import EITHER
from preflight.datasets.stores.shards import Shard, Shards, set_of
from preflight.items.catalogue import Catalogue
from preflight.items.container import EmptyStore
from preflight.items.locations import INSIDE, join, named_stores, split_member
from preflight.items.storage import Storage
from preflight.model.observations import Observation
from preflight.model.stores import COUNT_MISMATCH, StoreFault
from preflight.model.wording import counted, shorten

_DAMAGED = Observation.DAMAGED_STORE


def of_shards(shards: Shards) -> Iterator[StoreFault]:
    for name, failure in shards.broken.items():
        is_empty = isinstance(failure, EmptyStore)
        yield StoreFault(
            Observation.EMPTY_FILE if is_empty else failure.observation, name, failure.message
        )
    for name, _, catalogue in shards.opened:
        if catalogue.damage:
            yield StoreFault(_DAMAGED, name, catalogue.damage)
        elif (
            catalogue.is_shard
            and not catalogue.members
            and not any(field.length for field in catalogue.fields.values())
        ):
            yield StoreFault(Observation.EMPTY_FILE, name, "It holds no record. Write it again.")
    yield from _of_namesakes(shards.opened)


def _of_namesakes(shards: list[Shard]) -> Iterator[StoreFault]:
    sets: dict[str, dict[str, str]] = {}
    for name, _, catalogue in shards:
        if catalogue.kind and catalogue.fields:
            sets.setdefault(set_of(name), {})[name] = catalogue.kind
    message = "Its compression is not its namesakes', so their reader fails on it."
    for kinds in sets.values():
        usual = mode(kinds.values())
        for name in (name for name, kind in kinds.items() if kind != usual):
            yield StoreFault(_DAMAGED, name, f"{message} Write it as they are.")


def of_records(shard: Shard, first: int, count: int, image: str) -> Iterator[StoreFault]:
    for record, item, observation, message in shard.catalogue.faults:
        if 0 <= record < count:
            item = item or shard.catalogue.item(image.partition(EITHER)[0], record)
            yield StoreFault(observation, shard.name + INSIDE + item, message, first + record)


def of_labels(shard: Shard, label: str, first: int, count: int) -> Iterator[StoreFault]:
    catalogue = shard.catalogue
    field = catalogue.fields.get(label)
    message = f"The record has no '{shorten(label, 40)}'. Write it again, or leave it out."
    for index in range(min(count, field.length) if field else count):
        if not (field and field.has(index)):
            path = shard.name + INSIDE + catalogue.item(label, index)
            if catalogue.damage and catalogue.keys and index == count - 1:
                yield StoreFault(_DAMAGED, path, catalogue.damage, first + index)
            else:
                yield StoreFault(Observation.MISSING_FILE, path, message, first + index)


def of_counts(shard: Shard, name: str, rows: int, first: int = 0) -> Iterator[StoreFault]:
    """Of a field that pairs with so many rows by position."""
    length = shard.catalogue.fields[name].length
    if length == rows or (length < rows and shard.catalogue.damage):
        return
    whole = shard.name + (name and INSIDE + name)
    message = (
        f"There are {counted(rows, 'row')}, but {shorten(whole)} has {counted(length, 'record')}."
    )
    if length > rows:
        yield StoreFault(COUNT_MISMATCH, shard.name, message, counts=(rows, length))
    for index in range(length, rows):
        path = f"{whole}{'/' if name else INSIDE}{index}"
        yield StoreFault(COUNT_MISMATCH, path, message, first + index, (rows, length))


def of_named_stores(root: str, paths: Sequence[str], storage: Storage) -> Iterator[StoreFault]:
    """Damage that may lie in any item that a table names, since no record can be blamed."""
    stores = {name: join(root, name) for name in named_stores(paths)}
    if inside := split_member(root):
        stores = {inside[0]: inside[0]}
    for name, found in zip(stores, storage.catalogues(list(stores.values())), strict=True):
        if not isinstance(found, Catalogue):
            continue
        if found.damage and all(fault.observation != _DAMAGED for fault in found.faults):
            yield StoreFault(_DAMAGED, name, found.damage)
