import threading
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import tifffile

import preflight
from preflight.storage.remote.access import Remote
from preflight.storage.source import BLOCK_BYTES
from tests.support import messages, photo_set, rows_by_rule, run, save_picture, tables, write_csv

pytestmark = pytest.mark.slow

pytest.importorskip("aiohttp")


def test_only_not_found_is_missing_and_passing_faults_are_retried(tmp_path, server):
    names = ["good", "absent", "403-", "busy", "flaky-", "empty", "a b#é%41"]
    server.scripts["busy.jpg"] = [(429,)]
    for seed, name in enumerate(names):
        save_picture(tmp_path / f"{name}.jpg", seed)
    (tmp_path / "absent.jpg").unlink()
    (tmp_path / "empty.jpg").write_bytes(b"")
    manifest = write_csv(tmp_path / "train.csv", ["id"], [[name] for name in names])
    report = preflight.check(manifest, root=server.url, image="{id}.jpg", workers=1)
    assert rows_by_rule(report) == {
        "missing-file": [1],
        "storage-error": [2],
        "empty-file": [5],
    }
    assert "HTTP 403" in messages(report, "storage-error")[0]
    assert server.tries["403-.jpg"] == 1
    with pytest.warns(UserWarning, match="1 row.* could not be checked"):
        assert len(report.cleaned) == 4


def test_reads_overlap(tmp_path, server):
    manifest = photo_set(tmp_path, 64)
    crowd = threading.Barrier(16)

    def wait_for_a_crowd():
        with suppress(threading.BrokenBarrierError):
            crowd.wait(20)
            crowds.append(True)
            crowd.abort()

    crowds = []
    server.before_answer = wait_for_a_crowd
    assert preflight.check(manifest, root=server.url, image="{path}", workers=1).ok
    assert crowds


def test_a_manifest_at_a_url_gives_the_local_tables(tmp_path, server):
    photo_set(tmp_path, 8)
    (tmp_path / "images/2.jpg").unlink()
    for out, manifest in (("local", "train.csv"), ("web", f"{server.url}/train.csv")):
        assert run("check", manifest, "--out", out, cwd=tmp_path).returncode == 1
    for name in ("cleaned.csv", "findings.csv", "files.csv"):
        assert tables(tmp_path / "web")[name] == tables(tmp_path / "local")[name]
    with pytest.raises(preflight.PreflightError, match="HTTP 403"):
        preflight.check(f"{server.url}/403-train.csv")


def test_no_secret_reaches_a_message_a_report_or_the_cache(tmp_path, server):
    photo_set(tmp_path, 2)
    (tmp_path / "images/copy.jpg").write_bytes((tmp_path / "images/0.jpg").read_bytes())
    base = server.url.replace("://", "://user:SECRET@")
    urls = [f"{base}/images/{n}.jpg?sig=SECRET%2F%3D" for n in (0, 1, "copy", "gone", "403-")]
    write_csv(tmp_path / "urls.csv", ["url"], [[url] for url in urls])
    arguments = ["--image", "url", "--storage-option", 'headers={"X-Token": "SECRET"}']
    manifest = f"{base}/urls.csv?sig=SECRET"
    done = run("check", manifest, *arguments, "--out", "out", "--cache-dir", "out", cwd=tmp_path)
    assert done.returncode == 3
    assert "SECRET" not in done.stdout + done.stderr
    holders = {path.name for path in (tmp_path / "out").iterdir() if b"SECRET" in path.read_bytes()}
    assert holders == {"cleaned.csv", "rejected.csv"}
    assert all(headers["X-Token"] == "SECRET" for _, headers in server.requests)
    assert "/images/0.jpg?sig=SECRET%2F%3D" in dict(server.requests)


def test_a_column_of_urls_is_never_fetched_unless_it_is_named(tmp_path, server):
    photo_set(tmp_path, 2)
    rows = [[f"{server.url}/images/{n}.jpg", f"images/{n}.jpg"] for n in range(2)]
    assert preflight.check(write_csv(tmp_path / "both.csv", ["url", "path"], rows)).ok
    assert not server.requests


@pytest.mark.parametrize(("etag", "expected"), [('"{}"', 2), ('W/"{}"', 0), ("", 0)])
def test_only_a_real_version_mark_is_cached(tmp_path, server, etag, expected):
    server.etag = etag
    manifest = photo_set(tmp_path, 3)
    assert preflight.check(manifest, root=server.url, image="{path}").ok
    (tmp_path / "images/1.jpg").write_bytes(b"<html></html>")
    report = preflight.check(manifest, root=server.url, image="{path}")
    assert rows_by_rule(report) == {"not-an-image": [1]}
    assert report.summary["scan"]["cached"] == expected


@pytest.mark.parametrize("ranges", [True, False])
def test_a_slide_is_read_by_range_and_once(tmp_path, server, ranges):
    server.ranges = ranges
    pixels = np.random.default_rng(0).integers(0, 256, (2560, 2560, 3), np.uint8)
    tifffile.imwrite(tmp_path / "good.tif", pixels, tile=(256, 256), compression="zlib")
    content = bytearray((tmp_path / "good.tif").read_bytes())
    content[15_000_000:15_000_500] = bytes(500)
    (tmp_path / "bad.tif").write_bytes(content)
    manifest = write_csv(tmp_path / "train.csv", ["path"], [["good.tif"], ["bad.tif"]])
    report = preflight.check(manifest, root=server.url, image="{path}", grid=0, loader="tifffile")
    assert rows_by_rule(report) == {"corrupt": [1]}
    if ranges:
        assert max(server.sent) <= BLOCK_BYTES
        assert server.tries["good.tif"] == 4  # The first bytes, and three blocks.


def test_a_store_comes_in_growing_ranges_only_while_it_is_read_in_order(tmp_path, server):
    (tmp_path / "shard").write_bytes(content := np.random.default_rng(0).bytes(30_000_000))
    source = Remote({}, 60, lambda: None).open(f"{server.url}/shard")
    source.read_sparingly()
    assert b"".join(iter(partial(source.stream().read, 300_000), b"")) == content
    assert sum(server.sent) == len(content) and len(server.sent) < 15
    assert source.read_at(5_000_000, 9) == content[5_000_000:5_000_009]
    assert server.sent[-1] == 1 << 20


def test_what_was_read_ahead_outlasts_a_throttled_file(tmp_path, server):
    manifest = photo_set(tmp_path, 100)
    server.scripts["images/1.jpg"] = [(429, b"", {"Retry-After": "2"})]  # A whole batch's time.
    report = preflight.check(manifest, root=server.url, image="{path}", workers=1, grid=0)
    assert report.summary["rows"]["kept"] == 100
    assert {name: tries for name, tries in server.tries.items() if tries > 1} == {"images/1.jpg": 2}
