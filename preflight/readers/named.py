"""The options that decide how a manifest is read."""

from collections.abc import Sequence
from typing import NamedTuple


class Named(NamedTuple):
    """With a store as the manifest, each role may name a field, or another store."""

    root: str | None = None
    image: Sequence[str] = ()
    mask: Sequence[str] = ()
    target: Sequence[str] = ()
    label: str | None = None


NOTHING_NAMED = Named()
