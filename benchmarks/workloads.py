"""Folders of files with distinct bytes, made from real photos and a real slide."""

import csv
import io
import random
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import tifffile
from PIL import Image

Maker = Callable[[Path, int], bytes]  # From the photos' folder, or the slide, and a seed.

_SLIDE_SIDE, _TILE_SIDE = 16_384, 256


@cache
def _jpegs(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))


@cache
def _photos(folder: Path) -> list[Image.Image]:
    return [Image.open(path).convert("RGB") for path in _jpegs(folder)[:200]]


def _encode(image: Image.Image, name: str, **options: object) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, name, **options)
    return buffer.getvalue()


def _mosaic(folder: Path, size: tuple[int, int], seed: int) -> Image.Image:
    """Photos side by side at their own resolution, since an enlarged one decodes too easily."""
    chance, canvas = random.Random(seed), Image.new("RGB", size)
    top = -chance.randrange(100)
    while top < size[1]:
        left, heights = -chance.randrange(100), []
        while left < size[0]:
            photo = chance.choice(_photos(folder))
            canvas.paste(photo, (left, top))
            left += photo.width
            heights.append(photo.height)
        top += min(heights)
    return canvas


def camera_jpeg(folder: Path, seed: int) -> bytes:
    return _encode(_mosaic(folder, (2048, 1536), seed), "JPEG", quality=90)


def jpeg_640(folder: Path, seed: int) -> bytes:
    return _encode(_numbered(_mosaic(folder, (640, 480), seed), seed), "JPEG", quality=90)


def web_jpeg(folder: Path, seed: int) -> bytes:
    """A photo as it is, but for a numbered comment."""
    photos = _jpegs(folder)
    content = photos[seed % len(photos)].read_bytes()
    after_first_segment = 4 + int.from_bytes(content[4:6])
    comment = b"\xff\xfe\x00\x0c%010d" % seed
    return content[:after_first_segment] + comment + content[after_first_segment:]


def untouched_jpeg(folder: Path, seed: int) -> bytes:
    """For a folder that has enough files."""
    return _jpegs(folder)[seed].read_bytes()


def png_512(folder: Path, seed: int) -> bytes:
    return _encode(_numbered(_mosaic(folder, (512, 512), seed), seed), "PNG")


def png_32(folder: Path, seed: int) -> bytes:
    chance = random.Random(seed)
    photo = chance.choice(_photos(folder))
    side = chance.randint(32, min(*photo.size, 160))
    left, top = chance.randint(0, photo.width - side), chance.randint(0, photo.height - side)
    small = photo.resize((32, 32), Image.Resampling.BOX, (left, top, left + side, top + side))
    return _encode(_numbered(small, seed), "PNG")


def _numbered(image: Image.Image, seed: int) -> Image.Image:
    image.putpixel((0, 0), tuple(seed.to_bytes(3)))
    return image


def jpeg_slide(folder: Path, seed: int, base: int = _SLIDE_SIDE, filled: float = 0.2) -> bytes:
    """Three levels. The tiles that are not filled are the same white bytes."""
    chance = random.Random(seed)
    white = _encode(Image.new("RGB", (_TILE_SIDE, _TILE_SIDE), "white"), "JPEG", quality=80)

    def tiles(count: int) -> Iterator[bytes]:
        for index in range(count):
            if 0 <= index / count - (1 - filled) / 2 < filled:
                tissue = _mosaic(folder, (_TILE_SIDE, _TILE_SIDE), chance.getrandbits(32))
                yield _encode(tissue, "JPEG", quality=80)
            else:
                yield white

    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        for side in (base, base // 4, base // 16):
            writer.write(
                tiles((side // _TILE_SIDE) ** 2),
                shape=(side, side, 3),
                dtype=np.uint8,
                tile=(_TILE_SIDE, _TILE_SIDE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                subfiletype=int(side < base),
                metadata=None,
            )
    return buffer.getvalue()


def gigapixel_slide(folder: Path, seed: int) -> bytes:
    return jpeg_slide(folder, seed, 2 * _SLIDE_SIDE, filled=1)


def slide_copy(slide: Path, seed: int) -> bytes:
    return slide.read_bytes() + b"%010d" % seed


def _make_some(maker: Maker, origin: Path, paths: list[tuple[int, str]]) -> None:
    for seed, path in paths:
        Path(path).write_bytes(maker(origin, seed))


def build(folder: Path, maker: Maker, origin: Path, suffix: str, count: int) -> Path:
    """The manifest of `count` files under images/. Files from an earlier call are kept."""
    images = folder / "images"
    images.mkdir(parents=True, exist_ok=True)
    present = {path.name for path in images.iterdir()}
    names = [f"{seed}{suffix}" for seed in range(count)]
    for surplus in present.difference(names):
        (images / surplus).unlink()
    wanted = [(seed, f"{images}/{name}") for seed, name in enumerate(names) if name not in present]
    shares = joblib.cpu_count()
    joblib.Parallel(shares)(
        joblib.delayed(_make_some)(maker, origin, wanted[n::shares]) for n in range(shares)
    )
    return write_manifest(folder / "train.csv", [f"images/{name}" for name in names])


def write_manifest(manifest: Path, paths: list[str]) -> Path:
    with manifest.open("w", newline="") as handle:
        csv.writer(handle).writerows(
            [("path", "label"), *((p, n % 10) for n, p in enumerate(paths))]
        )
    return manifest
