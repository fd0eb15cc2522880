"""Time a whole process, and watch the memory of it and its descendants."""

import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int
    own_cpu_seconds: float = 0  # Without its descendants, as last sampled.


def measure(
    call: Sequence[object],
    statuses: Sequence[int] = (0,),
    interval: float = 0.1,
    env: Mapping[str, str] | None = None,
) -> Cost:
    peak, own_cpu, ended = 0, 0.0, threading.Event()

    def watch(root: psutil.Process) -> None:
        nonlocal peak, own_cpu
        while not ended.wait(interval):
            with suppress(psutil.Error):
                own_cpu = sum(root.cpu_times()[:2])
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))

    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, call)), stdout=log, stderr=log, env=env)
        watcher = threading.Thread(target=watch, args=(psutil.Process(process.pid),))
        watcher.start()
        status = process.wait()
        seconds = time.perf_counter() - started
        ended.set()
        watcher.join()
        if status not in statuses:
            log.seek(0)
            raise SystemExit(f"{call} exited with {status}:\n{log.read().decode()[-2000:]}")
    return Cost(seconds, peak, own_cpu)


def ratio(above: Sequence[Cost], below: Sequence[Cost]) -> str:
    """The median of the rounds' ratios, and their range."""
    ratios = [a.seconds / b.seconds for a, b in zip(above, below, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def typical(costs: Sequence[Cost]) -> Cost:
    seconds, peaks, own_cpu = zip(*costs, strict=True)
    return Cost(statistics.median(seconds), max(peaks), statistics.median(own_cpu))


def describe(costs: Sequence[Cost]) -> str:
    seconds, peak_bytes, _ = typical(costs)
    return f"{seconds:.{1 if seconds >= 2 else 2}f} s, {peak_bytes / 1e6:,.0f} MB"
