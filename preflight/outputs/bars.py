"""tqdm's bars: redrawn on a terminal or in a notebook, plain lines in a log."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from itertools import chain, repeat
from typing import TextIO

from tqdm import tqdm

_FIGURES = "{n:,.0f}/{total:,.0f} files, {rate_noinv_fmt}, {remaining} left{postfix}"
_WITHOUT_TOTAL = "{n:,.0f} files, {rate_noinv_fmt}{postfix}"
_USUAL_COLUMNS = 80
# Nobody is reading any more, which is no reason to stop.
_UNREAD = (OSError, ValueError)


class _Bar(tqdm):  # type: ignore[misc]
    # tqdm's own would leave a monitor thread and a semaphore in the caller's process.
    monitor_interval = 0
    _lock = threading.RLock()

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        # Here and no further out, or tqdm keeps its lock, and the next thread waits for ever.
        with suppress(*_UNREAD):
            return bool(super().display(msg, pos))
        return False


class _Log(_Bar):
    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], None]:
        return lambda line: print(line, file=file, flush=True) if line else None

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        super().display(msg, pos)
        return False  # Or tqdm ends with a carriage return.


class _Cell(_Log):
    """An output of its own, since a wiped line of standard error stays as a pink band."""

    @staticmethod
    def status_printer(file: TextIO) -> Callable[[str], None]:
        handle = import_module("IPython.display").DisplayHandle()
        actions = chain([handle.display], repeat(handle.update))
        return lambda line: next(actions)({"text/plain": line}, raw=True)


def _columns() -> int:
    with suppress(*_UNREAD):
        return os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS
    return _USUAL_COLUMNS


class Bar:
    def __init__(
        self,
        total: int | None,
        noun: str,
        how_to_stop: str,
        *,
        in_notebook: bool,
        redraws: bool,
        interval: float,
        elapsed: float,
    ) -> None:
        """It is shown every `interval` seconds, for work that began `elapsed` seconds ago."""
        self._total, self._how_to_stop = total, how_to_stop
        figures = "{desc} |{bar}| " + _FIGURES if redraws else "{desc} " + _FIGURES
        kind = _Bar if redraws else _Log
        if in_notebook:
            kind = _Cell
        self._bar = kind(
            total=total,
            bar_format=(figures if total else _WITHOUT_TOTAL).replace("files", noun),
            unit="",
            # Left to itself, tqdm shows nothing on a terminal that states no size.
            ncols=_columns() - 1,
            nrows=2,
            position=0,
            leave=False,
            mininterval=interval,
            delay=interval,
            miniters=0,
            smoothing=0,
        )
        self._bar.start_t = self._bar.last_print_t = time.time() - elapsed

    def update(self, done: float, errors: int) -> None:
        bar, total = self._bar, self._total
        done = max(done, bar.n)  # A batch that is tried again takes nothing back.
        postfix = f"errors: {errors:,}"
        if self._how_to_stop and (not total or done > total):
            postfix += f". {self._how_to_stop}"
        if total:
            done = min(done, total)
            # Rounded down, so that 100% means done.
            bar.set_description_str(f"{int(100 * done / total):3}%", refresh=False)
        bar.set_postfix_str(postfix, refresh=False)
        bar.update(done - bar.n)

    def close(self) -> None:
        with suppress(*_UNREAD):
            self._bar.close()
