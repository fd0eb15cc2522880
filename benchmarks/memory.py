"""Peak memory of `preflight check` on a gigapixel slide and on a 400-megapixel PNG.

    python benchmarks/memory.py [--folder DIR]

The figure is the highest sum of resident memory over all of the command's processes, sampled every
5 ms. The files take about 330 MB; with --folder they are kept for the next run.
"""

import argparse
import csv
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

import imagecodecs
import numpy as np
import psutil
import tifffile
from PIL import Image

SLIDE_SIDE, PNG_SIDE, TILE = 32_768, 20_000, 256
ALLOWED_MB = 200


def texture(width, height):
    cells = np.random.default_rng(0).integers(0, 256, (height // 40, width // 40, 3), np.uint8)
    return np.asarray(Image.fromarray(cells).resize((width, height), Image.Resampling.BICUBIC))


def write_photo(path):
    Image.fromarray(texture(640, 480)).save(path)


def write_slide(path):
    """Four levels of JPEG tiles. Nearly all tiles differ, so that each must be decoded."""
    source, random = texture(2048, 2048), np.random.default_rng(1)

    def tiles(side):
        for x, y in random.integers(0, 2048 - TILE, ((side // TILE) ** 2, 2)):
            yield imagecodecs.jpeg8_encode(source[y : y + TILE, x : x + TILE].copy(), level=80)

    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for side in (SLIDE_SIDE // 4**level for level in range(4)):
            writer.write(
                tiles(side),
                shape=(side, side, 3),
                dtype="uint8",
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                subfiletype=int(side < SLIDE_SIDE),
                metadata=None,
            )


def write_png(path):
    def chunk(kind, content):
        checksum = struct.pack(">I", zlib.crc32(kind + content))
        return struct.pack(">I4s", len(content), kind) + content + checksum

    band = texture(PNG_SIDE, 200).reshape(200, -1) & 0xF8
    band[:, 3:] -= band[:, :-3].copy()  # PNG's filter 1: the difference to the left.
    rows = np.insert(band, 0, 1, axis=1).tobytes()
    packer = zlib.compressobj(1)
    with path.open("wb") as handle:
        header = struct.pack(">IIBBBBB", PNG_SIDE, PNG_SIDE, 8, 2, 0, 0, 0)
        handle.write(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header))
        for _ in range(PNG_SIDE // len(band)):
            handle.write(chunk(b"IDAT", packer.compress(rows)))
        handle.write(chunk(b"IDAT", packer.flush()) + chunk(b"IEND", b""))


def measure(image):
    """Peak megabytes, seconds, and the file's line of files.csv."""
    manifest, out = image.with_suffix(".csv"), image.with_suffix(".report")
    manifest.write_text(f"path\n{image.name}\n")
    command = [sys.executable, "-m", "preflight", "check", manifest, "--no-cache", "--out", out]
    started, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"The check of {image.name} ended with status {process.returncode}.")
    with (out / "files.csv").open(encoding="utf-8-sig") as handle:
        return peak / 1e6, time.monotonic() - started, next(csv.DictReader(handle))


def report(folder):
    print("| File | Pixels | Status | Peak MB | Above the photo | Seconds |")
    print("| --- | --- | --- | --- | --- | --- |")
    peaks = []
    writers = {"photo.jpg": write_photo, "slide.tiff": write_slide, "giant.png": write_png}
    for name, write in writers.items():
        if not (folder / name).exists():
            write(folder / name)
        peak, seconds, facts = measure(folder / name)
        peaks.append(peak)
        size, status = f"{facts['width']}x{facts['height']}", facts["rules"] or facts["status"]
        print(
            f"| {name} | {size} | {status} | {peak:.0f} | {peak - peaks[0]:.0f} | {seconds:.1f} |"
        )
    return int(max(peaks) - peaks[0] >= ALLOWED_MB)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--folder", type=Path, help="Where to build and keep the files.")
    folder = parser.parse_args().folder
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        return report(folder)
    with tempfile.TemporaryDirectory() as scratch:
        return report(Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
