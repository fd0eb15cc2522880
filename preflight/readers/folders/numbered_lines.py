"""A text file that names no image, and whose line n is the label of the image numbered n."""

import re
from collections.abc import Sequence

from preflight.errors import PreflightError
from preflight.message import FilePath, Message
from preflight.model.table import Table, numbered_columns
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import shorten
from preflight.readers.tables.columns import ColumnTable
from preflight.readers.tables.text_file import decoded
from preflight.storage.file_index import folder_of, stem_of

_NUMBERED = re.compile(r"(\D*)(\d{1,9})")


def table_of_lines(
    path: str, content: bytes, images: Sequence[str], encoding: str | None
) -> Table | None:
    """Only an exact fit counts, since one line too many would shift every later label."""
    ordered = _in_order([image for image in images if _may_be_about(path, image)])
    try:
        lines = re.split(r"\r\n?|\n", decoded(path, content, encoding).rstrip())
    except PreflightError:
        return None
    if len(lines) != len(ordered):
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
