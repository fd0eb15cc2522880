import io
import sys
from types import SimpleNamespace

import cloudpickle
import imagecodecs
import numpy as np
import pytest
from PIL import Image

import preflight
from preflight.decode.loaders.named import distributions, make_loader
from preflight.errors import PreflightError
from preflight.model.job import Loader, LoaderSpec, Stage
from tests.decode import slides
from tests.decode.support import RecordingHeartbeat, dicom, encode, look_at, message, rules, tiff
from tests.support import picture, rows_by_rule, write_csv

PHOTO = picture(1)
JPEG = encode(PHOTO, "JPEG")
LOSSLESS = imagecodecs.jpeg8_encode(np.asarray(PHOTO.convert("L")), lossless=True)


@pytest.fixture
def load(tmp_path):
    def run(content, name, loader, **options):
        (tmp_path / name).write_bytes(content)
        made = (
            make_loader(LoaderSpec(loader)) if isinstance(loader, str) else Loader("mine", loader)
        )
        return look_at(tmp_path / name, loaders=(made,), **options)

    return run


@pytest.mark.parametrize(
    ("loader", "good", "bad"),
    [
        ("pillow", lambda: LOSSLESS, lambda: tiff(np.zeros((9, 9)))),
        ("opencv", lambda: JPEG, lambda: LOSSLESS),
        ("tifffile", lambda: tiff(np.zeros((9, 9))), lambda: JPEG),
        ("openslide", lambda: slides.svs(picture(1, (512, 256))), lambda: JPEG),
        ("pydicom", lambda: dicom(np.asarray(PHOTO)[None]), lambda: JPEG),
    ],
)
def test_built_in_loaders(load, loader, good, bad):
    assert load(good(), "good", loader).observed == []
    decoded = load(bad(), "bad", loader)
    assert rules(decoded) == {"loader-failed"} and loader in message(decoded)
    assert decoded.whole and distributions(loader)


def test_pillows_pixel_limit_applies_to_the_named_loader_only(load, monkeypatch, tmp_path):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert "DecompressionBombError" in message(load(encode(PHOTO, "GIF"), "a.gif", "pillow"))
    assert look_at(tmp_path / "a.gif").observed == []
    assert Image.MAX_IMAGE_PIXELS == 100


def fail_with_path(path):
    raise OSError(f"cannot read {path!r} with {object()} " + "and so on " * 99)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda path: None, "returned None"),
        (sys.exit, "tried to exit"),
        (fail_with_path, "OSError"),
    ],
)
def test_failures_read_the_same_for_every_file(load, function, said):
    heartbeat = RecordingHeartbeat()
    first, second = (
        message(load(JPEG, name, function, heartbeat=heartbeat)) for name in ("a.jpg", "b.jpg")
    )
    assert first == second and said in first and "0x" not in first and len(first) < 350
    assert heartbeat.stages == [Stage.LOADER] * 2


def test_no_loader_runs_on_damage_or_for_a_preview(load):
    assert rules(load(JPEG[:-99], "a.jpg", pytest.fail)) == {"truncated"}
    assert load(JPEG, "a.jpg", pytest.fail, preview_only=True).observed == []


def test_a_format_that_only_the_loader_reads(load):
    buffer = io.BytesIO()
    np.save(buffer, np.zeros(99))
    assert rules(load(buffer.getvalue(), "a.npy", np.load)) == {"loader-only"}
    assert rules(load(buffer.getvalue()[:-9], "a.npy", np.load)) == {"loader-failed"}
    assert rules(load(b"\1\2\3\4", "a.own", np.fromfile)) == {"loader-only"}
    assert rules(load(b"\1\2\3\4", "a.jpg", np.fromfile)) == {"not-an-image"}
    assert rules(load(b"<html>", "a.own", np.fromfile)) == {"not-an-image"}


def test_a_pickled_function():
    loader = make_loader(LoaderSpec("lambda", cloudpickle.dumps(lambda path: path * 2)))
    assert loader.load("a") == "aa"


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("pilow", "Did you mean 'pillow'"),
        ("absent_module:load", "No module is named absent_module"),
        ("json:laods", "Did you mean 'loads'"),
        ("os:sep", "not a function"),
        ("exits:load", "exits while it is imported"),
        ("raises:load", "ZeroDivisionError"),
        (":load", "module:function"),
        ("tensorflow", "pip install tensorflow"),
    ],
)
def test_a_loader_that_cannot_be_made_is_bad_usage(name, said, tmp_path, monkeypatch):
    (tmp_path / "exits.py").write_text("raise SystemExit(2)")
    (tmp_path / "raises.py").write_text("1 / 0")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(PreflightError, match=said):
        make_loader(LoaderSpec(name))


LENIENT = """
from PIL import Image, ImageFile
ImageFile.LOAD_TRUNCATED_IMAGES = True
Image.MAX_IMAGE_PIXELS = 10
Image.init()
Image.register_open("PPM", lambda *_: Image.new("L", (1, 1)))
def load(path):
    assert ImageFile.LOAD_TRUNCATED_IMAGES and Image.MAX_IMAGE_PIXELS == 10
    return 1
"""


def check_files(folder, files, **options):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    manifest = write_csv(folder / "train.csv", ["path"], [[name] for name in files])
    return preflight.check(manifest, image="path", workers=1, cache=False, **options)


def test_what_a_loader_does_to_pillow_changes_no_verdict(tmp_path, monkeypatch):
    (tmp_path / "lenient.py").write_text(LENIENT)
    monkeypatch.chdir(tmp_path)
    whole = encode(PHOTO, "PPM")
    report = check_files(tmp_path, {"a.ppm": whole, "b.ppm": whole[:-99]}, loader="lenient:load")
    assert rows_by_rule(report) == {"truncated": [1]}
    assert list(report.files.width) == [96, 96]


@pytest.mark.frameworks
@pytest.mark.parametrize("loader", ["tensorflow", "torchvision"])
def test_frameworks(loader, tmp_path):
    files = {
        "photo ü.jpg": JPEG,
        "gray.png": encode(picture(2).convert("L"), "PNG"),
        "alpha.png": encode(picture(3).convert("RGBA"), "PNG"),
        "still.gif": encode(picture(4), "GIF"),
        "tiff.jpg": tiff(picture(5)),
        "cut.png": encode(picture(6), "PNG")[:-200],
    }
    found = rows_by_rule(check_files(tmp_path, files, loader=loader, timeout=5))
    assert (found["loader-failed"], found["truncated"]) == ([4], [5])
    assert not {"timeout", "decoder-crash"} & set(found)


def test_a_torchvision_that_decodes_nothing_is_bad_usage(monkeypatch):
    without_decoders = SimpleNamespace(io=SimpleNamespace(read_file=str))
    monkeypatch.setitem(sys.modules, "torchvision", without_decoders)
    with pytest.raises(PreflightError, match=r"decode_image.*TorchCodec"):
        make_loader(LoaderSpec("torchvision"))


def test_a_word_is_not_taken_for_the_name_of_a_records_copy(load):
    def fail(path):
        raise ValueError(f"Unknown image file format in {path}")

    assert "(Unknown image file format in the file)" in message(load(JPEG, "image", fail))
