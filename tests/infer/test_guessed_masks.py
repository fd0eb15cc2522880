import zipfile

import pytest

from tests.infer.test_inference import build, expected
from tests.readers.support import flags_of, infer, locate, paths_by_role, read, touch

# The header, a line, the argument of --mask, the masks, the images, and other files.
LAYOUTS = {
    "a suffix": (
        "image_id", "{hex}", "train_label_masks/{image_id}_mask.tiff",
        "train_label_masks/{hex}_mask.tiff", "train_images/{hex}.tiff",
    ),
    "short numbers": ("id", "{n}", "gt/{id}_L.png", "gt/{n}_L.png", "rgb/{n}.jpg"),
    "paths": ("path", "a/{n}.jpg", "masks/{path.stem}.png", "masks/{n}.png", "a/{n}.jpg"),
    "splits": (
        "path,split", "{split}/{n}.png,{split}", "{split}annot/{path.stem}.png",
        "{split}annot/{n}.png", "{split}/{n}.png",
    ),
    "splits that no cell names": (
        "path", "{split}/images/{n}.jpg", "path", "{split}/masks/{n}.png", "{split}/images/{n}.jpg",
    ),
    "one level down": (
        "id", "{hex}", "annotations/trimaps/{id}.png", "annotations/trimaps/{hex}.png",
        "images/{hex}.jpg", "annotations/xmls/{hex}.xml",
    ),
    "Cityscapes": (
        "path", "left/{split}/{n}_leftImg8bit.png", "path",
        "gtFine/{split}/{n}_gtFine_labelIds.png", "left/{split}/{n}_leftImg8bit.png",
        "gtFine/{split}/{n}_gtFine_color.png", "gtFine/{split}/{n}_gtFine_instanceIds.png",
    ),
    "prefixes": ("id", "{n}", "masks/mask_{id}.png", "masks/mask_{n}.png", "images/img_{n}.png"),
    "a folder for each id": (
        "id", "{hex}", "{id}/masks/{id}.png", "{hex}/masks/{hex}.png", "{hex}/images/{hex}.png",
    ),
    "among the images": ("id", "{n}", "masks/{id}.png", "masks/{n}.png", "{n}.jpg"),
    "padded": ("id", "{n}", "id", "masks/{n:0>4}.png", "images/{n:0>4}.jpg"),
    "classes before objects": (
        "id", "{n}", "SegmentationClass/{id}.png", "SegmentationClass/{n}.png",
        "JPEGImages/{n}.jpg", "SegmentationObject/{n}.png",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", LAYOUTS.values(), ids=LAYOUTS)
def test_masks_beside_the_images_are_guessed(tmp_path, case):
    header, line, argument, *files = case
    manifest = build(tmp_path, header, line, files)
    (tmp_path / expected(files[0])[1]).unlink()
    layout = infer(manifest)
    assert flags_of(layout)[2:] == ["--mask", argument]
    assert paths_by_role(layout) == {"image": expected(files[1]), "mask": expected(files[0])}
    assert layout.path_columns[1].guessed


@pytest.mark.parametrize(("count", "roles"), [(48, 2), (47, 1)])
def test_four_rows_in_five_must_pair(tmp_path, count, roles):
    touch(tmp_path, expected("masks/{n}.png", count))
    manifest = build(tmp_path, "id", "{n}", ["images/{n}.jpg"])
    assert len(locate(manifest, image=["images/{id}.jpg"]).path_columns) == roles


@pytest.mark.parametrize(
    "other", ["labels/{n}.txt", "test_masks/{n}.png", "depth_gt/{n}.png", "masks/{n}0.png"]
)
def test_other_folders_are_not(tmp_path, other):
    manifest = build(tmp_path, "id", "{n}", ["train/{n}.jpg", other])
    assert list(paths_by_role(infer(manifest))) == ["image"]


def test_a_named_target_is_no_mask_too(tmp_path):
    manifest = build(tmp_path, "id", "{n}", ["images/{n}.png", "gt/{n}.png"])
    assert list(paths_by_role(locate(manifest, target=["gt/{id}.png"]))) == ["image", "target"]


def test_masks_beside_the_root(tmp_path):
    manifest = build(tmp_path, "id", "{n}", ["images/{n}.jpg", "masks/{n}.png"])
    for layout in (infer(manifest, root=tmp_path / "images"), infer(tmp_path / "images")):
        assert sorted(paths_by_role(layout)["mask"]) == sorted(expected("../masks/{n}.png"))


def test_in_a_folder_masks_are_no_rows_and_test_images_have_none(tmp_path):
    touch(tmp_path, [f"{each}/{n}.png" for each in ("masks", "test", "train") for n in range(2)])
    layout = infer(tmp_path)
    assert paths_by_role(layout) == {
        "image": ["test/0.png", "test/1.png", "train/0.png", "train/1.png"],
        "mask": ["", "", "masks/0.png", "masks/1.png"],
    }
    assert flags_of(layout) == []


def test_a_second_folder_of_masks_is_unread(tmp_path):
    touch(tmp_path, [f"{each}/1.png" for each in ("images", "masks", "masks_color")])
    folder = read(tmp_path)
    assert paths_by_role(folder) == {"image": ["images/1.png"], "mask": ["masks/1.png"]}
    assert [(each.rule, each.path) for each in folder.issues] == [("unread-labels", "masks_color")]


def test_masks_inside_a_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for name in ("images/1.jpg", "images/2.jpg", "masks/1.png", "masks/2.png"):
            archive.writestr(name, "")
    masks = paths_by_role(infer(tmp_path / "set.zip"))["mask"]
    assert masks == ["set.zip::masks/1.png", "set.zip::masks/2.png"]


@pytest.mark.parametrize(
    ("classes", "extension"),
    [
        ("with_mask without_mask", "png"),
        ("mask no_mask", "png"),
        ("mask nomask", "png"),
        ("face mask", "jpg"),
        ("cap glove hat mask shoe", "png"),
    ],
)
def test_a_class_named_mask_stays_a_class(tmp_path, classes, extension):
    touch(tmp_path, [f"{name}/{n}.{extension}" for name in classes.split() for n in range(3)])
    assert set(read(tmp_path).table.column(1)) == set(classes.split())


@pytest.mark.parametrize(("root", "has_masks"), [("project", False), ("images", True)])
def test_absolute_paths_lead_no_further_out_than_relative_ones(tmp_path, root, has_masks):
    touch(tmp_path, expected("masks/{n}.png"))
    for start in ("", f"{tmp_path}/{root}/"):
        manifest = build(tmp_path / root, "path", start + "{n}.jpg", ["{n}.jpg"])
        assert ("--mask" in flags_of(infer(manifest))) == has_masks


def test_the_guess_is_the_same_though_a_later_role_is_a_template(tmp_path):
    touch(tmp_path, ["a/1.jpg", "a/2.png", "masks/1.png"])
    manifest = tmp_path / "train.csv"
    manifest.write_text("path,other\ngone/1.jpg,masks/1.png\na/2.png,1.png\n")
    image = ["path", "a/{other.stem}.jpg"]
    guessed = paths_by_role(read(manifest, image=image))
    assert guessed["mask"] == ["masks/1.png", ""]
    assert paths_by_role(read(manifest, image=image, mask=["path"])) == guessed
    manifest.write_text("path,mask\na/1.jpg,masks/1.png\n/x/a/2.png,1.png\n")
    for target in ("mask", "masks/{mask.stem}.png"):
        layout = read(manifest, image=["{path}"], mask=["path"], target=[target])
        assert paths_by_role(layout)["mask"][0] == "masks/1.png"
