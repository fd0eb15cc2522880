import numpy as np
import pytest

from preflight.measure.masks import MaskCounter, OneHot, ids_or_colours
from tests.decode.support import true_counts

IDS = np.random.default_rng(0).integers(0, 6, (20, 30), np.uint8)
NONE, FULL = np.zeros_like(IDS), np.full_like(IDS, 255)


def tally(*blocks):
    counter = MaskCounter()
    for block in blocks:
        counter.add(block)
    result = counter.result()
    return dict(zip(result.values, result.counts, strict=True)), result.colour_coded


@pytest.mark.parametrize(
    "others", [(), (NONE, NONE), (IDS, IDS), (IDS, NONE), (FULL,), (NONE, NONE, FULL), (NONE,) * 5]
)
def test_the_first_channel_counts_where_the_others_add_nothing(others):
    mask = np.dstack((IDS, *others))
    assert tally(mask[:7], mask[7:]) == (true_counts(IDS), False)
    assert np.array_equal(ids_or_colours(mask), IDS)


def test_colours_are_packed():
    mask = np.array([[[255, 0, 0], [0, 128, 1], [0, 128, 1]]], np.uint8)
    assert tally(mask) == ({0x008001: 2, 0xFF0000: 1}, True)
    assert ids_or_colours(mask).shape == (1, 3, 3)


def test_a_red_tile_and_a_gray_tile_make_a_colour_coded_mask():
    red, gray = np.array([[[9, 0, 0]]], np.uint8), np.array([[[9, 9, 9]]], np.uint8)
    assert tally(red, gray) == ({0x090000: 1, 0x090909: 1}, True)


@pytest.mark.parametrize("dtype", ["u2", "i2", "u4", "i8", "f4"])
def test_any_type_of_id(dtype):
    ids = IDS.astype(dtype) * 300 - (0 if dtype[0] == "u" else 1)
    assert tally(*np.split(ids, 20)) == (true_counts(ids), False)


def test_of_very_many_values_the_two_ends_are_kept_exactly():
    ids = np.random.default_rng(0).permutation(600_000).reshape(600, 1000) // 2
    found, _ = tally(*np.split(ids, 300))
    assert list(found) == [*range(32_768), *range(300_000 - 32_768, 300_000)]
    assert set(found.values()) == {2}


def test_one_hot_planes_are_counted_from_one_unless_one_is_the_background():
    ids = np.array([[0, 1], [2, 2]])
    planes = [ids == each for each in range(3)]
    assert OneHot(planes).class_ids().tolist() == ids.tolist()
    assert OneHot(planes[1:]).class_ids().tolist() == ids.tolist()
    assert OneHot(planes).plane_numbers.tolist() == (ids + 1).tolist()


def test_one_hot_numbers_more_planes_than_a_byte_holds():
    planes = np.eye(300, dtype=np.float32)[:, None]
    assert OneHot(planes).plane_numbers.tolist() == [list(range(1, 301))]
