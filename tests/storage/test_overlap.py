import json
import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
import tifffile

import preflight
from preflight.decode.examine import examine
from preflight.storage import local, overlap, storage
from preflight.storage.catalogue import Access, Catalogue
from preflight.storage.finder import Finder
from preflight.storage.locations import split_member
from preflight.storage.overlap import AHEAD_BYTES, FILE_CALLS, Overlap, overlapped
from preflight.storage.series import find_series
from preflight.storage.source import BLOCK_BYTES
from preflight.storage.storage import Storage
from tests.decode.support import job
from tests.scans import save_series, scan
from tests.support import photo_set, rows_by_rule, tables

# The workers import it too. Files named "stuck" never open, and large ones hang halfway.
SLOW_MOUNT = """
import os, time
def slowed(call):
    def slow(path, *arguments, **options):
        if "images" in str(path):
            time.sleep(600 if "stuck" in str(path) and call.__name__ == "open" else 0.003)
        return call(path, *arguments, **options)
    return slow
os.stat, os.open, seek = slowed(os.stat), slowed(os.open), os.lseek
os.lseek = lambda file, at, whence: time.sleep(600) if at > 4 << 20 else seek(file, at, whence)
"""
DEAD_FILE = """
import os, time
def dead(call):
    return lambda path, **more: time.sleep(600) if "2.jpg" in str(path) else call(path, **more)
os.stat, os.lstat = dead(os.stat), dead(os.lstat)
"""


@pytest.fixture
def slow_disk(monkeypatch):
    """The paths whose content was read in another thread."""
    stat_file, preload, preloaded = local.stat_file, local.LocalSource.preload, []
    monkeypatch.setattr(local, "stat_file", lambda path: time.sleep(0.002) or stat_file(path))
    monkeypatch.setattr(
        local.LocalSource, "preload", lambda self: preloaded.append(self.name) or preload(self)
    )
    return preloaded


def files(folder, count, size=1):
    for n in range(count):
        with (folder / str(n)).open("wb") as file:
            file.truncate(size)
    return [str(folder / str(n)) for n in range(count)]


def test_calls_overlap_once_they_wait_and_keep_their_order():
    together = threading.Barrier(8, timeout=30)

    def call(name):
        together.wait()
        return name

    names = list(map(str, range(8 * 5)))
    assert overlapped(call, names) == names


@pytest.mark.parametrize("waits", [False, True])
def test_threads_join_once_calls_wait_however_many_were_quick(monkeypatch, waits):
    monkeypatch.setattr(overlap, "_SLOW_SECONDS", 0.05)
    never_stuck = Overlap(FILE_CALLS._replace(stuck_seconds=60))

    def call(name):
        time.sleep(0.06 if name else 0)
        return threading.get_ident()

    threads = set(overlapped(call, [""] * 2000 + ["slow"] * 20 * waits, overlap=never_stuck))
    assert (len(threads) > 1) == waits


@pytest.mark.parametrize(
    ("name", "first_wait", "access"),
    [
        ("s3://bucket/{}.tar", 0, Access.ANY),
        ("{}.tar.gz", 0, Access.ANY),
        ("{}.tfrecord", 0, Access.IN_ORDER),
        ("{}.tar", 0.05, Access.ANY),
    ],
)
def test_slow_or_compressed_stores_are_listed_together(monkeypatch, name, first_wait, access):
    stores = [name.format(n) for n in range(5)]
    together = threading.Barrier(4, timeout=30)

    def read(_, store):
        if store != stores[0]:
            together.wait()
        elif first_wait:
            time.sleep(first_wait)
        return Catalogue([store], access=access)

    monkeypatch.setattr(Storage, "_read_catalogue", read)
    assert [each.members[0] for each in Storage().catalogues(stores)] == stores


def test_a_call_that_hangs_costs_only_its_own_value(tmp_path, monkeypatch):
    revived = threading.Event()
    values = overlapped(lambda name: int(name or revived.wait(30)), ["1", "", "", "4"], 0.5)
    assert values == [1, None, None, 4]
    monkeypatch.setattr(storage, "_is_no_folder", lambda _: revived.wait(30))
    with pytest.raises(preflight.PreflightError, match="gives no answer"):
        Storage(timeout=0.5).files_exist(files(tmp_path, overlap.IN_FLIGHT + 1))
    revived.set()
    with pytest.raises(ValueError, match="three"):
        overlapped(int, ["1", "2", "three"])


@pytest.mark.parametrize(("slow_calls", "in_turn"), [(3, [0, 1, 2, 8]), (9, [0, 1, 2, 8, 14])])
def test_the_disk_is_timed_again_after_a_while(tmp_path, monkeypatch, slow_calls, in_turn):
    monkeypatch.setattr(overlap, "_CALLS_ON_TRUST", 5)
    monkeypatch.setattr(overlap, "_SLOW_SECONDS", 0.1)
    paths, stat_file, seen = files(tmp_path, 20), local.stat_file, []

    def stat(path):
        if threading.current_thread() is threading.main_thread():
            seen.append(paths.index(path))
            time.sleep(0.12 * (seen[-1] < slow_calls))
        return stat_file(path)

    monkeypatch.setattr(local, "stat_file", stat)
    found = Finder({}, on_wait=lambda: None).find_all(paths, ())
    assert [source.name for source in found] == paths
    assert seen == [*in_turn, *range(in_turn[-1] + 1, 20)]


def test_the_threads_take_few_addresses():
    code = (
        "import psutil; from preflight.storage.overlap import IN_FLIGHT, Overlap\n"
        "size, overlap = lambda: psutil.Process().memory_info().vms, Overlap(); before = size()\n"
        "[overlap.start(int).result() for _ in range(IN_FLIGHT)]; print(size() - before)"
    )
    as_in_a_worker = os.environ | {"MALLOC_ARENA_MAX": "1"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=as_in_a_worker)) < 32 << 20


def test_only_what_the_cache_does_not_hold_is_read_ahead(tmp_path, slow_disk):
    paths = files(tmp_path, 20)
    found = Finder({}, on_wait=lambda: None).find_all(
        [*paths, "absent"], range(15), is_current=lambda position, _: position != 9
    )
    *sources, failure = found
    assert [source.name for source in sources] == paths
    assert failure.observation == "missing-file"
    assert set(slow_disk) == {paths[9], *paths[15:]}


def test_reading_ahead_is_bounded_in_bytes(tmp_path, slow_disk):
    (tmp_path / "large").mkdir()
    paths = files(tmp_path, 4) + files(tmp_path / "large", 60, BLOCK_BYTES)
    for done, _ in enumerate(Finder({}).find_all(paths, ()), 1):
        assert len(set(slow_disk).intersection(paths[max(done, 4) :])) <= AHEAD_BYTES / BLOCK_BYTES
    assert len(slow_disk) > 10


def test_the_slices_of_a_series_are_read_ahead_but_not_for_its_stamp(tmp_path, slow_disk):
    save_series(tmp_path, scan(0, 12))
    series = find_series(str(tmp_path), Storage(), Finder({}, on_wait=lambda: None))
    assert [source.name for source in series.sources()] == list(series.files.values())
    assert not slow_disk
    decoded = examine(series, job())
    assert decoded.whole and decoded.frames == 12
    assert set(slow_disk) == set(series.files.values())


def test_outside_a_worker_a_hang_costs_one_file_and_does_not_hold_up_the_exit(
    tmp_path, monkeypatch
):
    paths, stat_file, stuck, revived = files(tmp_path, 3), local.stat_file, [], threading.Event()

    def stat(path):
        if path == paths[0]:
            stuck.append(threading.current_thread())
            revived.wait(30)
        return stat_file(path)

    monkeypatch.setattr(local, "stat_file", stat)
    with closing(Finder({}, timeout=0.5)) as finder:
        failure, *sources = finder.find_all(paths, ())
    revived.set()
    assert failure.observation == "storage-error"
    assert [source.name for source in sources] == paths[1:]
    assert stuck[0].daemon
    stuck[0].join(30)
    assert not stuck[0].is_alive()


@pytest.mark.slow
@pytest.mark.parametrize("given", ["train.csv", "images"])
def test_a_file_whose_status_hangs_does_not_hold_up_inference(tmp_path, given):
    photo_set(tmp_path, 4)
    (tmp_path / "sitecustomize.py").write_text(DEAD_FILE)
    call = [sys.executable, "-m", "preflight", "check", given, "--timeout", "1", "--format", "json"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    ended = subprocess.run(call, cwd=tmp_path, env=env, capture_output=True, timeout=100)
    report = json.loads(ended.stdout)
    assert (list(report["rules"]), report["rows"]["kept"]) == (["storage-error"], 3)


def test_members_are_told_from_files_with_one_listing(tmp_path, monkeypatch):
    Storage()
    monkeypatch.setattr(os.path, "lexists", pytest.fail)
    assert split_member(f"{tmp_path}/a.zip::1.jpg") == (f"{tmp_path}/a.zip", "1.jpg")


@pytest.mark.slow
def test_a_slow_mount_gives_the_same_tables_and_a_hang_costs_one_file(tmp_path, monkeypatch):
    manifest = photo_set(tmp_path, 40)
    (tmp_path / "images/20.jpg").write_bytes(b"no picture")
    preflight.check(manifest, cache=False).write(tmp_path / "fast")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(SLOW_MOUNT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    for run in ("cold", "warm"):
        preflight.check(manifest, workers=1).write(tmp_path / run)
        assert tables(tmp_path / run) == tables(tmp_path / "fast")

    (tmp_path / "images/12.jpg").rename(tmp_path / "images/12-stuck.jpg")
    save_series(tmp_path / "images/scan", scan(0), name="{}-stuck.dcm")
    tifffile.imwrite(tmp_path / "images/large.tif", shape=(4096, 4096), dtype="u1")
    text = manifest.read_text().replace("12.jpg", "12-stuck.jpg").replace("35.jpg", "large.tif")
    manifest.write_text(text.replace("30.jpg", "scan"))
    report = preflight.check(manifest, workers=1, timeout=1, grid=0)
    assert rows_by_rule(report) == {"storage-error": [12, 30, 35], "not-an-image": [20]}
