"""Single requests, made in this process so that the waits between tries can be skipped."""

import gzip
import random
import socket
import tarfile
from types import SimpleNamespace

import pytest

import preflight
from preflight.model.observations import Failure
from preflight.storage.finder import Finder
from preflight.storage.listing import Listing
from preflight.storage.remote import connection
from preflight.storage.source import BLOCK_BYTES
from preflight.storage.storage import Storage
from tests.storage.remote.web_server import serving
from tests.support import photo_set

pytest.importorskip("aiohttp")
fsspec = pytest.importorskip("fsspec")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    quick = SimpleNamespace(**vars(connection.asyncio) | {"sleep": sleep})
    monkeypatch.setattr(connection, "asyncio", quick)
    return asked


@pytest.fixture
def url(tmp_path, server):
    (tmp_path / "file").write_bytes(b"content")
    return f"{server.url}/file"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


def fetch(url, timeout=60, **options):
    with Storage(options, timeout).open(url, 1 << 30) as source:
        return source.read_all()


def failure(url, **options):
    with pytest.raises(Failure) as caught:
        fetch(url, **options)
    return str(caught.value.message)


@pytest.mark.parametrize(
    ("name", "cause", "tries"),
    [("503-", "HTTP 503", 5), ("429-", "HTTP 429", 8), ("cut-", "cut short", 5)],
)
def test_a_lasting_fault_gets_a_fixed_number_of_tries(tmp_path, server, name, cause, tries):
    (tmp_path / name).write_bytes(b"content")
    assert cause in failure(f"{server.url}/{name}")
    assert server.tries[name] == tries


def test_a_server_that_is_down_is_not_a_missing_file(closed_port):
    assert "the connection failed" in failure(f"http://{closed_port}/file")


@pytest.mark.parametrize("size", [10_000, 3_000_000])
@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_stored_with_gzip_encoding_arrives_whole(tmp_path, server, size, ranges):
    content = random.Random(0).randbytes(size // 2).hex().encode()
    (tmp_path / "train.csv").write_bytes(gzip.compress(content, 1))
    server.encoding, server.ranges = "gzip", ranges
    assert fetch(f"{server.url}/train.csv") == content


@pytest.mark.parametrize(("encoding", "cause"), [("gzip", "cut or damaged"), ("br", "Encoding")])
def test_what_cannot_be_unpacked_whole_is_refused(tmp_path, server, encoding, cause):
    (tmp_path / "train.csv").write_bytes(gzip.compress(random.Random(0).randbytes(999))[:500])
    server.encoding = encoding
    assert cause in failure(f"{server.url}/train.csv")


@pytest.mark.parametrize(
    ("location", "asked"),
    [
        ("/file?sig=a%2Fb%7E%3d&c=%41+", "/file?sig=a%2Fb%7E%3d&c=%41+"),
        ("{}/%66ile?sig=%2F", "/%66ile?sig=%2F"),
        ("file?name=a é&sig=%2F".encode().decode("latin-1"), "/file?name=a%20%C3%A9&sig=%2F"),
    ],
)
def test_a_redirect_is_followed_as_sent(server, url, location, asked):
    server.scripts["moved"] = [(302, b"", {"Location": location.format(server.url)})]
    assert fetch(f"{server.url}/moved") == b"content"
    assert server.requests[-1][0] == asked


def test_the_proxy_variables_are_obeyed(tmp_path, server, url, closed_port, monkeypatch):
    host = server.url.removeprefix("http://")
    with serving(tmp_path) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("http://", "user:word@"))
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert fetch(url) == b"content"
        assert "Proxy" in failure(f"https://{host}/file")
        assert [path for path, _ in proxy.requests] == [url, host]
        assert proxy.requests[0][1]["Proxy-Authorization"] == "Basic dXNlcjp3b3Jk"
        assert not server.requests

        monkeypatch.setenv("HTTP_PROXY", closed_port)
        assert "the proxy cannot be reached" in failure(url)
        assert fetch(url, proxy=proxy.url) == b"content"

        # Each hop of a redirect is routed on its own.
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", host)
        proxy.scripts["moved"] = [(302, b"", {"Location": url})]
        assert fetch(f"http://{closed_port}/moved") == b"content"
        assert [path for path, _ in server.requests] == ["/file"]


@pytest.mark.parametrize(
    ("retry_after", "least", "most"),
    [
        ("9", 9, 9),
        ("Sun, 06 Nov 1994 08:49:46 GMT", 9, 9),
        ("Sunday, 06-Nov-94 08:49:46 GMT", 9, 9),
        ("Sun Nov  6 08:49:46 1994", 9, 9),
        ("Mon, 07 Nov 1994 08:49:46 GMT", 30, 30),
        ("Sat, 05 Nov 1994 08:49:46 GMT", 0.25, 0.5),
        ("Sat, 05 Nov 99999 08:49:46 GMT", 0.25, 0.5),
        ("soon", 0.25, 0.5),
        ("nan", 0.25, 0.5),
    ],
)
def test_retry_after_is_seconds_or_a_date(server, url, waits, retry_after, least, most):
    headers = {"Retry-After": retry_after, "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}
    server.scripts["file"] = [(503, b"", headers)]
    assert fetch(url) == b"content"
    assert least <= waits[0] <= most


@pytest.mark.parametrize(
    ("status", "code", "tries"),
    [
        (503, "SlowDown", 8),
        (429, "TooManyRequests", 8),
        (500, "InternalError", 5),
        (400, "InvalidToken", 1),
    ],
)
def test_retries_of_s3_do_not_multiply(server, status, code, tries):
    pytest.importorskip("s3fs")
    answer = (status, f"<Error><Code>{code}</Code></Error>".encode())
    server.scripts["data/key"] = [answer] * 300
    assert "The store" in failure("s3://data/key", endpoint_url=server.url, anon=True)
    assert server.tries["data/key"] == tries


def test_a_fault_in_a_listing_costs_only_its_page(server):
    pytest.importorskip("s3fs")
    page = "<ListBucketResult><Contents><Key>set/{}</Key></Contents>{}</ListBucketResult>"
    server.scripts["data"] = [
        (200, page.format("a", "<NextContinuationToken>on</NextContinuationToken>").encode()),
        (503, b"<Error><Code>SlowDown</Code></Error>"),
        (200, page.format("b", "").encode()),
    ]
    storage = Storage({"endpoint_url": server.url, "anon": True})
    assert storage.list_folder("s3://data/set") == Listing(["a", "b"], [])
    assert ["continuation-token=on" in path for path, _ in server.requests] == [False, True, True]


def test_an_empty_folder_of_another_store_is_listed(tmp_path):
    (tmp_path / "dog").mkdir()
    (tmp_path / "file").touch()
    urls = [(tmp_path / name).as_uri() for name in ("dog", "file", "absent")]
    assert Storage().list_folders(urls) == [Listing([], []), None, None]


def test_probing_reading_and_listing_obey_the_timeout(server):
    pytest.importorskip("s3fs")
    storage = Storage({"endpoint_url": server.url, "anon": True}, timeout=0.3)
    with pytest.raises(preflight.PreflightError, match="no answer in time"):
        storage.files_exist([f"{server.url}/stall-a"])
    assert "no answer in time" in failure(f"{server.url}/stall-b", timeout=0.3)
    assert storage.list_folder("s3://stall-bucket/set") is None
    assert server.tries["stall-a"] == server.tries["stall-b"] == 2
    assert server.tries["stall-bucket"] <= 2  # Making the client may use up the first try.


def test_inference_obeys_the_timeout(tmp_path, server):
    (manifest := tmp_path / "train.csv").write_text("path\nstall-a.jpg\n")
    with pytest.raises(preflight.PreflightError, match="no answer in time"):
        preflight.check(manifest, root=server.url, timeout=0.3)


def test_an_overdue_batch_ends_with_what_was_asked_for(tmp_path, server):
    (tmp_path / "slide").write_bytes(bytes(BLOCK_BYTES + 1))
    urls = [f"{server.url}/{n}" for n in range(50)]

    def found(locations):
        return len(list(Finder({}, on_wait=lambda: None).find_all(locations, (), lambda: True)))

    assert found(urls) == len(server.requests) == 32
    assert found([f"{server.url}/slide", *urls]) == 1
    assert found([str(tmp_path / "slide")] * 3) == 1
    assert found([urls[0], "local", urls[1]]) == 1


class HttpError(Exception):
    code = 401


@pytest.mark.parametrize(
    ("error", "status"), [(OSError("Forbidden: b/key\nNo access."), 403), (HttpError(), 401)]
)
def test_a_refusal_as_gcsfs_words_it_is_not_retried(waits, error, status):
    class Refusing(fsspec.AbstractFileSystem):
        def info(self, path):
            raise error

    fsspec.register_implementation("refusing", Refusing, clobber=True)
    assert f"refused it (HTTP {status})" in failure("refusing://b/key")
    assert not waits


def test_ftp_is_refused_with_a_remedy(tmp_path, closed_port):
    with pytest.raises(preflight.PreflightError, match=r"ftp:// is not supported\. Download"):
        preflight.check(photo_set(tmp_path, 2), root=f"ftp://{closed_port}/set")


def test_a_store_with_one_handle_gets_one_call_at_a_time(tmp_path):
    content = random.Random(0).randbytes(8_000_000)
    (tmp_path / "file").write_bytes(content)
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz", compresslevel=0) as archive:
        archive.add(tmp_path / "file", "file")
    assert fetch("tar://file", fo=str(tmp_path / "all.tar.gz")) == content
