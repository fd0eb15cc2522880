"""One worker process, as its supervisor sees it."""

from __future__ import annotations

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import psutil

from preflight.errors import PreflightError
from preflight.message import Foreign
from preflight.storage.locations import download_prefix
from preflight.workers import HEARTBEAT_BYTES
from preflight.workers.memory import private_bytes, resident_bytes

_POLL_SECONDS, _IDLE_SECONDS = 0.02, 0.25
_ENVIRONMENT = {
    # The workers are the parallelism; a library's own threads would only fight them.
    **dict.fromkeys(
        (
            *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
            *("OPENCV_FOR_THREADS_NUM", "TIFFFILE_NUM_THREADS"),
            *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
        ),
        "1",
    ),
    # The GPU belongs to the training run.
    "CUDA_VISIBLE_DEVICES": "-1",
    "HIP_VISIBLE_DEVICES": "-1",
    "JAX_PLATFORMS": "cpu",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # A caller's "error" would turn a decoder's remark into a verdict.
    "PYTHONWARNINGS": "ignore",
    "PYTHONUTF8": str(sys.flags.utf8_mode),  # File names must mean the same bytes on both sides.
    # Or glibc hands each picture's buffers back to the kernel, and faults them in for the next.
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(32 << 20),
    "MALLOC_ARENA_MAX": "1",  # Each further one takes 64 MB of what `ulimit -v` allows.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # pyarrow's own would hold as much again.
}
# Not multiprocessing, which would import the caller's script again.
_BOOTSTRAP = (
    "import gc, signal, sys; gc.disable(); signal.signal(signal.SIGINT, signal.SIG_IGN); "
    "sys.path[:] = sys.argv[1:]; from preflight.workers.worker import main; main()"
)


# Returns the worker's latest sign of life, and the seconds for which that may stay the same.
StallCheck = Callable[[], tuple[object, float]]


class WorkerLoss(NamedTuple):
    """Why a worker gave no reply: it exited, it stalled, or it used too much memory."""

    kind: Literal["exit", "stall", "memory"]
    exit_code: int = 0
    is_idle: bool = False  # The stalled worker waits for something, and uses no processor time.


def _start(scratch: IO[bytes], lifetime: ExitStack) -> subprocess.Popen[bytes]:
    search_path = [*map(os.path.abspath, sys.path), str(Path(__file__).parents[2])]
    lifeline = list(os.pipe()) if sys.platform == "linux" else []
    for end in lifeline:
        lifetime.callback(os.close, end)
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, *search_path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=scratch,
        pass_fds=lifeline[:1],
        env=os.environ | _ENVIRONMENT,
        start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
    )
    if sys.platform == "linux":
        import fcntl

        # Nothing is ever written to this pipe. When its other end closes, however this process
        # ended, the kernel kills the worker's group, even while a decoder holds the GIL.
        with suppress(OSError):  # The worker is gone already, and ask sees that.
            fcntl.fcntl(lifeline[0], fcntl.F_SETOWN, -process.pid)
            fcntl.fcntl(lifeline[0], fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline[0], fcntl.F_SETFL, os.O_ASYNC)
    return process


class Child:
    """A worker process. It needs no numpy to start, so it starts while the parent imports."""

    def __init__(self) -> None:
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._worker: psutil.Process | None = None
        self.shares_arrays = False  # Then what it maps is no part of its own memory.
        started: Future[subprocess.Popen[bytes]] = Future()
        try:
            self.scratch = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            self.scratch.write(bytes(HEARTBEAT_BYTES))
            threading.Thread(target=self._start_and_listen, args=(started,), daemon=True).start()
            self._process = started.result()
        except (OSError, RuntimeError) as error:
            raise PreflightError(
                "Cannot start a worker process: ", Foreign(str(error)), "."
            ) from error

    def _start_and_listen(self, started: Future[subprocess.Popen[bytes]]) -> None:
        # Not in the main thread, where Ctrl-C could come between the start and its record.
        with ExitStack() as lifetime:
            try:
                process = _start(self.scratch, lifetime)
            except Exception as error:
                started.set_exception(error)
                return
            started.set_result(process)
            assert process.stdout
            # It may be killed in mid-message.
            with process.stdout, suppress(EOFError, pickle.UnpicklingError, psutil.Error):
                # Not always the process that was started: a venv on Windows has a launcher.
                self._worker = psutil.Process(pickle.load(process.stdout))
                while True:
                    self._inbox.put(pickle.load(process.stdout))
            process.wait()
        self._inbox.put(None)

    def ask(self, message: object, stall_check: StallCheck, memory: int) -> Any:
        """Send a message, and return the worker's reply or a WorkerLoss."""
        # A frozen worker reads nothing, and a write to its full pipe would never return.
        threading.Thread(target=self._send, args=(pickle.dumps(message),), daemon=True).start()
        return self.wait(stall_check, memory)

    def wait(self, stall_check: StallCheck, memory: int) -> Any:
        """Return a further reply to the last message, or a WorkerLoss."""
        last_sign, quiet, then = None, 0.0, time.monotonic()
        while True:
            with suppress(queue.Empty):
                reply = self._inbox.get(timeout=_POLL_SECONDS)
                if reply is not None:
                    return reply
            code = self._process.poll()
            if code is not None:
                with suppress(queue.Empty):  # It may have answered just before it went.
                    reply = self._inbox.get(timeout=0.1)
                    if reply is not None:
                        return reply
                return WorkerLoss("exit", code)
            if self.resident_bytes() > memory:
                return WorkerLoss("memory")
            sign, stall_timeout = stall_check()
            now = time.monotonic()
            # A long gap means that this process was suspended, which is not the file's doing.
            quiet = quiet + min(now - then, 0.5) if sign == last_sign else 0.0
            last_sign, then = sign, now
            if quiet > stall_timeout:
                return WorkerLoss("stall", is_idle=self._is_idle())

    def _is_idle(self) -> bool:
        with suppress(psutil.Error):
            return self._worker is not None and not self._worker.cpu_percent(_IDLE_SECONDS)
        return False

    def _send(self, encoded: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # The worker is gone, and ask sees that.
            self._process.stdin.write(encoded)
            self._process.stdin.flush()

    def resident_bytes(self) -> int:
        try:
            if self._worker and self.shares_arrays:
                return private_bytes(self._worker)
            return resident_bytes(self._worker) if self._worker else 0
        except psutil.Error:
            return 0

    def last_words(self) -> str:
        """Return the last line that the worker printed while it started."""
        self.scratch.seek(HEARTBEAT_BYTES)
        lines = self.scratch.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""

    def kill(self) -> None:
        """End the worker, and whatever a loader has started from it."""
        family = []
        with suppress(psutil.Error, OSError):  # Some may have left its process group.
            family = [self._worker, *self._worker.children(recursive=True)] if self._worker else []
        for member in family:
            with suppress(psutil.Error, OSError):
                member.kill()
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # Stuck in the kernel, as on a dead mount.
            self._process.wait(0.5)
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self.scratch.close()
        pid = (self._worker or self._process).pid
        for leftover in Path(tempfile.gettempdir()).glob(download_prefix(pid) + "*"):
            shutil.rmtree(leftover, ignore_errors=True)
