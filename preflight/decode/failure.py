"""The verdicts with which a decoder gives up on a file."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from preflight.decode import shortage
from preflight.model.observations import Failure, Observation

_REASON_LENGTH = 200
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+|\b0x[0-9A-Fa-f]{9,}")
_OBJECT = re.compile(r" ?<(?:_io|tifffile)\.[^>]*>")


class Unread(Failure):
    """A format that may well be whole, but that no decoder here reads."""

    def __init__(self, what: str, rest: str) -> None:
        super().__init__(Observation.MISSING_CODEC, f"This is {what}, {rest}")
        self.what = what


class Unknown(Failure):
    """Content that nothing here knows. The user's loader may."""


def truncated(seen: str) -> Failure:
    return Failure(Observation.TRUNCATED, f"{seen}. Copy or download it again.")


def corrupt(seen: str) -> Failure:
    return Failure(Observation.CORRUPT, f"{seen}. Replace it with a good copy.")


def garbled(seen: str) -> Failure:
    return Failure(Observation.GARBLED, f"{seen}. Look at it, and replace it with a good copy.")


def over_limit(seen: str) -> Failure:
    return Failure(Observation.OVER_LIMIT, f"{seen}. Check it by other means, or leave it out.")


def unread(what: str, library: str = "") -> Failure:
    install = f"install {library} and " if library else ""
    return Unread(
        what,
        f"which preflight does not read. To check it, {install}name the "
        "function that loads it with --loader module:function.",
    )


def not_installed(what: str, hint: str) -> Failure:
    return Unread(what, f"and its decoder is not installed. {hint}")


def reason(error: BaseException, *paths: str) -> str:
    """A library's words, without what differs from file to file or from run to run."""
    text = str(error)[: 20 * _REASON_LENGTH]
    for path in filter(None, paths):
        text = text.replace(repr(path)[1:-1], "the file").replace(path, "the file")
        # A record's copy is named `image`, which the library may also use as a word.
        if (name := os.path.basename(path)) and not name.isalpha():
            text = re.sub(rf"(?<![\w.]){re.escape(name)}(?!\w)", "the file", text)
    text = " ".join(_ADDRESS.sub("", _OBJECT.sub("", text)).split()).rstrip(".")
    if len(text) > _REASON_LENGTH:
        text = text[:_REASON_LENGTH] + "…"
    return text or type(error).__name__


@contextmanager
def library_call(verdict: Callable[[Exception], Exception]) -> Iterator[None]:
    """Turn what a library raises into a verdict.

    Wrap library calls only: a fault in preflight's own code must not pass for damage.
    """
    try:
        yield
    except Exception as error:
        shortage.raise_if_reported(error)
        raise verdict(error) from error
