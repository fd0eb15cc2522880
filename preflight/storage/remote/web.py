"""One request to a web server."""

import asyncio
import gzip
import re
import string
import tempfile
import time
import zlib
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import IO, Any
from urllib.parse import quote

from preflight.message import Message
from preflight.model.observations import Failure, Observation
from preflight.storage.local import MISSING
from preflight.storage.remote.servers import how_to_name, withheld_options
from preflight.storage.remote.transports import (
    PIECE_BYTES,
    Reply,
    Sink,
    TransientError,
    filesystem,
    refusal,
)
from preflight.storage.source import MAX_WHOLE_BYTES

# A server must deliver this much within each timeout, so that a trickle cannot hold the run.
_PACE_BYTES = 16 << 10
_ENDLESS = Message("The server sent 2 GB and no end.", remedy="Correct the URL.")
_COMPRESSIONS = ("gzip", "x-gzip", "deflate", "br", "zstd")
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10


class Web:
    """Makes requests through fsspec's session. fsspec's calls report 403 and 503 as "not found"."""

    def __init__(self, url: str, options: Mapping[str, Any], timeout: float) -> None:
        self._options = options
        self._timeout = timeout
        self._systems: dict[bool, Any] = {}  # By whether credentials are withheld.
        self._system_for(url)  # A missing library is said at once.

    def _system_for(self, url: str) -> Any:
        withholds = bool(withheld_options(url, self._options))
        if withholds not in self._systems:
            self._systems[withholds] = filesystem(url, self._options)
        return self._systems[withholds]

    async def get(
        self, url: str, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
        """Pass a range of the file to the sink. `known` is what an earlier request learned."""
        import aiohttp

        try:
            span = {"Range": f"bytes={start}-{start + length - 1}"}
            async with await self._ask(url, span) as response:
                if response.status != 206 or not _is_compressed(response):
                    return await self._receive(response, start, length, sink, known)
            # Such a range counts compressed bytes, and cannot be unpacked on its own.
            async with await self._ask(url, {}) as response:
                if response.status == 206:
                    raise refusal("it sent another range")
                return await self._receive(response, start, length, sink, known)
        except (aiohttp.ClientPayloadError, asyncio.IncompleteReadError):
            raise TransientError("the answer was cut short") from None
        except TimeoutError:
            raise
        except aiohttp.ClientProxyConnectionError:
            raise TransientError("the proxy cannot be reached") from None
        except (aiohttp.ClientConnectionError, OSError):
            raise TransientError("the connection failed") from None
        except (aiohttp.ClientError, ValueError, TypeError) as error:
            raise refusal(type(error).__name__) from None

    async def _ask(self, url: str, headers: dict[str, str]) -> Any:
        """Follow redirects here, since aiohttp would take credentials to the next server."""
        from yarl import URL

        # Quoting an already valid URL again would break its signature.
        address = URL(url, encoded=url.isascii() and " " not in url)
        for redirects in range(_MOST_REDIRECTS):
            response = await self._ask_once(address, headers, is_redirect=redirects > 0)
            if response.status not in _REDIRECTS or "Location" not in response.headers:
                return response
            response.release()
            address = _redirected(address, response.headers["Location"])
        raise refusal("too many redirects")

    async def _ask_once(self, address: Any, headers: dict[str, str], is_redirect: bool) -> Any:
        import aiohttp

        system = self._system_for(str(address))
        options = dict(system.kwargs)
        options["headers"] = (
            dict(options.get("headers") or {}) | headers | {"Accept-Encoding": "identity"}
        )
        options["auto_decompress"] = False  # aiohttp takes a cut gzip stream for a whole one.
        if is_redirect:
            options.pop("params", None)  # The server has written the whole query.
        session = await system.set_session()
        request = session.get(
            address, timeout=aiohttp.ClientTimeout(), allow_redirects=False, **options
        )
        return await asyncio.wait_for(request, self._timeout)

    def _check_access(self, response: Any) -> None:
        """Explain a refusal that may be due to withheld credentials. Some servers refuse by 404."""
        url = str(response.url)
        if response.status not in (401, 403, 404) or not withheld_options(url, self._options):
            return
        if response.status == 404:
            raise Failure(Observation.MISSING_FILE, "No such file. ", how_to_name(url))
        refused = f"The store refused it (HTTP {response.status}). "
        raise Failure(Observation.STORAGE_ERROR, refused, how_to_name(url))

    async def _receive(
        self, response: Any, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
        self._check_access(response)
        _check_status(response.status, response.headers)
        tag = response.headers.get("ETag", "")
        version = "" if tag.startswith("W/") else tag  # A weak tag may outlive a change.
        if response.status == 416:  # No first byte.
            return Reply(0, version)
        if response.status == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if not span or int(span[1]) != start:
                raise refusal("it sent another range")
            wanted = min(length, int(span[2]) - start)
            if await self._copy(response, sink, wanted) < wanted:
                raise TransientError("the answer was cut short")
            return Reply(int(span[2]), version)
        if _is_compressed(response):
            if not response.headers["Content-Encoding"].lower().endswith("gzip"):
                raise refusal("it insists on a Content-Encoding other than gzip")
            with tempfile.SpooledTemporaryFile(PIECE_BYTES) as packed:
                await self._copy(response, packed.write, MAX_WHOLE_BYTES + 1)
                return Reply(await _unpack(packed, sink), version, whole=True)
        size = response.content_length
        if known is None and size is not None and size > max(length, PIECE_BYTES):
            await self._copy(response, sink, length)  # A first look must not fetch a whole slide.
            return Reply(size, version)
        received = await self._copy(response, sink, size or MAX_WHOLE_BYTES + 1)
        if size is None and received > MAX_WHOLE_BYTES:
            raise Failure(Observation.OVER_LIMIT, _ENDLESS)
        return Reply(received, version, whole=True)

    async def _copy(self, response: Any, sink: Sink, most: int) -> int:
        received = paced = 0
        async with asyncio.timeout(self._timeout) as deadline:
            while received < most and (chunk := await response.content.read(most - received)):
                sink(chunk)
                received += len(chunk)
                if received - paced >= _PACE_BYTES:
                    paced = received
                    deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
        return received


def _redirected(address: Any, location: str) -> Any:
    """Return the next address as the server sent it, so that a signed URL stays valid."""
    from yarl import URL

    # A careless server redirects to a name with spaces or accents, which no request may hold.
    quoted = quote(location, safe=string.punctuation, errors="surrogateescape")
    target = address.join(URL(quoted, encoded=True))
    if target.scheme not in ("http", "https"):
        raise refusal("it redirects to no web address")
    if target.origin() == address.origin() and address.user and not target.user:
        return target.with_user(address.user).with_password(address.password)
    return target


def _is_compressed(response: Any) -> bool:
    return response.headers.get("Content-Encoding", "").lower() in _COMPRESSIONS


async def _unpack(packed: IO[bytes], sink: Sink) -> int:
    packed.seek(0)
    try:
        with gzip.open(packed) as plain:
            while piece := plain.read(PIECE_BYTES):
                sink(piece)
                if plain.tell() > MAX_WHOLE_BYTES:
                    raise Failure(Observation.OVER_LIMIT, _ENDLESS)
                await asyncio.sleep(0)  # The other reads have time limits to keep.
            return plain.tell()
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise TransientError("its gzip encoding is cut or damaged") from None


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    """Read Retry-After, which holds seconds or a date by the server's own clock."""
    asked = headers.get("Retry-After", "")
    try:
        then = parsedate_tz(asked)
        if not then:
            return max(0, float(asked))
        now = parsedate_tz(headers.get("Date", ""))
        return mktime_tz(then) - (mktime_tz(now) if now else time.time())
    except (ValueError, OverflowError):
        return 0


def _check_status(status: int, headers: Mapping[str, str]) -> None:
    if status in (404, 410):
        raise Failure(Observation.MISSING_FILE, MISSING)
    if status in (408, 429) or status >= 500:
        raise TransientError(
            f"HTTP {status}", throttled=status == 429, wait=_seconds_to_wait(headers)
        )
    if status not in (200, 203, 206, 416):
        raise refusal(f"HTTP {status}")
