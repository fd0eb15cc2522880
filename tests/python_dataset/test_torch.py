"""With real torch. Each worker takes seconds to import it, so runs are few."""

import os
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import preflight
from preflight.rules.python_dataset import collation
from preflight.samples.fields import describe
from tests.python_dataset.datasets import Made
from tests.support import rows_by_rule

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
data = torch.utils.data


def test_the_planted_faults_are_named_and_the_rest_lasts_an_epoch():
    pixels = torch.rand(2000, 3, 16, 16)

    def hog(_):
        held = [torch.ones(25_000_000) for _ in range(30)]
        time.sleep(30)
        return held

    faults = {
        17: lambda index: (pixels[index], {}["dog"]),
        300: lambda _: None,
        555: lambda _: os.abort(),
        800: lambda _: time.sleep(600),
        1001: hog,
        1200: lambda index: (pixels[index, :1], 0),
        1201: lambda index: (pixels[index].numpy(), 0),
        1202: lambda index: ((pixels[index] * 2).byte(), 0),
        1500: lambda index: (pixels[index] * 255, 0),
        1999: lambda index: (pixels[index] / 0, 0),
    }
    dataset = Made(2000, lambda index: (pixels[index], index % 10), faults)
    report = preflight.check(dataset, workers=1, timeout=4, memory_limit="500MB")
    assert rows_by_rule(report) == {
        "loader-failed": [17, 300],
        "decoder-crash": [555],
        "timeout": [800],
        "over-limit": [1001],
        "odd-sample": [1200, 1201, 1202],
        "odd-range": [1500],
        "non-finite": [1999],
    }
    with pytest.warns(UserWarning, match="1 row.s. could not be checked"):
        kept = data.Subset(dataset, report.kept)
    loader = data.DataLoader(kept, 32, shuffle=True, num_workers=2, multiprocessing_context="fork")
    assert sum(len(labels) for _, labels in loader) == 1991


def test_a_dataloaders_own_collate_fn_decides():
    def make(index, channels=3, label="cat"):
        assert data.get_worker_info().dataset.is_open
        return {"image": torch.rand(channels, 8 + index, 8), "label": label}

    def pad(batch):
        labels = [{"cat": 0}[sample.pop("label")] for sample in batch]
        pad_to = max(sample["image"].shape[1] for sample in batch)
        grow = torch.nn.functional.pad
        images = [grow(s["image"], (0, 0, 0, pad_to - s["image"].shape[1])) for s in batch]
        return torch.stack(images), labels

    def open_files(_):
        data.get_worker_info().dataset.is_open = True

    faults = {0: lambda index: make(index, channels=1), 9: lambda index: make(index, label="dog")}
    options = {"collate_fn": pad, "num_workers": 2, "worker_init_fn": open_files}
    report = preflight.check(data.DataLoader(Made(31, make, faults), 4, **options), workers=1)
    assert rows_by_rule(report) == {"odd-sample": [0, 9]}
    assert list(report.summary["rules"]) == ["odd-sample", "last-batch"]


def test_an_iterable_dataset_in_a_dataloader_is_a_stream():
    class Stream(data.IterableDataset):
        def __iter__(self):
            return (torch.zeros(3, 8, 8 + (position == 5)) for position in range(12))

    report = preflight.check(data.DataLoader(Stream(), 2, collate_fn=torch.stack))
    assert rows_by_rule(report) == {"odd-sample": [5]}
    assert report.summary["rows"]["total"] == 12


SHAPES = st.sampled_from([(2, 3), (3, 2), (2,), ()])
DTYPES = st.sampled_from(["float32", "float64", "float16", "uint8", "int64", "bool", "uint16"])
ARRAYS = st.builds(np.ones, SHAPES, DTYPES)
LEAVES = st.one_of(
    ARRAYS,
    ARRAYS.map(torch.from_numpy),
    DTYPES.map(lambda name: np.dtype(name).type(1)),
    st.sampled_from([1, 2.5, True, "cat", b"cat", None, Image.new("L", (3, 2))]),
    st.sampled_from([np.ones((2, 3))[::-1], np.ones((2, 3), ">f4"), np.array(["a", "b"])]),
    st.sampled_from([[1] * 20, [1] * 21, [0.5] * 20, [1] * 19 + [None], (1, 2), [1, 2], [1]]),
    st.sampled_from([{"a": 1}, {"a": 1, "b": 2}, {"b": 2, "a": 1.5}, {"b": 1}]),
)
WRAPPERS = st.sampled_from([lambda x: x, lambda x: (x, 1), lambda x: {"k": [x, "a"], "y": 0}])


def collates(batch):
    """As in a worker, which is stricter about dtypes."""
    worker = data._utils.worker
    worker._worker_info = worker.WorkerInfo(id=0, num_workers=1, seed=0, dataset=None)
    try:
        data.default_collate(batch)
    except Exception:
        return False
    finally:
        worker._worker_info = None
    return True


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(LEAVES, LEAVES, WRAPPERS)
def test_the_verdict_agrees_with_default_collate(first, second, wrap):
    first, second = wrap(first), wrap(second)
    one, other = describe(first).structure, describe(second).structure
    predicted = collation.form(one) == collation.form(other) and not (
        collation.obstacle(one) or collation.clash(one, other)
    )
    assert predicted == (collates([first, second]) and collates([second, first]))
