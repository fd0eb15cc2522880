"""Make the sample data: python sample_data/make.py [FOLDER]"""

import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import tifffile
from detection import make_detection
from drawing import SUBJECTS, scene, tissue
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

SEED = 100
PER_CLASS = 8
SIZES = [(320, 240), (320, 240), (360, 240), (320, 240), (300, 225)]
SLIDE_SIZE, TILE = (2048, 1536), (256, 256)
WEB_PAGE = b"<!DOCTYPE html><html><head><title>403 Forbidden</title></head></html>"


def save_slide(path: Path, picture: Image.Image) -> None:
    with tifffile.TiffWriter(path) as slide:
        for level, factor in enumerate((1, 2, 4)):
            slide.write(
                np.asarray(picture.reduce(factor)),
                tile=TILE,
                compression="jpeg",
                compressionargs={"level": 75},
                subfiletype=int(level > 0),
                resolution=(20_000 / factor, 20_000 / factor),
                resolutionunit="CENTIMETER",
                metadata=None,
            )


def make_whole_files(folder: Path) -> list[list[str]]:
    rows = []
    for number in range(1, PER_CLASS + 1):
        for label in SUBJECTS:
            picture, mask = scene(label, SIZES[len(rows) % len(SIZES)], SEED + len(rows))
            paths = [f"images/{label}_{number}.jpg", f"masks/{label}_{number}.png"]
            picture.save(folder / paths[0], quality=88)
            mask.save(folder / paths[1])
            rows.append([*paths, label, "train" if number <= 6 else "val"])
    for number in range(1, 4):
        picture, mask = tissue(SLIDE_SIZE, SEED + number)
        paths = [f"slides/tissue_{number}.tiff", f"masks/tissue_{number}.png"]
        save_slide(folder / paths[0], picture)
        mask.save(folder / paths[1])
        rows.append([*paths, "tissue", "train" if number <= 2 else "val"])
    return rows


def zero_bytes(path: Path, offset: int, length: int) -> None:
    with path.open("r+b") as handle:
        handle.seek(offset)
        handle.write(bytes(length))


def damage_files(folder: Path) -> None:
    images = folder / "images"
    (images / "boat_2.jpg").unlink()
    (images / "car_3.jpg").write_bytes(b"")
    (images / "house_4.jpg").write_bytes(WEB_PAGE)
    cut = images / "tree_2.jpg"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 3 // 5])
    garbled = images / "house_1.jpg"
    zero_bytes(garbled, garbled.stat().st_size // 2, 200)
    slide = folder / "slides" / "tissue_2.tiff"
    with tifffile.TiffFile(slide) as opened:
        length, offset = max(
            zip(opened.pages[0].databytecounts, opened.pages[0].dataoffsets, strict=True)
        )
    zero_bytes(slide, offset, length)


def add_oddities(folder: Path) -> None:
    def load(path: str) -> Image.Image:
        with Image.open(folder / path) as picture:
            return picture.copy()

    load("images/tree_4.jpg").convert("L").save(folder / "images/tree_4.jpg")
    load("images/car_5.jpg").save(folder / "images/car_5.jpg", "PNG")
    load("images/boat_5.jpg").filter(ImageFilter.GaussianBlur(7)).save(folder / "images/boat_5.jpg")
    dark = ImageEnhance.Brightness(load("images/house_6.jpg")).enhance(0.06)
    dark.save(folder / "images/house_6.jpg")
    small = load("masks/car_1.png").resize((128, 128), Image.Resampling.NEAREST)
    small.save(folder / "masks/car_1.png")
    for pattern in ("images/{}.jpg", "masks/{}.png"):
        # A plain copy within the training rows, and a mirrored one that leaks into validation.
        shutil.copyfile(folder / pattern.format("tree_1"), folder / pattern.format("tree_6"))
        ImageOps.mirror(load(pattern.format("boat_1"))).save(folder / pattern.format("boat_7"))


def make(folder: Path) -> None:
    for name in ("images", "masks", "slides"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    rows = make_whole_files(folder)
    damage_files(folder)
    add_oddities(folder)
    make_detection(folder / "streets")
    with (folder / "train.csv").open("w", newline="", encoding="utf-8") as handle:
        csv.writer(handle, lineterminator="\n").writerows(
            [["image", "mask", "label", "split"], *rows]
        )


if __name__ == "__main__":
    make(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
