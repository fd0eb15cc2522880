import pytest

import preflight
from preflight.outputs.page.html import render_page
from tests.support import messages, rows_by_rule, save_picture, write_csv


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Twenty pictures of 96x72 in RGB, but for rows 3, 5 and 7."""
    folder = tmp_path_factory.mktemp("shapes")
    for n in range(20):
        size = {3: (120, 60), 5: (48, 48)}.get(n, (96, 72))
        save_picture(folder / f"{n}.png", n, size, "L" if n == 7 else "RGB")
    rows = [[f"{n}.png", 96, "" if n == 5 else 72] for n in range(20)]
    return write_csv(folder / "train.csv", ["path", "width", "height"], rows)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"odd-size": [3, 5], "odd-mode": [7]}),
        ({"size": (96, 72), "mode": "RGB"}, {"wrong-size": [3, 5], "wrong-mode": [7]}),
        ({"min_size": "48x60", "mode": ["RGB", "L"]}, {"wrong-size": [5]}),
        ({"max_size": "100x100", "ignore": "odd-mode"}, {"wrong-size": [3]}),
    ],
)
def test_stated_and_unstated_expectations(manifest, options, expected):
    assert rows_by_rule(preflight.check(manifest, grid=0, **options)) == expected | {
        "declared-size": [3]
    }


def test_severities_decide_what_is_kept(manifest):
    report = preflight.check(manifest, size="96x72", warn="wrong-size", error="odd-mode", grid=0)
    assert report.rejected["path"].tolist() == ["7.png"]
    assert messages(report, "wrong-size")[0].startswith("Is 120x60, not 96x72.")


@pytest.mark.parametrize(("rule", "mode"), [("odd-mode", None), ("wrong-mode", "RGB")])
def test_a_set_without_masks_gets_no_advice_about_masks(manifest, rule, mode):
    report = preflight.check(manifest, mode=mode, grid=0)
    assert rows_by_rule(report)[rule] == [7]
    assert "mask" not in repr(report).replace(str(manifest.parent), "")
    advice = render_page(report._result).split("What to do:")[1:]
    assert any("convert(" in text.partition("</p>")[0] for text in advice)
    assert not any("mask" in text.partition("</p>")[0] for text in advice)


def test_nothing_is_odd_without_a_large_majority(tmp_path):
    for n in range(9):
        save_picture(tmp_path / f"{n}.png", n, (96, 72) if n else (64, 64))
    assert preflight.check(tmp_path, grid=0).findings.empty


def test_the_size_of_a_box_is_no_declared_size(tmp_path):
    save_picture(tmp_path / "a.png", 0)
    header = ["path", "x", "y", "width", "height"]
    report = preflight.check(write_csv(tmp_path / "boxes.csv", header, [["a.png", 1, 1, 9, 9]]))
    assert report.findings.empty
    assert report.summary["objects"]["total"] == 1
