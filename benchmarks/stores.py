"""Pack a folder of photos into each record store, and time each against the folder.

python -m benchmarks.stores --photos FOLDER [--copies N] [--shards N] [--rounds N]
python -m benchmarks.stores --photos FOLDER --gigabytes 4 --only tfrec   # Memory, in one store.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Cost, describe, measure, ratio
from tests.storage.packing import PACKERS


def rows(photos: list[bytes], numbers: range) -> Iterator[tuple[str, bytes, int]]:
    return ((f"{n:07}.jpg", photos[n % len(photos)], n % len(photos) % 2) for n in numbers)


def check(manifest: Path, out: Path) -> tuple[Cost, Cost]:
    """By the clock, and in processor time."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "preflight", "check", manifest, "--no-cache", "--out", out]
    cost = measure(command, (0, 1))
    return cost, Cost(sum(os.times()[2:4]) - before, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--gigabytes", type=float)
    parser.add_argument("--only", nargs="+", choices=PACKERS, default=list(PACKERS))
    options = parser.parse_args()
    photos = [path.read_bytes() for path in sorted(options.photos.glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as scratch:
        top, out = Path(scratch), Path(scratch, "out")
        if options.gigabytes:
            count = int(options.gigabytes * 1e9 / sum(map(len, photos)) * len(photos))
            for kind in options.only:
                PACKERS[kind](top / "store", rows(photos, range(count)))
                print(f"{kind}, {count:,} records: {describe(check(top / 'store', out)[:1])}")
            return
        count = len(photos) * options.copies
        for name, content, label in rows(photos, range(count)):
            (top / "folder" / str(label)).mkdir(parents=True, exist_ok=True)
            (top / "folder" / str(label) / name).write_bytes(content)
        for kind in options.only:
            (top / kind).mkdir()
            for shard in range(options.shards):
                own = rows(photos, range(shard, count, options.shards))
                PACKERS[kind](top / kind / f"part-{shard}.{kind}", own)
        names = ["folder", *options.only]
        rounds = [[check(top / name, out) for name in names] for _ in range(options.rounds)]
    print(
        "| Store | Time and memory | Against the folder | In processor time |\n"
        + "| --- " * 4
        + "|"
    )
    folder_clock, folder_work = zip(*(each[0] for each in rounds), strict=True)
    for place, name in enumerate(names):
        clock, work = zip(*(each[place] for each in rounds), strict=True)
        ratios = f"{ratio(clock, folder_clock)} | {ratio(work, folder_work)}"
        print(f"| {name} | {describe(clock)} | {ratios} |")


if __name__ == "__main__":
    main()
