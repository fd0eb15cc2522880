"""The command line: a thin layer over the check."""

from preflight.cli.commands import check, main

__all__ = ["check", "main"]
