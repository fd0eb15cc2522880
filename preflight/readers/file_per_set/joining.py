"""The objects of several annotation files as one table."""

from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np

from preflight.message import FilePath, Message
from preflight.model.issues import Issue
from preflight.model.objects import NO_CLASS, Integers, Objects, Ragged
from preflight.model.wording import quoted


def join_objects(files: Sequence[tuple[str, Objects]]) -> Objects:
    """Join the objects of named files. Each file has a declared size for each of its rows."""
    tables = [table for _, table in files]
    if len(tables) == 1:
        return tables[0]
    sizes = [table.declared_sizes for table in tables if table.declared_sizes is not None]
    first_rows = list(accumulate(map(len, sizes), initial=0))
    firsts = list(accumulate(map(len, tables), initial=0))
    written = list(dict.fromkeys(chain.from_iterable(t.written_classes for t in tables)))
    codes = {text: code for code, text in enumerate(written)}
    declared = dict(chain.from_iterable((t.declared_classes or {}).items() for t in tables[::-1]))
    rows, classes, issues = [], [], []
    for (name, table), first_row, first in zip(files, first_rows, firsts, strict=False):
        rows.append(_shifted(table.rows, first_row))
        recoded = np.array([*map(codes.__getitem__, table.written_classes), NO_CLASS], np.int32)
        classes.append(recoded[table.classes])
        for issue in (*table.issues, *_disagreements(name, table, declared)):
            row = issue.row + first_row if issue.row >= 0 else issue.row
            index = issue.object + first if issue.object >= 0 else issue.object
            issues.append(issue._replace(row=row, object=index))
    return Objects(
        tables[0].conventions,
        np.concatenate(rows),
        np.concatenate(classes),
        written,
        np.concatenate([table.boxes for table in tables]),
        np.concatenate([table.has_box for table in tables]),
        np.concatenate([table.crowd for table in tables]),
        _join_lists([table.polygons for table in tables], firsts),
        _join_lists([table.runs for table in tables], firsts),
        _join_lists([table.packed for table in tables], firsts),
        _join_lists([table.points for table in tables], firsts),
        [object_id for table in tables for object_id in table.ids or ()] or None,
        declared or None,
        np.concatenate(sizes),
        issues,
        rigid={
            first + n for table, first in zip(tables, firsts, strict=False) for n in table.rigid
        },
    )


def _shifted(rows: Integers, by: int) -> Integers:
    return np.where(rows < 0, rows, rows + by)


def _join_lists(lists: list[Ragged], firsts: list[int]) -> Ragged:
    starts = accumulate((len(each.values) for each in lists), initial=0)
    offsets = [each.offsets[1:] + start for each, start in zip(lists, starts, strict=False)]
    return Ragged(
        np.concatenate([each.owners + first for each, first in zip(lists, firsts, strict=False)]),
        np.concatenate([[0], *offsets]),
        np.concatenate([each.values for each in lists]),
    )


def _disagreements(name: str, table: Objects, declared: dict[str, str]) -> list[Issue]:
    """Compare one file's categories with those of all the files, which is all that rules see."""
    categories = table.declared_classes or declared
    issues = []
    renamed = [key for key in categories if categories[key] != declared[key]]
    if renamed:
        message = Message(
            FilePath(name),
            f" gives the category ids {quoted(renamed)} other names than another split does, "
            "so a model is scored against the wrong classes.",
        )
        issues.append(Issue("annotation-risk", message))
    for code, text in enumerate(table.written_classes):
        if text in declared and text not in categories:
            message = Message(
                f"The category {text} is not among those that ", FilePath(name), " declares."
            )
            indices = np.flatnonzero((table.classes == code) & (table.rows >= 0)).tolist()
            issues += [
                Issue("unknown-class", message, int(table.rows[i]), i, role="image")
                for i in indices
            ]
    return issues
