"""A text file that names no image, and whose line n is the label of the image numbered n."""

import re
from collections.abc import Iterator, Sequence

from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.dataset import ExportFile, Kept
from preflight.model.table import Move, Table, numbered_columns
from preflight.model.vocabulary.columns import is_usual_column
from preflight.model.vocabulary.files import may_list_answers
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.vocabulary.words import SPLITS
from preflight.model.wording import shorten
from preflight.readers.companions import Companions
from preflight.readers.folders.tables import FolderTable, read_table
from preflight.readers.protocol import Folder, Input
from preflight.readers.tables.columns import ColumnTable
from preflight.readers.tables.text_file import decoded
from preflight.storage.file_index import folder_of, stem_of
from preflight.storage.source import MAX_WHOLE_BYTES

_NUMBERED = re.compile(r"(\D*)(\d{1,9})")


class _NumberedLines(FolderTable):
    @property
    def _new_ending(self) -> str:
        return ".csv"

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        yield from super().export_files(kept, move)
        yield ExportFile(self.item)  # The images keep their numbers, so every line must stay.


def read_numbered_lines(
    at: Input, folder: Folder, companions: Companions, images: Sequence[str]
) -> list[FolderTable]:
    """All such files or none. If one does not fit, or two are for one image, all are in doubt."""
    paths = list(filter(may_list_answers, companions.others))
    if len(paths) > len(SPLITS):
        return []
    tables: list[FolderTable] = []
    for path, content in zip(paths, folder.index.contents(paths, MAX_WHOLE_BYTES), strict=True):
        if not isinstance(content, bytes) or path not in companions.unnamed:
            return []
        cells = _table_of_lines(path, content, images, at.options.encoding)
        table = None if cells is None else read_table(at, folder, path, cells, companions.images)
        if table is None:
            return []
        tables.append(_NumberedLines(**vars(table)))
    return tables if len({table.images[0] for table in tables}) == len(tables) else []


def _table_of_lines(
    path: str, content: bytes, images: Sequence[str], encoding: str | None
) -> Table | None:
    """Only an exact fit counts, since one line too many would shift every later label."""
    ordered = _in_order([image for image in images if _may_be_about(path, image)])
    try:
        lines = re.split(r"\r\n?|\n", decoded(path, content, encoding).rstrip())
    except PreflightError:
        return None
    if len(lines) != len(ordered) or is_usual_column(lines[0]):  # That would be a header.
        return None
    names = [image.removeprefix(folder_of(path)) for image in ordered]
    table = ColumnTable(path, None, numbered_columns(2), [names, lines])
    note = Message(
        FilePath(shorten(path)),
        " names no image, so its lines were given to the images in the order of their numbers.",
        remedy="Look at the grid. For another order, put each file's name before its label.",
    )
    table.notes.append(note)
    return table


def _may_be_about(path: str, image: str) -> bool:
    """The image lies below the file's folder, and in the split that the file is named after."""
    split = split_in_path(path.removeprefix(folder_of(path)))
    return image.startswith(folder_of(path)) and split in ("", split_in_path(folder_of(image)))


def _in_order(images: list[str]) -> list[str]:
    """Nothing, unless they are one series that counts from 0 or 1 with no gap."""
    by_number, series = {}, set()
    for image in images:
        match = _NUMBERED.fullmatch(stem_of(image))
        if match is None:
            return []
        by_number[int(match[2])] = image
        series.add((folder_of(image), match[1]))
    first = 0 if 0 in by_number else 1
    numbers = range(first, first + len(images))
    is_whole = len(series) == 1 and by_number.keys() == set(numbers)
    return [by_number[number] for number in numbers] if is_whole else []
