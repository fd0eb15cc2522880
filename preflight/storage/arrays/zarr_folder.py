"""A zarr array, or a group of them."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from preflight.message import Message
from preflight.model.observations import Failure, Observation
from preflight.model.wording import shorten
from preflight.storage.arrays.array import Array, outside, pickled
from preflight.storage.arrays.folder import ZARR_MARKERS, FolderSource, FolderStore
from preflight.storage.catalogue import Catalogue
from preflight.storage.container import needs
from preflight.storage.locations import member_name
from preflight.storage.source import Source

_RECIPE = """\
import pandas, zarr
array = zarr.open_array(store, path="IMAGE", mode="r")
records = map(array.__getitem__, rows["index"])"""
_LAYOUT_KEYS = ("shape", "dtype", "data_type", "chunks", "chunk_grid")


class ZarrFolder(FolderStore):
    recipe = _RECIPE

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        try:
            from preflight.storage.arrays.zarr_array import ZarrArray
        except ImportError:
            raise needs("zarr", "stores", "'zarr>=3.1'") from None
        self._make = ZarrArray
        self._file = "zarr.json" if self._folder.marker == "zarr.json" else ".zarray"

    @staticmethod
    def recognises(source: Source) -> bool:
        return isinstance(source, FolderSource) and source.marker in ZARR_MARKERS

    def catalogue(self) -> Catalogue:
        catalogue = super().catalogue()
        if catalogue.damage:
            return catalogue
        stale = self._first_stale([*catalogue.fields])
        if stale is None:
            return catalogue
        damage = Message(
            f"The group's consolidated metadata are out of date for '{stale}', so zarr.open "
            "misses records or misreads them.",
            remedy="Run zarr.consolidate_metadata on it.",
        )
        return replace(catalogue, damage=damage)

    def _first_stale(self, names: list[str]) -> str | None:
        """Name an array that the group's consolidated metadata describe wrongly, or omit."""
        consolidated = None if "" in names else self._consolidated()
        if consolidated is None:
            return None
        for name in names:
            listed = consolidated.get(name, {})
            actual = self._array_description(name) or {}
            if any(listed.get(key) != actual.get(key) for key in _LAYOUT_KEYS):
                return shorten(name, 40)
        return None

    def _array_description(self, name: str) -> dict[str, Any] | None:
        found = self._folder.description(posixpath.join(name, self._file))
        return None if found is None or found.get("node_type") == "group" else found

    def _names(self) -> Iterable[str]:
        return self._names_in("")

    def _names_in(self, group: str) -> Iterator[str]:
        try:
            is_group = self._array_description(group) is None
        except Failure:  # It is reported under this name.
            is_group = False
        if not is_group or self._folder.leads_outside(group):
            yield group
            return
        subfolders = self._folder.folders(group)
        if subfolders is not None:
            for name in subfolders:
                yield from self._names_in(posixpath.join(group, name))
        elif not group:
            yield from self._consolidated_names()

    def _consolidated_names(self) -> list[str]:
        """Name the arrays where folders cannot be listed, as on the web."""
        consolidated = self._consolidated()
        if consolidated is None:
            raise Failure(
                Observation.UNREADABLE_FILE,
                "The zarr group cannot be listed.",
                remedy="Run zarr.consolidate_metadata on it.",
            )
        return list(consolidated)

    def _consolidated(self) -> dict[str, dict[str, Any]] | None:
        """The group's own copies of its arrays' descriptions, if it keeps any."""
        is_version_2 = self._file == ".zarray"
        found: Any = self._folder.description(".zmetadata" if is_version_2 else self._file)
        try:
            entries = (found if is_version_2 else found["consolidated_metadata"])["metadata"]
            return {
                member_name(posixpath.dirname(name) if is_version_2 else name): {**description}
                for name, description in entries.items()
                if not is_version_2 or posixpath.basename(name) == self._file
            }
        except (LookupError, TypeError, AttributeError):
            return None

    def _find(self, name: str) -> Array | None:
        if self._folder.leads_outside(name):
            raise outside("It is a link to outside the store")
        description = self._array_description(name)
        if description is None:
            return None
        coding = {key: description.get(key) for key in ("filters", "compressor", "codecs")}
        if "pickle" in json.dumps(coding).lower():
            raise pickled()
        return self._make(self._folder, name, self._file, description)
