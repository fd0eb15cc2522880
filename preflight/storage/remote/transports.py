"""What web servers and buckets share: their answers, and the making of a client."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

from preflight.errors import PreflightError, install_hint
from preflight.message import Foreign, Option
from preflight.model.observations import Failure, Observation
from preflight.storage.locations import is_web
from preflight.storage.remote.servers import options_for

PIECE_BYTES = 1 << 20

Sink = Callable[[bytes], object]


class TransientError(Exception):
    """An error worth another try. It holds no URL or library's message, which may be secret."""

    def __init__(self, what: str, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(what)
        self.throttled = throttled
        self.wait = wait


class Reply(NamedTuple):
    size: int
    version: str  # Empty unless the store gives a mark that changes with the content.
    whole: bool = False  # The server ignored the range, and the sink got the whole file.


def refusal(what: str) -> Failure:
    return Failure(
        Observation.STORAGE_ERROR, f"The store refused it ({what}).", remedy="Check your access."
    )


def filesystem(url: str, options: Mapping[str, Any]) -> Any:
    protocol = url.partition("://")[0].lower()
    if "ftp" in protocol.split("::"):  # fsspec reports any error of FTP as "not found".
        raise PreflightError(
            "ftp:// is not supported.", remedy="Download the files, or serve them over HTTP."
        )
    options = options_for(url, options)
    try:
        import fsspec

        if is_web(url):
            return fsspec.filesystem("http", **{"get_client": _open_session, **options})
        options = {"use_listings_cache": False, **options}
        if protocol not in ("s3", "s3a"):
            return fsspec.core.url_to_fs(url, **options)[0]
        # The retries of botocore and of s3fs would each multiply with ours.
        config = {"retries": {"total_max_attempts": 1}, "max_pool_connections": 32}
        config |= {"connect_timeout": None, "read_timeout": None}  # --timeout alone decides.
        options["config_kwargs"] = config | dict(options.get("config_kwargs", {}))
        system = fsspec.core.url_to_fs(url, **options)[0]
        system.retries = 1
        return system
    except ImportError as error:
        hint = install_hint("remote", "fsspec aiohttp s3fs")
        raise PreflightError(
            f"{protocol}:// needs a library: ", Foreign(str(error)), ".", remedy=hint
        ) from None
    except Exception as error:  # Each store's library has its own.
        raise PreflightError(
            f"Cannot use {protocol}:// ({type(error).__name__}).",
            remedy=["Check the URL and ", Option("storage_options"), "."],
        ) from None


async def _open_session(**options: Any) -> Any:
    """Open an aiohttp session that obeys the proxy variables."""
    import aiohttp

    middlewares = (_route, *options.pop("middlewares", ()))
    return aiohttp.ClientSession(middlewares=middlewares, **options)


async def _route(request: Any, send: Any) -> Any:
    """Choose the proxy. `trust_env` would also hand .netrc to every host in a manifest."""
    from yarl import URL

    url = request.url
    proxy = getproxies().get(url.scheme)
    if proxy and not request.proxy and not proxy_bypass(f"{url.host}:{url.port}"):
        request.update_proxy(URL(proxy if "://" in proxy else f"http://{proxy}"), None, None)
    return await send(request)
