"""Templates such as `train/{id[0]}/{id}.jpg`, which make a path from a row's cells."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from preflight.errors import PreflightError
from preflight.message import Option, Piece
from preflight.model.table import Table, column_index
from preflight.model.wording import shorten
from preflight.storage.locations import is_url, tidy_member

Cells = Mapping[int, Sequence[str]]  # By column; all of one length.

STEM = "stem"
_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]|[^{}]+")
_OPERATION = re.compile(r"(?:\.stem|\[(-?[0-9]{1,6})\])\s*\Z")
_RANGE = re.compile(r"\s*\w+\.\.\w+\s*")
_REDUNDANT = re.compile(r"(?<=[^/:])/(?:\.?/)+")  # Spares the :// by which URLs are redacted.


class Field(NamedTuple):
    column: int
    operations: tuple[int | str, ...] = ()  # An index, or STEM.

    def apply(self, cells: Sequence[str]) -> Sequence[str]:
        for operation in self.operations:
            if isinstance(operation, int):
                cells = [cell[operation : operation + 1 or None] for cell in cells]
            else:
                cells = list(map(stem, cells))
        return cells


@dataclass(frozen=True)
class Template:
    parts: tuple[str | Field, ...]

    @classmethod
    def joining(cls, parts: Iterable[str | Field]) -> Template:
        """Make a template whose neighbouring texts are one part, so that equal ones are equal."""
        joined: list[str | Field] = []
        for part in parts:
            if isinstance(part, str) and joined and isinstance(joined[-1], str):
                joined[-1] = tidy_member(joined[-1] + part)
            elif part:
                joined.append(part)
        return cls(tuple(joined))

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(part.column for part in self.parts if isinstance(part, Field)))

    @property
    def whole_columns(self) -> list[int]:
        """The columns whose cells go into the path as they are."""
        return [column for column in self.columns if Field(column) in self.parts]

    @property
    def fixed_text(self) -> str:
        return " ".join(part for part in self.parts if isinstance(part, str))

    def fill(self, cells: Cells) -> list[str]:
        """The path of each row, not yet normalized. It is empty if one of its cells is empty."""
        pieces = [
            repeat(part) if isinstance(part, str) else part.apply(cells[part.column])
            for part in self.parts
        ]
        paths = list(map("".join, zip(*pieces, strict=False)))
        for column in self.columns:
            if not all(cells[column]):
                paths = [cell and path for cell, path in zip(cells[column], paths, strict=True)]
        return paths

    def spell(self, columns: Sequence[str]) -> str:
        """The text that parses to this template."""
        return "".join(
            part.replace("{", "{{").replace("}", "}}")
            if isinstance(part, str)
            else _spell_field(part, columns)
            for part in self.parts
        )


def stem(cell: str) -> str:
    """The file's name without folders and extension, as in pathlib."""
    name = cell[max(cell.rfind("/"), cell.rfind("\\")) + 1 :]
    return name.rpartition(".")[0] or name


def pad(cells: Sequence[str], width: int) -> list[str]:
    """Pad numbers with zeros to this width, so that 7 becomes 007 and 7.jpg becomes 007.jpg."""
    padded = []
    for cell in cells:
        number, dot, rest = cell.partition(".")
        padded.append(number.zfill(width) + dot + rest if number.isdigit() else cell)
    return padded


def normalize_paths(paths: Iterable[str]) -> list[str]:
    """Give each file one spelling: forward slashes, and no `./` or doubled slash."""
    return list(map(_normalize_path, paths))


def _normalize_path(path: str) -> str:
    if is_url(path):
        return path
    path = path.replace("\\", "/")
    if "//" in path or "/./" in path:
        path = _REDUNDANT.sub("/", path)
    return path.removeprefix("./") or path


def spell_column(index: int, columns: Sequence[str]) -> str:
    """A column's name or, if that is blank, repeated or unfit for a template, its position."""
    for name in (columns[index].strip(), columns[index]):
        is_plain = name.strip() and name.isprintable() and not set(name) & set("{}")
        if is_plain and column_index(columns, name) == index:
            return name
    return f"col{index + 1}"


def _spell_field(field: Field, columns: Sequence[str]) -> str:
    operations = (".stem" if each == STEM else f"[{each}]" for each in field.operations)
    return f"{{{spell_column(field.column, columns)}{''.join(operations)}}}"


def parse_template(text: str, table: Table) -> Template | int:
    """A template, or the index of the column if the text is only a column's name."""
    if (index := column_index(table.columns, text)) is not None:
        return index
    parts: list[str | Field] = []
    for piece in _PIECE.finditer(text):
        if piece[1] is not None:
            parts.append(_parse_field(piece[1], text, table))
        elif piece[0] in ("{", "}"):
            raise _refusal(
                text, f"has a lone '{piece[0]}'", "Pair it, or double it to mean itself."
            )
        elif re.search(r"\*.*[/\\]", text[piece.start() :]) and "*" in piece[0]:
            raise _refusal(
                text, "holds '*' in a folder, which is reserved", "Only its last part may have one."
            )
        else:
            parts.append(piece[0][0] if piece[0] in ("{{", "}}") else piece[0])
    template = Template.joining(parts)
    if template.columns:
        return template
    if "/" in text or "\\" in text:
        raise _refusal(
            text,
            "names no column",
            "Put one in braces, as in images/{id}.jpg, or give a folder as ",
            Option("root"),
            ".",
        )
    return table.find_column(text)


def _parse_field(inner: str, text: str, table: Table) -> Field:
    name = inner
    operations: list[int | str] = []
    index = column_index(table.columns, name)
    while index is None and len(operations) < 8:
        operation = _OPERATION.search(name)
        if operation is None:
            break
        operations.insert(0, int(operation[1]) if operation[1] else STEM)
        name = name[: operation.start()]
        index = column_index(table.columns, name)
    if index is not None and name.strip():
        return Field(index, tuple(operations))
    if not name.strip():
        raise _refusal(text, "has braces without a column's name in them", "Write one, as in {id}.")
    if _RANGE.fullmatch(name):
        raise _refusal(text, "holds a range, which is reserved", "Repeat the flag for each file.")
    if ":" in name and "[" not in name:
        raise _refusal(
            text, "holds a format after ':', which is reserved", "Cells are used as typed."
        )
    if column_index(table.columns, re.split(r"[.\[!]", name)[0]) is not None:
        raise _refusal(text, "holds an unknown operation", "There are two: {id[0]} and {id.stem}.")
    return Field(table.find_column(name), tuple(operations))


def _refusal(text: str, problem: str, *remedy: Piece) -> PreflightError:
    return PreflightError(f"The template '{shorten(text)}' {problem}.", remedy=remedy)
