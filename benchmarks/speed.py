"""Build the workloads, run preflight and its peers in turn, and print the tables of docs/speed.md.

python benchmarks/speed.py --photos FOLDER --camera FOLDER --cifar FOLDER --slide FILE
python benchmarks/speed.py --photos FOLDER --slide FILE --baseline CHECKOUT --no-peers
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import peers
import workloads
from timing import Cost, describe, measure, ratio, typical

HERE = Path(__file__).resolve().parent
OURS = HERE.parent
LEAST_PEER_SECONDS = 5


class Workload(NamedTuple):
    title: str
    maker: workloads.Maker
    suffix: str
    first_count: int
    peers: tuple[str, ...] = ("Pillow",)
    origin: str = "photos"  # The option that names what it is made from.


SMALL, SLIDES = ("Pillow", "cleanvision"), ("Pillow", "OpenSlide")
WORKLOADS = {
    "web": Workload("Web JPEGs", workloads.web_jpeg, ".jpg", 4000, SMALL),
    "camera": Workload("Camera JPEGs", workloads.web_jpeg, ".jpg", 100, origin="camera"),
    "mosaics": Workload("JPEG mosaics of 3 megapixels", workloads.camera_jpeg, ".jpg", 400),
    "png512": Workload("PNGs of 512 px", workloads.png_512, ".png", 1000, SMALL),
    "cifar": Workload("CIFAR-10's JPEGs", workloads.untouched_jpeg, ".jpg", 50_000, origin="cifar"),
    "png32": Workload("PNGs of 32 px", workloads.png_32, ".png", 50_000),
    "real-slide": Workload("A real slide", workloads.slide_copy, "", 2, SLIDES, "slide"),
    "slides": Workload("JPEG slides of 16,384 px", workloads.jpeg_slide, ".tiff", 8, SLIDES),
}
MOUNT_THREADS = 16


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.rounds = range(options.rounds)
        self.checkouts = [OURS, options.baseline] if options.baseline else [OURS]
        self.comparisons: list[tuple[str, ...]] = []

    def turns(self, round_number: int) -> list[tuple[int, Path]]:
        """The checkouts, ours as number 0. Each goes first in every other round."""
        return list(enumerate(self.checkouts))[:: -1 if round_number % 2 else 1]

    def preflight(
        self,
        manifest: Path,
        *flags: object,
        kept: int,
        checkout: Path = OURS,
        env: dict[str, str] | None = None,
        interval: float = 0.1,
    ) -> Cost:
        out = self.scratch / "out"
        # Without -P, a package in the current folder would win over PYTHONPATH.
        call = [sys.executable, "-P", "-m", "preflight", "check", manifest, "--out", out]
        env = os.environ | (env or {}) | {"PYTHONPATH": str(checkout)}
        cost = measure([*call, "--workers", self.options.workers, *flags], (0, 1), interval, env)
        rows = json.loads((out / "report.json").read_text())["rows"]
        if rows["kept"] != kept:  # A run that rejects files has not done the same work.
            raise SystemExit(f"preflight should keep {kept} rows of {manifest}, but gave {rows}")
        return cost

    def peer(self, name: str, manifest: Path) -> Cost:
        python = self.options.cleanvision_python if name == "cleanvision" else sys.executable
        return measure([python, HERE / "peers.py", name, manifest, self.options.workers])

    def floor(self, manifest: Path, threads: int = 1, env: dict[str, str] | None = None) -> Cost:
        call = [sys.executable, HERE / "floor.py", manifest, self.options.workers, threads]
        return measure(call, env=os.environ | (env or {}))

    def build(self, name: str, workload: Workload, count: int) -> Path:
        origin = getattr(self.options, workload.origin)
        suffix = workload.suffix or origin.suffix
        manifest = workloads.build(self.scratch / name, workload.maker, origin, suffix, count)
        if hasattr(os, "sync"):
            os.sync()  # Or writing the new files back would slow the first rounds.
        return manifest

    def build_for_peers(self, name: str, workload: Workload) -> tuple[Path, int]:
        """With so many files that start-up does not decide the race."""
        count = max(workload.first_count, len(list((self.scratch / name).glob("images/*"))))
        manifest = self.build(name, workload, count)
        while workload.maker is not workloads.untouched_jpeg:
            seconds = self.peer("Pillow", manifest).seconds
            if seconds >= 1.2 * LEAST_PEER_SECONDS:
                break
            count = math.ceil(count * 1.4 * LEAST_PEER_SECONDS / seconds)
            manifest = self.build(name, workload, count)
        return manifest, count

    def race(self, name: str) -> None:
        workload = WORKLOADS[name]
        if self.options.no_peers:
            count, names = workload.first_count, []
            manifest = self.build(name, workload, count)
        else:
            manifest, count = self.build_for_peers(name, workload)
            names = [peer for peer in workload.peers if peer in self.options.peers]
        self.warm_up(manifest)
        own, theirs, floors = [[] for _ in self.checkouts], {peer: [] for peer in names}, []
        for number in self.rounds:
            for n, checkout in self.turns(number):
                own[n].append(self.preflight(manifest, "--no-cache", kept=count, checkout=checkout))
            for peer, costs in theirs.items():
                costs.append(self.peer(peer, manifest))
            if theirs:
                floors.append(self.floor(manifest))
        for peer, costs in theirs.items():
            print_race(workload.title, count, peer, costs, own, floors)
        self.compare(workload.title, count, own)

    def warm_up(self, manifest: Path) -> None:
        """An untimed run of each checkout, so that none pays for compiling the libraries."""
        few = manifest.with_name("few.csv")
        few.write_text("".join(manifest.read_text().splitlines(keepends=True)[:3]))
        for checkout in self.checkouts:
            self.preflight(few, "--no-cache", kept=2, checkout=checkout)

    def compare(self, title: str, count: int, own: list[list[Cost]]) -> None:
        if self.options.baseline:
            self.comparisons.append((title, f"{count:,}", *map(describe, own), ratio(*own)))

    def cache(self) -> None:
        count, folder = 10_000, self.scratch / "cache"
        distinct = Workload("Distinct JPEGs of 640x480", workloads.jpeg_640, ".jpg", count)
        print(f"| {count:,} photos | Cold | Warm | Cold time over warm |")
        for name, workload in (("cached-distinct", distinct), ("cached", WORKLOADS["web"])):
            manifest = self.build(name, workload, count)
            self.warm_up(manifest)
            cold, warm = ([[] for _ in self.checkouts] for _ in range(2))
            for number in self.rounds:
                for n, checkout in self.turns(number):
                    shutil.rmtree(folder, ignore_errors=True)
                    for costs in (cold[n], warm[n]):
                        flags = ("--cache-dir", folder)
                        costs.append(
                            self.preflight(manifest, *flags, kept=count, checkout=checkout)
                        )
            print_row(workload.title, describe(cold[0]), describe(warm[0]), ratio(cold[0], warm[0]))
            self.compare(f"{workload.title}, cold cache", count, cold)
            self.compare(f"{workload.title}, warm cache", count, warm)

    def mount(self) -> None:
        """Each open, stat and listing waits 10 ms."""
        if not self.options.lag.is_file():
            print(f"The slow mount is left out, for want of {self.options.lag}.")
            return
        count, library = 5000, self.scratch / "lag.so"
        manifest = self.build("mounted", WORKLOADS["web"], count)
        self.warm_up(manifest)
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, self.options.lag], check=True)
        lag = {"LD_PRELOAD": str(library), "SLOW_FOLDER": str(manifest.parent), "SLOW_MS": "10"}
        cold, warm = ([[] for _ in self.checkouts] for _ in range(2))
        theirs, floors, cache = [], [], self.scratch / "cache"
        for number in self.rounds:
            for n, checkout in self.turns(number):
                shutil.rmtree(cache, ignore_errors=True)
                for costs in (cold[n], warm[n]):
                    flags = "--cache-dir", cache
                    cost = self.preflight(manifest, *flags, kept=count, checkout=checkout, env=lag)
                    costs.append(cost)
            call = [sys.executable, HERE / "peers.py", "threads", manifest, MOUNT_THREADS]
            theirs.append(measure(call, env=os.environ | lag))
            floors.append(self.floor(manifest, MOUNT_THREADS, lag))
        peer = f"Pillow on {MOUNT_THREADS} threads"
        print_race("Web JPEGs on a slow mount", count, peer, theirs, cold, floors)
        print_race("The same, warm", count, peer, theirs, warm, [])

    def parent(self) -> None:
        """With an empty cache. Two counts of files tell its cost for each from its fixed cost."""
        if not self.options.cifar:
            return
        workload, cache = WORKLOADS["cifar"], self.scratch / "cache"
        counts = workload.first_count // 5, workload.first_count
        manifests = [self.build(f"cifar-{count}", workload, count) for count in counts]
        self.warm_up(manifests[0])
        paths = peers.paths_in(str(manifests[0]))
        ours, decodes = [[] for _ in self.checkouts], []
        for number in self.rounds:
            for n, checkout in self.turns(number):
                seconds = []
                for manifest, count in zip(manifests, counts, strict=True):
                    shutil.rmtree(cache, ignore_errors=True)
                    flags = "--cache-dir", cache
                    cost = self.preflight(
                        manifest, *flags, kept=count, checkout=checkout, interval=0.02
                    )
                    seconds.append(cost.own_cpu_seconds)
                ours[n].append(Cost((seconds[1] - seconds[0]) / (counts[1] - counts[0]), 0))
            started = time.process_time()
            for path in paths:
                peers.load_with_pillow(path)
            decodes.append(Cost((time.process_time() - started) / len(paths), 0))
        each = [f"{1e6 * typical(costs).seconds:.0f} µs" for costs in (ours[0], decodes)]
        ratios = [ratio(costs, decodes) for costs in ours]
        print_row("The parent's CPU for a CIFAR file", "", each[0], "Its decode", each[1], *ratios)

    def gigapixel(self) -> None:
        manifest = self.build("gigapixel", Workload("", workloads.gigapixel_slide, ".tiff", 1), 1)
        several, one = [], []
        for _ in self.rounds:
            several.append(self.preflight(manifest, "--no-cache", kept=1))
            one.append(self.preflight(manifest, "--no-cache", "--workers", 1, kept=1))
        cells = describe(several), "One worker", describe(one), ratio(one, several)
        print_row("One gigapixel slide", "1", *cells)

    def hook(self) -> None:
        """A warm run on the photos as they are. It is short, so it gets more rounds."""
        manifest = self.options.hook_manifest or self.options.photos
        call = [sys.executable, "-P", "-m", "preflight", "check", manifest, "--no-write"]
        own: list[list[Cost]] = [[] for _ in self.checkouts]
        for number in range(1 + 5 * len(self.rounds)):
            for n, checkout in self.turns(number):
                flags = "--workers", self.options.workers, "--cache-dir", self.scratch / f"hook-{n}"
                env = os.environ | {"PYTHONPATH": str(checkout)}
                own[n].append(measure([*call, *flags], (0, 1), env=env))
        ours, *others = (costs[1:] for costs in own)
        cells = [("Baseline", describe(theirs), ratio(theirs, ours)) for theirs in others]
        print_row("A warm run, `--no-write`", "", describe(ours), *(cells[0] if cells else ()))

    def remote(self) -> None:
        count = 2000
        manifest = self.build("served", WORKLOADS["web"], count)
        prompt, slow = [], []
        with serving(manifest.parent, 0) as at_once, serving(manifest.parent, 0.05) as delayed:
            for _ in self.rounds:
                for root, costs in ((at_once, prompt), (delayed, slow)):
                    flags = ("--no-cache", "--root", root, "--image", "{path}")
                    costs.append(self.preflight(manifest, *flags, kept=count))
        print(
            f"HTTP, {count:,} photos: {describe(prompt)}; with 50 ms {describe(slow)}; "
            f"{ratio(slow, prompt)}"
        )

    def scale(self) -> None:
        """With inference, a cold cache and every output."""
        counts = (self.options.scale // 10, self.options.scale)
        costs: dict[tuple[str, int], list[Cost]] = {}
        for count in counts:
            good = self.build(f"scale-{count}", WORKLOADS["png32"], count)
            paths = [f"images/{n}{'-gone' if n % 10 else ''}.png" for n in range(count)]
            bad = workloads.write_manifest(good.with_name("bad.csv"), paths)
            for title, manifest, kept in (
                ("All good", good, count),
                ("Nine in ten bad", bad, count // 10),
            ):
                for _ in self.rounds:
                    shutil.rmtree(self.scratch / "cache", ignore_errors=True)
                    cost = self.preflight(
                        manifest, "--cache-dir", self.scratch / "cache", kept=kept
                    )
                    costs.setdefault((title, count), []).append(cost)
        print(
            f"| Manifest | {counts[0]:,} rows | {counts[1]:,} rows | Time ratio | Growth for "
            "each file |"
        )
        for title in dict.fromkeys(title for title, _ in costs):
            few, many = (costs[title, count] for count in counts)
            growth = (typical(many).peak_bytes - typical(few).peak_bytes) / (counts[1] - counts[0])
            print(
                f"| {title} | {describe(few)} | {describe(many)} | {ratio(many, few)} | "
                f"{growth:.0f} bytes |"
            )


def print_race(
    title: str, count: int, peer: str, theirs: list[Cost], own: list[list[Cost]], floors: list[Cost]
) -> None:
    """The peer's time over that of each checkout, and over the floor's."""
    ratios = [ratio(theirs, costs) if costs else "" for costs in (*own, floors)]
    print_row(title, f"{count:,}", describe(own[0]), peer, describe(theirs), *ratios)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


@contextmanager
def serving(folder: Path, delay: float) -> Iterator[str]:
    call = [sys.executable, HERE / "slow_server.py", folder, str(delay)]
    with subprocess.Popen(call, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def main() -> None:
    parts = [*WORKLOADS, "mount", "parent", "gigapixel", "hook", "cache", "remote", "scale"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--photos", type=Path, required=True, help="a folder of real JPEG photos")
    parser.add_argument("--camera", type=Path, help="a folder of a camera's own JPEG files")
    parser.add_argument("--cifar", type=Path, help="CIFAR-10's 50,000 training images as JPEGs")
    parser.add_argument("--slide", type=Path, help="a real slide")
    parser.add_argument("--no-openslide", action="store_true", help="leave out that slow peer")
    parser.add_argument(
        "--only", nargs="+", choices=parts, default=parts, metavar="PART", help=" ".join(parts)
    )
    parser.add_argument("--hook-manifest", type=Path, help="for the warm run; default: --photos")
    parser.add_argument(
        "--lag",
        type=Path,
        default=OURS.parent / "shared/tools/slow_mount.c",
        help="the C source of a library that delays each call under SLOW_FOLDER by SLOW_MS",
    )
    parser.add_argument("--cleanvision-python", help="a Python that has cleanvision")
    parser.add_argument(
        "--baseline",
        type=lambda folder: Path(folder).resolve(),
        metavar="FOLDER",
        help="a checkout of another commit, to time beside this one on the workloads and the cache",
    )
    parser.add_argument(
        "--no-peers",
        action="store_true",
        help="with --baseline: run no peer, and keep each workload at its first count",
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1_000_000, help="the larger count of files")
    parser.add_argument(
        "--keep", type=Path, help="keep the workloads in this folder for the next run"
    )
    options = parser.parse_args()
    options.peers = {"Pillow"}
    options.peers |= set() if options.no_openslide else {"OpenSlide"}
    options.peers |= {"cleanvision"} if options.cleanvision_python else set()
    # Or Python would find the installed package, and time that without a word.
    if options.baseline and not (options.baseline / "preflight/__init__.py").is_file():
        parser.error(f"{options.baseline} is no checkout of preflight")
    if options.no_peers and not options.baseline:
        parser.error("--no-peers needs --baseline")
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(options, (options.keep or Path(temporary)).absolute())
        # An installed package is compiled, but a read-only checkout would compile in each process.
        os.environ["PYTHONPYCACHEPREFIX"] = str(bench.scratch / "bytecode")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        races = [part for part in options.only if part in WORKLOADS]
        if races and not options.no_peers:
            speeds = ["Our speed", *(["The baseline's"] if options.baseline else []), "The floor's"]
            print_row("Workload", "Files", "preflight", "Peer", "Peer's cost", *speeds)
        for part in races:
            if getattr(options, WORKLOADS[part].origin):
                bench.race(part)
            else:
                print(f"{WORKLOADS[part].title}: left out, for want of --{WORKLOADS[part].origin}.")
        for part in options.only:
            if part not in WORKLOADS:
                getattr(bench, part)()
        if bench.comparisons:
            print("| Workload | Files | preflight | Baseline | Our time over the baseline's |")
        for cells in bench.comparisons:
            print_row(*cells)


if __name__ == "__main__":
    main()
