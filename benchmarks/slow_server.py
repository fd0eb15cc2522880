"""Serve a folder on the loopback address: python slow_server.py FOLDER DELAY. Prints its port."""

import asyncio
import socket
import sys
from pathlib import Path

from aiohttp import web


def main(folder: Path, delay: float) -> None:
    async def answer(request: web.Request) -> web.Response:
        await asyncio.sleep(delay)
        return web.Response(body=(folder / "images" / request.match_info["name"]).read_bytes())

    application = web.Application()
    application.router.add_get(r"/images/{name:\d+\.jpg}", answer)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(application, sock=listener, print=None, access_log=None)


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
