"""The ways to split a line of text into cells, and which of them fits a file."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from preflight.infer.object_cells import is_box_list
from preflight.model.extensions import IMAGE_EXTENSIONS
from preflight.model.majority import at_least_half, mostly, over_half
from preflight.model.vocabulary.columns import is_file_column, is_usual_column
from preflight.model.vocabulary.files import names_file
from preflight.readers.tables.cells import MAX_CELL_SIZE
from preflight.readers.tables.header import MAX_TITLE_RECORDS, is_blank, most_common

_STATED_SEPARATOR = re.compile(r"sep=([,;|\t])")  # A first line that Excel understands.
# Elsewhere a colon is part of a path or a time.
_NUMBER_AND_VALUE = re.compile(r"\s*\d+ ?: ?[\w-]+\s*")
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_TOKEN = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_LEADING_FILE = re.compile(
    rf'([^"].{{0,1000}}?\.(?:{"|".join(sorted(IMAGE_EXTENSIONS))}))(?!\S)', re.IGNORECASE
)
_FILE_AND_REST = re.compile(
    rf"(.{{1,1000}}?\.(?:{'|'.join(sorted(IMAGE_EXTENSIONS))}))( ?[=:]|#\d+\s|[ \t]) *(.*)",
    re.IGNORECASE,
)
_FILE_AND_MORE = re.compile(
    # Before a space, the name must have none itself, or a title might pass for a row.
    rf"([^\s#]{{1,1000}}?|[^#].{{0,1000}}?(?=\.\w+[\t,;|]))"
    rf"(\.(?:{'|'.join(sorted(IMAGE_EXTENSIONS))}|nii\.gz))([\t,;| ]) *(\S.*)",
    re.IGNORECASE,
)


def split_other_separator(width: int, record: list[str]) -> list[str]:
    """Split a short row in which another separator than the file's follows the file name."""
    match = _FILE_AND_MORE.fullmatch(record[0]) if 0 < len(record) < width else None
    if match is None:
        return record
    stem, extension, separator, rest = match.groups()
    return [stem + extension, *rest.split(separator, width - len(record) - 1), *record[1:]]


@contextmanager
def large_cells() -> Iterator[None]:
    """Raise the csv module's limit on a cell's size. It is global, so it is restored afterwards."""
    previous = csv.field_size_limit(MAX_CELL_SIZE)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


@dataclass(frozen=True)
class Separated:
    """Cells between separators, quoted as in CSV."""

    separator: str = ","
    padded: bool = False  # A space stands between the separator and an opening quote.

    def parse(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )


@dataclass(frozen=True)
class OneColumn:
    """A list of names, in which nobody quotes the comma of `Paris, May.jpg`."""

    def parse(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        for record in csv.reader(lines, strict=strict):
            is_one_name = len(record) > 1 and names_file(record[-1]) and not names_file(record[0])
            yield [",".join(record)] if is_one_name else record


@dataclass(frozen=True)
class Spaced:
    """A list such as `cats/1.jpg 0`."""

    file_first: bool  # Then spaces before the first extension belong to the file's name.

    def parse(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        for line in lines:
            cells = line.split()
            if cells and ('"' in line or (self.file_first and not names_file(cells[0]))):
                cells = self._split_with_care(line.strip())
            if len(line) > MAX_CELL_SIZE and max(map(len, cells), default=0) > MAX_CELL_SIZE:
                raise csv.Error("field larger than field limit")
            yield cells

    def _split_with_care(self, line: str) -> list[str]:
        name = _LEADING_FILE.match(line) if self.file_first else None
        rest = [quoted or bare for quoted, bare in _TOKEN.findall(line, name.end() if name else 0)]
        return [name[1], *rest] if name else rest


@dataclass(frozen=True)
class FileAndRest:
    """A file's name, and as one cell all that follows it, such as a text or a list of boxes."""

    separator: str

    def parse(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        for line in map(str.strip, lines):
            match = _FILE_AND_REST.fullmatch(line)
            yield [match[1], match[3]] if match else [line]

    def join(self, cells: list[str], like: str) -> str:
        """A line keeps its own separator, which may number a caption, as in `1.jpg#4 A dog`."""
        match = _FILE_AND_REST.fullmatch(like.strip())
        return (match[2] if match else self.separator).join(filter(None, cells))


Dialect = Separated | OneColumn | Spaced | FileAndRest


class _Fitness(NamedTuple):
    """How well a dialect splits some lines. An earlier field outweighs the later ones."""

    has_header: bool = False
    sets_files_apart: bool = False
    evenness: float = 0  # 1 if all the records have the same width.


def choose_dialect(lines: Sequence[str]) -> Dialect:
    """Choose the dialect of a file that starts with these lines."""
    stated = _STATED_SEPARATOR.fullmatch(lines[0].strip("\r\n")) if lines else None
    if stated:
        return Separated(stated[1])
    as_csv = _records(Separated(), lines)
    if not as_csv:
        return Separated()
    # Rarer separators come first and win a tie: commas also occur inside numbers and lists.
    candidates = [Separated(mark, padded) for mark in "\t;|," for padded in (False, True)]
    best = max(candidates, key=lambda dialect: _fitness(_records(dialect, lines)))
    fitness = _fitness(_records(best, lines))
    if fitness.has_header:
        return best
    if any(len(record) == 1 and is_file_column(record[0]) for record in as_csv[:MAX_TITLE_RECORDS]):
        return OneColumn()
    if fitness.sets_files_apart:
        return best
    if all(_NUMBER_AND_VALUE.fullmatch(",".join(record)) for record in as_csv):
        return Separated(":")
    best_fits = at_least_half(fitness.evenness, 1)
    spaced = _file_and_rest(lines) or _spaced_dialect(lines, others_fit=best_fits)
    if spaced:
        return spaced
    return best if best_fits else _sparse_dialect(as_csv)


def is_unquoted_text(lines: Iterable[str]) -> bool:
    """Whether each line is a file, a tab and a text, in some of which a first quote is a letter."""
    has_loose_quote = False
    for line in filter(str.strip, lines):
        name, *texts = line.rstrip("\r\n").split("\t")
        if len(texts) != 1 or not _FILE_AND_REST.fullmatch(f"{name}\t"):
            return False
        has_loose_quote |= texts[0].startswith('"') and not _QUOTED.fullmatch(texts[0])
    return has_loose_quote


def _sparse_dialect(as_csv: list[list[str]]) -> Dialect:
    """Where most lines have one cell, tell a list of names from a header above short rows."""
    return Separated() if len(as_csv[0]) > 1 and not names_file(as_csv[0][-1]) else OneColumn()


def _records(dialect: Dialect, lines: Sequence[str]) -> list[list[str]]:
    records: list[list[str]] = []
    with suppress(csv.Error):  # The strict pass over the whole file reports it, with its line.
        records.extend(cells for cells in dialect.parse(lines, False) if not is_blank(cells))
    return records


def _fitness(records: list[list[str]]) -> _Fitness:
    split = [record for record in records if len(record) > 1]
    if not split:
        return _Fitness()
    width = most_common(map(len, split))
    has_header = False
    for record in records[: MAX_TITLE_RECORDS + 1]:
        if len(record) > 1 and any(map(names_file, record)):
            break
        if len(record) > 1 and any(is_usual_column(cell[:100]) for cell in record[:100]):
            has_header = record is records[0] or at_least_half(len(split), len(records))
            break
    with_files = sum(any(map(names_file, record[:100])) for record in split)
    even = sum(len(record) == width for record in split) + len(split)
    return _Fitness(has_header, over_half(with_files, len(records)), even / (2 * len(records)))


def _file_and_rest(lines: Sequence[str]) -> FileAndRest | None:
    """Return None where what follows the names may be columns of their own."""
    matches = list(filter(None, map(_FILE_AND_REST.fullmatch, map(str.strip, lines))))
    if not matches:
        return None
    rests, separator = [match[3] for match in matches], matches[0][2]
    if mostly(map(is_box_list, rests)):  # An image without objects has only its name.
        return FileAndRest(" ")
    lengths = [len(rest.split()) for rest in rests]
    are_even = lengths.count(most_common(lengths)) >= 0.8 * len(lengths)
    has_further_files = any(map(names_file, " ".join(rests).split()))
    is_text = separator != " " or not (are_even or has_further_files)
    return FileAndRest(separator) if is_text and over_half(len(matches), len(lines)) else None


def _spaced_dialect(lines: Sequence[str], others_fit: bool) -> Spaced | None:
    """Return None unless spaces separate the cells. In `my photo.jpg` they do not."""
    records = _records(Spaced(file_first=False), lines)
    records = [record for record in records if not record[0].startswith("#")]
    split = [record for record in records if len(record) > 1]
    if not over_half(len(split), len(records)):
        return None
    inner = [record for record in split if any(map(names_file, record[:-1]))]
    if at_least_half(len(inner), len(split)):
        places = {list(map(names_file, record)).index(True) for record in inner}
        return Spaced(file_first=0 in places or len(places) > 1)
    width = most_common(map(len, split))
    if others_fit or sum(len(record) == width for record in split) < 0.9 * len(split):
        return None
    has_header = len(records[0]) == width and all(map(is_usual_column, records[0]))
    is_numbered = all(record[0].isdigit() for record in split)
    if has_header or is_numbered or not any(names_file(record[-1]) for record in split):
        return Spaced(file_first=False)
    return None
