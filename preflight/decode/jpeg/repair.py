"""Take harmless faults out of a JPEG stream, in memory.

libjpeg reports only its first warning, so to allow a harmless one would hide damage behind it.
"""

import re
from bisect import bisect_left
from collections.abc import Callable

from preflight.decode.jpeg import markers
from preflight.decode.jpeg.markers import JpegHeader

_JFIF = markers.segment(markers.JFIF, b"JFIF\0\1\1\0\0\1\0\1\0\0")
_METADATA = frozenset({*range(0xE0, 0xF0), markers.COM})
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_STARVED = "premature end of data segment"
# Coded data may itself end like the padding, but not for long: a longer run is a wiped tail.
_LONGEST_LOOKALIKE = 2
_MOST_LOOKALIKES = 16


def repair_segments(data: bytes, header: JpegHeader, as_8bit: bool = False) -> tuple[bytes, str]:
    """The stream with regular segments, and the first fault that was repaired.

    `as_8bit` relabels deep or lossless samples as 8-bit ones that need no conversion. The coded
    data reads the same, so the strict decoder can check it, though not show it.
    """
    parts, faults = [b"\xff\xd8"], []
    if as_8bit and header.channels == 3:
        parts.append(markers.adobe_segment(0))
    previous, position = markers.SOI, 2
    for marker, start, end, skipped in markers.segments(data):
        gap = data[position : position + skipped]
        if previous == markers.SOS:
            parts.append(gap)
        elif gap.strip(b"\xff"):
            faults.append("It has stray bytes between its segments")
        content, fault = _repair_segment(marker, data[start:end], header, as_8bit)
        parts.append(content)
        faults.append(fault)
        previous, position = marker, end
    return b"".join(parts), next(filter(None, faults), "")


def _repair_segment(
    marker: int, content: bytes, header: JpegHeader, as_8bit: bool
) -> tuple[bytes, str]:
    if marker in _METADATA:
        return (b"", "") if as_8bit else _repair_metadata(marker, content, header)
    if marker == markers.SOS and header.coding in markers.SEQUENTIAL:
        fault = "" if content.endswith(b"\0\x3f\0") else "Its scan header has invalid parameters"
        return markers.segment(marker, content[:-3] + b"\0\x3f\0"), fault
    if marker in markers.FRAMES and as_8bit:
        content = b"\x08" + content[1:]
    return markers.segment(marker, content), ""


def _repair_metadata(marker: int, content: bytes, header: JpegHeader) -> tuple[bytes, str]:
    """Keep only the metadata that names the colour space, in its regular form."""
    if marker == markers.JFIF and content.startswith(b"JFIF\0") and len(content) >= 14:
        return _JFIF, "" if content[5] == 1 else "It gives an unknown JFIF version"
    if marker == markers.ADOBE and content.startswith(b"Adobe") and len(content) >= 12:
        usual = 2 if header.channels == 4 else 1
        if content[11] in (0, usual):
            return markers.adobe_segment(content[11]), ""
        return markers.adobe_segment(usual), "It gives an unknown colour transform"
    return b"", ""


def without_padding(data: bytes, complaint: Callable[[bytes], str]) -> bytes | None:
    """The stream without constant padding after its coded data, if that is its only fault.

    libjpeg's count of stray bytes omits those that it read ahead, so the true end of the data is
    found by trial: there, one byte less starves the decoder.
    """
    runs = _padding_runs(data)
    if not runs:
        return None
    kept = [0] * len(runs)

    def trimmed(count: int) -> bytes:
        parts, position = [], 0
        for (start, end), keep in zip(runs[:count], kept, strict=False):
            parts.append(data[position : start + keep])
            position = end
        return b"".join((*parts, data[position:]))

    def starves(count: int) -> bool:
        return _STARVED in complaint(trimmed(count))

    for _ in range(_MOST_LOOKALIKES):
        detail = complaint(trimmed(len(runs)))
        if _STARVED not in detail:
            break
        starving_run = bisect_left(range(1, len(runs)), True, key=starves)
        kept[starving_run] += 1
        if kept[starving_run] > min(
            _LONGEST_LOOKALIKE, runs[starving_run][1] - runs[starving_run][0]
        ):
            return None
    if detail:
        return None
    repaired = trimmed(len(runs))
    longest = max(range(len(runs)), key=lambda run: runs[run][1] - runs[run][0])
    kept[longest] -= 1
    return repaired if starves(len(runs)) else None


def _padding_runs(data: bytes) -> list[tuple[int, int]]:
    """Where the likeliest padding byte repeats just before a marker, in every scan."""
    runs = []
    scan_start = None
    for marker, _, end, skipped in markers.segments(data):
        if scan_start is not None:
            position = scan_start
            for found in _MARKER.finditer(data, scan_start, scan_start + skipped + 2):
                coded = data[position : found.start()].rstrip(b"\xff")
                body = coded.rstrip(coded[-1:])
                # A zero after 0xFF is part of the data.
                start = position + len(body) + body.endswith(b"\xff")
                runs.append((start, position + len(coded)))
                position = found.end()
        scan_start = end if marker == markers.SOS else None
    # Any one byte is "constant", so alone it counts only as a zero.
    likely = [(start, end) for start, end in runs if end - start > (data[start] != 0)]
    if not likely:
        return []
    padding = data[max(likely, key=lambda run: (run[1] - run[0], data[run[0]] == 0))[0]]
    return [(start, end) for start, end in runs if end > start and data[start] == padding]
