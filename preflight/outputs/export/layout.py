"""What an export holds, and where in it each file lies."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from preflight.decode.examine import companions
from preflight.errors import PreflightError
from preflight.items.locations import is_url, split_member
from preflight.items.series import find_series, is_pattern
from preflight.items.storage import Storage
from preflight.model.dataset import Writer
from preflight.model.result import Result
from preflight.model.wording import quoted, shorten
from preflight.outputs.kept_files import kept_items


@dataclass(frozen=True)
class Contents:
    """Each key is a relative path that stays inside the export."""

    originals: dict[str, str]  # The real path of the file that it links to or copies.
    written: dict[str, Writer]
    notes: list[str]


def require_local_files(root: str, paths: Iterable[str]) -> None:
    for path in paths:
        if is_url(root) or is_url(path):
            raise PreflightError(
                f"Cannot export {shorten(path)}: it lies behind a URL. Download the dataset and "
                "check that copy, or train on the cleaned manifest."
            )
        if "::" in path and split_member(os.path.join(root, path)):
            raise PreflightError(
                f"Cannot export {shorten(path)}: it lies inside a store, and is no file of its "
                "own. Unpack the store and check that folder, or train on the cleaned manifest."
            )


def plan_contents(result: Result) -> Contents:
    root, found = result.root, result.facts.records["found"][: result.own_items]
    present = [result.paths[item] for item in np.flatnonzero(found).tolist()]
    require_local_files(root, present)
    kept = [result.paths[item] for item in kept_items(result)]
    beside = list(result.dataset.export_files(result))
    linked = [file.path for file in beside if file.write is None]
    linked += [each for path in kept for each in _files_of(root, path)]
    # Rejected files count too, so that the layout does not change with the verdict.
    places = _Places(root, [*present, *linked], [file.path for file in beside if file.write])
    written = {places.of(file.path): file.write for file in beside if file.write}
    originals: dict[str, str] = {}
    for path in linked:
        place, real = places.of(path), places.real(path)
        if place in written or originals.setdefault(place, real) != real:
            raise PreflightError(
                f"Cannot export {shorten(path)}: another file has the same place in the export. "
                "Rename it, or write its path without '..'."
            )
    return Contents(originals, written, list(_notes(result, places, present, kept)))


def _files_of(root: str, path: str) -> list[str]:
    location = os.path.join(root, path)
    if not os.path.isfile(location) and (series := find_series(location, Storage())):
        folder = os.path.dirname(path) if is_pattern(path) else path
        return [os.path.join(folder, name) for name in series.files]
    return [path, *companions(location)]


class _Places:
    """The export stands for the root, or for a folder above it where paths lead out of that."""

    def __init__(self, root: str, originals: Sequence[str], written: Sequence[str]) -> None:
        self._root = root
        self._real_folder = cache(os.path.realpath)
        self._place_of_folder = cache(self._relative)
        folders = set(map(os.path.dirname, originals))
        has_relative = not all(map(os.path.isabs, folders))
        folders |= set(filter(os.path.isabs, map(os.path.dirname, written)))
        inside = os.path.join(root, "")
        self._start = root  # Of relative paths.
        if (
            folders
            and not has_relative
            and not all((f + os.sep).startswith(inside) for f in folders)
        ):
            self._start = _common(folders)  # The root of a DataFrame is only the current folder.
        folders |= {"", *map(os.path.dirname, written)}
        self._top = _common(os.path.join(self._start, folder) for folder in folders)

    def of(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._place_of_folder(folder), name)

    def _relative(self, folder: str) -> str:
        place = os.path.relpath(os.path.join(self._start, folder), self._top)
        return "" if place == os.curdir else place

    def real(self, path: str) -> str:
        """Never a link, since that could lie in an export which is replaced later."""
        folder, name = os.path.split(os.path.join(self._root, path))
        real = os.path.join(self._real_folder(folder), name)
        return os.path.realpath(real) if os.path.islink(real) else real


def _common(folders: Iterable[str]) -> str:
    try:
        return os.path.commonpath(list(map(os.path.normpath, folders)))
    except ValueError:
        raise PreflightError(
            "Cannot export files from several drives in one layout. Move them to one drive."
        ) from None


def _notes(result: Result, places: _Places, present: list[str], kept: list[str]) -> Iterator[str]:
    remaining = {os.path.dirname(places.of(path)) for path in kept}
    own = {os.path.dirname(places.of(path)) for path in present}
    if lost := sorted(own - remaining - {""}):
        yield (
            f"The export has no file of {quoted(lost)}. If a folder is a class, that class is "
            "lost there, and the later class numbers shift."
        )
    if any(map(os.path.isabs, kept)):
        yield "Absolute paths in the exported manifest still name the originals."
