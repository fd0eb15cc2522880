"""The folder that an annotated dataset lies in: on a disk, behind a URL or in a store."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from preflight.errors import PreflightError
from preflight.model.issues import Issue
from preflight.model.observations import Failure
from preflight.model.stores import UNREAD_LABELS
from preflight.model.vocabulary import names_image
from preflight.readers.image_folder import visible_folders
from preflight.storage.container import Member
from preflight.storage.finder import Finder
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import is_url, join, split_member
from preflight.storage.previous_outputs import EXPORT_RECORD, previous_outputs
from preflight.storage.storage import Storage

# The files of each folder. A folder's path ends with a slash, but for the top, which is empty.
Tree = dict[str, list[str]]


class Unread(PreflightError):
    """Annotations that cannot be used. In a folder, the images are checked all the same."""

    def __init__(self, message: str, path: str = "", stops_loaders: bool = False) -> None:
        super().__init__(message)
        self.path, self.stops_loaders = path, stops_loaders

    def issue(self, path: str) -> Issue:
        rule = "bad-annotation" if self.stops_loaders else UNREAD_LABELS
        return Issue(rule, " ".join(str(self).split()), path)


@dataclass(frozen=True)
class Folder:
    """Paths start from it, and have forward slashes. A URL among them is never followed."""

    location: str
    storage: Storage

    @cached_property
    def is_local(self) -> bool:
        return not is_url(self.location) and not split_member(self.location)

    def at(self, path: str) -> str:
        return join(self.location, path.rstrip("/") or path) if path else self.location

    def reaches(self, path: str) -> bool:
        """A store has nothing above its top, and only a disk has absolute paths."""
        if self.is_local or is_url(path):
            return not is_url(path)
        inner = split[1] if (split := split_member(self.location)) else None
        escapes = inner is not None and posixpath.normpath(f"./{inner}/{path}").startswith("..")
        return not (escapes or os.path.isabs(path))

    def listing(self, path: str) -> Listing | None:
        return self.storage.list_folder(self.at(path)) if self.reaches(path) else None

    def count_files(self, paths: Sequence[str]) -> int:
        return sum(self.storage.files_exist([self.at(p) for p in paths if self.reaches(p)]))

    def tree(self, top: str = "") -> Tree:
        """Nearest first, without hidden files, earlier outputs, exports and loops of links."""

        def is_export(folder: PathParts, listing: Listing) -> bool:
            return bool(folder) and EXPORT_RECORD in listing.files

        def inner(folder: PathParts, listing: Listing) -> list[str]:
            return [] if is_export(folder, listing) else visible_folders(folder, listing)

        tree: Tree = {}
        top = as_prefix(top)
        for folder, listing in self.storage.walk(self.at(top), inner) if self.reaches(top) else ():
            if listing and not is_export(folder, listing):
                path = top + as_prefix("/".join(folder))
                outputs = previous_outputs(self.at(path), listing, self.storage)
                tree[path] = [n for n in listing.files if n[0] != "." and n not in outputs]
        return tree

    def contents(self, paths: Sequence[str], limit: int) -> Iterator[bytes | Failure]:
        """At most so many bytes of each file. A store's directory is read once for them all."""
        with closing(Finder(self.storage.options, self.storage.timeout)) as finder:
            for item in finder.find_all(list(map(self.at, paths)), ()):
                try:
                    if isinstance(item, Failure):
                        raise item
                    if isinstance(item, Member):
                        item = item.container.open(item.name, limit, lambda: None)
                    with closing(item):
                        yield item.read_at(0, limit)
                except Failure as failure:
                    yield failure

    def content(self, path: str, limit: int) -> bytes:
        """Raises Failure."""
        (content,) = self.contents([path], limit)
        if isinstance(content, Failure):
            raise content
        return content


def as_prefix(folder: str) -> str:
    return "" if folder in ("", ".") else folder.rstrip("/") + "/"


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def without_suffix(path: str) -> str:
    return posixpath.splitext(path)[0]


def images_in(tree: Tree) -> list[str]:
    return [top + name for top in sorted(tree) for name in tree[top] if names_image(name)]
