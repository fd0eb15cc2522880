"""Small annotated sets, and a way to read their objects without starting workers."""

import json

import numpy as np

from preflight.decode.labels import examine_labels
from preflight.model.facts import Facts
from preflight.model.observations import Failure
from preflight.storage.locations import join
from preflight.storage.storage import Storage
from tests.readers.support import read
from tests.support import save_picture

WIDTH, HEIGHT = 96, 72
BOX_LINE = "0 0.5 0.5 0.25 0.25\n"
DOTA_LINE = "20 10 40 20 30 40 10 30 plane 0\n"
DOTA_HEADER = "imagesource:GoogleEarth\ngsd:0.146\n"
CVAT_BOX = '<box label="cat" xtl="10" ytl="10" xbr="40" ybr="30"/>'
VIA_BOX = {"name": "rect", "x": 10, "y": 10, "width": 30, "height": 20}
YAML = "train: images/train\nval: images/val\nnames: [cat, dog]\n"


def lay_out(folder, files):
    """None stands for a picture that is unlike the others."""
    for seed, (name, content) in enumerate(files.items()):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            save_picture(path, seed)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def yolo_files(train=(BOX_LINE,) * 2, val=(BOX_LINE,), yaml=YAML):
    files = {"data.yaml": yaml} if yaml else {}
    for split, labels in (("train", train), ("val", val)):
        for number, label in enumerate(labels):
            files[f"images/{split}/{number}.jpg"] = None
            if label is not None:
                files[f"labels/{split}/{number}.txt"] = label
    return files


def voc_object(name="cat", box=(10, 10, 40, 30), first=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=False)
    inner = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
    return f"<object>{first}<name>{name}</name><bndbox>{inner}</bndbox></object>"


def voc_xml(*objects, size=(WIDTH, HEIGHT)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return "\n".join(["<annotation>", sides, *(objects or [voc_object()]), "</annotation>\n"])


def voc_files(xmls, **sets):
    files = {f"ImageSets/Main/{name}.txt": "\n".join(lines) for name, lines in sets.items()}
    for number, xml in enumerate(xmls):
        files[f"JPEGImages/{number}.jpg"] = None
        if xml is not None:
            files[f"Annotations/{number}.xml"] = xml
    return files


def coco_document(*changes):
    """An image with one sound annotation for each mapping, which changes it; ... removes a key."""
    sound = {"category_id": 1, "bbox": [10, 10, 30, 20], "area": 600, "iscrowd": 0}
    sound["segmentation"] = [[10, 10, 40, 10, 40, 30]]
    entries = [{"id": n, "image_id": n, **sound, **each} for n, each in enumerate(changes, 1)]
    return {
        "images": [
            {"id": n, "file_name": f"{n}.jpg", "width": WIDTH, "height": HEIGHT}
            for n in range(1, len(changes) + 1)
        ],
        "annotations": [{k: v for k, v in each.items() if v is not ...} for each in entries],
        "categories": [{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}],
    }


def coco_files(document, path="coco.json", images=""):
    pictures = {images + image["file_name"]: None for image in document["images"]}
    return {path: json.dumps(document), **pictures}


def objects_of(dataset):
    def scan(paths):
        facts = Facts.blank(len(paths))
        for item, path in enumerate(paths):
            try:
                with Storage().open(join(dataset.root, path), 1 << 20) as source:
                    facts.labels[item] = examine_labels(source).labels
            except Failure as failure:
                facts.observed.setdefault(failure.observation, {})[item] = failure.message
        return facts

    if dataset.label_source is None:
        return dataset.samples.objects
    return dataset.label_source.objects(np.ones(len(dataset.table), bool), scan)


def faults_of(source):
    """What the reader alone finds: the rule, the row and the message."""
    return [(each.rule, each.row, str(each.message)) for each in objects_of(read(source)).issues]


def rules_of(source):
    return sorted(fault[:2] for fault in faults_of(source))


def column(dataset, name):
    return dataset.table.column(dataset.table.find_column(name))


def kitti_line(name="Car", box="10 10 40 30"):
    return f"{name} 0.00 0 -1.58 {box} 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"


def labelme_json(image_path, *shapes):
    """Each shape is its type and its points."""
    entries = [
        {"label": "cat", "shape_type": kind, "points": points}
        for kind, points in shapes or [("rectangle", [[10, 10], [40, 30]])]
    ]
    sides = {"imageWidth": WIDTH, "imageHeight": HEIGHT}
    return json.dumps({"shapes": entries, "imagePath": image_path, "imageData": None, **sides})


def cvat_image(name, *shapes, subset=""):
    attributes = f'name="{name}" width="{WIDTH}" height="{HEIGHT}"'
    if subset:
        attributes += f' subset="{subset}"'
    return f'<image id="0" {attributes}>{"".join(shapes or [CVAT_BOX])}</image>'


def cvat_xml(*images):
    label = (
        "<label><name>cat</name><attributes><attribute><name>age</name></attribute></attributes>"
    )
    meta = f"<meta><task><name>pets</name><labels>{label}</label></labels></task></meta>"
    return "\n".join(["<annotations>", "<version>1.1</version>", meta, *images, "</annotations>"])


def via_document(shapes_by_name, version=2):
    document = {}
    for name, shapes in shapes_by_name.items():
        regions = [{"shape_attributes": s, "region_attributes": {"pet": "cat"}} for s in shapes]
        if version == 1:
            regions = {str(number): region for number, region in enumerate(regions)}
        entry = {"filename": name, "size": 99, "regions": regions, "file_attributes": {}}
        document[f"{name}99"] = entry
    return document


def via_project(document):
    return {"_via_settings": {}, "_via_img_metadata": document, "_via_image_id_list": [*document]}
