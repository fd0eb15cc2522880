"""What people run instead of preflight: python peers.py PEER MANIFEST WORKERS"""

import csv
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


def load_with_pillow(path: str) -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    with Image.open(path) as image:
        image.load()


def read_every_tile(path: str) -> None:
    import openslide

    with openslide.OpenSlide(path) as slide:
        for level, (width, height) in enumerate(slide.level_dimensions):
            side = int(slide.properties.get(f"openslide.level[{level}].tile-width", 256))
            step = slide.level_downsamples[level]
            for top in range(0, height, side):
                for left in range(0, width, side):
                    slide.read_region((int(left * step), int(top * step)), level, (side, side))


def loop(load: Callable[[str], None], paths: list[str], workers: int) -> None:
    from joblib import Parallel, delayed

    Parallel(n_jobs=workers)(delayed(load)(path) for path in paths)


def paths_in(manifest: str) -> list[str]:
    folder = os.path.dirname(manifest)
    with open(manifest, newline="") as handle:
        return [os.path.join(folder, row["path"]) for row in csv.DictReader(handle)]


def main(peer: str, manifest: str, workers: int) -> None:
    paths = paths_in(manifest)
    if peer == "cleanvision":
        from cleanvision import Imagelab

        Imagelab(filepaths=paths).find_issues(n_jobs=workers, verbose=False)
    elif peer == "threads":
        with ThreadPoolExecutor(workers) as threads:
            list(threads.map(load_with_pillow, paths))
    else:
        loop({"Pillow": load_with_pillow, "OpenSlide": read_every_tile}[peer], paths, workers)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
