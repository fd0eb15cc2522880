import os

import pandas as pd
import pytest

import preflight
from tests.support import messages, rows_by_rule, save_picture, write_csv


@pytest.mark.skipif(os.sep != "/", reason="Windows opens backslashes")
def test_the_line_of_pandas_mends_the_column(tmp_path):
    for n in range(4):
        save_picture(tmp_path / f"a/{n}.png", n)
    save_picture(tmp_path / "a/4.png ", 4, format="PNG")
    cells = ["a/0.png", "a\\1.png", " a/2.png", "a\\3.png ", "a/4.png ", "a\\absent.png"]
    manifest = write_csv(tmp_path / "train.csv", [" it's"], [[cell] for cell in cells])
    report = preflight.check(manifest, ignore="wrong-extension")
    assert rows_by_rule(report) == {"path-spelling": [1, 2, 3], "missing-file": [5]}
    (line,) = {message.partition(". Run ")[2] for message in messages(report, "path-spelling")}
    names = {"df": pd.read_csv(manifest)}
    exec(line, names)
    assert names["df"].iloc[:4, 0].tolist() == [f"a/{n}.png" for n in range(4)]


def test_a_stray_is_a_warning_and_a_test_folder_needs_no_labels(tmp_path):
    for n, folder in enumerate(["train/cat", "train/dog", "test"]):
        save_picture(tmp_path / folder / "1.png", n)
    (tmp_path / "train/ferret").mkdir()
    found = preflight.check(tmp_path).findings
    assert found[["rule", "path", "severity"]].values.tolist() == [
        ["stray-entry", "train/ferret", "warning"]
    ]
