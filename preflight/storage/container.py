"""What a store is: one file that holds many items."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from preflight.errors import install_hint
from preflight.message import Foreign, Option
from preflight.model.observations import Failure, Observation
from preflight.model.wording import shorten
from preflight.storage.catalogue import Access, Catalogue
from preflight.storage.local import LocalSource
from preflight.storage.locations import INSIDE
from preflight.storage.source import Source

_CHEAP_TO_PASS = 256 << 20  # So many bytes are still in the system's cache for a second reader.


class Container(ABC):
    """A store that is open. Opening a broken one raises Failure.

    Opening must be cheap, since a worker does it even where the cache has every fact.
    """

    def __init__(self, source: Source) -> None:
        self.source = source

    @staticmethod
    @abstractmethod
    def recognises(source: Source) -> bool:
        """Tell the format from the first bytes or, in case those are damaged, the extension."""

    @abstractmethod
    def catalogue(self) -> Catalogue:
        """List the store, once before the scan, without reading the pictures if possible."""

    @abstractmethod
    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        """Return the member's bytes, after verifying any checksum that the store has for them."""

    def files_of(self, member: str) -> Iterator[Source]:
        """Yield the files that the member depends on. While they are unchanged, so is it."""
        yield self.source

    def _name_of(self, member: str) -> str:
        return self.source.name + INSIDE + member

    def _access_after(self, passed_bytes: int) -> Access:
        """Choose the access for a store in which a jump means reading up to so many bytes."""
        is_cheap = isinstance(self.source, LocalSource) and passed_bytes <= _CHEAP_TO_PASS
        return Access.STRETCHES if is_cheap else Access.IN_ORDER


class Member(NamedTuple):
    container: Container
    name: str


class EmptyStore(Failure):
    """A file without bytes, where a store was expected."""


def suffix(source: Source) -> str:
    return os.path.splitext(source.name)[1].lower()


def damaged(seen: str) -> Failure:
    return Failure(Observation.DAMAGED_STORE, f"{seen}.", remedy="Copy or download it again.")


def absent(seen: str) -> Failure:
    return Failure(Observation.MISSING_FILE, f"{seen}.", remedy="Restore it, or correct the path.")


def needs(what: str, extra: str, package: str) -> Failure:
    return Failure(
        Observation.MISSING_CODEC,
        f"Reading {what} needs {package}.",
        remedy=install_hint(extra, package),
    )


def no_codec(library: str, error: object, remedy: str) -> Failure:
    said = Foreign(shorten(str(error)))
    return Failure(
        Observation.MISSING_CODEC, f"{library} cannot read it (", said, ").", remedy=remedy
    )


def require_room(size: int, memory_limit: int) -> None:
    """Refuse a member that does not fit in memory, where decoders need it whole to seek."""
    if size > memory_limit:
        raise Failure(
            Observation.OVER_LIMIT,
            f"It inflates to {size / 1e6:,.0f} MB, more than may be held in memory.",
            remedy=["Unpack the store, or raise ", Option("memory_limit"), "."],
        )
