import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import numpy as np
import pytest

import preflight
from preflight.message import FilePath, Foreign, Message, Option
from preflight.model.facts import RECORD
from preflight.model.measures import MEASURES
from preflight.model.observations import Observation
from preflight.workers.cache import Cache
from preflight.workers.cache_file import CacheFile
from preflight.workers.protocol import Answer, Extras, Request, Setup
from tests.support import (
    COMMAND,
    SHARED,
    needs_shared,
    photo_set,
    rows_by_rule,
    run,
    save_picture,
    tables,
    wait_until,
    write_csv,
)


def cached(report):
    return report.summary["scan"]["cached"]


def database(folder):
    return next(folder.glob("*.sqlite"))


def test_new_files_are_cached_and_expectations_scan_nothing_again(tmp_path):
    manifest = photo_set(tmp_path, 6, ".png")
    (tmp_path / "images/1.png").write_bytes(b"<html>Not found</html>")
    (tmp_path / "images/2.png").unlink()
    for n in range(6):
        save_picture(tmp_path / f"masks/{n}.png", n, mode="L")
    options = {"image": "{path}", "mask": "masks/{path.stem}.png"}
    cold, warm = (preflight.check(manifest, **options) for _ in range(2))
    assert (cached(cold), cached(warm)) == (0, 11)
    for name, report in (("cold", cold), ("warm", warm)):
        report.write(tmp_path / name)
    assert tables(tmp_path / "cold") == tables(tmp_path / "warm")
    assert cold.summary["mask_values"] == warm.summary["mask_values"]

    stricter = preflight.check(
        manifest, **options, size="9x9", mask_values="0", warn="missing-file"
    )
    assert cached(stricter) == 11
    assert {"wrong-size", "mask-values"} < rows_by_rule(stricter).keys()
    assert cached(preflight.check(manifest, **options, cache=False)) == 0


@pytest.mark.parametrize("settled", [False, True])
def test_a_change_is_seen_under_the_old_size_and_time(tmp_path, settled):
    manifest = photo_set(tmp_path, 3)
    time.sleep(2.2 * settled)
    assert preflight.check(manifest).ok
    path = tmp_path / "images/1.jpg"
    before = path.stat()
    with path.open("r+b") as handle:
        handle.write(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    report = preflight.check(manifest)
    assert (rows_by_rule(report), cached(report)) == ({"not-an-image": [1]}, 2)


def test_a_lack_of_memory_is_never_cached(tmp_path):
    manifest = photo_set(tmp_path, 2, ".ppm")
    (tmp_path / "images/1.ppm").write_bytes(b"P6 99999 99999 255 ...")
    for hits in (0, 1):
        report = preflight.check(manifest, memory_limit="1GB")
        assert (rows_by_rule(report), cached(report)) == ({"over-limit": [1]}, hits)


@pytest.mark.processes
def test_a_new_version_of_a_decoder_scans_again(tmp_path, monkeypatch):
    manifest = photo_set(tmp_path, 2)
    preflight.check(manifest)
    record = tmp_path / "site/simplejpeg-99.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: simplejpeg\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert [cached(preflight.check(manifest)) for _ in range(2)] == [0, 2]


def test_a_users_loader_always_runs_and_a_named_one_is_cached_apart(tmp_path):
    manifest = photo_set(tmp_path, 2)
    assert preflight.check(manifest).ok
    assert [cached(preflight.check(manifest, loader="opencv")) for _ in range(2)] == [0, 2]
    switch = tmp_path / "switch"
    for expected in (False, True):
        assert preflight.check(manifest, loader=lambda _: switch.exists() or None).ok is expected
        switch.touch()


def _overwrite(folder):
    database(folder).write_bytes(b"not a database" * 1000)


def _flip_bits(folder):
    with closing(sqlite3.connect(database(folder))) as connection, connection:
        for key, entry in connection.execute("SELECT key, entry FROM entries").fetchall():
            damaged = bytearray(entry)
            damaged[random.Random(key).randrange(len(entry))] ^= 4
            connection.execute("UPDATE entries SET entry = ? WHERE key = ?", (bytes(damaged), key))


def _cut(folder):
    os.truncate(database(folder), 9000)


@pytest.mark.parametrize("damage", [_overwrite, _flip_bits, _cut])
def test_a_broken_cache_changes_nothing_and_heals(tmp_path, damage):
    manifest, folder = photo_set(tmp_path, 5), tmp_path / "cache"
    good = preflight.check(manifest, cache=folder)
    damage(folder)
    after = preflight.check(manifest, cache=folder)
    assert cached(after) == 0
    assert after.files.equals(good.files)
    preflight.check(manifest, cache=folder)
    assert cached(preflight.check(manifest, cache=folder)) == 5


def test_a_locked_or_unusable_cache_fails_no_run(tmp_path):
    manifest, folder = photo_set(tmp_path, 3), tmp_path / "cache"
    good = preflight.check(manifest, cache=folder)
    with closing(sqlite3.connect(database(folder))) as rival:
        rival.execute("BEGIN EXCLUSIVE")
        assert preflight.check(manifest, cache=folder, loader="pillow").files.equals(good.files)
    assert preflight.check(manifest, cache=manifest / "below-a-file").files.equals(good.files)


def test_the_cache_needs_no_memory_shared_between_hosts(tmp_path):
    setup = Setup("/data", (Request(),), 60, None, True)
    answer = Answer(0, [b"stamp"], np.zeros(1, RECORD), np.zeros(1, MEASURES), {}, [])
    with closing(Cache(tmp_path, setup)) as cache:
        cache.save(cache.keys(["a.jpg"], [0]), answer, {})
        assert len(cache.look_up(cache.keys(["a.jpg"], [0]))) == 1
        assert not [*tmp_path.glob("*-wal"), *tmp_path.glob("*-shm")]


def test_a_message_comes_back_with_its_parts_and_its_remedy(tmp_path):
    setup = Setup("/data", (Request(),), 60, None, True)
    message = Message(FilePath("/a/St. Mary.jpg"), Foreign("bad"), remedy=Option("timeout", 5))
    extras = {0: Extras([(Observation.CORRUPT, message)])}
    answer = Answer(0, [b"stamp"], np.zeros(1, RECORD), np.zeros(1, MEASURES), extras, [])
    with closing(Cache(tmp_path, setup)) as cache:
        cache.save(cache.keys(["a.jpg"], [0]), answer, {})
        (entry,) = cache.look_up(cache.keys(["a.jpg"], [0])).values()
    assert list(entry.extras.observed) == [(Observation.CORRUPT, message)]


def test_an_entry_that_other_code_wrote_is_never_read_and_is_replaced(tmp_path, monkeypatch):
    setup = Setup("/data", (Request(),), 60, None, True)
    answer = Answer(0, [b"stamp"], np.zeros(1, RECORD), np.zeros(1, MEASURES), {}, [])
    strange = answer._replace(extras={0: Extras([("no-such-observation", "")])})
    with monkeypatch.context() as patch:
        patch.setattr("preflight.workers.cache_file.source_digest", lambda: "other")
        with closing(Cache(tmp_path, setup)) as cache:
            cache.save(cache.keys(["a.jpg"], [0]), strange, {})
    with closing(Cache(tmp_path, setup)) as cache:
        assert cache.look_up(cache.keys(["a.jpg"], [0])) == {}
        cache.save(cache.keys(["a.jpg"], [0]), answer, {})
        assert cache.look_up(cache.keys(["a.jpg"], [0]))[0].extras is None


@pytest.mark.slow
def test_two_runs_at_once_agree(tmp_path):
    manifest = photo_set(tmp_path, 30)
    calls = [[*COMMAND, "check", manifest, "--quiet", "--out", tmp_path / out] for out in "ab"]
    assert [process.wait(120) for process in list(map(subprocess.Popen, calls))] == [0, 0]
    assert tables(tmp_path / "a") == tables(tmp_path / "b")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
def test_a_killed_run_resumes(tmp_path):
    original = save_picture(tmp_path / "original.png", 0, (1500, 1500)).read_bytes()
    for n in range(150):
        (tmp_path / f"{n}.png").write_bytes(original)
    manifest = write_csv(tmp_path / "train.csv", ["path"], [[f"{n}.png"] for n in range(150)])
    arguments = ["check", manifest, "--cache-dir", tmp_path / "cache", "--no-write", "--grid", "0"]

    def saved():
        try:
            path = database(tmp_path / "cache")
            with closing(sqlite3.connect(path)) as connection:
                return connection.execute("SELECT count(*) FROM entries").fetchone()[0]
        except (StopIteration, sqlite3.Error):
            return 0

    with subprocess.Popen([*COMMAND, *arguments, "--workers", "1"]) as first:
        before = wait_until(saved)
        first.send_signal(signal.SIGKILL)
    summary = json.loads(run(*arguments, "--format", "json", cwd=tmp_path).stdout)
    assert before <= summary["scan"]["cached"] < 150


def test_the_cache_keeps_to_its_limit_and_keeps_what_is_new(tmp_path):
    setup, limit = Setup("/data", (Request(),), 60, None, True), 400_000
    answer = Answer(0, [b"stamp"] * 50, np.zeros(50, RECORD), np.zeros(50, MEASURES), {}, [])
    for turn in range(60):
        with closing(Cache(tmp_path, setup, limit)) as cache:
            keys = cache.keys([f"{turn}/{n}.jpg" for n in range(50)], [0] * 50)
            cache.save(keys, answer, {})
            assert len(cache.look_up(keys)) == 50
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= limit


def test_pictures_and_vectors_take_little_more_room_than_their_bytes(tmp_path):
    with closing(sqlite3.connect(tmp_path / "facts-1.sqlite")) as earlier, earlier:
        earlier.execute("PRAGMA page_size = 8192")
        earlier.execute("CREATE TABLE facts (key PRIMARY KEY, used, entry) WITHOUT ROWID")
        earlier.execute("INSERT INTO facts VALUES ('a', 0, zeroblob(600000))")
    contents = {b"%d.jpg" % n: bytes(3000) for n in range(250)}
    with closing(CacheFile(tmp_path)) as cache:
        cache.write(contents)
        assert len(cache.read(contents)) == 250
    assert database(tmp_path).stat().st_size < 1.5 * 250 * 3000


@pytest.mark.processes
@needs_shared
def test_a_second_run_on_the_raccoons_is_cached_and_identical(tmp_path):
    manifest = SHARED / "data/raccoon/raccoon_labels.csv"
    for out, workers in (("cold", 1), ("warm", 3)):
        assert (
            run("check", manifest, "--out", out, "--workers", workers, cwd=tmp_path).returncode == 1
        )
    summary = json.loads((tmp_path / "warm/report.json").read_text())
    assert (summary["scan"]["files"], summary["scan"]["cached"]) == (200, 173)
    assert (summary["rows"]["kept"], summary["rules"]["missing-file"]["rows"]) == (189, 28)
    assert summary["rules"]["odd-mode"]["files"] == 3
    assert tables(tmp_path / "cold") == tables(tmp_path / "warm")
