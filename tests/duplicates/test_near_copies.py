import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

import preflight
from preflight.duplicates.compare import Comparer
from preflight.duplicates.near_copies import find_near_copies
from preflight.model.measures import MEASURES
from tests.measuring import as_jpeg, facts_of, slide
from tests.support import SHARED, needs_shared, picture, rows_by_rule, write_csv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cropped(photo):
    x, y = round(photo.width / 100), round(photo.height / 100)
    return photo.crop((x, y, photo.width - x, photo.height - y))


EDITS = {
    "third": lambda photo: photo.resize((photo.width // 3, photo.height // 3)),
    "quality": lambda photo: as_jpeg(photo, 60),
    "brighter": lambda photo: ImageEnhance.Brightness(photo).enhance(1.15),
    "cropped": cropped,
    "lopsided crop": lambda photo: photo.crop((0, 0, photo.width - 2, photo.height - 2)),
    "gray": lambda photo: photo.convert("L"),
    "16 bits": lambda photo: np.asarray(photo).astype(np.uint16) * 16,
    **{turn.name: lambda photo, turn=turn: photo.transpose(turn) for turn in Image.Transpose},
}


def photo(seed):
    return picture(seed, (200, 150))


def page(seed):
    """Lines of words between the same margins."""
    random = np.random.default_rng(seed)
    sheet = Image.new("L", (300, 400), 255)
    draw = ImageDraw.Draw(sheet)
    for top in range(30, 370, 10):
        left = 25
        while (right := left + random.integers(6, 40)) < 275:
            draw.rectangle((left, top, right, top + 4), fill=70)
            left = right + 6
    return sheet


def eye(seed):
    """The same lit disc each time, with a bright spot and faint shading of its own."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    spot = np.exp(-((x - random.normal(0.4, 0.04)) ** 2 + (y - random.normal(0, 0.04)) ** 2) * 80)
    shading = np.asarray(picture(seed, (200, 200)).convert("L")) / 255
    light = (0.8 - 0.3 * (x * x + y * y) + 0.4 * spot + 0.12 * shading) * (x * x + y * y < 0.9)
    return Image.fromarray(np.uint8(light[..., None] * [170, 90, 45]))


def groups(pictures):
    facts = facts_of(pictures)
    return find_near_copies(facts.records, facts.measures, np.arange(len(pictures)))


@pytest.mark.parametrize("subject", [photo, page, eye])
def test_each_kind_of_copy_is_found_and_nothing_else(subject):
    originals = [subject(seed) for seed in range(60)]
    assert (groups(originals) == -1).all()
    for kind, edit in EDITS.items():
        if subject is not photo and kind == "lopsided crop":
            continue
        labels = groups(originals + [edit(original) for original in originals[:20]])
        assert sorted(labels[:20]) == list(range(20)), kind
        assert (labels[:20] == labels[60:]).all(), kind
        assert (labels[20:60] == -1).all(), kind


def test_a_picture_with_nothing_but_its_copies_makes_one_group():
    assert (groups([photo(0)] + [edit(photo(0)) for edit in EDITS.values()]) == 0).all()


@pytest.mark.parametrize("size", [(32, 32), (96, 72)])
def test_distinct_pictures_are_no_copies(size):
    assert (groups([picture(seed, size) for seed in range(1000)]) == -1).all()


def test_labels_follow_the_files_asked_for():
    facts = facts_of([photo(0), photo(1), photo(0), photo(1), photo(2)])
    facts.measures.put(np.array([4]), bytes(MEASURES.itemsize))

    def labels(*files):
        return find_near_copies(facts.records, facts.measures, np.array(files, int)).tolist()

    assert labels(3, 0, 4, 1) == [0, -1, -1, 0]
    assert labels(2) == [-1]
    assert labels() == []


def test_blank_pictures_and_nearly_empty_slides_are_no_copies():
    flat = [Image.new("RGB", (40, 40), colour) for colour in ("black", "black", "red", "red")]
    slides = [slide(seed, side) for seed in range(3) for side in (0, 5)]
    assert (groups(flat + slides) == -1).all()


def test_one_shape_in_two_colours_is_two_pictures():
    shape = np.asarray(photo(0).convert("L"))[..., None]
    tinted = [np.uint8(shape * tint) for tint in ([1, 0.5, 0.2], [0.2, 0.6, 1])]
    assert groups(tinted).tolist() == [-1, -1]


def disc(ground="black", shift=0):
    drawing = Image.new("RGB", (64, 64), ground)
    ImageDraw.Draw(drawing).ellipse((8 + shift, 14, 38 + shift, 44), "white")
    return drawing


def test_a_plain_shape_is_a_gray_copy_only_with_the_same_levels():
    coloured = disc((20, 40, 200))
    assert groups([coloured, disc()]).tolist() == [-1, -1]
    assert groups([coloured, coloured.convert("L")]).tolist() == [0, 0]


def test_a_turned_plain_shape_must_keep_its_outline():
    mirror = Image.Transpose.FLIP_LEFT_RIGHT
    assert groups([disc(), disc().transpose(mirror)]).tolist() == [0, 0]
    assert groups([disc(), disc(shift=1).transpose(mirror)]).tolist() == [-1, -1]


def sprite(seed, colour):
    """A small shaded shape with a black outline, on a clear ground."""
    shading = np.asarray(picture(seed, (18, 18)).convert("L"))[..., None] / 510 + 0.5
    body = np.pad(np.uint8(shading * colour), ((1, 1), (1, 1), (0, 0)))
    sheet = Image.new("RGBA", (64, 64))
    sheet.paste(Image.fromarray(body), (5 + 9 * seed, 30))
    return sheet


def test_recoloured_sprites_are_no_copies_but_an_enlarged_one_is():
    sprites = [sprite(n, colour) for n in range(3) for colour in ([220, 130, 190], [200, 160, 90])]
    assert groups([*sprites, sprites[0].resize((192, 192))]).tolist() == [0, *[-1] * 5, 0]


def test_a_sprite_in_a_stronger_shade_is_no_copy_but_a_mirrored_one_is():
    pale, strong = sprite(0, [200, 170, 130]), sprite(0, [215, 167, 90])
    mirrored = pale.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert groups([pale, strong, mirrored]).tolist() == [0, -1, 0]


def test_look_alikes_within_one_group_are_no_copies(tmp_path):
    rows = [["a", "train"]] * 2 + [["b", "train"], ["c", "train"]] + [["d", "train"]] * 2
    rows += [["", "train"]] * 2 + [["e", "train"], ["e", "val"]] + [["f", "train"]] * 2
    rows += [["a", "train"], ["g", "train"]]
    for row in range(len(rows)):
        pixels = np.array(photo(row // 2 % 6).resize((100, 75) if row == 5 else (200, 150)))
        pixels[0, 0] = 10 if row == 11 else row
        pixels[50:56, 50:56] = 255 * (row in (1, 13))
        Image.fromarray(pixels).save(tmp_path / f"{row}.png")
    cells = [[f"{row}.png", *rest] for row, rest in enumerate(rows)]
    manifest = write_csv(tmp_path / "train.csv", ["path", "patient", "split"], cells)
    found = rows_by_rule(preflight.check(manifest, group="patient", grid=0))
    assert found["near-duplicate"] == [*range(1, 10), 13]
    assert (found["split-leak"], found["duplicate"]) == ([8, 9], [10, 11])


def test_pictures_that_share_a_border_of_no_data_are_no_copies():
    scenes = [np.asarray(photo(seed).convert("L"), np.float32) for seed in range(5)]
    assert (groups([np.pad(scene, 30, constant_values=-9999) for scene in scenes]) == -1).all()


def test_a_slow_pan_does_not_chain_into_one_group():
    random = np.random.default_rng(0)
    scene = Image.fromarray(random.integers(0, 256, (8, 40), np.uint8)).resize((1280, 256))
    labels = groups([scene.crop((left, 0, left + 256, 256)) for left in range(1000)])
    assert (labels >= 0).mean() > 0.9
    assert max(np.ptp(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)) < 48


@pytest.fixture
def compared(monkeypatch):
    """The number of pairs in each comparison."""
    counts, copies = [], Comparer.copies

    def counting(self, first, *rest):
        counts.append(len(first))
        return copies(self, first, *rest)

    monkeypatch.setattr(Comparer, "copies", counting)
    return counts


def test_a_heap_of_placeholders_costs_about_one_comparison_each(compared):
    icon = np.pad(np.full((16, 16), 90, np.uint8), 8, constant_values=200)
    heap = icon + np.random.default_rng(0).integers(0, 4, (3000, 32, 32), np.uint8)
    assert (groups(list(heap)) == 0).all()
    assert sum(compared) < 1.5 * len(heap)


def test_many_encodings_of_each_photo_make_one_group_each(compared):
    photos = [picture(seed, (32, 32)) for seed in range(20)]
    labels = groups([as_jpeg(one, quality) for one in photos for quality in range(45, 95)])
    assert (labels.reshape(20, 50) == labels[::50, None]).all()
    assert sorted(labels[::50]) == list(range(20))
    assert sum(compared) < 1.5 * len(labels)


@needs_shared
def test_neighbouring_slices_are_no_copies():
    slices = [Image.open(path) for path in sorted((SHARED / "data/membrane/image").glob("*.png"))]
    assert groups(slices).tolist() == [-1] * 12


@needs_shared
def test_real_photos_raise_only_the_copies_that_they_hold():
    findings = preflight.check(SHARED / "data/raccoon/images", cache=False).findings
    copies = findings.dropna(subset="cluster")
    numbers = copies.path.str.extract(r"(\d+)")[0].astype(int).groupby(copies.cluster)
    expected = [[11, 116], [21, 45], [50, 52, 74], [65, 98], [83, 120]]
    assert sorted(sorted(set(members)) for _, members in numbers) == expected
    assert not findings.rule.isin(["blank", "dark", "bright", "blurry", "odd-aspect"]).any()


def test_a_handful_of_one_scene_with_things_moved_are_no_copies():
    def scene(*places):
        shown = photo(0)
        for x, y in places:
            ImageDraw.Draw(shown).ellipse((x, y, x + 9, y + 9), "white")
        return shown

    rows = [[(x, y) for x in range(10, 190, 16)] for y in (20, 45, 100, 125)]
    others = [scene(*rows[0], *rows[2]), scene(*rows[1], *rows[3])]
    pair = [scene((30, 60)), scene((150, 80))]
    assert groups(pair).tolist() == [0, 0]  # Alone, nothing says that the set is all one scene.
    assert groups([*pair, others[0]]).tolist() == [-1] * 3
    assert groups([*pair, *others, as_jpeg(pair[0], 60)]).tolist() == [0, -1, -1, -1, 0]


def test_signatures_on_disk_give_the_same_groups(monkeypatch):
    monkeypatch.setattr("preflight.model.measures._MOST_IN_MEMORY", 0)
    pictures = [photo(0), photo(1), as_jpeg(photo(0), 60), Image.new("L", (99, 99), 200), photo(2)]
    assert groups(pictures).tolist() == [0, -1, 0, -1, -1]


@pytest.mark.parametrize(("lean", "is_copy"), [(0, True), (5, False)])
def test_a_drawing_that_fits_only_roughly_when_mirrored_is_no_copy(tmp_path, lean, is_copy):
    def blob(shift):
        sheet = Image.new("L", (128, 128))
        ImageDraw.Draw(sheet).ellipse((10, 20, 60 + shift, 110), 255)
        return sheet.filter(ImageFilter.GaussianBlur(8))

    blob(0).save(tmp_path / "a.png")
    blob(lean).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "b.png")
    for seed in range(10):
        photo(seed).save(tmp_path / f"{seed}.png")
    assert ("near-duplicate" in rows_by_rule(preflight.check(tmp_path, grid=0))) == is_copy
