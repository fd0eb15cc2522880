"""The lines of a PaddleOCR detection list, and the folder that their paths start from."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from preflight.model.majority import over_half, spread
from preflight.model.vocabulary.splits import split_in_path
from preflight.storage.file_index import FileIndex, as_prefix
from preflight.storage.locations import is_url

_FILLED_LINE = re.compile(r"""^[^\t\r\n{"]{1,1000}\.\w{2,5}[\t ,;|]{1,20}\[ ?\{""", re.MULTILINE)
_KEYS = (re.compile(r"""["']points["']"""), re.compile(r"""["']transcription["']"""))
_OTHER_SEPARATOR = re.compile(r"[ ,;|](?=\[ ?[{\]])")
_LINES_PROBED = 30
_MOST_FOLDERS = 20
_MOST_PARTS = 10


class Line(NamedTuple):
    number: int  # From 1.
    text: str  # With its ending.
    names: list[str]  # The loader draws one of several images that share their boxes.
    label: str  # The JSON text.
    has_tab: bool

    def regions(self) -> list[Any] | None:
        with suppress(ValueError, RecursionError):
            regions = json.loads(self.label)
            return regions if isinstance(regions, list) else None
        return None


def starts_as_list(head: bytes) -> bool:
    text = head.decode(json.detect_encoding(head), "ignore").replace("\r", "\n")
    return all(key.search(text) for key in _KEYS) and _FILLED_LINE.search(text) is not None


def parse_line(number: int, text: str) -> Line:
    bare = text.rstrip("\r\n")
    name, tab, rest = bare.partition("\t")
    if separator := _OTHER_SEPARATOR.search(name):
        name, tab, rest = name[: separator.start()].rstrip(" ,;|"), "", bare[separator.end() :]
    return Line(number, text, _names(name), rest.partition("\t")[0], bool(tab))


def _names(written: str) -> list[str]:
    if written.startswith("["):
        with suppress(ValueError, RecursionError):
            names = json.loads(written)
            if names and all(isinstance(name, str) for name in names):
                return list(names)
    return [written]


class Base(NamedTuple):
    """How the written paths lead to the images. The loader is told that as its data_dir."""

    folder: str
    dropped_parts: int = 0

    def path(self, name: str) -> str:
        if is_url(name) or not name.strip():
            return name
        if self.dropped_parts:
            name = name.replace("\\", "/").split("/", self.dropped_parts)[-1]
        return name if os.path.isabs(name) else self.folder + name.removeprefix("./")


def find_base(index: FileIndex, lines: Sequence[Line], home: str, split: str) -> Base | None:
    """The likeliest base under which most images lie. None if none of them is found."""
    names = [line.names[0].strip() for line in spread(lines, _LINES_PROBED)]
    names = [name.replace("\\", "/") for name in names]
    best, most = None, 0
    for base in _bases(index, names, home, split):
        count = index.count_files([base.path(name) for name in names])
        if count > most:
            best, most = base, count
        if over_half(most, len(names)):
            break
    return best


def _bases(index: FileIndex, names: Sequence[str], home: str, split: str) -> Iterator[Base]:
    yield Base(home)
    if home:
        yield Base(as_prefix(posixpath.dirname(home.rstrip("/"))))
    yield Base(home, 1)  # PPOCRLabel starts each path with the name of the list's own folder.
    listing = index.listing(home)
    # Splits often number their images alike, so no other split's folder is tried.
    inner = [
        f"{home}{name}/"
        for name in (listing.folders if listing else ())
        if not split or split_in_path(name) in ("", split)
    ]
    yield from map(Base, inner[:_MOST_FOLDERS])
    yield Base("" if home else "../")
    deepest = min(max(name.count("/") for name in names), _MOST_PARTS)
    yield from (Base(home, parts) for parts in range(2, deepest + 1))
