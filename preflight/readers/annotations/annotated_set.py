"""What the annotated formats share: a row is an image, in a table with a folder's columns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import numpy as np

from preflight.model.dataset import ExportFile, Move
from preflight.model.result import Result
from preflight.readers.annotations.folder import Folder
from preflight.readers.image_folder import ARCHIVE_COLUMNS
from preflight.readers.tables.cells import csv_blocks
from preflight.readers.tables.delimited import DelimitedTable, Form
from preflight.readers.tables.dialects import Separated
from preflight.readers.tables.text_file import TextFile
from preflight.storage.locations import INSIDE, is_url


@dataclass(frozen=True)
class Origin:
    """The manifest as the user named it, and the folder that the rows' paths start from."""

    name: str
    location: str | None
    folder: Folder
    store: str = ""  # Its file name, if the manifest is a store. The folder is then its top.
    store_root: str = ""  # Where that name starts from.
    encoding: str | None = None  # Of its text files, if the user stated it.

    @property
    def root(self) -> str:
        return self.store_root or self.folder.location

    def item(self, path: str) -> str:
        """A path from the folder, as an item is spelled from the root."""
        return self.store + INSIDE + path if self.store and path else path


class AnnotatedSet(DelimitedTable):
    labels_are_folders = True

    def __init__(
        self, origin: Origin, images: list[str], splits: Sequence[str], labels: Sequence[str] = ()
    ) -> None:
        rows: Iterable[Sequence[str]] = zip(
            images, labels or [""] * len(images), splits, strict=True
        )
        if origin.store:
            rows = ([origin.store, str(index), *cells] for index, cells in enumerate(rows))
        header = ARCHIVE_COLUMNS if origin.store else ARCHIVE_COLUMNS[2:]
        text = TextFile(origin.name, b"".join(csv_blocks(chain([header], rows))), "utf-8")
        super().__init__(text, origin.location, ".csv", Form(Separated(), 0, has_header=True))
        self.lines = None
        self.origin, self.images = origin, images
        self.labels_path = ""  # From the folder: the file or folder that its labels came from.
        self.root = origin.root
        if not any(map(is_url, images)):  # Those are followed only once the user names them.
            self.image = "{store}" + INSIDE + "{path}" if origin.store else "{path}"

    def export_files(self, result: Result, move: Move) -> Iterator[ExportFile]:
        def write(result: Result, handle: BinaryIO) -> None:
            paths = [self.find_column("path")]
            self.write_moved_rows(np.flatnonzero(result.kept), paths, move, handle)

        yield ExportFile(self.origin.item("cleaned.csv"), write)
        if self.annotations:
            yield from self.annotations.export_files(result)


def write_lines(lines: Iterable[str], handle: BinaryIO) -> None:
    handle.writelines(f"{line}\n".encode("utf-8", "surrogateescape") for line in lines)


def decoded(name: str, content: bytes, encoding: str | None) -> str:
    return TextFile(name, content, encoding).lines().read() if content else ""


def read_lines(content: bytes) -> list[str]:
    text = content.decode("utf-8-sig", "surrogateescape")
    return [line for line in map(str.strip, text.splitlines()) if line]
