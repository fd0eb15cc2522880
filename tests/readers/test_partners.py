"""Which pictures of a folder are one sample, and in which roles."""

from itertools import compress

import numpy as np
import pytest
from PIL import Image, ImageDraw

import preflight
from tests.readers.support import read, touch
from tests.support import picture, read_csv, rows_by_rule

COUNT = 5
WORDS = ["baby", "bird", "head", "woman", "zebra"]


def photo(seed, offset=0):
    noise = np.random.default_rng(seed).integers(-12, 12, (72, 96, 3))
    pixels = np.asarray(picture(seed + offset)) + noise
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def regions(seed):
    mask = Image.new("L", (96, 72))
    ImageDraw.Draw(mask).ellipse((5 + 8 * seed, 10, 40 + 8 * seed, 50), 1)
    return mask


DRAW = {
    "photo": photo,
    "other": lambda seed: photo(seed, 100),
    "third": lambda seed: photo(seed, 200),
    "darker": lambda seed: photo(seed).point(lambda level: level * 2 // 3),
    "half": lambda seed: photo(seed).resize((48, 36)),
    "quarter": lambda seed: photo(seed).resize((24, 18)),
    "square": lambda seed: photo(seed).resize((64, 64)),
    "mask": regions,
    "glass": lambda seed: photo(seed).convert("L").point(lambda level: 230 + level % 4),
}


def build(folder, layout, count=COUNT):
    """The layout gives each pattern of paths its kind of picture."""
    for pattern, kind in layout.items():
        for n in range(count):
            path = folder / pattern.format(n=n + 11, word=WORDS[n], code=f"{n + 3}fa9{n}c")
            path.parent.mkdir(parents=True, exist_ok=True)
            DRAW[kind](n).save(path)
    return folder


def first_sample(dataset):
    return {column.name: column.paths[0] for column in dataset.path_columns}


# The pictures, and the roles of the first sample's files in the same order.
SAMPLES = {
    "a suffix": ({"{n}.jpg": "photo", "{n}_mask.png": "mask"}, "image mask"),
    "only the extension": ({"{word}.jpg": "photo", "{word}.png": "mask"}, "image mask"),
    "two suffixes": ({"{code}_sat.jpg": "photo", "{code}_mask.png": "mask"}, "image mask"),
    "glued suffixes": ({"{n}cell.png": "photo", "{n}dots.png": "mask"}, "image mask"),
    "prefixes": ({"img{n}.png": "photo", "seg{n}.png": "mask"}, "image mask"),
    "two raters": (
        {"eye_{n}L.jpg": "photo", "eye_{n}L_1stHO.png": "mask", "eye_{n}L_2ndHO.png": "mask"},
        "image mask mask2",
    ),
    "colouring": ({"gray/{n}.jpg": "darker", "color/{n}.jpg": "photo"}, "image target"),
    "a thermal camera": ({"rgb/{n}.jpg": "photo", "thermal/{n}.jpg": "other"}, "image image2"),
    "a change": (
        {"A/{n}.png": "photo", "B/{n}.png": "darker", "label/{n}.png": "mask"},
        "image image2 mask",
    ),
    "no word for masks": ({"scans/{n}.png": "photo", "liver/{n}.png": "mask"}, "image mask"),
    "a folder for each": (
        {"case_{n}/imaging.png": "photo", "case_{n}/segmentation.png": "mask"},
        "image mask",
    ),
    "channels that share a mask": (
        {"p{n}/p{n}_t1.png": "photo", "p{n}/p{n}_t2.png": "darker", "p{n}/p{n}_seg.png": "mask"},
        "image image2 mask",
    ),
    "before and after": (
        {"A/{n}.png": "photo", "C/{n}.png": "other", "label/{n}.png": "mask"},
        "image image2 mask",
    ),
    "scales": (
        {"LR/X2/{word}x2.png": "half", "LR/X4/{word}x4.png": "quarter", "HR/{word}.png": "photo"},
        "image image2 target",
    ),
    "restoration": ({"low/{n}.png": "darker", "high/{n}.png": "photo"}, "image target"),
    "a suffix on the folder": (
        {"train/{n}.png": "other", "train_cleaned/{n}.png": "photo"},
        "image target",
    ),
    "truth that is a photo": ({"images/{n}.png": "darker", "gt/{n}.png": "photo"}, "image target"),
    "stereo": ({"left/left_{n}.png": "photo", "right/right_{n}.png": "other"}, "image image2"),
    "two takes": ({"{n}_real.jpg": "darker", "{n}_mean.jpg": "photo"}, "image image2"),
    "depth": ({"rgb/{n}.jpg": "photo", "depth/{n}.png": "other"}, "image target"),
}


@pytest.mark.parametrize(("layout", "roles"), SAMPLES.values(), ids=SAMPLES)
def test_pictures_that_share_a_key_are_one_sample(tmp_path, layout, roles):
    dataset = read(build(tmp_path, layout))
    paths = [each.format(n=11, word=WORDS[0], code="3fa90c") for each in layout]
    assert first_sample(dataset) == dict(zip(roles.split(), paths, strict=True))
    assert (len(dataset.table), dataset.samples.labels, dataset.issues) == (COUNT, None, [])


@pytest.mark.parametrize(
    "classes",
    [
        "cat dog fox",
        "clean dirty",
        "left right forward",
        "mask face",
        "high low",
        "free_flow jam",
        "target non_target background",
        "label bottle cap",
        "thumbs_up fist",
        "slide swing seesaw",
        "valid invalid",
    ],
)
def test_class_folders_that_each_count_from_one_are_no_partners(tmp_path, classes):
    kinds = dict(zip(classes.split(), ("photo", "other", "third"), strict=False))
    dataset = read(build(tmp_path, {f"{name}/{{n}}.png": kind for name, kind in kinds.items()}))
    assert (len(dataset.path_columns), dataset.samples.labels.names) == (1, sorted(kinds))
    assert not [note for note in dataset.notes if "Hugging Face" not in str(note)]


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_blank_tiles_are_no_masks(tmp_path, extension):
    layout = {f"x{{n}}_y0.{extension}": "photo", f"x{{n}}_y1.{extension}": "glass"}
    assert len(read(build(tmp_path, layout)).table) == 2 * COUNT


def test_where_two_readings_fit_the_other_is_named(tmp_path):
    dataset = read(build(tmp_path, {"real/{n}.png": "photo", "styled/{n}.png": "darker"}))
    assert dataset.samples.labels.names == ["real", "styled"]
    assert "--target '../real/{path.stem}.png'" in str(dataset.notes[0])
    other = read(tmp_path / "styled", target="../real/{path.stem}.png")
    assert first_sample(other) == {"image": "11.png", "target": "../real/11.png"}


def test_only_some_classes_may_have_masks(tmp_path):
    layout = {"train/good/{n}.png": "photo", "test/good/{n}.png": "other"}
    layout |= {"test/crack/{n}.png": "third", "ground_truth/crack/{n}_mask.png": "mask"}
    dataset = read(build(tmp_path, layout))
    pairs = dict(zip(*(column.paths for column in dataset.path_columns), strict=True))
    assert {image: mask for image, mask in pairs.items() if mask} == {
        f"test/crack/{n}.png": f"ground_truth/crack/{n}_mask.png" for n in range(11, 16)
    }
    assert dataset.samples.labels.names == ["crack", "good"]


def test_cities_are_no_classes_and_colours_are_not_read(tmp_path):
    layout = {}
    for place in ("train/ulm", "train/bonn", "val/lindau"):
        name = place.partition("/")[2] + "_{n}"
        layout[f"leftImg8bit/{place}/{name}_leftImg8bit.png"] = "photo"
        layout[f"gtFine/{place}/{name}_gtFine_labelIds.png"] = "mask"
        layout[f"gtFine/{place}/{name}_gtFine_color.png"] = "mask"
    dataset = read(build(tmp_path, layout, 3))
    assert (len(dataset.table), dataset.samples.labels) == (9, None)
    assert first_sample(dataset)["mask"] == "gtFine/train/bonn/bonn_11_gtFine_labelIds.png"
    assert {issue.rule for issue in dataset.issues} == {"unread-labels"}


def test_an_absent_mask_is_missing_and_a_spare_one_is_an_orphan(tmp_path):
    build(tmp_path / "set", {"img_{n}.jpg": "photo", "img_{n}_mask.png": "mask"})
    (tmp_path / "set/img_12_mask.png").unlink()
    (tmp_path / "set/img_14.jpg").unlink()
    report = preflight.check(tmp_path / "set", grid=0)
    assert sorted(zip(report.findings["rule"], report.findings["path"], strict=True)) == [
        ("missing-file", "img_12_mask.png"),
        ("orphan-annotation", "img_14_mask.png"),
    ]
    report.write(tmp_path / "out")
    first = {"path": "img_11.jpg", "label": "", "split": "", "mask": "img_11_mask.png"}
    assert read_csv(tmp_path / "out/cleaned.csv")[0] == first


def test_inferred_scales_need_no_flag_and_one_odd_pair_stands_out(tmp_path):
    build(tmp_path, {"LR/{word}.png": "quarter", "HR/{word}.png": "photo"})
    assert rows_by_rule(preflight.check(tmp_path, grid=0)) == {}
    DRAW["half"](2).save(tmp_path / "HR/head.png")
    assert rows_by_rule(preflight.check(tmp_path, grid=0)) == {"size-mismatch": [2]}


def test_masks_of_other_names_are_unread_and_no_class(tmp_path):
    dataset = read(build(tmp_path, {"photos/{word}.jpg": "photo", "masks/{code}.png": "mask"}))
    assert (len(dataset.table), dataset.samples.labels) == (COUNT, None)
    assert [(issue.rule, issue.path) for issue in dataset.issues] == [("unread-labels", "masks")]


@pytest.mark.parametrize("names", [["tile_1_1", "tile_-1_1", "tile_1_-1"], ["1-2", "1_2", "1.2"]])
def test_names_that_differ_only_in_their_separators_are_other_samples(tmp_path, names):
    touch(tmp_path, [f"{role}/{name}.png" for role in ("images", "masks") for name in names])
    images, masks = read(tmp_path).path_columns
    assert [path.replace("images", "masks") for path in images.paths] == masks.paths
    assert len(masks.paths) == len(names)


def test_a_word_in_the_name_is_not_the_same_word_in_the_folder(tmp_path):
    names = [f"{start}{n}.png" for start in ("", "test") for n in range(4)]
    folders = [f"{split}{role}" for split in ("", "test/") for role in ("images", "masks")]
    touch(tmp_path, [f"{folder}/{name}" for folder in folders for name in names])
    images, masks = read(tmp_path).path_columns
    assert [path.replace("images", "masks") for path in images.paths] == masks.paths


def test_hundreds_of_videos_may_each_count_their_frames(tmp_path):
    videos = [f"v{video:03}/{frame:04}.png" for video in range(200) for frame in range(3)]
    touch(tmp_path, [f"{role}/{path}" for role in ("frames", "masks") for path in videos])
    dataset = read(tmp_path)
    assert dataset.path_columns[1].paths == [f"masks/{path}" for path in videos]
    assert dataset.samples.labels is None


def test_a_further_image_needs_no_mask_in_the_test_split(tmp_path):
    layout = {"train/pre/{n}.png": "photo", "train/post/{n}.png": "other"}
    layout |= {"train/label/{n}.png": "mask", "test/pre/{n}.png": "third"}
    dataset = read(build(tmp_path, layout | {"test/post/{n}.png": "darker"}))
    assert (len(dataset.table), dataset.samples.labels) == (2 * COUNT, None)
    assert all(dataset.path_columns[1].paths)


def test_predictions_are_neither_masks_nor_samples(tmp_path):
    layout = {"images/{n}.png": "photo", "results/mask_{n}.png": "mask"}
    dataset = read(build(tmp_path, layout))
    assert (len(dataset.table), len(dataset.path_columns)) == (COUNT, 1)
    assert "results/mask_11.png" in str(dataset.notes[0])


def test_predictions_among_the_masks_are_no_second_masks(tmp_path):
    layout = {"raw/{n}.png": "photo", "masks/{n}.png": "mask", "masks/pred_{n}.png": "mask"}
    assert list(first_sample(read(build(tmp_path, layout)))) == ["image", "mask"]
    for n in range(COUNT):
        (tmp_path / f"raw/{n + 11}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert preflight.check(tmp_path, grid=0).findings.empty


def test_where_few_images_have_masks_the_others_only_warn(tmp_path):
    build(build(tmp_path, {"images/{n}.png": "photo"}), {"masks/{n}.png": "mask"}, 2)
    report = preflight.check(tmp_path, grid=0)
    assert rows_by_rule(report) == {"missing-label": [2, 3, 4]} and report.ok
    assert "No errors" not in repr(report)


def test_a_test_list_needs_no_masks_and_a_figure_is_no_class(tmp_path):
    touch(tmp_path, [f"xrays/{n}.jpg" for n in range(30)] + ["plots/loss.png"])
    touch(tmp_path, [f"xrays/{n}_mask.png" for n in range(19)])
    for split, numbers in (("train", range(20)), ("test", range(20, 30))):
        (tmp_path / f"{split}.txt").write_text("".join(f"xrays/{n}.jpg\n" for n in numbers))
    dataset = read(tmp_path)
    assert (dataset.samples.labels, dataset.issues) == (None, [])
    masks = set(dataset.path_columns[1].paths)
    assert masks == {"", *(f"xrays/{n}_mask.png" for n in range(20))}


def test_a_stray_picture_needs_no_second_camera_but_a_damaged_one_rejects_its_row(tmp_path):
    build(tmp_path, {"left/{n}.png": "photo", "right/{n}.png": "other"})
    photo(50).save(tmp_path / "setup.png")
    (tmp_path / "right/12.png").write_bytes(b"")
    report = preflight.check(tmp_path, grid=0)
    assert rows_by_rule(report) == {"empty-file": [1]} and len(report.kept) == COUNT - 1


def test_two_like_pictures_among_many_are_not_one_sample(tmp_path):
    build(tmp_path, {"{word}.png": "other", "{code}.png": "third"})
    build(tmp_path, {"abcd7.png": "photo", "wxyz7.png": "darker"}, 1)
    assert len(read(tmp_path).path_columns) == 1


def test_squares_made_from_raw_photos_are_no_targets(tmp_path):
    build(tmp_path, {"raw/{word}.jpg": "photo", "processed/{word}.jpg": "square"})
    assert len(read(tmp_path).path_columns) == 1


def test_an_absent_mask_is_expected_where_its_neighbours_have_theirs(tmp_path):
    touch(tmp_path, [*(f"{n}.jpg" for n in range(6)), "more/6.jpg", "more/7.jpg"])
    touch(tmp_path, [f"masks/{n}.png" for n in range(7)])
    assert read(tmp_path).path_columns[1].paths[-1] == "masks/7.png"


def test_splits_claim_their_masks_before_a_scratch_folder(tmp_path):
    samples = [f"{'train' if n < 4 else 'val'}/{n}.jpg" for n in range(6)]
    touch(tmp_path, [*samples, *(f"temp/{n}.jpg" for n in range(6))])
    touch(tmp_path, [f"masks/{n}.png" for n in range(6)])
    images, masks = read(tmp_path).path_columns
    assert list(compress(images.paths, masks.paths)) == samples


def test_files_only_gives_each_picture_a_row(tmp_path):
    build(tmp_path, {"{n}.jpg": "photo", "{n}_mask.png": "mask"})
    (tmp_path / "labels.csv").write_text("file,label\n11.jpg,a\n12.jpg,b\n")
    dataset = read(tmp_path, files_only=True)
    assert (len(dataset.table), len(dataset.path_columns), dataset.issues) == (2 * COUNT, 1, [])


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        (lambda number: number**2, ["image", "target"]),
        (lambda number: number, ["image"]),
        (lambda number: f"frame{10 * number}", ["image"]),
        (lambda number: f"{number // 4}_{number % 4}", ["image"]),
    ],
)
def test_a_and_b_are_pairs_unless_they_merely_count_alike(tmp_path, name, roles):
    for folder, draw in (("A", photo), ("B", DRAW["other"])):
        (tmp_path / folder).mkdir()
        for number in range(12):
            draw(number).save(tmp_path / folder / f"{name(number)}.jpg")
    assert [column.name for column in read(tmp_path).path_columns] == roles


def test_black_and_white_jpeg_files_are_masks_under_any_name(tmp_path):
    build(tmp_path, {"frames/{n}.jpg": "photo"})
    (tmp_path / "roads").mkdir()
    for n in range(COUNT):
        regions(n).point(lambda value: 255 * value).save(tmp_path / f"roads/{n + 11}.jpg")
    assert first_sample(read(tmp_path)) == {"image": "frames/11.jpg", "mask": "roads/11.jpg"}


def test_a_few_goods_in_two_colours_are_no_pairs(tmp_path):
    build(tmp_path, {"bed/{word} gray.jpg": "darker", "bed/{word} beige.jpg": "photo"})
    touch(tmp_path, [f"sofa/{n}.jpg" for n in range(40)])
    assert list(first_sample(read(tmp_path))) == ["image"]


def test_a_folder_with_a_few_of_the_numbers_holds_no_further_images(tmp_path):
    build(tmp_path, {"input/{n}.png": "darker", "target/{n}.png": "photo"})
    build(tmp_path, {"extra/Y{n}.jpg": "other"}, 2)
    dataset = read(tmp_path)
    assert [each.name for each in dataset.path_columns] == ["image", "target"]
    assert "input/11.png" in dataset.path_columns[0].paths and not dataset.samples.labels


@pytest.mark.parametrize(("name", "are_classes"), [("Tile ", False), ("class", True)])
def test_numbered_folders_with_masks_are_parts(tmp_path, name, are_classes):
    for number, kind in enumerate(["photo", "other"]):
        top = f"{name}{number}"
        build(tmp_path, {top + "/images/{n}.jpg": kind, top + "/masks/{n}.png": "mask"})
    assert bool(read(tmp_path).samples.labels) == are_classes


def test_beside_masks_that_fit_those_of_another_size_are_unread(tmp_path):
    build(tmp_path, {"train/image/{n}.png": "photo", "train/label/{n}.png": "mask"})
    for path in build(tmp_path, {"ground truth/{n}.png": "mask"}).glob("ground*/*"):
        Image.open(path).resize((50, 50), Image.NEAREST).save(path)
    dataset = read(tmp_path)
    assert list(first_sample(dataset)) == ["image", "mask"]
    assert [(each.rule, each.path) for each in dataset.issues] == [
        ("unread-labels", "ground truth")
    ]


def test_photos_named_after_a_mask_that_they_show_are_samples(tmp_path):
    build(
        tmp_path,
        {"worn/{n}.jpg": "other", "worn/{n}-with-mask.jpg": "half", "bare/{n}.jpg": "third"},
    )
    dataset = read(tmp_path)
    assert (len(dataset.table), list(first_sample(dataset))) == (3 * COUNT, ["image"])


def test_folders_that_only_say_images_are_no_classes(tmp_path):
    for end, kind, key in [("t", "photo", "{n}"), ("v", "other", "{word}")]:
        build(tmp_path, {f"image_{end}/{key}.jpg": kind, f"mask_{end}/{key}.png": "mask"})
    assert read(tmp_path).samples.labels is None


def test_one_code_that_spells_a_role_is_a_sample(tmp_path):
    touch(tmp_path, [f"{code}.png" for code in ["20hr", "20", *(f"{n}k{n}" for n in range(20))]])
    assert len(read(tmp_path).table) == 22


def test_a_mask_without_its_image_does_not_go_to_another_split(tmp_path):
    build(tmp_path, {"images/{n}.jpg": "photo", "masks/{n}.png": "mask"})
    build(tmp_path, {"val_images/{n}.jpg": "other", "val_masks/{n}.png": "mask"})
    (tmp_path / "images/12.jpg").unlink()
    dataset = read(tmp_path)
    assert list(first_sample(dataset)) == ["image", "mask"]
    assert [(each.rule, each.path) for each in dataset.issues] == [
        ("orphan-annotation", "masks/12.png")
    ]


@pytest.mark.parametrize(("count", "is_unread"), [(5, True), (1, False)])
def test_depth_of_other_names_is_unread_only_beside_as_many_images(tmp_path, count, is_unread):
    touch(tmp_path, [f"depth/{n}.png" for n in range(5)] + [f"width/7{n}.png" for n in range(5)])
    touch(tmp_path, [f"images/{word}.png" for word in WORDS[:count]])
    rules = [each.rule for each in read(tmp_path).issues]
    assert ("unread-labels" in rules) == is_unread


def test_one_of_many_classes_that_count_alike_is_no_mask_for_its_looks(tmp_path):
    kinds = {"c": "photo", "d": "other", "e": "third", "o": "mask"}
    dataset = read(build(tmp_path, {f"{name}/{{n}}.png": kinds[name] for name in kinds}))
    assert (len(dataset.table), dataset.samples.labels.names) == (4 * COUNT, list(kinds))


def test_masks_of_any_name_are_found_beside_many_channels(tmp_path):
    layout = {f"{name}/{{n}}.png": "darker" for name in "cdef"} | {"roi/{n}.png": "mask"}
    assert len(read(build(tmp_path, layout)).table) == COUNT


def test_train_stays_a_split_beside_named_sets_with_masks(tmp_path):
    kinds = {"train": "photo", "Kvasir": "other", "ETIS": "third"}
    layout = {f"{name}/images/{{n}}.jpg": kind for name, kind in kinds.items()}
    samples = read(
        build(tmp_path, layout | {f"{n}/masks/{{n}}.png": "mask" for n in kinds})
    ).samples
    assert (samples.labels, samples.splits.names) == (None, ["train"])


@pytest.mark.parametrize("top", ["images", "ct"])
def test_a_folder_of_masks_for_each_organ_is_no_class(tmp_path, top):
    masks = {f"{name}/{{n}}.png": "mask" for name in ("liver", "kidney", "spleen")}
    dataset = read(build(tmp_path, {top + "/{n}.png": "photo"} | masks))
    assert [each.name for each in dataset.path_columns] == ["image", "mask", "mask2", "mask3"]


@pytest.mark.parametrize(("offset", "roles"), [(0, ["image", "target"]), (100, ["image"])])
def test_pairs_are_told_through_what_hides_all_of_one_side(tmp_path, offset, roles):
    fog = Image.linear_gradient("L").resize((96, 72)).convert("RGB")
    for n in range(10):
        for top, image in ("hazy", Image.blend(photo(n), fog, 0.8)), ("day", photo(n, offset)):
            (tmp_path / top).mkdir(exist_ok=True)
            image.save(tmp_path / top / f"{n}.png")
    assert list(first_sample(read(tmp_path))) == roles


def test_many_folders_that_count_alike_are_classes_even_if_they_look_alike(tmp_path):
    build(tmp_path, {f"{letter}/{{n}}.png": "photo" for letter in "ABCDEFGHIJKLMNOPQRST"})
    dataset = read(tmp_path)
    assert (len(dataset.path_columns), len(dataset.samples.labels.names)) == (1, 20)


def test_many_edits_of_the_same_photos_have_one_target_and_may_be_classes(tmp_path):
    layout = {f"{name}/{{n}}.png": "darker" for name in ("blurred", "dots", "lines", "salt")}
    dataset = read(build(tmp_path, layout | {"clean/{n}.png": "photo"}))
    assert list(first_sample(dataset)) == ["image", "image2", "image3", "image4", "target"]
    assert "If those folders are classes, pass --files-only." in str(dataset.notes[0])
    assert len(read(tmp_path, files_only=True).samples.labels.names) == 5


def test_a_few_copies_elsewhere_make_no_channel_of_the_set(tmp_path):
    paths = [f"{n}.jpg" for n in range(10, 30)] + [f"tea{n}.jpg" for n in range(3)]
    touch(tmp_path, [f"pic/{path}" for path in paths] + [f"img/{path}" for path in paths[-3:]])
    touch(tmp_path, [f"masks/{path[:-4]}.png" for path in paths])
    images, masks = read(tmp_path).path_columns
    assert dict(zip(images.paths, masks.paths, strict=True))["pic/10.jpg"] == "masks/10.png"


def test_photos_of_masked_faces_that_were_gathered_in_one_folder_are_no_targets(tmp_path):
    layout = {
        "with_mask/{n}.jpg": "photo",
        "copy/mask_{n}.jpg": "photo",
        "bare/{word}.jpg": "other",
    }
    dataset = read(build(tmp_path, layout))
    assert (len(dataset.path_columns), dataset.samples.labels.names) == (1, ["bare", "with_mask"])
