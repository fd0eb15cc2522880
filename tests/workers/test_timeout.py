"""A decode in one piece gets time by its size, as long as it keeps the processor busy."""

import os
import signal
import struct
import sys
import time

import numpy as np
import pytest

import preflight
from preflight.decode.loaders.named import make_loader
from preflight.model.job import Loader, LoaderSpec, Stage
from preflight.workers.import_time import ImportHeartbeat
from tests.decode.specimens import KINDS
from tests.decode.support import RecordingHeartbeat, encode, look, look_at, overwrite, rules, tiff
from tests.support import picture, rows_by_rule, write_csv

pytestmark = pytest.mark.slow

LOADER = f"{__name__}:load"


def load(path):
    """Acts as its file's name says. A decoder that is slow at will does not exist."""
    acts = os.path.basename(path).removesuffix(".png").split("-")
    heartbeat = next(each._heartbeat for each in sys.meta_path if type(each) is ImportHeartbeat)
    if "killed" in acts:
        os.kill(os.getpid(), signal.SIGKILL)
    if acts[0] != "loader":
        heartbeat.enter(Stage.STREAM if "endless" in acts else Stage.DECODE)
        heartbeat.expect(10**9 if acts[0] == "large" else 10**4)
    if "asleep" in acts:
        time.sleep(600)
    end = time.monotonic() + (600 if "endless" in acts else 2.5)
    while time.monotonic() < end:
        pass
    return True


@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
def test_only_a_large_and_busy_decode_outlasts_the_timeout(tmp_path):
    names = ["large-busy", "large-asleep", "small-endless", "loader-endless", "large-killed"]
    for seed, name in enumerate(names):
        picture(seed, (2000, 2000) if "loader" in name else (64, 64)).save(tmp_path / f"{name}.png")
    manifest = write_csv(tmp_path / "train.csv", ["path"], [[f"{name}.png"] for name in names])
    found = rows_by_rule(preflight.check(manifest, loader=LOADER, timeout=1, workers=2))
    assert (found["timeout"], found["over-limit"]) == ([1, 2, 3], [4])
    assert "decoder-crash" not in found


@pytest.mark.parametrize("name", ["jpg", "mpo", "gif", "webp", "avif", "jp2", "j2k", "heic", "dcm"])
def test_each_decode_in_one_piece_announces_its_size(name):
    kinds = [kind for kind in KINDS if kind.name.endswith(name)]
    assert kinds
    for kind in kinds:
        heartbeat = RecordingHeartbeat()
        decoded = look(kind.build(picture(1, (64, 48))), kind.name, heartbeat=heartbeat)
        assert 64 * 48 * decoded.channels in heartbeat.samples, kind.name


def test_a_tiff_gets_time_for_one_segment():
    for layout, samples in (({"rowsperstrip": 64}, 64 * 64), ({"tile": (16, 16)}, 16 * 16)):
        heartbeat = RecordingHeartbeat()
        look(
            tiff(np.ones((64, 64), "u1"), compression="zlib", **layout),
            "a.tif",
            heartbeat=heartbeat,
        )
        assert heartbeat.samples == [samples]


def test_a_claim_beyond_the_memory_limit_gets_no_time():
    content, heartbeat = encode(picture(1), "JPEG2000", no_jp2=True), RecordingHeartbeat()
    lying = overwrite(content, 8, struct.pack(">II", 900_000, 900_000))
    assert rules(look(lying, "a.j2k", heartbeat=heartbeat)) == {"over-limit"}
    assert heartbeat.samples == []


def test_a_built_in_loader_gets_time_by_size_and_a_users_function_does_not(tmp_path):
    picture(1, (64, 48)).save(tmp_path / "a.png")
    for loader, samples in (
        (make_loader(LoaderSpec("pillow")), [64 * 48 * 3]),
        (Loader("f", str), []),
    ):
        heartbeat = RecordingHeartbeat()
        look_at(tmp_path / "a.png", loaders=(loader,), heartbeat=heartbeat)
        assert heartbeat.samples == samples
