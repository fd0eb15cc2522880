"""Draw a set with boxes, masks, a slide and many faults, and photograph its page for the README."""

import csv
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from playwright.sync_api import sync_playwright

import preflight

DOCS = Path(__file__).resolve().parent
sys.path.append(str(DOCS.parent / "sample_data"))

from drawing import SUBJECTS, scene  # noqa: E402

PICTURES = 320


def make_set(folder: Path) -> Path:
    rows: list[list[object]] = [["image", "mask", "label", "split", "xmin", "ymin", "xmax", "ymax"]]
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index in range(PICTURES):
        is_copy = index % 5 == 4
        seed = index - is_copy
        label = list(SUBJECTS)[seed % len(SUBJECTS)]
        image, mask = scene(label, (320, 240), seed)
        if is_copy:
            image, mask = (
                each.transpose(Image.Transpose.FLIP_LEFT_RIGHT) for each in (image, mask)
            )
        box = np.array(mask.getbbox())
        if index % 10 == 1:
            image = image.filter(ImageFilter.GaussianBlur(6))
        elif index % 20 == 2:
            image = ImageEnhance.Brightness(image).enhance(0.05)
        elif index % 10 == 5:
            box[::2] += 335 - box[2]
        paths = f"images/{label}_{index}.jpg", f"masks/{label}_{index}.png"
        image.save(folder / paths[0], quality=88)
        mask.save(folder / paths[1])
        rows.append([*paths, label, "val" if index % 10 > 7 and index % 3 else "train", *box])
    slide = "images/tissue_2.tiff", "masks/tissue_2.png"
    for path, source in zip(slide, ("slides/tissue_2.tiff", slide[1]), strict=True):
        shutil.copy(DOCS.parent / "sample_data" / source, folder / path)
    with (folder / "train.csv").open("w", newline="") as handle:
        csv.writer(handle).writerows([*rows, [*slide, "tissue", "train", 100, 500, 1950, 1100]])
    return folder / "train.csv"


def photograph(report: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.goto(report.as_uri())
        page.wait_for_selector("main.ready")
        page.fill("#search", "_24")
        page.select_option("#severity", "warning")
        page.locator("#cards [value=alone]").first.click()
        page.evaluate("document.getElementById('review').scrollIntoView(); scrollBy(0, -12)")
        page.screenshot(path=DOCS / "review.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        preflight.check(make_set(Path(scratch, "set"))).write(Path(scratch, "out"))
        photograph(Path(scratch, "out", "report.html"))
