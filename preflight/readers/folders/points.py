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
from preflight.model.objects import Conventions, ObjectList, Objects
from preflight.model.wording import quoted, shorten
from preflight.readers.folders.tables import FolderTable

_PROBED_LINES = 8


def with_points(table: FolderTable, present: set[str], pixels: Pixels) -> FolderTable:
    """Numbers that lie outside the pictures are other places, such as a tile's in its slide."""
    cells, samples = table.dataset.table, table.dataset.samples
    columns = point_columns(cells, {*samples.path_columns, *(samples.size_columns or ())})
    if not columns or table.is_submission:
        return table
    lines = spread([n for n, image in enumerate(table.images) if image in present], _PROBED_LINES)
    points = {
        table.images[line]: visible_points(cells, [record[index] for index in columns])
        for line, record in zip(lines, cells.cells(np.array(lines, int)), strict=True)
    }
    probed = {image: np.array(own) for image, own in points.items() if own}
    if not probed:
        return table
    sizes = pixels.sizes(list(probed))
    if are_fractions(np.concatenate(list(probed.values()))):
        sizes = np.ones_like(sizes)
    pairs = zip(probed.values(), sizes, strict=True)
    lie_inside = mostly(mostly(((own >= 0) & (own <= size)).all(axis=1)) for own, size in pairs)
    return replace(table, points=columns) if lie_inside else table


def objects_of_points(tables: Sequence[FolderTable]) -> Objects | None:
    """A row gets the points of the first table that names it, since others often repeat those."""
    found, named = ObjectList(), {NO_ROW}
    for table in tables:
        cells, ends = table.dataset.table, [len(found)]
        lines = zip(*map(cells.column, table.points), strict=True)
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
    objects = found.finish(Conventions())
    in_fractions = are_fractions(objects.points.values.astype(float))
    return replace(objects, conventions=Conventions("xyxyn")) if in_fractions else objects


def _no_numbers(row: int, cells: Sequence[str]) -> Issue:
    """People mark a hidden point in many ways, and their loaders may know this one."""
    seen = f"Its points, {quoted([shorten(','.join(cells))])}, are not all numbers."
    return Issue(BAD_ANNOTATION, seen, row, role="image", severity=Severity.WARNING)
