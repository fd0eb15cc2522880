"""The file that a dataset is read from: on a disk, behind a URL, in a store or in a pipe."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from preflight.errors import PreflightError, did_you_mean
from preflight.message import FilePath
from preflight.model.observations import Failure, Observation
from preflight.model.wording import redact
from preflight.storage.locations import INSIDE, Location, is_url
from preflight.storage.source import MAX_WHOLE_BYTES, MemorySource, Source
from preflight.storage.storage import Storage

_STREAM = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")
_SUFFIX = re.compile(r"\.[a-z0-9]{1,10}")


class ManifestFile(NamedTuple):
    name: str  # For people to read.
    location: str | None  # None for a stream, which has no folder.
    source: Source

    @property
    def suffix(self) -> str:
        return suffix_of(self.source.name)

    @property
    def is_parquet(self) -> bool:
        """Whether it is Parquet. Text may start with PAR1, so a page or the end mark must show."""
        if not self.starts_with(b"PAR1"):
            return False
        return (
            self.starts_with(b"PAR1\x15") or self.source.read_at(self.source.size - 4, 4) == b"PAR1"
        )

    @property
    def is_zip(self) -> bool:
        return self.starts_with(b"PK\x03\x04")

    def starts_with(self, signatures: bytes | tuple[bytes, ...]) -> bool:
        return self.source.read_at(0, 64).startswith(signatures)

    def content(self) -> bytes:
        _refuse_large(self.name, self.source.size)
        return self.source.read_all()

    def latin_text(self) -> str:
        """Read a character for each byte. Unlike `content`, this leaves no copy in the source."""
        _refuse_large(self.name, self.source.size)
        return self.source.read_at(0, self.source.size).decode("latin-1")


def starts_as_object(content: bytes) -> bool:
    """Whether it may be a JSON object, in any encoding that JSON allows."""
    head = content[:4096]
    return head.decode(json.detect_encoding(head), "ignore").lstrip().startswith("{")


def suffix_of(location: str) -> str:
    suffix = os.path.splitext(redact(location))[1].lower()
    return suffix if _SUFFIX.fullmatch(suffix) else ""


@contextmanager
def open_manifest(name: str, location: str, storage: Storage) -> Iterator[ManifestFile]:
    """Open a manifest. Any failure to read it becomes a PreflightError."""
    try:
        if _is_pipe(location):
            source = MemorySource(_read_pipe(name, location), location)
            yield ManifestFile(name, None, source)
            return
        with storage.open(location, MAX_WHOLE_BYTES) as opened:
            place = Location.parse(location)
            if place.member is not None and not place.is_url:  # Its folder lies in the store.
                location = re.sub(f"{INSIDE}/?", f"{INSIDE}/", location, count=1)
            home = None if _STREAM.fullmatch(location) else location
            yield ManifestFile(name, home, opened)
    except Failure as failure:
        if failure.observation != Observation.MISSING_FILE:
            raise PreflightError("Cannot read ", FilePath(name), ". ", failure.message) from None
        beside = None if is_url(location) else storage.list_folder(os.path.dirname(location))
        hint = did_you_mean(os.path.basename(name), beside.files[:5000] if beside else [])
        raise PreflightError(
            "The manifest ", FilePath(name), " does not exist.", remedy=hint.strip()
        ) from None


def _is_pipe(location: str) -> bool:
    try:
        return stat.S_ISFIFO(os.stat(location).st_mode)
    except (OSError, ValueError):
        return False


def _read_pipe(name: str, location: str) -> bytes:
    content = bytearray()
    with open(location, "rb", opener=_open_without_waiting) as handle:
        while block := handle.read(1 << 20):
            content += block
            _refuse_large(name, len(content))
    return bytes(content)


def _open_without_waiting(path: str, flags: int) -> int:
    """Open a named pipe at once. An ordinary open waits for ever if nobody writes to it."""
    if not hasattr(os, "O_NONBLOCK"):
        return os.open(path, flags)
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _refuse_large(name: str, size: int) -> None:
    if size > MAX_WHOLE_BYTES:
        raise PreflightError(
            FilePath(name), " is over 2 GB, which is the limit for a manifest.", remedy="Split it."
        )
