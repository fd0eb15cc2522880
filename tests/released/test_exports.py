"""An export that release 38ee742 wrote gives way to a new export of the same dataset."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import preflight
from tests.released.promises import WRITTEN_LATER
from tests.support import read_csv, run

RECORD = ".preflight-export.json"
STORED = WRITTEN_LATER / "exports"
OWN_FILES = {"notes.txt": b"mine", "images/mine.jpg": b"beside the exported files"}


def restore(export, dataset):
    """Give it what Git does not keep: its times, and its links to where the dataset lies now."""
    record = json.loads((export / RECORD).read_text())
    for entry in record["files"]:
        place, stamp = entry
        if written := re.fullmatch(r"\d+ bytes at (\d+)", stamp):
            os.utime(export / place, ns=(int(written[1]), int(written[1])))
        else:
            entry[1] = str(dataset / stamp.rpartition("/photos/")[2])
            (export / place).parent.mkdir(exist_ok=True)
            (export / place).symlink_to(entry[1])
    (export / RECORD).write_text(json.dumps(record))


@pytest.fixture(params=["links", "copies"])
def export(request, tmp_path):
    """The release's export of photos/train.csv, to which the user has added files."""
    dataset = shutil.copytree(STORED / "photos", tmp_path / "photos")
    export = shutil.copytree(STORED / request.param, tmp_path / "clean")
    restore(export, dataset)
    for name, content in OWN_FILES.items():
        (export / name).write_bytes(content)
    return export


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("flags", [[], ["--export-copies"]])
def test_it_is_replaced_and_the_users_files_stay(tmp_path, export, flags):
    manifest = tmp_path / "photos/train.csv"
    manifest.write_text(manifest.read_text().replace("images/1.jpg,cat\n", ""))
    originals = contents(manifest.parent)

    done = run("check", manifest, "--no-write", "--export", export, *flags, cwd=tmp_path)

    assert (done.returncode, done.stderr) == (1, "")
    kept = ["images/0.jpg", "images/2.jpg", "images/3.jpg"]
    assert [row["path"] for row in read_csv(export / "cleaned.csv")] == kept
    exported = contents(export)
    del exported["cleaned.csv"]
    assert exported == OWN_FILES | {name: originals[name] for name in kept}
    assert contents(manifest.parent) == originals
    if flags:
        assert not any((export / name).is_symlink() for name in kept)


@pytest.mark.parametrize("copies", [False, True])
def test_the_keyword_still_chooses_links_or_copies(tmp_path, export, copies):
    before = contents(export)
    preflight.check(tmp_path / "photos/train.csv", workers=1, grid=0).export(export, copies=copies)
    assert contents(export) == before
    assert (export / "images/0.jpg").is_symlink() != copies


def test_a_file_that_the_user_changed_in_it_is_not_lost(tmp_path, export):
    (export / "cleaned.csv").write_text("path,label\nimages/0.jpg,wolf\n")
    before = contents(export)
    report = preflight.check(tmp_path / "photos/train.csv", workers=1, grid=0)
    with pytest.raises(preflight.PreflightError):
        report.export(export)
    assert contents(export) == before
