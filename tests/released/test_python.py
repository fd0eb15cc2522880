"""The four public names, as programs written against the release use them."""

import inspect
import os

import pandas as pd
import pytest
from PIL import Image

import preflight
from tests.released.datasets import TOKEN, make_plain_set
from tests.released.promises import (
    TABLES,
    WRITTEN,
    assert_every_option_took_effect,
    assert_same_shape,
    assert_starts_with_released_columns,
    report_in,
)

DEFAULTS = {
    **dict.fromkeys(("root", "image", "mask", "target", "size", "min_size", "max_size", "mode")),
    **dict.fromkeys(("mask_values", "loader", "label", "split", "group", "against")),
    **dict.fromkeys(("against_image", "batch_size", "error", "warn", "ignore", "sample")),
    **dict.fromkeys(("workers", "memory_limit", "scheduler", "storage_options", "encoding")),
    "scale": 1,
    "grid": 64,
    "seed": 0,
    "timeout": 60,
    "cache": True,
    "git": False,
    "progress": True,
}
NUMBERS = {
    "findings": dict.fromkeys(("row", "line", "cluster"), "Int64"),
    "files": dict.fromkeys(("width", "height", "channels", "frames", "levels", "bytes"), "Int64")
    | {"mpp": "float64"},
}


def test_the_public_names():
    assert set(preflight.__all__) >= {"check", "Report", "PreflightError", "__version__"}
    assert isinstance(preflight.__version__, str)
    assert issubclass(preflight.PreflightError, Exception)


def test_keywords_keep_their_defaults_and_new_ones_are_optional():
    manifest, *options = inspect.signature(preflight.check).parameters.values()
    assert (manifest.name, manifest.kind) == ("manifest", manifest.POSITIONAL_OR_KEYWORD)
    assert {option.kind for option in options} == {inspect.Parameter.KEYWORD_ONLY}
    defaults = {option.name: option.default for option in options}
    assert {name: defaults[name] for name in DEFAULTS} == DEFAULTS
    assert inspect.Parameter.empty not in defaults.values()


def test_every_keyword_takes_effect(paired, servers):
    keywords = {
        "root": paired / "files",
        "image": "images/{id}.png",
        "mask": ["masks/{id}.png"],
        "target": "large/{id}.png",
        "scale": 2,
        "size": (48, 36),
        "min_size": "mask=40x30",
        "max_size": {"target": (100, 80)},
        "mode": {"image": "RGB", "mask": ["L", "P"]},
        "mask_values": [range(3), 255],
        "loader": ["pillow", "mask=opencv"],
        "label": "kind",
        "split": "part",
        "group": "patient",
        "against": f"{servers['server']}/held.csv",
        "against_image": "images/{name}.png",
        "batch_size": 2,
        "error": "repeated-row",
        "warn": ["mask=missing-file"],
        "ignore": ["unlisted-file", "blurry"],
        "grid": 2,
        "seed": "7",
        "sample": 100,
        "workers": 1,
        "timeout": 45,
        "memory_limit": 10**9,
        "cache": paired / "cache",
        "scheduler": servers["scheduler"],
        "storage_options": {"headers": {"X-Token": TOKEN}},
        "git": True,
        "encoding": "koi8-r",
        "progress": False,
    }
    assert keywords.keys() == DEFAULTS.keys()
    report = preflight.check(manifest=paired / "train.csv", **keywords)
    report.write(out=paired / "out")
    assert_every_option_took_effect(paired / "out/sample", servers, but=("sample", "fail_on"))
    assert report.summary["settings"]["sample"] == 100
    assert any((paired / "cache").iterdir())
    assert list(report.paths)[:3] == ["image", "mask", "target"]
    assert report.paths["mask"].tolist().count(None) == 1


def test_what_a_report_holds(tmp_path, monkeypatch):
    make_plain_set(tmp_path)
    monkeypatch.chdir(tmp_path)
    report = preflight.check("train.csv")
    assert sorted(os.listdir()) == ["images", "train.csv"]
    assert isinstance(report, preflight.Report)
    assert report.ok is False
    assert isinstance(report.grid(), Image.Image)
    assert "missing-file" in repr(report)
    assert "missing-file" in report._repr_html_()

    kept = pd.read_csv("train.csv").drop([4, 5]).reset_index(drop=True)
    pd.testing.assert_frame_equal(report.cleaned, kept)
    assert list(map(os.path.realpath, report.paths["image"])) == [
        os.path.realpath(path) for path in report.cleaned["path"]
    ]
    for table in TABLES:
        frame = getattr(report, table)
        assert_starts_with_released_columns(frame.columns, table, "plain")
        for column, dtype in NUMBERS.get(table, {}).items():
            assert frame[column].dtype == dtype, column

    report.write("out")
    written = report_in(tmp_path / "out")
    assert report.summary == written
    assert_same_shape(report.summary, written)  # Plain dicts and lists, at every depth.
    released = report_in(WRITTEN / "plain")
    del released["settings"]["fail_on"]  # Only the command has it.
    assert_same_shape(written, released)


def test_a_dataframe_and_a_function_may_be_passed(tmp_path):
    frame = pd.read_csv(make_plain_set(tmp_path), dtype={"label": "category"})[:3]
    frame.index = ["a", "b", "c"]
    report = preflight.check(frame, root=tmp_path, loader=lambda path: [path], cache=False)
    assert report.ok is True
    pd.testing.assert_frame_equal(report.cleaned, frame)
    assert report.paths.index.equals(frame.index)


def test_bad_usage_raises_the_public_error():
    with pytest.raises(preflight.PreflightError, match="size"):
        preflight.check("train.csv", size="large")
