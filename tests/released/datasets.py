"""The two sets that the release checked, and the servers that some options need."""

import shlex
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

from tests.support import picture, save_picture

TOKEN = "open-sesame"
SIZE = (48, 36)

# All the flags that go together in a full run. The tests of the command pass the rest.
_FLAGS = """
    --root files --image images/{id}.png --mask masks/{id}.png --target large/{id}.png --scale 2
    --size 48x36 --min-size mask=40x30 --max-size target=100x80 --mode RGB --mode mask=L,P
    --mask-values 0-2,255 --loader pillow --loader mask=opencv --label kind --split part
    --group patient --against $server/held.csv --against-image images/{name}.png --batch-size 2
    --error repeated-row --warn mask=missing-file --ignore unlisted-file,blurry --fail-on warning
    --out out --format json --quiet --grid 2 --seed 7 --workers 1 --timeout 45 --memory-limit 1GB
    --cache-dir cache --scheduler $scheduler --storage-option 'headers={"X-Token": "$token"}'
    --git --encoding koi8-r
"""
# Most rows are named for the finding that they get, and that takes an option to raise.
_ROWS = """\
id,kind,part,patient,visit
good,кошка,train,1,first
good,кошка,train,1,second
repeated,dog,train,2,first
repeated,dog,train,2,first
small,dog,train,3,first
large,dog,train,4,first
gray,dog,train,5,first
stray-value,dog,train,6,first
unscaled,dog,train,7,first
no-mask,dog,train,8,first
palette-mask,dog,train,9,first
untracked,dog,train,10,first
held-out,dog,train,11,first
same-patient,dog,val,1,first
"""


def every_flag(servers):
    return shlex.split(with_addresses(_FLAGS, servers))


def with_addresses(text, servers):
    for name, value in (servers | {"token": TOKEN}).items():
        text = text.replace(f"${name}", value)
    return text


def make_paired_set(folder):
    """train.csv, whose rows have an image, a mask and a target, in a Git repository."""
    files = folder / "files"
    (files / "masks").mkdir(parents=True)
    (folder / "train.csv").write_bytes(_ROWS.encode("koi8-r"))
    names = dict.fromkeys(line.partition(",")[0] for line in _ROWS.splitlines()[1:])
    for seed, name in enumerate(names):
        width, height = {"small": (32, 24), "large": (64, 48)}.get(name, SIZE)
        mode, scale = "L" if name == "gray" else "RGB", 1 if name == "unscaled" else 2
        save_picture(files / f"images/{name}.png", seed, (width, height), mode)
        save_picture(files / f"large/{name}.png", 100 + seed, (scale * width, scale * height))
        ids = np.zeros((height, width), np.uint8)
        ids[: seed + 2] = 9 if name == "stray-value" else 1
        mask = Image.fromarray(ids)
        if name == "palette-mask":
            mask.putpalette([0, 0, 0, 128, 0, 0])
        if name != "no-mask":
            mask.save(files / f"masks/{name}.png")
    save_picture(files / "images/unlisted.png", 200, SIZE)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    (folder / ".gitignore").write_text("*.png\n!untracked.png\n")


def make_plain_set(folder, suffix=".csv"):
    """A manifest that needs no option: photos, of which 3 is a copy, 4 is cut and 5 is missing."""
    photos = [save_picture(folder / f"images/{n}.jpg", n, SIZE) for n in range(5)]
    photos[3].write_bytes(photos[2].read_bytes())
    photos[4].write_bytes(photos[4].read_bytes()[:-200])
    rows = [("path", "label"), *((f"images/{n}.jpg", "cat" if n else "dog") for n in range(6))]
    # Usual loaders clip 16 bits, which gives the report a notice.
    deep = np.asarray(picture(6, SIZE).convert("L"), np.uint16) * 257
    Image.fromarray(deep).save(folder / "images/deep.png")
    rows.append(("images/deep.png", "dog"))
    separator = {".csv": ",", ".tsv": "\t"}[suffix]
    manifest = folder / f"train{suffix}"
    manifest.write_bytes("".join(separator.join(row) + "\n" for row in rows).encode())
    return manifest


class _PrivateManifest(BaseHTTPRequestHandler):
    """Answers only a client that got the token from the storage options."""

    def do_GET(self):
        if self.headers["X-Token"] != TOKEN:
            self.send_error(403)
            return
        body = b"name\nheld-out\n"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running_servers():
    """The addresses of a Dask scheduler, and of a web server that holds the other manifest."""
    from distributed import LocalCluster

    cluster = LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, ThreadingHTTPServer(("127.0.0.1", 0), _PrivateManifest) as web:
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield {
                "scheduler": cluster.scheduler_address,
                "server": f"http://127.0.0.1:{web.server_port}",
            }
        finally:
            web.shutdown()
