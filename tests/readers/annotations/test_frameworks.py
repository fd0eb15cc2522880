"""For each format, planted faults fail in the real loader, and the cleaned set goes through."""

import shutil

import pytest

import preflight
from tests.readers.annotations.support import (
    BOX_LINE,
    coco_document,
    coco_files,
    lay_out,
    voc_files,
    voc_object,
    voc_xml,
    yolo_files,
)

pytestmark = pytest.mark.frameworks


@pytest.fixture(scope="module")
def train_on():
    """One pass of Faster R-CNN's loss, which gives the number of images."""
    import torch
    from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn
    from torchvision.transforms.functional import to_tensor

    torch.manual_seed(0)
    torch.set_num_threads(1)
    options = {"weights": None, "weights_backbone": None, "min_size": 72, "max_size": 96}
    model = fasterrcnn_mobilenet_v3_large_320_fpn(num_classes=4, **options).train()

    def one_pass(samples):
        count = 0
        for picture, boxes, labels in samples:
            target = {
                "boxes": torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4),
                "labels": torch.tensor(labels, dtype=torch.int64),
            }
            with torch.no_grad():
                loss = sum(model([to_tensor(picture)] * 2, [target] * 2).values())
            if not torch.isfinite(loss):
                raise ArithmeticError("the loss is not finite")
            count += 1
        return count

    return one_pass


def coco_samples(root, path):
    from torchvision.datasets import CocoDetection

    for picture, entries in CocoDetection(root, path):
        boxes = [(x, y, x + w, y + h) for x, y, w, h in (each["bbox"] for each in entries)]
        yield picture, boxes, [each["category_id"] for each in entries]


def voc_samples(root):
    from torchvision.datasets import VOCDetection

    for picture, target in VOCDetection(root, "2012", "train"):
        entries = target["annotation"]["object"]
        boxes = [list(map(float, each["bndbox"].values())) for each in entries]
        yield picture, boxes, [1] * len(entries)


def test_coco_in_torchvision(tmp_path, train_on):
    faults = [{"bbox": [9, 9, 0, 9]}, {"category_id": 9}, {"bbox": [9, 9, 9]}]
    for number, fault in enumerate(faults):
        folder = lay_out(tmp_path / str(number), coco_files(coco_document(fault)))
        with pytest.raises((AssertionError, IndexError, ValueError)):
            train_on(coco_samples(folder, folder / "coco.json"))
    folder = lay_out(tmp_path / "all", coco_files(coco_document(*faults, {}, {})))
    for drop, count in (("image", 2), ("object", 5)):
        preflight.check(folder / "coco.json", drop=drop).write(tmp_path / drop)
        assert train_on(coco_samples(folder, tmp_path / drop / "cleaned.json")) == count


def test_voc_in_torchvision(tmp_path, train_on):
    home = "VOCdevkit/VOC2012"
    faults = [voc_xml(voc_object(), voc_object(box=(9, 9, 9, 20))), "<annotation>", None]
    for number, fault in enumerate(faults):
        lay_out(tmp_path / str(number) / home, voc_files([fault], train="0"))
        with pytest.raises((AssertionError, SyntaxError, FileNotFoundError)):
            train_on(voc_samples(tmp_path / str(number)))
    folder = lay_out(tmp_path / home, voc_files([*faults, voc_xml(), voc_xml()], train="01234"))
    preflight.check(folder, drop="object").export(tmp_path / "export" / home)
    assert train_on(voc_samples(tmp_path / "export")) == 3
    preflight.check(folder).write(tmp_path / "out")
    shutil.copy(tmp_path / "out/cleaned.train.txt", folder / "ImageSets/Main/train.txt")
    assert train_on(voc_samples(tmp_path)) == 2


@pytest.fixture
def ultralytics_pass(tmp_path, monkeypatch):
    """Ultralytics is AGPL, so it is only ever run, from here, and offline."""
    (tmp_path / "settings").mkdir()
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "settings"))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    from ultralytics import settings
    from ultralytics.data import YOLODataset, utils

    settings.update({"sync": False})
    monkeypatch.setattr(utils, "check_font", lambda name: None)  # It would download one.

    def one_pass(path):
        data = utils.check_det_dataset(str(path), autodownload=False)
        splits = (YOLODataset(data[each], data=data, imgsz=96) for each in ("train", "val"))
        return [len(split[n]["cls"]) for split in splits for n in range(len(split))]

    return one_pass


def test_yolo_in_ultralytics(tmp_path, ultralytics_pass):
    faults = ["0 .5 .5 .2 .2 .9", "0 48 36 20 20", "2 .5 .5 .2 .2", "0 nan .5 .2 .2", "0,5 0,5"]
    train = [*(f"{BOX_LINE}{fault}\n" for fault in faults), BOX_LINE, ""]
    manifest = lay_out(tmp_path / "set", yolo_files(train)) / "data.yaml"
    report = preflight.check(manifest)
    report.write(tmp_path / "out")
    preflight.check(manifest, drop="object").export(tmp_path / "export")
    # It leaves out each faulty image with a line in its log, and goes on.
    assert len(ultralytics_pass(manifest)) == len(report.kept) == 3
    assert len(ultralytics_pass(tmp_path / "out/cleaned.yaml")) == 3
    assert len(ultralytics_pass(tmp_path / "export/data.yaml")) == 8
