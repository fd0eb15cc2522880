"""What pandas records in a Parquet file beside the columns: its index and its dtypes."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_ABSENT_OR_BROKEN = (ValueError, TypeError, LookupError, ArithmeticError, RecursionError)


def store_range_index(table: pa.Table) -> pa.Table:
    """With a RangeIndex as a column: a start and a step cannot say that a row is gone."""
    with suppress(*_ABSENT_OR_BROKEN):
        recorded = table.schema.pandas_metadata
        (index,) = recorded["index_columns"]
        name, ids = index["name"], range(index["start"], index["stop"], index["step"])
        if len(ids) == len(table) and (name is not None or ids != range(len(table))):
            is_free = name is not None and str(name) not in table.column_names
            field = str(name) if is_free else "__index_level_0__"
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            recorded["columns"].append({"name": name, "field_name": field, **types})
            table = table.append_column(field, pa.array(np.fromiter(ids, np.int64, len(ids))))
            return _record(table, recorded | {"index_columns": [field]})
    return table


def without_index(table: pa.Table) -> pa.Table:
    """A named index is a column like any other. An unnamed one would make all rows differ."""
    names = table.column_names
    table = table.select([i for i, name in enumerate(names) if not _UNNAMED_INDEX.fullmatch(name)])
    with suppress(*_ABSENT_OR_BROKEN):
        columns = [
            column | {"name": column["field_name"]}
            for column in table.schema.pandas_metadata["columns"]
            if column["field_name"] in table.column_names
        ]
        return _record(table, {"index_columns": [], "column_indexes": [], "columns": columns})
    return table.replace_schema_metadata()


def _record(table: pa.Table, recorded: dict[str, Any]) -> pa.Table:
    return table.replace_schema_metadata(table.schema.metadata | {b"pandas": json.dumps(recorded)})
