"""Progress on standard error: a bar on a terminal or in a notebook, plain lines in a log."""

from __future__ import annotations

import sys
import time

_REDRAW_SECONDS = 0.2
_LOG_SECONDS = 10.0
_BAR = "{percentage:3.0f}% |{bar}| {n:,.0f}/{total:,.0f} files, {desc}"


class Progress:
    """Not tqdm's own bar: that sets a process-wide lock and leaves a monitor thread behind."""

    def __init__(self, total: int, shown: bool) -> None:
        self._total = total
        self._stream = sys.stderr if shown else None
        in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "google.colab"))
        self._redraws = bool(self._stream and (in_notebook or self._stream.isatty()))
        self._interval = _REDRAW_SECONDS if self._redraws else _LOG_SECONDS
        self._started = time.monotonic()
        self._due = self._started + (0 if self._redraws else _LOG_SECONDS)
        self._drawn = 0

    def update(self, done: float, errors: int) -> None:
        now = time.monotonic()
        if not self._stream or now < self._due:
            return
        self._due = now + self._interval
        line = self._line(min(done, self._total), errors, now - self._started)
        self._write(f"\r{line:{self._drawn}}" if self._redraws else line + "\n")
        self._drawn = len(line)

    def _line(self, done: float, errors: int, elapsed: float) -> str:
        from shutil import get_terminal_size

        from tqdm import tqdm

        rate = done / elapsed if elapsed else 0
        left = tqdm.format_interval((self._total - done) / rate) if rate else "?"
        speed = f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.2f}/s"
        return tqdm.format_meter(
            done,
            self._total,
            elapsed,
            ncols=min(get_terminal_size().columns - 1, 100) if self._redraws else None,
            prefix=f"{speed}, {left} left, errors: {errors:,}",
            ascii=not self._redraws or "utf" not in str(sys.stderr.encoding).lower(),
            bar_format=_BAR.replace("{n:,.0f}", f"{int(done):,}"),
        )

    def close(self) -> None:
        if self._redraws and self._drawn:
            self._write(f"\r{'':{self._drawn}}\r")
        self._stream = None

    def _write(self, text: str) -> None:
        if stream := self._stream:
            try:
                stream.write(text)
                stream.flush()
            except OSError:  # Nobody is reading any more, which is no reason to stop the check.
                self._stream = None
