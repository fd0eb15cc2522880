"""What a folder holds."""

from typing import NamedTuple


class Listing(NamedTuple):
    """Sorted names. Whatever is not a folder counts as a file, broken links included."""

    files: list[str]
    folders: list[str]
