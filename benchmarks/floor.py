"""The least that any check must do: python floor.py MANIFEST WORKERS THREADS

It reads and hashes each file, decodes all of it strictly at the smallest scale, and makes a
thumbnail of 16 pixels. It judges nothing, writes nothing, and survives no crash.
"""

import io
import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import simplejpeg
import xxhash
from peers import paths_in

_CHUNKS_FOR_A_WORKER = 16
_LEAST_SIDE = 64


def decode_jpeg(content: bytes, least_side: int = _LEAST_SIDE) -> np.ndarray:
    height, width, _, _ = simplejpeg.decode_jpeg_header(content)
    # Other scales than these have no fast path in libjpeg.
    scale = next((each for each in (8, 4, 2) if min(height, width) // each >= least_side), 1)
    return simplejpeg.decode_jpeg(content, min_height=height // scale, min_width=width // scale)


def decode_png(content: bytes) -> np.ndarray:
    import imagecodecs

    return imagecodecs.png_decode(content)


def decode_tiff(content: bytes) -> np.ndarray:
    """Every distinct tile of every page. Returns the last."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        for page in tiff.pages:
            places = enumerate(zip(page.dataoffsets, page.databytecounts, strict=True))
            tiles = {content[start : start + size]: index for index, (start, size) in places}
            for tile, index in tiles.items():
                if page.compression == tifffile.COMPRESSION.JPEG:
                    tables = page.jpegtables
                    pixels = decode_jpeg(tables[:-2] + tile[2:] if tables else tile, 1)
                else:
                    pixels = page.decode(tile, index)[0][0]
    return pixels


def look_at(path: str) -> tuple[bytes, bytes]:
    with open(path, "rb") as file:
        content = file.read()
    decode = {b"\xff\xd8": decode_jpeg, b"\x89P": decode_png}.get(content[:2], decode_tiff)
    thumbnail = cv2.resize(decode(content), (16, 16), interpolation=cv2.INTER_AREA)
    return xxhash.xxh3_128_digest(content), thumbnail.tobytes()


def look_at_all(paths: list[str], threads: int) -> list[tuple[bytes, bytes]]:
    if threads == 1:
        return list(map(look_at, paths))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(look_at, paths))


def main(manifest: str, workers: int, threads: int) -> None:
    cv2.setNumThreads(0)
    paths, count = paths_in(manifest), workers * _CHUNKS_FOR_A_WORKER
    chunks = [(paths[start::count], threads) for start in range(count)]
    with multiprocessing.Pool(workers) as pool:
        pool.starmap(look_at_all, chunks, chunksize=1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
