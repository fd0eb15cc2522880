import os
import socket
from pathlib import Path

import pytest

import preflight
from preflight.model.job import Job
from preflight.storage.local import LocalSource
from preflight.workers import scanner
from tests.support import messages, photo_set, rows_by_rule, save_picture, write_csv


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and links")
def test_what_is_no_file_gets_a_finding_and_is_never_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_picture(tmp_path / "good.jpg", 0)
    os.mkfifo("pipe.jpg")
    os.mkdir("folder.jpg")
    os.symlink("loop.jpg", "loop.jpg")
    os.symlink("gone.jpg", "broken.jpg")
    os.symlink("/dev/zero", "device.jpg")
    os.symlink("good.jpg", "link.jpg")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket.jpg")
    kinds = ["pipe", "folder", "loop", "broken", "device", "socket"]
    names = [*(f"{kind}.jpg" for kind in kinds), "good.jpg/inside.jpg", "x" * 5000, "link.jpg"]
    manifest = write_csv(tmp_path / "train.csv", ["path"], [[name] for name in names])
    report = preflight.check(manifest, image="{path}", loader="pillow")
    assert rows_by_rule(report) == {"unreadable-file": [0, 1, 2, 3, 4, 5], "missing-file": [6, 7]}
    for kind, message in zip(kinds, messages(report, "unreadable-file"), strict=True):
        assert kind in message


@pytest.mark.skipif(not os.path.exists("/proc/self/mem"), reason="needs a file whose reads fail")
def test_a_failed_read_is_the_disks_fault():
    source = LocalSource("/proc/self/mem")
    source.size = 100
    with pytest.raises(scanner.Failure) as failure:
        source.read_all()
    source.close()
    assert failure.value.observation == "storage-error"
    assert source.failure is failure.value


def test_a_file_that_vanishes_in_mid_run_is_missing(tmp_path):
    manifest = photo_set(tmp_path, 4)

    def load(path):
        Path(path).with_name("3.jpg").unlink(missing_ok=True)
        return True

    assert rows_by_rule(preflight.check(manifest, loader=load, workers=1)) == {"missing-file": [3]}


def test_a_file_that_many_rows_name_is_opened_once(tmp_path):
    log = tmp_path / "log"
    first = save_picture(tmp_path / "a.jpg", 0)
    rows = [[path, n] for n, path in enumerate(["a.jpg", "./a.jpg", first, "a.jpg"] * 5)]

    def load(path):
        with log.open("a") as handle:
            return handle.write("opened\n")

    manifest = write_csv(tmp_path / "train.csv", ["path", "box"], rows)
    report = preflight.check(manifest, image="{path}", loader=load)
    assert log.read_text() == "opened\n"
    assert (len(report.files), len(report.findings)) == (1, 0)


def test_a_fault_of_our_own_is_not_called_damage(tmp_path):
    source = LocalSource(str(save_picture(tmp_path / "a.jpg", 0)))
    decoded = scanner._examine_safely(source, Job(heartbeat=None, memory_limit=None))
    source.close()
    assert [rule for rule, _ in decoded.observed] == ["internal-error"]


def test_large_garbled_files_are_copies_only_if_their_bytes_are(tmp_path):
    for name, seed in (("a", 0), ("b", 1), ("copy of a", 0)):
        path = save_picture(tmp_path / f"{name}.jpg", seed, (640, 480))
        content = path.read_bytes()
        path.write_bytes(content[:9000] + content[9700:] + bytes(9 << 20))
    found = rows_by_rule(preflight.check(tmp_path, warn="garbled"))
    assert (found["garbled"], found["duplicate"]) == ([0, 1, 2], [0, 2])
