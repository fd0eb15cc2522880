"""The tables as DataFrames, and the summary as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from preflight.model.result import Result
from preflight.model.summary import plain
from preflight.model.wording import redact
from preflight.outputs.escaping import encodable
from preflight.outputs.tables import parts

if TYPE_CHECKING:
    import pandas as pd

_MISSING_TO_PANDAS = frozenset({"None", "NA", "N/A", "n/a", "null", "NULL"})


def findings_frame(result: Result) -> pd.DataFrame:
    return _frame(parts.finding_parts(result, encodable))


def files_frame(result: Result) -> pd.DataFrame:
    return _frame(parts.file_parts(result, encodable))


def _frame(parts: Iterable[parts.Columns]) -> pd.DataFrame:
    import pandas as pd

    def series(column: Any) -> Any:
        if isinstance(column, list):
            return pd.Series(column, dtype=str)
        if column.dtype.kind == "f":
            return np.where(column < 0, np.nan, column)
        return pd.arrays.IntegerArray(column.astype(np.int64), column < 0)

    frames = [pd.DataFrame({name: series(part[name]) for name in part}) for part in parts]
    return pd.concat(frames, ignore_index=True)


def text_columns(result: Result) -> frozenset[int]:
    """Find the columns that pandas must not interpret: paths, and labels with a class like None."""
    table, samples = result.table, result.samples
    if not table.has_untyped_cells or not samples.labels or samples.labels.are_flags:
        return samples.path_columns
    names = set(samples.labels.names)
    # Among numbers, such a word marks a missing value.
    has_words = any(name[0].isalpha() for name in names - _MISSING_TO_PANDAS)
    if has_words and names & _MISSING_TO_PANDAS:
        return samples.path_columns | {table.find_column(samples.labels.column)}
    return samples.path_columns


def rejected_frame(result: Result) -> pd.DataFrame:
    import pandas as pd

    table, rows = result.table, parts.rejected_rows(result)
    frame = table.frame(rows, text_columns(result))
    frame = frame.rename(columns=parts.earlier_reasons(list(frame.columns)))
    added: dict[str, list[str]] = {}
    if surplus := parts.surplus_columns(result):
        beyond = [cells[len(table.columns) :] + [""] * len(surplus) for cells in table.cells(rows)]
        added = {name: [encodable(cells[n]) for cells in beyond] for n, name in enumerate(surplus)}
    reasons = list(parts.reasons(result, encodable))
    for index, name in enumerate(parts.REASON_COLUMNS):
        added[name] = [reason[index] for reason in reasons]
    for name, cells in added.items():
        frame[name] = pd.Series(cells, dtype=str).array  # Not aligned: an index may repeat.
    return frame


def report_json(result: Result) -> str:
    """Give report.json in ASCII, with no NaN or lone surrogate, so that any parser takes it."""
    return json.dumps(_strict(plain(result.summary)), indent=2, allow_nan=False) + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, str):
        return encodable(redact(value))
    if isinstance(value, Mapping):
        return {_strict(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
