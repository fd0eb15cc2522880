import shutil

import pytest

import preflight
from preflight.errors import PreflightError
from preflight.model.facts import Facts
from preflight.model.review import Decision
from preflight.outputs.escaping import spreadsheet_text
from preflight.readers.decisions import match_decisions, read_decisions
from preflight.storage.storage import Storage
from tests.support import REPOSITORY, photo_set, rows_by_rule, run, save_picture, write_csv

BOTH = [Decision("a b.jpg", "keep"), Decision("é/2.jpg", "drop")]


def read(tmp_path, content):
    (tmp_path / "r.csv").write_bytes(content)
    return read_decisions(str(tmp_path / "r.csv"), Storage())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("path,decision,rule,digest\r\na b.jpg,keep,,\r\né/2.jpg,drop,,\r\n", "utf-8-sig"),
        ("path;decision\na b.jpg;Keep\n\né/2.jpg;DROP\nc.jpg;\n", "cp1252"),
        ("Decision\tPath\nkeep\ta b.jpg\ndrop\té/2.jpg\n", "utf-16"),
        ("path, decision, rule\na b.jpg, keep\né/2.jpg, drop", "utf-8"),
        ("a b.jpg,keep\né/2.jpg,drop\n", "utf-8"),
    ],
)
def test_a_file_is_read_as_people_save_or_type_it(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == BOTH


@pytest.mark.parametrize("content", [b"", b"path,decision,rule,digest\r\n", b"path,decision"])
def test_no_decisions_is_no_error(tmp_path, content):
    assert read(tmp_path, content) == []


def test_a_single_line_about_an_index_is_no_header(tmp_path):
    assert read(tmp_path, b"[12],drop\n") == [Decision("[12]", "drop")]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            b"path,decision\na.jpg,keep\nb.jpg,maybe\n",
            "Line 3 .* 'maybe'. Write keep, keep-one or drop",
        ),
        (b"path,label\na.jpg,cat\n", "path,decision,rule,digest"),
        (b"a.jpg\nb.jpg\n", "path,decision,rule,digest"),
    ],
)
def test_another_file_is_refused(tmp_path, content, said):
    with pytest.raises(PreflightError, match=said):
        read(tmp_path, content)


def dropped(typed, paths):
    decisions = [Decision(path, "drop") for path in typed]
    return match_decisions(decisions, "/data", paths, Facts.blank(len(paths)), ()).dropped


def test_a_path_is_found_as_the_tables_print_it():
    paths = ["=1+1.jpg", "-a.jpg", "bell\a.jpg", "caf\udce9.jpg", "'=b.jpg", "a\\x64.png"]
    for item, path in enumerate(paths):
        assert dropped([spreadsheet_text(path)], [*paths, "=b.jpg"]) == {item}


def test_a_path_is_found_as_people_type_it_and_its_exact_spelling_wins():
    paths = ["x/a.jpg", "/data/x/b.jpg", "x/e\u0301.jpg", "x/d.jpg", "x/d.jpg ", "y/a.jpg"]
    assert dropped(["/data/x/a.jpg", ".\\x\\b.jpg", "x/é.jpg", "x/d.jpg"], paths) == {0, 1, 2, 3}


def test_a_digest_that_ends_in_zeros_fits_and_tells_signed_urls_apart():
    facts = Facts.blank(2)
    facts.records["digest"] = [b"\1" * 15 + b"\0", b"\2" * 16]
    decision = Decision("https://host/get", "drop", "", "01" * 15 + "00")
    paths = ["https://host/get?id=1", "https://host/get?id=2"]
    assert match_decisions([decision], "/", paths, facts, ()).dropped == {0}


def test_decisions_change_the_verdict_and_idle_ones_are_noted(tmp_path):
    manifest = REPOSITORY / "sample_data/train.csv"
    before = preflight.check(manifest)
    result = before._result
    digests = dict(zip(result.paths, map(bytes.hex, result.facts.records["digest"]), strict=True))
    lines = [
        ["images/boat_5.jpg", "keep", "blurry", digests["images/boat_5.jpg"]],
        ["images/house_1.jpg", "keep", "garbled", digests["images/house_1.jpg"]],
        ["images/car_5.jpg", "keep", "", ""],
        ["images/tree_6.jpg", "drop", "", ""],
        ["images/tree_4.jpg", "keep", "dark", ""],
        ["images/tree_2.jpg", "keep", "truncated", ""],
        ["images/house_6.jpg", "drop", "", "12" * 16],
        ["images/boat_1.jpg", "keep", "blury", ""],
        ["gone.jpg", "drop", "", ""],
    ]
    reviewed = write_csv(tmp_path / "reviewed.csv", Decision._fields, lines)
    after = preflight.check(manifest, reviewed=reviewed)
    was, now = rows_by_rule(before), rows_by_rule(after)
    assert set(was) - set(now) == {"blurry", "garbled", "wrong-extension", "duplicate"}
    assert now["dropped-by-review"] == was["duplicate"][1:]
    assert set(after.cleaned["image"]) ^ set(before.cleaned["image"]) == {
        "images/house_1.jpg",
        "images/tree_6.jpg",
    }
    assert after.summary["seen"]["image"]["files"] == before.summary["seen"]["image"]["files"] + 1
    named = ["house_6.jpg", "gone.jpg", "blury", "tree_2.jpg"]
    notes = after.summary["notes"][-len(named) :]
    assert [name in note for name, note in zip(named, notes, strict=True)] == [True] * 4
    standing = [Decision(*line) for line in lines if line[0] != "images/house_6.jpg"]
    assert list(after._result.decisions) == standing


def test_the_hook_is_quiet_about_what_the_settings_accept(tmp_path):
    photo_set(tmp_path, 4)
    shutil.copy(tmp_path / "images/0.jpg", tmp_path / "images/1.jpg")
    save_picture(tmp_path / "images/extra.jpg", 9)
    settings = '[tool.preflight]\nmanifest="train.csv"\nreviewed="r.csv"\nfail-on="warning"\n'
    (tmp_path / "pyproject.toml").write_text(settings)
    (tmp_path / "r.csv").write_text("images/0.jpg,keep\nimages/1.jpg,keep\nimages,keep\n")
    done = run("check", "--quiet", "--no-write", cwd=tmp_path / "images")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def reviewed_check(source, folder, lines, **options):
    reviewed = write_csv(folder / "decided.csv", Decision._fields, lines)
    return preflight.check(source, reviewed=reviewed, **options)


def review_notes(report):
    return [note for note in report.summary["notes"] if "review" in note or "decision" in note]


@pytest.fixture
def listed_twice(tmp_path):
    """0.jpg has a repeated row, and 1.jpg is in two splits, with two different rows in each."""
    photo_set(tmp_path, 3)
    rows = [(0, "train", "a"), (0, "train", "a"), (0, "train", "b"), (2, "val", "a")]
    rows += [(1, "train", "a"), (1, "train", "b"), (1, "val", "a"), (1, "val", "b")]
    cells = [[f"images/{number}.jpg", split, remark] for number, split, remark in rows]
    return write_csv(tmp_path / "train.csv", ["path", "split", "remark"], cells)


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("", [0, 2, 3, 6, 7]),
        ("repeated-row", [0, 2, 3, 4, 5, 6, 7]),
        ("split-leak", [0, 1, 2, 3, 6, 7]),
    ],
)
def test_keep_one_drops_only_the_surplus_rows(tmp_path, listed_twice, rule, kept):
    lines = [[f"images/{number}.jpg", "keep-one", rule, ""] for number in range(3)]
    report = reviewed_check(listed_twice, tmp_path, lines)
    assert report.kept == kept
    assert rule not in rows_by_rule(report)
    assert not review_notes(report)


def test_keep_one_spares_a_row_that_has_no_error(tmp_path):
    photo_set(tmp_path, 2)
    rows = [["images/0.jpg", "train"], ["images/0.jpg", "val", "ragged"], ["images/1.jpg", "val"]]
    manifest = write_csv(tmp_path / "train.csv", ["path", "split"], rows)
    report = reviewed_check(manifest, tmp_path, [["images/0.jpg", "keep-one", "", ""]])
    assert report.kept == [0, 2]


def test_keep_one_for_another_rule_is_noted(tmp_path, listed_twice):
    report = reviewed_check(listed_twice, tmp_path, [["images/0.jpg", "keep-one", "duplicate", ""]])
    assert len(report.kept) == 8
    assert any("Ignored 'keep-one' for 'duplicate'" in note for note in report.summary["notes"])


def test_the_run_says_when_a_file_listed_twice_loses_every_row(tmp_path, listed_twice):
    lines = [[f"images/{number}.jpg", "drop", "", ""] for number in range(3)]
    (note,) = review_notes(reviewed_check(listed_twice, tmp_path, lines))
    assert "2 files listed more than once: 'images/0.jpg', 'images/1.jpg'" in note


def test_the_run_says_when_a_picture_loses_every_copy_even_under_quiet(tmp_path):
    manifest = photo_set(tmp_path, 5)
    for original, copy in ((0, 1), (2, 3)):
        shutil.copy(tmp_path / f"images/{original}.jpg", tmp_path / f"images/{copy}.jpg")
    lines = [[f"images/{number}.jpg", "drop", "", ""] for number in (0, 1, 2)]
    (note,) = review_notes(reviewed_check(manifest, tmp_path, lines))
    assert "no copy is left of 1 picture: 'images/0.jpg'." in note
    done = run("check", "train.csv", "--reviewed", "decided.csv", "--quiet", cwd=tmp_path)
    assert "no copy is left" in done.stdout + done.stderr

    held_out = write_csv(tmp_path / "held.csv", ["path"], [["images/0.jpg"]])
    assert not review_notes(reviewed_check(manifest, tmp_path, lines, against=held_out))


def test_a_drop_of_a_missing_file_lapses_when_it_is_restored(tmp_path):
    manifest = photo_set(tmp_path, 3)
    (tmp_path / "images/1.jpg").unlink()
    lines = [["images/1.jpg", "drop", "", "missing"]]
    assert rows_by_rule(reviewed_check(manifest, tmp_path, lines))["dropped-by-review"] == [1]
    save_picture(tmp_path / "images/1.jpg", 1)
    report = reviewed_check(manifest, tmp_path, lines)
    assert report.kept == [0, 1, 2]
    assert "1 decision lapsed" in review_notes(report)[0]


def test_a_keep_on_a_yolo_label_file_without_an_image_is_followed(tmp_path):
    source = yolo_set_with_an_orphan(tmp_path / "set")
    findings = preflight.check(source).findings
    (path,) = findings.loc[findings["rule"] == "orphan-annotation", "path"]
    report = reviewed_check(source, tmp_path, [[path, "keep", "orphan-annotation", ""]])
    assert "orphan-annotation" not in report.summary["rules"]
    assert not review_notes(report)


def yolo_set_with_an_orphan(folder):
    for seed, split in enumerate(("train", "val")):
        save_picture(folder / f"images/{split}/a.jpg", seed)
        (folder / "labels" / split).mkdir(parents=True)
        (folder / f"labels/{split}/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (folder / "labels/train/orphan.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (folder / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cat]\n")
    return folder / "data.yaml"


def test_keep_one_chooses_the_first_of_two_splits_of_equal_rank(tmp_path):
    photo_set(tmp_path, 2)
    rows = [["images/0.jpg", "a"], ["images/0.jpg", "b"], ["images/1.jpg", "b"]]
    manifest = write_csv(tmp_path / "train.csv", ["path", "split"], rows)
    lines = [["images/0.jpg", "keep-one", "", ""]]
    assert reviewed_check(manifest, tmp_path, lines, split="split").kept == [0, 2]


def test_a_drop_beside_a_repeated_row_of_the_findings_leaves_one(tmp_path, listed_twice):
    lines = [["images/0.jpg", word, "repeated-row", ""] for word in ("keep", "drop")]
    report = reviewed_check(listed_twice, tmp_path, lines)
    assert report.kept == [0, 2, 3, 4, 5, 6, 7]
    assert not review_notes(report)
