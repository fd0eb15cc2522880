"""Turn a decoded picture into the small square one that an embedding model is shown."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from preflight.measure.shrink import visible
from preflight.measure.to_8bit import Pixels, split_alpha, stretch
from preflight.model.job import MODEL_INPUT_SIDE, Decoded
from preflight.model.transform import turned_array

_LOSSLESS_PIXELS = 48 * 48
_QUALITY = 90


def encode_model_input(decoded: Decoded) -> bytes:
    """The whole picture, upright, in a few kilobytes. It is empty if there is no picture."""
    source = decoded.reduced if decoded.finer is None else decoded.finer
    if source is None or not source.size:
        return b""
    pixels = _in_8_bits(source, decoded.window)
    size = min(pixels.shape[1], MODEL_INPUT_SIDE), min(pixels.shape[0], MODEL_INPUT_SIDE)
    pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    pixels = np.ascontiguousarray(turned_array(pixels, decoded.orientation))
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    # A tiny picture is enlarged for the model, and JPEG's blocks would grow with it.
    if size[0] * size[1] <= _LOSSLESS_PIXELS:
        return cv2.imencode(".png", pixels)[1].tobytes()
    return cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, _QUALITY))[1].tobytes()


def decode_model_input(content: bytes, side: int) -> Pixels:
    """RGB pixels shaped (side, side, 3)."""
    stored = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    assert stored is not None
    square = cv2.resize(stored, (side, side), interpolation=cv2.INTER_CUBIC)
    return cv2.cvtColor(square, cv2.COLOR_BGR2RGB)


def _in_8_bits(samples: NDArray[Any], window: tuple[float, float] | None) -> Pixels:
    return stretch(split_alpha(samples)[0], *window) if window else visible(samples)
