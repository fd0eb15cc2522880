"""A plain .npy file as one image."""

import io

import numpy as np
import pytest

from preflight.model.job import Loader
from tests.decode.support import counts, look, look_at, rules


def saved(values):
    np.save(content := io.BytesIO(), values)
    return content.getvalue()


PICTURE = np.arange(8 * 9 * 3, dtype="u1").reshape(8, 9, 3)


@pytest.mark.parametrize("values", [PICTURE, PICTURE.transpose(2, 0, 1), PICTURE.copy("F")])
def test_channels_may_come_first_or_last(values):
    decoded = look(saved(values), "a.npy")
    assert decoded.mode == "RGB" and np.array_equal(decoded.reduced, PICTURE)


def test_every_slice_of_a_mask_is_counted():
    mask = np.zeros((5, 8, 9), "i8")
    mask[4, 0, :2] = 7
    decoded = look(saved(mask), "a.npy", is_mask=True)
    assert decoded.frames == 5 and counts(decoded) == {0: 358, 7: 2} and decoded.reduced.any()


@pytest.mark.parametrize(
    ("content", "alone"),
    [
        (saved(np.array([{}])), {"not-an-image"}),
        (saved(np.array(["text"])), {"missing-codec"}),
        (saved(np.zeros((0, 4))), {"not-an-image"}),
        (saved(np.zeros(9)), set()),
        (saved(PICTURE)[:-1], {"truncated"}),
        (saved(PICTURE)[:20], {"corrupt"}),
        (b"\x80\4\1\2\3", {"not-an-image"}),
    ],
    ids=["pickled", "text", "empty", "features", "cut", "header", "unknown"],
)
def test_what_is_no_plain_picture_is_left_to_the_users_loader(content, alone, tmp_path):
    assert rules(look(content, "a.npy")) == alone
    (file := tmp_path / "a.npy").write_bytes(content)
    assert rules(look_at(file, loaders=(Loader("own", str),))) == {"loader-only"}


def test_channels_of_classes_are_counted_as_stored_and_shown_as_ids():
    ids = np.arange(72).reshape(8, 9) // 24
    one_hot = np.eye(3, dtype="u1")[ids]
    for mask, zeros, ones in ((one_hot, 144, 72), (one_hot[..., 1:], 96, 48)):
        decoded = look(saved(mask), "a.npy", is_mask=True)
        assert counts(decoded) == {0: zeros, 1: ones} and np.array_equal(decoded.reduced, ids)
    for colours in (one_hot * 255, one_hot / 2):
        assert look(saved(colours), "a.npy", is_mask=True).mask_values.colour_coded
