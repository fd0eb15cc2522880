"""Short ways to read a manifest and to locate its files."""

import io
import os

import numpy as np
import pytest

from preflight.errors import PreflightError
from preflight.infer.paths.known import NOTHING_KNOWN
from preflight.infer.paths.layout import locate_files
from preflight.model.settings import OPTIONS, parse_settings
from preflight.model.table import Table
from preflight.probing import Prober
from preflight.readers.manifest_file import open_manifest
from preflight.readers.registry import read_dataset
from preflight.readers.tables.opening import table_of_file, table_of_frame
from preflight.storage.storage import Storage
from tests.in_process import InProcessBackend


def read(source, storage=None, **options):
    settings, storage = parse_settings({"cache": False, **options}), storage or Storage()
    probe = Prober(settings, InProcessBackend(1, storage, 0))
    return read_dataset(source, settings, storage, probe)


def read_table(source, encoding=None):
    """Its files need not exist."""
    if not isinstance(source, str | os.PathLike):
        return table_of_frame(source)
    with open_manifest(str(source), str(source), Storage()) as file:
        return table_of_file(file, encoding)


def saved(folder, content, name="train.csv", encoding=None):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, encoding)


def all_cells(manifest):
    return list(manifest.cells(np.arange(len(manifest))))


def written(manifest, rows):
    handle = io.BytesIO()
    manifest.write_rows(np.array(rows, np.int64), handle)
    return handle.getvalue()


def touch(folder, paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def locate(table, storage=None, **options):
    return locate_files(table, NOTHING_KNOWN, parse_settings(options), storage or Storage())


def flags_of(read):
    return [word for option in read.inferred for word in option.arguments()]


def paths_by_role(layout):
    return {column.name: column.paths for column in layout.path_columns}


def options_of(flags):
    """Printed flags as the keyword arguments of preflight.check."""
    options = {}
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        name = flag.removeprefix("--").replace("-", "_")
        options[name] = [*options.get(name, []), value] if OPTIONS[name].repeats else value
    return options


def infer(manifest, **options):
    """A table's layout or a path's dataset, after checking that its flags give it again."""
    find = locate if isinstance(manifest, Table) else read
    layout = find(manifest, **options)
    again = {key: value for key, value in options_of(flags_of(layout)).items() if key != "warn"}
    repeated = find(manifest, storage=options.get("storage"), **again)
    assert (repeated.root, paths_by_role(repeated)) == (layout.root, paths_by_role(layout))
    return layout


def refusal(function, *arguments, **options):
    with pytest.raises(PreflightError) as caught:
        function(*arguments, **options)
    return str(caught.value)
