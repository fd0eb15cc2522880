"""Draw the sample detection set, which is labelled twice: for YOLO and for COCO."""

import json
import random
from pathlib import Path

from drawing import SUBJECTS, Canvas, sky
from PIL import Image

SEED = 300
SIZE = WIDTH, HEIGHT = 320, 240
CLASSES = ["car", "house", "tree"]
SPLITS = ["train"] * 9 + ["val"] * 3

Box = list[int]  # Class, x, y, width and height.


def street(seed: int) -> tuple[Image.Image, list[Box]]:
    canvas = Canvas(SIZE, random.Random(seed))
    vary = canvas.chance.uniform
    sky(canvas)
    canvas.ridge(canvas.colour((0.4, 0.7), 0.3, 0.65), vary(0.35, 0.5), vary(0.03, 0.1))
    canvas.ridge(canvas.colour((0.17, 0.3), 0.55, 0.8), vary(0.5, 0.6), 0.03)
    classes = canvas.chance.sample(range(len(CLASSES)), canvas.chance.randint(2, 3))
    for place, index in enumerate(classes):
        canvas.place((place + 0.5) / len(classes), vary(0.68, 0.95), vary(0.22, 0.29), place + 1)
        SUBJECTS[CLASSES[index]](canvas)
    mask, boxes = canvas.mask.resize(SIZE, Image.Resampling.NEAREST), []
    for place, index in enumerate(classes):
        left, top, right, bottom = mask.point([v == place + 1 for v in range(256)]).getbbox()
        boxes.append([index, left, top, right - left, bottom - top])
    return canvas.picture.resize(SIZE, Image.Resampling.BOX), boxes


def plant_faults(labels: list[list[Box]]) -> None:
    labels[1][0][3] = 0  # No width.
    labels[3][1][0] = len(CLASSES)  # A class past the last.
    labels[5][0][1] += WIDTH  # Off the image.
    labels[6][-1][3] = WIDTH + 12 - labels[6][-1][1]  # Past the right edge.
    labels[7].append(labels[7][0])  # Labelled twice.


def yolo_line(index: int, x: int, y: int, width: int, height: int) -> str:
    shares = (x + width / 2) / WIDTH, (y + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT
    return f"{index} {' '.join(f'{share:.6f}' for share in shares)}\n"


def coco_file(paths: list[str], labels: list[list[Box]]) -> str:
    images = [
        {"id": number, "file_name": path, "width": WIDTH, "height": HEIGHT}
        for number, path in enumerate(paths, 1)
    ]
    objects = [
        {"image_id": number, "category_id": index + 1, "bbox": box, "area": box[2] * box[3]}
        for number, boxes in enumerate(labels, 1)
        for index, *box in boxes
    ]
    sections = {
        "images": images,
        "annotations": [{"id": n, **each, "iscrowd": 0} for n, each in enumerate(objects, 1)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)],
    }
    lists = (
        f'"{key}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]"
        for key, entries in sections.items()
    )
    return "{\n" + ",\n".join(lists) + "\n}\n"


def make_detection(folder: Path) -> None:
    pictures, labels = zip(*(street(SEED + n) for n in range(len(SPLITS))), strict=True)
    plant_faults(labels)
    stems = [f"{split}/street_{number:02}" for number, split in enumerate(SPLITS, 1)]
    paths = [f"images/{stem}.jpg" for stem in stems]
    for stem, path, picture, boxes in zip(stems, paths, pictures, labels, strict=True):
        label = folder / f"labels/{stem}.txt"
        for file in (folder / path, label):
            file.parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / path, quality=85)
        label.write_text("".join(yolo_line(*box) for box in boxes), newline="\n")
    names = ", ".join(CLASSES)
    yaml = f"train: images/train\nval: images/val\nnames: [{names}]\n"
    (folder / "data.yaml").write_text(yaml, newline="\n")
    (folder / "coco.json").write_text(coco_file(paths, labels), newline="\n")
