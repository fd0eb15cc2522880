"""A table that the user wrote. Only here are columns and paths inferred from scratch."""

from preflight.model.dataset import Dataset
from preflight.model.table import Table
from preflight.readers.building import from_table
from preflight.readers.protocol import Input
from preflight.readers.stores.cleaned import known_of_cleaned_records
from preflight.readers.tables.opening import table_of_file, table_of_frame


def detect(at: Input) -> Table | None:
    if at.file:
        return table_of_file(at.file, at.options.encoding)
    return None if at.location else table_of_frame(at.value)


def read(table: Table, at: Input) -> Dataset:
    return from_table("a table", table, at, known_of_cleaned_records(table))
