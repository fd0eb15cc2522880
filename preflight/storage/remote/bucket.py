"""One request to S3, or to another store of fsspec."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

from preflight.model.observations import Failure, Observation
from preflight.storage.listing import Listing
from preflight.storage.local import MISSING, not_a_file
from preflight.storage.remote.transports import PIECE_BYTES, Reply, Sink, TransientError, refusal

# Their libraries share one socket or file among all calls.
_ONE_CALL_AT_A_TIME = {"sftp", "ssh", "smb", "tar", "libarchive"}
_LISTING_SECONDS = 600  # Where a whole listing is one call. A million keys take 1000 requests.
_VERSION_MARKS = ("ETag", "etag", "VersionId", "generation", "md5Hash", "sha", "blob_id")


Retrier = Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]


def _classify(error: Exception) -> Failure | TransientError:
    """Turn an error of a store's library into a final failure, or one worth another try."""
    name = type(error).__name__
    status = _status_of(error)
    if getattr(error, "errno", None) == errno.EBUSY or status == 429:
        return TransientError("throttled", throttled=True)
    if 400 <= status < 500 and status != 408:
        return refusal(f"HTTP {status}")
    if isinstance(error, PermissionError | TypeError | ValueError) or "Credential" in name:
        return refusal(name)
    return TransientError(name)


def _status_of(error: Exception) -> int:
    """Find the HTTP status behind an error, or return 0."""
    if isinstance(error, OSError) and str(error).startswith("Forbidden"):  # gcsfs
        return 403
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):  # s3fs
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
    codes = (getattr(error, name, None) for name in ("status_code", "status", "code"))
    return next((code for code in codes if isinstance(code, int)), 0)


class Bucket:
    """Makes requests to S3, or to any other file system of fsspec."""

    def __init__(self, system: Any, timeout: float) -> None:
        self._system = system
        self._timeout = timeout
        protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
        self._is_s3 = "s3" in protocols
        is_serial = not system.async_impl and not _ONE_CALL_AT_A_TIME.isdisjoint(protocols)
        # The thread keeps out even a call that has timed out. Waiting for a turn is not timed.
        self._threads = ThreadPoolExecutor(1) if is_serial else None
        self._turn = asyncio.Lock() if is_serial else nullcontext()

    async def _call(self, method: str, url: str, **keywords: Any) -> Any:
        return await self._run(self._timeout, method, self._system._strip_protocol(url), **keywords)

    async def _run(self, seconds: float, method: str, subject: str, **keywords: Any) -> Any:
        system = self._system
        try:
            async with self._turn, asyncio.timeout(seconds):
                if system.async_impl:
                    return await getattr(system, f"_{method}")(subject, **keywords)
                work = partial(getattr(system, method), subject, **keywords)
                return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except (FileNotFoundError, NotADirectoryError):
            raise Failure(Observation.MISSING_FILE, MISSING) from None
        except TimeoutError:
            raise
        except Exception as error:  # Each store's library has its own.
            raise _classify(error) from None

    async def list_folder(self, url: str, with_retries: Retrier) -> Listing | None:
        """List a folder. None if the URL is not a folder."""
        folder = self._system._strip_protocol(url)
        if self._is_s3:
            entries = await self._list_pages(folder, with_retries)
        else:
            found = await with_retries(
                partial(self._run, _LISTING_SECONDS, "ls", folder, detail=True)
            )
            entries = [(entry["name"], entry["type"] == "directory") for entry in found]
        files: set[str] = set()
        folders: set[str] = set()
        for path, is_folder in entries:
            if path.strip("/") != folder.strip("/"):
                (folders if is_folder else files).add(path.rstrip("/").rpartition("/")[2])
        # An empty folder is at most a key that ends in a slash, as S3's console makes them.
        if not (files or folders or any(path.endswith("/") for path, _ in entries)):
            info = {} if self._is_s3 else await with_retries(partial(self._call, "info", url))
            if info.get("type") != "directory":
                return None
        return Listing(sorted(files), sorted(folders))

    async def _list_pages(self, path: str, with_retries: Retrier) -> list[tuple[str, bool]]:
        """List S3 page by page, each with its own time limit and retries."""
        bucket, _, key = path.partition("/")
        query = {"Bucket": bucket, "Prefix": key and f"{key}/", "Delimiter": "/"}
        ask = partial(self._run, self._timeout, "call_s3", "list_objects_v2", **self._system.req_kw)
        entries: list[tuple[str, bool]] = []
        while True:
            page = await with_retries(partial(ask, **query))
            entries += [(f"{bucket}/{e['Prefix']}", True) for e in page.get("CommonPrefixes", ())]
            entries += [(f"{bucket}/{e['Key']}", False) for e in page.get("Contents", ())]
            if not page.get("NextContinuationToken"):
                return entries
            query["ContinuationToken"] = page["NextContinuationToken"]

    async def get(
        self, url: str, start: int, length: int, sink: Sink, known: Reply | None
    ) -> Reply:
        if known is None:
            info = await self._call("info", url)
            if info["type"] == "directory":
                raise not_a_file("a folder")
            marks = (str(info[key]) for key in _VERSION_MARKS if info.get(key))
            known = Reply(int(info["size"]), " ".join(marks))
        end = min(start + length, known.size)
        # In pieces, so that the timeout is on progress and not on a whole block.
        spans = [(at, min(at + PIECE_BYTES, end)) for at in range(start, end, PIECE_BYTES)]
        pieces = await asyncio.gather(
            *(self._call("cat_file", url, start=a, end=b) for a, b in spans)
        )
        if sum(map(len, pieces)) < end - start:
            raise TransientError("the answer was cut short")
        if sum(map(len, pieces)) > end - start:  # Unpacked on the way, so its size is unknown.
            raise refusal("it sent another range")
        for piece in pieces:
            sink(piece)
        return known
