"""JPEG files: a walk over the markers and one strict decode at a small scale."""

from preflight.decode.exif import check_exif
from preflight.decode.failure import (
    corrupt,
    garbled,
    in_brackets,
    library_call,
    over_limit,
    reason,
    truncated,
    unsupported_format,
)
from preflight.decode.jpeg import markers, strict, torn
from preflight.decode.jpeg.markers import JpegHeader
from preflight.decode.jpeg.strict import JpegDamage
from preflight.decode.picture import keep_frame, pillow_mode
from preflight.decode.reading import Reading
from preflight.model.job import MEASURE_SIDE, MODEL_INPUT_SIDE, PREVIEW_SIDE
from preflight.model.observations import Failure, Observation
from preflight.model.usual_loaders import Quirk

_ORDINARY_CODINGS = frozenset({markers.BASELINE, markers.EXTENDED, markers.PROGRESSIVE})
_TABLES = _ORDINARY_CODINGS | {markers.DQT, markers.DHT, markers.DRI, markers.SOS, markers.COM}
_SHORTEST_USUAL_METADATA = 14
# Loaders look into no other metadata, and phones leave some of it empty.
_PARSED = frozenset({markers.JFIF, markers.EXIF, markers.ICC, markers.PHOTOSHOP, markers.ADOBE})
# Arithmetic coding has no least size, and its decoder would spend minutes on a false header.
_MOST_PIXELS_ON_TRUST = 1 << 27
_CUT = "The file ends before its picture does"


def decode(reading: Reading) -> None:
    data = reading.content()
    header = markers.read_header(data)
    if header is None:
        if markers.is_cut(data):
            raise truncated("The file ends within its JPEG header")
        raise corrupt("Its JPEG header describes no picture")
    dtype = "uint8" if header.precision <= 8 else "uint16"
    mode = "CMYK" if header.channels == 4 else pillow_mode(header.channels, dtype)
    reading.describe(header.width, header.height, header.channels, dtype, mode)
    reading.facts.quality = header.quality
    if header.coding == markers.LOSSLESS:
        reading.facts.quirks |= Quirk.LOSSLESS_JPEG
    picture_index = _read_metadata(reading, data, header)
    try:
        _decode_picture(reading, data, header)
    except JpegDamage as damage:
        if damage.pixels is not None:
            keep_frame(reading, damage.pixels)
        raise _verdict(data, damage) from damage
    if picture_index and not reading.job.preview_only:
        _check_further_pictures(reading, data, picture_index)


def _read_metadata(reading: Reading, data: bytes, header: JpegHeader) -> int:
    """Check the metadata, and record whether Pillow's parser is sure to accept it.

    Returns where the index of further pictures starts, or 0.
    """
    ordinary = header.coding in _ORDINARY_CODINGS and header.precision == 8
    has_exif, picture_index = False, 0
    for marker, start, end, skipped in header.segments:
        if skipped:
            ordinary = False
        if marker in _TABLES or (0xE0 <= marker <= 0xEF and marker not in _PARSED):
            continue
        if marker not in _PARSED or end - start < _SHORTEST_USUAL_METADATA:
            ordinary &= marker == markers.ADOBE and end - start >= 12
        elif marker == markers.PHOTOSHOP:
            ordinary &= data[end - 6 : end - 2] != b"8BIM"  # A resource cut off after its code.
        elif marker == markers.ICC and data.startswith(b"MPF\0", start):
            picture_index = start + 4
        if marker == markers.EXIF and data.startswith(b"Exif\0\0", start):
            ordinary &= not has_exif and check_exif(reading, data[start:end])
            has_exif = True
    reading.set_loadable(ordinary and header.channels in (1, 3, 4))
    return picture_index


def _decode_picture(reading: Reading, data: bytes, header: JpegHeader) -> None:
    is_ls = header.coding == markers.JPEG_LS  # It may give its size in a segment of its own.
    has_width = header.width > 0 or is_ls
    if not (has_width and header.channels and 2 <= header.precision <= 16):
        raise corrupt("Its JPEG header describes no picture")
    if not strict.is_readable(header):
        if markers.is_cut(data):
            raise truncated(_CUT)
        raise unsupported_format("a rare kind of JPEG")
    if strict.is_too_short(data, header):
        raise truncated(f"The file is far too short for {header.width}x{header.height} pixels")
    if header.width * header.height > max(_MOST_PIXELS_ON_TRUST, 1024 * len(data)):
        raise over_limit(f"It claims {header.width}x{header.height} pixels in very few bytes")
    job = reading.job
    scale = _scale(header, job.is_mask, job.preview_side if job.preview_only else 0)
    reading.facts.fits_preview = scale == _scale(header, job.is_mask, PREVIEW_SIDE)
    strict.reserve(reading, data, header, scale)
    if strict.is_plain(header):
        pixels = strict.decode_plain(reading, data, header, scale)
        keep_frame(reading, pixels)
        if not (job.is_mask or job.preview_only):
            torn.note_tear(reading, data, header, pixels, scale)
        if job.for_model:
            _keep_finer(reading, data, header, scale)
        return
    import imagecodecs

    strict.verify_deep(reading, data, header)
    codec = imagecodecs.jpegls_decode if is_ls else imagecodecs.jpeg_decode
    with library_call(lambda error: _refusal(data, is_ls, error)):
        pixels = codec(data)
    if pixels.shape[:2] != (header.height, header.width):
        raise JpegDamage("it gives another size than its header")
    keep_frame(reading, pixels, lambda block: block[..., :3] if block.ndim == 3 else block)


def _keep_finer(reading: Reading, data: bytes, header: JpegHeader, scale: int) -> None:
    """A finer first decode would shift the measures, and with them the other rules' findings."""
    finer = scale
    while finer > 1 and min(header.width, header.height) // finer < MODEL_INPUT_SIDE:
        finer //= 2
    if finer < scale:
        reading.facts.finer = strict.decode_again(reading, data, header, finer)


def _refusal(data: bytes, is_ls: bool, error: Exception) -> Exception:
    # The JPEG-LS decoder refuses some valid streams in the same words as damaged ones.
    if is_ls and not markers.is_cut(data):
        return unsupported_format("a rare or damaged kind of JPEG-LS")
    return JpegDamage(reason(error))


def _scale(header: JpegHeader, is_mask: bool, preview_side: int) -> int:
    if is_mask:
        return 1
    most = min(header.width, header.height) // MEASURE_SIDE
    if preview_side:
        most = min(most, max(header.width, header.height) // preview_side)
    for scale in (8, 4, 2):
        if most >= scale:
            return scale
    return 1


def _verdict(data: bytes, damage: JpegDamage) -> Failure:
    if markers.is_cut(data):
        return truncated(_CUT)
    if damage.pixels is None:
        return corrupt("Its JPEG data does not decode", in_brackets(damage.detail))
    return garbled(
        "Loaders return a picture, but its JPEG data is damaged", in_brackets(damage.detail)
    )


def _check_further_pictures(reading: Reading, data: bytes, picture_index: int) -> None:
    """Check the previews and depth maps that cameras append. Loaders never read them."""
    from preflight.decode.loaders import stock_pillow

    try:
        with stock_pillow.settings():
            image = stock_pillow.open_image(reading, ("JPEG",))
    except Failure:
        reading.set_loadable(False)
        return
    entries = getattr(image, "mpinfo", {}).get(0xB002, [])
    for number, entry in enumerate(entries[1:], 2):
        start = picture_index + entry["DataOffset"]
        end = start + entry["Size"]
        if not _is_whole(reading, data[start:end]):
            seen = f"Picture {number} of the {len(entries)} in it is damaged or absent"
            if reading.suffix == ".mpo":  # Here the further pictures are views of equal rank.
                raise truncated(seen) if end > len(data) else corrupt(seen)
            reading.note(
                Observation.BLEMISH, f"{seen}, but loaders read only the first, which is whole."
            )
        reading.job.heartbeat.advance(number / len(entries))


def _is_whole(reading: Reading, data: bytes) -> bool:
    header = markers.read_header(data)
    if header is None or strict.is_too_short(data, header):
        return False
    if not strict.is_plain(header):
        return not markers.is_cut(data)
    strict.reserve(reading, data, header, 8)
    try:
        strict.decode_plain(reading, data, header, 8)
    except JpegDamage:
        return False
    return True
