"""When a manifest is a store, a glob of shards or a folder of them."""

from preflight.datasets.stores import shards
from preflight.datasets.stores.records import Named, read_stores, stays_a_table
from preflight.errors import PreflightError
from preflight.items.storage import Storage
from preflight.model.dataset import Dataset


def read_store(name: str, location: str, named: Named, storage: Storage) -> Dataset:
    return read_stores(
        name, location, shards.one_store(location, named.root, storage), named, storage
    )


def read_pictures_in_table(
    name: str, location: str, named: Named, storage: Storage
) -> Dataset | None:
    """None for a Parquet file that is a table of paths."""
    found = shards.one_store(location, named.root, storage)
    if not found.opened or stays_a_table(found.opened[0], named, storage):
        return None
    return read_stores(name, location, found, named, storage)


def read_glob(name: str, pattern: str, named: Named, storage: Storage) -> Dataset:
    found = shards.matching(pattern, named.root, storage)
    if not found.opened and not found.broken:
        raise PreflightError(
            f"The pattern {name} matches no store. Correct it, or give a folder of images."
        )
    return read_stores(name, pattern, found, named, storage)


def read_shard_folder(name: str, folder: str, named: Named, storage: Storage) -> Dataset | None:
    found = shards.in_folder(folder, named.root, storage)
    return (
        read_stores(name, folder, found, named, storage) if found.opened or found.broken else None
    )
