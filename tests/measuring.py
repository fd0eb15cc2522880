"""Measure pictures in this process, as a worker would, for tests that need many of them."""

import io

import numpy as np
from PIL import Image

from preflight.measure.signatures import Measurer
from preflight.model.facts import Facts
from preflight.model.job import Decoded


def decoded(picture, **facts):
    """From an array or a Pillow image."""
    pixels = np.asarray(picture)
    stored = {"width": pixels.shape[1], "height": pixels.shape[0], "levels": 1, "whole": True}
    name = getattr(picture, "format", None) or "PNG"
    stored["mode"] = getattr(picture, "mode", "")
    return Decoded(reduced=pixels, **{"format": name, **stored, **facts})


def facts_of(pictures):
    pictures = [p if isinstance(p, Decoded) else decoded(p) for p in pictures]
    facts, measurer = Facts.blank(len(pictures)), Measurer()
    for picture in pictures:
        measurer.add(picture)
    facts.measures.put(np.arange(len(pictures)), measurer.take().tobytes())
    for name in ("width", "height", "format", "mode", "levels", "whole"):
        facts.records[name] = [getattr(picture, name) for picture in pictures]
    return facts


def as_jpeg(picture, quality):
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=quality)
    return Image.open(encoded)


def slide(seed, tissue_side):
    """Tinted, unevenly lit glass with a square of pale tissue, as a slide's reduction arrives."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[-1:1:512j, -1:1:512j]
    glass = 244 - 9 * (x * x + y * y) + 4 * x + random.normal(size=x.shape)
    pixels = glass[..., None] + [0, -2, 3]
    top, left = random.integers(20, 492 - tissue_side, 2)
    patch = pixels[top : top + tissue_side, left : left + tissue_side]
    patch[:] = random.normal([238, 208, 228], 4, patch.shape)
    return decoded(np.clip(pixels, 0, 255).astype(np.uint8), format="TIFF", levels=3)
