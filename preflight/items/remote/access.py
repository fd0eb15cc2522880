"""Listing, probing and reading ahead, for anything that has a URL."""

from collections import deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from preflight.errors import PreflightError
from preflight.items.listing import Listing
from preflight.items.locations import is_web
from preflight.items.remote.bucket import Bucket
from preflight.items.remote.connection import Connections, finish, start
from preflight.items.remote.ranges import RemoteSource
from preflight.items.remote.transports import PIECE_BYTES
from preflight.items.source import BLOCK_BYTES, Source
from preflight.model.observations import Failure, Observation

Value = TypeVar("Value")

_IN_FLIGHT = 32
_AHEAD_BYTES = 48 << 20  # Beyond the first piece of each file in flight.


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

    def read_ahead(
        self, locations: Sequence[str], cached: Container[int], is_overdue: Callable[[], bool]
    ) -> Generator[Source | Failure]:
        """Each file in turn, while the next ones are on their way.

        Of a file at a cached position only one byte is asked for, which brings its version.
        Once overdue it asks for no more, and ends with the files that it has asked for.
        """
        reserved: dict[int, int] = {}

        async def fetch(position: int, source: RemoteSource) -> Source | Failure:
            try:
                await source.open(1 if position in cached else PIECE_BYTES)
                wanted = (
                    position not in cached and source.bytes_to_come and source.size <= BLOCK_BYTES
                )
                if wanted and sum(list(reserved.values())) + source.size <= _AHEAD_BYTES:
                    reserved[position] = source.size
                    await source.fetch_the_rest()
            except Failure as failure:
                return failure
            return source

        def begin(position: int) -> Failure | Future[Source | Failure]:
            try:
                return start(fetch(position, self._source(locations[position])))
            except PreflightError as error:  # One odd cell in a column of URLs.
                return Failure(Observation.STORAGE_ERROR, str(error))

        pending = deque(map(begin, range(min(_IN_FLIGHT, len(locations)))))
        try:
            for position in range(len(locations)):
                if not pending:
                    return
                asked = pending.popleft()
                place = finish(asked, self._on_wait) if isinstance(asked, Future) else asked
                reserved.pop(position, None)
                if position + _IN_FLIGHT < len(locations) and not is_overdue():
                    pending.append(begin(position + _IN_FLIGHT))
                yield place
                # Among slides, the heads read ahead are worth less than answering soon.
                if isinstance(place, Source) and place.size > BLOCK_BYTES and is_overdue():
                    return
        finally:
            for asked in pending:
                if isinstance(asked, Future):
                    asked.cancel()


def list_folder(url: str, options: Mapping[str, Any], timeout: float) -> Listing | None:
    if is_web(url):
        return None
    connection = Connections(options, timeout).to(url)
    assert isinstance(connection.transport, Bucket)
    try:
        return finish(start(connection.transport.list_folder(url, connection.persist)))
    except Failure:  # Reading may well be allowed where listing is not.
        return None


def overlapped(call: Callable[[str], Value], locations: Iterable[str]) -> Iterator[Value]:
    threads = ThreadPoolExecutor(_IN_FLIGHT)
    pending: deque[Future[Value]] = deque()
    try:
        for location in locations:
            pending.append(threads.submit(call, location))
            if len(pending) >= _IN_FLIGHT:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
