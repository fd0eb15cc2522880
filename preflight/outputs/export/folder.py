"""The folder of an export: what it may hold already, and how a new export takes its place."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from preflight.errors import PreflightError
from preflight.message import FilePath, Piece, Text
from preflight.model.wording import shorten
from preflight.outputs.staging import STAGE_PREFIX, replace_file
from preflight.storage.previous_outputs import EXPORT_RECORD as RECORD

# The record lists each exported file with its stamp, by which one that the user changed is known.
Stamps = list[tuple[str, str]]


@dataclass(frozen=True)
class Occupants:
    ours: dict[str, str]  # The stamp of each file that an export wrote, and that is unchanged.
    others: list[str]
    stages: list[Path]  # What killed exports left.
    dataset: str | None = None  # The mark of the dataset that they came from, if it was recorded.


def stamp(path: Path | str) -> str:
    if os.path.islink(path):
        return os.readlink(path)
    status = os.stat(path)
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def write_record(folder: Path, stamps: Stamps, dataset: str | None = None) -> None:
    # Made anew: a link to an original of the same name would lead the writing there.
    with open(folder / RECORD, "xb") as handle:
        handle.write(_record(stamps, dataset))


def _record(stamps: Stamps, dataset: str | None) -> bytes:
    return json.dumps({"files": stamps, "dataset": dataset}).encode()


def cannot_export(folder: Path, *why: Piece, remedy: Text) -> PreflightError:
    return PreflightError("Cannot export to ", FilePath(str(folder)), ": ", *why, remedy=remedy)


def occupants(folder: Path) -> Occupants:
    """Sort out what a folder holds. Refuse it unless it is new, empty or an earlier export."""
    entries = list(folder.iterdir()) if os.path.lexists(folder) else []
    stages = [each for each in entries if _is_stage(each)]
    entries = [each for each in entries if each not in stages]
    if not entries:
        return Occupants({}, [], stages)
    recorded, dataset = _read_record(folder)
    ours, others = {}, []
    # Only what is met here is believed, so no record can lead to a file outside the folder.
    for place in _files(folder, (each.name for each in entries if each.name != RECORD)):
        now = stamp(os.path.join(folder, place))
        if (place, now) in recorded:
            ours[place] = now
        else:
            others.append(place)
    return Occupants(ours, others, stages, dataset)


def _is_stage(path: Path) -> bool:
    if not path.name.startswith(STAGE_PREFIX):
        return False
    return not path.is_symlink() and os.path.isfile(path / RECORD)


def _read_record(folder: Path) -> tuple[set[tuple[str, str]], str | None]:
    try:
        record = folder / RECORD
        listed = json.loads(record.read_bytes() if record.is_file() else "")
        return {(place, mark) for place, mark in listed["files"]}, listed.get("dataset")
    except (ValueError, LookupError, TypeError, RecursionError):
        raise cannot_export(
            folder,
            "it holds files, and is no earlier export.",
            remedy="Name a new or an empty folder.",
        ) from None


def _files(folder: Path, names: Iterable[str]) -> Iterator[str]:
    """List all the files below these names. A link to a folder counts as a file."""
    pending = list(names)
    while pending:
        place = pending.pop()
        path = os.path.join(folder, place)
        if os.path.isdir(path) and not os.path.islink(path):
            pending += [os.path.join(place, name) for name in os.listdir(path)]
        else:
            yield place


def in_the_way(path: Path) -> PreflightError:
    return PreflightError(
        "The export would replace ",
        FilePath(shorten(str(path), 300)),
        ", which it did not write or which has changed since.",
        remedy="Move that away, or export to another folder.",
    )


def move_in(
    new: Path, stamps: Stamps, dataset: str | None, folder: Path, earlier: Occupants
) -> None:
    """Put the files of `new`, which lies in a stage, in place of the earlier export's.

    Any failure moves everything back. Even after a kill, the record knows every file for ours.
    """
    stage = new.parent
    with ExitStack() as undo:
        if os.path.lexists(folder / RECORD):
            undo.callback(os.replace, shutil.copy(folder / RECORD, stage), folder / RECORD)
        else:
            undo.callback((folder / RECORD).unlink, missing_ok=True)
        replace_file(folder / RECORD, _record([*earlier.ours.items(), *stamps], dataset), stage)
        moves: list[tuple[str, str]] = []
        undo.callback(_move_back, moves)
        for number, place in enumerate(earlier.ours):
            moves.append((os.path.join(folder, place), os.path.join(stage, str(number))))
            os.renames(*moves[-1])  # Emptied folders go too: ImageFolder would count them.
        for source, target in _merge(new, folder):
            moves.append((source, target))
            os.rename(source, target)
        replace_file(folder / RECORD, _record(stamps, dataset), stage)
        undo.pop_all()
    for leftover in earlier.stages:
        shutil.rmtree(leftover, ignore_errors=True)


def _merge(source: Path, target: Path) -> Iterator[tuple[str, str]]:
    """List the fewest moves that merge two folders. A folder that the target lacks goes whole."""
    for name in os.listdir(source):
        mine, theirs = source / name, target / name
        if not os.path.lexists(theirs):
            yield str(mine), str(theirs)
        elif all(each.is_dir() and not each.is_symlink() for each in (mine, theirs)):
            yield from _merge(mine, theirs)
        else:
            raise in_the_way(theirs)


def _move_back(moves: list[tuple[str, str]]) -> None:
    for source, target in reversed(moves):
        if os.path.lexists(target) and not os.path.lexists(source):
            os.makedirs(os.path.dirname(source), exist_ok=True)
            os.rename(target, source)
