"""What a loader needs beside the images comes along, without the samples that were rejected."""

import io
import json
import posixpath
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Text
from preflight.model.dataset import ExportFile
from preflight.model.observations import Failure
from preflight.model.repairs import NO_EDIT
from preflight.model.result import Result
from preflight.model.vocabulary.files import case_of, names_image
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import quoted, shorten
from preflight.readers.companions import Companions, find_companions
from preflight.readers.file_lists import as_table, file_names_in, naming_column
from preflight.storage.file_index import FileIndex, FilesByFolder, folder_of
from preflight.storage.locations import join
from preflight.storage.source import MAX_WHOLE_BYTES
from preflight.storage.storage import Storage

# In these, every list holds whole cases, and these keys count the lists.
_DECATHLON, _COUNTS = "dataset.json", {"numTraining": "train", "numTest": "test"}


class CompanionFiles:
    def __init__(self, result: Result, exported: Collection[str]) -> None:
        """`exported` has the files that the dataset's own reader hands over."""
        self.files: list[ExportFile] = []
        self.notes: list[Text] = []
        prefix = result.dataset.folder_prefix or ""
        self._folder = FileIndex(join(result.root, prefix) if prefix else result.root, Storage())
        paths = [path.removeprefix(prefix) for path in result.paths[: result.manifest_item_count]]
        items = result.roles[0].items
        images = {paths[item] for item in np.unique(items[items >= 0]).tolist()}
        self._kept = {paths[item] for item in items[result.kept & (items >= 0)].tolist()}
        edits = result.cleaning.edits
        self._edits = {paths[items[row]]: edit for row, edit in edits.items() if edit.renames}
        used = {*paths, *(path.removeprefix(prefix) for path in (*exported, *result.dataset.used))}
        is_whole_folder = result.dataset.folder_prefix is not None
        tree = self._folder.files() if is_whole_folder else self._folders_of(images)
        set_aside = [path.removeprefix(prefix) for path in result.dataset.set_aside]
        self._found: Companions = find_companions(self._folder, tree, images, used, set_aside)
        for path, owners in self._found.sidecars.items():
            if not self._kept.isdisjoint(owners):
                self.files.append(ExportFile(prefix + path))
        lists = self._found.lists if is_whole_folder else []
        for path in (*lists, *self._found.descriptions):
            content = self._cleaned(path)
            self.files.append(ExportFile.holding(prefix + path, content))
            named = (self._found.images.named_by(name, path) for name in file_names_in(content))
            if not all(map(self._kept.issuperset, named)):
                self.notes.append(
                    Message(FilePath(shorten(path)), " may still name images that were left out.")
                )
        if is_whole_folder and self._found.others:
            self.notes.append(
                f"These files name no image, and were not exported: {quoted(self._found.others)}."
            )

    def _folders_of(self, images: Collection[str]) -> FilesByFolder:
        """A manifest says nothing of other folders, or of the pictures that it leaves out."""
        tree = {}
        for top in set(map(folder_of, images)):
            if listing := self._folder.listing(top):
                tree[top] = [name for name in listing.files if not names_image(name)]
        return tree

    def _is_rejected(self, cell: str, listed_in: str) -> bool:
        images = self._found.images.named_by(cell, listed_in)
        return bool(images) and self._kept.isdisjoint(images)

    def _cleaned(self, path: str) -> bytes:
        try:
            content = self._folder.content(path, MAX_WHOLE_BYTES)
        except Failure as failure:
            raise PreflightError(
                "Cannot export ", FilePath(shorten(path)), ". ", failure.message
            ) from None
        if path.lower().endswith(".json"):
            return self._cleaned_json(path, content)
        table = as_table(path, content) if path in self._found.lists else None
        column = None if table is None else naming_column(table, path, self._found.images)
        if table is None or column is None:
            return content
        rejected = [self._is_rejected(cell, path) for cell in table.column(column)]

        def renamed(_: int, cells: list[str]) -> dict[int, str]:
            images = self._found.images.named_by(cells[column], path)
            edit = self._edits.get(images[0], NO_EDIT) if len(images) == 1 else NO_EDIT
            return {index: edit.path(cell, role="") for index, cell in enumerate(cells)}

        rows, content_now = np.flatnonzero(~np.array(rejected)), io.BytesIO()
        table.write_edited_rows(rows, renamed, content_now)
        return content_now.getvalue()

    def _cleaned_json(self, path: str, content: bytes) -> bytes:
        try:
            document = json.loads(content)
            cleaned = self._pruned(document, path)
        except (ValueError, RecursionError):
            return content
        if posixpath.basename(path) == _DECATHLON and isinstance(cleaned, dict):
            own = [image for image in self._kept if image.startswith(folder_of(path))]
            for key, split in _COUNTS.items():
                if key in cleaned:
                    cleaned[key] = len({case_of(i) for i in own if split_in_path(i) == split})
        return content if cleaned == document else json.dumps(cleaned, indent=2).encode()

    def _pruned(self, value: Any, path: str) -> Any:
        """Leave out each entry that names a rejected image and no kept one."""
        if isinstance(value, dict):
            return {
                key: self._pruned(each, path)
                for key, each in value.items()
                if not self._is_rejected_entry([key, each] if isinstance(each, dict) else key, path)
            }
        if not isinstance(value, list):
            return value
        # Elsewhere a bare name stays, since another list may pair with it by position.
        holds_cases = posixpath.basename(path) == _DECATHLON and all(map(_is_image_name, value))
        return [
            self._pruned(each, path)
            for each in value
            if not (
                (holds_cases or isinstance(each, dict | list))
                and self._is_rejected_entry(each, path)
            )
        ]

    def _is_rejected_entry(self, entry: Any, path: str) -> bool:
        images = self._found.images
        named = [image for name in _image_names(entry) for image in images.named_by(name, path)]
        return bool(named) and self._kept.isdisjoint(named)


def _is_image_name(value: Any) -> bool:
    return isinstance(value, str) and names_image(value)


def _image_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _image_names(each)
    elif _is_image_name(value):
        yield value
