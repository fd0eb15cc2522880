"""A text file's bytes, cut into lines, so that any of them can be written back unchanged."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option
from preflight.model.samples import Indices
from preflight.model.table import Table
from preflight.model.wording import shorten

_BLOCK_BYTES = 1 << 14
_SCAN_UNITS = 1 << 22
_CONTROL_CODE = re.compile("[\0-\x08\x0e-\x19\x1c-\x1f]")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

_ASK_FOR_ENCODING = Message(
    "Name its encoding with ", Option("encoding"), ", such as utf-8, cp1251 or shift_jis."
)


_ASK_FOR_TABLE = Message(
    "Give a CSV, JSON Lines, Parquet or xlsx file, or a folder. "
    "If it is UTF-16 text without a byte-order mark, add ",
    Option("encoding", "utf-16"),
    ".",
)


class TextFile:
    """Text and the bytes of each line. Lines count from 0, and end with LF, CR LF or CR."""

    def __init__(self, name: str, content: bytes, encoding: str | None) -> None:
        self.name = name
        self.content = content
        self.codec = _exact_codec(encoding or _detect_encoding(name, content), content)
        self.is_detected = not encoding
        # On Linux a file name is any bytes, and this handler leads back to the same ones.
        self._errors = "surrogateescape" if self.codec == "utf-8" else "strict"
        mark = "\ufeff".encode(self.codec, "ignore")
        start = len(mark) if content.startswith(mark) else 0
        self.offsets = _line_offsets(content, self.codec, start)
        self._refuse_undecodable()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def decode(self, content: bytes) -> str:
        return content.decode(self.codec, self._errors)

    def encode(self, text: str) -> bytes:
        return text.encode(self.codec, self._errors)

    def lines(self, first: int = 0) -> io.TextIOWrapper:
        stream = io.BytesIO(self.content)
        stream.seek(int(self.offsets[first]))
        return io.TextIOWrapper(stream, self.codec, self._errors, newline="")

    def _refuse_undecodable(self) -> None:
        try:
            if self._errors == "strict":
                self.decode(self.content)
        except UnicodeError as error:
            line = max(1, np.searchsorted(self.offsets, getattr(error, "start", 0), "right"))
            raise PreflightError(
                f"Line {line} of ",
                FilePath(self.name),
                f" is not {self.codec} text.",
                remedy=_ASK_FOR_ENCODING,
            ) from error

    def refuse_binary(self) -> None:
        head = self.lines().read(4096)
        first_line = head.partition("\n")[0]
        # A tenth of random bytes are control codes; a few in a cell do not make a file binary.
        has_many_codes = len(_CONTROL_CODE.findall(head)) > 4 + len(head) // 25
        if "\0" in first_line or has_many_codes:
            raise PreflightError(
                FilePath(self.name), " holds binary data, not a table.", remedy=_ASK_FOR_TABLE
            )


class TextTable(Table):
    """A table whose rows are ranges of lines in a text file."""

    is_text_file = True

    def __init__(self, text: TextFile, location: str | None, suffix: str) -> None:
        super().__init__(text.name, location, suffix)
        self.text = text
        self.may_hold_raw_names = text.is_detected and text.codec == "cp1252"
        self._preamble_end = int(text.offsets[0])
        self._starts = self._ends = text.offsets[:0]
        if text.is_detected and text.codec != "utf-8":
            note = Message(
                FilePath(self.name),
                f" is not UTF-8 and was read as {text.codec}.",
                remedy=[
                    "If names or labels look wrong, name its encoding with ",
                    Option("encoding"),
                    ".",
                ],
            )
            self.notes.append(note)

    def _set_rows(self, body_line: int, first_lines: Indices, end_lines: Indices) -> None:
        self._preamble_end = int(self.text.offsets[body_line])
        self._starts = self.text.offsets[first_lines]
        self._ends = self.text.offsets[end_lines]
        self.lines = first_lines + 1

    def __len__(self) -> int:
        return len(self._starts)

    def write_rows(self, rows: Indices, handle: BinaryIO) -> None:
        handle.write(self.text.content[: self._preamble_end])
        for block in self._byte_blocks(rows):
            handle.write(block)

    def _row_texts(self, rows: Indices) -> Iterator[tuple[int, str]]:
        for row in rows.tolist():
            yield row, self.text.decode(self.text.content[self._starts[row] : self._ends[row]])

    def _write_extended(
        self, text: str, extension: str, handle: BinaryIO, before: str = ""
    ) -> None:
        """Write text with an extension at the end of its last line, or before a closing mark."""
        end = text.rindex(before) if before else len(text.rstrip("\r\n"))
        handle.write(self.text.encode(text[:end] + extension + text[end:]))

    def _line_blocks(self, rows: Indices) -> Iterator[io.StringIO]:
        for block in self._byte_blocks(rows):
            yield io.StringIO(self.text.decode(block), newline="")

    def _byte_blocks(self, rows: Indices) -> Iterator[bytes]:
        """The bytes of these rows, some whole rows at a time."""
        if not len(rows):
            return
        starts, ends = self._starts[rows], self._ends[rows]
        cuts = np.flatnonzero(np.diff(np.cumsum(ends - starts) // _BLOCK_BYTES)) + 1
        content = self.text.content
        for begin, end in zip(np.split(starts, cuts), np.split(ends, cuts), strict=True):
            if np.array_equal(begin[1:], end[:-1]):
                yield content[begin[0] : end[-1]]
            else:
                yield b"".join(map(content.__getitem__, map(slice, begin.tolist(), end.tolist())))


def decoded(name: str, content: bytes, encoding: str | None) -> str:
    return TextFile(name, content, encoding).lines().read() if content else ""


def _detect_encoding(name: str, content: bytes) -> str:
    if content.isascii():
        return "utf-8"
    from charset_normalizer import from_bytes

    # File names are not prose, so the detector gets the least sample to judge by style. It then
    # takes an encoding that fits all the bytes, and prefers a byte-order mark's, then UTF-8.
    best = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,  # A cell such as "encoding=cp1252" declares nothing.
    ).best()
    if best is None:
        problem = " holds binary data, or text in an encoding that preflight does not detect."
        raise PreflightError(FilePath(name), problem, remedy=_ASK_FOR_ENCODING)
    return best.encoding


def _exact_codec(encoding: str, content: bytes) -> str:
    """Name the encoding so that any line decodes alone, without a byte-order mark."""
    try:
        "\n".encode(encoding)
        codec = codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError) as error:
        message = f"'{shorten(encoding)}' is not a text encoding."
        raise PreflightError(message, remedy=_ASK_FOR_ENCODING) from error
    if codec in ("idna", "punycode", "utf-7", "unicode-escape", "raw-unicode-escape"):
        raise PreflightError(f"A manifest cannot be read as {codec}.", remedy="Save it as UTF-8.")
    if codec in ("utf-16", "utf-32"):
        is_big_endian = content.startswith((b"\xfe\xff", b"\0"))
        return f"{codec}-be" if is_big_endian else f"{codec}-le"
    return codec


def _line_offsets(content: bytes, codec: str, start: int) -> NDArray[np.uint32]:
    """Where each line starts, and where the last one ends."""
    width = len("\n".encode(codec))
    feed, carriage = np.frombuffer("\n\r".encode(codec), f"u{width}")
    units = np.frombuffer(content, f"u{width}", len(content) // width)
    parts = [np.array([start], np.uint32)]
    for first in range(0, len(units), _SCAN_UNITS):
        block = units[first : first + _SCAN_UNITS]
        following = units[first + 1 : first + _SCAN_UNITS + 1]
        is_end = block == carriage
        is_end[: len(following)] &= following != feed
        is_end |= block == feed
        parts.append(((np.flatnonzero(is_end) + first + 1) * width).astype(np.uint32))
    offsets = np.concatenate(parts)
    return offsets if offsets[-1] == len(content) else np.append(offsets, np.uint32(len(content)))
