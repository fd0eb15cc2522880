"""The points in a folder's tables, as objects. Those of one line are one object."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from preflight.infer.pixels import Pixels
from preflight.infer.table_points import are_fractions, point_columns, visible_points
from preflight.model.findings import Severity
from preflight.model.issues import BAD_ANNOTATION, NO_ROW, Issue
from preflight.model.majority import mostly, spread
from preflight.model.objects import Conventions, Floats, ObjectList, Objects
from preflight.model.samples import Flags
from preflight.model.table import has_no_names
from preflight.model.wording import quoted, shorten
from preflight.readers.folders.other_columns import Points, find_other_columns, free_columns
from preflight.readers.folders.tables import FolderTable

_PROBED_LINES = 8
_LEAST_REACH = 0.25  # As a share of a picture's side.


def with_points(tables: list[FolderTable], present: set[str], pixels: Pixels) -> list[FolderTable]:
    """The objects of a dataset have one unit, so a table in another stays as it is."""
    found = [_points_in(table, present, pixels) for table in tables]
    unit = next((points.are_fractions for points in found if points), None)
    return [
        replace(table, other_columns=find_other_columns(table.dataset, points))
        if points and points.are_fractions == unit
        else table
        for table, points in zip(tables, found, strict=True)
    ]


def _points_in(table: FolderTable, present: set[str], pixels: Pixels) -> Points | None:
    """Numbers that lie outside the pictures are other places, such as a tile's in its slide."""
    cells = table.dataset.table
    columns = point_columns(cells, free_columns(table.dataset))
    if not columns or table.is_submission or _may_be_other_numbers(table, columns):
        return None
    lines = spread([n for n, image in enumerate(table.images) if image in present], _PROBED_LINES)
    points = {
        table.images[line]: visible_points(cells, [record[index] for index in columns])
        for line, record in zip(lines, cells.cells(np.array(lines, int)), strict=True)
    }
    probed = {image: np.array(own) for image, own in points.items() if own}
    if not probed:
        return None
    in_fractions = are_fractions(np.concatenate(list(probed.values())))
    sizes = np.ones((len(probed), 2)) if in_fractions else pixels.sizes(list(probed))
    shares = [own / np.maximum(size, 1) for own, size in zip(probed.values(), sizes, strict=True)]
    if has_no_names(cells.columns):  # Flags, ratings and probabilities lie in any picture.
        are_spread = np.concatenate(shares).max() > _LEAST_REACH and not in_fractions
        lie_inside = are_spread and all(_are_inside(own).all() for own in shares)
    else:
        lie_inside = mostly(mostly(_are_inside(own)) for own in shares)
    return Points(columns, in_fractions) if lie_inside else None


def _may_be_other_numbers(table: FolderTable, columns: Sequence[int]) -> bool:
    if table.dataset.samples.labels:  # Beside a class, one x and y are seldom in the picture.
        return len(columns) == 2
    # Without names, `class x y x y` twice over would pass for five points.
    has_classes = has_no_names(table.dataset.table.columns) and table.other_columns.like_classes
    return bool(has_classes or table.other_columns.values)


def _are_inside(shares: Floats) -> Flags:
    return np.asarray(((shares >= 0) & (shares <= 1)).all(axis=1))


def objects_of_points(tables: Sequence[FolderTable]) -> Objects | None:
    """Also tells each table which objects are its own.

    Tables with the same columns often repeat one another, so a row takes those from the first.
    """
    found = ObjectList()
    rows_by_columns: dict[tuple[str, ...], set[int]] = {}
    with_own = [(table, table.points) for table in tables if table.points]
    for table, (columns, _) in with_own:
        cells, ends = table.dataset.table, [len(found)]
        named = rows_by_columns.setdefault(tuple(cells.columns[i] for i in columns), {NO_ROW})
        records = cells.cells(np.arange(len(cells)))
        lines = ([record[index] for index in columns] for record in records)
        for row, line in zip(table.rows.tolist(), lines, strict=True):
            points = [] if row in named else visible_points(cells, line)
            if points is None:
                found.issues.append(_no_numbers(row, line))
            elif points:
                found.add(row, points=list(chain.from_iterable(points)))
            ends.append(len(found))
        table.object_starts, table.object_ends = np.array(ends[:-1]), np.array(ends[1:])
        named.update(table.rows.tolist())
    if not len(found):
        return None
    in_fractions = any(points.are_fractions for _, points in with_own)
    return found.finish(Conventions("xyxyn" if in_fractions else "xyxy"))


def _no_numbers(row: int, cells: Sequence[str]) -> Issue:
    """People mark a hidden point in many ways, and their loaders may know this one."""
    seen = f"Its points, {quoted([shorten(','.join(cells))])}, are not all numbers."
    return Issue(BAD_ANNOTATION, seen, row, role="image", severity=Severity.WARNING)
