"""The facts of earlier runs, by file and request."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from preflight.message import Message, Text
from preflight.model.facts import RECORD
from preflight.model.measures import MEASURES
from preflight.model.observations import Observation
from preflight.storage.locations import join_all
from preflight.workers.cache_file import LIMIT_BYTES, CacheFile, Stored, location_key
from preflight.workers.protocol import Answer, Extras, Setup

Keys = Sequence[bytes]  # For each file of a batch. Empty where its facts are not to be cached.

# What most entries hold but for the stamp. It has a fixed width, so a batch's is cut in one step.
ROW = np.dtype([("record", RECORD), ("measures", MEASURES)])
_LENGTHS = struct.Struct(f"<{len(Extras._fields)}I")


class CacheEntry(NamedTuple):
    row: bytes  # One ROW.
    stamp: bytes
    extras: Extras | None
    is_recent: bool


class Cache:
    """An entry counts only once a worker has confirmed its stamp. It is safe for threads."""

    def __init__(self, folder: Path | None, setup: Setup, limit: int = LIMIT_BYTES) -> None:
        self._root = setup.root
        # A stated memory limit is part of the key, so that it holds for a cached file too.
        self._prefixes = [
            xxhash.xxh3_64_digest(repr((request, setup.memory_limit)).encode())
            if request.cacheable
            else b""
            for request in setup.requests
        ]
        self._file = CacheFile(folder if any(self._prefixes) else None, limit)

    def keys(self, paths: Sequence[str], requests: Sequence[int]) -> Keys:
        if not self._file.is_open:
            return [b""] * len(paths)
        prefixes = map(self._prefixes.__getitem__, requests)
        locations = zip(prefixes, join_all(self._root, paths), strict=True)
        return [prefix and prefix + location_key(location) for prefix, location in locations]

    def look_up(self, keys: Keys) -> dict[int, CacheEntry]:
        """Return the entries for these keys, by position."""
        found = self._file.read(list(filter(None, keys)))
        if not found:
            return {}
        return {position: _unpack(found[key]) for position, key in enumerate(keys) if key in found}

    def save(self, keys: Keys, answer: Answer, known: dict[int, CacheEntry]) -> None:
        """Store what is new in the answer to a batch. known is what look_up gave for it."""
        if not any(keys):
            return
        keys = keys[answer.first : answer.stop]
        unchanged, contents = set(answer.unchanged), {}
        files = zip(keys, _rows(answer), answer.stamps, strict=True)
        for index, (key, row, stamp) in enumerate(files):
            if index in unchanged:
                entry = known[answer.first + index]
                if entry.stamp != stamp or not entry.is_recent:
                    contents[key] = _pack(entry.row, stamp, entry.extras)
            elif key and stamp:
                contents[key] = _pack(row, stamp, answer.extras.get(index))
        self._file.write(contents)

    def add_previews(self, keys: Keys, records: NDArray[Any], previews: Sequence[bytes]) -> None:
        """Add a preview to each entry, unless another run has seen a later state of its file."""
        contents = {}
        for position, entry in self.look_up(keys).items():
            if entry.row.startswith(records[position].tobytes()):
                extras = (entry.extras or Extras())._replace(preview=previews[position])
                contents[keys[position]] = _pack(entry.row, entry.stamp, extras)
        self._file.write(contents)

    def close(self) -> None:
        self._file.close()


def _rows(answer: Answer) -> list[bytes]:
    tables = answer.records, answer.measures
    cells = np.hstack([table.view(np.uint8).reshape(-1, table.itemsize) for table in tables])
    rows: list[bytes] = cells.view(f"V{ROW.itemsize}").ravel().tolist()
    return rows


def _pack(row: bytes, stamp: bytes, extras: Extras | None) -> bytes:
    content = row + len(stamp).to_bytes() + stamp
    if extras is None:
        return content
    parts = (_pack_observed(extras.observed), *extras[1:])
    return b"".join([content, _LENGTHS.pack(*map(len, parts)), *parts])


def _unpack(stored: Stored) -> CacheEntry:
    content, stamp_start = stored.content, ROW.itemsize + 1
    stamp_end = stamp_start + content[ROW.itemsize]
    extras = None
    if len(content) > stamp_end:
        lengths = _LENGTHS.unpack_from(content, stamp_end)
        edges = accumulate(lengths, initial=stamp_end + _LENGTHS.size)
        observed, *rest = [content[start:end] for start, end in pairwise(edges)]
        extras = Extras(_unpack_observed(observed), *rest)
    row, stamp = content[: ROW.itemsize], content[stamp_start:stamp_end]
    return CacheEntry(row, stamp, extras, stored.is_recent)


def _pack_observed(observed: Sequence[tuple[Observation, Text]]) -> bytes:
    return json.dumps([(name, Message.of(text).pack()) for name, text in observed]).encode()


@lru_cache(maxsize=1024)  # Many files share one message.
def _unpack_observed(packed: bytes) -> tuple[tuple[Observation, Message], ...]:
    return tuple((Observation(name), Message.unpack(text)) for name, text in json.loads(packed))
