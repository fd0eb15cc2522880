"""The sets and options on which release 38ee742 was recorded."""

from tests.released.datasets import SIZE
from tests.support import save_picture

_ROWS = """\
path,kind,bbox,runs
images/0.png,cat,"[4, 4, 20, 20]",1 5 40 5
images/0.png,dog,"[4, 4, 0, 20]",1 5 40 5
images/1.png,bird,"[2, 2, 10, 10]",1 5
images/2.png,dog,"[2, 2, 10, 10]",1 5 9000 5
images/3.png,cat,"[40, 4, 20, 20]",1 5
images/4.png,cat,"[2, 2, 10, 10]",1 5
images/5.png,dog,"[2, 2, 10, 10]",1 5
"""
_OWN_DATASET = """\
import numpy

class Samples:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        if index == 3:
            raise ValueError("no such sample")
        return numpy.full((8, 8, 3), index, "uint8"), index % 2
"""
# Each run's options, by keyword. Together they hold all that the earlier release did not have.
RUNS = {
    "boxes": {
        "manifest": "boxes.csv",
        "label": "kind",
        "classes": "cat,dog",
        "boxes": "bbox",
        "box_format": "xywh",
        "rle": "runs",
        "rle_format": "pairs",
        "drop": "object",
        "reviewed": "reviewed.csv",
        "batch_size": 2,
    },
    "labels": {"manifest": "labels.csv", "image": "{id}.png", "annotations": "{id}.txt"},
    "slides": {"manifest": "slides.csv", "min_levels": 2, "mpp": "0.2-0.55"},
    "own": {"dataset": "own_samples:Samples", "repeat": 2},
}


def make_sets(folder):
    """The files of every run in RUNS."""
    for number in range(6):
        save_picture(folder / f"images/{number}.png", number, SIZE)
    (folder / "boxes.csv").write_text(_ROWS)
    (folder / "reviewed.csv").write_text("path,decision\nimages/4.png,drop\n")

    for number, width in enumerate([0.2, 0.3, 0]):
        save_picture(folder / f"{number}.png", 10 + number, SIZE)
        (folder / f"{number}.txt").write_text(f"0 0.5 0.5 {width} 0.2\n")
    (folder / "labels.csv").write_text("id\n0\n1\n2\n")

    save_picture(folder / "slides/flat.tiff", 20, SIZE)
    save_picture(folder / "slides/photo.png", 21, SIZE)
    (folder / "slides.csv").write_text("path\nslides/flat.tiff\nslides/photo.png\n")

    (folder / "own_samples.py").write_text(_OWN_DATASET)


def as_flags(options):
    flags = []
    for name, value in options.items():
        flags += [value] if name == "manifest" else [f"--{name.replace('_', '-')}", value]
    return flags


def make_photos(folder):
    """The set that was exported: five small photos, of which the last is cut."""
    photos = [save_picture(folder / f"images/{n}.jpg", n, (24, 18)) for n in range(5)]
    photos[4].write_bytes(photos[4].read_bytes()[:-100])
    rows = "".join(f"images/{n}.jpg,{'cat' if n % 2 else 'dog'}\n" for n in range(5))
    (folder / "train.csv").write_text(f"path,label\n{rows}")
