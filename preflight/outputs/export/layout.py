"""What an export holds, and where in it each file lies."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from preflight.decode.examine import companions
from preflight.errors import PreflightError
from preflight.message import Message, Text
from preflight.model.dataset import ExportFile, Write
from preflight.model.repairs import FileRepair, Repairs
from preflight.model.result import Result
from preflight.model.table import Move
from preflight.model.wording import quoted_paths
from preflight.outputs.export.companion_files import CompanionFiles
from preflight.outputs.export.origin import archive_of, cannot_export
from preflight.outputs.kept_files import kept_items
from preflight.storage.locations import split_member
from preflight.storage.series import find_series, is_pattern
from preflight.storage.storage import Storage

KEEPS_FOLDER = ".keep"  # An empty file, without which its folder would be left out.


@dataclass(frozen=True)
class Contents:
    """Each key is a relative path that stays inside the export."""

    originals: dict[str, str]  # The real path, or the member, that it links to or copies.
    written: dict[str, Write]
    notes: list[Text]
    archive: str  # The zip of which the originals are members, if they are.
    sizes: dict[str, int]  # Of all the dataset's own items, rejected ones too, by their places.
    place_of: Callable[[str], str]  # From an item's path.
    move: Move
    repaired: dict[str, tuple[str, FileRepair]]  # The originals that are written anew, by path.


def plan_contents(result: Result, folder: Path) -> Contents:
    root, records = result.root, result.facts.records[: result.manifest_item_count]
    present = [result.paths[item] for item in np.flatnonzero(records["found"]).tolist()]
    kept = [result.paths[item] for item in kept_items(result)]
    archive_of(root, present)  # It refuses URLs before anything is listed.

    def move(path: str) -> str:
        """Called as the manifests are written, when the places are known."""
        is_ours = os.path.isabs(path) and isinstance(places, _Places) and places.holds(path)
        return os.path.join(os.path.abspath(folder), places.of(path)) if is_ours else path

    repairs = result.repairs or Repairs()
    renamed = {result.paths[item]: path for item, path in repairs.paths.items()}

    def place_of(path: str) -> str:
        return places.of(renamed.get(path, path))

    beside = result.dataset.export_files(result.cleaning, move)
    companions = CompanionFiles(result, [file.path for file in beside])
    beside += companions.files
    new_paths = ([renamed.get(path, path) for path in paths] for paths in (present, kept))
    emptied = _emptied_class_folders(result, *new_paths)
    beside += [ExportFile.holding(f"{each}/{KEEPS_FOLDER}", b"") for each in emptied]
    linked = [file.path for file in beside if file.write is None]
    places: _Places | _Members
    archive = archive_of(root, [*present, *linked])
    if archive:
        places, linked = _Members(root), linked + kept
    else:
        storage = Storage()
        linked += [each for path in kept for each in _files_of(root, path, storage)]
        # Rejected files count too, so that the layout does not change with the verdict.
        places = _Places(root, [*present, *linked], [file.path for file in beside if file.write])
    written = {places.of(file.path): file.write for file in beside if file.write}
    originals: dict[str, str] = {}
    for path in linked:
        place, real = place_of(path), places.real(path)
        if place in written or originals.setdefault(place, real) != real:
            raise cannot_export(
                path,
                "another file has the same place in the export.",
                "Rename it, or write its path without '..'.",
            )
    notes = [*_notes(place_of, present, kept, emptied), *companions.notes]
    byte_counts = records["bytes"][records["found"]].tolist()
    sizes = dict(zip(map(place_of, present), byte_counts, strict=True))
    files = ((result.paths[item], repairs.files.get(item)) for item in kept_items(result))
    repaired = {place_of(path): (path, repair) for path, repair in files if repair}
    return Contents(originals, written, notes, archive, sizes, place_of, move, repaired)


def _emptied_class_folders(result: Result, present: list[str], kept: list[str]) -> list[str]:
    """List the emptied folders of classes that another split still has.

    Without them, the splits would number their classes differently.
    """
    labels = result.samples.labels
    if not (labels and labels.are_folders):
        return []
    remaining = set(map(os.path.dirname, kept))
    classes = set(map(os.path.basename, remaining)).intersection(labels.names)
    emptied = set(map(os.path.dirname, present)) - remaining
    return sorted(folder for folder in emptied if os.path.basename(folder) in classes)


def _files_of(root: str, path: str, storage: Storage) -> list[str]:
    location = os.path.join(root, path)
    if not os.path.isfile(location) and (series := find_series(location, storage)):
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
        leaves_root = not all((folder + os.sep).startswith(inside) for folder in folders)
        if leaves_root and not has_relative:
            self._start = _common(folders)  # The root of a DataFrame is only the current folder.
        folders |= {"", *map(os.path.dirname, written)}
        self._top = _common(os.path.join(self._start, folder) for folder in folders)

    def holds(self, path: str) -> bool:
        return not self.of(path).startswith(os.pardir + os.sep)

    def of(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._place_of_folder(folder), name)

    def _relative(self, folder: str) -> str:
        place = os.path.relpath(os.path.join(self._start, folder), self._top)
        return "" if place == os.curdir else place

    def real(self, path: str) -> str:
        """Resolve all links, since one could lie in an export which is replaced later."""
        folder, name = os.path.split(os.path.join(self._root, path))
        real = os.path.join(self._real_folder(folder), name)
        return os.path.realpath(real) if os.path.islink(real) else real


class _Members:
    """The export stands for the top of the zip."""

    def __init__(self, root: str) -> None:
        self._root = root

    def real(self, path: str) -> str:
        """Give the member's name, which never leads upwards."""
        split = split_member(os.path.join(self._root, path))
        return split[1] if split else os.path.basename(path)

    def of(self, path: str) -> str:
        # Windows reads a colon as a drive or a stream.
        name = self.real(path)
        return os.path.normpath(name.replace(":", "_") if os.name == "nt" else name)


def _common(folders: Iterable[str]) -> str:
    try:
        return os.path.commonpath(list(map(os.path.normpath, folders)))
    except ValueError:
        raise PreflightError(
            "Cannot export files from several drives in one layout.",
            remedy="Move them to one drive.",
        ) from None


def _notes(
    place_of: Callable[[str], str], present: list[str], kept: list[str], emptied: list[str]
) -> Iterator[Text]:
    emptied_places = list(map(place_of, emptied))
    if emptied:
        yield Message(
            "No image is left in ",
            quoted_paths(emptied_places),
            ". The folder stays, so that all splits number their classes alike.",
            remedy="Give ImageFolder allow_empty=True.",
        )
    before = {os.path.dirname(place_of(path)) for path in present}
    after = {os.path.dirname(place_of(path)) for path in kept}.union(emptied_places)
    lost = sorted(before - after - {""})
    if lost:
        yield Message(
            "The export has no file of ",
            quoted_paths(lost),
            ". If a folder is a class, that class is lost there, "
            "and the later class numbers shift.",
        )
