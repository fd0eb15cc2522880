"""The output folder: what goes into it, and what must never be harmed by that."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from preflight.errors import PreflightError
from preflight.message import FilePath, Message, Option, Text
from preflight.model.result import Result
from preflight.outputs.staging import is_disk_full, os_reason, replace_file, staged
from preflight.outputs.tables import csv_files, frames
from preflight.storage.locations import join
from preflight.storage.previous_outputs import INDEX, listed_outputs
from preflight.storage.storage import Storage

SAMPLE_FOLDER = "sample"
_COMPOSED = ("rejected.csv", "findings.csv", "files.csv", INDEX, "report.html", "grid.png")
_FOLDS = "folds.csv"
_CLEANED = re.compile(r"cleaned(\.[^/\\:\0]*)?")
_ANOTHER_FOLDER = Message("another folder with ", Option("out"))


def output_names(cleaned: Iterable[str], sampled: bool, has_folds: bool = False) -> list[str]:
    return [*([] if sampled else cleaned), *([_FOLDS] if has_folds else []), *_COMPOSED]


def check_writable(out: Path) -> None:
    with _explained(out), staged(out) as stage:
        _refuse_folders(out, _COMPOSED)
        (stage / INDEX).write_bytes(b"{}")


def check_inputs_safe(
    out: Path,
    cleaned: Iterable[str],
    inputs: Sequence[str],
    root: str,
    paths: Iterable[str],
    sampled: bool = False,
    has_folds: bool = False,
) -> None:
    """Refuse to go on if an output would replace an input, or any file but an earlier output.

    Of the listed files, only those named like an output are looked at, which spares a stat of
    each. A link under another name is caught when the outputs are written.
    """
    names = output_names(cleaned, sampled, has_folds)
    if any(os.path.lexists(out / name) for name in names):
        endings = (*names, *_previous_outputs(out))
        listed = [join(root, path) for path in paths if path.lower().endswith(endings)]
        _refuse_to_replace(out, names, [*inputs, *listed])


def write_outputs(result: Result, out: Path, inputs: Sequence[str]) -> list[str]:
    """Replace each output in one step, so that a program that reads one never misses it."""
    folder = out / SAMPLE_FOLDER if result.sampled else out
    names = output_names(result.dataset.cleaned_outputs(), result.sampled, result.folds is not None)
    with _explained(folder), staged(folder) as stage:
        earlier = _previous_outputs(folder)
        stale = [name for name in earlier if name not in names]
        suspects = [*inputs, *_listed_files_like(result, folder, names + stale)]
        _refuse_to_replace(folder, names, suspects)
        with ExitStack() as opened:
            handles = {name: opened.enter_context((stage / name).open("wb")) for name in names}
            _write_all(result, handles)
        # Before the renames: where case is ignored, a stale name may also be a new one.
        for name in stale:
            with suppress(OSError):
                (folder / name).unlink()
        if not set(names).issubset(earlier):
            # If the run ends between two renames, the next must know these files for outputs.
            claim = {"schema_version": result.summary.schema_version, "ok": False, "outputs": names}
            replace_file(folder / INDEX, json.dumps(claim).encode(), stage)
        # The index comes last, so that a whole new one vouches for all the others.
        for name in sorted(names, key=lambda name: name == INDEX):
            os.replace(stage / name, folder / name)
    return names


def warm_up() -> None:
    """Pillow, Jinja and the templates take a fifth of a second, which can pass beside the scan."""
    from preflight.outputs import grid  # noqa: F401
    from preflight.outputs.page import html

    html.compile_page()


def _write_all(result: Result, handles: Mapping[str, BinaryIO]) -> None:
    from preflight.outputs import grid
    from preflight.outputs.page import html

    with ThreadPoolExecutor(1) as background:
        # Compressing frees the interpreter, so on a second core it costs no time.
        picture = grid.draw_grid(result)
        saved = background.submit(picture.save, handles["grid.png"], "PNG", compress_level=1)
        handles["report.html"].write(html.render_page(result).encode())
        _write_tables(result, handles)
        saved.result()


def _write_tables(result: Result, handles: Mapping[str, BinaryIO]) -> None:
    if not result.sampled:
        cleaning = result.cleaning
        for name, write in result.dataset.cleaned_outputs().items():
            write(cleaning, handles[name])
    if _FOLDS in handles:
        csv_files.write_folds(result, handles[_FOLDS])
    csv_files.write_rejected(result, handles["rejected.csv"])
    csv_files.write_findings(result, handles["findings.csv"])
    csv_files.write_files(result, handles["files.csv"])
    handles[INDEX].write(frames.report_json(result).encode())


def _previous_outputs(folder: Path) -> list[str]:
    """List what the last run wrote here. Only names that preflight gives are believed."""
    listed = listed_outputs(str(folder), Storage())
    return [name for name in listed if name in (*_COMPOSED, _FOLDS) or _CLEANED.fullmatch(name)]


def _status(path: Path | str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _listed_files_like(result: Result, folder: Path, names: list[str]) -> list[str]:
    """Find the dataset's files that could be one of these outputs, by their sizes."""
    statuses = [_status(folder / name) for name in names]
    sizes = [status.st_size for status in statuses if status]
    records = result.facts.records
    items = np.flatnonzero(np.isin(records["bytes"], sizes) & records["found"])
    return [join(result.root, result.paths[item]) for item in items]


def _identity(path: Path | str) -> tuple[int, int] | str | None:
    """Return what is equal for two paths of one file, or None if there is no such file."""
    status = _status(path)
    if not status:
        return None
    # Some network and FUSE file systems give every file the inode 0.
    if not status.st_ino:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _inputs_among(folder: Path, names: list[str], inputs: Sequence[str]) -> list[str]:
    identities = set(map(_identity, inputs)) - {None}
    return [name for name in names if _identity(folder / name) in identities]


def _refuse_to_replace(folder: Path, names: list[str], inputs: Sequence[str]) -> None:
    """The one check for all that a run writes or removes in this folder."""
    earlier = _previous_outputs(folder)
    threatened = _inputs_among(folder, [*names, *earlier], inputs)
    if threatened:
        raise PreflightError(
            "The outputs would replace or remove ",
            FilePath(str(folder / threatened[0])),
            ", an input of this run.",
            remedy=["Move it out of that folder, or choose ", _ANOTHER_FOLDER, "."],
        )
    findings = folder / "findings.csv"
    if _holds_decisions(findings):
        raise PreflightError(
            FilePath(str(findings)),
            " holds your decisions, and the outputs would replace it.",
            remedy=["Move it out of that folder, and name it with ", Option("reviewed"), "."],
        )
    _refuse_folders(folder, names)
    others = [name for name in names if name not in earlier and os.path.lexists(folder / name)]
    if others:
        them = "it" if len(others) == 1 else "them"
        raise PreflightError(
            f"The outputs would replace {', '.join(others)} in ",
            FilePath(os.path.abspath(folder)),
            ", which no earlier report of preflight lists.",
            remedy=["Choose ", _ANOTHER_FOLDER, f", or move {them} away."],
        )


def _holds_decisions(findings: Path) -> bool:
    """Tell whether someone added a column of decisions. A spreadsheet may save it as UTF-16."""
    if not findings.is_file():
        return False
    with findings.open("rb") as handle:
        return b"decision" in handle.readline(4096).replace(b"\0", b"").lower()


def _refuse_folders(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if (folder / name).is_dir():
            raise PreflightError(
                "Cannot write ",
                FilePath(str(folder / name)),
                ": a folder has that name.",
                remedy=["Move it, or choose ", _ANOTHER_FOLDER, "."],
            )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause: Text = Message(os_reason(error))
        first_step = "Choose "
        if is_disk_full(error):
            cause = Message("the disk is full (", cause, ")")
            first_step = "Free some space, or choose "
        elif isinstance(error, FileExistsError | NotADirectoryError):
            cause = "it is not a folder"
        elif isinstance(error, PermissionError) and error.filename2:  # As Excel does on Windows.
            held = Path(error.filename2).name
            first_step = f"Close any program that holds {held} open, or choose "
        raise PreflightError(
            "Cannot write the outputs to ",
            FilePath(str(folder)),
            ": ",
            cause,
            ".",
            remedy=[
                first_step,
                _ANOTHER_FOLDER,
                ". To write nothing, use ",
                Option("no_write", True),
                ".",
            ],
        ) from error
