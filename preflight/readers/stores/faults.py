"""What the catalogues show to be wrong, as issues on rows and on stores."""

from collections.abc import Collection, Iterator, Sequence
from statistics import mode

from preflight.infer.picture_fields import EITHER
from preflight.message import Message
from preflight.model.issues import UNREAD_DATA, Issue
from preflight.model.observations import Observation
from preflight.model.wording import shorten
from preflight.readers.stores.shards import Shard, Shards, pattern_of
from preflight.storage.catalogue import Catalogue
from preflight.storage.container import EmptyStore
from preflight.storage.locations import INSIDE, join, named_stores, split_member
from preflight.storage.storage import Storage

_DAMAGED = Observation.DAMAGED_STORE
_NO_RECORD = Message("It holds no record.", remedy="Write it again.")
_UNKNOWN_KIND = Message(
    "preflight does not read this kind of store.", remedy="Unpack it, or check your own dataset."
)
_OTHER_COMPRESSION = Message(
    "Its compression differs from that of the other shards, so their reader fails on it.",
    remedy="Write it with the same compression.",
)


def of_shards(shards: Shards) -> Iterator[Issue]:
    for name, failure in shards.broken.items():
        is_empty = isinstance(failure, EmptyStore)
        rule = Observation.EMPTY_FILE if is_empty else failure.observation
        yield Issue(rule, failure.message, path=name)
    for name, _, catalogue in shards.opened:
        yield from of_unread(name, catalogue)
        if catalogue.damage:
            yield Issue(_DAMAGED, catalogue.damage, path=name)
        elif _is_empty_shard(catalogue):
            yield Issue(Observation.EMPTY_FILE, _NO_RECORD, path=name)
    yield from _of_other_compression(shards.opened)
    for name in shards.unreadable:
        yield Issue(UNREAD_DATA, _UNKNOWN_KIND, path=name)


def _is_empty_shard(catalogue: Catalogue) -> bool:
    has_records = any(field.length for field in catalogue.fields.values())
    return catalogue.is_shard and not catalogue.members and not has_records


def of_unread(store: str, catalogue: Catalogue) -> Iterator[Issue]:
    for message in catalogue.unread:
        yield Issue(UNREAD_DATA, message, path=store)


def _of_other_compression(shards: list[Shard]) -> Iterator[Issue]:
    sets: dict[str, dict[str, str]] = {}
    for name, _, catalogue in shards:
        if catalogue.kind and catalogue.fields:
            sets.setdefault(pattern_of(name), {})[name] = catalogue.kind
    for kinds in sets.values():
        usual = mode(kinds.values())
        for name, kind in kinds.items():
            if kind != usual:
                yield Issue(_DAMAGED, _OTHER_COMPRESSION, path=name)


def of_records(
    shard: Shard, first: int, count: int, image: str, used: Collection[str]
) -> Iterator[Issue]:
    """Report the faults of records. One in a field that is not used rejects no row."""
    for record, item, rule, message, field in shard.catalogue.faults:
        if not 0 <= record < count:
            continue
        if field and field != image and field not in used:
            if not shard.catalogue.is_shard:
                continue  # In a group of arrays, it may belong to other rows than these.
            rule = Observation.LOADER_RISK
            harmless = " No harm is done if your loader does not decode this field."
            message = Message(message, harmless)
        item = item or shard.catalogue.item(image.partition(EITHER)[0], record)
        yield Issue(rule, message, first + record, path=shard.name + INSIDE + item)


def of_labels(shard: Shard, label: str, first: int, count: int) -> Iterator[Issue]:
    """Report the records that lack their label."""
    catalogue = shard.catalogue
    field = catalogue.fields.get(label)
    message = Message(
        f"The record has no '{shorten(label, 40)}'.", remedy="Write it again, or leave it out."
    )
    explained = {fault.record for fault in catalogue.faults if fault.field == label}
    for index in range(min(count, field.length) if field else count):
        if not (field and field.has(index)) and index not in explained:
            path = shard.name + INSIDE + catalogue.item(label, index)
            if catalogue.damage and catalogue.keys and index == count - 1:
                yield Issue(_DAMAGED, catalogue.damage, first + index, path=path)
            else:
                yield Issue(Observation.MISSING_FILE, message, first + index, path=path)


def of_named_stores(root: str, paths: Sequence[str], storage: Storage) -> Iterator[Issue]:
    """Report damage in the stores that a table names, where no single record is to blame."""
    stores = {name: join(root, name) for name in named_stores(paths)}
    inside = split_member(root)
    if inside:
        stores = {inside[0]: inside[0]}
    for name, found in zip(stores, storage.catalogues(list(stores.values())), strict=True):
        if not isinstance(found, Catalogue):
            continue
        yield from of_unread(name, found)
        is_explained = any(fault.rule == _DAMAGED and not fault.field for fault in found.faults)
        if found.damage and not is_explained:
            yield Issue(_DAMAGED, found.damage, path=name)
