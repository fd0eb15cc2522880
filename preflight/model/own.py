"""Tell the user's own dataset from a manifest, without importing its framework."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from preflight.errors import PreflightError

NO_FILES = "Your own dataset has indices, and no files to export. Use Subset(dataset, report.kept)."
_TABLE_LIBRARIES = ("pandas", "polars", "pyarrow", "dask")


@dataclass(frozen=True)
class NamedDataset:
    """Of --dataset. Only the workers import it."""

    name: str

    def __post_init__(self) -> None:
        module, _, attribute = str(self.name).rpartition(":")
        if not module or not attribute or module.startswith("."):
            raise PreflightError(
                f"--dataset takes module:name, such as train:make_dataset, not '{self.name}'."
            )


def descends_from(value: object, package: str, name: str) -> bool:
    return any(
        each.__name__ == name and each.__module__.partition(".")[0] == package
        for each in type(value).__mro__
    )


def is_map_style(value: object) -> bool:
    # An IterableDataset inherits a __getitem__ that only raises.
    has_both = hasattr(type(value), "__len__") and hasattr(type(value), "__getitem__")
    return has_both and not descends_from(value, "torch", "IterableDataset")


def is_own_dataset(source: Any) -> bool:
    package = type(source).__module__.partition(".")[0]
    if package in _TABLE_LIBRARIES or any(
        descends_from(source, "pandas", name) for name in ("DataFrame", "Series")
    ):
        return False
    if isinstance(source, str | bytes | os.PathLike | Mapping | io.IOBase | set):
        return False
    if isinstance(source, list | tuple) or package == "numpy":  # Of samples, unless of paths.
        has_any = getattr(source, "ndim", 1) and len(source)
        return bool(has_any) and not isinstance(source[0], str | os.PathLike)
    return isinstance(source, NamedDataset | Iterable) or callable(source) or is_map_style(source)


def dataset_name(source: Any) -> str:
    if isinstance(source, NamedDataset):
        return source.name
    name = getattr(source, "__name__", None) if callable(source) else None
    return name if isinstance(name, str) else type(source).__name__
