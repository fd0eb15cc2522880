import numpy as np
import pytest

from preflight.model.facts import Facts
from preflight.model.samples import NO_ITEM, Role
from preflight.model.volumes import Volume, shown_slices


# From 2.6 on, numpy warns where a Python number is appended to an array of a smaller type.
@pytest.mark.filterwarnings("error")
def test_an_image_shows_the_slice_of_its_mask_and_numpy_does_not_warn():
    facts = Facts.blank(3)
    facts.records["frames"] = 9
    for item, shown in enumerate([4, 7, 4]):
        facts.volumes[item] = Volume(shown).pack()
    images = Role("image", "image", np.array([0, 2]))
    masks = Role("mask", "mask", np.array([1, NO_ITEM]))
    assert shown_slices([images, masks], facts) == {0: 7, 1: 7, 2: 4}
