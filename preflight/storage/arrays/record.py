"""A record's values in the form of an .npy file, which is what the decoder reads."""

import io
from collections.abc import Callable

import numpy as np
import xxhash

from preflight.storage.arrays.array import Values
from preflight.storage.source import MemorySource


class Record(MemorySource):
    def __init__(self, values: Values, name: str, is_unwritten: bool, omits_fill: bool) -> None:
        content = io.BytesIO()
        # The order and the type's metadata differ between stores, and must not change the digest.
        plain = np.asarray(values, values.dtype.newbyteorder("=").str, order="C")
        np.save(content, plain, allow_pickle=False)
        super().__init__(content.getvalue(), f"{name}.npy")
        self.is_unwritten, self.omits_fill = is_unwritten, omits_fill

    def digest(self, on_block: Callable[[], None]) -> bytes:
        """Hash the values. An unwritten record adds its name, so that it is no copy of another."""
        own = super().digest(on_block)
        return xxhash.xxh3_128_digest(own + ascii(self.name).encode()) if self.is_unwritten else own
