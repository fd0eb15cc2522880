"""The verdicts with which a decoder gives up on a file."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from preflight.decode import out_of_memory
from preflight.message import Foreign, Message, Option, Piece, Text
from preflight.model.observations import Failure, Observation

COPY_AGAIN = "Copy or download it again."
LOOK_AND_REPLACE = "Look at it, and replace it with a good copy."

_REASON_LENGTH = 200
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+|\b0x[0-9A-Fa-f]{9,}")
_OBJECT = re.compile(r" ?<(?:_io|tifffile)\.[^>]*>")


class UnsupportedFormat(Failure):
    """The file may be whole, but no decoder here reads its format."""

    def __init__(self, what: Text, why: str, remedy: Piece | Sequence[Piece] = ()) -> None:
        super().__init__(Observation.MISSING_CODEC, "This is ", what, f", {why}", remedy=remedy)
        self.what = what


class UnknownFormat(Failure):
    """No decoder here recognises the content, but the user's loader may."""


def truncated(*seen: Piece) -> Failure:
    return Failure(Observation.TRUNCATED, *seen, ".", remedy=COPY_AGAIN)


def corrupt(*seen: Piece) -> Failure:
    return Failure(Observation.CORRUPT, *seen, ".", remedy="Replace it with a good copy.")


def garbled(*seen: Piece) -> Failure:
    return Failure(Observation.GARBLED, *seen, ".", remedy=LOOK_AND_REPLACE)


def over_limit(seen: str) -> Failure:
    remedy = "Check it by other means, or leave it out."
    return Failure(Observation.OVER_LIMIT, f"{seen}.", remedy=remedy)


def unsupported_format(what: Text, library: str = "") -> Failure:
    install = f"install {library} and " if library else ""
    remedy = Message(
        f"To check it, {install}name the function that loads it with ",
        Option("loader", "module:function"),
        ".",
    )
    return UnsupportedFormat(what, "which preflight does not read.", remedy)


def rare_kind(format_name: str, detail: str) -> Failure:
    """A library knows the format, but says that it does not support this variant."""
    return unsupported_format(Message(f"a rare kind of {format_name}", in_brackets(detail)))


def not_installed(what: str, remedy: Text) -> Failure:
    return UnsupportedFormat(what, "and its decoder is not installed.", remedy)


def in_brackets(detail: str) -> Message:
    """A library's own words, to put at the end of a sentence."""
    return Message(" (", Foreign(detail), ")")


def reason(error: BaseException, *paths: str) -> str:
    """An error's text without paths and addresses, so that equal errors read the same."""
    text = str(error)[: 20 * _REASON_LENGTH]
    for path in filter(None, paths):
        text = text.replace(repr(path)[1:-1], "the file").replace(path, "the file")
        name = os.path.basename(path)
        # A record's copy is named `image`, which the library may also use as a word.
        if name and not name.isalpha():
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
        out_of_memory.raise_if_reported(error)
        raise verdict(error) from error
