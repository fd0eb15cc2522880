import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import preflight
from tests.decode.support import encode, look, message, rules
from tests.support import SHARED, needs_shared, picture, rows_by_rule


def photo(seed=0, size=(320, 240)):
    """Soft shapes and grain, with no edge on the grid of blocks."""
    soft = picture(seed, size).filter(ImageFilter.GaussianBlur(3))
    grain = np.random.default_rng(seed).normal(0, 3, (size[1], size[0], 1))
    return Image.fromarray(np.uint8(np.clip(np.asarray(soft) + grain, 0, 255)))


def torn(image, edit, x, y, row=16):
    """From the block at x, y onward, the pixels are edited."""
    pixels = np.array(image)
    edited = np.clip(edit(pixels.astype(int)), 0, 255)
    pixels[y : y + row, x:], pixels[y + row :] = edited[y : y + row, x:], edited[y + row :]
    return Image.fromarray(pixels)


def seen(image, **options):
    return look(encode(image, "JPEG", quality=90, **options), "a.jpg")


@pytest.mark.parametrize(("subsampling", "row"), [(0, 8), (1, 8), (2, 16)])
@pytest.mark.parametrize("size", [(144, 128), (320, 240), (1100, 600)])
def test_a_change_of_colour_from_one_block_onward_is_torn_and_placed(size, subsampling, row):
    for offset in ([40, 40, 40], [0, 10, -60]):
        spoilt = torn(photo(0, size), lambda p, offset=offset: p + offset, 48, 64, row)
        decoded = seen(spoilt, subsampling=subsampling)
        assert decoded.whole and rules(decoded) in ({"torn"}, {"torn/faint"})
        assert message(decoded).startswith("From the block at x=48, y=64 onward")


def test_a_surface_that_is_gray_only_here_and_there_has_no_gray_tail():
    steel = np.full((200, 200), 145, np.uint8)
    steel[-2:, :8] = steel[-16:, -8:] = 128
    assert not seen(Image.fromarray(steel)).observed


def test_a_gray_banner_with_text_at_its_left_is_no_gray_tail():
    stock = photo()
    draw = ImageDraw.Draw(stock)
    draw.rectangle((0, 216, 320, 240), (128,) * 3)
    draw.rectangle((0, 224, 110, 231), "white")
    assert not seen(stock).observed


def test_a_shift_a_gray_picture_and_a_large_one_are_torn_too():
    assert rules(seen(torn(photo(), lambda p: np.roll(p, 96, 1), 160, 96))) == {"torn"}
    assert rules(seen(torn(photo().convert("L"), lambda p: p - 40, 160, 96, 8))) == {"torn"}
    large = torn(photo().resize((2400, 1800)), lambda p: p + 40, 800, 1600)
    assert message(seen(large)).startswith("From the block at x=800, y=1600 onward")


def test_a_tear_that_starts_on_an_upright_edge_is_no_collage():
    pillared = photo()
    pillared.paste(photo(1).point(lambda level: level // 2).crop((0, 0, 160, 240)))
    spoilt = torn(pillared, lambda p: p + 40, 160, 96)
    assert message(seen(spoilt)).startswith("From the block at x=160, y=96 onward")


@pytest.mark.parametrize("size", [(320, 240), (250, 190)])
def test_a_cut_file_that_was_saved_again_is_torn(size):
    content = encode(photo(), "JPEG")
    with Image.open(io.BytesIO(content[: len(content) * 3 // 5] + b"\xff\xd9")) as cut:
        assert "is flat gray" in message(seen(cut.resize(size)))


def test_letterboxes_collages_horizons_and_screenshots_are_whole():
    whole = [
        ImageOps.pad(photo(), (320, 304), color=(level,) * 3, centering=(0, place))
        for level in (0, 128, 255)
        for place in (0, 0.5)
    ]
    collage = photo(1)
    for seed, box in enumerate([(0, 112, 160, 240), (160, 0, 320, 96), (160, 96, 320, 240)], 2):
        collage.paste(photo(seed).crop(box), box)
    for slope in (0, 16, -16):
        whole.append(photo())
        ImageDraw.Draw(whole[-1]).polygon([(0, 0), (320, 0), (320, 95 + slope), (0, 95)], "skyblue")
    screen = Image.new("RGB", (320, 240), "white")
    for box in [(160, 96, 320, 240), (0, 112, 160, 240)]:
        screen.paste("navy", box)
    whole += [collage, screen, photo().rotate(2, fillcolor=(128,) * 3)]
    assert [rules(seen(image)) for image in whole] == [set()] * len(whole)


def test_a_stepped_edge_that_passes_behind_something_is_whole():
    banner = torn(photo(), lambda p: p + 40, 256, 64)
    assert rules(seen(banner)) == {"torn"}
    head = Image.new("L", banner.size)
    ImageDraw.Draw(head).ellipse((110, 10, 196, 130), 255)
    banner.paste(Image.linear_gradient("L").resize(banner.size), mask=head)
    assert not rules(seen(banner))


def test_it_is_a_warning_that_spares_masks(tmp_path):
    spoilt = torn(photo(), lambda p: p + 40, 48, 64)
    spoilt.save(tmp_path / "a.jpg")
    report = preflight.check(tmp_path, grid=0)
    assert (report.ok, rows_by_rule(report)) == (True, {"torn": [0]})
    assert not rules(look(encode(spoilt, "JPEG"), "a.jpg", is_mask=True))


@needs_shared
def test_the_straight_edges_of_a_real_street_sign_are_whole():
    sign = SHARED / "data/annotations/real-coco/val2017/000000226111.jpg"
    assert not rules(look(sign.read_bytes(), "a.jpg"))


def test_a_lone_faint_seam_in_a_large_sound_set_is_a_note(tmp_path):
    land = photo()
    sky = [(0, 0), (320, 0), (320, 63), (64, 63), (16, 79), (0, 79)]
    ImageDraw.Draw(land).polygon(sky, (150, 200, 240))
    land.save(tmp_path / "0.jpg", quality=90)
    for seed in range(1, 100):
        photo(seed, (64, 48)).save(tmp_path / f"{seed}.jpg")
    report = preflight.check(tmp_path, grid=0)
    assert "torn" not in rows_by_rule(report) and "A faint seam" in report.summary["notes"][0]
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "0.jpg").read_bytes()[:2000])
    assert rows_by_rule(preflight.check(tmp_path, grid=0))["torn"] == [0]


def test_a_strong_tear_in_a_large_sound_set_is_a_warning(tmp_path):
    torn(photo(), lambda p: p + 40, 48, 64).save(tmp_path / "0.jpg", quality=90)
    for seed in range(1, 100):
        photo(seed, (64, 48)).save(tmp_path / f"{seed}.jpg")
    assert rows_by_rule(preflight.check(tmp_path, grid=0))["torn"] == [0]
