"""What a store is: one file that holds many items."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import NamedTuple

from preflight.items.source import Source
from preflight.model.observations import Failure, Observation

HEAD_BYTES = 512


class Container(ABC):
    """Its members share the stamp of its source. Opening one that is broken raises Failure."""

    def __init__(self, source: Source) -> None:
        self.source = source

    @staticmethod
    @abstractmethod
    def recognises(head: bytes, suffix: str) -> bool:
        """From the first HEAD_BYTES or, where damage may have taken those, from the suffix."""

    @abstractmethod
    def members(self) -> Collection[str]:
        """Their names, in the order in which they are read fastest."""

    @abstractmethod
    def open(self, member: str, memory_limit: int, on_progress: Callable[[], None]) -> Source:
        """The member's bytes, once whatever checksum the store has for them holds."""


class Member(NamedTuple):
    container: Container
    name: str


def damaged(seen: str) -> Failure:
    return Failure(Observation.DAMAGED_STORE, f"{seen}. Copy or download it again.")
