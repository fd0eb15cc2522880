import io
import json
import os
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import preflight
from preflight.model.job import Loader
from tests.decode.support import dicom, encode, look, look_at, message, overwrite, rules, tiff
from tests.support import REPOSITORY, picture, rows_by_rule, write_csv

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")


@linux_only
def test_no_decoder_calls_a_lack_of_memory_damage(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pytest.importorskip("pydicom")
    image = Image.new("RGB", (1600, 1500), "teal")
    samples, heic = np.asarray(image), io.BytesIO()
    pillow_heif.from_pillow(image).save(heic, enc_params={"preset": "ultrafast"})
    files = {
        "progressive.jpg": encode(image, "JPEG", progressive=True, subsampling=0),
        "a.png": encode(image, "PNG", compress_level=1),
        "a.jp2": encode(image, "JPEG2000"),
        "a.webp": encode(image, "WEBP", method=0),
        "a.avif": encode(image, "AVIF", speed=10),
        "a.heic": heic.getvalue(),
        "strip.tif": tiff(samples, compression="zlib", rowsperstrip=1500),
        "a.dcm": dicom(
            samples[None], "1.2.840.10008.1.2.4.90", [imagecodecs.jpeg2k_encode(samples)]
        ),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    printed = subprocess.run(
        [sys.executable, "-m", "tests.decode.starved", *(tmp_path / name for name in files)],
        cwd=REPOSITORY,
        # Freed memory goes back to the system, so that each trial starts with none to spare.
        env=os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"},
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    right = dict.fromkeys(files, "whole") | {"a.heic": "loader-risk"}
    assert json.loads(printed) == {name: ["no memory", right[name]] for name in files}


CRAMPING = """
import resource, psutil
import preflight.decode.jpeg
spare = psutil.Process().memory_info().vms + (60 << 20)
resource.setrlimit(resource.RLIMIT_AS, (spare, spare))
load = str
"""


@linux_only
def test_a_run_that_is_short_of_memory_says_over_limit(tmp_path, monkeypatch):
    (tmp_path / "cramping.py").write_text(CRAMPING)
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (5000, 5000), "teal").save("a.jpg", progressive=True, subsampling=0)
    manifest = write_csv(tmp_path / "train.csv", ["path"], [["a.jpg"]])
    report = preflight.check(manifest, loader="cramping:load", workers=1)
    assert rows_by_rule(report)["over-limit"] == [0] and "corrupt" not in rows_by_rule(report)


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes"),
        RuntimeError("OOM when allocating tensor with shape[9]"),
        RuntimeError("error: (-4:Insufficient memory) Failed to allocate 9 bytes"),
        OSError(12, "Cannot allocate memory"),
        MemoryError(),
    ],
)
def test_a_loader_that_runs_out_of_memory_has_not_failed(tmp_path, error):
    def load(_):
        raise ValueError("bad sample") from error

    picture(1).save(tmp_path / "a.png")
    with pytest.raises(MemoryError):
        look_at(tmp_path / "a.png", loaders=(Loader("mine", load),))


def test_a_large_picture_under_a_strange_name_is_not_junk():
    content = encode(picture(1, (900, 900)), "PPM")
    assert rules(look(content, "a.dat", memory_limit=1 << 20)) == {"over-limit"}
    assert rules(look(content[:99], "a.dat", memory_limit=1 << 20)) == {"not-an-image"}


def test_a_limit_of_libheif_is_no_lack_of_memory():
    buffer = io.BytesIO()
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(picture(1)).save(buffer, enc_params={"preset": "ultrafast"})
    content = buffer.getvalue()
    countless_items = overwrite(content, content.index(b"iloc") + 10, b"\xff\xff")
    assert "libheif's limits" in message(look(countless_items, "a.heic"))
