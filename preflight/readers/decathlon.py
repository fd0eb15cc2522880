"""Medical Decathlon's and MONAI's JSON lists, and nnU-Net's dataset.json. A row is one case."""

import json
import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, BinaryIO, NamedTuple

from preflight.errors import PreflightError
from preflight.infer.paths.known import Known
from preflight.infer.paths.templates import normalize_paths
from preflight.message import FilePath, Message, Option
from preflight.model.dataset import Dataset, ExportFile, Kept, Write, Writer
from preflight.model.issues import BAD_ANNOTATION, UNREAD_LABELS, Issue
from preflight.model.table import Move
from preflight.model.wording import counted, quoted, shorten
from preflight.readers.annotated import folder_of_file
from preflight.readers.building import from_table
from preflight.readers.decathlon_cases import (
    BY_NAME,
    MOST_CHANNELS,
    Case,
    Document,
    channel_count,
    declared_ids,
    is_nnunet,
    listed_cases,
    nnunet_cases,
    with_channel_files,
)
from preflight.readers.manifest_file import starts_as_object
from preflight.readers.other_pictures import other_pictures
from preflight.readers.protocol import Folder, Input, Unread
from preflight.readers.tables.columns import ColumnTable
from preflight.readers.tables.text_file import decoded
from preflight.storage.file_index import folder_of
from preflight.storage.locations import INSIDE, is_url

_NAME = "dataset.json"
_NNUNET, _NNUNET_V1, _DECATHLON = "nnU-Net", "nnU-Net v1", "a Decathlon list"
_LARGEST_BYTES, _HEAD_BYTES = 64 << 20, 1 << 16
_MOST_FILES = 20
_TELLING_KEY = re.compile(r'"(?:training|validation|testing|file_ending)"\s*:')
_COUNTS = {"numTraining": "train", "numValidation": "val", "numTest": "test"}


class CaseList(NamedTuple):
    kind: str
    folder: Folder
    path: str  # From the folder.
    document: Document
    cases: Sequence[Case]
    is_plain_utf8: bool

    def from_folder(self, path: str) -> str:
        if os.path.isabs(path) or is_url(path):
            return path
        return folder_of(self.path) + path.removeprefix("./")


def detect(at: Input) -> CaseList | None:
    if at.file and _is_likely(at.file.source.read_at(0, _HEAD_BYTES)):
        content = at.file.source.read_at(0, _LARGEST_BYTES + 1)
        return _case_list(at, folder_of_file(at), os.path.basename(at.file.name), content)
    if at.folder is None:
        return None
    index, paths = at.folder.index, _json_files(at)
    for path, head in list(zip(paths, index.contents(paths, _HEAD_BYTES), strict=True)):
        if not (isinstance(head, bytes) and _is_likely(head)):
            continue
        # A folder of several datasets is not any one of them.
        if all(image.startswith(folder_of(path)) for image in at.pictures):
            (whole,) = index.contents([path], _LARGEST_BYTES + 1)
            found = isinstance(whole, bytes) and _case_list(at, at.folder, path, whole)
            if found:
                return found
    return None


def _json_files(at: Input) -> list[str]:
    paths = [
        top + name
        for top, names in at.files.items()
        for name in names
        if name.endswith(".json") and not name.startswith("cleaned.")
    ]
    paths.sort(key=lambda path: (posixpath.basename(path) != _NAME, path.count("/"), path))
    return paths[:_MOST_FILES]


def _is_likely(head: bytes) -> bool:
    text = head.decode(json.detect_encoding(head), "ignore")
    return starts_as_object(head) and _TELLING_KEY.search(text) is not None


def _case_list(at: Input, folder: Folder, path: str, content: bytes) -> CaseList | None:
    document = _document(at, path, content)
    if document is None:
        return None
    home = folder_of(path)
    kind, cases = _DECATHLON, listed_cases(document)
    if is_nnunet(document) and not (cases and _lies_as_listed(cases, folder, home)):
        if not channel_count(document):
            seen = ' names no channel in "channel_names".'
            advice = 'Write them as {"0": "CT"}.'
            raise Unread(path, FilePath(shorten(path)), seen, remedy=advice, stops_loaders=True)
        kind, cases = _NNUNET, nnunet_cases(document, folder.index, home)
        if not cases and (at.file or folder.index.listing(home + "imagesTr")):
            ending = quoted([document["file_ending"]])
            seen = f" has the file_ending {ending}, and no file in imagesTr beside it ends so."
            advice = "Correct file_ending, or put the images there."
            raise Unread(path, FilePath(shorten(path)), seen, remedy=advice, stops_loaders=True)
    elif by_channel := with_channel_files(cases, document, folder.index, home):
        kind, cases = _NNUNET_V1, by_channel
    is_plain_utf8 = json.detect_encoding(content) == "utf-8"
    return CaseList(kind, folder, path, document, cases, is_plain_utf8) if cases else None


def _lies_as_listed(cases: Sequence[Case], folder: Folder, home: str) -> bool:
    """People add nnU-Net's keys to a list without renaming its files."""
    paths = [home + path.removeprefix("./") for case in cases[:20] for path in case.images]
    return not any("_0000." in path for path in paths) and folder.index.count_files(paths) > 0


def _document(at: Input, path: str, content: bytes) -> Document | None:
    name, is_expected = FilePath(shorten(path)), posixpath.basename(path) == _NAME
    if len(content) > _LARGEST_BYTES:
        seen = " is over 64 MB, which is the limit for a list of cases."
        if is_expected:
            raise Unread(path, name, seen, remedy="Split it.")
        return None
    try:
        document = json.loads(decoded(path, content, at.options.encoding))
    except PreflightError as error:
        raise Unread(path, error.message) from None
    except (ValueError, RecursionError) as error:
        if not is_expected:
            return None
        line = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        seen = f" is not valid JSON{line}."
        raise Unread(path, name, seen, remedy="Correct it.", stops_loaders=True) from None
    return document if isinstance(document, dict) else None


def read(found: CaseList, at: Input) -> Dataset:
    cases, folder = found.cases, found.folder
    paths = [found.from_folder(path) for case in cases for path in (*case.images, *case.masks)]
    others = other_pictures(found.kind, at, normalize_paths(paths), found.path)
    channels = _usual_count([case.images for case in cases])
    if found.kind == _NNUNET:
        channels = channel_count(found.document)
    masks = _usual_count([case.masks for case in cases])
    dataset = others.added_to(_from_cases(found, at, channels, masks))
    issues: list[Issue] = []
    roles, samples = dataset.path_columns, replace(dataset.samples, cases=None)
    if not at.options.mask:
        # A test case needs no mask, so _lacking_masks says which blanks count.
        roles = [
            replace(role, guessed=True, is_only_label=True) if role.kind == "mask" else role
            for role in roles
        ]
        issues += _lacking_masks(cases, masks)
    if masks:
        samples = replace(samples, mask_values=tuple(declared_ids(found.document)))
    is_whole_folder = at.folder is not None and dataset.root == folder.root
    return replace(
        dataset,
        path_columns=roles,
        samples=samples,
        writers=[_CleanedList(found), *dataset.writers],
        labels_from=dataset.labels_from or found.path,
        issues=[*dataset.issues, *issues, *_case_faults(cases, channels), *_file_faults(found)],
        used=[*dataset.used, *([folder.item(found.path)] if at.folder else [])],
        folder_prefix=folder.prefix if is_whole_folder else None,
    )


def _usual_count(files: Sequence[list[str]]) -> int:
    counts = Counter(len(own) for own in files if own)
    usual = max(counts, key=lambda count: (counts[count], count), default=0)
    return min(usual, MOST_CHANNELS)


def _from_cases(found: CaseList, at: Input, channels: int, masks: int) -> Dataset:
    def cells(files: Sequence[list[str]], place: int) -> list[str]:
        return [found.from_folder(own[place]) if place < len(own) else "" for own in files]

    cases = found.cases
    image_names = ["path", *(f"image{place + 1}" for place in range(1, channels))]
    mask_names = [f"mask{place + 1}" if place else "mask" for place in range(masks)]
    columns = {
        "path": [],
        "label": [case.label for case in cases],
        "split": list(map(_split, cases)),
    }
    for place, name in enumerate(image_names):
        columns[name] = cells([case.images for case in cases], place)
    for place, name in enumerate(mask_names):
        columns[name] = cells([case.masks for case in cases], place)
    store = ""
    if found.folder.archive:
        positions = list(map(str, range(len(cases))))
        columns = {"store": [found.folder.archive] * len(cases), "index": positions, **columns}
        store = "{store}" + INSIDE
    table = ColumnTable(at.name, at.location, list(columns), list(columns.values()))
    if any(map(is_url, columns["path"])) and not at.options.image:
        advice = Message("To follow them, pass ", Option("image", "path"), ".")
        raise Unread(found.path, FilePath(shorten(found.path)), " holds URLs.", remedy=advice)
    options = replace(
        at.options,
        image=at.options.image or tuple(f"{store}{{{name}}}" for name in image_names),
        mask=at.options.mask or tuple(f"{store}{{{name}}}" for name in mask_names),
    )
    known = Known(root=found.folder.root if at.folder else None, prefix=found.folder.prefix)
    return from_table(found.kind, table, replace(at, options=options), known)


def _split(case: Case) -> str:
    return f"fold{case.fold}" if case.fold and case.split == "train" else case.split


def _lacking_masks(cases: Sequence[Case], masks: int) -> Iterator[Issue]:
    message = Message("This case lacks a mask that the others have.", remedy='Fill in its "label".')
    for row, case in enumerate(cases):
        if len(case.masks) < masks and case.split != "test":
            yield Issue("empty-path", message, row)


def _case_faults(cases: Sequence[Case], channels: int) -> Iterator[Issue]:
    for row, case in enumerate(cases):
        if len(case.images) > channels:
            message = Message(
                f"This case has {len(case.images):,} channels where {channels:,} should be: ",
                FilePath(shorten(case.images[channels])),
                " is one too many.",
                remedy="Give every case the same channels.",
            )
            yield Issue(BAD_ANNOTATION, message, row)


def _file_faults(found: CaseList) -> Iterator[Issue]:
    path = found.folder.item(found.path)
    if not found.is_plain_utf8:
        seen = "It starts with a byte-order mark, on which MONAI and nnU-Net stop."
        yield Issue("annotation-risk", Message(seen, remedy="Save it as plain UTF-8."), path=path)
    if unread := sorted({key for case in found.cases for key in case.unread_keys}):
        seen = f"Its cases also have {quoted(unread)}, which nothing checks or exports."
        yield Issue(UNREAD_LABELS, seen, path=path)
    if found.kind == _NNUNET:
        yield from (Issue(BAD_ANNOTATION, each, path=path) for each in _nnunet_faults(found))


def _nnunet_faults(found: CaseList) -> Iterator[Message]:
    count = sum(case.split == "train" for case in found.cases)
    if count and found.document.get("numTraining") != count:
        seen = f"numTraining should be the number {count}, for {counted(count, 'training case')}."
        yield Message(seen, remedy="Correct it, or restore the cases: nnU-Net compares the two.")
    labels, ids = found.document.get("labels"), declared_ids(found.document)
    has_background = isinstance(labels, dict) and labels.get("background") in (0, "0")
    if not has_background or not ids or ids[-1] != len(ids) - 1:
        yield Message(
            'nnU-Net needs "labels" that count from "background": 0 with no gap.',
            remedy='Write them as {"background": 0, "liver": 1}.',
        )


@dataclass(frozen=True)
class _CleanedList(Writer):
    found: CaseList

    def outputs(self) -> dict[str, Write]:
        def write(kept: Kept, handle: BinaryIO) -> None:
            # The rejected files still lie in the folders, so nnU-Net must be given the names.
            handle.write(_dumped(self._document(kept, names_cases=True)))

        return {"cleaned.json": write}

    def export_files(self, kept: Kept, move: Move) -> Iterator[ExportFile]:
        def write(kept: Kept, handle: BinaryIO) -> None:
            document = self._document(kept, names_cases=BY_NAME in self.found.document)
            handle.write(_dumped(_moved(document, move)))

        yield ExportFile(self.found.folder.item(self.found.path), write)

    def follows_renames(self, role: str) -> bool:
        return False  # All its files share one ending.

    def _document(self, kept: Kept, names_cases: bool) -> Document:
        document, cases = dict(self.found.document), self.found.cases
        is_kept: dict[str, list[bool]] = {}
        for case, keep in zip(cases, kept.rows.tolist(), strict=True):
            is_kept.setdefault(case.list_key, []).append(keep)
        for key in filter(None, is_kept):
            document[key] = list(compress(document[key], is_kept[key]))
        left = list(compress(cases, kept.rows.tolist()))
        counts = Counter(case.split for case in left)
        document.update({key: counts[split] for key, split in _COUNTS.items() if key in document})
        if self.found.kind == _NNUNET:
            document["numTraining"] = counts["train"]
        if self.found.kind == _NNUNET and names_cases:
            document[BY_NAME] = {
                case.name: {"images": case.images, "label": case.masks[0]}
                for case in left
                if case.split == "train" and case.masks
            }
        return document


def _moved(value: Any, move: Move, depth: int = 4) -> Any:
    """No path lies deeper than in a list of a case of a list."""
    if isinstance(value, dict) and depth:
        return {key: _moved(each, move, depth - 1) for key, each in value.items()}
    if isinstance(value, list) and depth:
        return [_moved(each, move, depth - 1) for each in value]
    return move(value) if isinstance(value, str) else value


def _dumped(document: Document) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
