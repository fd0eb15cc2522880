"""The vote by which a column, a folder or a role is judged as a whole."""

from collections.abc import Iterable


def mostly(flags: Iterable[bool]) -> bool:
    """Over half are true. A tie is not enough, and so neither is an empty vote."""
    votes = list(flags)
    return 2 * sum(votes) > len(votes)
