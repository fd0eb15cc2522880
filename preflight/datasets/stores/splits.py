"""What a shard's name says of its split."""

import re

from preflight.datasets.names import SPLIT_WORDS, words
from preflight.datasets.stores.shards import Shard


def split_of(shard: Shard) -> str:
    parts = re.findall(r"[a-z]+", shard.name.lower())
    return next((each for each in parts[::-1] if each in SPLIT_WORDS), "")


def is_withheld(shard: Shard, name: str) -> bool:
    """A test set leaves out the labels that it keeps secret, or gives -1 for each."""
    field = shard.catalogue.fields.get(name)
    is_blank = not field or (field.values and all(value == -1 for value in field.values))
    is_label = name == "cls" or not words(name).isdisjoint(("label", "class", "target"))
    return bool(is_blank) and is_label and split_of(shard).startswith("test")
