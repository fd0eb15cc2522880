"""Put several files into a folder so that each appears whole or not at all."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

_STAGED_NAME = re.compile(r"\.preflight-([0-9]{1,9})-[0-9a-f]{8}\.tmp")


class Stage:
    """Files that are written first and named only when all are complete."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self._files: dict[str, tuple[BinaryIO, Path]] = {}

    def open(self, name: str) -> BinaryIO:
        temporary = self._folder / f".preflight-{os.getpid()}-{os.urandom(4).hex()}.tmp"
        self._cleanup.callback(_quietly_remove, temporary)
        handle = _open_unnamed(self._folder) or temporary.open("xb")
        self._cleanup.callback(_quietly_close, handle)
        self._files[name] = handle, temporary
        return handle

    def complete(self) -> None:
        """Do all that a full disk can still stop, before any earlier file is touched."""
        for handle, temporary in self._files.values():
            handle.flush()
            if not temporary.exists():
                _give_name(handle, temporary)
            handle.close()

    def publish(self, name: str) -> None:
        os.replace(self._files[name][1], self._folder / name)


@contextmanager
def staged(folder: Path) -> Iterator[Stage]:
    """What is not published leaves no trace, not even the folders that were made for it."""
    with ExitStack() as cleanup:
        absent = list(takewhile(lambda path: not os.path.lexists(path), [folder, *folder.parents]))
        for path in reversed(absent):
            cleanup.callback(_remove_if_empty, path)
        folder.mkdir(parents=True, exist_ok=True)
        yield Stage(folder, cleanup)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """On Linux, a file that vanishes with its process however that ends."""
    if not hasattr(os, "O_TMPFILE"):
        return None
    try:
        return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "wb")
    except OSError:  # Not every file system has them. Any other cause will show again.
        return None


def _give_name(handle: BinaryIO, path: Path) -> None:
    try:
        # Python follows the link in /proc only if a folder's descriptor is given; it goes unused.
        os.link(f"/proc/self/fd/{handle.fileno()}", path, src_dir_fd=handle.fileno())
    except OSError:  # Some containers have no /proc, or forbid links.
        with open(handle.fileno(), "rb", closefd=False) as written, path.open("xb") as copy:
            written.seek(0)
            shutil.copyfileobj(written, copy)


def remove_strays(folder: Path) -> None:
    """Remove the staged files of runs that were killed."""
    for path in folder.glob(".preflight-*.tmp"):
        import psutil

        match = _STAGED_NAME.fullmatch(path.name)
        if match and not psutil.pid_exists(int(match[1])):
            _quietly_remove(path)


def _quietly_close(handle: BinaryIO) -> None:
    with suppress(OSError):  # Closing flushes, which fails again on a full disk.
        handle.close()


def _quietly_remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
