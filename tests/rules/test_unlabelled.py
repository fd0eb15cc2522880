import numpy as np
import pytest
from PIL import Image

import preflight
from tests.support import messages, rows_by_rule, save_picture


def make_set(root, kind, bare):
    """Make two splits, of which only `train` has labels."""
    for seed in range(12):
        split = "train" if seed < 8 else bare
        name, is_labelled = f"p{seed}", split == "train"
        inner = {"classes": ["cat", "dog"][seed % 2] * is_labelled, "captions": ""}
        image = root / split / inner.get(kind, "images") / f"{name}.jpg"
        image.parent.mkdir(parents=True, exist_ok=True)
        save_picture(image, seed)
        if not is_labelled:
            continue
        if kind == "captions":
            image.with_suffix(".txt").write_text(f"a photo of thing number {seed}")
        elif kind == "objects":
            (root / split / "labels").mkdir(exist_ok=True)
            (root / split / "labels" / f"{name}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        elif kind == "masks":
            (root / split / "masks").mkdir(exist_ok=True)
            with Image.open(image) as picture:
                ids = np.zeros(picture.size[::-1], np.uint8)
            ids[: 5 + seed] = 1
            Image.fromarray(ids).save(root / split / "masks" / f"{name}.png")


@pytest.mark.parametrize("kind", ["classes", "masks", "objects", "captions"])
def test_a_validation_split_without_labels_is_one_finding(tmp_path, kind):
    make_set(tmp_path, kind, "val")
    report = preflight.check(tmp_path, grid=0)
    (message,) = messages(report, "missing-label")
    assert message.startswith(f"The split 'val' (4 rows) has no {kind}")
    assert not rows_by_rule(report)
    assert "Training may still stop" in str(report)


@pytest.mark.parametrize("kind", ["classes", "masks", "captions"])
def test_a_test_split_needs_no_labels(tmp_path, kind):
    make_set(tmp_path, kind, "test")
    assert not messages(preflight.check(tmp_path, grid=0), "missing-label")


def test_its_rows_can_still_be_rejected(tmp_path):
    make_set(tmp_path, "classes", "val")
    report = preflight.check(tmp_path, grid=0, error="missing-label")
    assert {8, 9, 10, 11} <= set(rows_by_rule(report)["missing-label"])
