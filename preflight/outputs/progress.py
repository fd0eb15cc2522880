"""Progress on standard error: a bar on a terminal or in a notebook, plain lines in a log."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tqdm import tqdm

_BAR = "{percentage:3.0f}% |{bar}| {n:,.0f}/{total:,.0f} files, {rate_fmt}, {remaining} left{desc}"


class _Bar(tqdm):  # type: ignore[misc]
    # tqdm's own would leave a monitor thread and a semaphore in the caller's process.
    monitor_interval = 0
    _lock = threading.RLock()


class _Log(_Bar):
    @staticmethod
    def status_printer(file: object) -> Callable[[str], None]:
        return lambda line: print(line, file=sys.stderr, flush=True) if line else None


@contextmanager
def progress_bar(total: int, shown: bool) -> Iterator[Callable[[float, int], None]]:
    """Gives a function to call with the items done and those that failed."""
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "google.colab"))
    redraws = sys.stderr and (in_notebook or sys.stderr.isatty())
    seconds = 0.2 if redraws else 10
    bar = (_Bar if redraws else _Log)(
        total=total,
        disable=not (shown and sys.stderr),
        bar_format=_BAR,
        unit="",
        ascii=None if redraws else True,
        leave=False,
        mininterval=seconds,
        delay=seconds,
        miniters=0,
        smoothing=0,
    )

    def update(done: float, errors: int) -> None:
        bar.set_description_str(f", errors: {errors:,}", refresh=False)
        with suppress(OSError):  # Nobody is reading any more, which is no reason to stop.
            bar.update(min(done, total) - bar.n)

    try:
        yield update
    finally:
        with suppress(OSError):
            bar.close()
