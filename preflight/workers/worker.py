"""The child process: it takes batches from its supervisor until that is gone."""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import IO, Any

from preflight.errors import PreflightError
from preflight.workers.import_time import ImportHeartbeat
from preflight.workers.protocol import (
    LONGEST_PIECE_SECONDS,
    Ready,
    Setup,
    SharedHeartbeat,
    is_custom,
)

_ORPHAN_GRACE_SECONDS = LONGEST_PIECE_SECONDS + 10


def main() -> None:
    inbound, outbound = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    # Standard error is the supervisor's scratch file: the heartbeat, then whatever start-up prints.
    heartbeat = SharedHeartbeat(2)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)

    def send(message: object) -> None:
        pickle.dump(message, outbound)
        outbound.flush()

    send(os.getpid())
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbound, inbox), daemon=True).start()

    from preflight.workers.scanner import Scanner
    from preflight.workers.versions import DECODERS, installed_versions, source_digest

    sys.meta_path.insert(0, ImportHeartbeat(heartbeat))
    gc.freeze()  # Collection was off for the imports, which make no garbage.
    gc.enable()
    os.dup2(null, 2)

    if inbox.empty():  # The stamps will need these, and the parent is not waiting yet.
        installed_versions(DECODERS)
        source_digest()
    setup: Setup = inbox.get()
    scanner: Scanner | SampleScanner
    try:
        if any(map(is_custom, (spec for each in setup.requests for spec in each.loaders))):
            sys.path.insert(0, os.getcwd())
            sys.dont_write_bytecode = True  # No __pycache__ appears in the user's folder.
        if setup.dataset:
            from preflight.workers.python_dataset.scanner import SampleScanner

            scanner = SampleScanner(setup.dataset, heartbeat, send)
            ready = Ready(traits=scanner.traits)
        else:
            scanner, ready = Scanner(setup, heartbeat), Ready()
    except PreflightError as refusal:
        send(Ready(refusal.message))
        os._exit(0)
    send(ready)
    if sys.platform != "linux":
        threading.Thread(target=_guard_against_orphaning, args=(setup,), daemon=True).start()
    while True:
        send(scanner.scan(inbox.get()))


def _listen(inbound: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    try:
        while True:
            inbox.put(pickle.load(inbound))
    except EOFError:  # The supervisor is gone, so nobody else will end what a loader started.
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
    finally:
        os._exit(0)


def _guard_against_orphaning(setup: Setup) -> None:
    """Exit once the GIL has been held for longer than a living supervisor would allow."""
    while True:
        faulthandler.dump_traceback_later(setup.timeout + _ORPHAN_GRACE_SECONDS, exit=True)
        time.sleep(1)
