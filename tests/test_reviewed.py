import shutil

import pytest

import preflight
from preflight.datasets.decisions import match_decisions, read_decisions
from preflight.errors import PreflightError
from preflight.items.storage import Storage
from preflight.model.facts import Facts
from preflight.model.review import Decision
from preflight.outputs.escaping import spreadsheet_text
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
        (b"path,decision\na.jpg,keep\nb.jpg,maybe\n", "Line 3 .* 'maybe'. Write keep or drop"),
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
