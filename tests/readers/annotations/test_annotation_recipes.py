"""Run the commands of docs/annotations.md."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.readers.annotations.support import lay_out, voc_files, voc_object, voc_xml
from tests.support import REPOSITORY, read_csv, run

pytestmark = pytest.mark.slow

STREETS = REPOSITORY / "sample_data/streets"
PLANTED = {
    ("empty-box", "images/train/street_02.jpg"),
    ("unknown-class", "images/train/street_04.jpg"),
    ("outside-image", "images/train/street_06.jpg"),
    ("overhang", "images/train/street_07.jpg"),
    ("repeated-object", "images/train/street_08.jpg"),
}


def block(heading, language):
    page = (REPOSITORY / "docs/annotations.md").read_text(encoding="utf-8")
    return re.search(rf"## {heading}.*?```{language}\n(.*?)```", page, re.DOTALL)[1]


def follow(heading, folder):
    shutil.copytree(STREETS, folder / "sample_data/streets")
    assert run(*shlex.split(block(heading, "sh"))[1:], cwd=folder).returncode == 1
    return {(f["rule"], f["path"]) for f in read_csv(folder / "preflight-report/findings.csv")}


def test_coco(tmp_path, monkeypatch):
    assert follow("COCO", tmp_path) == PLANTED
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(block("COCO", "python"), names)
    assert (len(names["coco"].imgs), len(names["coco"].anns)) == (12, 26)


def test_yolo(tmp_path):
    assert follow("YOLO", tmp_path) == PLANTED
    done = run("check", "clean/data.yaml", "--no-write", cwd=tmp_path)
    assert (done.returncode, "12" in done.stdout.splitlines()[0]) == (0, True)


def test_voc(tmp_path):
    lay_out(tmp_path / "VOCdevkit/VOC2007", voc_files([voc_xml(), voc_xml(voc_object("cow"))]))
    assert follow("Pascal VOC", tmp_path) == {("unknown-class", "JPEGImages/1.jpg")}
    assert (tmp_path / "preflight-report/cleaned.txt").read_text() == "0\n"


def test_label_files(tmp_path):
    files = {"images/a.jpg": None, "labels/a.txt": "0 1", "frames.csv": "id\na\nb\n"}
    files |= {"images/b.jpg": None, "labels/b.txt": "0 .5 .5 .2 .2"}
    assert follow("Label files", lay_out(tmp_path, files)) == {("bad-annotation", "images/a.jpg")}


def test_the_script_makes_the_sample_labels(tmp_path):
    script = f"import detection; detection.make_detection(detection.Path({str(tmp_path)!r}))"
    subprocess.run([sys.executable, "-B", "-c", script], cwd=STREETS.parent, check=True)
    assert (tmp_path / "coco.json").read_text() == (STREETS / "coco.json").read_text()
