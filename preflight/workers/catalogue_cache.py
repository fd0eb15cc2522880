"""The catalogues of earlier runs, so that an unchanged shard is not read at all."""

import json
import threading
import zlib
from pathlib import Path
from typing import Any

from preflight.message import Message
from preflight.storage.catalogue import Access, Catalogue, Field, RecordFault
from preflight.storage.container import Container
from preflight.storage.locations import inside
from preflight.workers.cache import Cache, CacheEntry
from preflight.workers.protocol import Request, Setup

_SETUP = Setup("", (Request(),), timeout=0, memory_limit=None, caching=True)
_MANY_ARRAYS = 1000
_MESSAGE_KEY = "\0message"  # No field of a store has such a name.


class CatalogueCache:
    """Keeps each catalogue in the cache of facts, as the entry of its store's top.

    It is safe for threads, and opens nothing until a store is listed.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._cache: Cache | None = None
        self._lock = threading.Lock()

    def catalogue(self, store: str, container: Container) -> Catalogue:
        # This imports the decoders, which a run on a plain table can do without.
        from preflight.workers.stamps import Stamper

        stamp, settled = Stamper(Request(), bool(self._folder)).stamp(container.source)
        if not (stamp and settled):
            return container.catalogue()
        with self._lock:
            if self._cache is None:
                self._cache = Cache(self._folder, _SETUP)
            cache = self._cache
        paths, requests = [inside(store)], [0]
        entry = cache.look_up(paths, requests).get(0)
        if entry and entry.stamp == stamp:
            if not entry.is_recent:
                cache.write(paths, requests, [(0, entry)])
            return _unpack(entry.record)
        catalogue = container.catalogue()
        # Any other store has a directory, which is read as quickly as the cache.
        if catalogue.is_shard or len(catalogue.fields) > _MANY_ARRAYS:
            cache.write(paths, requests, [(0, CacheEntry(stamp, _pack(catalogue), b"", None))])
        return catalogue

    def close(self) -> None:
        self._folder = None
        if self._cache:
            self._cache.close()


def _pack(catalogue: Catalogue) -> bytes:
    fields = {
        name: vars(field) | {"heads": [head.hex() for head in field.heads]}
        for name, field in catalogue.fields.items()
    }
    plain = vars(catalogue) | {"fields": fields, "access": catalogue.access.name}
    return zlib.compress(json.dumps(plain, default=_to_json).encode(), 1)


def _to_json(value: object) -> object:
    return {_MESSAGE_KEY: value.pack()} if isinstance(value, Message) else str(value)


def _from_json(plain: dict[str, Any]) -> object:
    return Message.unpack(plain[_MESSAGE_KEY]) if _MESSAGE_KEY in plain else plain


def _unpack(packed: bytes) -> Catalogue:
    """Rebuild a catalogue. The stamp covers preflight's source, so the names cannot be old."""
    plain = json.loads(zlib.decompress(packed), object_hook=_from_json)
    for name, field in plain["fields"].items():
        plain["fields"][name] = Field(**field | {"heads": list(map(bytes.fromhex, field["heads"]))})
    plain["access"] = Access[plain["access"]]
    plain["faults"] = [RecordFault(*fault) for fault in plain["faults"]]
    return Catalogue(**plain)
