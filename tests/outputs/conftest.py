import os
import sys

import numpy as np
import pytest
from PIL import Image

import preflight
from tests.support import REPOSITORY, save_picture, write_csv

MARKUP = "<img src=x onerror=alert(1)><b id=injected>&amp;"
FORMULA = '=HYPERLINK("x")'
CONTROL = "red\x1b[31m\x07\u202egpj"
NOT_UTF8 = os.fsdecode(b"caf\xe9.png") if sys.platform == "linux" else "cafe.png"


@pytest.fixture(scope="session")
def sample_report():
    return preflight.check(REPOSITORY / "sample_data" / "train.csv", cache=False, batch_size=4)


@pytest.fixture(scope="session")
def odd_text_report(tmp_path_factory):
    """Markup, a formula and control codes, each as a missing file's name and as a label."""
    folder = tmp_path_factory.mktemp("odd_text")
    texts = [MARKUP, FORMULA, CONTROL, "図" + "long" * 5000]
    rows = [[f"{text}.png", text, "-1"] for text in texts]
    for index, text in enumerate(texts):
        save_picture(folder / f"{index}.png", index)
        rows.append([f"{index}.png", text, "7"])
    manifest = write_csv(folder / "train.csv", ["path", "label", "@score"], rows)
    return preflight.check(manifest, image="path", cache=False)


@pytest.fixture(scope="session")
def not_utf8_report(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("other systems refuse such names")
    folder = tmp_path_factory.mktemp("not_utf8")
    save_picture(folder / f"good {NOT_UTF8}", 0)
    (folder / NOT_UTF8).write_bytes(b"")
    return preflight.check(folder, cache=False)


@pytest.fixture(scope="session")
def crowded_report(tmp_path_factory):
    """100,000 findings, 2,000 classes, and a large sample of pictures that do not compress."""
    folder = tmp_path_factory.mktemp("crowded")
    random = np.random.default_rng(0)
    rows = [[f"absent/{index}.png", f"class {index % 2000}"] for index in range(100_000)]
    for index in range(300):
        noise = random.integers(0, 256, (128, 128, 3), np.uint8)
        Image.fromarray(noise).save(folder / f"{index}.png", compress_level=0)
        rows.insert(index * 300, [f"{index}.png", f"class {index}"])
    manifest = write_csv(folder / "train.csv", ["path", "label"], rows)
    return preflight.check(manifest, image="path", grid=1000, cache=False)


def result_of(report):
    return report._result
