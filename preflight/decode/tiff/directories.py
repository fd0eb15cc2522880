"""Collect a TIFF's pages. tifffile only logs a broken chain or a lost tag, so both are checked."""

import os
import struct
from collections.abc import Iterator

import tifffile
from tifffile import TiffFile, TiffPage

from preflight.decode.exif import TYPE_SIZES
from preflight.decode.failure import (
    corrupt,
    in_brackets,
    library_call,
    reason,
    truncated,
)
from preflight.decode.reading import Reading
from preflight.model.observations import Failure

_SIZES = TYPE_SIZES | {16: 8, 17: 8, 18: 8}
_NEEDED_FOR_PIXELS = frozenset({256, 257, 258, 259, 273, 279, 320, 324, 325, 330, 339, 347})
_TEXT, _RATIONAL, _INTEGERS = 2, 5, (3, 4, 16)
_SINGLE_NUMBERS = frozenset({254, 256, 257, 259, 262, 266, 274, 277, 278, 284, 296, 317, 322, 323})
_LISTS_OF_NUMBERS = frozenset({258, 273, 279, 297, 324, 325, 339})
_RESOLUTIONS = (282, 283)
_TEXTS = frozenset({269, 270, 271, 272, 285, 305, 306, 315, 316, 33432, 34737, 42112, 42113})
_METADATA = frozenset({33550, 33922, 34264, 34675, 34735, 34736})  # GeoTIFF's, and a profile.
_MOST_TAGS = 4096
_DEEPEST_NESTING = 4


def open_tiff(reading: Reading) -> TiffFile:
    source = reading.source
    head = source.read_at(0, 16).ljust(16, b"\xff")
    order = "<" if head.startswith(b"II") else ">"
    is_bigtiff = b"+" in head[2:4]
    if is_bigtiff:
        (first,) = struct.unpack_from(f"{order}Q", head, 8)
    else:
        (first,) = struct.unpack_from(f"{order}I", head, 4)
    if first == 0:
        raise truncated("Its TIFF header points to no picture, as when a writer is interrupted")
    if first + 2 > source.size:
        raise truncated("The file ends before its first TIFF directory")

    def verdict(error: Exception) -> Failure:
        count = source.read_at(first, 8).ljust(8, b"\0")
        count_format, tag_bytes = ("Q", 20) if is_bigtiff else ("H", 12)
        (tags,) = struct.unpack_from(order + count_format, count)
        if tags <= _MOST_TAGS and first + tags * tag_bytes + 6 > source.size:
            return truncated("The file ends within its first TIFF directory")
        return corrupt("Its TIFF directory is damaged", in_brackets(reason(error, source.name)))

    stream = source.stream()
    with library_call(verdict):
        # By its name, tifffile knows that an NDPI file has 64-bit offsets.
        tiff = TiffFile(stream, name=os.path.basename(source.name), is_scanimage=False)
        tiff.pages.first  # noqa: B018
    return tiff


def _is_usual(tag: int, kind: int, count: int) -> bool:
    """Whether a tag has its usual type and count. Pillow and libtiff are strict about that."""
    if tag in _SINGLE_NUMBERS:
        return kind in _INTEGERS and count == 1
    if tag in _LISTS_OF_NUMBERS:
        return kind in _INTEGERS and count > 0
    if tag in _RESOLUTIONS:
        return (kind, count) == (_RATIONAL, 1)
    if tag in _TEXTS:
        return kind == _TEXT
    return tag in _METADATA and kind in _SIZES


class Directories:
    """Reads each page when asked and keeps none, since a stack may have 100,000."""

    def __init__(self, reading: Reading, tiff: TiffFile) -> None:
        self._reading, self._tiff, self._format = reading, tiff, tiff.tiff
        self._seen: set[int] = set()

    def pages(self) -> Iterator[tuple[int, TiffPage]]:
        """Every page, with the number in the main chain of the page that it is or belongs to."""
        for number, page in enumerate(self._chain(self._tiff.pages.first.offset)):
            for member in self._family(page, 0):
                yield number, member

    def read(self, offset: int) -> TiffPage:
        def verdict(error: Exception) -> Failure:
            detail = reason(error, self._reading.source.name)
            return corrupt("One of its TIFF directories is damaged", in_brackets(detail))

        if offset == self._tiff.pages.first.offset:
            return self._tiff.pages.first
        with library_call(verdict):
            if self._tiff.is_ndpi:  # tifffile corrects the tags of a fluorescence scan's pages.
                for page in self._tiff.pages:
                    if page.offset == offset:
                        return page.aspage()
            self._tiff.filehandle.seek(offset)
            return tifffile.TiffPage(self._tiff, len(self._seen))

    def _family(self, page: TiffPage, depth: int) -> Iterator[TiffPage]:
        yield page
        offsets = page.subifds if isinstance(page.subifds, tuple) else ()
        if 0 in offsets and page.is_tiled:
            raise truncated(
                "Some of its levels were never written, as when a writer is interrupted"
            )
        for offset in offsets if depth < _DEEPEST_NESTING else ():
            for child in self._chain(offset if isinstance(offset, int) else 0):
                yield from self._family(child, depth + 1)

    def _chain(self, offset: int) -> Iterator[TiffPage]:
        while offset and offset not in self._seen:
            self._seen.add(offset)
            entries, following = self._entries(offset)
            self._check_tags(entries)
            yield self.read(offset)
            self._reading.job.heartbeat.advance(0)
            offset = following

    def _entries(self, offset: int) -> tuple[bytes, int]:
        """A directory's raw tags, and where the next directory is."""
        layout, read = self._format, self._reading.source.read_at
        cut = f"The file ends before TIFF directory {len(self._seen)} does"
        head = read(offset, layout.tagnosize)
        if len(head) < layout.tagnosize:
            raise truncated(cut)
        (count,) = struct.unpack(layout.tagnoformat, head)
        if count == 0:
            seen = f"TIFF directory {len(self._seen)} is blank"
            raise truncated(f"{seen}, as when a writer or a copy is interrupted")
        if count > _MOST_TAGS:
            raise corrupt(f"TIFF directory {len(self._seen)} is damaged")
        length = count * layout.tagsize
        body = read(offset + layout.tagnosize, length + layout.offsetsize)
        if len(body) < length + layout.offsetsize:
            raise truncated(cut)
        return body[:length], struct.unpack(layout.offsetformat, body[length:])[0]

    def _check_tags(self, entries: bytes) -> None:
        layout = self._format
        word = "Q" if layout.is_bigtiff else "I"
        inline, previous = struct.calcsize(word), 0
        for tag, kind, count, at in struct.iter_unpack(
            f"{layout.byteorder}HH{word}{word}", entries
        ):
            if tag <= previous or not _is_usual(tag, kind, count):
                self._reading.set_loadable(False)
            size, previous = _SIZES.get(kind, 0) * count, tag
            if size > inline and at + size > self._reading.source.size:
                if tag in _NEEDED_FOR_PIXELS:
                    raise truncated("The file ends before the tables that locate its pixels")
                self._reading.blemish(f"The value of its TIFF tag {tag} lies past the file's end")
                self._reading.set_loadable(False)
