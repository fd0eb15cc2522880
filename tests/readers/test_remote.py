"""Manifests and roots at URLs."""

import gzip

import fsspec
import pytest

from preflight.readers import manifest_file
from preflight.storage.remote import web
from tests.readers.support import (
    flags_of,
    infer,
    locate,
    read,
    read_table,
    refusal,
    saved,
    touch,
    written,
)
from tests.storage.remote.web_server import serving

IDS = [f"photo{number}" for number in range(12)]
LISTING = "\n".join(["id", *IDS])


@pytest.fixture
def site(tmp_path):
    touch(tmp_path, [f"set/train/{each}.png" for each in IDS[1:]])
    (tmp_path / "set/Train.CSV").write_text(LISTING)
    with serving(tmp_path) as server:
        yield f"{server.url}/set"


@pytest.fixture
def bucket(tmp_path):
    files = fsspec.filesystem("memory")
    files.pipe({f"/{tmp_path.name}/pets/cat/{each}.jpg": b"x" for each in IDS})
    yield f"memory://{tmp_path.name}"
    files.rm(f"/{tmp_path.name}", recursive=True)


def test_a_manifest_on_a_web_server_has_its_files_beside_it(site):
    manifest = read(f"{site}/Train.CSV?signature=secret").table
    assert (manifest.name, manifest.suffix) == (f"{site}/Train.CSV", ".csv")
    assert written(manifest, [0]).split() == [b"id", b"photo0"]
    layout = infer(manifest)
    assert (layout.root, flags_of(layout)) == (site, ["--image", "train/{id}.png"])


def test_an_absent_manifest_is_named_without_its_signature(site):
    message = refusal(read, f"{site}/absent.csv?signature=secret")
    assert "absent.csv" in message
    assert "secret" not in message


@pytest.mark.parametrize("sent", ["by range", "whole", "gzip", "without a length"])
def test_one_size_limit_holds_on_disk_and_by_url(tmp_path, monkeypatch, sent):
    for module in (manifest_file, web):
        monkeypatch.setattr(module, "MAX_WHOLE_BYTES", len(LISTING))
    with serving(tmp_path) as server:
        server.ranges = sent == "by range"
        for name, content in (("fits.csv", LISTING.encode()), ("over.csv", f"{LISTING}0".encode())):
            (tmp_path / name).write_bytes(content)
            server.scripts[name] = {
                "gzip": [(200, gzip.compress(content, 9), {"Content-Encoding": "gzip"})],
                "without a length": [(200, content, {"Content-Length": "", "Connection": "close"})],
            }.get(sent)
        for place in (tmp_path, server.url):
            assert read_table(f"{place}/fits.csv").column(0) == IDS
            assert "2 GB" in refusal(read, f"{place}/over.csv")


def test_a_root_that_can_be_listed_is_searched(bucket, tmp_path):
    layout = locate(saved(tmp_path, LISTING), root=bucket)
    assert flags_of(layout) == ["--root", bucket, "--image", "pets/cat/{id}.jpg"]


def test_a_remote_folder_is_a_manifest(bucket):
    dataset = infer(f"{bucket}/pets/")
    assert dataset.table.column(1) == [""] * len(IDS)
    assert dataset.root == f"{bucket}/pets"
