import json
import shutil

import pytest

import preflight
from preflight.storage.listing import Listing
from preflight.storage.storage import Storage
from tests.support import rows_by_rule, run, save_picture, tables, write_csv

moto_server = pytest.importorskip("moto.server")
boto3 = pytest.importorskip("boto3")
pytest.importorskip("s3fs")
pytestmark = pytest.mark.slow


@pytest.fixture
def store(tmp_path):
    server = moto_server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    client = boto3.client(
        "s3",
        endpoint_url=endpoint,
        aws_access_key_id="key",
        aws_secret_access_key="SECRET",
        region_name="us-east-1",
    )
    client.create_bucket(Bucket="data")
    for n in (0, 1, 2, 4, 5, 99):
        save_picture(tmp_path / f"set/train/{n}.jpg", n)
    (tmp_path / "set/train/2.jpg").write_bytes(b"")
    write_csv(tmp_path / "set/train.csv", ["id"], [[n] for n in range(6)])
    for path in (tmp_path / "set").rglob("*.*"):
        client.put_object(
            Bucket="data", Key=path.relative_to(tmp_path).as_posix(), Body=path.read_bytes()
        )
    yield client, {"endpoint_url": endpoint, "key": "key", "secret": "SECRET"}
    server.stop()


def test_a_bucket_gives_the_local_tables_with_no_other_flag(tmp_path, store):
    flags = [f"--storage-option={key}={value}" for key, value in store[1].items()]
    run("check", "set/train.csv", "--out", "local", cwd=tmp_path)
    done = run("check", "s3://data/set/train.csv", *flags, "--out", "s3", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    for name in ("cleaned.csv", "findings.csv", "files.csv"):
        assert tables(tmp_path / "s3")[name] == tables(tmp_path / "local")[name]
    assert not [path for path in (tmp_path / "s3").iterdir() if b"SECRET" in path.read_bytes()]
    assert "unlisted-file" in json.loads((tmp_path / "s3/report.json").read_text())["rules"]


def test_objects_are_cached_until_they_change(tmp_path, store):
    client, options = store

    def check():
        return preflight.check(
            tmp_path / "set/train.csv", root="s3://data/set", storage_options=options
        )

    assert check().paths["image"][0] == "s3://data/set/train/0.jpg"
    client.put_object(Bucket="data", Key="set/train/1.jpg", Body=b"<html></html>")
    report = check()
    assert rows_by_rule(report) == {"not-an-image": [1], "empty-file": [2], "missing-file": [3]}
    assert report.summary["scan"]["cached"] == 4


def test_a_refusal_is_not_a_missing_file(tmp_path, store):
    anonymous = {"endpoint_url": store[1]["endpoint_url"], "anon": True}
    report = preflight.check(
        tmp_path / "set/train.csv",
        root="s3://data/set",
        image="train/{id}.jpg",
        storage_options=anonymous,
    )
    assert rows_by_rule(report)["storage-error"] == [0, 1, 2, 4, 5]


def test_a_zip_in_a_bucket_and_a_key_with_two_colons(tmp_path, store):
    client, options = store
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    client.upload_file(archive, "data", "set.zip")
    client.upload_file(str(tmp_path / "set/train/0.jpg"), "data", "cam::0.jpg")
    report = preflight.check("s3://data/set.zip", storage_options=options)
    assert report.findings.equals(preflight.check(archive).findings)
    manifest = write_csv(tmp_path / "t.csv", ["path"], [["cam::0.jpg"], ["set.zip::train/1.jpg"]])
    assert preflight.check(manifest, root="s3://data", storage_options=options).ok


def test_a_key_that_ends_in_a_slash_is_an_empty_folder(store):
    client, options = store
    for key in ("set/", "set/train/", "set/dog/", "set/cat/young/"):
        client.put_object(Bucket="data", Key=key, Body=b"")
    names = ["set/dog", "set/dog/", "set/cat", "set/do", "set/train.csv"]
    listings = Storage(options).list_folders([f"s3://data/{name}" for name in names])
    assert listings == [Listing([], []), Listing([], []), Listing([], ["young"]), None, None]
    assert Storage(options).list_folder("s3://data").folders == ["set"]
    report = preflight.check("s3://data/set", storage_options=options, workers=1)
    assert report.summary["rows"]["kept"] == 5
