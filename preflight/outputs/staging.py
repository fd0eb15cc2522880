"""Write into a folder so that each file appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden folder inside this one, from which complete files are renamed.

    What is not renamed leaves no trace, not even the folders that were made for it.
    """
    with ExitStack() as cleanup:
        absent = list(takewhile(lambda path: not os.path.lexists(path), [folder, *folder.parents]))
        for path in reversed(absent):
            cleanup.callback(_remove_if_empty, path)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".preflight-", dir=folder) as stage:
            yield Path(stage)


def lies_in(path: Path | str, folder: Path | str) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
