"""Modes, names, objects and labels, and what holds for every export with repairs."""

import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageCms

import preflight
from tests.readers.annotations.support import (
    coco_document,
    coco_files,
    cvat_image,
    cvat_xml,
    lay_out,
    yolo_files,
)
from tests.repairs.support import Fixed, contents, pixels, tagged
from tests.support import picture, read_csv, run, save_picture, write_csv


@pytest.fixture
def pets(tmp_path):
    return lay_out(
        tmp_path / "set", {f"{pet}/{pet}{n}.jpg": None for pet in ("cat", "dog") for n in range(3)}
    )


def encoded(image, format, **options):
    content = io.BytesIO()
    image.save(content, format, **options)
    return content.getvalue()


def test_modes_and_depths_become_those_of_the_set(pets):
    photo = picture(50)
    gray = np.asarray(photo.convert("L"))
    clear = photo.convert("RGBA")
    clear.paste((255, 0, 0, 0), (0, 0, 40, 72))
    clear.save(pets / "cat/clear.png")
    Image.fromarray(gray.astype(np.uint16) * 257).save(pets / "cat/deep.png")
    photo.convert("CMYK").save(pets / "dog/print.jpg", quality=95)
    fixed = Fixed(pets)
    assert (pixels(fixed.folder / "cat/clear.png")[:, :40] == 255).all()
    assert np.array_equal(pixels(fixed.folder / "cat/clear.png")[:, 40:], np.asarray(photo)[:, 40:])
    assert np.array_equal(pixels(fixed.folder / "cat/deep.png"), np.dstack([gray] * 3))
    assert np.abs(pixels(fixed.folder / "dog/print.jpg") - np.asarray(photo, int)).mean() < 4
    assert list(fixed.checked.seen["image"].modes) == ["RGB"] and fixed.is_as_it_was("cat/cat0.jpg")


def test_a_profile_is_kept_where_only_the_frame_changes(pets):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    save_picture(pets / "cat/turned.jpg", 50, exif=tagged(6), icc_profile=profile)
    assert Image.open(Fixed(pets).folder / "cat/turned.jpg").info["icc_profile"] == profile


@pytest.mark.parametrize("ending", ["tif", "webp", "bmp"])
def test_a_lossless_file_stays_lossless(pets, ending):
    save_picture(pets / f"cat/turned.{ending}", 50, exif=tagged(6), lossless=True)
    fixed = Fixed(pets)
    (copy,) = fixed.folder.glob("cat/turned.*")
    expected = np.asarray(picture(50))
    assert np.array_equal(pixels(copy), expected if ending == "bmp" else np.rot90(expected, -1))


def test_names_follow_the_content_and_the_tables_follow_the_names(pets):
    (pets / "cat/drawn.jpg").write_bytes(encoded(picture(50), "PNG"))
    (pets / "cat/saved.png").write_bytes(encoded(picture(51), "JPEG"))
    (pets / "cat/web.jpg").write_bytes(encoded(picture(52), "WEBP"))
    paths = sorted(path.relative_to(pets).as_posix() for path in pets.glob("*/*"))
    write_csv(pets / "train.csv", ["path", "label"], [[path, path[:3]] for path in paths])
    fixed = Fixed(pets)
    names = ["cat/drawn.png", "cat/saved.jpg", "cat/web.webp"]
    for table in ("train.csv", "cleaned.csv"):
        assert [row["path"] for row in read_csv(fixed.folder / table)][3:6] == names
    assert (fixed.folder / names[0]).read_bytes() == (pets / "cat/drawn.jpg").read_bytes()
    assert not fixed.checked.rules


def test_class_folders_get_files_that_their_loaders_take(pets):
    (pets / "cat/saved.jfif").write_bytes(encoded(picture(51), "JPEG"))
    (pets / "cat/web.jpg").write_bytes(encoded(picture(52), "WEBP"))
    fixed = Fixed(pets)
    assert {"saved.jpg", "web.png"} < {path.name for path in fixed.folder.glob("cat/*")}


def test_a_new_name_never_takes_another_files(pets):
    (pets / "cat/a.jpg").write_bytes(encoded(picture(50), "PNG"))
    save_picture(pets / "cat/a.png", 51)
    fixed = Fixed(pets, files_only=True)
    assert fixed.is_as_it_was("cat/a.jpg") and fixed.is_as_it_was("cat/a.png")
    assert "cannot be renamed" in fixed.said


def test_a_yolo_image_that_ultralytics_leaves_out_is_saved_again(tmp_path):
    files = yolo_files() | {"images/train/1.jpg": encoded(picture(50), "GIF")}
    fixed = Fixed(lay_out(tmp_path / "set", files))
    assert "./images/train/1.png" in (fixed.folder / "cleaned.train.txt").read_text()
    assert not fixed.checked.rules


def test_boxes_are_clipped_and_repeats_dropped(tmp_path):
    past = {"bbox": [80, 10, 30, 20], "segmentation": [], "area": 600}
    document = coco_document(past, past | {"image_id": 1}, past | {"bbox": [5, 5, 91.4, 9]})
    fixed = Fixed(lay_out(tmp_path / "set", coco_files(document)) / "coco.json")
    annotations = json.loads((fixed.folder / "cleaned.json").read_text())["annotations"]
    assert [each["bbox"] for each in annotations] == [[80, 10, 16, 20], [5, 5, 91, 9]]
    assert annotations[0]["area"] == 320 and fixed.is_as_it_was("1.jpg")
    assert not fixed.checked.rules


def test_cells_are_respelt_and_other_lines_keep_their_bytes(pets):
    lines = [f'"{pet}/{pet}{n}.jpg",{pet}\r\n' for pet in ("cat", "dog") for n in range(3)]
    lines[1], lines[4] = "cat\\cat1.jpg,Cat\r\n", " dog/dog1.jpg,dog \r\n"
    (pets / "train.csv").write_text("path,label\r\n" + "".join(lines), newline="")
    fixed = Fixed(pets / "train.csv")
    lines[1], lines[4] = "cat/cat1.jpg,cat\r\n", "dog/dog1.jpg,dog\r\n"
    assert (fixed.folder / "cleaned.csv").read_bytes().decode() == "path,label\r\n" + "".join(lines)
    assert "repairs all 4 findings" in repr(preflight.check(pets / "train.csv", grid=0))


def test_a_class_folder_in_another_case_joins_its_class(pets):
    save_picture(pets / "Cat/stray.jpg", 50)
    if (pets / "cat/stray.jpg").exists():
        pytest.skip("this disk ignores case")
    fixed = Fixed(pets)
    assert sorted(each.name for each in fixed.folder.iterdir() if each.is_dir()) == ["cat", "dog"]
    assert fixed.checked.rows.kept == 7 and not fixed.checked.rules


def test_a_saved_row_must_pass_the_later_rules_and_damage_stays_out(pets):
    save_picture(pets / "cat/gray.png", 50, mode="L")
    shutil.copy(pets / "cat/gray.png", pets / "cat/gray2.png")
    (pets / "dog/cut.jpg").write_bytes((pets / "dog/dog0.jpg").read_bytes()[:900])
    fixed = Fixed(pets, mode="RGB", error="duplicate")
    assert fixed.changes == {("cat/gray.png", "wrong-mode")} and fixed.checked.rows.kept == 7
    assert "Not repaired: truncated" in fixed.said


def test_labels_that_were_not_read_stop_a_change_of_frame(pets):
    lay_out(pets, {f"cat/cat{n}.pts": "1 2" for n in range(3)})
    fixed = Fixed(pets, max_side=48)
    assert fixed.is_as_it_was("cat/cat0.jpg") and "Labels that were not read might" in fixed.said
    assert not fixed.is_as_it_was("dog/dog0.jpg")


@pytest.mark.parametrize(
    "cells",
    [{"nose_x": 70, "nose_y": 9}, {"objects": {"bbox": [[9, 9, 30, 30]], "points": [[9, 9]]}}],
)
def test_so_do_coordinates_that_a_table_holds(pets, cells):
    (pets / "a.jsonl").write_text(json.dumps({"path": "cat/cat0.jpg"} | cells))
    fixed = Fixed(pets / "a.jsonl", max_side=48)
    assert fixed.is_as_it_was("cat/cat0.jpg") and "coordinates that no repair" in fixed.said


@pytest.mark.parametrize("mode", ["RGBA", "I;16", "P", "1"])
def test_shrinking_keeps_the_mode_and_the_light(tmp_path, mode):
    photo = picture(0, (700, 600))
    deep = Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257)
    original = deep if mode == "I;16" else photo.convert(mode)
    if mode == "RGBA":
        original.putalpha(0)
    (tmp_path / "set").mkdir()
    original.save(tmp_path / "set/a.png")
    shrunk = Image.open(Fixed(tmp_path / "set", max_side=100).folder / "a.png")
    means = [np.mean(each.convert("RGB") if mode == "P" else each) for each in (original, shrunk)]
    assert shrunk.mode == mode and means[1] == pytest.approx(means[0], rel=0.03)


def test_a_shape_that_cannot_be_clipped_is_not_said_to_be(tmp_path):
    ellipse = '<ellipse label="cat" cx="90" cy="40" rx="20" ry="10"/>'
    files = {"0.jpg": None, "annotations.xml": cvat_xml(cvat_image("0.jpg", ellipse))}
    fixed = Fixed(lay_out(tmp_path / "set", files))
    assert not fixed.changes and "cannot be clipped" in fixed.said


def test_a_target_keeps_its_scale_and_a_depth_map_its_values(tmp_path):
    folder = tmp_path / "set"
    save_picture(folder / "low.png", 0)
    save_picture(folder / "high.png", 0, (192, 144))
    Image.fromarray(np.where(np.eye(144, 192) > 0, 40_000, 7).astype(np.uint16)).save(
        folder / "z.png"
    )
    manifest = write_csv(folder / "a.csv", ["a", "b", "c"], [["low.png", "high.png", "z.png"]])
    fixed = Fixed(manifest, 48, image="a", target=["b", "c"], scale=2)
    assert pixels(fixed.folder / "high.png").shape == (72, 96, 3) and fixed.checked.ok
    assert set(np.unique(pixels(fixed.folder / "z.png"))) == {7, 40_000}


def test_a_zip_is_repaired_and_an_export_is_replaced(pets, tmp_path):
    report = preflight.check(shutil.make_archive(pets, "zip", pets), grid=0, folds=3)
    for side in (48, 24):
        report.export(tmp_path / "fixed", fix=True, max_side=side)
    assert {max(Image.open(path).size) for path in tmp_path.glob("fixed/*/*/*.jpg")} == {24}
    assert report._exported.checked.summary.splits == {"train": 4, "val": 2}


def test_a_failure_leaves_the_folder_as_it_was(pets):
    fixed = Fixed(pets)
    before = contents(fixed.folder)
    (pets / "dog/dog2.jpg").write_bytes(b"no longer a picture")
    with pytest.raises(preflight.PreflightError, match=r"Cannot repair dog/dog2\.jpg"):
        fixed.report.export(fixed.folder, fix=True, max_side=48)
    assert contents(fixed.folder) == before


@pytest.mark.processes
def test_the_command_repairs_checks_again_and_shows_both_pictures(pets):
    save_picture(pets / "cat/<b>.jpg", 50, exif=tagged(6))
    done = run("check", "set", "--export", "fixed", "--fix", cwd=pets.parent)
    assert "exif-rotation (1)" in done.stdout and "Checked again. No errors;" in done.stdout
    page = (pets.parent / "preflight-report/report.html").read_text()
    assert 'alt="Before: cat/&lt;b&gt;.jpg"' in page and 'alt="After: cat/&lt;b&gt;.jpg"' in page


@pytest.mark.parametrize(
    "flags", ["--fix", "--export out --max-side 9", "--export out --fix --max-side 0"]
)
def test_bad_usage(pets, flags):
    assert run("check", "set", *flags.split(), cwd=pets.parent).returncode == 2
