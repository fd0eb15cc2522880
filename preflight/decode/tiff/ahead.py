"""Decode a page's next segments on the cores that other workers leave idle."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

from preflight.decode.canvas import Pixels
from preflight.decode.reading import Reading
from preflight.decode.tiff.segments import Segments

Piece = tuple[int, bytes]  # A segment's index and its bytes.

_MOST_THREADS = 8  # More would only wait for the interpreter.
_PIECES_A_THREAD = 512
_MOST_BYTES = 64 << 20
# Threads gain nothing on less compressed data, or on smaller segments.
_LEAST_BYTES, _LEAST_SAMPLES = 1 << 20, 1 << 14


def decoded_ahead(
    reading: Reading,
    segments: Segments,
    pieces: Iterator[Piece],
    scale: int,
    is_known: Callable[[int, bytes], bool],
) -> Iterator[tuple[int, bytes, Pixels | None]]:
    """Each piece, with its pixels if a thread decoded it without any warning.

    The caller decodes the others in turn, so that no verdict depends on the number of threads.
    """
    heartbeat = reading.job.heartbeat
    room = min(reading.job.memory_limit // 8, _MOST_BYTES) // (segments.memory_needed(scale) or 1)
    is_large = segments.lengths.sum() >= _LEAST_BYTES and segments.size >= _LEAST_SAMPLES
    most = min(room, _MOST_THREADS) if is_large and segments.page.compression != 1 else 1

    def decode(waiting: Iterator[Piece]) -> dict[int, Pixels]:
        scratch, blocks = Reading(reading.source, reading.job, reading.suffix), {}
        scratch.set_loadable(True)
        own_segments = segments.reporting_to(scratch)
        with suppress(Exception):
            for index, data in waiting:
                block = own_segments.decode(data, index, scale)
                if scratch.facts.observed or not scratch.pillow_loads:
                    break
                blocks[index] = block
                heartbeat.beat()
        return blocks

    with ThreadPoolExecutor(_MOST_THREADS) as threads:
        for first in pieces:
            count = min(heartbeat.cores(), most)
            if count < 2:
                yield *first, None
                continue
            group = [first, *islice(pieces, min(count * _PIECES_A_THREAD, room) - 1)]
            # The threads draw from one list, since cores are seldom equally quick.
            new = iter([piece for piece in group if not is_known(*piece)])
            blocks: dict[int, Pixels] = {}
            with suppress(RuntimeError):  # The system allows no further thread.
                for done in threads.map(decode, [new] * count):
                    blocks |= done
            yield from ((index, data, blocks.get(index)) for index, data in group)
