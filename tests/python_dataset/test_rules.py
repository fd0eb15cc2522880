"""Verdicts on samples that are described in this process, which spares each case a worker."""

from types import SimpleNamespace

import numpy as np
import pytest

from preflight.model.field_roles import pictures_in, roles_of
from preflight.model.loads import Loads, Traits
from preflight.rules.python_dataset.batching import batch_faults
from preflight.samples.fields import describe
from preflight.workers.python_dataset.results import load_of
from tests.python_dataset.datasets import image


def verdict(samples, is_stream=False):
    loads = Loads()
    loads.traits = Traits(0, len(samples), is_stream)
    for index, sample in enumerate(samples):
        loads.add(index, [load_of(describe(sample), 0)])
    found = batch_faults(loads, SimpleNamespace(name="", subject="It", loads=np.arange(len(loads))))
    return list(found.odd), bool(found.ragged)


@pytest.mark.parametrize("usual", [0, 1])
@pytest.mark.parametrize(
    "boxes",
    [
        lambda count: np.ones((count, 4)),
        lambda count: np.ones((count, 5)),
        lambda count: np.array([[0, 1, 2, 3, 4, 5]] * count),
        lambda count: [(1, 2, 3, 4)] * count,
        lambda count: [{"bbox": [1, 2, 3, 4]}] * count,
        lambda count: {"boxes": np.ones((count, 4))},
    ],
)
def test_a_rare_further_object_is_no_odd_sample(boxes, usual):
    assert verdict([(image(n), boxes(usual + (n == 4))) for n in range(12)]) == ([], True)


def test_a_box_in_every_sample_does_not_excuse_a_gray_picture():
    samples = [{"image": image(n)[: 3 - 2 * (n == 4)], "bbox": np.ones(4)} for n in range(12)]
    assert verdict(samples) == ([4], False)


def test_the_short_last_batch_of_a_stream_of_batches_is_no_fault():
    batches = [(np.stack([image(0)] * size), np.arange(size)) for size in (4, 4, 4, 2)]
    assert verdict(batches, is_stream=True) == ([], False)


def test_a_batch_of_four_one_hot_classes_holds_no_boxes():
    assert not roles_of(describe((np.stack([image(0)] * 4), np.eye(4))).structure).boxes


def test_floats_are_a_mask_only_where_they_are_a_few_whole_numbers():
    def is_mask(second):
        return roles_of(describe((image(0), second)).structure).is_mask

    plane = image(1)[:1]
    assert is_mask(np.rint(plane))
    assert not any(map(is_mask, [plane, np.rint(plane * 255), np.clip(3 * plane - 1, 0, 1)]))


@pytest.mark.parametrize("shape", [(17, 2), (17, 3), (9, 5)])
def test_key_points_and_boxes_are_no_picture(shape):
    structure = describe((image(0), np.full(shape, 0.5))).structure
    assert [each.path for each in pictures_in(structure)] == ["[0]"]
