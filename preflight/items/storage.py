"""Look into folders without opening the files in them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from preflight.items.listing import Listing
from preflight.items.locations import is_url


class Storage:
    """Local folders and URLs alike. A call may be a network round trip, so batch them."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self.options = options or {}

    def here(self) -> Storage:
        """The files as this machine sees them, which a cluster's workers may not."""
        return self

    def forget(self) -> None:
        """Free what was listed."""

    def list_folder(self, location: str) -> Listing | None:
        """None where it is no folder or cannot be listed, as on most web servers."""
        if is_url(location):
            from preflight.items.remote import access

            return access.list_folder(location, self.options)
        files: list[str] = []
        folders: list[str] = []
        try:
            with os.scandir(location) as entries:
                for entry in entries:
                    (folders if _is_folder(entry) else files).append(entry.name)
        except (OSError, ValueError):
            return None
        return Listing(sorted(files), sorted(folders))

    def list_folders(self, locations: Sequence[str]) -> Iterator[Listing | None]:
        if any(map(is_url, locations)):
            from preflight.items.remote import access

            return access.overlapped(self.list_folder, locations)
        return map(self.list_folder, locations)

    def files_exist(self, locations: Sequence[str]) -> list[bool]:
        """Whether each is something other than a folder."""
        if any(map(is_url, locations)):
            from preflight.items.remote import access

            return access.files_exist(locations, self.options)
        return [os.path.lexists(path) and not os.path.isdir(path) for path in locations]

    def open_url(self, url: str) -> BinaryIO:
        """A manifest's bytes in a seekable temporary file, or PreflightError."""
        from preflight.items.remote import access

        return access.download(url, self.options)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links.
        return False
