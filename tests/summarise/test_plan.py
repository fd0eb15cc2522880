from dataclasses import replace

import pytest

import preflight
from preflight.outputs import sentences
from tests.support import save_picture


def check(folder, names):
    save_picture(folder / "photo.png", 0)
    (folder / "motion.flo").write_bytes(b"PIEH" + bytes(range(200)))
    rows = "".join(f"{name},crème\n" for name in names)
    (folder / "train.csv").write_bytes(f"path,label\n{rows}".encode("cp1252"))
    return preflight.check(
        folder / "train.csv", image="{path}", loader=lambda path: 1, batch_size=2, workers=1
    )


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return check(folder, ["photo.png", "motion.flo"])


def test_an_unknown_size_is_not_called_zero(tmp_path):
    summary = check(tmp_path, ["motion.flo"])._repr_html_()
    assert "size of the kept files is unknown" in summary
    assert " 0 bytes" not in summary


def test_notes_name_the_encoding_and_what_the_plan_leaves_out(mixed):
    encoding, plan = mixed.summary["notes"]
    assert "read as cp1252" in encoding
    assert "leaves out 1 file of unknown size" in plan
    assert "encoding=" in repr(mixed)


def test_the_memory_line_appears_only_where_memory_is_tight(mixed):
    result = mixed._result
    plan = result.summary.plan._replace(available_bytes=result.summary.plan.float32_bytes)
    tight = preflight.Report(replace(result, summary=replace(result.summary, plan=plan)), [], None)
    assert ("\nmemory " in repr(mixed), "\nmemory " in repr(tight)) == (False, True)


def test_a_file_beyond_the_memory_is_named(mixed):
    summary = mixed._result.summary
    plan = summary.plan._replace(available_bytes=summary.plan.largest_decoded_bytes - 1)
    sentence = sentences.memory_plan(replace(summary, plan=plan))
    assert "too little for photo.png alone" in sentence
    assert "batch by batch" not in sentence


@pytest.mark.parametrize(("batch_size", "pixels"), [(2, 1600 + 900), (64, 1600 + 900 + 400)])
def test_a_batch_takes_at_most_its_largest_rows(tmp_path, batch_size, pixels):
    for side in (30, 40, 20):
        save_picture(tmp_path / f"{side}.png", side, (side, side))
    report = preflight.check(tmp_path, batch_size=batch_size, workers=1, grid=0)
    assert report.summary["plan"]["batches"]["all"]["batch_bytes"] == 3 * pixels
    assert "A batch takes at most" in " ".join(repr(report).split())
