"""Write a repaired copy of a picture. It is decoded once, and encoded once."""

import io
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from preflight.decode import formats
from preflight.decode.failure import library_call, reason
from preflight.decode.loaders import stock_pillow
from preflight.measure.mask_ids import class_ids
from preflight.measure.turning import turned_image
from preflight.message import Foreign
from preflight.model.job import Decoded, Heartbeat
from preflight.model.observations import Failure, Observation
from preflight.model.repairs import FileRepair, RepairTask
from preflight.model.transform import UPRIGHT, Transform, turned_size
from preflight.storage.source import Source

_ORIENTATION = 0x0112
_UNDOING = {6: 8, 8: 6}  # Every other turn undoes itself.
_WHITE = (255, 255, 255)
_KEPT_METADATA = {"icc_profile", "transparency"}
_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": "4:4:4"},
    "WEBP": {"quality": 95, "exact": True},
    "AVIF": {"quality": 90, "subsampling": "4:4:4"},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}


def rewrite(source: Source, task: RepairTask, heartbeat: Heartbeat) -> Decoded:
    content, repair = source.read_all(), task.repair
    try:
        with stock_pillow.settings(), library_call(_failure):
            image = _stored_pixels(content, repair, heartbeat)
            if repair.holds_values:
                image = _with_values(image, repair)
            else:
                image = _framed(_converted(image, repair), repair)
            _save(image, task, _is_lossless_webp(content))
    except Failure as failure:
        return Decoded(observed=[(failure.observation, failure.message)])
    return Decoded()


def _failure(error: Exception) -> Failure:
    return Failure(Observation.INTERNAL_ERROR, Foreign(reason(error)), ".")


def _is_lossless_webp(content: bytes) -> bool:
    at = 12 if content[8:12] == b"WEBP" else len(content)
    while at < len(content) and content[at : at + 4] not in (b"VP8 ", b"VP8L"):
        length = int.from_bytes(content[at + 4 : at + 8], "little")
        at += 8 + length + length % 2
    return content[at : at + 4] == b"VP8L"


def _save(image: Image.Image, task: RepairTask, is_lossless_webp: bool) -> None:
    options = _OPTIONS.get(task.repair.format, {}) | {"lossless": is_lossless_webp}
    # Other metadata may speak of the old size or turn.
    metadata = {key: image.info[key] for key in _KEPT_METADATA if key in image.info}
    image.info = {}
    with open(task.destination, "wb") as handle:  # A lost worker may have begun it.
        image.save(handle, task.repair.format, **metadata, **options)


def _stored_pixels(content: bytes, repair: FileRepair, heartbeat: Heartbeat) -> Image.Image:
    if formats.identify(content[: formats.HEAD_BYTES], "").name == "HEIF":
        import pillow_heif

        return pillow_heif.open_heif(content).to_pillow()
    image: Image.Image = stock_pillow.open_stream(io.BytesIO(content))
    heartbeat.expect(image.width * image.height * len(image.getbands()))
    if repair.size and not repair.holds_values:
        image.draft(None, turned_size(repair.size, repair.orientation))
    # Pillow turns a TIFF as it loads it.
    tag = image.getexif().get(_ORIENTATION, UPRIGHT) if image.format == "TIFF" else UPRIGHT
    image.load()
    # A plain copy, so that the writer sees none of the old file's tags.
    return turned_image(image.copy(), _UNDOING.get(tag, tag))


def _framed(image: Image.Image, repair: FileRepair) -> Image.Image:
    size = turned_size(repair.size, repair.orientation) if repair.size else image.size
    return turned_image(image if size == image.size else _shrunk(image, size), repair.orientation)


def _shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    if image.mode == "P":  # Pillow would only sample it, as it would one of a single bit.
        shown = image.convert("RGBA" if image.has_transparency_data else "RGB")
        return shown.resize(size, Image.Resampling.LANCZOS).quantize()
    if image.mode == "1":
        return image.convert("L").resize(size, Image.Resampling.BOX).convert("1")
    if image.mode.startswith("I;16"):
        samples = Image.fromarray(np.asarray(image, np.float32)).resize(size, Image.Resampling.BOX)
        return Image.fromarray(np.rint(np.asarray(samples)).astype(np.uint16))
    if image.mode in ("RGBA", "LA"):  # As a whole, it would turn black where it is transparent.
        merged = Image.merge(image.mode, [_shrunk(band, size) for band in image.split()])
        merged.info = image.info
        return merged
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def _with_values(image: Image.Image, repair: FileRepair) -> Image.Image:
    if repair.mask_ids:
        is_indexed = image.mode in ("1", "P", "L")
        pixels = np.asarray(image if is_indexed else image.convert("RGB")).astype(np.uint8)
        image = Image.fromarray(class_ids(pixels, repair.mask_ids))
    elif repair.mode:
        image = Image.fromarray(np.atleast_3d(np.asarray(image))[..., 0].astype(np.uint8))
    transform = Transform(image.size, repair.orientation, repair.size or image.size)
    moved = Image.fromarray(transform.pixels(np.asarray(image)))
    moved.info = image.info
    if image.mode == "P" or repair.mode == "P":
        moved.putpalette(image.getpalette() or [level for level in range(256) for _ in "RGB"])
    return moved


def _converted(image: Image.Image, repair: FileRepair) -> Image.Image:
    mode = repair.mode or image.mode
    if repair.mode and image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data and (repair.flattens or repair.mode in ("RGB", "L")):
        image = _on_white(image, keeps_alpha="A" in mode)
        mode = image.mode if mode == "P" else mode
    return image if image.mode == mode else _through_profile(image, mode)


def _on_white(image: Image.Image, keeps_alpha: bool) -> Image.Image:
    colours = image.convert("RGBA")
    alpha = colours.getchannel("A")
    flat = Image.new("RGB", image.size, _WHITE)
    if alpha.getbbox() is None:  # An alpha channel of zeros is unused.
        flat.paste(colours)
    else:
        flat.paste(colours, mask=alpha.point([0, *[255] * 255]) if keeps_alpha else alpha)
    if keeps_alpha:
        flat.putalpha(alpha)
    if image.mode != "LA" and "icc_profile" in image.info:
        flat.info["icc_profile"] = image.info["icc_profile"]
    return flat


def _through_profile(image: Image.Image, mode: str) -> Image.Image:
    """The result is in sRGB, which is what loaders take every picture for."""
    from PIL import ImageCms

    profile = image.info.get("icc_profile")
    if profile and image.mode in ("RGB", "CMYK", "L"):
        with suppress(ImageCms.PyCMSError):  # Viewers pass over a broken profile too.
            srgb = ImageCms.createProfile("sRGB")
            own = io.BytesIO(profile)
            image = ImageCms.profileToProfile(image, own, srgb, outputMode="RGB") or image
    converted = image.convert(mode)
    converted.info = {}
    return converted
