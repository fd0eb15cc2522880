"""Captions: in a text file for each image, or in a column of a table."""

import codecs
import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from preflight.infer.join import join_paths
from preflight.message import FilePath, Message, Text
from preflight.model.dataset import ExportFile, Kept, Writer
from preflight.model.issues import BAD_CAPTION, Issue
from preflight.model.majority import SNIFFED_FILES, at_least_half, mostly, spread
from preflight.model.observations import Failure
from preflight.model.table import Move
from preflight.model.vocabulary.columns import CAPTION_COLUMNS, is_annotation_field
from preflight.model.vocabulary.files import names_image
from preflight.model.wording import shorten
from preflight.readers.protocol import Folder
from preflight.storage.file_index import FilesByFolder, folder_of, stem_of, without_suffix

CAPTION = "caption"

_SUFFIXES = (".txt", ".caption", ".captions", ".tags", ".json")
_LARGEST_BYTES = 1 << 16
_DECODER = codecs.getincrementaldecoder("utf-8-sig")
_NUMBER = re.compile(rb"[-+]?[\d.]+(?:e[-+]?\d+)?")


@dataclass(frozen=True)
class CaptionFiles(Writer):
    folder: Folder
    paths: list[str]  # Per row, or empty.

    def read(self, captions: list[str]) -> dict[int, Text]:
        """Fill in the captions that no table gave. Returns what is wrong with each row's file."""
        rows = [row for row, path in enumerate(self.paths) if path]
        contents = self.folder.index.contents([self.paths[row] for row in rows], _LARGEST_BYTES)
        problems: dict[int, Text] = {}
        for row, content in zip(rows, contents, strict=True):
            name = FilePath(shorten(self.paths[row]))
            if isinstance(content, Failure):
                problems[row] = Message(name, " cannot be read. ", content.message)
                continue
            try:
                is_whole = len(content) < _LARGEST_BYTES
                text = _DECODER().decode(content, final=is_whole).strip()
                text = _caption_in(json.loads(text)) if _is_json(self.paths[row]) else text
            except UnicodeDecodeError:
                seen = " is not UTF-8, so a trainer stops on it."
                problems[row] = Message(name, seen, remedy="Save it as UTF-8.")
            except (ValueError, RecursionError):
                problems[row] = Message(name, " is not valid JSON.", remedy="Write it again.")
            else:
                if captions[row] and not text:  # A trainer reads the table or the file.
                    problems[row] = Message(name, " has no caption.", remedy="Write one.")
                captions[row] = captions[row] or text
        return problems

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        kept_paths = dict.fromkeys(self.paths[row] for row in np.flatnonzero(kept.rows).tolist())
        return (ExportFile(self.folder.item(path)) for path in kept_paths if path)

    def follows_renames(self, role: str) -> bool:
        """a.jpg.txt would lose its image."""
        return not any(names_image(without_suffix(path)) for path in self.paths)


def find_caption_files(
    folder: Folder, files: FilesByFolder, images: Sequence[str]
) -> CaptionFiles | None:
    """Text files that have their images' names, and hold words."""
    texts = [top + name for top in files for name in files[top] if name.lower().endswith(_SUFFIXES)]
    by_series: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for link in join_paths(set(images), texts):
        for image in link.image_paths:
            # After the image's stem may come its ending, or a word as in line_1.gt.txt.
            if stem_of(image) in (stem_of(link.path), without_suffix(stem_of(link.path))):
                by_series[link.series.extension, folder_of(link.path)][image] = link.path
    found: dict[str, str] = {}
    # Text wins over JSON, which often holds other things, and then the fullest series.
    for series in sorted(by_series, key=lambda key: ("json" not in key[0], len(by_series[key]))):
        found.update(by_series[series])
    # A note on a picture or two makes no set of captions.
    in_their_folders = set(map(folder_of, found))
    expected = sum(folder_of(image) in in_their_folders for image in images)
    if not found or not at_least_half(len(found), expected):
        return None
    sample = spread(list(found.values()), SNIFFED_FILES)
    contents = folder.index.contents(sample, _LARGEST_BYTES)
    verdicts = [
        _is_only_a_caption(content) if _is_json(path) else _holds_words(content)
        for path, content in zip(sample, contents, strict=True)
        if isinstance(content, bytes) and content.strip()
    ]
    if not mostly(verdicts):
        return None
    return CaptionFiles(folder, [found.get(image, "") for image in images])


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def _caption_in(record: object) -> str:
    fields = record if isinstance(record, dict) else {}
    caption = next((fields[key] for key in CAPTION_COLUMNS if key in fields), None)
    return " ".join(map(str, caption)) if isinstance(caption, list) else str(caption or "")


def _is_only_a_caption(content: bytes) -> bool:
    """A JSON object that also has a class, a box or points must not pass for read."""
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        return False
    if not _caption_in(record) or any(map(is_annotation_field, record)):
        return False
    lists = (value for value in record.values() if isinstance(value, list))
    return all(isinstance(item, str) for each in lists for item in each)


def _holds_words(content: bytes) -> bool:
    """Boxes and points are kept in files of the same names."""
    cells = re.split(rb"[\s,;]+", content.strip())
    numbers = sum(1 for cell in cells if _NUMBER.fullmatch(cell))
    return not at_least_half(numbers, len(cells)) and content.lstrip()[:1] not in b"{[<"


def caption_issues(
    images: Sequence[str], captions: Sequence[str], problems: Mapping[int, Text]
) -> Iterator[Issue]:
    """Only the folders that have captions are expected to."""
    captioned = {folder_of(image) for image, text in zip(images, captions, strict=True) if text}
    blank = Message("Its caption is absent or blank.", remedy="Write one, or drop the image.")
    only_name = Message("Its caption is only its file's name.", remedy="Describe the picture.")
    named = [
        row
        for row, (image, text) in enumerate(zip(images, captions, strict=True))
        if text in (posixpath.basename(image), stem_of(image)) and not text.isdecimal()
    ]
    # Pictures of text are often named after it.
    is_habit = at_least_half(len(named), len(images))
    yield from (Issue(BAD_CAPTION, only_name, row, role="image") for row in named if not is_habit)
    for row, (image, text) in enumerate(zip(images, captions, strict=True)):
        if row in problems:
            yield Issue(BAD_CAPTION, problems[row], row, role="image")
        elif not text.strip() and folder_of(image) in captioned:
            yield Issue(BAD_CAPTION, blank, row, role="image")
