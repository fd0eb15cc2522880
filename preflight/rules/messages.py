"""Pieces of messages that several rules share."""

from collections.abc import Iterable, Sequence

from preflight.message import FilePath, Message, Piece, Text, joined
from preflight.model.wording import shorten

_MOST_PATHS = 5


def combined(texts: Iterable[Text]) -> Message:
    """Join messages about one file: first all that was seen, then each different remedy."""
    messages = list(dict.fromkeys(map(Message.of, texts)))
    if len(messages) == 1:
        return messages[0]
    seen = dict.fromkeys(Message(*message.parts) for message in messages)
    remedies = dict.fromkeys(Message(*message.remedy) for message in messages if message.remedy)
    return Message(joined(" ", seen), remedy=joined(" ", remedies))


def quoted_paths(paths: Sequence[str]) -> Message:
    """List the first few paths in quotes, and count the others."""
    shown: list[Piece] = [
        Message("'", FilePath(shorten(path)), "'") for path in paths[:_MOST_PATHS]
    ]
    more = f" and {len(paths) - _MOST_PATHS:,} more" if len(paths) > _MOST_PATHS else ""
    return Message(joined(", ", shown), more)
