"""Decide which servers get the storage options. A manifest or a redirect may name any server."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from preflight.errors import PreflightError
from preflight.message import Message, Option
from preflight.storage.locations import is_url, is_web

SERVERS = "servers"  # The one storage option that is preflight's own.
_EVERY_SERVER = "*"
# Under these protocols the URL chooses the machine. For S3 and the like, the options choose it.
_USUAL_PORTS = {
    "http": 80,
    "https": 443,
    "sftp": 22,
    "ssh": 22,
    "smb": 445,
    "hdfs": 8020,
    "webhdfs": 50070,
}
_FOR_ANY_WEB_SERVER = ("ssl", "proxy")
_FOR_NAMED_WEB_SERVERS = ("headers", "cookies", "params", "auth", "client_kwargs", "get_client")


def with_named_servers(options: Mapping[str, Any], typed: Iterable[object]) -> Mapping[str, Any]:
    """Add the server of each URL that the user typed to the option `servers`."""
    if not options:
        return options
    listed = options.get(SERVERS, [])
    names = listed.split(",") if isinstance(listed, str) else listed
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        example = Option("storage_options", f"{SERVERS}=a.example.org,b.example.org")
        raise PreflightError(
            f"'{SERVERS}' must be a list of host names.", remedy=["Write it as ", example]
        )
    names = [name.strip() for name in names]
    if _EVERY_SERVER in names:
        return {**options, SERVERS: [_EVERY_SERVER]}
    urls = [name if is_url(name) else f"https://{name}" for name in names if name]
    urls += [each for each in typed if isinstance(each, str) and is_url(each)]
    servers = {server for server in map(server_of, urls) if server}
    # A server may well send its plain address on to its encrypted one.
    servers |= {
        server.replace("http://", "https://") for server in servers if server.count(":") == 1
    }
    return {**options, SERVERS: sorted(servers)}


def server_of(url: str) -> str | None:
    """Return the protocol, the host and any unusual port. None if the URL names no machine."""
    layers = [url] if is_web(url) else url.split("::")
    for layer in reversed(layers):
        protocol = layer.partition("://")[0].lower()
        if protocol not in _USUAL_PORTS:
            continue
        try:
            parts = urlsplit(layer)
            host = (parts.hostname or "").encode("idna").decode()
            port = parts.port
        except ValueError:
            return f"{protocol}://"
        if port in (None, _USUAL_PORTS[protocol]):
            return f"{protocol}://{host}"
        return f"{protocol}://{host}:{port}"
    return None


def withheld_options(url: str, options: Mapping[str, Any]) -> list[str]:
    """Name the options that may hold a credential, if the user did not name this server."""
    server, named = server_of(url), options.get(SERVERS, ())
    if server is None or server in named or _EVERY_SERVER in named:
        return []
    if is_web(url):
        return [key for key in options if key in _FOR_NAMED_WEB_SERVERS]
    return [key for key in options if key != SERVERS]


def options_for(url: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that fsspec gets for this URL."""
    withheld = withheld_options(url, options)
    if withheld and not options.get(SERVERS):
        raise PreflightError(how_to_name(url))
    keys = options.keys() - {SERVERS, *withheld}
    if is_web(url):  # Options meant for a bucket must not reach a web server.
        keys &= {*_FOR_ANY_WEB_SERVER, *_FOR_NAMED_WEB_SERVERS}
    return {key: value for key, value in options.items() if key in keys}


def how_to_name(url: str) -> Message:
    option = Option("storage_options", f"{SERVERS}={server_of(url)}")
    return Message(
        "Your storage options go only to servers that you name.",
        remedy=["Add ", option, " if you trust that server."],
    )
