"""What makes the ordinary file quick must change no fact, and no blame."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from preflight.decode.jpeg import markers
from preflight.measure import signatures
from preflight.workers import scanner
from preflight.workers.protocol import Batch, Request, Setup, SharedHeartbeat, Task
from tests.decode.specimens import KINDS
from tests.decode.support import overwrite
from tests.support import picture, save_picture

EVERYDAY = [kind for kind in KINDS if kind.name.endswith((".jpg", ".png"))]
ANONYMOUS_MEMORY = -1


def scan(folder, names, seconds=600, heartbeat=None):
    setup = Setup(str(folder), (Request(),), timeout=60, memory_limit=None, caching=False)
    worker = scanner.Scanner(setup, heartbeat or SharedHeartbeat(ANONYMOUS_MEMORY))
    return worker.scan(Task(Batch(names, [0] * len(names), seconds=seconds), memory=1 << 28))


def variants(content, chance):
    """The file, and copies that begin as it does but are damaged or odd."""
    at = chance.randrange(min(len(content), 700))
    false_scan = markers.segment(markers.COM, b"\xff\xda\0\x0c" + bytes(chance.randrange(20)))
    return [
        content,
        content + b"more",
        content[: chance.randrange(len(content))],
        content[:2] + false_scan + content[2:],
        overwrite(content, at, chance.randbytes(1)),
        overwrite(content, chance.randrange(len(content)), chance.randbytes(4)),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_short_ways_give_the_facts_of_the_general_one(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    sizes = [(32, 32), (32, 32), (chance.randint(1, 9), chance.randint(1, 64)), (130, 100)]
    names = ["absent.jpg"]
    for kind in EVERYDAY:
        for size in sizes:
            for content in variants(kind.build(picture(len(names), size)), chance):
                names.append(f"{len(names)}-{kind.name}")
                (tmp_path / names[-1]).write_bytes(content)
    chance.shuffle(names)
    short = scan(tmp_path, names)

    monkeypatch.setattr(scanner, "_TURN_FILES", 1)
    monkeypatch.setattr(scanner, "_EARLY_BYTES", -1)
    monkeypatch.setattr(markers, "_shared_header", lambda start: None)
    monkeypatch.setattr(signatures, "_is_plain", lambda decoded, reduced: False)
    general = scan(tmp_path, names)

    assert len(short.records) == len(names)
    assert 0.2 < short.records["whole"].mean() < 0.8
    assert short.records.tobytes() == general.records.tobytes()
    assert short.extras == general.extras
    for name in short.measures.dtype.names:
        rounding = 1e-6 if name in ("means", "deviations") else 0
        np.testing.assert_allclose(short.measures[name], general.measures[name], 0, rounding)


def test_the_heartbeat_names_the_file_that_is_decoded(tmp_path, monkeypatch):
    names = [save_picture(tmp_path / f"{n}.png", n, (8, 8)).name for n in range(100)]
    heartbeat, examine, suspects = SharedHeartbeat(ANONYMOUS_MEMORY), scanner.examine, []

    def watched(source, job):
        suspects.append((str(tmp_path / names[heartbeat.read().position]), source.name))
        return examine(source, job)

    monkeypatch.setattr(scanner, "examine", watched)
    scan(tmp_path, names, heartbeat=heartbeat)
    assert suspects == [(str(tmp_path / name),) * 2 for name in names]


def test_files_that_were_read_early_are_given_back_once_time_is_up(tmp_path, monkeypatch):
    names = [save_picture(tmp_path / f"{n}.png", n, (8, 8)).name for n in range(10)]
    examine, decoded = scanner.examine, []

    def counted(source, job):
        decoded.append(source.name)
        return examine(source, job)

    monkeypatch.setattr(scanner, "examine", counted)
    clock = SimpleNamespace(monotonic=lambda: len(decoded))  # Each file takes a second.
    monkeypatch.setattr(scanner, "time", clock)
    assert scan(tmp_path, names, seconds=2.5).stop == 3
