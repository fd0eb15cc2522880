"""What a reader is given, and what it must do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

from preflight.errors import PreflightError
from preflight.infer.foreign_files import foreign_files
from preflight.infer.partners import Partners, find_partners
from preflight.infer.pixels import Pixels, Probe, no_probe
from preflight.message import Piece
from preflight.model.dataset import Dataset
from preflight.model.issues import BAD_ANNOTATION, UNREAD_LABELS, Issue
from preflight.model.settings import Settings
from preflight.model.vocabulary.files import names_image
from preflight.readers.manifest_file import ManifestFile
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_parts
from preflight.storage.locations import INSIDE
from preflight.storage.storage import Storage

Match = TypeVar("Match")


class Reader(Protocol[Match]):
    """A module with these two functions is a reader. The registry lists them in order."""

    def detect(self, at: Input) -> Match | None:
        """Return what shows that the input is of this kind, or None. May raise Unread."""

    def read(self, match: Match, at: Input) -> Dataset: ...


@dataclass(frozen=True)
class Folder:
    """The folder that a dataset's paths start from. It may be the top of an archive."""

    index: FileIndex
    archive: str = ""  # As items spell it.
    archive_root: str = ""  # Where that name starts from.

    @property
    def root(self) -> str:
        return self.archive_root or self.index.root

    @property
    def prefix(self) -> str:
        return self.archive + INSIDE if self.archive else ""

    def item(self, path: str) -> str:
        """Spell a path from this folder as an item, which starts from the root."""
        return self.prefix + path if path else ""


@dataclass(frozen=True)
class Input:
    """What the user named: a file, a folder, a pattern of shards, or an object in Python."""

    name: str  # For people to read.
    options: Settings
    storage: Storage  # Where the items lie, which on a cluster may be another machine.
    read_again: Callable[[Input], Dataset]  # For a reader that finds a folder inside an archive.
    location: str | None = None  # None for an object or a pipe.
    value: object = None
    file: ManifestFile | None = None
    folder: Folder | None = None
    probe: Probe = no_probe
    # By suffix, the images with their label files. Several formats ask for the same.
    pairings: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def here(self) -> Storage:
        """The files as this machine sees them."""
        return self.storage.here()

    @cached_property
    def foreign(self) -> set[str]:
        """The files of libraries and of earlier versions. No reader sees them."""
        return set() if self.options.files_only else foreign_files(self._all_files)

    @cached_property
    def files(self) -> FilesByFolder:
        """All else that lies below the folder. Nothing, if the input is no folder."""
        if not self.foreign:
            return self._all_files
        return {
            top: [name for name in names if top + name not in self.foreign]
            for top, names in self._all_files.items()
        }

    @cached_property
    def _all_files(self) -> FilesByFolder:
        return self.folder.index.files() if self.folder else {}

    @cached_property
    def pictures(self) -> list[str]:
        """Those of the files, folder by folder."""
        return images_in(self.files, order=folder_parts)

    @cached_property
    def partners(self) -> Partners:
        """Which of the pictures are images, and which their masks, targets and previews."""
        if self.options.files_only or not self.pictures:
            return Partners(self.pictures)
        return find_partners(self.pictures, self.pixels)

    @property
    def pixels(self) -> Pixels:
        return Pixels(self.folder.index.root, self.probe) if self.folder else Pixels()


class Unread(PreflightError):
    """Annotations that cannot be used. In a folder, the images are checked all the same."""

    def __init__(
        self,
        path: str,
        *parts: Piece,
        remedy: Piece | Sequence[Piece] = (),
        stops_loaders: bool = False,
    ) -> None:
        super().__init__(*parts, remedy=remedy)
        self.path, self.stops_loaders = path, stops_loaders

    def issue(self, folder: Folder) -> Issue:
        rule = BAD_ANNOTATION if self.stops_loaders else UNREAD_LABELS
        return Issue(rule, self.message, path=folder.item(self.path))


def images_in(files: FilesByFolder, order: Callable[[str], Any] = str) -> list[str]:
    """`order` gives the key by which the folders are sorted."""
    tops = sorted(files, key=order)
    return [top + name for top in tops for name in files[top] if names_image(name)]
