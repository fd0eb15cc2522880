"""Walk a PNG's chunks and check each one's checksum. Nothing here inflates pixels."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

from imagecodecs import deflate_crc32

from preflight.decode.exif import check_exif
from preflight.decode.failure import corrupt, truncated
from preflight.decode.reading import Reading
from preflight.model.usual_loaders import Quirk

SIGNATURE = b"\x89PNG\r\n\x1a\n"
END = b"\0\0\0\0IEND\xaeB`\x82"
GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GRAY: 1, RGB: 3, PALETTE: 1, GRAY_ALPHA: 2, RGBA: 4}
PIECE_BYTES = 1 << 20
crc32: Callable[..., int] = deflate_crc32  # Its own annotation leaves out memoryview.

_DEPTHS = {GRAY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">I4sIIBBBBBI")
_FIRST_CHUNK = len(SIGNATURE) + _HEADER.size
_USUAL_LENGTHS = {b"gAMA": 4, b"cHRM": 32, b"sRGB": 1, b"pHYs": 9, b"tIME": 7, b"cICP": 4}
_BACKGROUND_LENGTHS = {GRAY: 2, GRAY_ALPHA: 2, RGB: 6, RGBA: 6, PALETTE: 1}
_PACKED_TEXT = (b"iCCP", b"zTXt", b"iTXt")
_USUAL_METADATA_BYTES = 1 << 19  # Pillow refuses a text or a profile of 1 MB.
_CUT = "The file ends before its last PNG chunk"


@dataclass(slots=True)
class PngFrame:
    width: int
    height: int
    spans: list[tuple[int, int]] = field(default_factory=list)  # (offset, length) of its data.


@dataclass(slots=True)
class Png:
    depth: int
    colour: int
    interlaced: bool
    frames: list[PngFrame]  # The first is the picture that loaders return.
    palette: bytes = b""
    transparency: bytes = b""
    declared_frames: int = 0
    frame_controls: int = 0
    sequence: int = 0  # The number that the next chunk of an animation must have.
    metadata_bytes: int = 0
    ordinary: bool = True  # It holds nothing that Pillow or OpenCV might refuse.


def read_header(reading: Reading) -> Png:
    start = reading.source.read_at(0, _FIRST_CHUNK)
    if start[:8] != SIGNATURE[: len(start)]:
        raise corrupt("Its PNG signature is damaged, as by a transfer in text mode")
    if len(start) < _FIRST_CHUNK:
        raise truncated("The file ends within its PNG header")
    length, kind, width, height, depth, colour, packing, filtering, interlace, checksum = (
        _HEADER.unpack_from(start, 8)
    )
    if kind == b"CgBI":
        raise corrupt("It is Apple's variant of PNG for apps, which no usual loader reads")
    if (length, kind) != (13, b"IHDR") or checksum != zlib.crc32(start[12:29]):
        raise corrupt("Its PNG header is damaged")
    valid = colour in CHANNELS and depth in _DEPTHS.get(colour, (8, 16))
    if not (valid and width and height) or packing or filtering or interlace > 1:
        raise corrupt("Its PNG header holds impossible values")
    return Png(depth, colour, bool(interlace), [PngFrame(width, height)])


def walk(reading: Reading, png: Png) -> None:
    read, size = reading.source.read_at, reading.source.size
    position, previous = _FIRST_CHUNK, b"IHDR"
    while previous != b"IEND":
        head = read(position, len(END))
        if head == END:
            break
        if len(head) < len(END):
            raise truncated(_CUT)
        length, kind = _CHUNK.unpack_from(head)
        if not kind.isalpha():
            raise corrupt("Its chain of PNG chunks is broken")
        start = position + 8
        position = start + length + 4
        if position > size:
            raise truncated(_CUT)
        if not _checksum_holds(reading, start, length):
            _bad_checksum(reading, png, kind)
        elif kind == b"IDAT":
            if png.frames[0].spans and previous != kind:
                png.ordinary = False
            png.frames[0].spans.append((start, length))
        else:
            _read_chunk(reading, png, kind, start, length)
        previous = kind
    _check_whole(png)


def _checksum_holds(reading: Reading, start: int, length: int) -> bool:
    source, position, end, checksum = reading.source, start - 4, start + length, 0
    while end - position > PIECE_BYTES:
        checksum = crc32(source.read_at(position, PIECE_BYTES), checksum)
        position += PIECE_BYTES
        reading.job.heartbeat.advance(0)
    if start // PIECE_BYTES != (end + 12) // PIECE_BYTES:
        reading.job.heartbeat.advance(0)
    rest = source.view_at(position, end + 4 - position)
    return crc32(rest[:-4], checksum) == int.from_bytes(rest[-4:])


def _bad_checksum(reading: Reading, png: Png, kind: bytes) -> None:
    seen = f"The checksum of its {kind.decode()} chunk is wrong"
    if kind != b"IEND" and (kind[:1].isupper() or kind in (b"fdAT", b"fcTL", b"acTL", b"tRNS")):
        raise corrupt(seen)
    reading.blemish(seen)
    if kind != b"IEND":
        reading.facts.quirks |= Quirk.BAD_CHECKSUM
    png.ordinary = False


def _read_chunk(reading: Reading, png: Png, kind: bytes, start: int, length: int) -> None:
    if kind in (b"fcTL", b"fdAT"):
        if int.from_bytes(reading.source.read_at(start, 4)) != png.sequence:
            raise corrupt(f"The chunks of frame {len(png.frames)} are out of order or missing")
        png.sequence += 1
    if kind == b"fdAT":
        if len(png.frames) > 1 and length >= 4:
            png.frames[-1].spans.append((start + 4, length - 4))
        png.ordinary = False
        return
    content = reading.source.read_at(start, min(length, _USUAL_METADATA_BYTES))
    png.metadata_bytes += length
    if kind in (b"acTL", b"fcTL"):
        _read_animation(reading, png, kind, content)
    elif kind in (b"PLTE", b"tRNS"):
        png.ordinary &= _read_colours(png, kind, content)
    elif kind == b"eXIf":
        png.ordinary &= check_exif(reading, content)
    elif kind == b"IHDR":
        raise corrupt("It has a second PNG header")
    elif kind[:1].isupper():
        reading.blemish(f"It has an unexpected {kind.decode()} chunk")
        png.ordinary = False
    else:
        png.ordinary &= _is_usual(png, kind, content)
    png.ordinary &= png.metadata_bytes < _USUAL_METADATA_BYTES


def _read_colours(png: Png, kind: bytes, content: bytes) -> bool:
    in_place = not png.frames[0].spans and not png.transparency
    if kind == b"PLTE":
        usual = not png.palette and len(content) % 3 == 0 and 0 < len(content) <= 3 << png.depth
        png.palette = content[: min(768, len(content) // 3 * 3)]
        return in_place and usual and png.colour == PALETTE
    png.transparency = content
    if png.colour == PALETTE:
        return in_place and 0 < len(content) <= len(png.palette) // 3
    return in_place and len(content) == {GRAY: 2, RGB: 6}.get(png.colour)


def _read_animation(reading: Reading, png: Png, kind: bytes, content: bytes) -> None:
    png.ordinary = False
    if len(content) < (8 if kind == b"acTL" else 26):
        raise corrupt(f"Its {kind.decode()} chunk is too short")
    if kind == b"acTL":
        # A count with its top bit set is invalid, and loaders ignore it.
        png.declared_frames = int.from_bytes(content[:4], signed=True)
        return
    png.frame_controls += 1
    first = png.frames[0]
    width, height, x, y = struct.unpack_from(">4I", content, 4)
    if not (0 < width <= first.width - x and 0 < height <= first.height - y):
        raise corrupt(f"Frame {png.frame_controls} lies outside the picture")
    if first.spans:
        png.frames.append(PngFrame(width, height))
        reading.count_frames(len(png.frames))


def _is_usual(png: Png, kind: bytes, content: bytes) -> bool:
    if kind == b"bKGD":
        return len(content) == _BACKGROUND_LENGTHS[png.colour]
    if kind not in _PACKED_TEXT:
        return kind[2:3].isupper() and len(content) == _USUAL_LENGTHS.get(kind, len(content))
    name, _, rest = content.partition(b"\0")
    if not name or not rest.startswith(b"\0"):
        return False
    if kind == b"iTXt":  # Its first zero says that it is not compressed.
        return True
    try:
        png.metadata_bytes += len(zlib.decompressobj().decompress(rest[1:], _USUAL_METADATA_BYTES))
    except zlib.error:
        return False
    return True


def _check_whole(png: Png) -> None:
    if not png.frames[0].spans:
        raise corrupt("It holds no pixel data")
    if png.colour == PALETTE and not png.palette:
        raise corrupt("Its palette is missing")
    if png.frame_controls < png.declared_frames:
        raise truncated(f"It holds {png.frame_controls} of its {png.declared_frames} frames")
