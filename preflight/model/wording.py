"""Users' values inside messages."""

from collections.abc import Sequence

_LONGEST, _MOST = 60, 5


def quoted(values: Sequence[str]) -> str:
    """A short list, however many and however long the values are."""
    shown = [f"'{v[:_LONGEST]}...'" if len(v) > _LONGEST else f"'{v}'" for v in values[:_MOST]]
    return ", ".join(shown) + (f" and {len(values) - _MOST:,} more" if len(values) > _MOST else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
