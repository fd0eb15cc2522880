"""One array, wherever it is stored."""

import math
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.majority import mostly
from preflight.model.observations import Failure, Observation
from preflight.model.wording import shorten
from preflight.storage.container import damaged
from preflight.storage.source import BLOCK_BYTES, Source

Values = NDArray[Any]
NUMBERS = "biufc"  # Kinds of dtype.
_ROWS_TRIED = 5


class Array(ABC):
    """Making one reads only its description, and raises Failure if it must not be read."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...] = ()  # What is decoded in one piece, if records are not read singly.
    read_together = 1  # So many records cost no more than one, although there are no chunks.
    omits_fill = False  # Its writer leaves out a chunk that holds nothing but the fill value.
    damage = ""  # What shows without reading it.
    cut_at = 0  # With such damage, the first record that is lost.

    @abstractmethod
    def read(self, start: int, stop: int, on_progress: Callable[[], None]) -> Values:
        """These records. An array without axes gives its one value as a record."""

    def is_unwritten(self, start: int, records: Values) -> bool:
        """Of records that were just read."""
        return False

    def parts(self, start: int, stop: int) -> Iterator[str]:
        """In a store that is a folder, the files on which these records depend."""
        return iter(())

    @property
    def length(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def record_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @cached_property
    def holds_padded_files(self) -> bool:
        """JPEGs or PNGs, filled up to one length. Other rows of uint8 are features."""
        with suppress(Failure):
            if self.dtype == np.uint8 and len(self.shape) == 2 and self.shape[1] <= BLOCK_BYTES:
                rows = self.read(0, min(self.length, _ROWS_TRIED), lambda: None)
                return mostly(row[:3].tobytes() in (b"\xff\xd8\xff", b"\x89PN") for row in rows)
        return False


def pickled() -> Failure:
    message = (
        "It holds pickled Python objects, and loading a pickle can run any code. "
        "Save it as plain numbers or text."
    )
    return Failure(Observation.NOT_AN_IMAGE, message)


def outside(seen: str) -> Failure:
    message = f"{seen}, which preflight does not follow. Name the store that holds the values."
    return Failure(Observation.UNREADABLE_FILE, message)


def bad_chunk(start: int, chunks: tuple[int, ...], fault: str = "is cut or broken") -> Failure:
    """The same words for all records of the chunk."""
    if not chunks:
        return damaged(f"The array {fault}")
    return damaged(f"The chunk that starts at record {start - start % chunks[0]} {fault}")


def no_codec(library: str, error: object, remedy: str) -> Failure:
    message = f"{library} cannot read it ({shorten(str(error), 120)}). {remedy}"
    return Failure(Observation.MISSING_CODEC, message)


def sizes(stated: Any, least: int = 0) -> tuple[int, ...]:
    if not all(type(size) is int and least <= size < 1 << 63 for size in stated):
        raise ValueError("impossible sizes")
    return tuple(stated)


@contextmanager
def library_call(source: Source, verdict: Failure) -> Iterator[None]:
    """These libraries pass on whatever their parsers and decompressors raise."""
    try:
        yield
    except Failure:
        raise
    except MemoryError as error:
        message = "Reading it needs more memory than a worker may use. Raise --memory-limit."
        raise Failure(Observation.OVER_LIMIT, message) from error
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # A verdict is kept; their handles must not be.
        raise source.failure or verdict from error
