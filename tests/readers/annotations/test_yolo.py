import os
import shutil
from pathlib import Path

import pytest
import yaml

import preflight
from preflight.workers.pool import Pool
from tests.readers.annotations.support import (
    BOX_LINE,
    YAML,
    column,
    faults_of,
    lay_out,
    objects_of,
    rules_of,
    yolo_files,
)
from tests.readers.support import read, refusal
from tests.support import messages, needs_links, rows_by_rule, run, write_csv

POLYGON = "0 0.1 0.1 0.5 0.1 0.5 0.5\n"
POSE = "0 0.5 0.5 0.2 0.2 0.5 0.5 2 0 0 0\n"


def test_a_bad_line_costs_only_its_image_or_itself(tmp_path):
    good = "\ufeff1.0\t0.5 0.5 0.2 0.2\r\n\r\n"
    bad = ["0 .5 .5 .2 .2 .9", "0,5 0,5 0,2 0,2", "0 nan .5 .2 .2", "2 .5 .5 .2 .2", "0 9 9 5 5"]
    train = [*(f"{good}{line}\n{BOX_LINE}" for line in bad), b"\xff\xfe0\0", good, "", None]
    folder = lay_out(tmp_path / "set", {**yolo_files(train), "labels/val/lost.txt": BOX_LINE})
    report = preflight.check(folder / "data.yaml", workers=1)
    assert rows_by_rule(report) == {
        "bad-annotation": [0, 1, 2, 5],
        "unknown-class": [3],
        "outside-image": [4],
        "missing-annotation": [8],
    }
    assert "Line 3 of labels/train/0.txt has 6 values" in messages(report, "bad-annotation")[0]
    assert report.summary["rules"]["orphan-annotation"]["examples"] == ["labels/val/lost.txt"]
    report.write(tmp_path / "out")
    again = read(tmp_path / "out/cleaned.yaml")
    assert (Path(again.root), column(again, "path")) == (folder, list(report.cleaned["path"]))
    assert yaml.safe_load((tmp_path / "out/cleaned.yaml").read_text())["names"][1] == "dog"

    report = preflight.check(folder, drop="object", workers=1)
    report.export(tmp_path / "export")
    report.write(tmp_path / "out")
    assert (tmp_path / "export/labels/train/0.txt").read_bytes() == (good + BOX_LINE).encode()
    assert (tmp_path / "export/labels/train/6.txt").read_bytes() == good.encode()
    assert (
        len(read(tmp_path / "export").table),
        len(read(tmp_path / "out/cleaned.yaml").table),
    ) == (9, 4)


def test_the_command_drops_objects_only_into_an_export(tmp_path):
    done = run("check", lay_out(tmp_path, yolo_files()), "--drop", "object", cwd=tmp_path)
    assert (done.returncode, "--export" in done.stderr) == (2, True)


def test_label_files_are_cached_until_they_change(tmp_path, monkeypatch):
    scans, scan_labels = [], Pool.scan_labels
    monkeypatch.setattr(Pool, "scan_labels", lambda *a: scans.append(scan_labels(*a)) or scans[-1])
    folder = lay_out(tmp_path, yolo_files())
    assert preflight.check(folder, workers=1).ok
    (folder / "labels/val/0.txt").write_text(BOX_LINE.replace("0 ", "7 ", 1))
    assert rows_by_rule(preflight.check(folder, workers=1))["unknown-class"] == [2]
    assert [facts.cached for facts in scans] == [0, 2]


def test_label_files_beside_a_table(tmp_path):
    folder = lay_out(tmp_path, yolo_files([BOX_LINE, "-1 .5 .5 .2 .2", None], (), yaml=""))
    manifest = write_csv(folder / "a.csv", ["n"], [[0], [1], [2]])
    options = {"image": "images/train/{n}.jpg", "workers": 1}
    report = preflight.check(manifest, annotations="labels/train/{n}.txt", **options)
    assert rows_by_rule(report) == {"unknown-class": [1], "missing-annotation": [2]}
    report.export(tmp_path / "export")
    assert os.listdir(tmp_path / "export/labels/train") == ["0.txt"]
    assert "None of the label" in refusal(
        preflight.check, manifest, annotations="{n}.txt", **options
    )


def test_a_zipped_roboflow_export(tmp_path):
    files = {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 1\n"}
    for split, label in (("train", BOX_LINE), ("valid", "0 .5 .5 0 .2")):
        files |= {f"{split}/images/a.jpg": None, f"{split}/labels/a.txt": label}
    archive = shutil.make_archive(tmp_path / "set", "zip", lay_out(tmp_path / "files", files))
    report = preflight.check(archive, workers=1)
    assert list(report.findings.query("rule == 'empty-box'")["path"]) == [
        "set.zip::valid/images/a.jpg"
    ]
    assert "annotation-risk" not in report.summary["rules"]
    assert column(read(f"{archive}::data.yaml"), "path")[0] == "train/images/a.jpg"


def test_a_folder_without_yaml_prints_its_flags(tmp_path):
    files = yolo_files([BOX_LINE, "2 .5 .5 .2 .2"], yaml="") | {"labels/classes.txt": "a\nb\n"}
    report = preflight.check(lay_out(tmp_path / "set", files), workers=1)
    flag, template = report.summary["flags"]
    assert (flag, template) == ("--annotations", "labels/{split}/{path.stem}.txt")
    again = preflight.check(tmp_path / "set", annotations=template, workers=1)
    assert rows_by_rule(again) == rows_by_rule(report) == {"unknown-class": [1]}


RISK, ERROR = [("annotation-risk", -1)], [("bad-annotation", -1)]


@pytest.mark.parametrize(
    ("text", "rules", "says"),
    [
        ("train: [images/train]\nvalidation: images/val\ntest:\nnames: {0: no, 1: 2}", [], ""),
        ("train: a.txt\nval: images/val\nnc: 2", [], ""),
        ("train: b.txt\nval: images/val\nnc: 2", RISK, "with ./"),
        (f"path: /content/gone\n{YAML}", RISK, "/content/gone"),
        ("train: /kaggle/x/images/train\nval: images/val\nnc: 2", RISK, "read as images/train"),
        ("train: [../images/train]\nval: images/val\nnc: 2", RISK, "finds nothing"),
        (f"{YAML}test: images/test", RISK, "does not exist"),
        ("train: images\nval: images/vall\nnc: 2", ERROR, "Did you mean 'images/val'"),
        ("train: images\nnc: 2", ERROR, "has no val"),
        (f"{YAML}nc: 3", ERROR, "nc is 3"),
        ("train: images/train\nval: images/val\nnames: {1: cat}", ERROR, "from 0"),
    ],
)
def test_what_a_yaml_may_say(tmp_path, text, rules, says):
    lines = ["images/train/0.jpg", "images/train/1.jpg"]
    lists = {"a.txt": "\r\n".join(f"./{line}" for line in lines), "b.txt": "\n".join(lines)}
    manifest = lay_out(tmp_path, yolo_files(yaml=text) | lists) / "data.yaml"
    assert column(read(manifest), "path") == [*lines, "images/val/0.jpg"]
    assert rules_of(manifest) == rules
    assert all(says in message for *_, message in faults_of(manifest))


def test_nothing_in_a_yaml_is_run_or_expanded(tmp_path):
    mark = tmp_path / "ran"
    laughs = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    text = (
        f"{YAML}download: open('{mark}', 'w')\nx: !!python/object/apply:os.mkdir ['{mark}']\n"
        f"a0: &a0 [1]\n{laughs}flip_idx: *a40\n"
    )
    assert faults_of(lay_out(tmp_path, yolo_files(yaml=text)) / "data.yaml") == []
    assert not mark.exists()
    (tmp_path / "data.yaml").write_text("train: a\nval: [b\nnames: c\n")
    assert "Line 3 of" in refusal(read, tmp_path / "data.yaml")


@pytest.mark.parametrize(
    ("train", "more", "rules"),
    [
        ([POLYGON, POLYGON], "", []),
        ([POLYGON, POLYGON + BOX_LINE], "", [("bad-annotation", 1)]),
        ([POLYGON, POLYGON, BOX_LINE], "", [("annotation-risk", 2)]),
        ([POSE, POSE.replace(" 2 ", " 1 ")], None, []),
        ([POSE, BOX_LINE], "kpt_shape: [2, 3]", [("bad-annotation", 1)]),
        ([POSE, POSE.replace("0 0 0", "1.2 0 1")], "kpt_shape: [2, 3]", [("outside-image", 1)]),
    ],
)
def test_polygons_and_keypoints(tmp_path, train, more, rules):
    text = "" if more is None else YAML + more
    folder = lay_out(tmp_path, yolo_files(train, [""], yaml=text))
    assert rules_of(folder) == rules
    assert len(objects_of(read(folder)).polygons.owners) == "".join(train).count(POLYGON)


@needs_links
def test_labels_are_sought_where_a_linked_split_really_lies(tmp_path):
    lay_out(tmp_path, {"data.yaml": "train: t\nval: t\nnc: 2", **yolo_files(yaml="")})
    (tmp_path / "t").symlink_to("images/train")
    assert faults_of(tmp_path / "data.yaml") == []


def test_a_path_that_leads_to_another_folder(tmp_path):
    original = lay_out(tmp_path / "original", yolo_files(yaml=f"path: .\n{YAML}"))
    assert faults_of(original / "data.yaml") == []
    copy = lay_out(tmp_path / "copy", yolo_files(yaml=f"path: {original}\n{YAML}"))
    assert (Path(read(copy / "data.yaml").root), faults_of(copy / "data.yaml")) == (original, [])
    assert (column(read(copy), "path")[0], rules_of(copy)) == ("images/train/0.jpg", RISK)


def test_path_and_a_split_may_both_be_absolute(tmp_path):
    """On Windows both then start with a drive letter."""
    text = f"path: {tmp_path}\n" + YAML.replace("images/train", str(tmp_path / "images/train"))
    manifest = lay_out(tmp_path, yolo_files(yaml=text)) / "data.yaml"
    assert (column(read(manifest), "path")[0], faults_of(manifest)) == ("images/train/0.jpg", [])


def test_an_ending_that_ultralytics_passes_over(tmp_path):
    files = yolo_files() | {"images/val/1.gif": None, "labels/val/1.txt": BOX_LINE}
    assert rows_by_rule(preflight.check(lay_out(tmp_path, files))) == {"annotation-risk": [3]}


def test_a_semantic_set_needs_no_label_files_and_keeps_its_settings(tmp_path):
    more = "masks_dir: annotations\nlabel_mapping: {-1: ignore_label, 7: 0}\ndepth_scale: 25.6\n"
    files = yolo_files([None], [None], YAML.replace("images/val", "val.txt") + more)
    files["val.txt"] = "./images/val/0.jpg"
    report = preflight.check(lay_out(tmp_path / "set", files) / "data.yaml", workers=1)
    assert rows_by_rule(report) == {}
    report.write(tmp_path / "out")
    cleaned = yaml.safe_load((tmp_path / "out/cleaned.yaml").read_text())
    assert cleaned.items() >= yaml.safe_load(more).items()
    assert (tmp_path / "out/cleaned.train.txt").read_text().endswith("train/0.jpg\n")


def test_a_listed_image_that_is_missing_needs_no_labels(tmp_path):
    files = yolo_files(yaml=YAML.replace("images/val", "val.txt"))
    lay_out(tmp_path, files | {"val.txt": "./images/val/0.jpg\n./images/val/9.jpg"})
    report = preflight.check(tmp_path, workers=1)
    assert rows_by_rule(report) == {"missing-file": [3]}
    assert report.summary["flags"] == ["--annotations", "labels/{split}/{path.stem}.txt"]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (YAML.replace("train:", "Train:"), "Rename that split's key"),
        (YAML + "kpt_shape: [2, 3]\nflip_idx: [0, 2, 1]", "3 entries for 2 keypoints"),
    ],
)
def test_keys_on_which_ultralytics_stops(tmp_path, text, says):
    lay_out(tmp_path, yolo_files([""], [""], text))
    ((rule, _, message),) = faults_of(tmp_path)
    assert (rule, says in message, len(read(tmp_path).table)) == ("bad-annotation", True, 2)


def test_the_yaml_of_a_public_set_comes_second(tmp_path):
    text = "train: images\nval: images\nnames: [cat]\n"
    files = {"images/1.jpg": None, "labels/1.txt": BOX_LINE, "mine.yaml": text}
    dataset = read(lay_out(tmp_path, files | {"Public.yaml": text + "download: get.sh\n"}))
    assert dataset.labels_from == "mine.yaml"
