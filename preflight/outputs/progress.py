"""Progress: a bar on a terminal or in a notebook, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_BAR_SECONDS, _LOG_SECONDS = 0.2, 10.0


@contextmanager
def progress_bar(
    total: int | None, shown: bool, noun: str = "files", how_to_stop: str = ""
) -> Iterator[Callable[[float, int], None]]:
    """Give a function to call with the items done and those that failed.

    A stream has no total, or may run past it. Then no end is in sight, and `how_to_stop` is shown.
    """
    if not (shown and total != 0 and sys.stderr):
        yield lambda done, errors: None
        return
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "google.colab"))
    redraws = in_notebook or sys.stderr.isatty()
    seconds = _BAR_SECONDS if redraws else _LOG_SECONDS
    started, bar = time.monotonic(), None

    def update(done: float, errors: int) -> None:
        nonlocal bar
        elapsed = time.monotonic() - started
        if bar is None and elapsed >= seconds:
            from preflight.outputs.bars import Bar  # Work that ends sooner needs no tqdm.

            bar = Bar(
                total,
                noun,
                how_to_stop,
                in_notebook=in_notebook,
                redraws=redraws,
                interval=seconds,
                elapsed=elapsed,
            )
        if bar:
            bar.update(done, errors)

    try:
        yield update
    finally:
        if bar:
            bar.close()
