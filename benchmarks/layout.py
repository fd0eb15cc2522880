"""Time how long telling a folder's layout takes, against checking the whole folder.

    python benchmarks/layout.py [FILES]

Half of the files are JPEGs of 224 px in class folders, and the others their masks.
"""

import io
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import preflight
from preflight.model.settings import Settings
from preflight.readers.registry import read_dataset
from preflight.storage.storage import Storage

CLASSES, DISTINCT = 10, 2000


def encoded(pixels: np.ndarray, kind: str) -> bytes:
    buffer = io.BytesIO()
    resample = Image.Resampling.BICUBIC if kind == "JPEG" else Image.Resampling.NEAREST
    Image.fromarray(pixels).resize((224, 224), resample).save(buffer, kind)
    return buffer.getvalue()


def build(root: Path, files: int) -> None:
    random = np.random.default_rng(0)
    photos = [encoded(random.integers(0, 256, (24, 24, 3), "u1"), "JPEG") for _ in range(DISTINCT)]
    masks = [encoded(random.integers(0, 3, (4, 4), "u1"), "PNG") for _ in range(DISTINCT)]
    for label in range(CLASSES):
        for role in ("images", "masks"):
            (root / role / f"class{label}").mkdir(parents=True)
    for n in range(files // 2):
        name = f"class{n % CLASSES}/img_{n:06}"
        (root / f"images/{name}.jpg").write_bytes(photos[n % DISTINCT])
        (root / f"masks/{name}_mask.png").write_bytes(masks[n % DISTINCT])


def main(files: int = 200_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), files)
        start = time.perf_counter()
        dataset = read_dataset(folder, Settings(), Storage())
        layout = time.perf_counter() - start
        assert (len(dataset.table), len(dataset.path_columns)) == (files // 2, 2)
        start = time.perf_counter()
        preflight.check(folder, cache=False, progress=False)
        whole = time.perf_counter() - start
    print(f"{files:,} files: layout {layout:.1f} s, check {whole:.1f} s, {layout / whole:.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
