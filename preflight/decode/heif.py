"""HEIC and other HEIF files, through pillow-heif, which is never registered with Pillow."""

from functools import partial

import numpy as np

from preflight.decode import out_of_memory
from preflight.decode.failure import (
    corrupt,
    in_brackets,
    library_call,
    not_installed,
    over_limit,
    rare_kind,
    reason,
    truncated,
)
from preflight.decode.isobmff import require_whole_boxes
from preflight.decode.picture import keep_frame, pillow_mode
from preflight.decode.reading import Reading
from preflight.errors import install_hint
from preflight.model.observations import Failure

_BYTES_PER_PIXEL = 16


def decode(reading: Reading) -> None:
    try:
        import pillow_heif
    except ImportError as error:
        out_of_memory.raise_if_reported(error)
        raise not_installed("a HEIF picture", install_hint("heif", "pillow-heif")) from error
    require_whole_boxes(reading)
    content = reading.content()
    with library_call(_verdict):
        container = pillow_heif.open_heif(content, convert_hdr_to_8bit=False)
        images, first = list(container), container.primary_index
    if not 0 <= first < len(images):
        raise corrupt("It holds no picture")
    images.insert(0, images.pop(first))
    channels = len(images[0].mode.partition(";")[0])
    dtype = "uint16" if ";" in images[0].mode else "uint8"
    reading.describe(*images[0].size, channels, dtype, pillow_mode(channels, dtype))
    reading.count_frames(len(images))
    del container  # It would keep every decoded frame alive.
    for index in range(1 if reading.job.preview_only else len(images)):
        image = images.pop(0)
        pixels = image.size[0] * image.size[1]
        reading.reserve(pixels * _BYTES_PER_PIXEL, pixels * channels)
        where = f" of frame {index + 1}" if index else ""
        with library_call(partial(_verdict, where=where)):
            samples = np.array(image)
        if index == 0:
            keep_frame(reading, samples)
        reading.job.heartbeat.advance(index / reading.facts.frames)


def _verdict(error: Exception, where: str = "") -> Failure:
    detail = reason(error)
    if "security limit" in detail.lower():
        return over_limit("It exceeds one of libheif's limits")
    if detail.startswith("Unsupported") or "No decoding plugin" in detail:
        return rare_kind("HEIF", detail)
    if "end of file" in detail.lower():
        return truncated(f"The file ends before the pixels{where} do")
    return corrupt(f"The HEIF data{where} does not decode", in_brackets(detail))
