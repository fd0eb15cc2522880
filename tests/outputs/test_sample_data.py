import subprocess
import sys

import preflight
from tests.support import REPOSITORY, run

FOLDER = REPOSITORY / "sample_data"
PLANTED = {
    ("error", "missing-file", "images/boat_2.jpg", 4),
    ("error", "empty-file", "images/car_3.jpg", 9),
    ("error", "not-an-image", "images/house_4.jpg", 14),
    ("error", "truncated", "images/tree_2.jpg", 7),
    ("error", "garbled", "images/house_1.jpg", 2),
    ("error", "corrupt", "slides/tissue_2.tiff", 33),
    ("warning", "size-mismatch", "masks/car_1.png", 1),
    ("warning", "odd-mode", "images/tree_4.jpg", 15),
    ("warning", "wrong-extension", "images/car_5.jpg", 17),
    ("warning", "blurry", "images/boat_5.jpg", 16),
    ("warning", "dark", "images/house_6.jpg", 22),
    ("warning", "duplicate", "images/tree_1.jpg", 3),
    ("warning", "duplicate", "images/tree_6.jpg", 23),
    ("warning", "near-duplicate", "images/boat_1.jpg", 0),
    ("warning", "near-duplicate", "images/boat_7.jpg", 24),
    ("warning", "split-leak", "images/boat_1.jpg", 0),
    ("warning", "split-leak", "images/boat_7.jpg", 24),
}


def found(report):
    return set(
        report.findings[["severity", "rule", "path", "row"]].itertuples(index=False, name=None)
    )


def test_the_command_needs_no_flags(tmp_path):
    done = run("check", FOLDER / "train.csv", cwd=tmp_path)
    assert done.returncode == 1
    assert "6 of 35 rows have errors; 29 are kept." in done.stdout.splitlines()[0]


def test_exactly_the_planted_faults_are_found():
    assert found(preflight.check(FOLDER / "train.csv")) == PLANTED


def test_the_script_makes_the_same_set(tmp_path):
    subprocess.run([sys.executable, "-B", FOLDER / "make.py", tmp_path], check=True)
    assert (tmp_path / "train.csv").read_text() == (FOLDER / "train.csv").read_text()
    assert found(preflight.check(tmp_path / "train.csv")) == PLANTED


def test_it_is_small():
    assert sum(path.stat().st_size for path in FOLDER.rglob("*")) < 3_000_000
