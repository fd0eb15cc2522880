"""Stamps: short values that change whenever cached facts may no longer hold."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import xxhash

from preflight.decode.examine import companions
from preflight.decode.loaders.named import distributions
from preflight.storage.local import LocalSource, is_readable
from preflight.storage.series import Series
from preflight.storage.source import Source
from preflight.workers.versions import DECODERS, installed_versions, source_digest

if TYPE_CHECKING:
    from preflight.workers.protocol import Request

# The coarsest file systems keep times to two seconds.
_CLOCK_TICK_NS = 2_100_000_000


class Stamper:
    """An empty stamp means that the facts are not to be cached."""

    def __init__(self, request: Request, caching: bool) -> None:
        self._context = b""
        if caching and request.cacheable:
            names = [name for spec in request.loaders for name in distributions(spec.name)]
            versions = installed_versions([*DECODERS, *names])
            # These set OpenCV's limits, and switch some of its codecs on.
            limits = sorted(each for each in os.environ.items() if each[0].startswith("OPENCV_IO_"))
            context = (source_digest(), sys.version, versions, limits)
            self._context = xxhash.xxh3_128_digest(ascii(context).encode())

    def stamp_all(self, sources: Iterable[Source]) -> tuple[bytes, bool]:
        """One stamp for an item that depends on all of these."""
        stamps = list(map(self.stamp, sources)) if self._context else []
        if not stamps or not all(stamp for stamp, _ in stamps):
            return b"", False
        joined = b"".join(stamp for stamp, _ in stamps)
        return xxhash.xxh3_128_digest(joined), all(settled for _, settled in stamps)

    def stamp(self, source: Source) -> tuple[bytes, bool]:
        """The stamp, and whether it is settled: any later write must change it.

        A second write within one tick of the clock leaves the times as they are, and on Windows
        ctime means creation. The content's digest has to back such a stamp.
        """
        if not self._context:
            return b"", False
        if isinstance(source, Series):
            return self.stamp_all(source.sources())
        if not isinstance(source, LocalSource):
            version = ascii(source.version).encode()
            return xxhash.xxh3_128_digest(self._context + version) if source.version else b"", True
        if not source.is_readable():
            return b"", False
        marks, settled = _mark(source.status), _is_settled(source.status, source.seen_at)
        for companion in companions(source.name):
            try:
                other = os.stat(companion)
            except OSError:
                return b"", False
            # The digest does not cover companions.
            if not _is_settled(other, source.seen_at) or not is_readable(companion):
                return b"", False
            marks += os.fsencode(companion) + _mark(other)
        return xxhash.xxh3_128_digest(self._context + marks), settled


def _mark(status: os.stat_result) -> bytes:
    return b"%d %d %d %d" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def _is_settled(status: os.stat_result, seen_at: int) -> bool:
    changed = max(status.st_mtime_ns, status.st_ctime_ns)
    return os.name != "nt" and seen_at - changed > _CLOCK_TICK_NS
