"""The vote by which a column, a folder or a role is judged as a whole."""

from collections.abc import Iterable, Sequence
from typing import SupportsFloat, TypeVar

_Item = TypeVar("_Item")

SNIFFED_FILES = 24  # So many files are read to tell what all the files of their kind hold.
SNIFFED_ROWS = 200  # The same for the cells of a column.


def over_half(part: SupportsFloat, total: SupportsFloat) -> bool:
    """The part is more than half of the total. A tie is not enough, and neither is 0 of 0."""
    return 2 * float(part) > float(total)


def at_least_half(part: SupportsFloat, total: SupportsFloat) -> bool:
    """The part is half of the total or more. A tie is enough, and so is 0 of 0."""
    return 2 * float(part) >= float(total)


def under_half(part: SupportsFloat, total: SupportsFloat) -> bool:
    """The part is less than half of the total."""
    return not at_least_half(part, total)


def most_rare(total: int) -> int:
    """The largest part that is still an exception: one in ten, and one of any few."""
    return max(total // 10, 1)


def mostly(flags: Iterable[bool]) -> bool:
    """Over half of the flags are true."""
    votes = list(flags)
    return over_half(sum(votes), len(votes))


def spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """At most this many of the items, evenly spaced, to vote for all of them."""
    return list(items[:: len(items) // most + 1])
