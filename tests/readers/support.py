"""Short ways to read a manifest and to locate its files."""

import io

import numpy as np
import pytest

from preflight.errors import PreflightError
from preflight.infer.paths.layout import locate_files
from preflight.model.settings import OPTIONS
from preflight.readers.opening import open_dataset
from preflight.storage.storage import Storage


def read(source, encoding=None):
    return open_dataset(source, encoding=encoding, storage=Storage())


def saved(folder, content, name="train.csv", encoding=None):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(path, encoding)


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


def locate(manifest, root=None, image=(), mask=(), target=(), storage=None):
    return locate_files(
        manifest,
        root=root and str(root),
        image=image,
        mask=mask,
        target=target,
        storage=storage or Storage(),
    )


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
    """A layout, after checking that its flags give it again."""
    layout = locate(manifest, **options)
    again = {key: value for key, value in options_of(layout.flags).items() if key != "warn"}
    repeated = locate(manifest, storage=options.get("storage"), **again)
    assert (repeated.root, paths_by_role(repeated)) == (layout.root, paths_by_role(layout))
    return layout


def refusal(function, *arguments, **options):
    with pytest.raises(PreflightError) as caught:
        function(*arguments, **options)
    return str(caught.value)
