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
from preflight.workers.cache import Cache, Entry
from preflight.workers.protocol import Request, Setup

_SETUP = Setup("", (Request(),), timeout=0, memory_limit=None, caching=True)
_MANY_ARRAYS = 1000
_MESSAGE_KEY = "\0message"  # No field of a store has such a name.


class _Entries(Cache):
    """A catalogue lies among the facts, as those of the store's top."""

    def get(self, store: str) -> Entry | None:
        return self.look_up([inside(store)], [0]).get(0)

    def put(self, store: str, entry: Entry) -> None:
        self._write([inside(store)], [0], [(0, entry)])


class CatalogueCache:
    """Safe for threads. It opens nothing until a store is listed."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._entries: _Entries | None = None
        self._lock = threading.Lock()

    def catalogue(self, store: str, container: Container) -> Catalogue:
        from preflight.workers.stamps import Stamper  # With the decoders, which a table spares.

        stamp, settled = Stamper(Request(), bool(self._folder)).stamp(container.source)
        if not (stamp and settled):
            return container.catalogue()
        with self._lock:
            entries = self._entries = self._entries or _Entries(self._folder, _SETUP)
        if (entry := entries.get(store)) and entry.stamp == stamp:
            if not entry.is_recent:
                entries.put(store, entry)
            return _unpack(entry.record)
        catalogue = container.catalogue()
        # Any other has a directory, and is listed as quickly.
        if catalogue.is_shard or len(catalogue.fields) > _MANY_ARRAYS:
            entries.put(store, Entry(stamp, _pack(catalogue), b"", None))
        return catalogue

    def close(self) -> None:
        self._folder = None
        if self._entries:
            self._entries.close()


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
    """The stamp covers preflight's own source, so the names are today's."""
    plain = json.loads(zlib.decompress(packed), object_hook=_from_json)
    for name, field in plain["fields"].items():
        plain["fields"][name] = Field(**field | {"heads": list(map(bytes.fromhex, field["heads"]))})
    plain["access"] = Access[plain["access"]]
    plain["faults"] = [RecordFault(*fault) for fault in plain["faults"]]
    return Catalogue(**plain)
