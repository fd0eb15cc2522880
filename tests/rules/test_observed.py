import numpy as np
import pytest
from PIL import Image

import preflight
from preflight.model.facts import Facts
from preflight.model.observations import REMARKS, Observation
from preflight.rules.engine import judge
from preflight.rules.loader_risks import loader_risk
from tests.decode.support import dicom, encode, look
from tests.measuring import facts_of
from tests.rules.support import evidence
from tests.support import photo_set, picture, rows_by_rule, save_picture, write_csv


def test_blank_cells_and_ragged_rows(tmp_path):
    photo_set(tmp_path, 3)
    text = "path,n\nimages/0.jpg,1\n,2\n,\nimages/1.jpg,3,extra\nimages/2.jpg,4,\n"
    (tmp_path / "train.csv").write_text(text)
    report = preflight.check(tmp_path / "train.csv")
    assert rows_by_rule(report) == {"empty-path": [1], "ragged-row": [2]}
    assert report.findings["line"].tolist() == [3, 5]
    assert report.summary["rows"]["empty_lines"] == 1


def test_frames_are_odd_only_among_single_images(tmp_path):
    for n in range(3):
        picture(n).save(tmp_path / f"stack{n}.tif", save_all=True, append_images=[picture(9)])
        save_picture(tmp_path / f"single{n}.tif", 3 + n)
    for names, expected in (
        (["single0", "stack0", "single1"], {"multi-frame": [1]}),
        (["stack0", "stack1", "stack2"], {}),
    ):
        manifest = write_csv(tmp_path / "train.csv", ["id"], [[name] for name in names])
        assert rows_by_rule(preflight.check(manifest, image="{id}.tif", grid=0)) == expected


def test_the_verdict_says_what_to_do_about_a_loader_risk(tmp_path):
    for n in range(3):
        save_picture(tmp_path / f"{n}.png", n, mode="L")
    deep = np.asarray(picture(5).convert("L")).astype(np.uint16) * 257
    Image.fromarray(deep).save(tmp_path / "deep.png")
    (notice,) = preflight.check(tmp_path, grid=0).summary["notices"]
    assert "--error loader-risk" in notice
    manifest = write_csv(tmp_path / "train.csv", ["path"], [["deep.png"]])
    (notice,) = preflight.check(manifest, grid=0).summary["notices"]
    assert "Load them as their findings say" in notice


def risks(pictures, **options):
    facts = facts_of(pictures)
    facts.records["channels"] = [picture.channels for picture in pictures]
    [hits] = loader_risk.judge(evidence(facts, options))
    return dict(zip(hits.rows.tolist(), map(str, hits.message), strict=True))


def test_the_rarer_kind_of_gray_dicom_is_a_risk():
    frames = np.asarray(picture(0).convert("L"))[None]
    one, two = (
        look(dicom(frames, PhotometricInterpretation=f"MONOCHROME{n}"), "a.dcm") for n in "12"
    )
    assert risks([two, one, two])[1].startswith("It is MONOCHROME1 among MONOCHROME2 files")
    assert list(risks([two, one, one])) == [0]
    assert list(risks([two, one], loader="pydicom")) == [1]
    assert risks([one, one]) == risks([two]) == risks([two, one], loader="train:load") == {}


@pytest.mark.parametrize("side", [48, 1500])
def test_colour_under_transparent_pixels_is_a_risk(side):
    shape = Image.new("L", (side, side))
    shape.paste(255, (side // 4, side // 4, side // 2, side // 2))
    photo, cutouts = picture(0, shape.size), []
    for ground in (photo, "magenta", "black", "white"):
        cutout = Image.new("RGB", shape.size)
        cutout.paste(ground, (0, 0, side, side))
        cutout.paste(photo.crop((0, 0, side // 3, side // 3)), (side // 5, side // 5))
        cutout.putalpha(shape)
        cutouts.append(look(encode(cutout, "PNG", compress_level=1), "a.png"))
    found = risks(cutouts)
    assert list(found) == [0, 1]
    assert "under transparent pixels" in found[0]


def test_mostly_garbled_files_point_at_the_camera_and_can_be_kept(tmp_path):
    manifest = photo_set(tmp_path, 3)
    for path in (tmp_path / "images").iterdir():
        path.write_bytes(path.read_bytes()[:-2] + bytes(range(1, 40)) + b"\xff\xd9")
    report = preflight.check(manifest, grid=0)
    assert rows_by_rule(report) == {"garbled": [0, 1, 2]}
    assert "--warn garbled" in report.summary["notices"][0]
    lenient = preflight.check(manifest, warn="garbled", size="10x10", grid=0)
    assert rows_by_rule(lenient) == {"garbled": [0, 1, 2], "wrong-size": [0, 1, 2]}


@pytest.mark.parametrize("observation", [None, *Observation])
def test_an_item_that_did_not_decode_whole_always_has_a_finding(observation):
    facts = Facts.blank(1)
    facts.observed = {observation: {0: "Seen."}} if observation else {}
    verdict = judge(evidence(facts))
    findings = verdict.findings
    raised = {findings.rules[rule].name for rule in findings.table["rule"]}
    is_for_whole_volumes = observation in (Observation.SIMPLEITK_RISK, Observation.PLACEMENT_RISK)
    if observation and not is_for_whole_volumes:
        assert observation.partition("/")[0] in raised
    assert ("internal-error" in raised) == (observation in (None, "internal-error", *REMARKS))
    assert verdict.evidence.kept[0] == (observation in ("loader-only", "loader-failed/skipped"))
