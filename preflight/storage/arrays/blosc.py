"""Blosc's decoders read past the end of a cut buffer, so its header is looked at first."""

import struct

_HEADER = struct.Struct("<4xI4xI")  # The sizes unpacked and packed.


def unpacked_size(packed: bytes) -> int:
    """Read the unpacked size from the header. Raises ValueError if the buffer is cut."""
    if len(packed) < _HEADER.size or _HEADER.unpack_from(packed)[1] > len(packed):
        raise ValueError("a cut Blosc buffer")
    return _HEADER.unpack_from(packed)[0]
