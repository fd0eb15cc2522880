"""An aiohttp session that obeys the proxy variables."""

from typing import Any
from urllib.request import getproxies, proxy_bypass


async def open_session(**options: Any) -> Any:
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
