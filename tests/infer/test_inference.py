import hashlib
import random
import shlex
from dataclasses import dataclass, field

import pandas as pd
import pytest

from preflight.storage.storage import Storage
from tests.readers.support import (
    flags_of,
    infer,
    locate,
    options_of,
    paths_by_role,
    read,
    read_table,
    refusal,
    saved,
    touch,
)


def rows_of(count):
    """Cells of many kinds, of which each layout below uses a few."""
    return [
        {
            "n": str(number),
            "hex": hashlib.md5(bytes(number)).hexdigest()[:16],
            "uid": f"1.2.276.{number * 7}.1517875201.{number}",
            "bit": str(number % 2),
            "pet": ["cat", "dog", "fox"][number % 3],
            "kind": f"kind {chr(97 + number % 20)}",
            "patient": str(1000 + number // 2),
            "split": "val" if number % 7 == 0 else "train",
            "part": str(number // 45),
            "ext": "png" if number % 22 == 11 else "jpg",
        }
        for number in range(count)
    ]


def build(folder, header, line, files, count=60, name="train.csv"):
    rows = rows_of(count)
    touch(folder, [pattern.format(**row) for pattern in files for row in rows])
    lines = [header] * bool(header) + [line.format(**row) for row in rows]
    return saved(folder, "\n".join(lines), name)


def expected(pattern, count=60):
    return [pattern.format(**row) for row in rows_of(count)]


# The header, a line, the argument of --image, the images, and other files around them.
LAYOUTS = {
    "paths": ("path", "a/{n}.jpg", "{path}", "a/{n}.jpg", "backup/a/{n}.jpg"),
    "windows paths": ("path", ".\\a\\{n}.jpg", "{path}", "a/{n}.jpg"),
    "beside the manifest": ("id", "{n}", "{id}.png", "{n}.png"),
    "masks beside": (
        "image_id,grade", "{hex},{bit}", "train_images/{image_id}.tiff",
        "train_images/{hex}.tiff", "train_label_masks/{hex}_mask.tiff",
    ),
    "masks of the same name": ("id", "{n}", "image/{id}.png", "image/{n}.png", "label/{n}.png"),
    "masks in the same folder": ("id", "{n}", "a/{id}_sat.jpg", "a/{n}_sat.jpg", "a/{n}_mask.png"),
    "under a folder named like masks": (
        "id", "{n}", "seg/a/{id}.png", "seg/a/{n}.png", "seg/gt/{n}.png",
    ),
    "extension included": (
        "ImageId,EncodedPixels", "{patient}.jpg,{n} 1", "train_v2/{ImageId}",
        "train_v2/{patient}.jpg",
    ),
    "test set of the same names": ("id", "{n}", "train/{id}.png", "train/{n}.png", "test/{n}.png"),
    "dotted ids": ("ImageId, rle", "{uid},-1", "png/{ImageId}.png", "png/{uid}.png"),
    "patient folders": (
        "patient_id,image_id", "{patient},{n}", "t/{patient_id}/{image_id}.dcm",
        "t/{patient}/{n}.dcm",
    ),
    "two cells in the name": (
        "patient_id,image_id", "{patient},{n}", "{patient_id}_{image_id}.png", "{patient}_{n}.png",
    ),
    "first letters": (
        "id,url,landmark_id", "{hex},http://127.0.0.1:9/{n}.jpg,{n}",
        "train/{id[0]}/{id[1]}/{id[2]}/{id}.jpg", "train/{hex[0]}/{hex[1]}/{hex[2]}/{hex}.jpg",
    ),
    "pairs of letters": (
        "id", "{hex}", "{id[0]}{id[1]}/{id[2]}{id[3]}/{id}.jpg",
        "{hex[0]}{hex[1]}/{hex[2]}{hex[3]}/{hex}.jpg",
    ),
    "first folder absent": (
        "Path", "Set-v1/train/p{patient}/s{bit}/view.jpg", "Path",
        "train/p{patient}/s{bit}/view.jpg",
    ),
    "first folder renamed": ("path", "v1/{pet}/{n}.jpg", "path", "v2/{pet}/{n}.jpg"),
    "a folder above": ("path", "{pet}/{n}.jpg", "a/b/{path}", "a/b/{pet}/{n}.jpg"),
    "another machine": ("path", "/home/me/x/{n}.jpg", "path", "images/{n}.jpg"),
    "a Windows machine": ("path", "C:\\x\\{pet}\\{n}.jpg", "path", "{pet}/{n}.jpg"),
    "stems": ("img", "{hex}.jpg", "train/{img}", "train/{hex}.jpg", "train_masks/{hex}_mask.gif"),
    "converted files": ("img", "{hex}.dcm", "png/{img.stem}.png", "png/{hex}.png"),
    "class folders": ("id,label", "{n},{pet}", "a/{label}/{id}.jpg", "a/{pet}/{n}.jpg"),
    "many class folders": ("id,label", "{n},{kind}", "{label}/{id}.jpg", "{kind}/{n}.jpg"),
    "names repeat in classes": (
        "file,label", "{patient}.jpg,{bit}", "{label}/{file}", "{bit}/{patient}.jpg",
    ),
    "split and class": (
        "id,label,split", "{n},{pet},{split}", "{split}/{label}/{id}.jpg", "{split}/{pet}/{n}.jpg",
    ),
    "classes not in the manifest": ("id,label", "{n},{bit}", "id", "train/{kind}/{n}.jpg"),
    "splits not in the manifest": ("file", "{n}.jpg", "file", "{split}/{n}.jpg"),
    "parts": ("id", "{hex}", "id", "part_{part}/images/{hex}.jpg"),
    "study folders": ("id", "{uid}", "id", "dicom/{hex}/{n}.1/{uid}.dcm"),
    "mixed extensions": ("id", "{n}", "id", "images/{n}.{ext}"),
    "label first": ("label,id", "{bit},{n}", "a/{id}.png", "a/{n}.png"),
    "label first, no header": ("", "{bit},{n}", "a/{col2}.png", "a/{n}.png"),
    "boxes with their own ids": (
        "id,image_id", "{n},{part}", "a/{image_id}.png", "a/{part}.png", "a/{n}.png",
    ),
    "a prefix": ("id", "{n}", "a/img{id}.png", "a/img{n}.png"),
    "a folder for each id": ("id", "{hex}", "a/{id}/photo.png", "a/{hex}/photo.png"),
    "id twice": (
        "id", "{hex}", "{id}/images/{id}.png", "{hex}/images/{hex}.png", "{hex}/masks/{n}.png",
    ),
    "no extension": ("id", "{uid}", "scans/{id}", "scans/{uid}"),
    "other files of the id": ("id", "{n}", "a/{id}.jpg", "a/{n}.jpg", "a/{n}.txt", "b/{n}.npy"),
    "annotation column": ("xml,id", "a/{n}.xml,{n}", "a/{id}.jpg", "a/{n}.jpg", "a/{n}.xml"),
    "name and path": ("name,path", "{n}.jpg,a/{n}.jpg", "{path}", "a/{n}.jpg", "b/{n}.jpg"),
    "unnamed column": (",label", "{hex},{pet}", "a/{col1}.jpg", "a/{hex}.jpg"),
    "braces in a folder": ("id", "{n}", "{{a}}/{id}.jpg", "{{a}}/{n}.jpg"),
    "hidden copies": ("id", "{n}", "a/{id}.jpg", "a/{n}.jpg", ".cache/{n}.jpg", "__MACOSX/{n}.jpg"),
}  # fmt: skip


@pytest.mark.parametrize("case", LAYOUTS.values(), ids=LAYOUTS)
def test_finds_each_layout_even_with_nine_files_in_ten_missing(tmp_path, case):
    header, line, argument, *files = case
    manifest = build(tmp_path, header, line, files)
    paths = expected(files[0])
    layout = infer(manifest)
    assert flags_of(layout)[:2] == ["--image", argument]
    assert {each.name: each.paths for each in layout.path_columns if not each.guessed} == {
        "image": paths
    }
    assert layout.path_columns[0].inferred

    left = paths[::11]
    for path in set(paths) - set(left):
        (tmp_path / path).unlink()
    found = infer(manifest).path_columns[0].paths
    assert found[::11] == left
    assert [path for path in found if (tmp_path / path).exists()] == [p for p in paths if p in left]


@pytest.mark.parametrize("count", [3, 4])
def test_a_few_rows_tell_ids_from_classes(tmp_path, count):
    touch(tmp_path, expected("a/{n}.png", count - 1))
    assert flags_of(infer(build(tmp_path, "", "{bit},{n}", [], count)))[1] == "a/{col2}.png"


def test_classes_that_number_their_files_alike_are_no_tie_in_a_partial_copy(tmp_path):
    touch(tmp_path, random.Random(1).sample(expected("{bit}/{patient}.jpg", 700), 70))
    manifest = build(tmp_path, "file,label", "{patient}.jpg,{bit}", [], 700)
    assert flags_of(infer(manifest)) == ["--image", "{label}/{file}"]


def offered(message):
    return [shlex.split(line) for line in message.splitlines()[1:]]


@pytest.mark.parametrize(
    "files",
    [
        ["train/{n}_blue.png", "train/{n}_green.png", "train/{n}_red.png", "train/{n}_yellow.png"],
        ["disp_occ_0/{n}.png", "image_2/{n}.png", "image_3/{n}.png"],
        ["a/{n}.jpg", "a/{n}.png"],
        ["images/{n}.png", "resized/{n}.png"],
        ["{n}/left.png", "{n}/right.png"],
    ],
)
def test_a_tie_prints_each_candidate_as_a_flag(tmp_path, files):
    manifest = build(tmp_path, "image_id", "{n}", files)
    flags = [["--image", pattern.replace("{n}", "{image_id}")] for pattern in files]
    assert offered(refusal(locate, manifest)) == flags


def test_a_tie_that_no_template_can_settle_prints_roots(tmp_path):
    manifest = build(tmp_path, "path", "/old/{n}.jpg", ["a/{n}.jpg", "b/{n}.jpg"])
    layouts = [locate(manifest, **options_of(each)) for each in offered(refusal(locate, manifest))]
    assert [layout.root for layout in layouts] == [str(tmp_path / "a"), str(tmp_path / "b")]


def test_two_columns_of_ids_tie(tmp_path):
    manifest = build(tmp_path, "one,two", "{n},{hex}", ["a/{n}.jpg", "a/{hex}.jpg"])
    assert len(offered(refusal(locate, manifest))) == 2


def test_a_word_of_the_manifests_name_settles_a_tie(tmp_path):
    files = ["train/{n}.png", "test/{n}.png", "train_labels/{n}.png"]
    for name, folder in (("trainLabels.csv", "train"), ("TEST-2.txt", "test")):
        manifest = build(tmp_path, "id", "{n}", files, name=name)
        assert flags_of(infer(manifest))[:2] == ["--image", f"{folder}/{{id}}.png"]


@pytest.mark.parametrize("name", ["train_v2.csv", "t.csv", "flair.csv"])
def test_the_manifests_name_picks_no_modality(tmp_path, name):
    files = [f"{{hex}}/{{hex}}_{scan}.png" for scan in ("flair", "t1", "t2")]
    assert len(offered(refusal(locate, build(tmp_path, "id", "{hex}", files, 8, name)))) == 3


@pytest.mark.parametrize(
    ("header", "line", "file"),
    [
        ("patientId,pneumonia", "{hex},{bit}", "figures/{bit}.jpg"),
        ("pneumonia", "{bit}", "figures/{bit}.jpg"),
        ("", "{hex},{pet}", "icons/{pet}.png"),
        ("id,species_id", "{patient},{part}", "icons/{part}.png"),
        ("image,breed", "9{n},{pet}", "{pet}/cover.png"),
    ],
)
def test_labels_are_not_taken_for_file_names(tmp_path, header, line, file):
    assert "No file was found" in refusal(locate, build(tmp_path, header, line, [file]))


def test_a_table_of_boxes_may_name_few_pictures(tmp_path):
    manifest = build(tmp_path, "id,scene,x", "{n},{pet},{n}.5", ["a/{pet}.png"])
    assert flags_of(infer(manifest)) == ["--image", "a/{scene}.png"]


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("{n}", "a/{n:0>6}.jpg"),
        ("{n}", "a/{n:0>2}.jpg"),
        ("{n}.jpg", "{n:0>4}.jpg"),
        ("{n}", "a/COCO_train2014_{n:0>12}.jpg"),
        ("{n}", "case_{n:0>3}.png"),
    ],
)
def test_ids_that_are_padded_only_on_disk(tmp_path, line, file):
    manifest = build(tmp_path, "id", line, [file])
    (tmp_path / expected(file)[3]).unlink()
    assert paths_by_role(infer(manifest)) == {"image": expected(file)}


def test_a_file_that_was_moved_away_or_is_in_the_wrong_class_is_missing(tmp_path):
    manifest = build(tmp_path, "id,label", "{n},{pet}", ["a/{pet}/{n}.jpg"])
    (tmp_path / "a/cat/0.jpg").rename(tmp_path / "a/dog/0.jpg")
    assert infer(manifest).path_columns[0].paths[0] == "a/cat/0.jpg"
    manifest = build(tmp_path / "flat", "id", "{n}", ["images/{n}.jpg"], count=5)
    touch(tmp_path, ["flat/trash/0.jpg"])
    (tmp_path / "flat/images/0.jpg").unlink()
    assert flags_of(infer(manifest)) == ["--image", "images/{id}.jpg"]


def test_namesakes_in_another_folder_do_not_stand_in_for_written_paths(tmp_path):
    manifest = build(tmp_path, "path,n", "train/{n}.jpg,{n}", ["test/{n}.jpg"])
    message = refusal(locate, manifest)
    assert str(tmp_path / "train" / "0.jpg") in message
    assert "--root" in message


def test_a_few_files_of_a_long_manifest_are_enough(tmp_path):
    manifest = build(tmp_path, "id", "{hex}", [], count=5000)
    touch(tmp_path, expected("slides/{hex}.tiff", 5000)[777::2000])
    assert flags_of(infer(manifest)) == ["--image", "slides/{id}.tiff"]


def test_further_columns_of_paths_are_checked(tmp_path):
    line = "m/{n}.png,l/{n}.png,r/{n}.png,gone/{hex}.png,http://127.0.0.1:9/{n}.png"
    manifest = build(
        tmp_path, "mask_path,left,right,old,url", line, ["l/{n}.png", "r/{n}.png", "m/{n}.png"]
    )
    layout = infer(manifest)
    roles = [
        (each.name, each.columns, each.inferred, each.optional) for each in layout.path_columns
    ]
    assert roles == [
        ("image", (1,), True, False),
        ("image2", (2,), True, True),
        ("mask", (0,), True, True),
    ]
    assert list(paths_by_role(locate(manifest, image=["right"]))) == ["image"]


def test_columns_of_the_same_names_go_to_their_own_folders(tmp_path):
    files = ["left/{n}.png", "right/{n}.png", "masks/{n}.png"]
    manifest = build(tmp_path, "left,right,mask", "{n}.png,{n}.png,{n}.png", files)
    assert list(paths_by_role(infer(manifest)).values()) == list(map(expected, files))


def test_a_column_of_masks_that_is_mostly_blank_is_still_found(tmp_path):
    lines = [f"{n},{'m/0.png' * (n == 700)}" for n in range(1000)]
    touch(tmp_path, ["m/0.png", "a/1.png", "a/2.png"])
    layout = infer(saved(tmp_path, "\n".join(["id,mask", *lines])))
    assert flags_of(layout)[:4] == ["--image", "a/{id}.png", "--mask", "{mask}"]


@pytest.mark.parametrize(
    ("options", "other"),
    [
        ({"mask": ["label/{id}.png"]}, "label/{n}.png"),
        ({"mask": ["id"]}, "label/{n}.png"),
        ({"mask": ["id"]}, "gt/{n}_mask.gif"),
        ({"target": ["big/{id}.png"]}, "big/{n}.png"),
    ],
)
def test_the_image_is_inferred_beside_a_named_role(tmp_path, options, other):
    layout = infer(build(tmp_path, "id", "{n}", ["image/{n}.png", other]), **options)
    assert list(paths_by_role(layout).values()) == [expected("image/{n}.png"), expected(other)]
    assert [column.inferred for column in layout.path_columns] == [True, False]


@pytest.mark.parametrize("role", ["image", "mask", "target"])
@pytest.mark.parametrize("column", ["target", "pet"])
def test_a_column_of_classes_gets_a_hint_at_label(tmp_path, role, column):
    manifest = build(tmp_path, "id,target,pet", "{n},{bit},{pet}", ["a/{n}.png"])
    assert f"--label {column}" in refusal(locate, manifest, **{role: [column]})


def test_urls_are_only_used_when_named(tmp_path):
    manifest = build(
        tmp_path, "url", "http://me:secret@127.0.0.1:9/{n}.jpg?key=secret", ["{n}.jpg"]
    )
    message = refusal(locate, manifest)
    assert "--image url" in message
    assert "secret" not in message
    assert infer(manifest, image=["url"]).path_columns[0].paths == manifest.column(0)


def test_a_url_among_paths_is_not_fetched_unasked(tmp_path):
    touch(tmp_path, ["1.jpg", "2.jpg"])
    manifest = saved(tmp_path, "path\n1.jpg\n2.jpg\nhttp://127.0.0.1:9/3.jpg\n")
    assert "add --image path" in refusal(locate, manifest)
    assert infer(manifest, image=["path"]).path_columns[0].paths == manifest.column(0)


def test_a_first_word_that_names_a_file_is_not_lost_as_a_header(tmp_path):
    touch(tmp_path, ["a/apple.jpg", "a/pear.jpg", "a/plum.jpg"])
    assert "a header or a row" in refusal(locate, saved(tmp_path, "apple\npear\nplum\n"))
    assert flags_of(infer(saved(tmp_path, "fruit\npear\nplum\n"))) == ["--image", "a/{fruit}.jpg"]


def test_a_column_of_masks_is_checked_even_if_all_are_absent(tmp_path):
    manifest = build(tmp_path, "path,mask", "a/{n}.jpg,m/{n}.png", ["a/{n}.jpg", "b/{n}.png"])
    assert paths_by_role(infer(manifest))["mask"] == expected("m/{n}.png")


def test_small_numbers_do_not_match_the_files_of_another_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    touch(tmp_path, ["other/images/1.png", "other/images/2.png", "dog_1.png", "dog_2.png"])
    assert "No file was found" in refusal(locate, build(tmp_path / "lists", "id", "{n}", []))


def test_roots_that_inference_tries(tmp_path, monkeypatch):
    touch(tmp_path, expected("data/images/{n}.jpg"))
    beside = build(tmp_path / "data/annotations", "id", "{n}", [])
    assert flags_of(infer(beside)) == ["--image", "../images/{id}.jpg"]
    unrelated = build(tmp_path / "data/other", "id", "{n}", [])
    assert "No file was found" in refusal(locate, unrelated)
    assert flags_of(infer(unrelated, root=tmp_path))[:2] == ["--root", str(tmp_path)]
    monkeypatch.chdir(tmp_path)
    assert infer(unrelated).root == str(tmp_path)
    assert infer(read_table(pd.DataFrame({"id": [7.0]}))).path_columns[0].paths == [
        "data/images/7.jpg"
    ]
    from_here = infer(build(tmp_path / "data", "path", "data/images/{n}.jpg", []))
    assert (from_here.root, flags_of(from_here)) == (str(tmp_path), ["--image", "{path}"])


def test_a_folder_manifest_is_its_own_root(tmp_path):
    touch(tmp_path, ["cat/1.jpg", "2.jpg", "3.jpg"])
    layout = read(tmp_path)
    assert (layout.root, flags_of(layout)) == (str(tmp_path), [])


@dataclass
class WatchedStorage(Storage):
    can_list: bool = True
    calls: list = field(default_factory=list)

    def __post_init__(self):
        super().__init__()

    def read_folders(self, locations):
        self.calls += [[location] for location in locations]
        return super().read_folders(locations) if self.can_list else [None] * len(locations)

    def files_exist(self, locations):
        self.calls.append(locations)
        return super().files_exist(locations)


def test_usual_folders_are_probed_where_nothing_can_be_listed(tmp_path):
    manifest = build(tmp_path, "id,label", "{hex},{pet}", ["train/{hex}.png"])
    storage = WatchedStorage(can_list=False)
    assert flags_of(locate(manifest, storage=storage)) == ["--image", "train/{id}.png"]
    assert len(storage.calls) < 10


def test_the_search_is_bounded_and_never_probes_a_giant_cell(tmp_path):
    for number in range(400):
        (tmp_path / f"{chr(97 + number % 20)}x/{chr(97 + number // 20)}x").mkdir(parents=True)
    storage = WatchedStorage()
    manifest = build(tmp_path, "id,rle", "{n}," + "{n} 5 " * 2000, [])
    assert len(refusal(locate, manifest, storage=storage)) < 2000
    assert len(storage.calls) < 400
    assert max(len(path) for call in storage.calls for path in call) < 500
