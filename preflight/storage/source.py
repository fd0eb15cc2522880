"""One open file, as the decoders see it."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, BinaryIO

import xxhash

from preflight.model.observations import Failure, Observation
from preflight.storage.locations import download_prefix

# A file up to this size is read in one piece; a larger one is read, and hashed, by blocks.
BLOCK_BYTES = 8 << 20
MAX_WHOLE_BYTES = 2 << 30  # The limit for a manifest, or for a response with no length.
LFS_POINTER = b"version https://git-lfs"


class Source:
    """A seekable file. A failed read raises Failure, never OSError.

    It is no ABC, because `isinstance` is slow with those and each file pays for several.
    """

    name: str  # The path, or the URL without its query; its suffix is the file's extension.
    size: int
    version: str = ""  # What a server changes with the content, such as an ETag.
    # A failed read. Decoders may take it for damage, so the worker looks here.
    failure: Failure | None = None
    _content: bytes | None = None
    _folder: str | None = None

    def _fetch(self, offset: int, length: int) -> bytes:
        raise NotImplementedError

    def local_path(self) -> str:
        """Make a temporary copy with the same extension, for libraries that need a path."""
        extension = "".join(PurePosixPath(self.name).suffixes[-2:])
        name = "image" + re.sub(r"[^\w.]", "_", extension)[-40:]
        try:
            if self._folder is None:
                self._folder = tempfile.mkdtemp(prefix=download_prefix(os.getpid()))
                with open(os.path.join(self._folder, name), "wb") as copy:
                    shutil.copyfileobj(self.stream(), copy, BLOCK_BYTES)
        except OSError as error:
            self.failure = Failure(
                Observation.STORAGE_ERROR,
                f"Cannot keep a temporary copy ({error.strerror}).",
                remedy="Free some space.",
            )
            raise self.failure from error
        return os.path.join(self._folder, name)

    def close(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def read_sparingly(self) -> None:
        """Announce that only scattered parts will be read, so that little is fetched ahead."""

    def read_at(self, offset: int, length: int) -> bytes:
        """Read up to the end of the file at most, so a false length in a header costs no memory."""
        if self.failure:  # A decoder that carries on would wait for the storage again and again.
            raise self.failure
        if length <= 0 or not 0 <= offset < self.size:
            return b""
        if self._content is not None:
            return self._content[offset : offset + length]
        try:
            return self._fetch(offset, min(length, self.size - offset))
        except Failure as failure:
            self.failure = failure
            raise

    def view_at(self, offset: int, length: int) -> memoryview:
        """As read_at, but without a copy if the file is in memory."""
        if self._content is None:
            return memoryview(self.read_at(offset, length))
        return memoryview(self._content)[offset : offset + length]

    def read_all(self) -> bytes:
        """Read the whole file, once. Check first that it fits in memory."""
        if self._content is None:
            self._content = self.read_at(0, self.size)
        return self._content

    def stream(self) -> BinaryIO:
        """Open a new reader at the start of the file."""
        if self._content is not None:
            return io.BytesIO(self._content)
        # From Python 3.14 the default is 128 KiB, which each look at a header would fetch.
        return io.BufferedReader(_SourceReader(self), buffer_size=8192)

    def digest(self, on_block: Callable[[], None]) -> bytes:
        if self.size <= BLOCK_BYTES:
            return xxhash.xxh3_128_digest(self.read_all())
        whole = xxhash.xxh3_128()
        for offset in range(0, self.size, BLOCK_BYTES):
            whole.update(self._block_digest(offset))
            on_block()
        return whole.digest()

    def _block_digest(self, offset: int) -> bytes:
        return xxhash.xxh3_128_digest(self.read_at(offset, BLOCK_BYTES))


class _SourceReader(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if position < 0:
            raise ValueError("negative seek position")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._source.read_at(self._position, min(len(buffer), BLOCK_BYTES))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


class MemorySource(Source):
    def __init__(self, content: bytes, name: str) -> None:
        self.name, self.size, self._content = name, len(content), content

    def _fetch(self, offset: int, length: int) -> bytes:
        return self.read_all()[offset : offset + length]


class SliceSource(Source):
    """A part of a file, read in place."""

    def __init__(self, whole: Source, start: int, size: int, name: str) -> None:
        self.name, self.size = name, size
        self._whole, self._start = whole, start

    def _fetch(self, offset: int, length: int) -> bytes:
        return self._whole.read_at(self._start + offset, length)
