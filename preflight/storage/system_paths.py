"""Local paths, spelled plainly without changing which file they name."""

import os


def absolute(path: str) -> str:
    """Make a path absolute. Unlike os.path.abspath, treat `link/..` as the system does."""
    if os.name == "nt" or ".." not in path:  # Windows itself goes by the text.
        return os.path.abspath(path)
    place = "/"
    for name in (path if os.path.isabs(path) else os.path.join(os.getcwd(), path)).split("/"):
        if name == ".." and os.path.isdir(os.path.join(place, name)):
            place = os.path.dirname(os.path.realpath(place) if os.path.islink(place) else place)
        elif name not in ("", "."):
            place = os.path.join(place, name)
    return place
