"""The run-length masks of a COCO file. Packed counts are unpacked many at a time, for speed."""

import re
from array import array

import numpy as np
from numpy.typing import NDArray

from preflight.model.objects import Ragged

_PACKED = re.compile(r"[0-o]*(?<![P-o])")  # From P on, a character says that another follows.
_BATCH_CHARACTERS = 1 << 16
_MOST_CHARACTERS = 12  # Of one count, which then fills 60 bits.


def checked_counts(counts: object) -> str | array:  # type: ignore[type-arg]
    """Raises TypeError or OverflowError for what is neither packed text nor whole numbers."""
    if isinstance(counts, list):
        return array("q", counts)
    if isinstance(counts, str) and _PACKED.fullmatch(counts):
        return counts
    raise TypeError


class RunLists:
    def __init__(self) -> None:
        self._owners, self._lengths, self._values = array("i"), array("q", [0]), array("q")
        self._waiting: list[str] = []
        self._characters = 0

    def add(self, owner: int, counts: str | array) -> None:  # type: ignore[type-arg]
        self._owners.append(owner)
        if isinstance(counts, str):
            self._waiting.append(counts)
            self._characters += len(counts)
            if self._characters > _BATCH_CHARACTERS:
                self._flush()
        else:
            self._flush()
            self._lengths.append(len(counts))
            self._values.extend(counts)

    def finish(self) -> Ragged:
        self._flush()
        return Ragged(np.asarray(self._owners), np.cumsum(self._lengths), np.asarray(self._values))

    def _flush(self) -> None:
        if self._waiting:
            lengths, values = _unpack(self._waiting)
            self._lengths.extend(lengths.tolist())
            self._values.frombytes(values.tobytes())
            self._waiting, self._characters = [], 0


def _unpack(texts: list[str]) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """As geometry.unpack_counts: how many counts each text holds, and all of them."""
    codes = np.frombuffer("".join(texts).encode(), np.uint8) - np.uint8(48)
    lasts = np.flatnonzero(codes < 32)
    widths = np.diff(lasts, prepend=-1)
    values = (codes[lasts].astype(np.int64) ^ 16) - 16  # The last five bits carry the sign.
    longer = np.flatnonzero(widths > 1)
    for back in range(1, _MOST_CHARACTERS):
        values[longer] = values[longer] << 5 | codes[lasts[longer] - back] & 31
        longer = longer[widths[longer] > back + 1]
    ends = np.searchsorted(lasts, np.cumsum(list(map(len, texts))))
    lengths = np.diff(ends, prepend=0)
    # From the fourth on, each count is written less the one two before it.
    is_whole = np.arange(len(values)) - np.repeat(ends - lengths, lengths) < 3
    for own, starts in ((values[n::2], np.flatnonzero(is_whole[n::2])) for n in (0, 1)):
        if len(own):
            own[starts[1:]] -= np.add.reduceat(own, starts)[:-1]
            np.cumsum(own, out=own)
    return lengths, values
