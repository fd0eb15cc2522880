"""Recognise a row's cell in the name of a file, and guess the template behind that."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from itertools import chain, compress, islice, product
from typing import NamedTuple

from preflight.infer.paths.row_sample import RowSample
from preflight.infer.paths.templates import STEM, Field, Template
from preflight.infer.paths.tree import Tree, Visit
from preflight.model.vocabulary.files import split_extension
from preflight.storage.listing import PathParts

Parts = tuple[str | Field, ...]

_ENOUGH_FILES = 30
_LOOSE_FILES_PER_FOLDER = 3000
_LOOSE_FILES = 20_000
_RELATED_COLUMNS = 50
_RUN_LENGTH = 16
_PADDED_FILES = 300
_PADDED = re.compile(r"(?<![0-9])0[0-9]+")
_SEPARATOR = re.compile(r"[\W_]")
_AFTER_PREFIX = re.compile(r"[\W_]|[^\W\d_](?=\d)")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|~/")
# For servers that cannot list their folders.
_USUAL_FOLDERS = ("", "images", "train", "train_images", "img", "test", "test_images", "masks")
_USUAL_EXTENSIONS = (".jpg", ".png", ".jpeg", ".tif", ".tiff", ".dcm")
_GUESSED_ROWS = 24


class MatchKind(IntEnum):
    """How closely a file's name follows the cell; the closest comes first."""

    WHOLE = 0  # 7.png for `7` or `7.png`
    STEM = 1  # 7.png for `7.jpg`
    PART = 2  # 7_red.png for `7`
    FOLDER = 3  # 7/photo.png for `7`


class FilenameMatch(NamedTuple):
    row: int  # In the sample.
    match_kind: MatchKind
    folder: PathParts  # Without the folders that the cell itself gives.
    before: str
    field: Field | None
    after: str
    extension: str  # Empty if the cell gives it.
    dropped: str = ""  # The cell's leading folders that are not on disk.


class FilenameMatcher:
    """Finds the files under a root whose names hold the cells of a sample's rows."""

    def __init__(self, sample: RowSample, tree: Tree) -> None:
        self._sample = sample
        self._tree = tree

    def close(self, column: int) -> list[FilenameMatch]:
        """Files whose name is a cell, with or without an extension."""
        cells = self._sample.columns[column]
        rows_by_name: dict[str, list[int]] = {}
        for row, cell in enumerate(cells):
            rows_by_name.setdefault(cell.rpartition("/")[2], []).append(row)
        visits, named = self._survey
        found = []
        for folder, name in named if visits else self._guessed_files(column):
            stem, extension = split_extension(name)
            for key, added in {stem: extension, name: ""}.items():
                rows = rows_by_name.get(key, ())
                matches = (_align(cells[row], row, column, folder, added) for row in rows[:50])
                # One name may stand in many folders, and then the row that keeps most is meant.
                best = min(filter(None, matches), key=lambda match: len(match.folder), default=None)
                if best:
                    found.append(best)
        return found

    def loose(self, column: int) -> list[FilenameMatch]:
        """Files whose name holds a cell or its stem, or whose folder does."""
        keys: dict[str, tuple[int, Field]] = {}
        for row, cell in enumerate(self._sample.columns[column]):
            stem, extension = split_extension(cell.rpartition("/")[2])
            if extension or "/" not in cell:
                keys.setdefault(stem, (row, Field(column, (STEM,) if extension else ())))
        keys.pop("", None)
        found = []
        for folder, stem, extension, spans in self._split_files:
            known_spans = [(start, end) for start, end in spans if stem[start:end] in keys]
            for start, end in known_spans:
                row, field = keys[stem[start:end]]
                match_kind = MatchKind.PART if end - start < len(stem) else MatchKind.STEM
                if match_kind is MatchKind.PART or field.operations:
                    found.append(
                        FilenameMatch(
                            row, match_kind, folder, stem[:start], field, stem[end:], extension
                        )
                    )
            owner = next((name for name in folder if name in keys), None)
            if owner and not known_spans:
                found.append(
                    FilenameMatch(
                        keys[owner][0], MatchKind.FOLDER, folder, stem, None, "", extension
                    )
                )
        return found

    def padded_width(self, column: int) -> int:
        """The usual length of the column's numbers where names have them with leading zeros."""
        numbers = {cell.partition(".")[0] for cell in self._sample.columns[column]}
        visits, _ = self._survey
        widths: Counter[int] = Counter()
        for folder, files, _ in visits:
            for name in (*folder, *files[:_PADDED_FILES]):
                for padded in _PADDED.findall(name):
                    unpadded = padded.lstrip("0") or "0"
                    if padded not in numbers and unpadded in numbers:
                        widths[len(padded)] += 1
        return max(widths, key=widths.__getitem__, default=0)

    def templates(self, match: FilenameMatch, column: int) -> Iterator[Template]:
        """Yield each template that gives this match's path, without its extension."""
        choices = [
            [(*reading, "/") for reading in self._readings(name, match, column)]
            for name in match.folder
        ]
        choices.append(self._affix_readings(match.before, match, column))
        choices.append([(match.field,) if match.field else ()])
        choices.append(self._affix_readings(match.after, match, column))
        for choice in islice(product(*choices), 500):
            template = Template.joining(part for parts in choice for part in parts)
            if column in template.columns:
                yield template

    def _readings(self, name: str, match: FilenameMatch, column: int) -> list[Parts]:
        """The ways to write a folder's name in a template: as it is, or from the row's cells."""
        readings: list[Parts] = [(name,)]
        readings += [(field,) for field in self._fields(name, match.row)]
        cell = self._sample.columns[column][match.row]
        stem, extension = split_extension(cell)
        if extension and name == stem:
            readings.append((Field(column, (STEM,)),))
        if len(name) <= 4 and len(name) < len(cell):
            # Large sets spread their files over folders named for the first letters of the id.
            starts = (start for start in range(7) if cell.startswith(name, start))
            for start in islice(starts, 4):
                readings.append(tuple(Field(column, (start + at,)) for at in range(len(name))))
        return readings

    def _affix_readings(self, text: str, match: FilenameMatch, column: int) -> list[Parts]:
        """The ways to write the text before or after the id: as it is, or from another column."""
        core = text.strip("_-. ")
        before, _, after = text.partition(core) if core else (text, "", "")
        others = [field for field in self._fields(core, match.row) if field.column != column]
        return [(text,), *((before, field, after) for field in others)]

    def _fields(self, text: str, row: int) -> list[Field]:
        columns = enumerate(self._sample.columns[:_RELATED_COLUMNS])
        return [Field(index) for index, cells in columns if text and cells[row] == text][:4]

    @cached_property
    def _survey(self) -> tuple[list[Visit], list[tuple[PathParts, str]]]:
        """The folders that were listed, and their files that some cell names."""
        names = self._sample.names
        visits: list[Visit] = []
        named: list[tuple[PathParts, str]] = []
        for visit in self._tree.explore(names):
            if visit.is_extra and len(named) >= _ENOUGH_FILES:
                break
            visits.append(visit)
            named += [
                (visit.folder, name)
                for name in visit.files
                if name.rpartition(".")[0] in names
                or name in names
                or name.removesuffix(".nii.gz") in names
            ]
        return visits, named

    @cached_property
    def _split_files(self) -> list[tuple[PathParts, str, str, list[tuple[int, int]]]]:
        """Some files of every folder, with the stretches of their names that may be an id."""
        visits, _ = self._survey
        share = min(_LOOSE_FILES_PER_FOLDER, 2 * _LOOSE_FILES // (len(visits) + 1))
        split = []
        for folder, files, _ in visits:
            # Files are taken in runs of neighbours, so that all the files of one id show.
            step = _RUN_LENGTH * max(1, len(files) // share)
            runs = (files[start : start + _RUN_LENGTH] for start in range(0, len(files), step))
            for name in chain.from_iterable(runs):
                stem, extension = split_extension(name)
                if extension and not name.startswith(".") and "*" not in name:
                    split.append((folder, stem, extension, _spans(stem, self._sample.names)))
        return split

    def _guessed_files(self, column: int) -> list[tuple[PathParts, str]]:
        cells = list(dict.fromkeys(self._sample.filled(column)))
        for some in (cells[:4], cells[4:_GUESSED_ROWS]):
            paths = [
                "/".join(filter(None, (*self._tree.start, folder, cell + extension)))
                for cell in some
                for folder in _USUAL_FOLDERS
                for extension in ([""] if split_extension(cell)[1] else _USUAL_EXTENSIONS)
            ]
            present = [path.split("/") for path in compress(paths, self._tree.exist(paths))]
            if present:
                return [(tuple(parts[:-1]), parts[-1]) for parts in present]
        return []


def is_absolute(cell: str) -> bool:
    return _ABSOLUTE.match(cell) is not None


def _align(
    cell: str, row: int, column: int, folder: PathParts, extension: str
) -> FilenameMatch | None:
    """Match the folders in a cell with those on disk, from the right."""
    written = cell.split("/")[:-1]
    shared = 0
    while shared < min(len(written), len(folder)) and written[-1 - shared] == folder[-1 - shared]:
        shared += 1
    if written and folder and not shared and not is_absolute(cell):
        return None  # test/1.jpg is not the file that the cell train/1.jpg means.
    dropped = "".join(f"{name}/" for name in written[: len(written) - shared])
    base = folder[: len(folder) - shared]
    return FilenameMatch(row, MatchKind.WHOLE, base, "", Field(column), "", extension, dropped)


def _spans(stem: str, names: set[str]) -> list[tuple[int, int]]:
    """The start and end of each stretch of the stem that is one of the names."""
    prefix_ends = [mark.end() for mark in _AFTER_PREFIX.finditer(stem)]
    separators = [mark.start() for mark in _SEPARATOR.finditer(stem)]
    starts = [0, *prefix_ends[:4]]
    ends = [*separators[-5:], len(stem)]
    return [(start, end) for start in starts for end in ends if stem[start:end] in names]
