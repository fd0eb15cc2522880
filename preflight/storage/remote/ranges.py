"""A file in a store, read by range."""

import re
import tempfile
from collections.abc import Callable
from typing import IO
from urllib.parse import unquote

import xxhash

from preflight.model.observations import Failure, Observation
from preflight.storage.locations import is_web
from preflight.storage.lru import LruCache
from preflight.storage.remote.connection import Connection, finish, start
from preflight.storage.remote.transports import PIECE_BYTES, Reply
from preflight.storage.source import BLOCK_BYTES, Source

_OLD_BLOCKS_HELD = 4


class RemoteSource(Source):
    _block_bytes = BLOCK_BYTES

    def __init__(self, url: str, connection: Connection, on_wait: Callable[[], None]) -> None:
        self.name = unquote(re.split("[?#]", url)[0]) if is_web(url) else url
        self._url = url
        self._connection = connection
        self._on_wait = on_wait
        self._reply: Reply | None = None
        self._head = b""
        self._blocks: LruCache[int, bytes] = LruCache(_OLD_BLOCKS_HELD)  # By offset.
        self._run = range(0)  # The bytes that were last fetched in order.
        self._digests: dict[int, bytes] = {}
        self._copy: IO[bytes] | None = None  # The whole file, from a server that ignores ranges.

    async def open(self, length: int) -> None:
        """Learn the size and the version from a request for the first bytes."""
        self._head = await self._request(0, length)

    def read_sparingly(self) -> None:
        self._block_bytes = PIECE_BYTES

    async def fetch_the_rest(self) -> None:
        self._head += await self._request(len(self._head), self.size - len(self._head))

    @property
    def bytes_to_come(self) -> int:
        return self.size - len(self._head)

    async def _request(self, offset: int, length: int) -> bytes:
        async def attempt() -> tuple[Reply, IO[bytes]]:
            body = tempfile.SpooledTemporaryFile(BLOCK_BYTES + 1)  # noqa: SIM115
            get = self._connection.transport.get
            try:
                return await get(self._url, offset, length, body.write, self._reply), body
            except BaseException:
                body.close()
                raise

        if self._copy is None:
            reply, body = await self._connection.with_retries(attempt)
            if self._reply and self._reply[:2] != reply[:2]:
                raise Failure(
                    Observation.STORAGE_ERROR,
                    "It changed while it was being read.",
                    remedy="Run again.",
                )
            self._reply, self.size = reply, reply.size
            self.version = reply.version and f"{reply.version} {reply.size}"
            if not reply.whole:
                with body:
                    body.seek(0)
                    return body.read()
            self._copy = body
        self._copy.seek(offset)
        return self._copy.read(length)

    def _fetch(self, offset: int, length: int) -> bytes:
        end = offset + length
        if end <= len(self._head):
            return self._head[offset:end]
        starts = range(offset - offset % self._block_bytes, end, self._block_bytes)
        return b"".join(self._block(at)[max(0, offset - at) : end - at] for at in starts)

    def _block(self, offset: int) -> bytes:
        if offset not in self._blocks:
            self._fetch_blocks(offset)
        return self._blocks[offset]

    def _fetch_blocks(self, offset: int) -> None:
        """Fetch a block. If the file is read in order, also fetch ahead by a quarter of the run."""
        step = self._block_bytes
        first = self._run.start if offset == self._run.stop else offset
        length = min(step + (offset - first) // (4 * step) * step, BLOCK_BYTES)
        content = self._head if offset == 0 else b""
        rest = min(length, self.size - offset) - len(content)
        if rest:
            content += finish(start(self._request(offset + len(content), rest)), self._on_wait)
        self._run = range(first, offset + length)
        starts = range(0, len(content), step)
        self._blocks.size = _OLD_BLOCKS_HELD + len(starts)
        for at in starts:
            block = content[at : at + step]
            self._blocks[offset + at] = block
            self._digests[offset + at] = xxhash.xxh3_128_digest(block)

    def _block_digest(self, offset: int) -> bytes:
        """Reuse the hash of a block that was read before, so that it is not fetched again."""
        return self._digests.get(offset) or super()._block_digest(offset)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        super().close()
