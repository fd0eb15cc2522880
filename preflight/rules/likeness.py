"""Decide whether two pictures are copies of one another.

The distance between two pictures is that between their spectra, each of length 1. Unrelated photos
are about 1.2 apart, but pages of one book or scans of one organ can be ten times as close. So the
distance that a copy may have depends on how crowded the set is around it.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.rows import Flags, Indices
from preflight.rules.spectra import (
    MIRRORS,
    TRANSPOSED,
    Floats,
    chunks,
    dot,
    length,
    oriented,
    spectra,
    unit,
    zoom_spectra,
)

FARTHEST = 0.45  # No copy is farther off than this, even before its edit is allowed for.
# Saving a picture again moves it this far at most: the fewer its pixels, the farther.
NOISE_BY_SIDE = {32: 0.08, 128: 0.04}

_CROWD_SAMPLE = 256
_CROWD_RANK = 8  # High enough to look past a picture's own copies.
_UNKNOWN_CROWD = 0.9
_LIMIT_BY_CROWD = {0.15: 0.05, 0.7: 0.1, 1.1: 0.2}
_CLIPPING_ALLOWANCE = 1.8  # Brightening burns out highlights, which no smooth curve undoes.
_MOST_ZOOM = 0.045
_MOST_CONTRAST_RATIO = 2
_GRAY_TINT = 8
_LEAST_BRIGHTENING = 2


class Likeness:
    """Compares files pair by pair."""

    def __init__(self, records: NDArray[Any], measures: NDArray[Any]) -> None:
        self._records = records
        self._measures = measures
        self._signatures = measures["signature"]
        self._crowd = np.zeros(len(measures), np.float32)  # Zero until it is needed.
        self._sample = np.zeros((0, len(TRANSPOSED)), np.float32)

    def survey(self, files: Indices) -> None:
        """Take these files as the crowd that copies must stand out from."""
        chosen = np.random.default_rng(0).choice(files, min(len(files), _CROWD_SAMPLE), False)
        self._sample = unit(spectra(self._signatures[chosen]))

    def same(self, first: Indices, second: Indices) -> Flags:
        """Which pairs differ by no more than saving a picture again would explain."""
        same = self._agree_in_tone(first, second)
        for part in chunks(len(first)):
            distance, _ = self._align(first[part], second[part])
            same[part] &= distance <= self._noise(first[part], second[part])
        return same

    def copies(self, first: Indices, second: Indices, slack: float = 1) -> Flags:
        """Which pairs differ by no more than a light edit would explain."""
        copies = self._agree_in_tone(first, second)
        for part in chunks(len(first)):
            one, other = first[part], second[part]
            distance, orientations = self._align(one, other)
            close = distance <= self._noise(one, other) * slack
            unsure = ~close & (distance <= FARTHEST * slack) & copies[part]
            if unsure.any():
                close[unsure] = self._edited(
                    one[unsure], other[unsure], orientations[unsure], slack
                )
            copies[part] &= close
        return copies

    def _align(self, first: Indices, second: Indices) -> tuple[Floats, Indices]:
        """The distance with the second in its best orientation, and that orientation."""
        one, other = (unit(spectra(self._signatures[files])) for files in (first, second))
        fits = np.hstack([(one * other) @ MIRRORS.T, (one * other[:, TRANSPOSED]) @ MIRRORS.T])
        return _distance(fits.max(axis=1)), fits.argmax(axis=1)

    def _noise(self, first: Indices, second: Indices) -> Floats:
        sides = [self._records[side][f] for side in ("width", "height") for f in (first, second)]
        return _looked_up(np.min(sides, axis=0), NOISE_BY_SIDE)

    def _agree_in_tone(self, first: Indices, second: Indices) -> Flags:
        """One shape in two colours is two pictures, but a picture made gray is a copy."""
        agree = np.empty(len(first), bool)
        for part in chunks(len(first), 1 << 14):
            pair = np.array([first[part], second[part]])
            contrast, colour = self._measures["contrast"][pair], self._measures["colour"][pair]
            tint = colour - colour.mean(axis=2, keepdims=True)
            strength = np.linalg.norm(tint, axis=2)
            shift = np.linalg.norm(tint[0] - tint[1], axis=1)
            hue = (strength.min(axis=0) < 1) | (shift < _GRAY_TINT + strength.max(axis=0) / 2)
            agree[part] = hue & (contrast.max(axis=0) < _MOST_CONTRAST_RATIO * contrast.min(axis=0))
        return agree

    def _edited(
        self, first: Indices, second: Indices, orientations: Indices, slack: float
    ) -> Flags:
        one = self._signatures[first].astype(np.float32)
        other = oriented(self._signatures[second], orientations).astype(np.float32)
        unexplained = _unexplained(one, other) / slack
        brightened = _brightened(self._levels(first, one) - self._levels(second, other))
        unexplained[brightened] /= _CLIPPING_ALLOWANCE
        edited = unexplained <= min(_LIMIT_BY_CROWD.values())
        unsure = ~edited & (unexplained <= max(_LIMIT_BY_CROWD.values()))
        crowd = self._crowd_around(np.minimum(first, second)[unsure])
        edited[unsure] = unexplained[unsure] <= _looked_up(crowd, _LIMIT_BY_CROWD)
        return edited

    def _levels(self, files: Indices, cells: Floats) -> Floats:
        floor, contrast = (self._measures[name][files, None] for name in ("floor", "contrast"))
        return floor + cells.reshape(len(cells), -1) * (contrast / 255)

    def _crowd_around(self, files: Indices) -> Floats:
        """The distance within which a few of the sampled pictures lie."""
        if len(self._sample) <= _CROWD_RANK:
            return np.full(len(files), _UNKNOWN_CROWD)
        new = np.unique(files[self._crowd[files] == 0])
        own = unit(spectra(self._signatures[new]))
        fits = np.full((len(new), len(self._sample)), -1, np.float32)
        for terms in (own, own[:, TRANSPOSED]):
            for signs in MIRRORS:
                np.maximum(fits, (terms * signs) @ self._sample.T, out=fits)
        rank = -1 - _CROWD_RANK
        self._crowd[new] = _distance(np.partition(fits, rank, axis=1)[:, rank])
        return self._crowd[files]


def _looked_up(values: NDArray[Any], table: dict[Any, float]) -> Floats:
    return np.interp(values, list(table), list(table.values()))


def _distance(correlation: Floats) -> Floats:
    return np.sqrt(np.maximum(2 - 2 * correlation, 0))


def _unexplained(one: Floats, other: Floats) -> Floats:
    """The distance that is left once a slight crop and a bend in the tone curve are allowed."""
    gap = unit(spectra(one)) - unit(spectra(other))
    mean = (one + other) / 510
    shape = spectra(mean)
    zoom = zoom_spectra(mean) / length(shape)[:, None]
    gap -= np.clip(dot(gap, zoom) / length(zoom) ** 2, -_MOST_ZOOM, _MOST_ZOOM)[:, None] * zoom
    shape, bend = unit(shape), unit(spectra(mean * mean))
    bend -= dot(bend, shape)[:, None] * shape
    for direction in (shape, unit(bend)):
        gap -= dot(gap, direction)[:, None] * direction
    return length(gap)


def _brightened(gain: Floats) -> Flags:
    """Whether one picture of each pair is lighter than the other, and nowhere darker."""
    mean = gain.mean(axis=1)
    least = np.where(mean > 0, gain.min(axis=1), -gain.max(axis=1))
    return (np.abs(mean) > _LEAST_BRIGHTENING) & (least > -_LEAST_BRIGHTENING)
