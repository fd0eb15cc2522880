import unicodedata

import pytest

import preflight
from tests.support import messages, photo_set, save_picture, write_csv


def test_a_missing_file_names_its_near_match(tmp_path):
    on_disk = [
        "good.jpg",
        "Cat.JPG",
        "dog.png",
        unicodedata.normalize("NFD", "café.jpg"),
        "Sub/a.jpg",
    ]
    for seed, name in enumerate(on_disk):
        save_picture(tmp_path / name, seed)
    if (tmp_path / "cat.jpg").exists():
        pytest.skip("this file system ignores case")
    listed = ["good.jpg", "cat.jpg", "dog.jpg", "caf\xe9.jpg", "sub/a.jpg", "bird.jpg"]
    manifest = write_csv(tmp_path / "train.csv", ["path"], [[name] for name in listed])
    *near, plain = messages(preflight.check(manifest, image="{path}"), "missing-file")
    for message, name in zip(near, on_disk[1:], strict=True):
        assert f"there is {name}." in message
    assert "there is" not in plain


def test_unlisted_images_give_one_finding_per_folder(tmp_path):
    manifest = photo_set(tmp_path, 3)
    for seed, name in enumerate(["x.jpg", "y.PNG", "z.jpg", ".hidden.jpg"], 10):
        save_picture(tmp_path / "images" / name, seed)
    (tmp_path / "images/notes.txt").write_text("no image")
    (finding,) = preflight.check(manifest).findings.itertuples()
    assert (finding.rule, finding.path) == ("unlisted-file", "images")
    assert "3 images here (x.jpg, y.PNG, z.jpg)" in finding.message

    (tmp_path / "lists").mkdir()
    other = write_csv(
        tmp_path / "lists/test.csv", ["path"], [["../images/x.jpg"], ["../images/z.jpg"]]
    )
    report = preflight.check(manifest, against=other)
    assert "1 image here (y.PNG)" in messages(report, "unlisted-file")[0]
