"""The version of preflight, apart so that any layer may import it."""

__version__ = "0.1.0"
