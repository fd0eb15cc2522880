import numpy as np
import pytest
from PIL import Image

import preflight
from tests.support import SHARED, messages, needs_shared, rows_by_rule, save_picture, write_csv


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    ids = np.zeros((72, 96), np.uint8)
    ids[:18] = 1
    stray = ids.copy()
    stray[70, 90] = 7
    palette = Image.fromarray(ids)
    palette.putpalette([0, 0, 0, 200, 100, 0])
    masks = [
        ids,
        stray,
        ids[:36],
        np.dstack([ids, 0 * ids, 0 * ids]),
        np.dstack([ids, ids[::-1], ids]),
    ]
    (folder / "masks").mkdir()
    for n, mask in enumerate([*map(Image.fromarray, masks), palette]):
        mask.save(folder / f"masks/{n}.png")
    for n in range(7):
        save_picture(folder / f"images/{n}.png", n)
    write_csv(folder / "ids.csv", ["id"], [[n] for n in range(7)])
    return folder


def check(folder, **options):
    return preflight.check(
        folder / "ids.csv", mask="masks/{id}.png", ignore="loader-risk", **options
    )


def test_every_pixel_of_a_mask_counts(folder):
    report = check(folder, mask_values="0-1", mode="mask=L,P")
    assert rows_by_rule(report) == {
        "mask-values": [1, 4],
        "size-mismatch": [2],
        "wrong-mode": [3, 4],
        "missing-file": [6],
    }
    stray, colours = messages(report, "mask-values")
    assert "Holds 7, outside --mask-values, in 1 pixel" in stray
    assert "colour-coded" in colours
    assert set(report.findings["role"]) == {"mask"}
    shares = report.summary["mask_values"]["mask"]
    assert shares["7"] == 1 / (5.5 * 96 * 72)
    assert sum(shares.values()) == pytest.approx(1)


def test_a_severity_for_one_role_makes_masks_optional(folder):
    report = check(folder, warn="mask=missing-file")
    assert report.cleaned["id"].tolist() == list("013456")
    assert report.paths.iloc[-1].tolist() == [str(folder / "images/6.png"), None]
    assert check(folder, warn="image=missing-file").summary["rows"]["kept"] == 5


def test_inferred_masks_that_are_the_only_labels_are_judged_as_named_ones(folder):
    rows = [[f"images/{n}.png", f"masks/{n}.png" if n != 3 else ""] for n in range(4)]
    report = preflight.check(write_csv(folder / "both.csv", ["image", "mask"], rows))
    assert rows_by_rule(report) == {"size-mismatch": [2], "empty-path": [3]}
    assert report.kept == [0, 1]
    rows = [[*row, "train" if row[1] else "test"] for row in rows]
    report = preflight.check(write_csv(folder / "both.csv", ["image", "mask", "split"], rows))
    assert report.kept == [0, 1, 3]  # A split without masks needs none.


def test_a_mask_with_a_few_channels_last_must_fit_its_image(tmp_path):
    for n, shape in enumerate([(72, 96, 6), (40, 40, 6), (96, 72, 6), (6, 72, 96), (72, 96, 12)]):
        save_picture(tmp_path / f"{n}.png", n)
        np.save(tmp_path / f"{n}.npy", np.random.default_rng(n).integers(0, 2, shape, "u1"))
    manifest = write_csv(tmp_path / "train.csv", ["id"], [[n] for n in range(5)])
    report = preflight.check(manifest, image="{id}.png", mask="{id}.npy", grid=0)
    assert rows_by_rule(report)["size-mismatch"] == [1, 2]
    said = messages(report, "size-mismatch")[0]
    assert said.startswith("Is 40x40 with 6 channels, but the image is 96x72.")


def test_a_loader_runs_on_its_role_alone(folder):
    report = check(folder, loader={"mask": lambda path: None if "/0." in path else 1})
    failed = report.findings.query("rule == 'loader-failed'")
    assert failed["path"].tolist() == ["masks/0.png"]


def test_an_expectation_for_an_absent_role_is_bad_usage(folder):
    with pytest.raises(preflight.PreflightError, match=r"scale= is about the target.*target="):
        preflight.check(folder / "ids.csv", image="images/{id}.png", scale=2)


@needs_shared
def test_the_membranes_are_all_kept():
    report = preflight.check(SHARED / "data/membrane/train.csv", mask="label/{id}.png")
    assert report.summary["rows"]["kept"] == 12
