"""One request to a web server or to another store of fsspec."""

from __future__ import annotations

import asyncio
import errno
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from preflight.errors import PreflightError, install_hint
from preflight.items.local import MISSING
from preflight.items.locations import is_web
from preflight.model.observations import Failure, Observation

PIECE_BYTES = 1 << 20
# A server must deliver this much within each timeout, so that a trickle cannot hold the run.
_PACE_BYTES = 16 << 10
_LONGEST_UNANNOUNCED_BYTES = 2_000_000_000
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
    if is_web(url):
        options = {key: value for key, value in options.items() if key in _WEB_OPTIONS}
    elif protocol in ("s3", "s3a"):  # botocore's own retries would multiply with ours.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 32}
        options = {**options, "config_kwargs": config | dict(options.get("config_kwargs", {}))}
    try:
        import fsspec

        if is_web(url):
            return fsspec.filesystem("http", **options)
        return fsspec.core.url_to_fs(url, **{"use_listings_cache": False, **options})[0]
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
        from yarl import URL

        options = dict(self._system.kwargs)
        options["headers"] = dict(options.get("headers") or {}) | {
            "Range": f"bytes={start}-{start + length - 1}",
            "Accept-Encoding": "identity",
        }
        try:
            session = await self._system.set_session()
            # Quoting an already valid URL again would break its signature.
            address = URL(url, encoded=url.isascii() and " " not in url)
            request = session.get(address, timeout=aiohttp.ClientTimeout(), **options)
            async with await asyncio.wait_for(request, self._timeout) as response:
                return await self._receive(response, start, length, sink, known)
        except (aiohttp.ClientPayloadError, asyncio.IncompleteReadError):
            raise Transient("the answer was cut short") from None
        except TimeoutError:
            raise
        except (aiohttp.ClientConnectionError, OSError):
            raise Transient("the connection failed") from None
        except (aiohttp.ClientError, ValueError, TypeError) as error:
            raise refusal(type(error).__name__) from None

    async def _receive(
        self, response: Any, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
        _check_status(response.status, response.headers.get("Retry-After", ""))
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
        size = None if "Content-Encoding" in response.headers else response.content_length
        if known is None and size is not None and size > max(length, PIECE_BYTES):
            await self._copy(response, sink, length)  # A first look must not fetch a whole slide.
            return Reply(size, version)
        received = await self._copy(response, sink, size or _LONGEST_UNANNOUNCED_BYTES)
        if size is None and received >= _LONGEST_UNANNOUNCED_BYTES:
            raise Failure(
                Observation.OVER_LIMIT, "The server sent 2 GB and no end. Correct the URL."
            )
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


def _check_status(status: int, retry_after: str) -> None:
    if status in (404, 410):
        raise Failure(Observation.MISSING_FILE, MISSING)
    if status in (408, 429) or status >= 500:
        wait = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
        raise Transient(f"HTTP {status}", throttled=status == 429, wait=wait)
    if status not in (200, 203, 206, 416):
        raise refusal(f"HTTP {status}")


class Bucket:
    """S3, and whatever else fsspec knows."""

    def __init__(self, system: Any, timeout: float) -> None:
        self._system = system
        self._timeout = timeout

    async def call(self, method: str, url: str, **keywords: Any) -> Any:
        system, path = self._system, self._system._strip_protocol(url)
        if system.async_impl:
            pending = getattr(system, f"_{method}")(path, **keywords)
        else:
            pending = asyncio.to_thread(getattr(system, method), path, **keywords)
        try:
            return await asyncio.wait_for(pending, self._timeout)
        except (FileNotFoundError, NotADirectoryError):
            raise Failure(Observation.MISSING_FILE, MISSING) from None
        except TimeoutError:
            raise
        except Exception as error:  # Each store's library has its own.
            name = type(error).__name__
            if isinstance(error, PermissionError | TypeError | ValueError) or "Credential" in name:
                raise refusal(name) from None
            throttled = getattr(error, "errno", None) == errno.EBUSY
            raise Transient("throttled" if throttled else name, throttled) from None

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
        for piece in pieces:
            sink(piece)
        return known
