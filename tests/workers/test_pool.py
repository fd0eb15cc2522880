import numpy as np
import pytest
import tifffile

import preflight
from preflight.workers import dispatcher
from preflight.workers.child import Child
from tests.support import photo_set, picture, save_picture, tables


@pytest.mark.processes
def test_outputs_depend_on_neither_the_workers_nor_how_previews_arrive(tmp_path):
    data = tmp_path / "data"
    sizes = [(32, 32), (300, 200), (640, 480), (2044, 1000), (2048, 1536)]
    for seed, size in enumerate(sizes):
        save_picture(data / f"{seed}.jpg", seed, size)
        save_picture(data / f"{seed}.png", 10 + seed, size)
    tifffile.imwrite(data / "tiled.tif", np.asarray(picture(20, (2048, 2048))), tile=(256, 256))
    preflight.check(data, workers=1, cache=False).write(tmp_path / "with the facts")
    preflight.check(data, workers=3, grid=0)
    again = preflight.check(data, workers=2)
    again.write(tmp_path / "second pass")
    assert again.summary["scan"]["cached"] == 11
    preflight.check(data).write(tmp_path / "cached")
    expected = tables(tmp_path / "with the facts")
    assert tables(tmp_path / "second pass") == tables(tmp_path / "cached") == expected


@pytest.mark.processes
def test_a_short_warm_run_starts_one_worker(tmp_path, monkeypatch):
    started = []
    start = Child.__init__
    monkeypatch.setattr(Child, "__init__", lambda self: started.append(self) or start(self))
    monkeypatch.setattr(dispatcher, "_NEARBY_SECONDS", 60)  # However busy this machine is.
    manifest = photo_set(tmp_path, 20)
    preflight.check(manifest, workers=3)
    cold = len(started)
    assert preflight.check(manifest, workers=3).summary["scan"]["cached"] == 20
    assert (cold, len(started) - cold) == (3, 1)
