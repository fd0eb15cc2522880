"""How the command ends: its exit status, after a failure or a signal too."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import click

from preflight.errors import PreflightError
from preflight.outputs.escaping import printable
from preflight.workers.limits import exhaustion_in, explain_exhaustion

OK, ERRORS, COULD_NOT_RUN, UNCHECKED, INTERRUPTED = 0, 1, 2, 3, 130


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Clean up as after Ctrl-C, and then die of the signal, as whoever sent it expects."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A closing terminal sends two.
            raise KeyboardInterrupt

    numbers = [
        each
        for each in signal.Signals
        # One that is ignored, as under nohup, stays so.
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL
    ]
    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            sys.exit(128 + received[0])  # A container's first process does not die of it.


@contextmanager
def exit_on_failure() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        _stop("Interrupted.", INTERRUPTED)
    except Exception as error:
        # Python's own exit status, 1, would claim that a cleaned manifest is ready.
        if refusal := exhaustion_in(error):
            _stop(f"Error: {printable(str(explain_exhaustion(refusal)))}")
        if isinstance(error, PreflightError | OSError):
            _stop("Error: " + "\n".join(map(printable, str(error).split("\n"))))
        import traceback

        _stop(f"{traceback.format_exc()}Error: preflight failed. Please report this.")


def _stop(message: str, status: int = COULD_NOT_RUN) -> NoReturn:
    with suppress(OSError):
        click.echo(message, err=True)
    sys.exit(status)
