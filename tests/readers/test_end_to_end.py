"""Manifests through the whole check, with real pictures."""

import csv
import io
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile

import preflight
from tests.readers.support import options_of, refusal
from tests.support import SHARED, needs_shared, photo_set, picture, rows_by_rule, run, save_picture

PUBLIC = {
    "cifar10_trainLabels.csv": "train/{}.png",
    "dog-breed_labels.csv": "train/{}.jpg",
    "nih-chestxray_BBox_List_2017.csv": "images/{}",
    "panda_train.csv": "train_images/{}.tiff",
    "right-whale_trainLabels.csv": "{}",
    "siim-pneumothorax_train-rle.csv": "png/{}.png",
}


def check_twice(manifest):
    """A report with no options, after checking that its printed flags give the same tables."""
    report = preflight.check(manifest, workers=1, grid=1)
    again = preflight.check(manifest, workers=1, grid=1, **options_of(report.summary["flags"]))
    for table in ("cleaned", "rejected", "findings", "files"):
        pd.testing.assert_frame_equal(getattr(report, table), getattr(again, table))
    return report


@needs_shared
@pytest.mark.parametrize(("name", "pattern"), PUBLIC.items())
def test_public_manifests_need_no_flags(tmp_path, name, pattern):
    lines = (SHARED / "data/manifests" / name).read_bytes().splitlines(keepends=True)[:31]
    top = [] if "whale" in name else [lines.pop(0)]
    ids = [line.decode().replace(" ", ",").split(",")[0] for line in lines]
    size = (1024, 1024) if "BBox" in name else (32, 24)  # Its boxes must fit.
    gone = max(ids, key=ids.count)
    for seed, each in enumerate(sorted(set(ids) - {gone})):
        save_picture(tmp_path / pattern.format(each), seed, size)
    (tmp_path / name).write_bytes(b"".join(top + lines))

    report = check_twice(tmp_path / name)
    lost = [row for row, each in enumerate(ids) if each == gone]
    assert rows_by_rule(report)["missing-file"] == lost
    report.write(tmp_path / "out")
    kept = [line for row, line in enumerate(lines) if row not in lost]
    assert (tmp_path / "out/cleaned.csv").read_bytes() == b"".join(top + kept)


def save_slide(path, pixels, **options):
    path.parent.mkdir(exist_ok=True)
    with tifffile.TiffWriter(path) as writer:
        for level, step in enumerate((1, 4)):
            part = np.ascontiguousarray(pixels[::step, ::step])
            writer.write(part, tile=(128, 128), subfiletype=level, photometric="rgb", **options)


def test_slides_with_masks_beside_them_need_no_flags(tmp_path):
    ids = ["0005f7aa", "000920ad", "0018ae58", "001c62ab"]
    for seed, each in enumerate(ids):
        pixels = np.asarray(picture(seed, (512, 512)))
        save_slide(tmp_path / f"train_images/{each}.tiff", pixels, compression="jpeg")
        save_slide(tmp_path / f"train_label_masks/{each}_mask.tiff", pixels // 128)
    damaged = tmp_path / f"train_images/{ids[2]}.tiff"
    with tifffile.TiffFile(damaged) as slide:
        middle = slide.pages[0].dataoffsets[5] + slide.pages[0].databytecounts[5] // 2
    with damaged.open("r+b") as handle:
        handle.seek(middle)
        handle.write(b"\xff\xd9" * 50)
    (tmp_path / "train.csv").write_text("image_id,grade\n" + "".join(f"{i},0\n" for i in ids))

    report = preflight.check(tmp_path / "train.csv", workers=1)
    assert report.summary["flags"] == [
        *("--image", "train_images/{image_id}.tiff"),
        *("--mask", "train_label_masks/{image_id}_mask.tiff"),
    ]
    assert report.rejected["image_id"].tolist() == [ids[2]]


def test_the_flags_keep_further_columns_as_lenient_as_inference_was(tmp_path):
    for number in range(4):
        save_picture(tmp_path / f"a/{number}.jpg", number)
    save_picture(tmp_path / "m/0.png", 0, mode="L")
    save_picture(tmp_path / "m/1.png", 1, (48, 36), mode="L")
    rows = ["a/0.jpg,m/0.png", "a/1.jpg,m/1.png", "a/2.jpg,", "a/3.jpg,m/3.png"]
    (tmp_path / "train.csv").write_text("\n".join(["image,mask", *rows]))
    assert check_twice(tmp_path / "train.csv").kept == [0]  # The masks are its only labels.
    (tmp_path / "train.csv").write_text("\n".join(["image,mask,label", *(f"{r},a" for r in rows)]))
    report = check_twice(tmp_path / "train.csv")
    found = rows_by_rule(report)
    assert (found["size-mismatch"], found["empty-path"], found["missing-file"]) == ([1], [2], [3])
    assert report.rejected["image"].tolist() == ["a/3.jpg"]


@needs_shared
def test_membrane_masks_do_not_pass_for_images():
    report = preflight.check(SHARED / "data/membrane/train.csv", mask="label/{id}.png", workers=1)
    assert report.summary["flags"][:4] == ["--image", "image/{id}.png", "--mask", "label/{id}.png"]
    assert len(report.cleaned) == 12


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".xlsx"])
def test_an_id_stored_as_a_number_finds_its_file(tmp_path, suffix):
    save_picture(tmp_path / "images/7.png", 7)
    frame = pd.DataFrame({"id": [7.0, None, 8.0], "weight": [1, 2, 3]})
    path = tmp_path / f"train{suffix}"
    {
        ".parquet": lambda: frame.to_parquet(path),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }[suffix]()
    report = preflight.check(path, workers=1)
    assert report.cleaned.to_dict("list") == {"id": ["7"], "weight": [1]}
    report.write(tmp_path / "out")
    assert (tmp_path / "out" / f"cleaned{suffix.replace('xlsx', 'csv')}").exists()


def test_a_column_of_paths_may_hold_any_name(tmp_path):
    names = ["a b.png", "a,b.png", "a+b;c.png", "🙂.png", "plain", "{id}.png"]
    for seed, name in enumerate(names):
        save_picture(tmp_path / "files" / name, seed, format="PNG")
    listing = io.StringIO()
    csv.writer(listing).writerows([["path"], *([name] for name in names)])
    (tmp_path / "list.csv").write_bytes(listing.getvalue().encode())
    report = preflight.check(tmp_path / "list.csv", root=tmp_path / "files", image="{path}")
    assert report.cleaned["path"].tolist() == names


def test_a_wrong_root_is_said_once(tmp_path):
    manifest = photo_set(tmp_path, 10)
    (tmp_path / "empty").mkdir()
    message = refusal(preflight.check, manifest, root=tmp_path / "empty")
    assert str(tmp_path / "empty" / "images") in message
    assert len(message.splitlines()) < 6


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdin")
def test_the_command_reads_a_pipe(tmp_path):
    photo_set(tmp_path, 2)
    done = run("check", "/dev/stdin", cwd=tmp_path, input="images/0.jpg\nimages/2.jpg\n")
    assert done.returncode == 1, done.stderr
    assert (tmp_path / "preflight-report/cleaned.csv").read_text() == "images/0.jpg\n"
