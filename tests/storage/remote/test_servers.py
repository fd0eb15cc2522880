"""Credentials reach the servers that the user named, and no other."""

import pytest

import preflight
from preflight.storage.locations import join
from preflight.storage.remote.servers import options_for, with_named_servers
from tests.storage.remote.web_server import serving
from tests.support import messages, photo_set, rows_by_rule, write_csv

CREDENTIALS = {
    "headers": {"X-Token": "SECRET"},
    "cookies": {"session": "SECRET"},
    "params": {"key": "SECRET"},
    "client_kwargs": {"headers": {"X-Session": "SECRET"}},
}


@pytest.fixture
def other(tmp_path):
    photo_set(tmp_path, 3)
    with serving(tmp_path) as other:
        yield other


def secrets_in_requests(server):
    return {f"{path} {headers}".count("SECRET") for path, headers in server.requests}


def check(manifest, **more):
    options = CREDENTIALS | more
    return preflight.check(manifest, image="{url}", storage_options=options, workers=1, grid=0)


def test_a_server_that_a_row_or_a_redirect_names_gets_no_credential(tmp_path, server, other):
    server.scripts["moved.jpg"] = [(302, b"", {"Location": f"{other.url}/images/2.jpg"})] * 9
    urls = [f"{server.url}/images/0.jpg", f"{other.url}/images/1.jpg", f"{server.url}/moved.jpg"]
    write_csv(tmp_path / "urls.csv", ["url"], [[url] for url in [*urls, f"{other.url}/403-.jpg"]])
    report = check(f"{server.url}/urls.csv")
    assert rows_by_rule(report) == {"storage-error": [3]}
    assert f"servers={other.url} " in messages(report, "storage-error")[0]
    assert secrets_in_requests(server) == {len(CREDENTIALS)}
    assert secrets_in_requests(other) == {0}


def test_credentials_for_no_server_stop_the_run_until_one_is_named(tmp_path, other):
    manifest = write_csv(tmp_path / "urls.csv", ["url"], [[f"{other.url}/images/0.jpg"]])
    with pytest.raises(preflight.PreflightError, match=f"servers={other.url}\\b"):
        check(manifest)
    assert not other.requests
    assert check(manifest, servers=other.url).ok
    assert secrets_in_requests(other) == {len(CREDENTIALS)}


def test_a_password_in_the_url_follows_a_redirect_only_on_its_own_server(tmp_path, server, other):
    server.scripts["first.csv"] = [(302, b"", {"Location": f"{server.url}/second.csv"})] * 9
    server.scripts["second.csv"] = [(302, b"", {"Location": f"{other.url}/train.csv"})] * 9
    manifest = server.url.replace("://", "://user:word@") + "/first.csv"
    assert preflight.check(manifest, root=tmp_path, workers=1, grid=0).ok
    assert all("Authorization" in headers for _, headers in server.requests)
    assert {"Authorization" in headers for _, headers in other.requests} == {False}


@pytest.mark.parametrize(
    ("named", "url", "is_sent"),
    [
        ("a.example", "https://A.example:443/1.jpg", True),
        ("a.example", "http://a.example/1.jpg", False),
        ("a.example", "https://a.example:8443/1.jpg", False),
        ("a.example", "https://a.example@b.example/1.jpg", False),
        ("http://a.example", "https://a.example/1.jpg", True),
        ("a.example", "zip://1.jpg::https://b.example/all.zip", False),
        ("sftp://a.example", "sftp://a.example/1.jpg", True),
        ("sftp://a.example", "sftp://b.example/1.jpg", False),
        ("a.example", "s3://bucket/1.jpg", True),
        ("*", "https://b.example/1.jpg", True),
    ],
)
def test_which_urls_belong_to_a_named_server(named, url, is_sent):
    options = with_named_servers({"auth": "SECRET", "servers": named}, [])
    assert options_for(url, options) == ({"auth": "SECRET"} if is_sent else {})


def test_no_relative_path_takes_the_query_of_the_root_to_another_server():
    joined = join("https://a.example/set?key=SECRET", "../../b.example/1.jpg")
    assert joined == "https://a.example/b.example/1.jpg?key=SECRET"
