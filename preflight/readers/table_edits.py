"""Write a table into an export, with its paths moved and its cells repaired."""

import json
import os
import posixpath
import re
from collections.abc import Sequence
from itertools import count
from typing import BinaryIO, NamedTuple

from preflight.infer.object_cells import is_blank, is_packed, parse_boxes, parse_number, parse_runs
from preflight.model.objects import Conventions, Objects
from preflight.model.repairs import NO_EDIT, Edits
from preflight.model.run_lengths import moved_runs, pack_counts
from preflight.model.samples import Indices, PathColumn, Samples
from preflight.model.table import Move, Table
from preflight.model.transform import Transform

_NUMBER = re.compile(r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?!\w)")
_AREAS = re.compile(r"""(["']area["']\s*:\s*)(\[[^\]]*|[^,}]*)""")
_TAG_STEP = 1000


class TableEditor(NamedTuple):
    table: Table
    roles: Sequence[PathColumn]
    samples: Samples

    def follows_renames(self, role_name: str) -> bool:
        """A file can get a new name only if a cell of its own spells the old one out."""
        for role in (each for each in self.roles if each.name == role_name):
            others = {index for each in self.roles if each is not role for index in each.columns}
            cells = map(self.table.column, set(role.columns) - others)
            return any(all(map(_ends_with_name, column, role.paths)) for column in cells)
        return True

    def write(
        self,
        rows: Indices,
        edits: Edits,
        objects: Objects | None,
        move: Move,
        handle: BinaryIO,
    ) -> None:
        """`objects` are those that were judged. They know which format the cells are in."""
        conventions = None if objects is None else objects.conventions
        moved = [role for role in self.roles if any(map(os.path.isabs, role.paths))]
        if not moved and not edits:
            self.table.write_rows(rows, handle)
            return

        role_of = {index: role.name for role in self.roles[::-1] for index in role.columns}

        def edited(row: int, cells: list[str]) -> dict[int, str]:
            edit, changed = edits.get(row, NO_EDIT), dict(enumerate(cells))
            for index, cell in enumerate(cells):
                if index in role_of:
                    changed[index] = move(edit.path(cell, role_of[index]))
                elif edit.renames:  # A column that was not read may name the row's files too.
                    changed[index] = edit.path(cell, role="")
            labels = self.samples.labels
            if labels and edit.labels and not labels.are_flags:
                index = self.table.columns.index(labels.column)
                changed[index] = edit.label(changed[index])
            if edit.transform:
                changed |= self._geometry(cells, edit.transform, conventions)
            return {index: text for index, text in changed.items() if text != cells[index]}

        self.table.write_edited_rows(rows, edited, handle)

    def _geometry(
        self, cells: list[str], transform: Transform, conventions: Conventions | None
    ) -> dict[int, str]:
        changed: dict[int, str] = {}
        sizes, columns = self.samples.size_columns, self.samples.object_columns
        if sizes and transform.changes_frame and not is_blank(cells[sizes[0]]):
            changed.update(zip(sizes, map(str, transform.target), strict=True))
        if columns is None or conventions is None:
            return changed
        texts = [cells[index] for index in columns.boxes]
        if len(texts) == 1:
            changed[columns.boxes[0]] = _with_boxes(texts[0], transform, conventions.box_format)
        elif texts and not all(map(is_blank, texts)):
            values = [parse_number(text, self.table.has_decimal_commas) for text in texts]
            mark = "," if any("," in text for text in texts) else "."
            box = transform.box(values, conventions.box_format)
            changed.update(
                zip(columns.boxes, (str(n).replace(".", mark) for n in box), strict=True)
            )
        if columns.runs is not None and transform.changes_frame:
            changed[columns.runs] = _with_runs(
                cells[columns.runs], transform, conventions.run_format
            )
        return changed


def _ends_with_name(cell: str, path: str) -> bool:
    return not path or cell.strip().endswith(posixpath.basename(path).rpartition("::")[2])


def _with_boxes(cell: str, transform: Transform, box_format: str) -> str:
    """Replace only the boxes' numbers, whatever stands around them.

    The cell is parsed a second time with a tag for each number, which shows where each value is.
    """
    tags = count(1, _TAG_STEP)
    tagged = _NUMBER.sub(lambda _: str(next(tags)), cell)
    numbers: dict[int, float] = {}
    for box, places in zip(parse_boxes(cell), parse_boxes(tagged), strict=True):
        if box.values and places.values:
            is_in_percent = not places.values[0].is_integer()  # The parser divided its tag.
            scale = 100 if is_in_percent else 1
            for tag, value in zip(
                places.values, transform.box(box.values, box_format), strict=True
            ):
                numbers[round(tag * scale) // _TAG_STEP] = round(value * scale, 7)
    positions = count()
    cell = _NUMBER.sub(lambda number: str(numbers.get(next(positions), number[0])), cell)
    return cell if transform.scale == 1 else _with_areas(cell, transform.scale**2)


def _with_areas(cell: str, factor: float) -> str:
    def scaled(number: re.Match[str]) -> str:
        area = float(number[0]) * factor
        return str(round(area) if number[0].isdecimal() else round(area, 2))

    return _AREAS.sub(lambda found: found[1] + _NUMBER.sub(scaled, found[2]), cell)


def _with_runs(cell: str, transform: Transform, run_format: str) -> str:
    is_coco = run_format == "coco"
    masks = [moved_runs(runs, run_format, transform, is_coco) for runs in parse_runs(cell, is_coco)]
    if not masks:
        return cell
    if "{" in cell:
        size = list(transform.target[::-1])
        records = [{"size": size, "counts": pack_counts(counts)} for counts in masks]
        return json.dumps(records if cell.lstrip().startswith("[") else records[0])
    if is_packed(cell):
        return pack_counts(masks[0])
    return json.dumps(masks[0]) if "[" in cell else " ".join(map(str, masks[0]))
