"""The first run after an upgrade meets the output folder and the cache that the release left."""

import os
import shutil
import sqlite3
from contextlib import closing

import xxhash

import preflight
from tests.released.datasets import make_plain_set
from tests.released.promises import WRITTEN, assert_same_settings, assert_same_shape, report_in
from tests.support import read_csv, run, tables


def test_its_output_folder_is_taken_over(tmp_path):
    make_plain_set(tmp_path)
    out = shutil.copytree(WRITTEN / "plain", tmp_path / "preflight-report")
    own = {"notes.txt": b"mine", "cleaned.txt": b"named like an output, but never listed"}
    for name, content in own.items():
        (out / name).write_bytes(content)
    released = report_in(out)
    for name in released["outputs"]:
        (out / name).touch()  # The page and the grid are not stored.
        os.utime(out / name, (0, 0))

    assert run("check", "train.csv", cwd=tmp_path).returncode == 1

    ours = report_in(out)
    assert set(ours["outputs"]) >= set(released["outputs"]) - {"cleaned.tsv"} | {"cleaned.csv"}
    assert not (out / "cleaned.tsv").exists()
    assert set(os.listdir(out)) == {*ours["outputs"], *own}
    assert all((out / name).stat().st_mtime for name in ours["outputs"])
    assert {name: (out / name).read_bytes() for name in own} == own
    # Neither run had an option, so these are the command's defaults.
    assert_same_settings(ours, released)
    assert_same_shape(ours, released)
    assert ours["schema_version"] == released["schema_version"]


def move_entries(database, old_root, new_root):
    """Make it the cache that the release would have left for the set in new_root.

    Its keys end in absolute paths, and each entry starts with a checksum of its key and the rest.
    """
    with closing(sqlite3.connect(database)) as connection, connection:
        entries = connection.execute("SELECT key, entry FROM facts").fetchall()
        for key, entry in entries:
            assert entry[:8] == xxhash.xxh3_64_digest(key + entry[8:])
            moved = key.replace(old_root.encode(), os.fsencode(new_root))
            assert moved != key
            checked = xxhash.xxh3_64_digest(moved + entry[8:]) + entry[8:]
            connection.execute(
                "UPDATE facts SET key = ?, entry = ? WHERE key = ?", (moved, checked, key)
            )
    return len(entries)


def test_its_cache_changes_no_table(tmp_path):
    manifest = make_plain_set(tmp_path)
    cache = shutil.copytree(WRITTEN / "cache", tmp_path / "cache")
    old_root = report_in(WRITTEN / "plain")["root"]
    assert move_entries(cache / "facts-1.sqlite", old_root, tmp_path) == 6
    # A good photo and the cut one trade places, so a run that believed the cache would be wrong.
    good, cut = tmp_path / "images/1.jpg", tmp_path / "images/4.jpg"
    whole = good.read_bytes()
    good.write_bytes(cut.read_bytes())
    cut.write_bytes(whole)

    for out, choice in (("with", cache), ("without", False)):
        preflight.check(manifest, cache=choice, workers=1).write(tmp_path / out)
    assert tables(tmp_path / "with") == tables(tmp_path / "without")
    rejected = read_csv(tmp_path / "with/rejected.csv")
    assert [row["path"] for row in rejected] == ["images/1.jpg", "images/5.jpg"]
