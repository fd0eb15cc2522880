import numpy as np
import pytest
import tifffile

import preflight
from preflight.outputs.page.html import render_page
from tests.support import messages, save_picture, write_csv

PICTURE_BYTES = 96 * 72 * 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plan")
    for n in range(9):
        save_picture(folder / f"{n}.png", n)
    tifffile.imwrite(folder / "deep.tif", np.arange(40_000, dtype=np.uint16).reshape(200, 200))
    return folder


def check(folder, column, rows, batch_size):
    manifest = write_csv(folder / "train.csv", ["path", column], rows)
    return preflight.check(manifest, batch_size=batch_size, grid=0)


def test_memory_counts_each_kept_file_once_and_batches_count_rows_and_images(folder):
    rows = [["0.png", 0], ["0.png", 1], ["1.png", 0], ["gone.png", 0], ["deep.tif", 0]]
    report = check(folder, "box", rows, 3)
    plan = report.summary["plan"]
    assert plan["decoded_bytes"] == 2 * PICTURE_BYTES + 80_000
    assert plan["float32_bytes"] == 4 * (2 * PICTURE_BYTES + 40_000)
    assert (plan["largest_decoded_bytes"], plan["largest_path"]) == (80_000, "deep.tif")
    by_images = {"images": 3, "full": 1, "last": 0}
    largest = 80_000 + 2 * PICTURE_BYTES
    assert plan["batches"] == {
        "all": {"rows": 4, "full": 1, "last": 1, "batch_bytes": largest, "by_images": by_images}
    }
    assert "96x72x3 and 200x200x1" in messages(report, "ragged-batch")[0]
    assert len(messages(report, "last-batch")) == 1
    assert report.findings.query("rule == 'last-batch'")[["row", "line"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("split", ["train"] * 6 + ["val"] * 3, {"train": (3, 0), "val": (1, 1)}),
        (
            "fold",
            [1, 1, 1, 0, 0, 0, 0, -1, -1],
            {"0/train": (2, 1), "0/val": (2, 0), "1/train": (3, 0), "1/val": (1, 1)},
        ),
        ("phase", ["arterial"] * 4 + ["venous"] * 5, {"all": (4, 1)}),
    ],
)
def test_batches_for_each_split_or_fold(folder, column, values, expected):
    report = check(folder, column, [[f"{n}.png", value] for n, value in enumerate(values)], 2)
    batches = report.summary["plan"]["batches"]
    assert {name: (entry["full"], entry["last"]) for name, entry in batches.items()} == expected
    assert len(messages(report, "last-batch")) == sum(last for _, last in expected.values())
    assert not messages(report, "ragged-batch")


def test_the_pages_table_explains_ragged_files_as_files(folder):
    page = render_page(check(folder, "box", [["0.png", 0], ["deep.tif", 0]], 2)._result)
    (row,) = (line for line in page.splitlines() if 'data-rule="ragged-batch"' in line)
    assert "kept files" in row
    assert "your dataset" in row
