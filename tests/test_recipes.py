"""Run the commands of docs/recipes.md on data with planted faults."""

import json
import re
import shlex

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from tests.support import REPOSITORY, picture, read_csv, run, save_picture, write_csv

pytestmark = pytest.mark.slow


def follow(heading, folder):
    """The findings on rows, and the rows that were rejected."""
    section = (REPOSITORY / "docs/recipes.md").read_text().partition(f"## {heading}")[2]
    command = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].replace("\\\n", "")
    assert run(*shlex.split(command)[1:], cwd=folder).returncode == 1
    findings = [row for row in read_csv(folder / "preflight-report/findings.csv") if row["row"]]
    rejected = {int(row["row"]) for row in findings if row["severity"] == "error"}
    return {(int(row["row"]), row["role"], row["rule"]) for row in findings}, rejected


def save_pyramid(path, pixels, compression):
    path.parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path) as writer:
        for step in (1, 4):
            level = pixels[::step, ::step]
            writer.write(level, tile=(128, 128), compression=compression, subfiletype=int(step > 1))


def test_slides_with_optional_masks(tmp_path):
    for n in range(7):
        pixels = np.asarray(picture(n, (1024, 768)))
        save_pyramid(
            tmp_path / f"train_images/s{n}.tiff", pixels if n != 6 else pixels * 0 + 255, "jpeg"
        )
        mask = np.zeros({3: (192, 256, 3), 4: (500, 500, 3)}.get(n, (768, 1024, 3)), np.uint8)
        mask[:100, :100, 0] = 5
        mask[-1, -1, 0] = 6 if n == 2 else 0
        if n != 1:
            save_pyramid(tmp_path / f"train_label_masks/s{n}_mask.tiff", mask, "zlib")
    with tifffile.TiffFile(tmp_path / "train_images/s5.tiff") as slide:
        tile = slide.pages[1].dataoffsets[1] + slide.pages[1].databytecounts[1] // 2
    with (tmp_path / "train_images/s5.tiff").open("r+b") as slide:
        slide.seek(tile)
        slide.write(b"\xff\xd9" * 50)
    write_csv(
        tmp_path / "train.csv", ["image_id", "isup_grade"], [[f"s{n}", n % 2] for n in range(7)]
    )
    found, rejected = follow("Slides with optional masks", tmp_path)
    (damage,) = (finding for finding in found if finding[0] == 5)
    assert damage[2] in ("corrupt", "garbled")
    assert found - {damage} == {
        (1, "mask", "missing-file"),
        (2, "mask", "mask-values"),
        (4, "mask", "size-mismatch"),
        (6, "image", "blank"),
    }
    assert rejected == {2, 4, 5}


def test_stereo_pairs_with_disparity(tmp_path):
    (tmp_path / "disp_occ_0").mkdir()
    for n in range(6):
        name, size = f"{n:06}_10.png", (500, 260) if n == 1 else (620 + n, 260)
        left = save_picture(tmp_path / "image_2" / name, n, size)
        (tmp_path / "image_3").mkdir(exist_ok=True)
        right = Image.fromarray(np.roll(np.asarray(Image.open(left)), 2, axis=1))
        (right.resize((600, 260)) if n == 2 else right).save(tmp_path / "image_3" / name)
        disparity = np.full(size[::-1], 200 if n == 3 else 9000, np.uint8 if n == 3 else np.uint16)
        if n != 4:
            Image.fromarray(disparity).save(tmp_path / "disp_occ_0" / name)
    (tmp_path / "list.txt").write_text("".join(f"{n:06}_10.png\n" for n in range(6)))
    assert follow("Stereo pairs with disparity", tmp_path)[0] == {
        (1, "image", "wrong-size"),
        (1, "image2", "wrong-size"),
        (2, "image2", "size-mismatch"),
        (3, "target", "wrong-mode"),
        (4, "target", "missing-file"),
    }


def test_super_resolution_pairs(tmp_path):
    for n in range(5):
        save_picture(tmp_path / f"lr/{n}.png", n, (64, 64) if n == 1 else (72, 72))
        save_picture(tmp_path / f"hr/{n}.png", n, {1: (256, 256), 3: (288, 287)}.get(n, (288, 288)))
    write_csv(
        tmp_path / "pairs.csv", ["low", "high"], [[f"lr/{n}.png", f"hr/{n}.png"] for n in range(5)]
    )
    found, _ = follow("Super-resolution pairs", tmp_path)
    assert found == {(1, "image", "wrong-size"), (3, "target", "size-mismatch")}
    plan = json.loads((tmp_path / "preflight-report/report.json").read_text())["plan"]
    kept_rows = 3  # They do not fill a batch of 16.
    assert plan["batches"]["all"]["batch_bytes"] == kept_rows * 3 * (72 * 72 + 288 * 288)


def test_leaks_between_two_manifests(tmp_path):
    for n in range(5):
        save_picture(tmp_path / f"train/{n}.jpg", n, (240, 180))
    save_picture(tmp_path / "test/0.jpg", 10)
    ImageOps.mirror(picture(1, (240, 180))).resize((120, 90)).save(tmp_path / "test/1.jpg")
    write_csv(tmp_path / "train.csv", ["id", "patient"], [[n, f"p{n}"] for n in range(5)])
    write_csv(tmp_path / "test.csv", ["id", "patient"], [[0, "p3"], [1, "p9"]])
    found, rejected = follow("Leaks between two manifests", tmp_path)
    assert found == {(1, "image", "split-leak"), (3, "image", "group-leak")}
    assert rejected == {1, 3}
