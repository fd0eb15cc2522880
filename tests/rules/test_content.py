import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import preflight
from preflight.model.objects import Conventions, ObjectList
from preflight.rules.content import RULES, blurry
from preflight.rules.outcomes import Note
from tests.measuring import as_jpeg, facts_of, slide
from tests.rules.support import evidence
from tests.support import picture, rows_by_rule, write_csv

PLANTED = {
    "blank": lambda photo: Image.new("RGB", photo.size, (10, 90, 200)),
    "dark": lambda photo: photo.point(lambda level: int(level * 0.06)),
    "bright": lambda photo: photo.point(lambda level: 235 + level * 20 // 255),
    "blurry": lambda photo: photo.filter(ImageFilter.GaussianBlur(0.015 * photo.width)),
    "odd-aspect": lambda photo: photo.crop((0, 0, photo.width, photo.width // 6)),
}


def judge(pictures, objects=None):
    """The rows that each rule flags, and the notes."""
    data = evidence(facts_of(pictures), objects=objects)
    flagged, notes = {}, []
    for rule in RULES:
        for outcome in rule.judge(data):
            if isinstance(outcome, Note):
                notes.append(outcome.text)
            elif len(outcome.rows):
                flagged[rule.text.name] = outcome.rows.tolist()
    return flagged, notes


def photos(count, size=(200, 150)):
    return [picture(seed, size) for seed in range(count)]


def glow(seed, spots=6, peak=200):
    """Soft spots of blue light on black."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:128, :128]
    light = random.uniform(0, 3, x.shape)
    for row, column in random.uniform(10, 118, (spots, 2)):
        light += peak * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 18)
    return np.uint8(np.minimum(light, 255)[..., None] * [0, 0, 1])


@pytest.mark.parametrize("size", [(32, 32), (48, 64), (65, 65), (96, 72), (300, 500), (1200, 800)])
def test_ordinary_pictures_raise_nothing(size):
    ordinary = photos(10 if size[0] > 200 else 200, size)
    assert judge(ordinary) == ({}, [])
    assert judge([as_jpeg(photo.convert("L"), 75) for photo in ordinary]) == ({}, [])


@pytest.mark.parametrize("rule", PLANTED)
@pytest.mark.parametrize("size", [(200, 150), (150, 260)])
def test_planted_cases_get_their_rule_alone_even_as_half_of_the_set(rule, size):
    pictures = photos(20, size)
    pictures[10:] = [as_jpeg(PLANTED[rule](photo), 85) for photo in pictures[10:]]
    assert judge(pictures) == ({rule: list(range(10, 20))}, [])


def test_a_blank_picture_gets_no_other_rule():
    noisy = np.random.default_rng(0).normal(128, 2, (300, 300)).round().astype(np.uint8)
    flat = [np.full(shape, level, np.uint8) for shape in [(1, 1), (20, 900)] for level in (0, 255)]
    deep = [np.full((40, 40), value) for value in (np.uint16(900), np.nan)]
    assert judge([noisy, *flat, *deep]) == ({"blank": list(range(7))}, [])


def test_a_sharp_subject_on_a_soft_background_is_not_blurry():
    photo = picture(0, (600, 400))
    portrait = photo.filter(ImageFilter.GaussianBlur(20))
    portrait.paste(photo.crop((0, 0, 120, 120)), (240, 140))
    assert judge([portrait]) == ({}, [])


@pytest.mark.parametrize("size", [(900, 281), (451, 112), (130, 600)])
def test_a_panorama_or_a_header_is_not_odd(size):
    assert judge([*photos(4), picture(9, size)]) == ({}, [])


def test_a_clear_sky_is_not_blurry():
    sky = np.linspace((0, 80, 180), (230, 240, 255), 300)[:, None].repeat(400, axis=1)
    assert judge([Image.fromarray(sky.astype(np.uint8)), *photos(6, (400, 300))]) == ({}, [])


def test_many_photos_out_of_focus_are_each_blurry():
    sharp = photos(36)
    blurred = [photo.filter(ImageFilter.GaussianBlur(0.015 * photo.width)) for photo in sharp[:14]]
    assert judge(blurred + sharp[14:]) == ({"blurry": list(range(14))}, [])


def test_smooth_pictures_among_grainy_ones_with_the_same_edges_are_not_blurry():
    sharp = photos(36, (192, 192))
    smooth = [np.asarray(photo.filter(ImageFilter.GaussianBlur(5))) for photo in sharp]
    grain = np.uint8((np.indices((192, 192)) // 3).sum(axis=0) % 2 * 6)
    grainy = [np.minimum(pixels, 249) + grain[..., None] for pixels in smooth[14:]]
    assert judge(smooth[:4] + grainy)[0] == {"blurry": [0, 1, 2, 3]}
    assert len(judge(smooth[:14] + grainy)[0].get("blurry", [])) <= 1


def test_small_soft_pictures_and_tiny_ones_are_not_blurry():
    def blurred(side, radius):
        return picture(0, (side, side)).filter(ImageFilter.GaussianBlur(radius))

    soft = [blurred(96, 1.5), blurred(48, 4), blurred(96, 6), blurred(640, 10)]
    assert judge(soft + photos(4)) == ({"blurry": [2, 3]}, [])


def test_tiles_of_glass_are_blank_and_nothing_else():
    tiles = [slide(seed, side).reduced for seed, side in enumerate([0, 0, 0, 60])]
    tiles[1], tiles[2] = tiles[1][:96, :96], tiles[2][::8, ::8] - np.uint8(30)
    assert judge([as_jpeg(Image.fromarray(tile), 80) for tile in tiles]) == (
        {"blank": [0, 1, 2]},
        [],
    )


def test_among_objects_a_pale_surface_is_not_blank():
    surface = Image.linear_gradient("L").point(lambda level: 195 + level // 12)
    pictures = [surface, Image.new("L", surface.size, 200), *photos(3)]
    found = ObjectList()
    found.add(0, "scratch", [5, 5, 9, 9])
    assert judge(pictures) == ({"blank": [0, 1]}, [])
    assert judge(pictures, found.finish(Conventions())) == ({"blank": [1]}, [])


def test_masks_taken_for_images_get_one_note_while_dark_photos_stay_dark():
    ids = [Image.fromarray(np.random.default_rng(n).integers(0, n, (4, 5), "u1")) for n in (2, 12)]
    masks = [np.asarray(mask.resize(size, 0)) for mask in ids for size in ((48, 40), (480, 360))]
    speck = np.pad(np.full((6, 6), 255, np.uint8), 100)
    masks += [masks[1][..., None] * np.uint8([1, 0, 0]), speck]
    smooth = picture(1, (300, 200)).filter(ImageFilter.GaussianBlur(6))
    dark = [PLANTED["dark"](photo.convert("L")) for photo in (*photos(1), smooth)]
    flagged, [note] = judge([*dark, *masks, *photos(4)])
    assert flagged == {"dark": [0, 1]}
    assert str(note).startswith("6 of 12 image files")


def test_a_little_ink_on_white_is_neither_blank_nor_bright():
    sheet = np.full((512, 512), 255, np.uint8)
    sheet[100:104, 200:206] = 40
    assert judge([sheet]) == ({}, [])


def test_only_empty_glass_is_flagged_among_slides():
    slides = [slide(seed, side) for seed, side in enumerate([0, 5, 16, 200, 0])]
    assert judge(slides) == ({"blank": [0, 4]}, [])


def test_a_slide_that_is_all_even_tissue_is_not_blank():
    full = slide(0, 0)
    full.reduced = full.reduced - np.uint8([10, 80, 30])
    assert judge([full]) == ({}, [])


def test_deep_pictures_are_judged_on_their_own_range():
    gray = np.asarray(picture(0).convert("L"))
    hot = gray.astype(np.uint16)
    hot[5, 5] = 65535
    deep = [gray.astype(np.uint16), gray + np.uint16(65000), gray - np.int16(900), gray * 1e-9, hot]
    assert judge(deep) == ({}, [])


@pytest.mark.parametrize("ink", [0, 128, 255])
def test_a_shape_drawn_in_alpha_is_seen(ink):
    shapes = [np.asarray(photo.convert("L")) > 150 for photo in photos(3)]
    drawn = [np.dstack([np.uint8(shape) * ink] * 3 + [np.uint8(shape) * 255]) for shape in shapes]
    drawn += [np.dstack([np.full(shape.shape, ink), shape * 255]).astype("u1") for shape in shapes]
    assert judge(drawn) == ({}, [])


def test_an_empty_alpha_channel_does_not_hide_the_picture():
    photo = picture(0)
    photo.putalpha(0)
    assert judge([photo]) == ({}, [])


def test_a_set_that_is_dark_by_nature_gets_one_note():
    stars = [glow(seed, spots=1 + seed % 8, peak=30 + 10 * seed) for seed in range(20)]
    flagged, [note] = judge(stars)
    assert flagged == {}
    assert note.startswith("20 of 20 image files are dark.")


def test_a_far_darker_picture_stands_out_of_a_dark_set():
    cells = [np.dstack([glow(seed)[..., 2]] * 3) for seed in range(10)]
    flagged, notes = judge([*cells, np.uint8(cells[0] * 0.06)])
    assert (flagged, len(notes)) == ({"dark": [10]}, 1)


def test_a_small_lit_subject_on_black_is_not_dark():
    water = np.array(PLANTED["dark"](picture(9, (400, 400))))
    boat = water.copy()
    boat[200:210, 180:210] = 230
    assert judge([water, boat, *photos(6)]) == ({"dark": [0]}, [])


def test_the_faint_end_of_a_dim_set_is_not_dark():
    gains = [0.03, *np.linspace(0.09, 0.45, 12)]
    dim = [np.uint8(np.asarray(picture(seed)) * gain) for seed, gain in enumerate(gains)]
    assert judge(dim[1:2])[0] == {"dark": [0]}
    assert judge([as_jpeg(Image.fromarray(each), 95) for each in dim])[0] == {"dark": [0]}


def test_a_fine_pale_texture_is_not_glass():
    waves = np.random.default_rng(0).uniform(165, 205, (128, 128)).astype(np.uint8)
    assert judge([waves]) == ({}, [])


def test_a_picture_in_pure_blue_is_not_dark():
    assert judge([np.asarray(picture(0)) * np.uint8([0, 0, 1]) // 2]) == ({}, [])


@pytest.mark.parametrize(("rule", "word"), [("bright", "pale"), ("blurry", "blurry")])
def test_a_set_that_is_pale_or_soft_throughout_gets_one_note(rule, word):
    flagged, [note] = judge([PLANTED[rule](photo) for photo in photos(10)])
    assert flagged == {}
    assert f"10 of 10 image files are {word}." in note


def test_long_pictures_are_odd_only_beside_what_is_usual():
    assert judge([*photos(3, (330, 100)), picture(9, (1200, 100))]) == ({"odd-aspect": [3]}, [])


@pytest.mark.parametrize("quality", [75, 95])
def test_a_smooth_surface_in_focus_is_not_blurry(quality):
    blurred = PLANTED["blurry"](picture(9, (400, 300)))
    pores = np.random.default_rng(0).normal(0, 3, (150, 200, 1)).repeat(2, 0).repeat(2, 1)
    skin = Image.fromarray((np.asarray(blurred) + pores).clip(0, 255).astype(np.uint8))
    pictures = [*photos(6, (400, 300)), skin, blurred]
    assert judge([as_jpeg(each, quality) for each in pictures])[0] == {"blurry": [7]}


@pytest.mark.parametrize(
    ("detail", "grain", "is_blurry"), [(4, 17, False), (4, 0, False), (4, 9, True), (2, 17, True)]
)
def test_a_little_detail_and_a_little_grain_together_show_focus(detail, grain, is_blurry):
    facts = facts_of([PLANTED["blurry"](picture(9, (400, 300)))])
    facts.measures["fine_detail"][:] = 25 + detail * facts.measures["edges"]
    facts.measures["grain"][:] = grain
    [hits] = blurry.judge(evidence(facts))
    assert len(hits.rows) == is_blurry


def test_among_many_blurred_pictures_those_near_the_limits_are_blurry_too():
    pictures = photos(30, (400, 300))
    facts = facts_of([*map(PLANTED["blurry"], pictures[:14]), *pictures[14:]])
    facts.measures["fine_detail"][0] = 25 + 4 * facts.measures["edges"][0]
    facts.measures["grain"][0] = 17
    [hits] = blurry.judge(evidence(facts))
    assert hits.rows.tolist() == list(range(14))


def test_a_plain_shaded_ground_is_not_blurry():
    shade = np.linspace(0, 25, 300)[:, None, None] + np.full((300, 300, 3), (70, 120, 170))
    ground = Image.fromarray(np.uint8(shade))
    ImageDraw.Draw(ground).ellipse((100, 100, 140, 140), (60, 110, 160))
    assert judge([ground.filter(ImageFilter.GaussianBlur(8)), *photos(5)]) == ({}, [])


@pytest.mark.parametrize("side", [64, 400])
def test_a_shape_as_bright_as_its_ground_is_seen(side):
    drawing = Image.new("RGB", (side, side), (200, 50, 50))
    ImageDraw.Draw(drawing).ellipse((side // 4, side // 4, side // 2, side // 2), (30, 130, 85))
    assert np.ptp(drawing.convert("L")) <= 1
    assert judge([drawing, *photos(5)]) == ({}, [])


def test_crops_of_words_and_of_whole_lines_have_any_length():
    widths = [40, 60, 80, 100] * 6 + [200, 300, 400, 500] * 3
    assert judge([picture(seed, (width, 32)) for seed, width in enumerate(widths)])[0] == {}


def test_a_minority_of_lines_of_every_length_is_not_odd():
    lines = [picture(width, (width, 32)) for width in range(70, 230, 4)]
    assert judge([*lines, *photos(80, (48, 48))])[0] == {}


def test_many_strips_among_photos_are_odd():
    strips = [picture(seed, (300, 50)) for seed in range(14)]
    assert judge([*strips, *photos(28)])[0] == {"odd-aspect": list(range(14))}


def test_a_check_flags_images_with_a_message_and_leaves_masks_alone(tmp_path):
    pictures = photos(12, (320, 240))
    pictures[: len(PLANTED)] = map(lambda edit, photo: edit(photo), PLANTED.values(), pictures)
    for row, image in enumerate(pictures):
        image.save(tmp_path / f"{row}.jpg", quality=90)
        Image.new("L", image.size).save(tmp_path / f"{row}.png")
    manifest = write_csv(tmp_path / "train.csv", ["id"], [[row] for row in range(len(pictures))])
    report = preflight.check(manifest, image="{id}.jpg", mask="{id}.png", ignore="odd-size")
    assert rows_by_rule(report) == {rule: [row] for row, rule in enumerate(PLANTED)}
    messages = report.findings.set_index("rule").message
    assert messages["odd-aspect"].startswith("At 320x53, it is 6.0 times as wide as it is tall.")
    assert report.ok
