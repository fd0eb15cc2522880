import pytest

from preflight.model.axes import axes_of, axes_of_picture


@pytest.mark.parametrize(
    ("shape", "meaning"),
    [
        ((512,), (1, 1, 512, 1, False)),
        ((3, 9), (1, 3, 9, 1, False)),
        ((3, 9, 4), (1, 3, 9, 4, False)),
        ((4, 8, 9), (1, 8, 9, 4, True)),
        ((5, 8, 9), (5, 8, 9, 1, False)),
        ((1, 3, 8, 9), (1, 8, 9, 3, True)),
        ((6, 8, 9, 3), (6, 8, 9, 3, False)),
        ((2, 6, 8, 9), (6, 8, 9, 2, True)),
    ],
)
def test_axes(shape, meaning):
    assert axes_of(shape) == meaning


@pytest.mark.parametrize(
    ("shape", "channels_last", "meaning"),
    [
        ((8, 9), False, (1, 8, 9, 1, False)),
        ((13, 64, 32), False, (1, 64, 32, 13, True)),
        ((64, 32, 13), False, (1, 64, 32, 13, False)),
        ((2, 9, 3), True, (1, 2, 9, 3, False)),
    ],
)
def test_a_picture_may_have_any_number_of_channels(shape, channels_last, meaning):
    assert axes_of_picture(shape, channels_last) == meaning
