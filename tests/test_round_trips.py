"""For every kind of dataset, no output moves a sample to another split, and an export is sound."""

import json
import random
import re
import shutil

import pandas as pd
import pytest

import preflight
from tests.readers.annotations.support import (
    BOX_LINE,
    DOTA_LINE,
    VIA_BOX,
    coco_document,
    cvat_image,
    cvat_xml,
    kitti_line,
    labelme_json,
    lay_out,
    via_document,
    voc_xml,
)
from tests.support import read_csv
from tests.test_safe_defaults import save_mask

SPELLINGS = [
    ("train", "val", "test"),
    ("train2017", "val2017", "test2017"),
    ("train_images", "valid_images", "test_images"),
    ("Training", "Validation", "Testing"),
]
KINDS = ("train", "val", "test")


def class_folders(root, samples):
    return lay_out(root, {f"{s.folder}/{s.label}/{s.name}.jpg": s.content for s in samples})


def zipped(root, samples):
    return shutil.make_archive(root, "zip", class_folders(root, samples))


def masks(root, samples):
    for sample in samples:
        save_mask(root / f"{sample.folder}/masks/{sample.name}.png")
    return lay_out(root, {f"{s.folder}/images/{s.name}.jpg": s.content for s in samples})


def masks_beside(root, samples):
    for sample in samples:
        save_mask(root / f"{sample.folder}/{sample.name}_mask.png")
    return lay_out(root, {f"{s.folder}/{s.name}.jpg": s.content for s in samples})


def captions(root, samples):
    files = {f"{s.folder}/{s.name}.jpg": s.content for s in samples}
    return lay_out(root, files | {f"{s.folder}/{s.name}.txt": "a red fox" for s in samples})


def competition(root, samples):
    files = {f"images/{s.name}.jpg": s.content for s in samples}
    for kind in {s.kind for s in samples}:
        lines = [f"{s.name},{s.label}\n" for s in samples if s.kind == kind]
        files[f"{kind}.csv"] = "id,label\n" + "".join(lines)
    return lay_out(root, files)


def frame(root, samples):
    lay_out(root, {f"images/{s.name}.jpg": s.content for s in samples})
    rows = [(str(root / f"images/{s.name}.jpg"), s.label, s.folder) for s in samples]
    return pd.DataFrame(rows, columns=["path", "label", "split"])


def table(root, samples):
    rows = frame(root, samples).assign(path=[s.name for s in samples], x1=1, y1=2, x2=30, y2=40)
    pd.concat([rows, rows.assign(x1=9)]).to_csv(root / "boxes.csv", index=False)
    return root / "boxes.csv"


def yolo_folder(root, samples):
    files = {f"images/{s.folder}/{s.name}.jpg": s.content for s in samples}
    return lay_out(root, files | {f"labels/{s.folder}/{s.name}.txt": BOX_LINE for s in samples})


def yolo_yaml(root, samples):
    lines = dict.fromkeys(f"{s.kind}: images/{s.folder}\n" for s in samples)
    (yolo_folder(root, samples) / "data.yaml").write_text("".join(lines) + "names: [cat]\n")
    return root / "data.yaml"


def coco(root, samples):
    files = {f"{s.folder}/{s.name}.jpg": s.content for s in samples}
    for folder in {s.folder for s in samples}:
        own = [s for s in samples if s.folder == folder]
        document = coco_document(*[{}] * len(own))
        for image, sample in zip(document["images"], own, strict=True):
            image["file_name"] = f"{sample.name}.jpg"
        files[f"annotations/instances_{folder}.json"] = json.dumps(document)
    return lay_out(root, files)


def voc(root, samples):
    files = {f"JPEGImages/{s.name}.jpg": s.content for s in samples}
    files |= {f"Annotations/{s.name}.xml": voc_xml() for s in samples}
    for kind in {s.kind for s in samples}:
        files[f"ImageSets/Main/{kind}.txt"] = "\n".join(s.name for s in samples if s.kind == kind)
    return lay_out(root, files)


def labelme(root, samples):
    files = {f"{s.folder}/{s.name}.jpg": s.content for s in samples}
    shapes = {f"{s.folder}/{s.name}.json": labelme_json(f"{s.name}.jpg") for s in samples}
    return lay_out(root, files | shapes)


def kitti(root, samples):
    files = {f"training/image_2/{s.name}.jpg": s.content for s in samples}
    files |= {f"training/label_2/{s.name}.txt": kitti_line() for s in samples}
    for kind in {s.kind for s in samples}:
        files[f"ImageSets/{kind}.txt"] = "\n".join(s.name for s in samples if s.kind == kind)
    return lay_out(root, files)


def dota(root, samples):
    files = {f"{s.folder}/images/{s.name}.jpg": s.content for s in samples}
    return lay_out(root, files | {f"{s.folder}/labelTxt/{s.name}.txt": DOTA_LINE for s in samples})


def cvat(root, samples):
    files = {f"images/{s.folder}/{s.name}.jpg": s.content for s in samples}
    images = [cvat_image(f"{s.name}.jpg", subset=s.folder) for s in samples]
    return lay_out(root, files | {"annotations.xml": cvat_xml(*images)})


def via(root, samples):
    files = {f"{s.folder}/{s.name}.jpg": s.content for s in samples}
    for folder in {s.folder for s in samples}:
        shapes = {f"{s.name}.jpg": [VIA_BOX] for s in samples if s.folder == folder}
        files[f"{folder}/via_region_data.json"] = json.dumps(via_document(shapes))
    return lay_out(root, files)


def draw_samples(seed):
    """One training image is sound. Any other may be damaged, and so may a whole split."""
    chance = random.Random(seed)
    samples = []
    for kind, folder in zip(KINDS[: chance.randint(2, 3)], SPELLINGS[seed], strict=False):
        damaged_share = chance.choice([0.3, 1] if samples else [0.3])
        for number in range(4):
            is_damaged = bool(samples) and chance.random() < damaged_share
            sample = {"kind": kind, "folder": folder, "name": f"{kind}-{number}"}
            sample |= {"label": "ab"[number % 2], "content": b"junk" if is_damaged else None}
            samples.append(sample)
    return list(pd.DataFrame(samples, dtype=object).itertuples())


def kinds_by_name(rows):
    stems = [(row["path"].rpartition("/")[2].removesuffix(".jpg"), row["split"]) for row in rows]
    return {name: next(kind for kind in KINDS if kind in split.lower()) for name, split in stems}


def own_name(path):
    """VIA's files are told apart by their folders."""
    return path.parent.name if path.name.startswith("via_") else path.name


@pytest.mark.parametrize("seed", range(len(SPELLINGS)))
@pytest.mark.parametrize(
    "build",
    [
        *(class_folders, zipped, masks, masks_beside, captions, competition, frame, table),
        *(yolo_folder, yolo_yaml, coco, voc, labelme, kitti, dota, cvat, via),
    ],
)
def test_samples_stay_in_their_splits_and_the_export_has_no_error(tmp_path, build, seed):
    samples = draw_samples(seed)
    sound = {s.name: s.kind for s in samples if s.content is None}
    options = {"grid": 0, "workers": 1, "progress": False}
    report = preflight.check(build(tmp_path / "set", samples), **options)
    report.write(out := tmp_path / "out")
    report.export(clean := tmp_path / "clean")
    assert kinds_by_name(read_csv(out / "cleaned.csv")) == sound
    for path in [*out.glob("cleaned.*.*"), *clean.rglob("*.txt"), *clean.glob("*/*.json")]:
        listed = {kind for kind in KINDS if re.search(rf"\b{kind}-\d", path.read_text())}
        assert all(kind in own_name(path).lower() for kind in listed), path

    shutil.rmtree(tmp_path / "set")
    again = preflight.check(clean / "cleaned.csv" if build in (frame, table) else clean, **options)
    assert again.ok and not again.summary["unread"], repr(again)
    if len(set(sound.values())) > 1:
        assert kinds_by_name(again.cleaned.to_dict("records")) == sound
    assert len(again.files.query("role == 'image'")) == len(sound)
