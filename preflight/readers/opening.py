"""Open a dataset, whatever its kind. A plain table does not wait for the others' imports."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from preflight.errors import PreflightError, install_hint
from preflight.model.dataset import Dataset
from preflight.model.extensions import has_image_extension
from preflight.model.wording import shorten
from preflight.readers.declared import declare_items
from preflight.readers.image_folder import NoPictures, read_folder
from preflight.readers.manifest_file import (
    YAML_SUFFIXES,
    ManifestFile,
    open_manifest,
    starts_as_object,
    suffix_of,
)
from preflight.readers.named import NOTHING_NAMED, Named
from preflight.readers.stores.folders import is_folder_store
from preflight.readers.stores.shards import is_glob
from preflight.readers.tables.delimited import read_delimited
from preflight.readers.tables.jsonlines import JsonLinesTable
from preflight.readers.tables.text_file import TextFile
from preflight.storage.columnar import ParquetFile
from preflight.storage.finder import container_kind
from preflight.storage.locations import is_url, split_member
from preflight.storage.source import LFS_POINTER
from preflight.storage.storage import Storage
from preflight.storage.system_paths import absolute

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_IS_AN_IMAGE = (
    "is an image (binary data), not a manifest. Give its folder, or a table that lists it"
)
_OTHER_FORMATS = {
    (
        b"\x1f\x8b",
        b"\xfd7zXZ",
        b"\x28\xb5\x2f\xfd",
        b"7z\xbc\xaf",
    ): "is compressed. Unpack it first",
    (b"\xd0\xcf\x11\xe0",): "is an old or encrypted Excel file. Save it as plain xlsx or CSV",
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): _IS_AN_IMAGE,
    (LFS_POINTER,): "is a Git LFS pointer. Run git lfs pull",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "is a web page. Download the raw file",
}


def open_dataset(
    source: object, *, encoding: str | None, storage: Storage, named: Named = NOTHING_NAMED
) -> Dataset:
    """The dataset at a path or URL, or in a DataFrame. It no longer depends on its source."""
    if isinstance(source, str | os.PathLike):
        dataset = _read_location(os.fsdecode(source), encoding, storage, named)
    else:
        dataset = _read_frame(source)
    if not len(dataset):
        raise PreflightError(f"There are no rows in {dataset.name}. List the images in it.")
    declare_items(dataset)
    return dataset


def _read_frame(source: object) -> Dataset:
    import pandas as pd

    from preflight.readers.tables.dataframe import FrameTable

    if not isinstance(source, pd.DataFrame):
        raise PreflightError(
            f"A manifest is a path, a URL or a pandas DataFrame, not a {type(source).__name__}. "
            "For a list of paths, pass pd.DataFrame({'path': paths})."
        )
    return FrameTable(source)


def _read_location(typed: str, encoding: str | None, storage: Storage, named: Named) -> Dataset:
    if not typed:
        raise PreflightError("The manifest's path is empty. Give a file or a folder.")
    name = shorten(typed, 300)
    location = typed if is_url(typed) else absolute(os.path.expanduser(typed))
    if is_glob(location):
        from preflight.readers.stores.manifests import read_glob

        return read_glob(name, location, named, storage)
    if is_folder_store(location, storage):
        from preflight.readers.stores.manifests import read_folder_store

        return read_folder_store(name, location.rstrip("/"), named, storage)
    may_be_folder = not (is_url(location) and suffix_of(location))  # This spares a request.
    if os.path.isdir(location) or (may_be_folder and storage.list_folder(location)):
        return _read_any_folder(name, location.rstrip("/") or "/", named, encoding, storage)
    with open_manifest(name, location, encoding, storage) as opened:
        file = replace(opened, named=named)
        return next(dataset for read in _READERS if (dataset := read(file)) is not None)


def _read_any_folder(
    name: str, location: str, named: Named, encoding: str | None, storage: Storage
) -> Dataset:
    from preflight.readers.annotations.annotated_set import Origin
    from preflight.readers.annotations.folder import Folder
    from preflight.readers.annotations.recognise import annotated_or
    from preflight.readers.stores.manifests import read_shard_folder

    origin = Origin(name, location, Folder(location, storage), encoding=encoding)
    try:
        return annotated_or(partial(read_folder, name, location, storage), origin)
    except NoPictures:
        if (shards := read_shard_folder(name, location, named, storage)) is None:
            raise
        return shards


@contextmanager
def _needs(package: str, file: ManifestFile) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        hint = install_hint("tables", package)
        raise PreflightError(f"Reading {file.name} needs {package}. {hint}") from error


def _is_alone(file: ManifestFile) -> bool:
    return bool(file.location and not split_member(file.location))


def _parquet(file: ManifestFile) -> Dataset | None:
    ending = file.starts_with(b"PAR1") and file.source.read_at(file.source.size - 4, 4)
    if not file.starts_with(b"PAR1\x15") and ending != b"PAR1":
        return None
    from preflight.readers.stores.manifests import read_pictures_in_table

    if _is_alone(file) and (pictures := read_pictures_in_table(file)) is not None:
        return pictures
    with _needs("pyarrow", file):
        from preflight.readers.tables.parquet import ParquetTable
    return ParquetTable(file.name, file.location, file.suffix or ".parquet", file.content())


def _workbook(file: ManifestFile) -> Dataset | None:
    """It is a zip too. One in a pipe or in another zip can be nothing else that is read."""
    if not file.starts_with(b"PK\x03\x04"):
        return None
    is_alone = _is_alone(file)
    members = file.storage.members(file.location or "") if is_alone else None
    if is_alone and file.suffix != ".xlsx" and "[Content_Types].xml" not in (members or ()):
        return None
    with _needs("openpyxl", file):
        from preflight.readers.tables.workbook import read_workbook
    return read_workbook(file.name, file.location, file.content())


def _store(file: ManifestFile) -> Dataset | None:
    if not _is_alone(file) or container_kind(file.source) in (None, ParquetFile):
        return None
    from preflight.readers.stores.manifests import read_store

    return read_store(file)


def _coco(file: ManifestFile) -> Dataset | None:
    if file.suffix in (".jsonl", ".ndjson") or not starts_as_object(file.source.read_at(0, 4096)):
        return None
    from preflight.readers.annotations.coco import read_coco_file

    return read_coco_file(file)


def _data_yaml(file: ManifestFile) -> Dataset | None:
    if file.suffix not in YAML_SUFFIXES:
        return None
    from preflight.readers.annotations.yolo import read_data_yaml

    return read_data_yaml(file)


def _text(file: ManifestFile) -> Dataset:
    # A NIfTI file is compressed by right, and many other formats have no signature below.
    is_binary = file.starts_with(b"\x1f\x8b") or b"\0\0" in file.source.read_at(0, 512)
    if is_binary and has_image_extension(file.source.name):
        raise PreflightError(f"{file.name} {_IS_AN_IMAGE}.")
    for signatures, problem in _OTHER_FORMATS.items():
        if file.starts_with(signatures):
            raise PreflightError(f"{file.name} {problem}.")
    content, suffix = file.content(), file.suffix
    if not content or content.isspace():
        raise PreflightError(f"{file.name} is empty. Give a manifest that lists the images.")
    text = TextFile(file.name, content, file.encoding)
    text.refuse_binary()
    if suffix in _JSON_SUFFIXES or text.lines().read(1000).lstrip().startswith('{"'):
        return JsonLinesTable(text, file.location, suffix or ".jsonl")
    is_misnamed = suffix in ("", ".xlsx", ".xls", ".parquet")
    return read_delimited(text, file.location, ".csv" if is_misnamed else suffix)


# The first that gives a dataset wins. The content decides, since files get renamed.
_READERS: tuple[Callable[[ManifestFile], Dataset | None], ...] = (
    _parquet,
    _workbook,
    _store,
    _coco,
    _data_yaml,
    _text,
)
