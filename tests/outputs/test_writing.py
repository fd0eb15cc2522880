import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import preflight
from preflight.outputs import grid, writing
from tests.outputs.conftest import result_of
from tests.support import COMMAND, photo_set, save_picture, write_csv

NAMES = writing.output_names(["cleaned.csv"], sampled=False)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links, modes or limits")


def contents(path):
    return {entry.name: entry.read_bytes() for entry in path.iterdir()}


def list_outputs(folder, names):
    (folder / "report.json").write_text(json.dumps({"schema_version": 1, "outputs": names}))


@pytest.fixture
def result(sample_report):
    return result_of(sample_report)


@pytest.fixture
def earlier(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    for name in NAMES:
        (out / name).write_text("earlier")
    list_outputs(out, NAMES)
    return out


@posix_only
def test_outputs_are_listed_and_have_usual_permissions(result, tmp_path):
    out = tmp_path / "a" / "b"
    assert writing.write_outputs(result, out, []) == NAMES
    assert json.loads((out / "report.json").read_text())["outputs"] == NAMES
    (tmp_path / "usual").touch()
    usual = (tmp_path / "usual").stat().st_mode
    assert {path.name: path.stat().st_mode for path in out.iterdir()} == dict.fromkeys(NAMES, usual)


def test_an_interrupt_changes_nothing(result, earlier, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(grid, "draw_grid", interrupt)
    before = contents(earlier)
    for out in (earlier, earlier / "new" / "folder"):
        with pytest.raises(KeyboardInterrupt):
            writing.write_outputs(result, out, [])
        assert contents(earlier) == before


KILLED_WHILE_WRITING = """
import sys, psutil, preflight
from preflight.outputs import grid
report = preflight.check(sys.argv[1])
grid.draw_grid = lambda result: psutil.Process().kill()
report.write(sys.argv[2])
"""


def test_a_killed_run_changes_no_output(earlier, tmp_path):
    before = contents(earlier)
    call = [sys.executable, "-c", KILLED_WHILE_WRITING, photo_set(tmp_path, 2), earlier]
    assert subprocess.run(call, timeout=120).returncode not in (0, 1)
    assert {name: (earlier / name).read_bytes() for name in NAMES} == before


@posix_only
def test_a_write_that_fails_midway_changes_nothing(earlier, tmp_path):
    import resource

    before = contents(earlier)
    done = subprocess.run(
        [*COMMAND, "check", photo_set(tmp_path, 12), "--out", earlier, "--no-cache"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 2
    assert "Cannot write the outputs" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(earlier) == before


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("may not mount a file system")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk(result, small_disk):
    (small_disk / "findings.csv").write_text("earlier")
    list_outputs(small_disk, NAMES)
    before = contents(small_disk)
    with pytest.raises(preflight.PreflightError, match="the disk is full"):
        writing.write_outputs(result, small_disk, [])
    assert contents(small_disk) == before


@posix_only
def test_a_read_only_folder(tmp_path, monkeypatch):
    tmp_path.chmod(0o555)
    monkeypatch.chdir(tmp_path)
    user = os.geteuid()
    os.seteuid(user or 65534)  # Permissions do not hold for root.
    try:
        for out in (".", "new"):
            with pytest.raises(preflight.PreflightError, match=r"permission denied.*--out"):
                writing.check_writable(Path(out))
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o755)


def test_checking_a_folder_leaves_no_trace(tmp_path):
    writing.check_writable(tmp_path / "a" / "b")
    writing.check_writable(tmp_path)
    assert contents(tmp_path) == {}


def test_things_in_the_way_are_named(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "grid.png").mkdir()
    for out in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(preflight.PreflightError, match="not a folder"):
            writing.check_writable(out)
    with pytest.raises(preflight.PreflightError, match=r"grid\.png: a folder has that name"):
        writing.check_writable(tmp_path)


def test_inputs_are_refused_before_the_scan(earlier):
    root = str(earlier.parent)
    writing.check_inputs_safe(
        earlier, ["cleaned.csv"], [f"{root}/train.csv"], root, ["other/grid.png"]
    )
    with pytest.raises(preflight.PreflightError, match=r"cleaned\.csv, an input of this run"):
        writing.check_inputs_safe(
            earlier, ["cleaned.csv"], [f"{earlier}/../out/cleaned.csv"], root, []
        )
    with pytest.raises(preflight.PreflightError, match=r"grid\.png, an input of this run"):
        writing.check_inputs_safe(earlier, ["cleaned.csv"], [], root, ["a.png", "out/grid.png"])


@posix_only
def test_an_image_listed_through_a_link_is_not_replaced(earlier, tmp_path):
    (tmp_path / "cat.png").symlink_to(save_picture(earlier / "grid.png", 0))
    report = preflight.check(write_csv(tmp_path / "train.csv", ["path"], [["cat.png"]]))
    before = contents(earlier)
    with pytest.raises(preflight.PreflightError, match=r"grid\.png, an input of this run"):
        report.write(earlier)
    assert contents(earlier) == before


def test_only_listed_stale_outputs_are_removed(result, earlier, tmp_path):
    others = ["cleaned.txt", "notes.txt", "../cleaned.tsv"]
    for name in ["cleaned.tsv", *others]:
        (earlier / name).write_text("earlier")
    listed = ["cleaned.tsv", *others[1:], str(tmp_path / "cleaned.tsv")]
    list_outputs(earlier, [*NAMES, *listed])
    writing.write_outputs(result, earlier, [])
    assert not (earlier / "cleaned.tsv").exists()
    assert all((earlier / name).exists() for name in others)


@pytest.mark.parametrize(
    "index",
    [
        b"\xff{",
        b"[" * 100_000,
        b'["schema_version"]',
        b'{"outputs": ["cleaned.tsv"]}',
        b'{"schema_version": 1, "outputs": [null]}',
    ],
    ids=range(5),
)
def test_a_foreign_report_vouches_for_nothing(result, earlier, index):
    (earlier / "report.json").write_bytes(index)
    (earlier / "cleaned.tsv").touch()
    before = contents(earlier)
    with pytest.raises(preflight.PreflightError, match=r"report\.json.*no earlier report"):
        writing.write_outputs(result, earlier, [])
    assert contents(earlier) == before


def test_a_sample_run_keeps_apart(earlier, tmp_path):
    before = contents(earlier)
    report = preflight.check(photo_set(tmp_path, 6), sample=2)
    report.write(earlier)
    report.write(earlier)
    assert {name: (earlier / name).read_bytes() for name in NAMES} == before
    written = contents(earlier / "sample")
    assert set(written) == set(NAMES) - {"cleaned.csv"}
    assert b"This is a sample: 2 of 6 rows" in written["report.html"]
    assert written["rejected.csv"].count(b"\n") == 1
    assert written["files.csv"].count(b"\n") == 3


@pytest.mark.parametrize("name", NAMES)
def test_a_users_file_under_an_outputs_name_is_refused(sample_report, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(preflight.PreflightError, match=f"replace {name} in .*--out"):
        writing.check_inputs_safe(tmp_path, ["cleaned.csv"], [], str(tmp_path), [])
    with pytest.raises(preflight.PreflightError, match=f"replace {name} in .*out="):
        sample_report.write(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_report_vouches_only_for_what_it_lists(result, earlier):
    list_outputs(earlier, writing.output_names(["cleaned.tsv"], sampled=False))
    writing.check_inputs_safe(earlier, ["cleaned.csv"], [], str(earlier), [], sampled=True)
    with pytest.raises(preflight.PreflightError, match=r"replace cleaned\.csv in"):
        writing.write_outputs(result, earlier, [])


@pytest.mark.parametrize("renames", [1, 2, len(NAMES)])
def test_a_run_that_ends_between_renames_locks_nobody_out(result, tmp_path, monkeypatch, renames):
    replace, allowed = os.replace, iter(range(renames))

    def replace_or_stop(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace_or_stop)
        writing.write_outputs(result, tmp_path, [])
    assert json.loads((tmp_path / "report.json").read_text())["ok"] is False
    writing.write_outputs(result, tmp_path, [])
    assert set(contents(tmp_path)) == set(NAMES)
    assert "rows" in json.loads((tmp_path / "report.json").read_text())


def test_files_are_told_apart_where_every_inode_is_0(earlier, tmp_path, monkeypatch):
    stat = os.stat

    def without_inode(*arguments, **options):
        status = stat(*arguments, **options)
        return os.stat_result((status.st_mode, 0, *status[2:]))

    (tmp_path / "train.csv").touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", without_inode)
        writing.check_inputs_safe(earlier, ["cleaned.csv"], [f"{tmp_path}/train.csv"], "", [])
        with pytest.raises(preflight.PreflightError, match="an input of this run"):
            writing.check_inputs_safe(
                earlier, ["cleaned.csv"], [f"{earlier}/../out/cleaned.csv"], "", []
            )
