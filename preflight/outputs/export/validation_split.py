"""Class folders with no validation split are exported as train/ and val/, where val is fold 0."""

import csv
import io
import os
from dataclasses import replace

import numpy as np

from preflight.message import Message
from preflight.model.dataset import ExportFile
from preflight.model.repairs import NO_EDIT
from preflight.model.result import Result
from preflight.model.splits import VALIDATION_FOLD, is_in_test_split, rows_of_split
from preflight.model.vocabulary.files import is_description
from preflight.model.vocabulary.splits import split_of
from preflight.model.wording import counted, quoted_paths
from preflight.outputs.export.layout import KEEPS_FOLDER, Contents

_MANIFEST = "cleaned.csv"


def with_validation_split(contents: Contents, result: Result) -> Contents:
    samples, folds = result.samples, result.folds
    labels = samples.labels
    if folds is None or not labels or not labels.are_folders or len(rows_of_split(samples, "val")):
        return contents
    places = [contents.place_of(result.paths[item]) for item in result.roles[0].items.tolist()]
    manifests = [place for place in contents.written if os.path.basename(place) == _MANIFEST]
    if result.dataset.folder_prefix is None or not _holds_only_images(contents, places):
        return _without(contents, "other files go with its images")

    training_rows = np.flatnonzero((labels.codes >= 0) & ~is_in_test_split(samples)).tolist()
    class_folders = {os.path.dirname(places[row]) for row in training_rows}
    if not class_folders:
        return contents
    top = os.path.commonpath(list(map(os.path.dirname, class_folders))) or os.curdir
    inner = {name for each in class_folders for name in os.path.relpath(each, top).split(os.sep)}
    if any(map(split_of, inner.difference(labels.names))):  # val/train_cat/ would be both.
        return _without(contents, "its class folders name their split")
    splits = {row: "val" if folds[row] == VALIDATION_FOLD else "train" for row in training_rows}
    moves = {
        places[row]: os.path.join(split, os.path.relpath(places[row], top))
        for row, split in splits.items()
    }
    originals = {moves.get(place, place): real for place, real in contents.originals.items()}

    written = {
        place: write
        for place, write in contents.written.items()
        if place not in manifests and os.path.dirname(place) not in class_folders
    }
    empty = _absent_classes([moves[place] for place in contents.originals if place in moves])
    files = [ExportFile.holding(os.path.join(folder, KEEPS_FOLDER), b"") for folder in empty]
    new_places = [moves.get(place, place) for place in places]
    files.append(ExportFile.holding(_MANIFEST, _manifest(result, new_places, splits)))
    written |= {file.path: file.write for file in files if file.write}

    in_val = counted(int((folds[training_rows] == VALIDATION_FOLD).sum()), "image")
    notes = [*contents.notes, f"val/ holds the {in_val} of fold 0, and train/ the other folds."]
    if empty:
        lead = Message("Too few images to fill ", quoted_paths(empty), ".")
        notes.append(Message(lead, remedy="Give ImageFolder allow_empty=True."))
    sizes = {moves.get(place, place): size for place, size in contents.sizes.items()}
    repaired = {moves.get(place, place): each for place, each in contents.repaired.items()}

    def place_of(path: str) -> str:
        return moves.get(contents.place_of(path), contents.place_of(path))

    return Contents(
        originals, written, notes, contents.archive, sizes, place_of, contents.move, repaired
    )


def _without(contents: Contents, reason: str) -> Contents:
    note = Message(
        f"The export has no val/, since {reason}.",
        remedy="Take the validation rows from folds.csv.",
    )
    return replace(contents, notes=[*contents.notes, note])


def _holds_only_images(contents: Contents, places: list[str]) -> bool:
    """A mask, a caption or a list would no longer find an image that has moved."""
    names = set(map(os.path.basename, contents.written)) - {_MANIFEST, KEEPS_FOLDER}
    return set(places).issuperset(contents.originals) and all(map(is_description, names))


def _absent_classes(places: list[str]) -> list[str]:
    """List the class folders that a split lacks. Both must number their classes alike."""
    folders = set(map(os.path.dirname, places))
    classes = {folder.partition(os.sep)[2] for folder in folders}
    needed = {os.path.join(split, name) for split in ("train", "val") for name in classes}
    return sorted(needed - folders)


def _manifest(result: Result, places: list[str], splits: dict[int, str]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(result.table.columns)
    rows, edits = np.flatnonzero(result.kept), result.cleaning.edits
    for row, (_, label, split, *others) in zip(
        rows.tolist(), result.table.cells(rows), strict=True
    ):
        label = edits.get(row, NO_EDIT).label(label)
        writer.writerow([places[row].replace(os.sep, "/"), label, splits.get(row, split), *others])
    return text.getvalue().encode("utf-8", "surrogateescape")
