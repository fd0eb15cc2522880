"""The output folder: what goes into it, and what must never be harmed by that."""

import errno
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
from preflight.model.result import Result
from preflight.outputs.staging import staged
from preflight.outputs.tables import csv_files, frames
from preflight.storage.locations import join
from preflight.storage.previous_outputs import INDEX, listed_outputs
from preflight.storage.storage import Storage

SAMPLE_FOLDER = "sample"
_COMPOSED = ("rejected.csv", "findings.csv", "files.csv", INDEX, "report.html", "grid.png")
_CLEANED = re.compile(r"cleaned(\.[^/\\:\0]*)?")


def output_names(cleaned: Iterable[str], sampled: bool) -> list[str]:
    return [*([] if sampled else cleaned), *_COMPOSED]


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
) -> None:
    """Refuse to go on if an output would replace an input, or any file but an earlier output.

    Of the listed files, only those named like an output are looked at, which spares a stat of
    each. A link under another name is caught when the outputs are written.
    """
    names = output_names(cleaned, sampled)
    if any(os.path.lexists(out / name) for name in names):
        endings = (*names, *_earlier_outputs(out))
        listed = [join(root, path) for path in paths if path.lower().endswith(endings)]
        _refuse_to_replace(out, names, [*inputs, *listed])


def write_outputs(result: Result, out: Path, inputs: Sequence[str]) -> list[str]:
    folder = out / SAMPLE_FOLDER if result.sampled else out
    names = output_names(result.dataset.cleaned_outputs(), result.sampled)
    with _explained(folder), staged(folder) as stage:
        earlier = _earlier_outputs(folder)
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
            (stage / "claim").write_text(json.dumps(claim))
            os.replace(stage / "claim", folder / INDEX)
        # The index comes last, so that a whole new one vouches for all the others.
        for name in sorted(names, key=INDEX.__eq__):
            os.replace(stage / name, folder / name)
    return names


def warm_up() -> None:
    """Pillow, Jinja and the templates take a fifth of a second, which can pass beside the scan."""
    from preflight.outputs.grid import sheet  # noqa: F401
    from preflight.outputs.page import html

    html.compile_page()


def _write_all(result: Result, handles: Mapping[str, BinaryIO]) -> None:
    from preflight.outputs.grid import sheet
    from preflight.outputs.page import html

    with ThreadPoolExecutor(1) as background:
        # Compressing frees the interpreter, so on a second core it costs no time.
        png = background.submit(sheet.encode_png, sheet.draw_grid(result))
        handles["report.html"].write(html.render_page(result).encode())
        handles["grid.png"].write(png.result())
    if not result.sampled:
        cleaning = result.cleaning
        for name, write in result.dataset.cleaned_outputs().items():
            write(cleaning, handles[name])
    csv_files.write_rejected(result, handles["rejected.csv"])
    csv_files.write_findings(result, handles["findings.csv"])
    csv_files.write_files(result, handles["files.csv"])
    handles[INDEX].write(frames.report_json(result).encode())


def _earlier_outputs(folder: Path) -> list[str]:
    """What the last run wrote here. Only names that preflight gives are believed."""
    listed = listed_outputs(str(folder), Storage())
    return [name for name in listed if name in _COMPOSED or _CLEANED.fullmatch(name)]


def _status(path: Path | str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def _listed_files_like(result: Result, folder: Path, names: list[str]) -> list[str]:
    """The listed files that could be one of these: the scan has already measured them all."""
    sizes = [status.st_size for name in names if (status := _status(folder / name))]
    records = result.facts.records
    items = np.flatnonzero(np.isin(records["bytes"], sizes) & records["found"])
    return [join(result.root, result.paths[item]) for item in items]


def _identity(path: Path | str) -> tuple[int, int] | str | None:
    if not (status := _status(path)):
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
    earlier = _earlier_outputs(folder)
    if own := _inputs_among(folder, [*names, *earlier], inputs):
        raise PreflightError(
            f"The outputs would replace or remove {folder / own[0]}, an input of this run. "
            "Move it out of that folder, or choose another folder with --out."
        )
    if _holds_decisions(folder / "findings.csv"):
        raise PreflightError(
            f"{folder / 'findings.csv'} holds your decisions, and the outputs would replace it. "
            "Move it out of that folder, and name it with --reviewed."
        )
    _refuse_folders(folder, names)
    if foreign := [n for n in names if n not in earlier and os.path.lexists(folder / n)]:
        raise PreflightError(
            f"The outputs would replace {', '.join(foreign)} in {os.path.abspath(folder)}, which "
            "no earlier report of preflight lists. Choose another folder with --out, or move "
            f"{'it' if len(foreign) == 1 else 'them'} away."
        )


def _holds_decisions(findings: Path) -> bool:
    """The manual lets people add that column. A spreadsheet may save it as UTF-16."""
    if not findings.is_file():
        return False
    with findings.open("rb") as handle:
        return b"decision" in handle.readline(4096).replace(b"\0", b"").lower()


def _refuse_folders(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if (folder / name).is_dir():
            raise PreflightError(
                f"Cannot write {folder / name}: a folder has that name. "
                "Move it, or choose another folder with --out."
            )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause, advice = (error.strerror or str(error)).lower(), "Choose"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause, advice = f"the disk is full ({cause})", "Free some space, choose"
        elif isinstance(error, FileExistsError | NotADirectoryError):
            cause = "it is not a folder"
        elif isinstance(error, PermissionError) and error.filename2:  # As Excel does on Windows.
            advice = f"Close any program that holds {Path(error.filename2).name} open, choose"
        raise PreflightError(
            f"Cannot write the outputs to {folder}: {cause}. "
            f"{advice} another folder with --out, or use --no-write."
        ) from error
