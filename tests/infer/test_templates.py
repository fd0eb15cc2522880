import os
import sys

import pytest

from tests.readers.support import flags_of, locate, paths_by_role, refusal, saved, touch

TABLE = "id, Img ,a.b,box[0]\n0a1b,x/car.1.jpg,p,q\n"


def filled(manifest, template):
    return locate(manifest, image=[template]).path_columns[0].paths


@pytest.mark.parametrize(
    ("template", "path"),
    [
        ("{id[0]}/{id[1]}/{id[-1]}/{ID}.jpg", "0/a/b/0a1b.jpg"),
        ("masks/{img.stem}_mask.gif", "masks/car.1_mask.gif"),
        ("{img.stem[0]}/{ id }", "c/0a1b"),
        ("{a.b}{box[0]}", "pq"),
        ("../{{x}}/{col1}", "../{x}/0a1b"),
        (".\\a\\\\{id}", "a/0a1b"),
        ("{id[9]}x", "x"),
        ("https://example.org//a/{id}?v=1", "https://example.org//a/0a1b?v=1"),
    ],
)
def test_fills_in_a_template(tmp_path, template, path):
    assert filled(saved(tmp_path, TABLE), template) == [path]


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("*/{id}.jpg", "reserved"),
        ("{id}_{0..15}.png", "reserved"),
        ("{id:05d}.png", "reserved"),
        ("{id[:2]}/{id}", "unknown operation"),
        ("{id.__class__}", "unknown operation"),
        ("{id!r}", "unknown operation"),
        ("{}.png", "without a column"),
        ("{id", "lone '{'"),
        ("id}", "lone '}'"),
        ("images/", "names no column"),
        ("{idd}.png", "Did you mean 'id'?"),
        ("imgg", "Did you mean 'Img'?"),
    ],
)
def test_refuses_a_bad_template(tmp_path, template, cause):
    assert cause in refusal(filled, saved(tmp_path, TABLE), template)


def test_reserved_marks_are_plain_text_in_a_cell(tmp_path):
    assert filled(saved(tmp_path, "id\n*{0..3}{id}\n"), "{id}.png") == ["*{0..3}{id}.png"]


def test_any_blank_cell_gives_an_empty_path(tmp_path):
    manifest = saved(tmp_path, "a,id\nx,1\n ,2\ny,\n")
    assert filled(manifest, "{a}/{id}.png") == ["x/1.png", "", ""]


def test_spellings_of_one_file_become_one_path(tmp_path):
    manifest = saved(tmp_path, "path\na/b.jpg\n./a/b.jpg\n a\\b.jpg \n.\\a//./b.jpg\n")
    assert filled(manifest, "{path}") == ["a/b.jpg"] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="needs names of any bytes")
def test_a_file_that_really_has_such_a_name_is_meant(tmp_path):
    names = [" a.jpg", "b\\c.jpg", os.fsdecode(b"caf\xe9.jpg"), "thé.jpg"]
    touch(tmp_path, [*names, "crème.jpg"])
    content = os.fsencode("\n".join(["path", *names, "d\\e.jpg\n"])) + b"cr\xe8me.jpg\n"
    assert filled(saved(tmp_path, content), "{path}") == [*names, "d/e.jpg", "crème.jpg"]


def test_roles_are_numbered_and_nothing_is_inferred(tmp_path):
    manifest = saved(tmp_path, "id,other\n1,x.png\n")
    touch(tmp_path, ["x.png"])
    layout = locate(manifest, image=["l/{id}", "r/{id}"], mask=["m/{id}"], target=["t/{id}"])
    assert paths_by_role(layout) == {
        "image": ["l/1"],
        "image2": ["r/1"],
        "mask": ["m/1"],
        "target": ["t/1"],
    }
    assert flags_of(layout) == []
    assert not any(column.inferred or column.optional for column in layout.path_columns)


def test_the_default_root_is_the_manifests_folder_then_the_current_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = saved(tmp_path / "sub", "id\n1\n")
    assert locate(manifest, image=["{id}.png"]).root == str(tmp_path / "sub")
    touch(tmp_path, ["1.png"])
    assert locate(manifest, image=["{id}.png"]).root == str(tmp_path)
    touch(tmp_path, ["sub/1.png"])
    assert locate(manifest, image=["{id}.png"]).root == str(tmp_path / "sub")


def test_a_root_must_be_a_folder(tmp_path):
    touch(tmp_path, ["images/1.png"])
    manifest = saved(tmp_path, "id\n1\n")
    assert "Did you mean 'images'?" in refusal(locate, manifest, root=tmp_path / "imges")
    assert "not a folder" in refusal(locate, manifest, root=tmp_path / "train.csv")
