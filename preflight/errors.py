"""The error for bad usage, and the hints that its messages share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from preflight.message import Message, Piece


class PreflightError(Exception):
    """The check could not run: bad usage, or a manifest that cannot be read."""

    def __init__(self, *parts: Piece, remedy: Piece | Sequence[Piece] = ()) -> None:
        self.message = Message(*parts, remedy=remedy)
        super().__init__(str(self.message))


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    """Let an error name keywords in place of flags, for a caller in Python."""
    try:
        yield
    except PreflightError as error:
        error.args = (error.message.text(keywords=True),)
        raise


def did_you_mean(typed: str, choices: Iterable[str]) -> str:
    """Suggest the closest choice, in a sentence with a leading space. Empty if none is close."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(typed.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""


def install_hint(extra: str, packages: str) -> str:
    # Never "pip install preflight": that name on PyPI is another project's.
    return f"Install the '{extra}' extra, or run: pip install {packages}"
