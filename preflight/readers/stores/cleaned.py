"""Recognise the cleaned.csv of stores, so that it can be checked again without options."""

import re

import numpy as np

from preflight.infer.paths.known import NOTHING_KNOWN, Known
from preflight.infer.picture_fields import EITHER
from preflight.model.table import Table
from preflight.readers.building import ARCHIVE_COLUMNS
from preflight.storage.locations import INSIDE

FIRST_COLUMNS = ARCHIVE_COLUMNS[:2]
_STORE_NAME = re.compile(r"\.[a-z]\w*$")


def item_template(column: int) -> str:
    """Return the template for a column whose cells name items of the row's store."""
    return f"{{store}}{INSIDE}{{col{column + 1}}}"


def known_of_cleaned_records(table: Table) -> Known:
    """Find the columns of items. Such a cell is named after its field and its record."""
    if table.columns[:2] != FIRST_COLUMNS or not len(table):
        return NOTHING_KNOWN
    (cells,) = table.cells(np.arange(1))
    store, index = cells[:2]
    items = []
    if table.columns[:5] == ARCHIVE_COLUMNS:
        partners = [n for n, name in enumerate(table.columns) if name.startswith("mask")]
        items = [2, *partners]
    for column, (name, cell) in enumerate(zip(table.columns, cells, strict=False)):
        endings = tuple(f".{each}" for each in name.split(EITHER))
        is_partner = INSIDE in name  # Its cells name another store.
        if column >= 2 and not is_partner and (cell == f"{name}/{index}" or cell.endswith(endings)):
            items.append(column)
    if not items and index.isdigit() and _STORE_NAME.search(store):
        items = [1]  # The records of a lone array have no field.
    return Known(templates={column: item_template(column) for column in items})
