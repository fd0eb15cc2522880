"""What the pool needs of its workers, wherever they run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from preflight.storage.storage import Storage
    from preflight.workers.protocol import Answer, Batch, Setup
    from preflight.workers.supervisor import OnProgress


class Runner(Protocol):
    """One worker, which does one batch at a time."""

    @property
    def has_more_memory_alone(self) -> bool: ...

    def run(self, batch: Batch, on_progress: OnProgress) -> Answer: ...


class Backend(Protocol):
    """The place where workers run: this machine or a cluster."""

    storage: Storage  # Sees the files as the workers do.
    is_local: bool
    available_bytes: int  # On this machine, before any worker took its part.

    def runners(self, setup: Setup, paths: Sequence[str] | None) -> list[Runner]:
        """Return no more runners than there are paths. None means that the items are unknown."""

    def __enter__(self) -> Backend: ...

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """End every worker."""


def memory_share(available_bytes: int) -> int:
    """Return how much of the available memory all the workers together may use."""
    return available_bytes * 3 // 4
