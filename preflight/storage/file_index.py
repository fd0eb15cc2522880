"""The files under one folder: on a disk, behind a URL or in an archive."""

import os
import posixpath
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate

from preflight.model.observations import Failure
from preflight.storage.container import Member
from preflight.storage.finder import Finder
from preflight.storage.listing import Listing, PathParts
from preflight.storage.locations import INSIDE, Location, is_url, join
from preflight.storage.previous_outputs import EXPORT_RECORD, previous_outputs
from preflight.storage.storage import Storage

# The files of each folder. A folder's path ends with a slash, but for the top, which is empty.
FilesByFolder = dict[str, list[str]]

_SYSTEM_FOLDERS = frozenset(
    ["__MACOSX", "__pycache__", "lost+found", "$RECYCLE.BIN", "System Volume Information", "@eaDir"]
)


class FileIndex:
    """Lists a folder only when it is asked about, and asks nothing twice.

    Paths start from its root and have forward slashes. A URL among them is never followed.
    """

    def __init__(self, root: str, storage: Storage) -> None:
        self.root = root
        self.storage = storage
        self.location = Location.parse(root)
        self._listings: dict[str, Listing | None] = {}
        self._answers: dict[str, bool] = {}

    def at(self, path: str) -> str:
        return join(self.root, path.rstrip("/") or path) if path else self.root

    def reaches(self, path: str) -> bool:
        """An archive has nothing above its top, and only a disk has absolute paths."""
        if is_url(path):
            return False
        if self.location.is_on_disk:
            return True
        member = self.location.member
        escapes = member is not None and posixpath.normpath(f"./{member}/{path}").startswith("..")
        return not escapes and not os.path.isabs(path)

    def listing(self, folder: str) -> Listing | None:
        return self.storage.list_folder(self.at(folder)) if self.reaches(folder) else None

    def listings(self, folders: Iterable[PathParts]) -> dict[PathParts, Listing | None]:
        """List several folders at once, so that their waits overlap."""
        paths = {folder: "/".join(folder) for folder in folders}
        found = self.storage.list_folders(list(map(self.at, paths.values())))
        self._listings.update(zip(paths.values(), found, strict=True))
        return {folder: self._listings[path] for folder, path in paths.items()}

    def exist(self, paths: Sequence[str]) -> list[bool]:
        """Whether each is a file. A folder that was listed answers without a round trip."""
        unknown = []
        for path in dict.fromkeys(paths):
            if path in self._answers:
                continue
            folder, slash, name = path.rpartition("/")
            listing = self._listings.get(folder or slash)
            if not path or is_url(path):
                self._answers[path] = False
            elif listing and INSIDE not in name:
                place = bisect_left(listing.files, name)
                self._answers[path] = listing.files[place : place + 1] == [name]
            else:
                unknown.append(path)
        if unknown:
            found = self.storage.files_exist([join(self.root, path) for path in unknown])
            self._answers.update(zip(unknown, found, strict=True))
        return [self._answers[path] for path in paths]

    def count_files(self, paths: Sequence[str]) -> int:
        return sum(self.exist(list(filter(self.reaches, paths))))

    def walk(self, top: str = "") -> dict[PathParts, Listing | None]:
        """Every folder below this one, nearest first. Hidden ones and exports are passed over."""

        def is_export(folder: PathParts, listing: Listing | None) -> bool:
            return bool(folder and listing and EXPORT_RECORD in listing.files)

        def inner(folder: PathParts, listing: Listing) -> list[str]:
            if is_export(folder, listing):
                return []
            return [name for name in listing.folders if not is_hidden(name)]

        if not self.reaches(top):
            return {}
        walked = self.storage.walk(self.at(top), inner)
        return {folder: listing for folder, listing in walked if not is_export(folder, listing)}

    def files(self, top: str = "") -> FilesByFolder:
        """The files of each folder of the walk, without hidden ones and earlier outputs."""
        files: FilesByFolder = {}
        for folder, listing in self.walk(top).items():
            if listing is None:
                continue
            path = as_prefix(top) + as_prefix("/".join(folder))
            outputs = previous_outputs(self.at(path), listing, self.storage)
            files[path] = [name for name in listing.files if name[0] != "." and name not in outputs]
        return files

    def contents(self, paths: Sequence[str], limit: int) -> Iterator[bytes | Failure]:
        """At most so many bytes of each file. An archive's directory is read once for them all."""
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
        """At most so many bytes of one file. Raises Failure."""
        (content,) = self.contents([path], limit)
        if isinstance(content, Failure):
            raise content
        return content


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def as_prefix(folder: str) -> str:
    return "" if folder in ("", ".") else folder.rstrip("/") + "/"


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def folder_parts(path: str) -> PathParts:
    """The names of the folders on the way to a file, or of a folder that ends with a slash."""
    return tuple(path.split("/")[:-1])


def folders_above(path: str) -> Iterator[str]:
    """The top, and each folder on the way to a file or to a folder that ends with a slash."""
    return accumulate((name + "/" for name in folder_parts(path)), initial="")


def stem_of(path: str) -> str:
    """A file's name without its folders and its last suffix."""
    return without_suffix(posixpath.basename(path))


def without_suffix(path: str) -> str:
    return posixpath.splitext(path)[0]


def lower_suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()
