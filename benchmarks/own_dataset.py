"""Time preflight.check(ImageFolder) against one epoch of a DataLoader with two workers.

    python benchmarks/own_dataset.py FOLDER [--images 20000] [--rounds 3]

It needs torch and torchvision. FOLDER is filled with JPEGs unless it has them from an earlier run.
Each side is a whole process, so both pay for their imports.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from timing import describe, measure, ratio, typical

_LEAST_EPOCH_SECONDS = 30
_DATASET = """
import sys, torch
from torchvision import datasets, transforms
dataset = datasets.ImageFolder(sys.argv[1], transforms.Compose([
    transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor(),
    transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
]))
"""
_EPOCH = """
loader = torch.utils.data.DataLoader(dataset, 64, shuffle=True, num_workers=2)
assert sum(len(labels) for _, labels in loader) == len(dataset)
"""
_CHECK = """
import preflight
assert preflight.check(dataset, workers=2).summary["rows"]["kept"] == len(dataset)
"""


def fill(folder: Path, count: int) -> None:
    """Pictures of ImageNet's usual size, in ten classes."""
    for index in range(count):
        path = folder / f"class{index % 10}" / f"{index}.jpg"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            coarse = np.random.default_rng(index).integers(0, 256, (94, 125, 3), np.uint8)
            Image.fromarray(coarse).resize((500, 375), Image.Resampling.BILINEAR).save(
                path, quality=90
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder = options.folder / str(options.images)
    fill(folder, options.images)
    epochs, checks = [], []
    for _ in range(options.rounds):
        for costs, code in ((epochs, _EPOCH), (checks, _CHECK)):
            costs.append(measure([sys.executable, "-c", _DATASET + code, folder], interval=0.5))
    print(f"One epoch, two workers: {describe(epochs)}")
    print(f"preflight.check:        {describe(checks)}")
    print(f"Check / epoch:          {ratio(checks, epochs)}")
    if typical(epochs).seconds < _LEAST_EPOCH_SECONDS:
        print(
            f"The epoch took under {_LEAST_EPOCH_SECONDS} s, so imports dominate. Raise --images."
        )


if __name__ == "__main__":
    main()
