import io
import struct

import cv2
import numpy as np
import pytest
import tifffile

import preflight
from preflight.decode import reading
from preflight.decode import tiff as tiff_format
from preflight.decode.loaders import usual
from preflight.model.observations import Observation
from tests.decode.support import (
    MemorySource,
    counts,
    difference,
    encode,
    job,
    look,
    message,
    overwrite,
    rules,
    tiff,
    true_counts,
)
from tests.support import picture, rows_by_rule

RGB = np.asarray(picture(1))
GRAY = RGB[..., 0]


def pages(content):
    return list(tifffile.TiffFile(io.BytesIO(content)).pages)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 1}, {"rowsperstrip": 20}, {"tile": (32, 48)}])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_samples_come_out_exactly(layout, planar, dtype):
    samples = RGB.astype(dtype)
    stored = np.moveaxis(samples, 2, 0) if planar else samples
    options = {"planarconfig": "separate" if planar else "contig", "byteorder": ">", **layout}
    decoded = look(tiff(stored, photometric="rgb", compression="zlib", **options), "a.tif")
    assert (decoded.dtype, decoded.frames) == (samples.dtype.name, 1)
    assert np.array_equal(decoded.reduced, samples)


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "YCbCr", "LA", "RGBA"])
def test_colours_show_as_pillow_shows_them(mode):
    image = picture(1).convert(mode)
    shown = image.convert({"1": "L", "LA": "LA", "RGBA": "RGBA"}.get(mode, "RGB"))
    assert difference(look(encode(image, "TIFF"), "a.tif").reduced, shown) < 1


def test_white_is_zero_is_inverted():
    assert np.array_equal(look(tiff(GRAY, photometric="miniswhite"), "a.tif").reduced, 255 - GRAY)


def test_every_band_is_proved_though_three_are_shown():
    bands = np.stack([GRAY + band for band in range(7)])
    content = tiff(bands, photometric="minisblack", planarconfig="separate", compression="zlib")
    decoded = look(content, "a.tif")
    assert (decoded.channels, decoded.mode, decoded.reduced.shape[2]) == (7, "", 3)
    assert rules(decoded) == {"loader-risk"}
    damaged = overwrite(content, pages(content)[0].dataoffsets[-1] + 40, bytes(40))
    assert rules(look(damaged, "a.tif")) == {"corrupt"}


def test_a_later_page_is_proved_and_named():
    content = tiff(np.stack([GRAY + page for page in range(5)]), compression="zlib")
    assert look(content, "a.tif").frames == 5
    damaged = overwrite(content, pages(content)[3].dataoffsets[0] + 40, bytes(40))
    assert "page 4" in message(look(damaged, "a.tif"))
    assert rules(look(content[: pages(content)[3].offset], "a.tif")) == {"truncated"}


def test_a_picture_below_a_page_is_no_frame_and_its_damage_no_error():
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(RGB, subifds=1)
        writer.write(RGB[:20, :20], compression="zlib")
    content = buffer.getvalue()
    assert (look(content, "a.tif").frames, look(content, "a.tif").levels) == (1, 1)
    damaged = overwrite(content, pages(content)[0].pages[0].dataoffsets[0] + 20, bytes(40))
    assert rules(look(damaged, "a.tif")) == {"blemish"}


def test_too_many_frames_are_over_the_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_FRAMES", 4)
    assert rules(look(tiff(np.stack([GRAY] * 5)), "a.tif")) == {"over-limit"}


def test_a_chain_of_pages_that_loops_ends():
    content = tiff(GRAY)
    (page,) = pages(content)
    looped = overwrite(
        content, page.offset + 2 + 12 * len(page.tags), struct.pack("<I", page.offset)
    )
    assert look(looped, "a.tif").frames == 1


def test_an_imagej_stack_with_one_directory():
    content = tiff(np.stack([GRAY] * 5), imagej=True, truncate=True)
    assert look(content, "a.tif").frames == 5
    assert "frame 5 of 5" in message(look(content[:-100], "a.tif"))


def test_non_finite_values_are_found_on_any_page_but_not_in_padding():
    stack = np.ones((2, 40, 40), np.float32)
    assert rules(look(tiff(stack, tile=(32, 32)), "a.tif")) == {Observation.DEPTH_RISK}
    stack[1, 39, 39] = np.inf
    assert "non-finite" in rules(look(tiff(stack, tile=(32, 32)), "a.tif"))


def test_float_colour_is_a_risk_of_depth_only():
    assert rules(look(tiff(RGB.astype("f4"), photometric="rgb"), "a.tif")) == {
        Observation.DEPTH_RISK
    }


def test_opencvs_black_picture_is_a_risk():
    assert "OpenCV" in message(look(tiff(RGB, compression="jpeg2000"), "a.tif"))


def test_one_long_strip_is_read_in_bands():
    samples = np.tile(GRAY.astype(np.uint16), (40, 25))
    content = tiff(samples, byteorder=">", rowsperstrip=len(samples))
    decoded = look(content, "a.tif", is_mask=True, memory_limit=25 << 20)
    assert counts(decoded) == true_counts(samples)


def test_a_strip_that_cannot_fit_is_over_the_limit():
    content = tiff(np.zeros((3000, 3000), np.uint8), compression="zlib", rowsperstrip=3000)
    assert rules(look(content, "a.tif", memory_limit=5 << 20)) == {"over-limit"}


def test_an_interrupted_writer_leaves_a_truncated_file():
    def tiles():
        yield from [RGB[:64, :64]] * 3
        raise KeyboardInterrupt

    buffer = io.BytesIO()
    with pytest.raises(KeyboardInterrupt):
        tifffile.imwrite(buffer, tiles(), shape=(128, 128, 3), dtype="u1", tile=(64, 64))
    assert rules(look(buffer.getvalue(), "a.tif")) == {"truncated"}


def test_pixels_that_no_table_lists_are_not_an_empty_picture():
    content = tiff(RGB, tile=(32, 32), compression="zlib")
    lengths = pages(content)[0].tags[325]
    unlisted = overwrite(content, lengths.valueoffset, bytes(lengths.valuebytecount))
    assert rules(look(unlisted, "a.tif")) == {"truncated"}


def test_strip_sizes_that_opencv_refuses_are_a_risk():
    one, several = tiff(GRAY), tiff(RGB, rowsperstrip=7)
    tall = overwrite(one, pages(one)[0].tags[278].valueoffset, struct.pack("<I", 3_991_923_844))
    uneven = overwrite(several, pages(several)[0].tags[279].valueoffset, struct.pack("<H", 2141))
    for content in (tall, uneven):
        refused = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) is None
        assert rules(look(content, "a.tif")) == ({"loader-risk"} if refused else set())


def test_an_unknown_compression_is_not_called_damage():
    content = tiff(GRAY)
    odd = overwrite(content, pages(content)[0].tags[259].valueoffset, struct.pack("<H", 51_234))
    assert rules(look(odd, "a.tif")) == {"missing-codec"}


@pytest.mark.parametrize(
    ("tag", "offset", "value"), [(256, 2, 9), (258, 2, 8), (284, 0, 285), (262, 0, 263)]
)
def test_a_tag_that_only_tifffile_forgives_is_not_vouched_for(tag, offset, value):
    content = encode(picture(1), "TIFF")
    odd = overwrite(content, pages(content)[0].tags[tag].offset + offset, struct.pack("<H", value))
    # Only a file that is not vouched for is tried in Pillow and OpenCV.
    assert is_vouched_for(content) and not is_vouched_for(odd)


def is_vouched_for(content):
    state = reading.Reading(MemorySource(content, "a.tif"), job(), ".tif")
    tiff_format.decode(state)
    return state.pillow_loads or state.opencv_loads


@pytest.mark.parametrize("largest_trial", [1 << 24, 99])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_is_a_risk_if_imread_refuses_it(
    tmp_path, monkeypatch, orientation, largest_trial
):
    monkeypatch.setattr(usual, "_LARGEST_TRIAL", largest_trial)
    for samples in (RGB[:40], RGB[:40, :40]):
        content = tiff(samples, extratags=[(274, "H", 1, orientation, True)])
        (tmp_path / "a.tif").write_bytes(content)
        refused = cv2.imread(str(tmp_path / "a.tif")) is None
        assert ("loader-risk" in rules(look(content, "a.tif"))) == refused


def cloud_optimised(sides, base_tile=b""):
    """As GDAL lays it out: the directories, their tables, then the tiles that are not empty."""
    tables = 8 + len(sides) * (6 + 12 * 9)
    counts = [(side // 16) ** 2 for side in sides]
    directories, rest = b"", b""
    for level, (side, count) in enumerate(zip(sides, counts, strict=True)):
        places, lengths = np.zeros((2, count), "<u4")
        if level == 0 and base_tile:
            places[0], lengths[0] = tables + 8 * sum(counts), len(base_tile)
        at = tables + len(rest) if count > 1 else 0
        single = {254: level > 0, 256: side, 257: side, 258: 8, 262: 1, 322: 16, 323: 16}
        tags = [(tag, 4, 1, value) for tag, value in single.items()]
        tags += [(324, 4, count, at), (325, 4, count, at and at + 4 * count)]
        directories += struct.pack("<H", 9) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
        directories += struct.pack("<I", 0 if side == sides[-1] else 12 + len(directories))
        rest += places.tobytes() + lengths.tobytes()
    return b"II*\0\x08\0\0\0" + directories + rest + base_tile


@pytest.mark.parametrize("tile", [b"", bytes(range(256))])
def test_sparse_overviews_are_no_interrupted_writing(tile):
    content = cloud_optimised([128, 64, 32, 16], tile)
    decoded = look(content, "a.tif")
    assert (decoded.observed, decoded.levels, decoded.reduced.any()) == ([], 4, bool(tile))
    assert rules(look(content + bytes(999), "a.tif")) == {"truncated"}


def test_a_wholly_sparse_picture_is_kept_as_blank(tmp_path):
    (tmp_path / "a.tif").write_bytes(cloud_optimised([128, 64, 32, 16]))
    report = preflight.check(tmp_path)
    assert len(report.cleaned) == 1
    assert rows_by_rule(report)["blank"] == [0]
