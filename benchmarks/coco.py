"""Read a large COCO file with preflight and with json.load, in CPU time and peak memory.

    python benchmarks/coco.py [MEGABYTES] [polygons|boxes|masks ...]

Each reader has a process of its own, and its imports count in its memory but not in its time.
The polygons are shaped as in COCO 2017. Needs Linux and, for masks, pycocotools.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

OBJECTS_PER_IMAGE = 7
KINDS = ("polygons", "boxes", "masks")
READERS = {
    "json.load": ("import json", "json.load(open(path))"),
    "preflight": (
        "from preflight.model.settings import Settings\n"
        "from preflight.readers.registry import read_dataset\n"
        "from preflight.storage.storage import Storage",
        "read_dataset(path, Settings(image=('{path}',)), Storage())",
    ),
}
PROGRAM = """
import re, sys, time
{}
path, started = sys.argv[1], time.process_time()
held = {}
seconds = time.process_time() - started
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def shape(kind: str, dice: random.Random) -> str:
    """An annotation without its ids."""
    box = [round(dice.uniform(5, 230), 2) for _ in range(4)]
    entry = {"area": box[2] * box[3], "iscrowd": 0, "bbox": box, "category_id": dice.randint(1, 80)}
    if kind != "boxes":
        points = [round(dice.uniform(5, 230), 2) for _ in range(2 * dice.randint(4, 44))]
        entry["segmentation"] = [points]
    if kind == "masks":
        from pycocotools import mask

        x, y, width, height = box
        diamond = [
            x,
            y + height / 2,
            x + width / 2,
            y,
            x + width,
            y + height / 2,
            x + 9,
            y + height,
        ]
        (runs,) = mask.frPyObjects([diamond], 480, 640)
        entry["segmentation"] = {**runs, "counts": runs["counts"].decode()}
    return json.dumps(entry, separators=(",", ":"))[1:]


def write_file(path: Path, kind: str, megabytes: int) -> int:
    dice = random.Random(0)
    shapes = [shape(kind, dice) for _ in range(2000)]
    each = sum(map(len, shapes)) / len(shapes) + 42
    count = int(megabytes * 1e6 / each) // OBJECTS_PER_IMAGE * OBJECTS_PER_IMAGE
    images = [
        {"id": n, "file_name": f"{n:012}.jpg", "width": 640, "height": 480}
        for n in range(count // OBJECTS_PER_IMAGE)
    ]
    categories = [{"id": n, "name": f"class {n}"} for n in range(1, 81)]
    with path.open("w") as handle:
        handle.write(json.dumps({"images": images, "categories": categories})[:-1])
        handle.write(',"annotations":[')
        for n in range(count):
            ids = f'"id":{n + 1},"image_id":{dice.randrange(len(images))},'
            handle.write(f"{',' * bool(n)}{{{ids}{shapes[n % len(shapes)]}")
        handle.write("]}")
    return count


def cost(reader: str, path: Path) -> tuple[float, float]:
    call = [sys.executable, "-c", PROGRAM.format(*READERS[reader]), path]
    seconds, kilobytes = subprocess.run(call, check=True, stdout=subprocess.PIPE).stdout.split()
    return float(seconds), int(kilobytes) * 1024 / 1e6


def main(megabytes: int, kinds: list[str]) -> None:
    print("| File | json.load | preflight | Time | Memory |\n| --- | --- | --- | --- | --- |")
    for kind in kinds:
        with tempfile.TemporaryDirectory() as folder:
            count = write_file(path := Path(folder, "coco.json"), kind, megabytes)
            theirs, ours = (cost(reader, path) for reader in READERS)
            cells = [f"{path.stat().st_size / 1e6:,.0f} MB, {count:,} {kind}"]
        cells += [f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak in (theirs, ours)]
        cells += [f"{own / other:.2f}" for own, other in zip(ours, theirs, strict=True)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or list(KINDS))
