import functools
import re

import numpy as np
import psutil
import pytest

import preflight
from preflight.model.memory_growth import steady_growth
from preflight.workers.memory import private_bytes
from preflight.workers.python_dataset import serialization
from tests.python_dataset.datasets import Made, Remembering
from tests.support import messages

pytestmark = pytest.mark.slow

SAMPLE_BYTES = 300_000


def large(count, size=SAMPLE_BYTES):
    return Made(count, lambda index: np.full(size, index % 200, np.uint8))


def test_a_wrapper_that_remembers_is_found_in_bounded_memory():
    # It would keep 300 MB, and no worker may hold half of that.
    report = preflight.check(Remembering(large(1000)), workers=1, memory_limit="150MB")
    (message,) = messages(report, "memory-growth")
    growth, _, full = (int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", message)[:3])
    assert growth == pytest.approx(SAMPLE_BYTES, rel=0.1)
    assert full == pytest.approx(report.summary["plan"]["available_bytes"] / growth, rel=0.01)
    assert report.summary["rows"]["kept"] == 1000


@pytest.mark.parametrize("cache", [0, 400])
def test_the_bare_dataset_and_a_cache_that_no_workers_share_fills_raise_nothing(cache):
    dataset = large(600)
    dataset.make = functools.lru_cache(cache)(dataset.make)
    assert preflight.check(dataset, workers=2).findings.empty


@pytest.mark.parametrize(
    ("bytes_at", "growth"),
    [
        (lambda n: 50_000 * n, 50_000),
        (lambda n: 50_000 * n + 30_000_000 * (n % 3 == 1), 50_000),
        (lambda n: 50_000 * min(n, 700), 0),
        (lambda n: 90_000_000 * (n > 750), 0),
        (lambda n: 100 * n, 0),
    ],
    ids=["leak", "noisy leak", "cache", "one step", "trifle"],
)
def test_only_a_steady_rise_is_growth(bytes_at, growth):
    readings = [(n, 10**8 + bytes_at(n)) for n in range(1, 1000, 20)]
    assert steady_growth(readings) == pytest.approx(growth)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux tells shared pages from a process's own")
def test_a_large_array_is_in_no_workers_own_memory():
    pixels = np.ones((200, 1000, 1000), np.uint8).transpose(0, 2, 1)

    def make(index):
        return pixels[index], float(private_bytes(psutil.Process()))

    report = preflight.check(Made(200, make), workers=2, memory_limit="150MB", grid=0)
    assert report.findings.empty
    assert report.summary["sample"]["fields"]["sample[1]"]["range"][1] < pixels.nbytes / 2


def test_only_so_many_workers_build_a_dataset_as_fit_in_memory(monkeypatch):
    def make():
        held = np.ones(100_000_000, np.uint8)
        return Made(20, lambda index: held[:10])

    monkeypatch.setattr("preflight.workers.launch.available_memory", lambda: 800_000_000)
    report = preflight.check(make, workers=8)
    assert (report.findings.empty, report.summary["scan"]["workers"]) == (True, 1)


def test_views_and_mapped_files_arrive_as_they_were_and_are_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(1_000_000).reshape(100, 100, 100))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    plain = np.arange(600.0).reshape(20, 30)
    sent = [mapped, mapped[10:20, ::2], plain[::-1], plain.T, plain[3:9], plain.astype(">f4")]
    serialization.pack(sent, tmp_path)
    for got, wanted in zip(serialization.unpack(tmp_path), sent, strict=True):
        assert np.array_equal(got, wanted)
        assert (got.strides, got.dtype) == (wanted.strides, wanted.dtype)
    assert sum((tmp_path / name).stat().st_size for name in ("objects", "arrays")) < 50_000
