"""The catalogues of earlier runs, so that an unchanged shard is not read at all."""

import json
import threading
import zlib
from pathlib import Path
from typing import Any

from preflight.message import Message
from preflight.storage.catalogue import Access, Catalogue, Field, RecordFault
from preflight.storage.container import Container
from preflight.workers.cache_file import CacheFile, location_key
from preflight.workers.protocol import Request

_PREFIX = b"catalogue "
_MANY_ARRAYS = 1000
_MESSAGE_KEY = "\0message"  # No field of a store has such a name.


class CatalogueCache:
    """Keeps each catalogue in the cache, after the stamp of its store.

    It is safe for threads, and opens nothing until a store is listed.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._cache: CacheFile | None = None
        self._lock = threading.Lock()

    def catalogue(self, store: str, container: Container) -> Catalogue:
        # This imports the decoders, which a run on a plain table can do without.
        from preflight.workers.stamps import Stamper

        stamp, settled = Stamper(Request(), bool(self._folder)).stamp(container.source)
        if not (stamp and settled):
            return container.catalogue()
        with self._lock:
            if self._cache is None:
                self._cache = CacheFile(self._folder)
            cache = self._cache
        key = _PREFIX + location_key(store)
        stored = cache.read([key]).get(key)
        if stored and stored.content.startswith(stamp):
            if not stored.is_recent:
                cache.write({key: stored.content})
            return _unpack(stored.content.removeprefix(stamp))
        catalogue = container.catalogue()
        # Any other store has a directory, which is read as quickly as the cache.
        if catalogue.is_shard or len(catalogue.fields) > _MANY_ARRAYS:
            cache.write({key: stamp + _pack(catalogue)})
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
