"""A web server on the loopback address, which fails as each file's name tells it to."""

import hashlib
import re
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        name = unquote(urlsplit(self.path).path)[1:]
        act = name.rpartition("/")[2].partition("-")[0]
        server.tries[name] += 1
        server.requests.append((self.path, self.headers))
        path = server.folder / name
        server.before_answer()
        if script := server.scripts.get(name):
            self.answer(*script.pop(0))
        elif act == "stall":
            server.ended.wait()
        elif act in ("403", "429", "503"):
            self.answer(int(act))
        elif not path.is_file():
            self.answer(404)
        else:
            self.serve(
                path.read_bytes(), cut=act == "cut" or (act, server.tries[name]) == ("flaky", 1)
            )

    def do_HEAD(self):
        self.answer(200, headers={"Content-Length": "100"})

    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        self.answer(407)

    def serve(self, content, cut):
        headers = {
            "ETag": self.server.etag.format(hashlib.md5(content).hexdigest()),
            "Content-Encoding": self.server.encoding,
        }
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not span or not self.server.ranges:
            self.answer(200, content, headers, cut)
        elif int(span[1]) >= len(content):
            self.answer(416)
        else:
            first, last = int(span[1]), min(int(span[2]), len(content) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            self.answer(206, content[first : last + 1], headers, cut)

    def answer(self, status, body=b"", headers=None, cut=False):
        self.send_response_only(status)
        for key, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            if value:
                self.send_header(key, value)
        self.end_headers()
        self.server.sent.append(len(body))
        self.close_connection |= cut
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    ranges = True
    encoding = ""
    etag = '"{}"'

    def before_answer(self):
        pass


@contextmanager
def serving(folder):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.folder, server.url = folder, f"http://127.0.0.1:{server.server_port}"
        server.tries, server.requests, server.sent = Counter(), [], []
        server.scripts = {}  # By name, the answers to give before the file.
        server.ended = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
