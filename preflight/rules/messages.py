"""Join several messages about one file into one."""

from collections.abc import Iterable

from preflight.message import Message, Text, joined


def combined(texts: Iterable[Text]) -> Message:
    """Join messages about one file: first all that was seen, then each different remedy."""
    messages = list(dict.fromkeys(map(Message.of, texts)))
    if len(messages) == 1:
        return messages[0]
    seen = dict.fromkeys(Message(*message.parts) for message in messages)
    remedies = dict.fromkeys(Message(*message.remedy) for message in messages if message.remedy)
    return Message(joined(" ", seen), remedy=joined(" ", remedies))
