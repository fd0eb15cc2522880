"""Listing, probing and reading ahead, for anything that has a URL."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from preflight.model.observations import Failure
from preflight.storage.listing import Listing
from preflight.storage.locations import is_web
from preflight.storage.remote.bucket import Bucket
from preflight.storage.remote.connection import Connections, finish, start
from preflight.storage.remote.ranges import RemoteSource
from preflight.storage.remote.transports import PIECE_BYTES
from preflight.storage.source import BLOCK_BYTES, Source


class Remote:
    def __init__(
        self, options: Mapping[str, Any], timeout: float, on_wait: Callable[[], None]
    ) -> None:
        self._connections = Connections(options, timeout)
        self._on_wait = on_wait

    def _source(self, url: str) -> RemoteSource:
        return RemoteSource(url, self._connections.to(url), self._on_wait)

    def open(self, url: str) -> Source:
        source = self._source(url)
        finish(start(source.open(PIECE_BYTES)), self._on_wait)
        return source

    def ask_for(self, url: str, is_cached: bool, reserve: Callable[[int], bool]) -> Future[Source]:
        """Start to fetch a file. For a cached one, a single byte is enough to learn its version."""
        source = self._source(url)

        async def fetch() -> Source:
            await source.open(1 if is_cached else PIECE_BYTES)
            is_wanted = not is_cached and source.bytes_to_come and source.size <= BLOCK_BYTES
            if is_wanted and reserve(source.size):
                await source.fetch_the_rest()
            return source

        return start(fetch())

    def wait_for(self, asked: Future[Source]) -> Source:
        return finish(asked, self._on_wait)


def list_folder(url: str, options: Mapping[str, Any], timeout: float) -> Listing | None:
    if is_web(url):
        return None
    connection = Connections(options, timeout).to(url)
    assert isinstance(connection.transport, Bucket)
    try:
        return finish(start(connection.transport.list_folder(url, connection.with_retries)))
    except Failure:  # Reading may well be allowed where listing is not.
        return None
