"""Run the workers' Scanner and the command in the test's own process, which is far quicker.

conftest.py makes this the default. A test that needs real processes is marked `processes`.
"""

import contextlib
import gc
import os
import pickle
import subprocess
import warnings
from unittest import mock

from click.testing import CliRunner

from preflight import cli
from preflight.workers import launch
from preflight.workers.backend import memory_share
from preflight.workers.protocol import SharedHeartbeat, Task, is_custom

_ANONYMOUS_MEMORY = -1


def _as_sent(message):
    """Whatever passes to or from a real worker is pickled."""
    return pickle.loads(pickle.dumps(message))


class InProcessRunner:
    """Nothing supervises it, so it survives no crash and enforces no timeout."""

    has_more_memory_alone = False

    def __init__(self, setup, memory):
        self._setup = _as_sent(setup)
        self._memory = memory
        self._scanner = None

    def run(self, batch, on_progress):
        from preflight.workers.scanner import Scanner

        with warnings.catch_warnings(action="ignore"):  # As in a real worker.
            if self._scanner is None:
                heartbeat = SharedHeartbeat(_ANONYMOUS_MEMORY)
                heartbeat.grant(1)
                self._scanner = Scanner(self._setup, heartbeat)
            return _as_sent(self._scanner.scan(Task(_as_sent(batch), self._memory)))


class InProcessBackend(launch.LocalBackend):
    """The user's own code still gets real workers, which patch the interpreter to watch it."""

    def __init__(self, workers, storage, early):
        super().__init__(workers, storage, early=0)

    def runners(self, setup, paths):
        loaders = [spec for request in setup.requests for spec in request.loaders]
        if setup.dataset or any(map(is_custom, loaders)):
            return super().runners(setup, paths)
        return [InProcessRunner(setup, setup.memory_limit or memory_share(self.available_bytes))]


def enabled():
    return mock.patch.object(launch, "LocalBackend", InProcessBackend)


def is_enabled():
    return launch.LocalBackend is InProcessBackend


def run_command(arguments, cwd):
    """Returns what subprocess.run would."""
    thresholds = gc.get_threshold()
    try:
        # The command tunes its process, which here is shared with other tests.
        with contextlib.chdir(cwd), mock.patch.dict(os.environ):
            result = CliRunner().invoke(
                cli.main, arguments, prog_name="preflight", catch_exceptions=False
            )
    finally:
        gc.set_threshold(*thresholds)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)
