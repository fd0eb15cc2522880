import itertools

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from preflight.model.observations import Observation
from tests.decode.support import look, look_at, message, rules, tiff

RGB = np.random.default_rng(0).integers(1, 30_000, (40, 48, 3))
PLANES = np.moveaxis(RGB % 256, 2, 0).astype(np.uint8)


def is_right(load, stored):
    try:
        loaded = load()
    except Exception:
        return False
    return loaded is not None and any(
        np.array_equal(loaded, truth) for truth in (stored, stored.astype(int) >> 8)
    )


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32"])
@pytest.mark.parametrize("layout", ["gray", "contig", "separate"])
def test_the_message_blames_the_loaders_that_are_wrong_and_no_other(tmp_path, dtype, layout):
    stored, path = (RGB[..., 0] if layout == "gray" else RGB).astype(dtype), tmp_path / "a.tif"
    colour = {} if layout == "gray" else {"photometric": "rgb", "planarconfig": layout}
    written = np.moveaxis(stored, 2, 0) if layout == "separate" else stored

    def pillow():
        with Image.open(path) as image:
            return np.asarray(image)

    def opencv():
        loaded = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        return loaded if layout == "gray" else loaded[..., ::-1]

    for order, packing, big in itertools.product("<>", (None, "lzw"), (False, True)):
        tifffile.imwrite(path, written, byteorder=order, compression=packing, bigtiff=big, **colour)
        said = " ".join(str(text) for _, text in look_at(path).observed)
        assert ("Pillow " not in said) == is_right(pillow, stored), (order, packing, big, said)
        assert ("OpenCV " not in said) == is_right(opencv, stored), (order, packing, big, said)
        assert "clips" not in said or is_right(pillow, stored)
        assert "IMREAD_UNCHANGED" not in said or is_right(opencv, stored)


def test_wrong_pixels_are_a_risk_for_a_target_too():
    depths = tiff(RGB[..., 0].astype("f4"), byteorder=">", compression="zlib")
    assert rules(look(depths, "a.tif")) == {Observation.LOADER_RISK}


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}])
def test_channels_stored_as_pages_are_one_picture(kind):
    options = {"photometric": "minisblack", "metadata": {"axes": "ZCYX"}, **kind}
    for preview_only in (True, False):
        decoded = look(tiff(PLANES[None], **options), "a.tif", preview_only=preview_only)
        assert (decoded.frames, decoded.channels, decoded.mode) == (1, 3, "")
        assert np.array_equal(decoded.reduced, RGB % 256)
    assert message(decoded).startswith("Pillow returns only its first channel")
    assert look(tiff(np.array([PLANES] * 2), **options), "a.tif").frames == 2


def test_pages_that_are_not_called_channels_are_frames():
    decoded = look(tiff(PLANES, photometric="minisblack"), "a.tif")
    assert (decoded.frames, decoded.channels, rules(decoded)) == (3, 1, set())
