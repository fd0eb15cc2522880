"""Open a manifest, whatever its kind."""

from __future__ import annotations

import os
import re
import stat
from typing import TYPE_CHECKING, BinaryIO

from preflight.datasets.image_folder import read_folder
from preflight.datasets.tables.cells import MAX_MANIFEST_BYTES
from preflight.datasets.tables.delimited import read_delimited
from preflight.datasets.tables.jsonlines import JsonLinesTable
from preflight.datasets.tables.text_file import TextFile
from preflight.errors import PreflightError, did_you_mean, install_hint
from preflight.items.locations import is_url, is_web
from preflight.items.storage import Storage
from preflight.model.dataset import Dataset
from preflight.model.wording import redact, shorten

if TYPE_CHECKING:
    import pandas as pd

_STREAM = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")
_SUFFIX = re.compile(r"\.[a-z0-9]{1,10}")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_OTHER_FORMATS = {
    (
        b"\x1f\x8b",
        b"\xfd7zXZ",
        b"\x28\xb5\x2f\xfd",
        b"7z\xbc\xaf",
    ): "is compressed. Unpack it first",
    (b"\xd0\xcf\x11\xe0",): "is an old or encrypted Excel file. Save it as plain xlsx or CSV",
    (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"): (
        "is an image (binary data), not a manifest. Give its folder, or a table that lists it"
    ),
    (b"version https://git-lfs",): "is a Git LFS pointer. Run git lfs pull",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "is a web page. Download the raw file",
}


def open_dataset(
    source: str | os.PathLike[str] | pd.DataFrame, *, encoding: str | None, storage: Storage
) -> Dataset:
    """The manifest at a path or URL, or in a DataFrame. It no longer depends on its source."""
    if isinstance(source, str | os.PathLike):
        text = os.fsdecode(source)
        dataset = (_read_url if is_url(text) else _read_path)(text, encoding, storage)
    else:
        dataset = _read_frame(source)
    if not len(dataset):
        raise PreflightError(f"There are no rows in {dataset.name}. List the images in it.")
    return dataset


def _read_frame(source: object) -> Dataset:
    import pandas as pd

    from preflight.datasets.tables.dataframe import FrameTable

    if not isinstance(source, pd.DataFrame):
        raise PreflightError(
            f"A manifest is a path, a URL or a pandas DataFrame, not a {type(source).__name__}. "
            "For a list of paths, pass pd.DataFrame({'path': paths})."
        )
    return FrameTable(source)


def _read_url(url: str, encoding: str | None, storage: Storage) -> Dataset:
    name = shorten(url, 300)
    suffix = _suffix(redact(url))
    if not suffix and not is_web(url) and any(storage.list_folder(url) or ()):
        return read_folder(name, url.rstrip("/"), storage)
    with storage.open_url(url) as handle:
        _refuse_large(name, handle.seek(0, os.SEEK_END))
        handle.seek(0)
        content = handle.read()
    return _parse(name, url, suffix, content, encoding)


def _read_path(path: str, encoding: str | None, storage: Storage) -> Dataset:
    name = shorten(path, 300)
    if not path:
        raise PreflightError("The manifest's path is empty. Give a file or a folder.")
    try:
        location = os.path.abspath(os.path.expanduser(path))
        status = os.stat(location)
        if stat.S_ISDIR(status.st_mode):
            return read_folder(name, location, storage)
        is_pipe = stat.S_ISFIFO(status.st_mode)
        if not is_pipe and not stat.S_ISREG(status.st_mode):
            raise PreflightError(f"{name} is a device or a socket. Give a file or a folder.")
        _refuse_large(name, status.st_size)
        with open(location, "rb", opener=_open_without_waiting) as handle:
            content = _read_pipe(name, handle) if is_pipe else handle.read()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        beside = storage.list_folder(os.path.dirname(os.path.expanduser(path)) or ".")
        hint = did_you_mean(os.path.basename(name), beside.files[:5000] if beside else [])
        raise PreflightError(f"The manifest {name} does not exist.{hint}") from error
    except OSError as error:
        raise PreflightError(f"The manifest {name} cannot be read: {error.strerror}.") from error
    has_folder = not is_pipe and not _STREAM.fullmatch(location)
    return _parse(name, location if has_folder else None, _suffix(location), content, encoding)


def _open_without_waiting(path: str, flags: int) -> int:
    """A named pipe that nobody writes to would block an ordinary open for ever."""
    if not hasattr(os, "O_NONBLOCK"):
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _read_pipe(name: str, handle: BinaryIO) -> bytes:
    content = bytearray()
    while block := handle.read(1 << 20):
        content += block
        _refuse_large(name, len(content))
    return bytes(content)


def _refuse_large(name: str, size: int) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise PreflightError(f"{name} is over 2 GB, which is the limit for a manifest. Split it.")


def _suffix(location: str) -> str:
    suffix = os.path.splitext(location)[1].lower()
    return suffix if _SUFFIX.fullmatch(suffix) else ""


def _parse(
    name: str, location: str | None, suffix: str, content: bytes, encoding: str | None
) -> Dataset:
    """The content decides, since files get renamed and pipes have no name."""
    if not content or content.isspace():
        raise PreflightError(f"{name} is empty. Give a manifest that lists the images.")
    try:
        if content.startswith(b"PAR1\x15") or content[:4] == content[-4:] == b"PAR1":
            from preflight.datasets.tables.parquet import ParquetTable

            return ParquetTable(name, location, suffix or ".parquet", content)
        if content.startswith(b"PK\x03\x04"):
            from preflight.datasets.tables.workbook import read_workbook

            return read_workbook(name, location, content)
    except ImportError as error:
        package = "pyarrow" if content.startswith(b"PAR1") else "openpyxl"
        hint = install_hint("tables", package)
        raise PreflightError(f"Reading {name} needs {package}. {hint}") from error
    for signatures, problem in _OTHER_FORMATS.items():
        if content.startswith(signatures):
            raise PreflightError(f"{name} {problem}.")
    text = TextFile(name, content, encoding)
    text.refuse_binary()
    if suffix in _JSON_SUFFIXES or text.lines().read(1000).lstrip().startswith('{"'):
        return JsonLinesTable(text, location, suffix or ".jsonl")
    is_misnamed = suffix in ("", ".xlsx", ".xls", ".parquet")
    return read_delimited(text, location, ".csv" if is_misnamed else suffix)
