import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import preflight
from tests.support import messages, picture, rows_by_rule, save_picture, write_csv

SPARING = "duplicate,near-duplicate,repeated-row,split-leak,group-leak"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """a2 has the bytes of a, a3 and b2 are edited copies, and the two blanks are the same bytes."""
    folder = tmp_path_factory.mktemp("copies")
    for seed, name in enumerate("abcdef"):
        save_picture(folder / f"{name}.png", seed, (192, 144))
    shutil.copy(folder / "a.png", folder / "a2.png")
    ImageOps.mirror(picture(0, (192, 144))).save(folder / "a3.png")
    picture(1, (192, 144)).point(lambda value: value * 1.1).save(folder / "b2.png")
    for name in ("blank", "blank2"):
        Image.new("RGB", (192, 144)).save(folder / f"{name}.png")
    return folder


def check(folder, header, lines, **options):
    manifest = write_csv(
        folder / "train.csv", header.split(), [line.split(",") for line in lines.split()]
    )
    options.setdefault("image", "{id}.png")
    return preflight.check(manifest, ignore="unlisted-file,blank", grid=0, **options)


def test_copies_share_a_cluster_and_blanks_are_no_copies(folder):
    report = check(folder, "id", "c a b a2 b2 blank blank2 a3")
    assert rows_by_rule(report) == {"duplicate": [1, 3], "near-duplicate": [1, 2, 3, 4, 7]}
    clusters = dict(zip(report.findings["path"], report.findings["cluster"], strict=True))
    assert clusters == {"a.png": 1, "a2.png": 1, "a3.png": 1, "b.png": 2, "b2.png": 2}
    assert [text.split()[4] for text in messages(report, "duplicate")] == ["a2.png.", "a.png."]


def test_errors_spare_the_first_usable_file_with_all_its_rows(folder):
    lines = "a,,1 a2,x,1 a2,x,2 a2,x,2 a3,x,1 c,x,1"
    report = check(folder, "id label box", lines, error=f"{SPARING},missing-label")
    assert report.cleaned[["id", "box"]].to_numpy().tolist() == [["a2", 1], ["a2", 2], ["c", 1]]


def test_boxes_are_no_repeat_and_no_conflict(folder):
    lines = "a,cat,1 a,dog,2 a2,dog,1 a2,cat,2 b,cat,1 b2,dog,1 c,cat,1 c,dog,2 d,cat,1 d,cat,1"
    found = rows_by_rule(check(folder, "id label box", lines))
    assert (found["label-conflict"], found["repeated-row"]) == ([4, 5], [8, 9])


def test_the_files_of_one_row_are_no_copies(folder):
    pair = {"image": ["{left}.png", "{right}.png"]}
    assert check(folder, "left right", "a,a2 b,b2 c,d", **pair).findings.empty
    report = check(folder, "left right", "a,c a2,b b2,d", error=SPARING, **pair)
    assert report.cleaned["left"].tolist() == ["a", "b2"]


def test_a_leak_is_spared_in_test_then_validation(folder):
    lines = "a,train a2,val a3,test b,train b2,valid c,train c,val d,train e,"
    assert rows_by_rule(check(folder, "id split", lines))["split-leak"] == list(range(7))
    report = check(folder, "id split", lines, error=SPARING)
    kept = report.cleaned.fillna("").agg(",".join, axis=1).tolist()
    assert kept == ["a3,test", "b2,valid", "c,val", "d,train", "e,"]


def test_a_picture_survives_leaks_of_both_kinds(folder):
    lines = "a,train,1 a2,val,2 c,test,2 d,train,-1 e,test,-1 f,train, b,test,"
    report = check(folder, "id split patient", lines, group="patient", error=SPARING)
    assert rows_by_rule(report) == {"group-leak": [1, 2]}
    assert report.rejected["id"].tolist() == ["a2"]


def test_another_manifest_raises_only_leaks_and_is_not_counted(folder):
    rows = [["a3", 9], ["c", 9], ["gone", 9], ["b", 2], ["b2", 9]]
    other = write_csv(folder / "holdout.csv", ["id", "patient"], rows)
    options = {"against": other, "against_image": "{id}.png", "group": "patient"}
    report = check(folder, "id patient", "a,1 c,1 d,2 e,3", error="split-leak", **options)
    assert rows_by_rule(report) == {"split-leak": [0, 1], "group-leak": [2]}
    assert "holdout.csv" in messages(report, "split-leak")[0]
    assert (report.summary["rows"]["total"], report.summary["rows"]["kept"]) == (4, 2)
    assert len(report.files) == 4
    assert report.summary["notices"] == ["Not checked in full: 'gone.png'."]


def test_classes_before_and_after(folder):
    report = check(
        folder, "id label split", "a,cat,train gone,dog,train c,cat,val lost,cat,val d,,val"
    )
    assert rows_by_rule(report)["missing-label"] == [4]
    (lost,) = messages(report, "class-lost")
    assert "'dog'" in lost
    assert report.summary["classes"] == {
        "train": {"cat": {"before": 1, "after": 1}, "dog": {"before": 1, "after": 0}},
        "val": {"cat": {"before": 2, "after": 1}},
    }


def test_a_group_leaks_however_its_accents_are_encoded(folder):
    composed, decomposed = "Zo\u00eb", "Zoe\u0308"
    lines = f"a,train,{composed} c,val,{decomposed} d,val,Max"
    report = check(folder, "id split patient", lines, group="patient")
    assert rows_by_rule(report) == {"group-leak": [0, 1]}
    other = write_csv(folder / "holdout.csv", ["id", "patient"], [["b", decomposed]])
    options = {"against": other, "against_image": "{id}.png", "group": "patient"}
    report = check(folder, "id patient", f"c,{composed} d,Max", **options)
    assert rows_by_rule(report) == {"group-leak": [0]}


def test_frames_of_a_fixed_camera_are_copies_only_with_the_same_objects(tmp_path):
    frame = picture(0, (192, 144))
    left, right = "10,10,40,40", "152,10,182,40"
    boxes = [f"cat,{left}", f"cat,{right}", f"dog,{left}", "cat,80,60,110,90"]
    for number, each in enumerate([frame, ImageOps.mirror(frame), frame, frame]):
        each.save(tmp_path / f"{number}.jpg", quality=90 + number)
    lines = " ".join(f"{number},{box}" for number, box in enumerate(boxes))
    report = check(tmp_path, "id label xmin ymin xmax ymax", lines, image="{id}.jpg")
    assert rows_by_rule(report) == {"near-duplicate": [0, 1]}

    frame.resize((384, 288)).save(tmp_path / "2.jpg")
    report = check(tmp_path, "id label xmin ymin xmax ymax", lines, image="{id}.jpg")
    assert 2 in rows_by_rule(report)["label-conflict"]


@pytest.mark.parametrize(
    ("box", "is_copy"), [("20,20,140,70", True), ("20,20,50,50", False), ("0,125,160,160", False)]
)
def test_a_large_object_may_be_boxed_loosely_in_a_copy(tmp_path, box, is_copy):
    for number in range(2):
        picture(0, (160, 160)).save(tmp_path / f"{number}.jpg", quality=80 + number)
    lines = f"0,cat,20,20,140,140 1,cat,{box}"
    report = check(tmp_path, "id label xmin ymin xmax ymax", lines, image="{id}.jpg")
    assert rows_by_rule(report) == ({"near-duplicate": [0, 1]} if is_copy else {})


@pytest.mark.parametrize("turn", Image.Transpose)
def test_boxes_turn_only_with_their_picture(tmp_path, turn):
    frame, box = picture(0, (160, 160)), (10, 40, 40, 60)
    area = Image.new("L", frame.size)
    area.paste(255, box)
    lines = " ".join(
        f"{number},cat,{','.join(map(str, corners))}"
        for number, corners in enumerate([box, area.transpose(turn).getbbox()])
    )

    def findings(second, **options):
        frame.save(tmp_path / "0.jpg", quality=90)
        second.save(tmp_path / "1.jpg", quality=80, **options)
        report = check(tmp_path, "id label xmin ymin xmax ymax", lines, image="{id}.jpg")
        return rows_by_rule(report)

    assert findings(frame) == {}
    assert findings(frame.transpose(turn)) == {"near-duplicate": [0, 1]}
    exif = Image.Exif()
    exif[274] = 3
    assert findings(frame.transpose(turn), exif=exif)["near-duplicate"] == [0, 1]


@pytest.mark.parametrize(
    ("first", "second", "is_augmented"),
    [
        ("p{}_jpg.rf.0a1", "p{}_jpg.rf.9f2", True),
        ("p{}", "p{}_flip", True),
        ("p{}", "p{}_1", True),
        ("p{}", "p{}_copy", False),
        ("p{}_1", "p{}_2", False),
    ],
)
def test_augmented_copies_are_a_note_within_a_split(tmp_path, first, second, is_augmented):
    pairs = [(first.format(seed), second.format(seed)) for seed in range(6)]
    for seed, (original, edit) in enumerate(pairs):
        save_picture(tmp_path / f"{original}.png", seed, (192, 144))
        ImageOps.mirror(picture(seed, (192, 144))).save(tmp_path / f"{edit}.png")
    names = [name for pair in pairs for name in pair]
    lines = " ".join([f"{names[0]},val", *(f"{name},train" for name in names[1:])])
    report = check(tmp_path, "id split", lines)
    found = rows_by_rule(report)
    assert found["split-leak"] == [0, 1]
    assert len(found["near-duplicate"]) == (2 if is_augmented else 12)
    assert ("augmented" in str(report)) == is_augmented
    assert len(check(tmp_path, "id split", lines, error="near-duplicate").cleaned) == 6


@pytest.mark.parametrize(("turned", "conflicts"), [(1, 4), (4, 2)])
def test_an_edit_that_often_parts_two_classes_makes_no_copy(tmp_path, turned, conflicts):
    for seed in range(5):
        save_picture(tmp_path / f"six/a{seed}.png", seed, (192, 144))
    save_picture(tmp_path / "nine/resized.jpg", 4, (192, 144))
    for seed in range(turned):
        picture(seed, (192, 144)).rotate(180).save(tmp_path / f"nine/b{seed + 10}.png")
    assert len(rows_by_rule(preflight.check(tmp_path, grid=0))["label-conflict"]) == conflicts


def test_a_few_mirrored_copies_in_large_classes_stay_conflicts(tmp_path):
    for seed in range(40):
        save_picture(tmp_path / f"{['cat', 'dog'][seed % 2]}/a{seed}.png", seed, (192, 144))
    for seed in (0, 2, 4, 6):
        picture(seed, (192, 144)).rotate(180).save(tmp_path / f"dog/b{seed + 100}.png")
    assert len(rows_by_rule(preflight.check(tmp_path, grid=0))["label-conflict"]) == 8


def test_turned_copies_under_several_labels_are_no_placeholder(tmp_path):
    for turn in range(6):
        (tmp_path / f"class{turn % 3}").mkdir(exist_ok=True)
        turned = picture(0, (192, 144)).transpose(Image.Transpose(turn))
        turned.save(tmp_path / f"class{turn % 3}/{'abcdef'[turn]}.png")
    assert set(rows_by_rule(preflight.check(tmp_path, grid=0))) == {
        "label-conflict",
        "near-duplicate",
    }


@pytest.mark.parametrize(("ground", "ink"), [(0, 255), (255, 0)])
def test_single_dots_are_copies_only_by_their_bytes(tmp_path, ground, ink):
    for number, place in enumerate([(10, 20), (10, 20), (10, 21), (20, 10), (39, 20)]):
        pixels = np.full((50, 50), ground, np.uint8)
        pixels[place] = ink
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    assert rows_by_rule(preflight.check(tmp_path, grid=0)) == {"duplicate": [0, 1]}


@pytest.mark.parametrize(
    ("shared", "brightness", "is_conflict"), [(0.6, 1, True), (0, 1.15, True), (0.6, 1.15, False)]
)
def test_among_alike_pictures_a_turned_one_of_another_class_must_match_closely(
    tmp_path, shared, brightness, is_conflict
):
    outline = picture(99, (192, 144))
    photos = [Image.blend(picture(seed, (192, 144)), outline, shared) for seed in range(12)]
    photos.append(ImageEnhance.Brightness(ImageOps.flip(photos[0])).enhance(brightness))
    for number, photo in enumerate(photos):
        photo.save(tmp_path / f"{number}.png")
    lines = " ".join(f"{number},m" for number in range(12))
    assert rows_by_rule(check(tmp_path, "id label", f"{lines} 12,m")) == {"near-duplicate": [0, 12]}
    found = rows_by_rule(check(tmp_path, "id label", f"{lines} 12,w"))
    assert ("label-conflict" in found) == is_conflict


def test_a_small_circle_and_a_small_square_are_no_conflict_but_a_copy_is(tmp_path):
    circle, square = Image.new("L", (64, 64)), Image.new("L", (64, 64))
    ImageDraw.Draw(circle).ellipse((20, 36, 33, 49), 255)
    ImageDraw.Draw(square).rectangle((21, 37, 32, 48), 255)
    for number, drawing in enumerate([circle, square, ImageOps.mirror(circle)]):
        drawing.save(tmp_path / f"{number}.png")
    assert rows_by_rule(check(tmp_path, "id label", "0,a 1,a")) == {"near-duplicate": [0, 1]}
    assert not rows_by_rule(check(tmp_path, "id label", "0,a 1,b"))
    assert rows_by_rule(check(tmp_path, "id label", "0,a 2,b"))["label-conflict"] == [0, 1]


def test_a_fixed_camera_may_save_its_frames_at_two_sizes(tmp_path):
    frame = picture(0, (384, 288))
    later = frame.copy()
    later.paste(frame.crop((200, 100, 220, 120)).point(lambda level: level + 60), (200, 100))
    pictures = [frame, frame.resize((192, 144)), later.resize((192, 144))]
    pictures += [picture(seed, [(384, 288), (192, 144)][seed % 2]) for seed in range(1, 9)]
    for number, each in enumerate(pictures):
        each.save(tmp_path / f"{number}.png")
    labels = ["cat", "dog", "owl", *["cat"] * 8]
    lines = " ".join(f"{number},{label},10,10,40,40" for number, label in enumerate(labels))
    report = check(tmp_path, "id label xmin ymin xmax ymax", lines)
    assert rows_by_rule(report)["label-conflict"] == [0, 1]


@pytest.mark.parametrize(("side", "gain"), [(22, 1), (80, 1.15)])
def test_a_subject_on_a_plain_ground_is_no_plain_shape(tmp_path, side, gain):
    def on_white(seed):
        photo = Image.new("RGB", (200, 200), "white")
        subject = picture(seed, (side, side)).point(lambda level: level * 2 // 3)
        photo.paste(subject, (20 + 13 * seed, 63))
        return photo

    for name in "ab":
        (tmp_path / name).mkdir()
    for seed in range(6):
        on_white(seed).save(tmp_path / f"a/{seed}.jpg", quality=95)
    ImageEnhance.Brightness(on_white(0)).enhance(gain).save(tmp_path / "b/6.jpg", quality=85)
    assert rows_by_rule(preflight.check(tmp_path, grid=0))["label-conflict"] == [0, 6]
