"""PaddleOCR's and PPOCRLabel's detection lists: a path, a tab and a JSON list of text regions."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.issues import BAD_ANNOTATION, Issue
from preflight.model.objects import Conventions, ObjectList
from preflight.model.observations import Failure
from preflight.model.repairs import NO_EDIT, RowEdit
from preflight.model.table import Move
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import common_start, listed, shorten
from preflight.readers.annotated import annotated_dataset, folder_of_file
from preflight.readers.paddleocr_lines import Base, Line, find_base, parse_line, starts_as_list
from preflight.readers.protocol import Folder, Input, Unread, images_in
from preflight.readers.tables.text_file import TextFile
from preflight.storage.file_index import folder_of
from preflight.storage.source import MAX_WHOLE_BYTES

# Its loader decodes with OpenCV, which turns a photo by its EXIF tag.
_CONVENTIONS = Conventions(name="PaddleOCR", applies_exif=True)
_SUFFIXES = (
    ".txt",
    "label.json",
    "train.json",
    "val.json",
)  # PaddleOCR's own lists end in .json too.
_EDITOR_STATE = "fileState.txt"  # PPOCRLabel notes here which images were confirmed.
_HEAD_BYTES = 1 << 16
_MOST_IN_FOLDER = 40  # More text files in one folder are one for each image.
_MOST_FILES = 2000  # PPOCRLabel leaves a list in each folder that it opens.
_NOT_A_REGION = (TypeError, ValueError, LookupError, OverflowError)


class LabelList(NamedTuple):
    path: str  # From the folder.
    split: str
    lines: Sequence[Line]
    base: Base
    issues: Sequence[Issue]  # About the whole file.


@dataclass(frozen=True)
class LabelLists:
    folder: Folder
    lists: list[LabelList] = field(default_factory=list)
    refusals: list[Unread] = field(default_factory=list)


def detect(at: Input) -> LabelLists | None:
    if at.file and starts_as_list(at.file.source.read_at(0, _HEAD_BYTES)):
        folder, name = folder_of_file(at), os.path.basename(at.file.name)
        return LabelLists(folder, [_read_list(at, folder, name, at.file.content())])
    if at.folder is None:
        return None
    found, index, paths = LabelLists(at.folder), at.folder.index, _text_files(at)
    for path, head in list(zip(paths, index.contents(paths, _HEAD_BYTES), strict=True)):
        if isinstance(head, bytes) and starts_as_list(head):
            try:
                content = index.content(path, MAX_WHOLE_BYTES)
                found.lists.append(_read_list(at, at.folder, path, content))
            except (Failure, PreflightError) as error:
                found.refusals.append(Unread(path, error.message))
    if found.refusals and not found.lists:
        raise found.refusals[0]
    return found if found.lists else None


def _text_files(at: Input) -> list[str]:
    paths = []
    for top, own in at.files.items():
        names = [n for n in own if n.lower().endswith(_SUFFIXES) and not n.startswith("cleaned.")]
        if len(names) > _MOST_IN_FOLDER:
            names = [name for name in names if name.lower() == "label.txt"]
        paths += [top + name for name in names]
    return sorted(paths, key=lambda path: (path.count("/"), path))[:_MOST_FILES]


def _read_list(at: Input, folder: Folder, path: str, content: bytes) -> LabelList:
    name = FilePath(shorten(path))
    if len(content) >= MAX_WHOLE_BYTES:
        raise PreflightError(name, " is over 2 GB, which is the limit.", remedy="Split it.")
    text = TextFile(path, content, at.options.encoding)
    numbered = enumerate(text.lines(), 1)
    lines = [parse_line(number, line) for number, line in numbered if line.strip()]
    if not lines:
        raise PreflightError(name, " has no lines.", remedy="Check its encoding.")
    split = split_in_path(path)
    base = find_base(folder.index, lines, folder_of(path), split)
    if base is None and at.folder:
        seen = "None of its images lies near it, so it was not read."
        raise PreflightError(seen, remedy=["Check it as the manifest, with ", Option("root"), "."])
    base = base or Base("")
    issues = list(_file_faults(folder.item(path), text, base))
    return LabelList(path, split, lines, base, issues)


def _file_faults(path: str, text: TextFile, base: Base) -> Iterator[Issue]:
    resave = "Save it as plain UTF-8, or use the cleaned list."
    if text.codec not in ("utf-8", "ascii"):
        message = Message(f"It is {text.codec} text, and PaddleOCR reads UTF-8.", remedy=resave)
        yield Issue(BAD_ANNOTATION, message, path=path)
    elif text.offsets[0]:
        seen = "It starts with a byte-order mark, so PaddleOCR does not find its first image."
        yield Issue("annotation-risk", Message(seen, remedy=resave), path=path)
    if base.dropped_parts > 1:
        seen = "Its paths start with folders that are not here. Their last parts were found."
        yield Issue("annotation-risk", Message(seen, remedy="Shorten the paths."), path=path)


class _Rows:
    """A row for each image of each line."""

    def __init__(self) -> None:
        self.images: list[str] = []
        self.splits: list[str] = []
        self.objects = ObjectList()
        self._earlier: dict[tuple[str, str], int] = {}

    def add_list(self, label_list: LabelList) -> list[list[int]]:
        """Return the rows of each line. A list of all images may repeat the splits' lines."""
        earlier = {} if label_list.split else dict(self._earlier)
        return [
            [self._row(label_list, line, name, earlier) for name in line.names]
            for line in label_list.lines
        ]

    def _row(
        self, label_list: LabelList, line: Line, name: str, earlier: dict[tuple[str, str], int]
    ) -> int:
        image = label_list.base.path(name)
        if line.has_tab and (image, line.label) in earlier:
            return earlier[image, line.label]
        row = self._earlier[image, line.label] = self.add_image(image, label_list.split)
        _add_regions(self.objects, row, label_list.path, line)
        return row

    def add_image(self, image: str, split: str) -> int:
        self.images.append(image)
        self.splits.append(split)
        return len(self.images) - 1


def read(found: LabelLists, at: Input) -> Dataset:
    folder, rows = found.folder, _Rows()
    lists = sorted(found.lists, key=lambda each: not each.split)
    rows_of_lines = list(map(rows.add_list, lists))
    if at.folder:
        _add_unlisted(rows, lists, images_in(at.files))
    paths = [each.path for each in lists]
    objects = rows.objects.finish(_CONVENTIONS)
    dataset = annotated_dataset(
        "PaddleOCR", at, folder, rows.images, rows.splits, objects, labels_from=paths[0]
    )
    tops = dict.fromkeys(map(folder_of, paths))
    states = [top + _EDITOR_STATE for top in tops if _EDITOR_STATE in at.files.get(top, ())]
    issues = [issue for each in lists for issue in each.issues]
    issues += [refusal.issue(folder) for refusal in found.refusals]
    writer = _CleanedLists(folder, lists, rows_of_lines, not at.options.annotations)
    return replace(
        dataset,
        writers=[writer, *dataset.writers],
        labels_from=at.options.annotations or listed(paths, 3),
        issues=[*dataset.issues, *issues],
        used=[*dataset.used, *map(folder.item, [*paths, *states] if at.folder else [])],
    )


def _add_unlisted(rows: _Rows, lists: Sequence[LabelList], present: Sequence[str]) -> None:
    """A folder that no list names, such as one of crops, is not waiting for labels."""
    listed = {image.strip().replace("\\", "/") for image in rows.images}
    labelled_folders = set(map(folder_of, listed.intersection(present)))
    top = folder_of(common_start([*labelled_folders, *(each.path for each in lists)]))
    message = Message("No line of a list names this image.", remedy="Label it.")
    for image in present:
        if image not in listed and image.startswith(top):
            row = rows.add_image(image, "")
            if folder_of(image) in labelled_folders:
                rows.objects.add_issue("missing-annotation", message, row)


def _add_regions(found: ObjectList, row: int, path: str, line: Line) -> None:
    def fault(seen: str, remedy: str) -> Message:
        return Message(f"Line {line.number} of ", FilePath(shorten(path)), seen, remedy=remedy)

    regions = line.regions()
    if not line.has_tab:
        seen = " has no tab after the path, so PaddleOCR finds no label there."
        found.add_issue(BAD_ANNOTATION, fault(seen, "Separate the two with one tab."), row)
    elif regions is None:
        seen = " has no valid JSON list after its tab."
        found.add_issue(BAD_ANNOTATION, fault(seen, "Write it with json.dumps."), row)
    for region in regions or ():
        try:
            points = np.array(region["points"], float).reshape(len(region["points"]), 2)
            found.add(row, _class_of(region), polygons=[points.ravel().tolist()])
        except _NOT_A_REGION:
            seen = ' has a region without its "transcription" or its pairs of "points".'
            found.add_issue(BAD_ANNOTATION, fault(seen, "Correct it."), row, found.add(row))


def _class_of(region: dict[str, Any]) -> str:
    """Only lists for key information have classes. Raises KeyError where the loader does."""
    if "transcription" not in region:
        raise KeyError("transcription")
    name = str(region.get("key_cls", region.get("label")))
    return "text" if name in ("None", "") else name


@dataclass(frozen=True)
class _CleanedLists(Writer):
    folder: Folder
    lists: Sequence[LabelList]
    rows_of_lines: Sequence[list[list[int]]]  # For each list.
    has_own_objects: bool  # Otherwise those that were judged came from --annotations.

    def outputs(self) -> dict[str, Write]:
        names = ["cleaned." + re.sub(r"[^\w.-]", "_", each.path) for each in self.lists]
        if len(names) == 1:
            names = ["cleaned.txt"]
        return {name: partial(self._write, index, None) for index, name in enumerate(names)}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        for index, each in enumerate(self.lists):
            yield ExportFile(self.folder.item(each.path), partial(self._write, index, move))

    def _write(self, index: int, move: Move | None, kept: Kept, handle: BinaryIO) -> None:
        label_list = self.lists[index]
        dropped = kept.dropped_positions if self.has_own_objects else {}
        for line, rows in zip(label_list.lines, self.rows_of_lines[index], strict=True):
            names = [name for name, row in zip(line.names, rows, strict=True) if kept.rows[row]]
            if not names:
                continue
            if move:
                names = [_exported(name, label_list, move) for name in names]
            positions = {position for row in rows for position in dropped.get(row, ())}
            text = _rewritten(line, names, positions, kept.edits.get(rows[0], NO_EDIT))
            handle.write(text.encode("utf-8", "surrogateescape"))

    def follows_renames(self, role: str) -> bool:
        return all(len(rows) == 1 for lines in self.rows_of_lines for rows in lines)


def _exported(name: str, label_list: LabelList, move: Move) -> str:
    """The export has a name of its own, so folders above the list must go from the path."""
    if label_list.base.dropped_parts:
        return label_list.base.path(name).removeprefix(folder_of(label_list.path))
    return move(name)


def _rewritten(line: Line, names: list[str], dropped: set[int], edit: RowEdit) -> str:
    if names == line.names and not dropped and edit is NO_EDIT:
        return line.text
    names, label = list(map(edit.path, names)), line.label
    if dropped or edit is not NO_EDIT:
        regions = [each for n, each in enumerate(line.regions() or ()) if n not in dropped]
        for region in regions:
            for key in region.keys() & {"key_cls", "label"} if edit.labels else ():
                region[key] = edit.label(str(region[key]))
            if edit.transform:
                values = np.ravel(region["points"]).astype(float).tolist()
                moved = edit.transform.polygon(values, keeps_corners=True)
                region["points"] = list(zip(moved[::2], moved[1::2], strict=True))
        label = json.dumps(regions)
    return f"{names[0] if len(names) == 1 else json.dumps(names)}\t{label}\n"
