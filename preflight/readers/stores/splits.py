"""What a shard's name says of its split."""

import re

from preflight.model.vocabulary import SPLIT_WORDS, split_in_path, words
from preflight.readers.stores.shards import Shard
from preflight.storage.catalogue import Field


def split_of(shard: Shard) -> str:
    parts = re.findall(r"[a-z]+", shard.name.lower())
    kind = split_in_path(shard.name)
    # As for a folder, `validation` keeps its own spelling.
    return next((each for each in parts[::-1] if SPLIT_WORDS.get(each) == kind), kind)


def withheld_labels(shards: list[Shard], names: list[str], named: str | None) -> list[set[str]]:
    """Per shard. A test set gives -1 for the labels that it keeps secret, or has none at all."""
    usual = [n for n in names if n == "cls" or words(n) & {"label", "class", "target"}]
    labels = [named] if named else usual
    tests = {
        each.name: each.catalogue.fields for each in shards if split_of(each).startswith("test")
    }
    is_bare = not any(name in fields for fields in tests.values() for name in labels)

    def is_withheld(field: Field | None) -> bool:
        return is_bare or bool(field and field.values and all(n == -1 for n in field.values))

    return [
        {name for name in labels if each.name in tests and is_withheld(tests[each.name].get(name))}
        for each in shards
    ]
