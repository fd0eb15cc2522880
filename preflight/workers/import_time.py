"""Keep the time that imports take out of a file's timeout."""

import builtins
import sys
from collections.abc import Callable
from typing import Any

from preflight.model.job import Stage
from preflight.workers.protocol import SharedHeartbeat


class ImportHeartbeat:
    """For sys.meta_path: decoders are imported on first use, and each module is progress."""

    def __init__(self, heartbeat: SharedHeartbeat) -> None:
        self._heartbeat = heartbeat
        self._tried: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # A loop that keeps trying an absent module is no progress.
        if name not in self._tried:
            self._tried.add(name)
            self._heartbeat.beat()


def call_with_untimed_imports(
    load: Callable[..., object], heartbeat: SharedHeartbeat, *given: object
) -> object:
    """Call the user's function, and keep any import that it makes out of the file's timeout."""
    plain_import = builtins.__import__

    def untimed_import(name: str, *arguments: Any, **keywords: Any) -> Any:
        if name in sys.modules or heartbeat.read().stage != Stage.LOADER:
            return plain_import(name, *arguments, **keywords)
        heartbeat.enter(Stage.IMPORT)
        try:
            return plain_import(name, *arguments, **keywords)
        finally:
            heartbeat.enter(Stage.LOADER)

    builtins.__import__ = untimed_import
    try:
        return load(*given)
    finally:
        builtins.__import__ = plain_import
