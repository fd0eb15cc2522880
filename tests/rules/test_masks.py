import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

import preflight
from preflight.rules.masks import _odd_values
from preflight.rules.pairs import value_name
from tests.decode.support import dicom
from tests.readers.support import options_of, read
from tests.support import messages, picture, rows_by_rule, save_picture, write_csv


def discs(ids, outline=None):
    mask = Image.new("L", (96, 72))
    for place, value in enumerate(ids):
        x, y = 3 + place % 4 * 23, 5 + place // 4 * 22
        ImageDraw.Draw(mask).ellipse((x, y, x + 19, y + 18), value, outline)
    return mask


def paired_set(folder, masks, name="masks"):
    (folder / name).mkdir()
    for n, mask in enumerate(masks):
        save_picture(folder / f"images/{n}.png", n)
        mask.save(folder / f"{name}/{n}.png")
    return write_csv(folder / "train.csv", ["id"], [[n] for n in range(len(masks))])


def test_palette_masks_are_one_note_unless_the_loader_loses_their_ids(tmp_path):
    masks = [discs([1, 2] * count).convert("P") for count in (1, 2, 3)]
    for mask in masks:
        mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    manifest = paired_set(tmp_path, masks)
    report = preflight.check(manifest, grid=0)
    assert rows_by_rule(report) == {} and "No errors" in repr(report)
    assert sum("palette" in note for note in report.summary["notes"]) == 1
    assert rows_by_rule(preflight.check(manifest, grid=0, loader="pillow")) == {}
    report = preflight.check(manifest, grid=0, loader="opencv")
    assert rows_by_rule(report) == {"loader-risk": [0, 1, 2]} and "No errors" not in repr(report)


def test_each_fault_of_a_mask_is_said_once(tmp_path):
    usual, black = discs([10, 20, 30]), discs([])
    discs([255] * 12).save(tmp_path / "lossy.jpg", quality=95)
    speckled = np.array(usual)
    spots = np.random.default_rng(0).integers(0, 30, speckled.shape)
    speckled[spots < 5] = 10 * spots[spots < 5]
    masks = [
        usual.resize((48, 36), Image.Resampling.NEAREST).resize(
            (96, 72), Image.Resampling.BILINEAR
        ),
        Image.open(tmp_path / "lossy.jpg"),
        Image.merge("RGB", [discs([255]), discs([0, 255]), black]),
        Image.merge("RGBA", [black, black, black, usual]),
        black,
        discs([255]),
        discs(range(10, 130, 10)),
        discs([20, 30, 40, 50], outline=10),
        usual.convert("RGB"),
        Image.merge("RGB", [usual, black, black]),
        Image.fromarray(speckled),
        *[usual] * 6,
    ]
    report = preflight.check(paired_set(tmp_path, masks), ignore="loader-risk")
    assert rows_by_rule(report) == {
        "lossy-mask": [0, 1],
        "color-mask": [2, 3],
        "empty-mask": [4],
        "odd-mask-values": [5],
    }
    colours, alpha = messages(report, "color-mask")
    assert "#000000, #00ff00, #ff0000" in colours
    assert "alpha" in alpha


@pytest.mark.parametrize(
    ("usual", "rare", "count"),
    [
        ([0, 1], [[0, 255]] * 3, 3),
        ([0, 255], [[0, 1]], 1),
        ([0, 1], [[0, 1, 2]], 1),
        ([0, 1, 2], [[0, 1, 2, 77]], 1),
        ([0, 1, 2], [[0, 3], [0, 5]], 0),
        ([0, 1], [list(range(300))], 0),
        ([0, 1], [[0, 1, 255]] * 3, 0),
        ([0, 1], [[0, 1000 * n] for n in range(1, 30)], 0),
    ],
)
def test_which_values_are_odd(usual, rare, count):
    held = dict(enumerate(np.array(values, float) for values in [*rare, *[usual] * 40]))
    assert list(_odd_values(held)) == list(range(count))


def test_guessed_masks_beside_a_class_only_warn_and_the_flags_keep_that(tmp_path):
    manifest = paired_set(tmp_path, [discs([1]).crop((0, 0, 50, 50)), *[discs([1])] * 8, discs([])])
    (tmp_path / "masks/1.png").unlink()
    (tmp_path / "masks/2.png").write_bytes((tmp_path / "masks/2.png").read_bytes()[:90])
    wanted = {"size-mismatch": [0], "missing-file": [1], "truncated": [2], "empty-mask": [9]}
    alone = preflight.check(manifest)
    assert (rows_by_rule(alone), alone.kept) == (wanted, list(range(3, 10)))
    header, *lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join([f"{header},grade", *(f"{line},low" for line in lines)]))
    report = preflight.check(manifest, error="empty-mask")
    assert (rows_by_rule(report), report.ok) == (wanted, True)
    assert "Training may still stop" in repr(report)
    assert "Training on the masks would stop at 1 kept row (truncated)." in repr(report)
    again = preflight.check(manifest, error="empty-mask", **options_of(report.summary["flags"]))
    assert (rows_by_rule(again), again.ok) == (wanted, True)
    assert preflight.check(manifest, error="mask=truncated").summary["rows"]["kept"] == 9


def test_photos_in_a_folder_named_gt_get_one_note(tmp_path):
    report = preflight.check(paired_set(tmp_path, [picture(n) for n in range(3)], "gt"))
    assert report.findings.empty
    assert any("--target" in note for note in report.summary["notes"])


def test_a_target_that_is_flat_or_shows_another_picture(tmp_path):
    targets = [picture(n).resize((192, 144)) for n in (1, 0, 2, 3, 4, 5, 6)]
    targets[2] = targets[2].point(lambda level: level // 3)
    targets[3] = Image.new("RGB", (192, 144), "gray")
    manifest = paired_set(tmp_path, targets, "large")
    report = preflight.check(manifest, target="large/{id}.png", scale=2)
    assert rows_by_rule(report) == {"pair-mismatch": [0, 1], "empty-mask": [3]}
    assert report.findings["path"][0] == "large/0.png"


@pytest.mark.parametrize(("first", "second"), [("input", "gt"), ("face", "mask")])
@pytest.mark.parametrize("extension", ["png", "bmp"])
def test_photos_in_a_folder_named_like_masks_are_no_masks(tmp_path, first, second, extension):
    random = np.random.default_rng(0)
    for task in ("photos", "ids"):
        for name in (first, second):
            (tmp_path / task / name).mkdir(parents=True)
            for n in range(3):
                photo = Image.fromarray(random.integers(0, 256, (72, 96), np.uint8))
                content = discs([1, 2]) if (task, name) == ("ids", second) else photo
                content.save(tmp_path / task / name / f"{n}.{extension}")
    photos, ids = (read(tmp_path / task).table for task in ("photos", "ids"))
    assert (len(photos), photos.columns[3:]) == ((3, ["target"]) if second == "gt" else (6, []))
    assert (len(ids), ids.columns[3:]) == (3, ["mask"])


def test_a_mask_of_another_size_is_said_once(tmp_path):
    manifest = paired_set(tmp_path, [discs([1]).crop((0, 0, 90, 72)), *[discs([1])] * 10])
    assert rows_by_rule(preflight.check(manifest, grid=0)) == {"size-mismatch": [0]}
    report = preflight.check(manifest, grid=0, ignore="size-mismatch")
    assert rows_by_rule(report) == {"odd-size": [0]}


@pytest.mark.parametrize(
    ("folders", "pairs"),
    [
        (["image_2", "instance", "semantic", "semantic_rgb"], {"image_2": "semantic/0.png"}),
        (["Depth", "RGB", "SemSeg"], {"RGB": "SemSeg/0.png"}),
    ],
)
def test_class_ids_go_with_the_photos_among_other_kinds_of_files(tmp_path, folders, pairs):
    for name in folders:
        (tmp_path / name).mkdir()
        discs([1]).save(tmp_path / name / "0.png")
    images, masks = read(tmp_path).path_columns[:2]
    paired = zip(images.paths, masks.paths, strict=True)
    assert {image.partition("/")[0]: mask for image, mask in paired if mask} == pairs


def test_a_value_that_is_nearly_an_id_is_not_printed_as_one():
    names = [value_name(value, False) for value in (2.0, 0.5, 1.99999999995)]
    assert names == ["2", "0.5", "1.99999999995"]


@pytest.mark.parametrize(("rule", "mode"), [("odd-mode", None), ("wrong-mode", "mask=L")])
def test_a_mask_of_another_mode_gets_advice_for_a_mask(tmp_path, rule, mode):
    masks = [discs([1, 2]).convert("RGB"), *[discs([1, 2])] * 10]
    report = preflight.check(paired_set(tmp_path, masks), mode=mode, grid=0)
    assert "same class ids" in messages(report, rule)[0]
    assert "same class ids" in " ".join(repr(report).split())
    assert "convert(" not in repr(report)


def gray_level_set(folder, ids):
    return paired_set(folder, [discs(ids), discs(ids), discs(ids)])


def test_binary_masks_of_0_and_255_get_one_note_that_agrees_with_no_errors(tmp_path):
    report = preflight.check(gray_level_set(tmp_path, [255]), grid=0)
    (note,) = [note for note in report.summary["notes"] if "255" in note]
    assert "mask > 0" in note
    assert "stop" not in note
    assert "No errors" in repr(report)
    assert report.findings.empty


@pytest.mark.parametrize("ids", [[128, 255], [38]])
def test_other_gray_levels_as_the_only_labels_are_in_the_verdict(tmp_path, ids):
    report = preflight.check(gray_level_set(tmp_path, ids), grid=0)
    (said,) = messages(report, "odd-mask-values")
    assert f"Target {ids[-1]} is out of bounds" in said
    assert "Training may still stop" in repr(report)
    assert report.kept == [0, 1, 2]


def test_gray_levels_beside_a_class_get_only_a_note(tmp_path):
    gray_level_set(tmp_path, [128, 255])
    rows = [[n, "cat"] for n in range(3)]
    report = preflight.check(write_csv(tmp_path / "train.csv", ["id", "label"], rows), grid=0)
    assert any("Map them to 0, 1, 2" in note for note in report.summary["notes"])
    assert report.findings.empty


@pytest.mark.parametrize(("ids", "stated"), [([1, 255], None), ([128, 255], "0,128,255")])
def test_an_ignored_id_and_stated_values_are_no_gray_levels(tmp_path, ids, stated):
    report = preflight.check(gray_level_set(tmp_path, ids), mask_values=stated, grid=0)
    assert not any("255" in note for note in report.summary["notes"])
    assert report.findings.empty


@pytest.mark.parametrize("suffix", ["tif", "dcm"])
def test_the_values_of_a_stack_are_counted_on_every_frame(tmp_path, suffix):
    for row, last_id in enumerate([1, 9]):
        stack = np.array([discs([]), discs([1]), discs([last_id])])
        if suffix == "tif":
            tifffile.imwrite(tmp_path / f"{row}.tif", stack, photometric="minisblack")
        else:
            (tmp_path / f"{row}.dcm").write_bytes(dicom(stack))
        save_picture(tmp_path / f"{row}.png", row)
    manifest = write_csv(tmp_path / "train.csv", ["id"], [[0], [1]])
    report = preflight.check(manifest, image="{id}.png", mask=f"{{id}}.{suffix}", mask_values="0-1")
    assert rows_by_rule(report)["mask-values"] == [1]
    assert list(report.summary["mask_values"]["mask"]) == ["0", "1", "9"]
