"""Local paths, spelled plainly without changing which file they name."""

import os
from typing import Any

from preflight.items.locations import is_url


def absolute(path: str) -> str:
    """As os.path.abspath, which takes `link/..` and `absent/..` for the folder they stand in."""
    if os.name == "nt" or ".." not in path:  # Windows itself goes by the text.
        return os.path.abspath(path)
    place = "/"
    for name in (path if os.path.isabs(path) else os.path.join(os.getcwd(), path)).split("/"):
        if name == ".." and os.path.isdir(os.path.join(place, name)):
            place = os.path.dirname(os.path.realpath(place) if os.path.islink(place) else place)
        elif name not in ("", "."):
            place = os.path.join(place, name)
    return place


def past_links(given: Any) -> Any:
    """What the user named, in a spelling that survives os.path.abspath. Mostly it is unchanged."""
    if not isinstance(given, str | os.PathLike) or is_url(text := os.fsdecode(given)):
        return given
    path = os.path.expanduser(text)
    return given if absolute(path) == os.path.abspath(path) else absolute(path)
