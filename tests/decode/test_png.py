import io
import re
import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from preflight.decode import png as png_module
from preflight.decode.png import scanlines as rows_module
from preflight.model.observations import Observation
from tests.decode.support import (
    RecordingHeartbeat,
    chunk,
    counts,
    difference,
    encode,
    look,
    message,
    overwrite,
    png,
    png_rows,
    rules,
    true_counts,
)
from tests.support import picture

SAMPLES = np.asarray(picture(1, (37, 29)))
ROWS = png_rows(SAMPLES)
PACKED = zlib.compress(ROWS)


@pytest.fixture(params=["in one piece", "in bands"])
def either_way(request, monkeypatch):
    if request.param == "in bands":
        monkeypatch.setattr(png_module, "_IN_ONE_PIECE", 0)
        monkeypatch.setattr(rows_module, "_BAND_BYTES", 500)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_filtered_rows_come_out_exactly(either_way, channels, dtype):
    samples = np.dstack([SAMPLES, SAMPLES])[..., :channels].astype(dtype).squeeze()
    samples *= dtype(251 if dtype is np.uint16 else 1)
    for kind in ("paeth", "avg", "up"):
        content = imagecodecs.png_encode(samples, filter=imagecodecs.PNG.FILTER[kind.upper()])
        assert np.array_equal(look(content, "a.png").reduced, samples)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
@pytest.mark.parametrize("interlaced", [False, True])
def test_a_palette_mask_is_counted_by_index(either_way, depth, interlaced):
    ids = SAMPLES[..., 0] % min(1 << depth, 6)
    palette = chunk(b"PLTE", bytes(range(90, 90 + 3 * min(1 << depth, 6))))
    packed = zlib.compress(png_rows(ids, depth, interlaced))
    content = png(37, 29, packed, depth, 3, interlaced, before=palette)
    decoded = look(content, "a.png", is_mask=True)
    assert counts(decoded) == true_counts(ids)
    assert rules(decoded) == {Observation.PALETTE_RISK}
    assert look(content, "a.png").observed == []


def test_a_gray_palette_keeps_a_masks_ids_in_every_loader():
    mask = Image.fromarray(SAMPLES[..., 0] % 4).convert("P")
    assert look(encode(mask, "PNG"), "a.png", is_mask=True).observed == []


def test_palette_and_transparency_show_as_pillow_shows_them():
    content = encode(picture(1).convert("P"), "PNG", transparency=bytes(range(200)))
    expected = Image.open(io.BytesIO(content)).convert("RGBA")
    assert np.array_equal(look(content, "a.png").reduced, expected)


def test_one_bit_shows_as_black_and_white_and_counts_as_0_and_1():
    content = encode(picture(1).convert("1"), "PNG")
    assert set(np.unique(look(content, "a.png").reduced)) == {0, 255}
    assert set(counts(look(content, "a.png", is_mask=True))) == {0, 1}


@pytest.mark.parametrize(
    ("packed", "rule"),
    [
        (zlib.compress(ROWS[:-200]), "truncated"),
        (PACKED[:-300], "truncated"),
        (PACKED[:-1] + bytes([PACKED[-1] ^ 1]), "corrupt"),
        (zlib.compress(overwrite(ROWS, 112 * 5, b"\7")), "corrupt"),
        (zlib.compress(ROWS + bytes(300)), "blemish"),
    ],
    ids=["rows missing", "stream cut", "wrong stream checksum", "unknown filter", "rows to spare"],
)
def test_faults_behind_right_chunk_checksums(either_way, packed, rule):
    assert rules(look(png(37, 29, packed), "a.png")) == {rule}


def test_metadata_is_held_to_pillow():
    text = chunk(b"zTXt", b"key\0\0" + zlib.compress(bytes(2 << 20)))
    for place in ("before", "after"):
        assert rules(look(png(37, 29, PACKED, **{place: text}), "a.png")) == {"loader-failed"}
    wrong = chunk(b"tEXt", b"key\0value")[:-1] + b"?"
    assert rules(look(png(37, 29, PACKED, before=wrong), "a.png")) == {"loader-failed"}
    assert "blemish" in rules(look(png(37, 29, PACKED, after=wrong), "a.png"))


def test_damage_in_a_later_frame_is_named():
    content = encode(picture(1), "PNG", save_all=True, append_images=[picture(2), picture(3)])
    assert look(content, "a.png").frames == 3
    start = content.rindex(b"fdAT")
    (length,) = struct.unpack_from(">I", content, start - 4)
    body = content[start + 4 : start + 4 + length // 2]
    damaged = content[: start - 4] + chunk(b"fdAT", body) + chunk(b"IEND")
    assert "frame 3" in message(look(damaged, "a.png"))


def test_a_second_header_is_not_left_for_pillow_to_believe():
    giant = chunk(b"IHDR", struct.pack(">IIBBBBB", 37, 1 << 30, 8, 2, 0, 0, 0))
    assert rules(look(png(37, 29, PACKED, before=giant), "a.png")) == {"corrupt"}


def test_a_lost_frame_is_noticed():
    content = encode(picture(1), "PNG", save_all=True, append_images=[picture(2), picture(3)])
    _, second, third = (found.start() - 4 for found in re.finditer(b"fcTL", content))
    assert rules(look(content[:second] + content[third:], "a.png")) == {"corrupt"}
    assert rules(look(content[:third] + chunk(b"IEND"), "a.png")) == {"truncated"}


def test_deep_gray_is_a_risk_of_depth():
    content = encode(Image.fromarray(SAMPLES[..., 0].astype(np.uint16) * 200), "PNG")
    assert rules(look(content, "a.png")) == {Observation.DEPTH_RISK}


def test_a_giant_is_kept_and_shown_in_little_memory():
    side, packer, heartbeat = 13_400, zlib.compressobj(1), RecordingHeartbeat()
    row = b"\0" + b"\xff" * (side // 16) + bytes(side // 8 - side // 16)
    content = png(side, side, packer.compress(row * side) + packer.flush(), 1, 0)
    tracemalloc.start()
    decoded = look(content, "a.png", heartbeat=heartbeat, memory_limit=50 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rules(decoded), decoded.whole) == ({"huge-image"}, True)
    assert peak < 30 << 20
    assert 512 <= len(decoded.reduced) < 600
    assert (decoded.reduced[:, :250] == 255).all() and not decoded.reduced[:, 265:].any()
    assert heartbeat.fractions == sorted(heartbeat.fractions) and heartbeat.fractions[-1] == 1


@pytest.mark.parametrize(("height", "is_flagged"), [(7456, False), (7457, True)])
def test_a_picture_is_huge_from_the_size_at_which_pillow_warns(height, is_flagged):
    width = 12_000
    assert (width * height > Image.MAX_IMAGE_PIXELS) == is_flagged
    rows = zlib.compress(bytes(1 + width // 8) * height, 1)
    decoded = look(png(width, height, rows, 1, 0), "a.png")
    said = str(dict(decoded.observed).get("huge-image", ""))
    assert ("Pillow warns" in said) == is_flagged


def test_an_interlaced_giant_keeps_its_proportions(monkeypatch):
    monkeypatch.setattr(png_module, "_IN_ONE_PIECE", 0)
    content = png(37, 29, zlib.compress(png_rows(SAMPLES, 8, True)), interlaced=True)
    assert difference(look(content, "a.png").reduced, SAMPLES[::2, 1::2]) == 0


@pytest.mark.parametrize(("width", "rule"), [(900_000, "truncated"), (2**31 - 1, "over-limit")])
def test_a_header_that_claims_too_much_gets_a_verdict(width, rule):
    assert rules(look(png(width, 2**31 - 1, PACKED), "a.png", memory_limit=1 << 20)) == {rule}
