import struct
import sys

import numpy as np
import pytest
from PIL import Image

from tests.decode.specimens import KINDS
from tests.decode.support import (
    counts,
    difference,
    encode,
    look,
    message,
    overwrite,
    rules,
    true_counts,
)
from tests.support import picture

BUILD = {kind.name: kind.build for kind in KINDS}


@pytest.mark.parametrize("name", ["animated.gif", "animated.webp", "animated.png", "pages.tif"])
def test_frames_are_counted(name):
    assert look(BUILD[name](picture(1)), name).frames == 3


def test_a_gif_cut_between_frames_is_truncated_but_a_still_may_lack_its_last_byte():
    content = BUILD["animated.gif"](picture(1))
    assert rules(look(content[: content.rindex(b"\0\x21\xf9\x04") + 1], "a.gif")) == {"truncated"}
    assert "blemish" in rules(look(BUILD["still.gif"](picture(1))[:-1], "a.gif"))


def test_a_gif_mask_is_counted_by_index():
    ids = np.asarray(picture(1))[..., 0] % 3
    mask = Image.fromarray(ids)
    mask.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    assert counts(look(encode(mask, "GIF"), "a.gif", is_mask=True)) == true_counts(ids)


def test_a_large_picture_is_reduced_in_bands():
    image = picture(1).resize((2560, 2048))
    decoded = look(encode(image, "BMP"), "a.bmp")
    assert difference(decoded.reduced, image.reduce(5)) < 0.5


def test_headers_that_claim_too_much():
    gif = overwrite(BUILD["still.gif"](picture(1)), 6, b"\xff" * 4)
    webp = overwrite(BUILD["animated.webp"](picture(1)), 24, b"\xff\x3f\0" * 2)
    bmp = overwrite(BUILD["RGB.bmp"](picture(1)), 18, struct.pack("<ii", 60_000, 60_000))
    assert rules(look(gif, "a.gif")) == rules(look(webp, "a.webp")) == {"over-limit"}
    assert rules(look(b"P6 99999 99999 255 ...", "a.ppm")) == {"over-limit"}
    assert rules(look(bmp, "a.bmp")) == {"truncated"}


def test_nan_in_a_pfm():
    image = Image.fromarray(np.array([[1, np.nan]], np.float32))
    assert "non-finite" in rules(look(encode(image, "PPM"), "a.pfm"))


@pytest.mark.parametrize(("name", "format"), [("a.webp", "WEBP"), ("a.avif", "AVIF")])
def test_orientation(name, format):
    exif = Image.Exif()
    exif[274] = 8
    assert "exif-rotation" in rules(look(encode(picture(1), format, exif=exif), name))


def test_heif():
    pytest.importorskip("pillow_heif")
    content = BUILD["phone.heic"](picture(1))
    decoded = look(content, "a.heic")
    assert rules(decoded) == {"loader-risk"}
    assert difference(decoded.reduced, picture(1)) < 20
    assert rules(look(content, "a.jpg")) == {"loader-failed"}
    assert rules(look(content.replace(b"hvc1", b"none"), "a.heic")) <= {"corrupt", "missing-codec"}


def test_heif_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    content = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"
    assert "'heif' extra" in message(look(content, "a.heic"))
    assert rules(look(content, "a.jpg")) == {"loader-failed"}
