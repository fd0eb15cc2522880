"""Fuzz the readers of annotation formats, with the rules and the cleaned sets behind them.

    python -m fuzz.annotations [SECONDS] [FIRST_SEED]

Any outcome but a sound result or a PreflightError is printed with its seed, which repeats it.
"""

import copy
import io
import json
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from preflight.errors import PreflightError
from preflight.model.dataset import Kept
from preflight.model.facts import Facts
from preflight.model.samples import Role
from preflight.model.settings import Settings
from preflight.rules.engine import judge
from preflight.rules.evidence import Evidence
from tests.readers.annotations import support
from tests.readers.support import read

MASKS = [{"size": [72, 96], "counts": counts} for counts in ([12, 900, 6000], "<Tl0`k5")]
COCO = support.coco_document({}, *({"segmentation": mask} for mask in MASKS))
POLYGON = "1 .1 .1 .5 .1 .5 .5\n"
YAML = "path: .\ntrain: [images/train, list.txt]\nval: images/val\nnc: 2\nnames: {0: a, 1: b}\n"
CVAT_SHAPES = [
    support.CVAT_BOX.replace("/>", ' rotation="30"></box>'),
    '<ellipse label="cat" cx="20" cy="20" rx="5" ry="9"/>',
    '<mask label="cat" rle="1, 3" left="1" top="1" width="2" height="2"/>',
    '<polygon label="cat" points="1,1;9,1;9,9"/><points label="cat" points="1,1"/>',
]
CVAT = support.cvat_xml(
    *(support.cvat_image(f"{n}.jpg", *CVAT_SHAPES, subset="Train") for n in "01")
)
VIA_SHAPES = [
    support.VIA_BOX,
    {"name": "ellipse", "cx": 20, "cy": 20, "rx": 5, "ry": 9, "theta": 1},
    {"name": "polygon", "all_points_x": [1, 9, 9], "all_points_y": [1, 1, 9]},
]
VIA = {"0.jpg": VIA_SHAPES, "1.jpg": VIA_SHAPES}
SETS = {
    "cvat": {"annotations.xml": CVAT, "images/Train/0.jpg": None, "images/Train/1.jpg": None},
    "via": {f"{top}/{name}": None for top in ("train", "val", "test") for name in VIA}
    | {"train/via.json": json.dumps(support.via_document(VIA, version=1))}
    | {"val/via.json": json.dumps(support.via_project(support.via_document(VIA)))},
    "coco": support.coco_files(COCO, "train/a.json", "train/")
    | support.coco_files(COCO, "val/a.json", "val/"),
    "yolo": support.yolo_files([support.BOX_LINE * 2, POLYGON * 2], yaml=YAML)
    | {"list.txt": "./images/val/0.jpg\nimages/train/0.jpg\n"},
    "pose": support.yolo_files(["0 .5 .5 .1 .1 .5 .5 2\n"], yaml=f"{YAML}kpt_shape: [1, 3]\n"),
    "bare": support.yolo_files(yaml="") | {"classes.txt": "a\nb\n"},
    "labelme": {"0.jpg": None, "0.json": support.labelme_json("0.jpg")}
    | {"1.jpg": None, "1.json": support.labelme_json("1.jpg", ("circle", [[9, 9], [9, 12]]))},
    "kitti": {f"training/image_2/{n}.jpg": None for n in range(3)}
    | {f"training/label_2/{n}.txt": support.kitti_line() * 2 for n in range(3)}
    | {"ImageSets/train.txt": "0\n1\n", "ImageSets/val.txt": "2\n"},
    "dota": {f"images/{n}.jpg": None for n in range(2)}
    | {f"labelTxt/{n}.txt": support.DOTA_HEADER + support.DOTA_LINE * 2 for n in range(2)},
    "voc": support.voc_files(
        [support.voc_xml(*[support.voc_object()] * 2)] * 3, train="01", val="2"
    ),
}
PIECES = [
    *(bytes([byte]) for byte in b" \t\r\n\0,:.-+e019[]{}\"'\\/<>&;*!#%~?|\xff\x85"),
    *b"nan inf 1e999 1e308 -1 99999999999999999999 null ../ ./ :: http:// \xef\xbb\xbf".split(),
    *rb"\ud800 \u0000 \U99999999 &x *x !!set &e; <object> </object> <![CDATA[ <name>".split(),
    "²".encode(),
    b'<!DOCTYPE a [<!ENTITY e "x">]>',
]
VALUES = [
    *[None, True, 0, 1, -1, 1.5, 10**30, 10**400, 1e308, float("nan"), float("inf")],
    *["", " ", "1", "a\r\0\ud800", "/", "..", "\ufeff", [], [[]], [None], [[1, "2"]], {}, MASKS[0]],
    *[[1e308] * 4, [[1e308] * 6], [2**62] * 4, [1, 2, 3, 4, 5], {"counts": []}],
]
LONGEST_MESSAGE = 6000


def change_a_value(dice: random.Random, node: object) -> None:
    keys = list(node) if isinstance(node, dict) else range(len(node))
    key = dice.choice(keys)
    if isinstance(node[key], dict | list) and node[key] and dice.random() < 0.85:
        change_a_value(dice, node[key])
    elif dice.random() < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(dice.choice(VALUES))


def mutate(dice: random.Random, name: str, content: bytes) -> bytes:
    if name.endswith(".json") and dice.random() < 0.8:
        document = json.loads(content)
        for _ in range(dice.randint(1, 3)):
            change_a_value(dice, document)
        return json.dumps(document).encode()
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(content) + 1)
        rest = content[at + dice.choice([0, 1, 1, 2, 5, 30, len(content)]) :]
        content = content[:at] + b"".join(dice.choices(PIECES, k=dice.randint(0, 2))) + rest
    return content


def try_one(dice: random.Random, source: Path) -> None:
    dataset = read(source)
    objects = support.objects_of(dataset)
    if objects is None:
        return
    images = dataset.path_columns[0].paths
    count = len(images)
    assert count == len(dataset.table) > objects.rows.max(initial=-1)
    facts = Facts.blank(count)
    for name, value in (("width", 96), ("height", 72), ("found", True), ("whole", True)):
        facts.records[name] = value
    roles = (Role("image", "image", np.arange(count)),)
    samples = replace(dataset.samples, roles=roles, checked=np.ones(count, bool), objects=objects)
    settings = Settings(drop=dice.choice(["image", "object"]))
    verdict = judge(Evidence(samples, list(images), facts, dataset.table, settings))
    assert all(len(str(text)) < LONGEST_MESSAGE for text in verdict.findings.messages)
    judged = verdict.evidence
    kept = Kept(judged.kept, judged.samples.objects, judged.kept_objects)
    for name, write in (*dataset.cleaned_outputs().items(), *dataset.export_files(kept, str)):
        if write:
            write(kept, handle := io.BytesIO())
            if name.endswith(".json"):
                json.loads(handle.getvalue().decode("latin-1"))


def main(top: Path, seconds: int = 60, seed: int = 0) -> int:
    outcomes: Counter[str] = Counter()
    warnings.simplefilter("error", RuntimeWarning)  # numpy's would reach the user's terminal.
    for kind, files in SETS.items():
        support.lay_out(top / kind, files)
    while time.process_time() < seconds:
        dice = random.Random(seed)
        kind = dice.choice([*SETS, "coco", "coco"])
        name = dice.choice([name for name, content in SETS[kind].items() if content])
        path, original = top / kind / name, SETS[kind][name].encode()
        path.write_bytes(mutate(dice, name, original))
        is_named = name.endswith((".json", ".yaml", "annotations.xml")) and dice.random() < 0.6
        try:
            try:
                try_one(dice, path if is_named else top / kind)
                outcomes["read"] += 1
            except PreflightError as error:
                assert len(str(error)) < LONGEST_MESSAGE
                outcomes["refused"] += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
            if fault not in outcomes:
                print(f"seed {seed}: {kind}/{name}: {path.read_bytes()[:1000]!r}")
                traceback.print_exc(limit=-3, file=sys.stdout)
            outcomes[fault] += 1
        path.write_bytes(original)
        seed += 1
    print(dict(outcomes))
    return 1 if set(outcomes) - {"read", "refused"} else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        status = main(Path(folder), *map(int, sys.argv[1:]))
    sys.exit(status)
