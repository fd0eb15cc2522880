"""The values that reports show of a sample: its pictures, its label and its boxes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.measure.previews import encode_preview
from preflight.model.job import Decoded
from preflight.model.loads import Boxes, Field
from preflight.model.wording import shorten
from preflight.samples.fields import Described, as_array
from preflight.samples.parts import Parts, axes

_PLAIN_MODES = ("L", "RGB", "RGBA", "I", "I;16", "F")
_MOST_COLOURS = 4


def label(described: Described, parts: Parts) -> str | None:
    return _text(described.values[parts.label.path])[0] if parts.label else None


def _text(value: Any) -> tuple[str, ...]:
    def text(each: Any) -> str:
        if isinstance(each, bytes):
            each = each.decode(errors="replace")
        is_whole = isinstance(each, int | float) and float(each).is_integer()
        return shorten(str(int(each) if is_whole else each))

    return tuple(map(text, as_array(value).ravel().tolist()))


def boxes(described: Described, parts: Parts) -> Boxes | None:
    if not parts.boxes:
        return None
    value = described.values[parts.boxes.path]
    try:
        values = as_array(value).astype(np.float32)
        classes = _text(described.values[parts.box_classes.path]) if parts.box_classes else ()
    except (TypeError, ValueError):  # Something else under such a name.
        return None
    if values.ndim > 2 or values.shape[-1:] != (4,):
        return None
    stated = getattr(getattr(value, "format", None), "name", "")  # torchvision's BoundingBoxes.
    return Boxes(
        values.tobytes(), classes if 4 * len(classes) == values.size else (), stated.lower()
    )


def previews(described: Described, parts: Parts) -> tuple[bytes, ...]:
    if not parts.image:
        return ()
    shown = [_picture(described, parts.image)]
    if parts.second and parts.is_mask:
        shown.append(encode_preview(Decoded(reduced=mask_ids(described, parts)), True) or b"")
    elif parts.second:
        shown.append(_picture(described, parts.second))
    return tuple(shown)


def _pixels(value: Any, field: Field) -> NDArray[Any]:
    """Shaped (h, w, c)."""
    pixels, found = as_array(value), axes(field)
    assert found
    pixels = pixels[0] if pixels.ndim == 4 else pixels
    return np.moveaxis(pixels, 0, -1) if found.channels_first else np.atleast_3d(pixels)


def _picture(described: Described, field: Field) -> bytes:
    value = described.values[field.path]
    if field.mode and field.mode not in _PLAIN_MODES:
        value = value.convert("RGB")
    pixels = _pixels(value, field)
    channels = pixels.shape[2]
    if channels not in (3, _MOST_COLOURS):
        pixels = pixels[..., (channels - 1) // 2]
    elif not field.mode:  # The fourth channel of an array is a band more often than alpha.
        pixels = pixels[..., :3]
    low, high = described.ranges[field]
    window = None
    if pixels.dtype != np.uint8:
        pixels = pixels.real.astype(np.float32)
        # On a usual scale, a dark picture stays dark.
        window = next(((0, top) for top in (1, 255) if low >= 0 and top / 8 < high <= top), None)
    reduced = np.ascontiguousarray(pixels)
    return encode_preview(Decoded(reduced=reduced, window=window), False) or b""


def mask_ids(described: Described, parts: Parts) -> NDArray[Any]:
    """Shaped (h, w). A plane for each class or instance becomes that plane's number, from 1."""
    assert parts.image and parts.second
    value, size = described.values[parts.second.path], axes(parts.image)
    planes = as_array(value)
    planes = planes[0] if len(parts.image.shape) == 4 else planes
    assert size
    if planes.shape[-2:] != size[:2]:
        planes = np.moveaxis(planes, -1, 0)
    planes = planes.real.reshape(-1, *planes.shape[-2:])
    if (planes == planes[0]).all():
        return planes[0].astype(np.uint8 if planes.dtype == bool else planes.dtype.name)
    return np.where(planes.any(axis=0), planes.argmax(axis=0) + 1, 0)
