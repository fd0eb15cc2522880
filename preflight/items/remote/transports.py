"""One request to a web server or to another store of fsspec."""

from __future__ import annotations

import asyncio
import errno
import gzip
import re
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import IO, Any, NamedTuple

from preflight.errors import PreflightError, install_hint
from preflight.items.local import MISSING
from preflight.items.locations import is_web
from preflight.items.remote.web_session import open_session
from preflight.model.observations import Failure, Observation

PIECE_BYTES = 1 << 20
# A server must deliver this much within each timeout, so that a trickle cannot hold the run.
_PACE_BYTES = 16 << 10
_LONGEST_UNANNOUNCED_BYTES = 2_000_000_000
_ENDLESS = "The server sent 2 GB and no end. Correct the URL."
# Options meant for a bucket must not reach the web server that holds the manifest.
_WEB_OPTIONS = (
    "headers",
    "client_kwargs",
    "get_client",
    "auth",
    "ssl",
    "proxy",
    "cookies",
    "params",
)
_COMPRESSIONS = ("gzip", "x-gzip", "deflate", "br", "zstd")
# Their libraries share one socket or file among all calls.
_ONE_CALL_AT_A_TIME = {"sftp", "ssh", "smb", "tar", "libarchive"}
_VERSION_MARKS = ("ETag", "etag", "VersionId", "generation", "md5Hash", "sha", "blob_id")

Sink = Callable[[bytes], object]


class Transient(Exception):
    """Worth another try. Its text never holds a URL or a library's message: they carry secrets."""

    def __init__(self, what: str, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(what)
        self.throttled = throttled
        self.wait = wait


class Reply(NamedTuple):
    size: int
    version: str  # Empty unless the store gives a mark that changes with the content.
    whole: bool = False  # The server ignored the range, and the sink got the whole file.


def refusal(what: str) -> Failure:
    return Failure(Observation.STORAGE_ERROR, f"The store refused it ({what}). Check your access.")


def filesystem(url: str, options: Mapping[str, Any]) -> Any:
    protocol = url.partition("://")[0].lower()
    if "ftp" in protocol.split("::"):  # fsspec reports any error of FTP as "not found".
        raise PreflightError(
            "ftp:// is not supported. Download the files, or serve them over HTTP."
        )
    try:
        import fsspec

        if is_web(url):
            options = {key: value for key, value in options.items() if key in _WEB_OPTIONS}
            return fsspec.filesystem("http", **{"get_client": open_session, **options})
        options = {"use_listings_cache": False, **options}
        if protocol not in ("s3", "s3a"):
            return fsspec.core.url_to_fs(url, **options)[0]
        # The retries of botocore and of s3fs would each multiply with ours.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 32}
        options["config_kwargs"] = config | dict(options.get("config_kwargs", {}))
        system = fsspec.core.url_to_fs(url, **options)[0]
        system.retries = 1
        return system
    except ImportError as error:
        hint = install_hint("remote", "fsspec aiohttp s3fs")
        raise PreflightError(f"{protocol}:// needs a library: {error}. {hint}") from None
    except Exception as error:  # Each store's library has its own.
        raise PreflightError(
            f"Cannot use {protocol}:// ({type(error).__name__}). "
            "Check the URL and --storage-option."
        ) from None


class Web:
    """Uses fsspec's session, but not its calls: they report 403, 429 and 503 as "not found"."""

    def __init__(self, system: Any, timeout: float) -> None:
        self._system = system
        self._timeout = timeout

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
            raise Transient("the answer was cut short") from None
        except TimeoutError:
            raise
        except aiohttp.ClientProxyConnectionError:
            raise Transient("the proxy cannot be reached") from None
        except (aiohttp.ClientConnectionError, OSError):
            raise Transient("the connection failed") from None
        except (aiohttp.ClientError, ValueError, TypeError) as error:
            raise refusal(type(error).__name__) from None

    async def _ask(self, url: str, headers: dict[str, str]) -> Any:
        import aiohttp
        from yarl import URL

        options = dict(self._system.kwargs)
        options["headers"] = (
            dict(options.get("headers") or {}) | headers | {"Accept-Encoding": "identity"}
        )
        options["auto_decompress"] = False  # aiohttp takes a cut gzip stream for a whole one.
        session = await self._system.set_session()
        # Quoting an already valid URL again would break its signature.
        address = URL(url, encoded=url.isascii() and " " not in url)
        request = session.get(address, timeout=aiohttp.ClientTimeout(), **options)
        return await asyncio.wait_for(request, self._timeout)

    async def _receive(
        self, response: Any, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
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
                raise Transient("the answer was cut short")
            return Reply(int(span[2]), version)
        if _is_compressed(response):
            if not response.headers["Content-Encoding"].lower().endswith("gzip"):
                raise refusal("it insists on a Content-Encoding other than gzip")
            with tempfile.SpooledTemporaryFile(PIECE_BYTES) as packed:
                await self._copy(response, packed.write, _LONGEST_UNANNOUNCED_BYTES)
                return Reply(await _unpack(packed, sink), version, whole=True)
        size = response.content_length
        if known is None and size is not None and size > max(length, PIECE_BYTES):
            await self._copy(response, sink, length)  # A first look must not fetch a whole slide.
            return Reply(size, version)
        received = await self._copy(response, sink, size or _LONGEST_UNANNOUNCED_BYTES)
        if size is None and received >= _LONGEST_UNANNOUNCED_BYTES:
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


def _is_compressed(response: Any) -> bool:
    return response.headers.get("Content-Encoding", "").lower() in _COMPRESSIONS


async def _unpack(packed: IO[bytes], sink: Sink) -> int:
    packed.seek(0)
    try:
        with gzip.open(packed) as plain:
            while piece := plain.read(PIECE_BYTES):
                sink(piece)
                if plain.tell() >= _LONGEST_UNANNOUNCED_BYTES:
                    raise Failure(Observation.OVER_LIMIT, _ENDLESS)
                await asyncio.sleep(0)  # The other reads have time limits to keep.
            return plain.tell()
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise Transient("its gzip encoding is cut or damaged") from None


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    """Retry-After holds seconds, or a date by the server's own clock."""
    asked = headers.get("Retry-After", "")
    try:
        if not (then := parsedate_tz(asked)):
            return max(0, float(asked))
        now = parsedate_tz(headers.get("Date", ""))
        return mktime_tz(then) - (mktime_tz(now) if now else time.time())
    except (ValueError, OverflowError):
        return 0


def _check_status(status: int, headers: Mapping[str, str]) -> None:
    if status in (404, 410):
        raise Failure(Observation.MISSING_FILE, MISSING)
    if status in (408, 429) or status >= 500:
        raise Transient(f"HTTP {status}", throttled=status == 429, wait=_seconds_to_wait(headers))
    if status not in (200, 203, 206, 416):
        raise refusal(f"HTTP {status}")


def _verdict(error: Exception) -> Failure | Transient:
    """Whether an error of a store's library is worth another try."""
    name = type(error).__name__
    if getattr(error, "errno", None) == errno.EBUSY or (status := _status_of(error)) == 429:
        return Transient("throttled", throttled=True)
    if 400 <= status < 500 and status != 408:
        return refusal(f"HTTP {status}")
    if isinstance(error, PermissionError | TypeError | ValueError) or "Credential" in name:
        return refusal(name)
    return Transient(name)


def _status_of(error: Exception) -> int:
    """The HTTP status behind it, or 0."""
    if isinstance(error, OSError) and str(error).startswith("Forbidden"):  # gcsfs
        return 403
    if isinstance(response := getattr(error.__cause__, "response", None), dict):  # s3fs
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
    codes = (getattr(error, name, None) for name in ("status_code", "status", "code"))
    return next((code for code in codes if isinstance(code, int)), 0)


class Bucket:
    """S3, and whatever else fsspec knows."""

    def __init__(self, system: Any, timeout: float) -> None:
        self._system = system
        self._timeout = timeout
        protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
        is_serial = not system.async_impl and not _ONE_CALL_AT_A_TIME.isdisjoint(protocols)
        # The thread keeps out even a call that has timed out. Waiting for a turn is not timed.
        self._threads = ThreadPoolExecutor(1) if is_serial else None
        self._turn = asyncio.Lock() if is_serial else nullcontext()

    async def call(self, method: str, url: str, **keywords: Any) -> Any:
        system, path = self._system, self._system._strip_protocol(url)
        try:
            async with self._turn, asyncio.timeout(self._timeout):
                if system.async_impl:
                    return await getattr(system, f"_{method}")(path, **keywords)
                work = partial(getattr(system, method), path, **keywords)
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except (FileNotFoundError, NotADirectoryError):
            raise Failure(Observation.MISSING_FILE, MISSING) from None
        except TimeoutError:
            raise
        except Exception as error:  # Each store's library has its own.
            raise _verdict(error) from None

    async def get(
        self, url: str, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
        if known is None:
            info = await self.call("info", url)
            if info["type"] == "directory":
                raise Failure(
                    Observation.UNREADABLE_FILE, "This is a folder, not a file. Correct the path."
                )
            marks = (str(info[key]) for key in _VERSION_MARKS if info.get(key))
            known = Reply(int(info["size"]), " ".join(marks))
        end = min(start + length, known.size)
        # In pieces, so that the timeout is on progress and not on a whole block.
        spans = [(at, min(at + PIECE_BYTES, end)) for at in range(start, end, PIECE_BYTES)]
        pieces = await asyncio.gather(
            *(self.call("cat_file", url, start=a, end=b) for a, b in spans)
        )
        if sum(map(len, pieces)) < end - start:
            raise Transient("the answer was cut short")
        if sum(map(len, pieces)) > end - start:  # Unpacked on the way, so its size is unknown.
            raise refusal("it sent another range")
        for piece in pieces:
            sink(piece)
        return known
