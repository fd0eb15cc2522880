"""An aiohttp session that follows redirects as they were sent, and obeys the proxy variables."""

import string
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass


async def open_session(**options: Any) -> Any:
    import aiohttp

    middlewares = (_route, *options.pop("middlewares", ()))
    # Quoting a redirect's URL again would break its signature.
    options = {"requote_redirect_url": False, **options}
    return aiohttp.ClientSession(middlewares=middlewares, **options)


async def _route(request: Any, send: Any) -> Any:
    """Runs for each hop. `trust_env` would also hand .netrc to every host in a manifest."""
    from yarl import URL

    # A careless server redirects to a name with spaces or accents, which no request may hold.
    url = request.url = URL(
        quote(str(request.url), safe=string.punctuation, errors="surrogateescape"), encoded=True
    )
    proxy = getproxies().get(url.scheme)
    if proxy and not request.proxy and not proxy_bypass(f"{url.host}:{url.port}"):
        request.update_proxy(URL(proxy if "://" in proxy else f"http://{proxy}"), None, None)
    return await send(request)
