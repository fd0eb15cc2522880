"""The frames of a DICOM file. pydicom unpacks and splits them, and imagecodecs decodes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import as_pixel_options

from preflight.decode.canvas import Pixels
from preflight.decode.failure import (
    corrupt,
    garbled,
    in_brackets,
    library_call,
    reason,
    truncated,
    unsupported_format,
)
from preflight.decode.jpeg import markers, strict
from preflight.decode.jpeg.strict import JpegDamage
from preflight.decode.picture import pillow_mode
from preflight.decode.reading import Reading
from preflight.message import Message, Option, joined
from preflight.model.observations import Failure, Observation

_FLOATS = {"FloatPixelData": "float32", "DoubleFloatPixelData": "float64"}
_JPEG_XL = tuple(f"1.2.840.10008.1.2.4.{number}" for number in (110, 111, 112))
_CODECS: dict[str, str] = {
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
    **dict.fromkeys(_JPEG_XL, "jpegxl_decode"),
}
_RETIRED_COLOURS = ("ARGB", "CMYK", "YBR_PARTIAL_422")
_BAD_TAGS = "The DICOM tags that describe its pixels are missing or invalid"


@dataclass(frozen=True)
class PixelDescription:
    width: int
    height: int
    samples: int
    frames: int
    bits: int  # Those that are used.
    dtype: str
    colours: str  # PhotometricInterpretation.
    syntax: uid.UID
    length: int | None  # Of the pixel data, unless it is encapsulated.
    options: dict[str, Any]  # The same, as pydicom's decoders take it.

    @property
    def mode(self) -> str:
        return "P" if self.colours == "PALETTE COLOR" else pillow_mode(self.samples, self.dtype)

    @property
    def frame_bytes(self) -> int:
        return self.width * self.height * self.samples * np.dtype(self.dtype).itemsize


def describe(dataset: Dataset, keyword: str, vr: str, length: int | None) -> PixelDescription:
    with library_call(lambda _: corrupt(_BAD_TAGS)):
        options = as_pixel_options(dataset, pixel_keyword=keyword, pixel_vr=vr)
        names = ("columns", "rows", "samples_per_pixel", "number_of_frames", "bits_allocated")
        width, height, samples, frames, allocated = (int(options[name]) for name in names)
        bits = int(options.get("bits_stored") or allocated)
        colours = str(options["photometric_interpretation"])
        syntax = uid.UID(dataset.file_meta.get("TransferSyntaxUID") or "")
    valid = 0 < width < 1 << 32 and 0 < height < 1 << 32 and 0 < samples <= 4 and frames > 0
    if not (valid and allocated in (1, 8, 16, 32, 64) and 0 < bits <= allocated):
        raise corrupt(_BAD_TAGS)
    if length is not None and syntax not in uid.UncompressedTransferSyntaxes:
        is_little = dataset.original_encoding[1]
        if syntax in uid.AllTransferSyntaxes:
            raise corrupt("Its pixel data is not packed as its transfer syntax says")
        syntax = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
    sign = "int" if options.get("pixel_representation") == 1 else "uint"
    dtype = _FLOATS.get(keyword, "bool" if allocated == 1 else f"{sign}{allocated}")
    return PixelDescription(
        width, height, samples, frames, bits, dtype, colours, syntax, length, options
    )


def frames(
    reading: Reading, described: PixelDescription, stream: BinaryIO
) -> Iterator[tuple[Pixels, str]]:
    """Each frame, and the colour space that it is in after decoding."""
    syntax = described.syntax
    is_unpacked = described.length is not None or syntax == uid.RLELossless
    if is_unpacked and described.colours in _RETIRED_COLOURS:
        raise unsupported_format("DICOM in a retired colour model")
    _require_whole(described, stream)
    if is_unpacked:
        for _, frame in _numbered(_unpack(described, stream)):
            yield frame.astype(frame.dtype.newbyteorder("="), copy=False), described.colours
        return
    if syntax in uid.UncompressedTransferSyntaxes:
        raise corrupt("Its pixel data is not packed as its transfer syntax says")
    if syntax not in _CODECS and syntax not in uid.JPEGTransferSyntaxes:
        known = syntax in uid.AllTransferSyntaxes
        raise unsupported_format(f"DICOM in {syntax.name if known else 'a rare transfer syntax'}")
    offsets = described.options.get("extended_offsets")
    packed = generate_frames(stream, number_of_frames=described.frames, extended_offsets=offsets)
    for number, data in _numbered(packed):
        yield _decode(reading, described, data, number)


def _unpack(described: PixelDescription, stream: BinaryIO) -> Iterator[Pixels]:
    decoder, options = get_decoder(described.syntax), described.options
    if described.length is None:
        for frame, _ in decoder.iter_array(stream, raw=True, decoding_plugin="pydicom", **options):
            yield frame
        return
    start = stream.tell()
    for index in range(described.frames):
        if described.dtype == "bool" and described.samples == 1:
            yield _bits(described, stream, start, index)
        else:  # Not iter_array, which forgets after one frame that the chroma is subsampled.
            yield decoder.as_array(stream, index=index, raw=True, **options)[0]


def _bits(described: PixelDescription, stream: BinaryIO, start: int, index: int) -> Pixels:
    """Unpack a frame of single bits. pydicom reads too little if it starts within a byte."""
    count = described.width * described.height
    offset, skipped = divmod(index * count, 8)
    stream.seek(start + offset)
    packed = np.frombuffer(stream.read(-(-(skipped + count) // 8)), np.uint8)
    bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + count]
    return bits.reshape(described.height, described.width)


def _numbered(items: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    number = 0
    while True:
        number += 1
        with library_call(lambda _: corrupt(f"Frame {number} cannot be unpacked")):  # noqa: B023
            item = next(items, None)
        if item is None:
            return
        yield number, item


def _require_whole(described: PixelDescription, stream: BinaryIO) -> None:
    start = stream.tell()
    size = stream.seek(0, 2)
    if described.length is None:
        _require_whole_fragments(stream, start, size)
    else:
        needed = described.frame_bytes * described.frames
        if described.dtype == "bool":
            needed = (needed + 7) // 8
        if described.colours == "YBR_FULL_422":
            needed = needed * 2 // 3
        if min(described.length, size - start) < needed:
            raise truncated("Its pixel data is shorter than its header says")
        if described.length > size - start + 1:
            raise truncated("The file ends within its pixel data")
    stream.seek(start)


def _require_whole_fragments(stream: BinaryIO, position: int, size: int) -> None:
    while position + 8 <= size:
        stream.seek(position)
        head = stream.read(8)
        if head[:4] == b"\xfe\xff\xdd\xe0":
            return
        if head[:4] != b"\xfe\xff\x00\xe0":
            raise corrupt("The chain of its pixel data's fragments is broken")
        position += 8 + int.from_bytes(head[4:], "little")
    raise truncated("The file ends within its pixel data")


def _decode(
    reading: Reading, described: PixelDescription, data: bytes, number: int
) -> tuple[Pixels, str]:
    def verdict(error: Exception) -> Failure:
        return corrupt(f"Frame {number} does not decode", in_brackets(reason(error)))

    colours = described.colours
    if described.syntax in _CODECS:
        codec = getattr(imagecodecs, _CODECS[described.syntax])
        with library_call(verdict):
            frame = codec(data)
        colours = "RGB" if colours in ("YBR_ICT", "YBR_RCT") else colours
    else:
        try:
            frame, colours = _decode_jpeg(reading, described, data)
        except JpegDamage as damage:
            if damage.pixels is None:
                raise verdict(damage) from damage
            seen = f"The JPEG data of frame {number} is damaged"
            raise garbled(seen, in_brackets(damage.detail)) from damage
    shape = (described.height, described.width, described.samples)
    if frame.shape == (shape[2], *shape[:2]) != shape:
        frame = np.moveaxis(frame, 0, -1)
    if np.atleast_3d(frame).shape != shape:
        raise corrupt(f"Frame {number} has another size than the header says")
    return _as_declared(frame.reshape(shape if shape[2] > 1 else shape[:2]), described), colours


def _decode_jpeg(reading: Reading, described: PixelDescription, data: bytes) -> tuple[Pixels, str]:
    data = strict.with_end_marker(reading, data)
    header = markers.read_header(data)
    if header is None or not strict.is_readable(header):
        raise JpegDamage("its JPEG header is damaged")
    if (header.width, header.height) != (described.width, described.height):
        raise JpegDamage("its JPEG header gives another size")
    if not strict.is_plain(header):
        strict.verify_deep(reading, data, header)
        with library_call(lambda error: JpegDamage(reason(error))):
            frame = imagecodecs.jpeg_decode(data)
        is_converted = header.channels == 3 and header.coding != markers.LOSSLESS
        return frame, "RGB" if is_converted else described.colours
    if described.colours == "RGB":  # The stream often does not say so.
        data = data[:2] + markers.adobe_segment(0) + data[2:]
    frame = strict.decode_plain(reading, data, header, 1)
    return frame, "RGB" if header.channels == 3 else described.colours


def _as_declared(frame: Pixels, described: PixelDescription) -> Pixels:
    """Convert a frame to the declared dtype. JPEG has no sign, so the top bit is extended."""
    if described.dtype == "bool":
        return frame
    frame = frame.astype(described.dtype, copy=False)
    if frame.dtype.kind != "i":
        return frame
    spare = 8 * frame.itemsize - described.bits
    return frame << spare >> spare


def note_risk(reading: Reading, dataset: Dataset, described: PixelDescription) -> None:
    """Warn if pydicom, called in the usual way, would fail on this whole file."""
    if reading.job.loaders:
        return
    risks = list(_risks(dataset, described))
    if risks:
        remedy = joined(" ", (Message(*risk.remedy) for risk in risks))
        reading.note(Observation.LOADER_RISK, joined(" ", risks), remedy=remedy)


def _risks(dataset: Dataset, described: PixelDescription) -> Iterator[Message]:
    if dataset.preamble is None:
        yield Message(
            "It has no DICOM preamble, so pydicom's dcmread fails.", remedy="Pass force=True."
        )
    if not dataset.file_meta.get("TransferSyntaxUID"):
        yield Message(
            "It states no transfer syntax, so pydicom's pixel_array fails.",
            remedy="Set file_meta.TransferSyntaxUID when you load.",
        )
    if described.length is not None:
        return
    try:
        plugins = get_decoder(described.syntax).available_plugins
    except NotImplementedError:
        plugins = ()
    is_deep_jpeg = described.syntax in uid.JPEGTransferSyntaxes and described.bits > 8
    if not plugins or (is_deep_jpeg and tuple(plugins) == ("pillow",)):
        yield Message(
            "pydicom has no decoder installed for its compression, so pixel_array fails.",
            remedy=[
                "Install one of pydicom's plugins, or name your loader with ",
                Option("loader"),
                ".",
            ],
        )
