import json
import subprocess
import sys

import pandas as pd
import pytest
from PIL import Image, ImageFile

import preflight
from tests.support import photo_set, read_csv, rows_by_rule, write_csv


def test_the_public_names():
    assert sorted(dir(preflight)) == ["PreflightError", "Report", "__version__", "check"]


def test_a_dataframe_keeps_its_dtypes_and_index_and_nothing_is_written(tmp_path, monkeypatch):
    photo_set(tmp_path, 3)
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(
        {"id": [0, 7, 1, 2], "label": pd.Categorical(list("abab")), "weight": [0.5, 1, None, 2]},
        index=pd.Index(["w", "x", "x", "z"], name="key"),
    )
    before = set(tmp_path.rglob("*"))
    report = preflight.check(frame)
    assert set(tmp_path.rglob("*")) == before
    assert isinstance(report, preflight.Report)
    assert not report.ok
    pd.testing.assert_frame_equal(report.cleaned, frame.iloc[[0, 2, 3]])
    assert report.paths.index.equals(report.cleaned.index)
    assert report.paths["image"].tolist() == [str(tmp_path / f"images/{n}.jpg") for n in range(3)]
    assert rows_by_rule(report) == {"missing-file": [1]}
    assert "missing-file" in repr(report)

    report.write("out")
    assert json.loads((tmp_path / "out/report.json").read_text()) == report.summary
    assert [row["id"] for row in read_csv(tmp_path / "out/cleaned.csv")] == ["0", "1", "2"]
    assert Image.open("out/grid.png").tobytes() == report.grid().tobytes()


@pytest.mark.processes
def test_the_callers_global_state_neither_sways_the_check_nor_changes(tmp_path, monkeypatch):
    manifest = photo_set(tmp_path, 3)
    cut = tmp_path / "images/1.jpg"
    cut.write_bytes(cut.read_bytes()[:-500])
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    report = preflight.check(manifest, loader="pillow")
    assert rows_by_rule(report) == {"truncated": [1]}
    report.write(tmp_path / "out")
    assert "<img" in report._repr_html_()
    assert (ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS) == (True, 10)


def test_a_script_needs_no_main_guard(tmp_path):
    photo_set(tmp_path, 3)
    (tmp_path / "script.py").write_text(
        "import preflight\n"
        "print('started')\n"
        "def load(path):\n"
        "    return None if path.endswith('2.jpg') else path\n"
        "print(len(preflight.check('train.csv', loader=load).cleaned))\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "started\n2\n"


def test_a_loader_that_cannot_travel_is_bad_usage(tmp_path):
    manifest = photo_set(tmp_path, 1)
    with (
        manifest.open("a") as handle,
        pytest.raises(preflight.PreflightError, match="cannot be sent"),
    ):
        preflight.check(manifest, loader=lambda path: handle.write(path))


def test_a_samples_cleaned_rows_come_with_a_warning(tmp_path):
    report = preflight.check(photo_set(tmp_path, 5), sample=2)
    with pytest.warns(UserWarning, match="3 row.* outside the sample"):
        assert len(report.cleaned) == 2


@pytest.mark.parametrize(("other", "is_missing"), [("crack", False), ("1", True)])
def test_a_class_named_none_is_no_missing_value_in_the_cleaned_frame(tmp_path, other, is_missing):
    photo_set(tmp_path, 2)
    rows = [["images/0.jpg", "None"], ["images/1.jpg", other]]
    manifest = write_csv(tmp_path / "train.csv", ["path", "label"], rows)
    labels = preflight.check(manifest, workers=1, grid=0).cleaned["label"]
    assert labels.isna().tolist() == [is_missing, False]
