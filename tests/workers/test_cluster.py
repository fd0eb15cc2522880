import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import preflight
from tests.support import (
    REPOSITORY,
    is_running,
    photo_set,
    rows_by_rule,
    run,
    save_picture,
    tables,
    wait_until,
    write_csv,
)
from tests.workers.misbehaving import LOADER

distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

DASK = [sys.executable, "-m", "dask"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(call, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(call, **quiet, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def worker(client, prefix=(), extra=(), cwd=REPOSITORY):
    before = set(client.nthreads())
    call = [*DASK, "worker", client.scheduler.address, *LOOPBACK, "--nthreads", "1", "--no-nanny"]
    with started([*prefix, *call, *extra], cwd=cwd) as process:
        (address,) = wait_until(lambda: set(client.nthreads()) - before)
        yield process
    wait_until(lambda: address not in client.nthreads())


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    contact = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(
            started([*DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", contact])
        )
        address = json.loads(wait_until(lambda: contact.exists() and contact.read_text()))[
            "address"
        ]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        stack.enter_context(worker(client))
        stack.enter_context(worker(client))
        yield client


def worker_processes(client):
    return [psutil.Process(pid) for pid in client.run(os.getpid).values()]


def test_outputs_are_those_of_a_local_run(tmp_path, client):
    for n in range(40):
        save_picture(tmp_path / f"images/{n}.jpg", n % 38)
    (tmp_path / "images/3.jpg").write_bytes(b"")
    (tmp_path / "images/4.jpg").rename(tmp_path / "images/4.jpeg.png")
    write_csv(tmp_path / "train.csv", ["id"], [[n] for n in range(39)])
    assert run("check", "train.csv", "--out", "local", "--no-cache", cwd=tmp_path).returncode == 1
    for out, cached in (("cold", 0), ("warm", 38)):
        address = client.scheduler.address
        done = run("check", "train.csv", "--out", out, "--scheduler", address, cwd=tmp_path)
        assert (done.returncode, done.stderr) == (1, "")
        assert tables(tmp_path / out) == tables(tmp_path / "local")
        assert json.loads((tmp_path / out / "report.json").read_text())["scan"]["cached"] == cached


def test_a_bad_file_cannot_kill_a_dask_worker(tmp_path, client):
    names = ["a", "segfault", "b", "sleep", "c"]
    for seed, name in enumerate(names):
        save_picture(tmp_path / f"{name}.jpg", seed)
    manifest = write_csv(tmp_path / "train.csv", ["path"], [[f"{name}.jpg"] for name in names])
    before = worker_processes(client)
    report = preflight.check(manifest, scheduler=client, loader=LOADER, timeout=2)
    assert rows_by_rule(report) == {"decoder-crash": [1], "timeout": [3]}
    assert worker_processes(client) == before
    wait_until(lambda: not any(is_running(c) for process in before for c in process.children()))


def test_a_lost_worker_costs_no_row(tmp_path, client):
    def load(path):
        import os
        import time

        (tmp_path / f"busy-{os.getppid()}").touch()
        time.sleep(0.2)
        return True

    with worker(client) as doomed:

        def strike():
            wait_until((tmp_path / f"busy-{doomed.pid}").exists)
            doomed.kill()

        striker = threading.Thread(target=strike)
        striker.start()
        report = preflight.check(photo_set(tmp_path, 40), scheduler=client, loader=load)
        striker.join()
        assert doomed.wait(10)
    assert (report.summary["rows"]["kept"], len(report.findings)) == (40, 0)


def test_a_worker_without_preflight_is_named(tmp_path, client):
    (tmp_path / "hide.py").write_text("import sys\nsys.modules['preflight'] = None\n")
    with (
        worker(client, extra=["--preload", tmp_path / "hide.py"], cwd=tmp_path),
        pytest.raises(preflight.PreflightError, match=r"1 of 3 Dask workers.*lack preflight"),
    ):
        preflight.check(photo_set(tmp_path, 2), scheduler=client)


@pytest.mark.skipif(not os.path.isdir("/proc/self/cwd"), reason="needs Linux")
def test_workers_that_cannot_see_the_files_are_named_once(tmp_path, client, monkeypatch):
    manifest = photo_set(tmp_path, 5)
    monkeypatch.chdir(tmp_path)
    # This path leads to the files from here, and to another folder from the workers.
    for image in ("{path}", None):
        with pytest.raises(preflight.PreflightError, match="cannot see the files"):
            preflight.check(manifest, root="/proc/self/cwd/", image=image, scheduler=client)


def test_an_adaptive_cluster_without_workers_is_woken(tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **local) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms")
        report = preflight.check(photo_set(tmp_path, 3), scheduler=client, timeout=10)
        assert report.summary["rows"]["kept"] == 3
        wait_until(lambda: not client.nthreads())


def test_an_unreachable_scheduler_is_one_message(tmp_path):
    photo_set(tmp_path, 1)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        impatient = (
            "import runpy; from preflight.workers.cluster import link; link._CONNECT_SECONDS = 0.2;"
            "runpy.run_module('preflight', run_name='__main__')"
        )
        call = [sys.executable, "-c", impatient, "check", tmp_path / "train.csv"]
        done = subprocess.run(
            [*call, "--scheduler", address], cwd=REPOSITORY, capture_output=True, text=True
        )
    assert done.returncode == 2
    assert done.stderr.count("\n") == 1
    assert f"Cannot reach a Dask scheduler at {address}" in done.stderr


def test_members_of_a_zip_are_found_and_checked_by_the_workers(tmp_path, client):
    photo_set(tmp_path / "set", 70)
    (tmp_path / "set/images/3.jpg").write_bytes(b"")
    (tmp_path / "download").mkdir()
    shutil.make_archive(tmp_path / "download/train", "zip", tmp_path / "set")
    manifest = write_csv(tmp_path / "download/t.csv", ["id"], [[n] for n in range(71)])
    report = preflight.check(manifest, scheduler=client)
    assert report.summary["flags"] == ["--image", "train.zip::images/{id}.jpg"]
    assert rows_by_rule(report) == {"empty-file": [3], "missing-file": [70]}
