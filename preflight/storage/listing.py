"""What a folder holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

PathParts = tuple[str, ...]  # The names on the way to a folder.


class Listing(NamedTuple):
    """The sorted names in a folder. All but folders count as files, broken links included."""

    files: list[str]
    folders: list[str]
    links: frozenset[str] = frozenset()  # Those of the folders that are links.


Lister = Callable[[list[PathParts]], list[Listing | None]]  # None where it cannot be listed.


def list_members(names: Iterable[str]) -> dict[str, Listing]:
    """Build a listing for each folder that the names of a store's members imply."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    folders: defaultdict[str, set[str]] = defaultdict(set)
    for folder, _, file in (name.rpartition("/") for name in names):
        files[folder].append(file)
    for folder in files:
        while folder:
            folder, _, inner = folder.rpartition("/")
            folders[folder].add(inner)
    return {
        folder: Listing(sorted(files[folder]), sorted(folders[folder]))
        for folder in {"", *files, *folders}
    }
