"""What listing a store shows to be wrong, before any picture is read."""

from typing import NamedTuple

COUNT_MISMATCH = "count-mismatch"
UNREAD_DATA = "unread-data"
UNREAD_LABELS = "unread-labels"


class StoreFault(NamedTuple):
    rule: str
    path: str  # STORE::ITEM, or the bare STORE.
    message: str
    row: int = -1  # Without one, it rejects nothing.
    counts: tuple[int, int] | None = None  # Of the rows and of their partners, where they differ.
