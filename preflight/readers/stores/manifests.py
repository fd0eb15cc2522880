"""When a manifest is a store, a glob of shards or a folder of them."""

from preflight.errors import PreflightError
from preflight.model.dataset import Dataset
from preflight.readers.manifest_file import ManifestFile
from preflight.readers.named import Named
from preflight.readers.stores import shards
from preflight.readers.stores.records import read_stores, stays_a_table
from preflight.storage.storage import Storage


def read_store(file: ManifestFile) -> Dataset:
    found = shards.one_store(file.location or "", file.named.root, file.storage)
    return read_stores(file.name, file.location or "", found, file.named, file.storage)


def read_folder_store(name: str, location: str, named: Named, storage: Storage) -> Dataset:
    found = shards.one_store(location, named.root, storage)
    return read_stores(name, location, found, named, storage)


def read_pictures_in_table(file: ManifestFile) -> Dataset | None:
    """None for a Parquet file that is a table of paths."""
    opened = shards.one_store(file.location or "", file.named.root, file.storage).opened
    is_table = not opened or stays_a_table(opened[0], file.named, file.storage)
    return None if is_table else read_store(file)


def read_glob(name: str, pattern: str, named: Named, storage: Storage) -> Dataset:
    found = shards.matching(pattern, named.root, storage)
    if not found.opened and not found.broken:
        raise PreflightError(
            f"The pattern {name} matches no store. Correct it, or give a folder of images."
        )
    return read_stores(name, pattern, found, named, storage)


def read_shard_folder(name: str, folder: str, named: Named, storage: Storage) -> Dataset | None:
    found = shards.in_folder(folder, named.root, storage)
    if found.opened or found.broken:
        return read_stores(name, folder, found, named, storage)
    if found.set_aside:
        raise PreflightError(
            f"{name} holds no file with an image's extension, and no store of many pictures. "
            "Name one store or, if each is one sample, list them in a table and give "
            "--image '{file}', or '{file}::image' for an array inside."
        )
    return None
