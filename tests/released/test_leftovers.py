"""The first run after an upgrade meets the output folder that the release left."""

import os
import shutil

from tests.released.datasets import make_plain_set
from tests.released.promises import WRITTEN, assert_same_settings, assert_same_shape, report_in
from tests.support import run


def test_its_output_folder_is_taken_over(tmp_path):
    make_plain_set(tmp_path)
    out = shutil.copytree(WRITTEN / "plain", tmp_path / "preflight-report")
    own = {"notes.txt": b"mine", "cleaned.txt": b"named like an output, but never listed"}
    for name, content in own.items():
        (out / name).write_bytes(content)
    released = report_in(out)
    for name in released["outputs"]:
        (out / name).touch()  # The page and the grid are not stored.
        os.utime(out / name, (0, 0))

    assert run("check", "train.csv", cwd=tmp_path).returncode == 1

    ours = report_in(out)
    assert set(ours["outputs"]) >= set(released["outputs"]) - {"cleaned.tsv"} | {"cleaned.csv"}
    assert not (out / "cleaned.tsv").exists()
    assert set(os.listdir(out)) == {*ours["outputs"], *own}
    assert all((out / name).stat().st_mtime for name in ours["outputs"])
    assert {name: (out / name).read_bytes() for name in own} == own
    # Neither run had an option, so these are the command's defaults.
    assert_same_settings(ours, released)
    assert_same_shape(ours, released)
    assert ours["schema_version"] == released["schema_version"]
