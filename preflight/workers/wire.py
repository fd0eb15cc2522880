"""Messages on the pipes between a supervisor and its own worker."""

import pickle
import struct
from typing import IO, Any

HEARTBEAT_BYTES = 32  # The start of the file that the two share; see protocol.Heartbeat.
_LENGTH = struct.Struct("<Q")


def encode(message: object) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _LENGTH.pack(len(body)) + body


def receive(pipe: IO[bytes]) -> Any:
    """The next message, or None once the other end is gone."""
    header = pipe.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        return None
    (length,) = _LENGTH.unpack(header)
    body = pipe.read(length)
    return pickle.loads(body) if len(body) == length else None
