"""Check every image in a manifest before you train on it."""

from importlib import import_module
from typing import TYPE_CHECKING

from preflight.errors import PreflightError
from preflight.version import __version__

if TYPE_CHECKING:
    from preflight.api import check
    from preflight.report import Report

__all__ = ["PreflightError", "Report", "__version__", "check"]

# Workers and `preflight --help` import this package too, and must not pay for the rest.
_LAZY = {"check": "preflight.api", "Report": "preflight.report"}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'preflight' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
