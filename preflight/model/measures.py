"""What a worker measures on each picture. Thresholds belong to the rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.spill import SpilledRows

SIGNATURE_SIDE = 16
FEATURES = "FEATURES"  # The format of an array that is no picture.
LOSSY_FORMATS = frozenset({"JPEG", "MPO", "WEBP", "AVIF"})
SLIDE_FORMATS = frozenset({"SVS", "NDPI", "MRXS", "SCN", "BIF", "VMS", "VMU", "SVSLIDE"})

# Levels run from 0 to 255. All zeros means that the file was not measured.
MEASURES = np.dtype(
    [
        ("measured", "?"),
        ("stretched", "?"),  # It is not 8-bit, so its own range was mapped onto the levels.
        ("slide", "?"),
        ("tissue", "<f4"),  # Of a slide: the share of its pixels that stand out from the glass.
        ("darkest", "u1"),  # The lowest level in any channel.
        ("span", "u1"),  # From the darkest gray pixel to the lightest.
        ("highlight", "u1"),  # The level that only one part in 200 passes.
        ("colour", "u1", (3,)),  # The mean red, green and blue.
        ("subject", "u1", (3,)),  # The same of what stands out from the mean, such as a sprite.
        ("hidden", "<f2"),  # The share of the picture that has colour under clear pixels.
        ("inverted", "?"),  # It is stored with zero as white.
        ("ids", "?"),  # It is dark because it holds regions of class ids, like a mask.
        ("varied", "?"),  # It is a slice of a volume that holds several values.
        ("edges", "<u2"),  # The steepest step between the thumbnail's pixels, in levels.
        ("fine_detail", "<u2"),  # The same for the pattern that changes with every pixel.
        ("grain", "u1"),  # The mean of that pattern, just above the thumbnail's size.
        ("floor", "<f4"),  # The level for which the signature's 0 stands.
        ("contrast", "<f4"),  # How far above that is the level for which its 255 stands.
        ("quality", "u1"),  # Of a JPEG file, from 1 to 100.
        ("channels", "u1"),  # How many of the next two's values differ, or 0 if they are unknown.
        ("means", "<f4", (3,)),  # Of red, green and blue. From 0 to 1 for integer pixels.
        ("deviations", "<f4", (3,)),
        ("checksum", "<u4"),  # Of the pixels that were measured.
        ("signature", "u1", (SIGNATURE_SIDE, SIGNATURE_SIDE)),  # The picture in soft gray cells.
    ]
)
_NUMBERS = np.dtype(MEASURES.descr[:-1])
_MOST_IN_MEMORY = 1 << 16


class Measures:
    """The MEASURES of each item, by name. Signatures are most of them, so many lie on disk."""

    def __init__(self, count: int) -> None:
        self._numbers = np.zeros(count, _NUMBERS)
        shape = (count, SIGNATURE_SIDE, SIGNATURE_SIDE)
        is_few = count <= _MOST_IN_MEMORY
        self._signatures = np.zeros(shape, np.uint8) if is_few else SpilledRows(shape)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, name: str) -> Any:
        """An array. Of the signatures, only those of an array of items can be asked for."""
        return self._signatures if name == "signature" else self._numbers[name]

    def put(self, items: NDArray[Any], entries: bytes) -> None:
        rows: NDArray[Any] = np.frombuffer(entries, np.uint8).reshape(-1, MEASURES.itemsize)
        numbers, signatures = np.split(rows, [_NUMBERS.itemsize], axis=1)
        self._numbers.view(np.uint8).reshape(-1, _NUMBERS.itemsize)[items] = numbers
        self._signatures[items] = signatures.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE)
