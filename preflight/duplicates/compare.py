"""Decide whether two pictures are copies of one another.

The distance between two pictures is that between their spectra, each of length 1. Unrelated photos
are about 1.2 apart, but pages of one book or scans of one organ can be ten times as close. So the
distance that a copy may have depends on how crowded the set is around it.
"""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from preflight.duplicates.spectra import (
    MIRRORS,
    TRANSPOSED,
    Floats,
    chunks,
    dot,
    length,
    oriented,
    product,
    spectra,
    unit,
    zoom_spectra,
)
from preflight.model.measures import LOSSY_FORMATS, Measures
from preflight.model.samples import Flags, Indices

FARTHEST = 0.45  # No copy is farther off than this, even before its edit is allowed for.

# How far lossy compression moves a spectrum of true levels, by the picture's shorter side.
_NOISE_BY_SIDE = {32: 200.0, 96: 70.0, 256: 50.0}
_MOST_NOISE = 0.2
_LOSSY_FORMATS = [name.encode() for name in LOSSY_FORMATS]

_CROWD_SAMPLE = 256
_CROWD_RANK = 8  # High enough to look past a picture's own copies.
_UNKNOWN_CROWD = 1.1  # That of unrelated photos.
_CLOSE_CROWD = 0.95  # Letters and tiles of one slide lie closer together than this.
_TIGHT_CROWD = 0.7  # As among the frames of one fixed camera.
_ROUGH_TURN = 0.12  # A copy that was only turned and saved again is far closer.
_LIMIT_BY_CROWD = {0.15: 0.05, 0.5: 0.09, 0.8: 0.1, 1.1: 0.2}
# Brightening burns out highlights, which no smooth curve undoes.
_BRIGHTENED_LIMIT_BY_CROWD = {0.15: 0.05, 0.5: 0.165, 0.8: 0.18, 1.1: 0.36}
_ABOUT_AS_CLOSE = 0.1  # Compression and cropping can favour one orientation by this much.
_MOST_ZOOM = 0.045
_MOST_CONTRAST_RATIO = 2
# Two axes across the line of grays.
_TINT = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)], np.float32).T
_FAINT_TINT = 8
_HUE_NOISE = 4
_MOST_HUE_TURN = 0.3  # In radians.
_SPRITE_MODES = [b"RGBA", b"LA", b"P", b"PA"]
_LARGEST_SPRITE = 256
_SPRITE_NOISE = 5  # Colours are measured on a sample of the pixels, which mirroring changes.
_MOST_BRIGHTENING = 0.35
_LEVEL_NOISE = 2
_RESAMPLING_LEVELS = 8
_TURNING_LEVELS = 16  # A turned copy may also be shifted by a pixel.
# In a signature, whose cells run from 0 to 255.
_TONE_LEVELS = 16
_SAME_OUTLINE, _SHIFTED_OUTLINE = 10, 32
_MOST_OUTLINE = 0.3  # The share of a plain shape's cells that lie on its edge.


class Comparer:
    """Compares files pair by pair."""

    def __init__(self, records: NDArray[Any], measures: Measures) -> None:
        self._records = records
        self._measures = measures
        self._signatures = measures["signature"]
        self._crowd = np.zeros(len(measures), np.float32)  # Zero until it is needed.
        self._sample = np.zeros((0, len(TRANSPOSED)), np.float32)

    def sample_crowd(self, items: Indices) -> None:
        """Sample these files, to learn how alike the unrelated pictures of this set are."""
        chosen = np.random.default_rng(0).choice(items, min(len(items), _CROWD_SAMPLE), False)
        self._sample = unit(spectra(self._signatures[chosen]))
        self._crowd[:] = 0

    def copies(self, first: Indices, second: Indices, slack: float = 1) -> Flags:
        """Which pairs differ by no more than a light edit would explain."""
        copies = np.zeros(len(first), bool)
        for part in chunks(len(first)):
            one, other = first[part], second[part]
            distance, orientations, strength = self._align(one, other)
            possible = (distance <= FARTHEST * slack) & self._agree_in_tone(one, other)
            possible[possible] = ~self._are_other_shapes(
                one[possible], other[possible], orientations[possible]
            )
            rough = possible & (orientations > 0) & (distance > _ROUGH_TURN * slack)
            possible[rough] = self._may_be_turned_roughly(one[rough], other[rough])
            close = distance <= self._noise(one, other, strength) * slack
            unsure = possible & ~close
            close[unsure] = self._within_limit(
                one[unsure], distance[unsure] / slack, _LIMIT_BY_CROWD
            )
            unsure = possible & ~close
            if unsure.any():
                close[unsure] = self._edited(
                    one[unsure], other[unsure], orientations[unsure], slack
                )
            copies[part] = possible & close
        return copies

    def plain_copies(self, first: Indices, second: Indices) -> Flags:
        """Which pairs differ by no more than resizing and compression would explain."""
        plain = np.zeros(len(first), bool)
        for part in chunks(len(first)):
            one, other = first[part], second[part]
            ones, others = (self._levels(each, self._signatures[each]) for each in (one, other))
            plain[part] = np.abs(ones - others).max(axis=1) <= _RESAMPLING_LEVELS
        return plain

    def match_by_chance(self, first: Indices, second: Indices) -> Flags:
        """Which pairs match only roughly: as plain shapes, or when turned among many alike ones."""
        by_chance = np.zeros(len(first), bool)
        for part in chunks(len(first)):
            one, other = first[part], second[part]
            _, orientations, _ = self._align(one, other)
            gaps = self._level_gaps(one, other, orientations)
            is_crowded = self._crowd_around(one) < _CLOSE_CROWD
            by_chance[part] = (orientations > 0) & (gaps > _TURNING_LEVELS) & is_crowded
            reshaped = self._outline_gaps(one, other, orientations) > _SAME_OUTLINE
            by_chance[part] |= self._are_plain_shapes(one, other) & reshaped
        return by_chance

    def distances(self, first: Indices, second: Indices) -> Floats:
        distances = np.zeros(len(first), np.float32)
        for part in chunks(len(first)):
            distances[part] = self._align(first[part], second[part])[0]
        return distances

    def fitting_orientations(self, first: Indices, second: Indices) -> Flags:
        """For each pair, which of the eight orientations turn the second picture into the first.

        A symmetric picture fits in several.
        """
        one, other = (unit(spectra(self._signatures[items])) for items in (first, second))
        distances = _distance(_fits(one, other))
        return np.asarray(distances <= distances.min(axis=1, keepdims=True) + _ABOUT_AS_CLOSE)

    def _align(self, first: Indices, second: Indices) -> tuple[Floats, Indices, Floats]:
        """Each pair's least distance, the orientation that gives it, and the first's strength."""
        one, other = (spectra(self._signatures[items]) for items in (first, second))
        fits = _fits(one, other)
        strength = length(one)
        correlation = fits.max(axis=1) / strength / length(other)
        return _distance(correlation), fits.argmax(axis=1), strength

    def _level_gaps(self, first: Indices, second: Indices, orientations: Indices) -> Floats:
        """The most levels by which a cell differs, once the second picture is turned to fit."""
        ones = self._levels(first, self._signatures[first])
        others = self._levels(second, oriented(self._signatures[second], orientations))
        return np.abs(ones - others).max(axis=1)

    def _are_other_shapes(self, first: Indices, second: Indices, orientations: Indices) -> Flags:
        """Which pairs are plain shapes that only a loose reading of two edits would make alike.

        With a turn, a slight zoom and new colours, any disc fits another. So a turned drawing
        must keep its outline, and a shape that was made gray must keep its levels.
        """
        differ = self._are_plain_shapes(first, second)
        if not differ.any():
            return differ
        one, other, turns = first[differ], second[differ], orientations[differ]
        pair = np.array([one, other])
        tints = [self._measures[name][pair] @ _TINT for name in ("colour", "subject")]
        strength = np.linalg.norm(tints, axis=-1).max(axis=0)
        lost_colour = (strength.min(axis=0) < 1) & (strength.max(axis=0) > _FAINT_TINT)
        new_tones = self._level_gaps(one, other, turns) > _RESAMPLING_LEVELS
        is_exact = ~self._are_lossy(one, other)
        moved = self._outline_gaps(one, other, turns) > _SHIFTED_OUTLINE
        differ[differ] = (lost_colour & new_tones) | (is_exact & (turns > 0) & moved)
        return differ

    def _may_be_turned_roughly(self, first: Indices, second: Indices) -> Flags:
        """Eight orientations are eight chances for strokes, discs and tiles to fit one another.

        So a turned picture that fits only roughly must be a photo that stands out from its set.
        """
        may_be = self._are_lossy(first, second) | ~self._have_one_size(first, second)
        if may_be.any():
            may_be[may_be] = self._crowd_around(first[may_be]) >= _TIGHT_CROWD
        return may_be

    def _have_one_size(self, first: Indices, second: Indices) -> Flags:
        """Which pairs have, however they are turned."""
        pair = np.array([first, second])
        sides = np.sort([self._records[name][pair] for name in ("width", "height")], axis=0)
        return np.asarray((sides[:, 0] == sides[:, 1]).all(axis=0))

    def _are_plain_shapes(self, first: Indices, second: Indices) -> Flags:
        """Which pairs are in two tones and of one size, so that no resizing moved an outline."""
        are_shapes = self._have_one_size(first, second)
        for items in (first, second):
            are_shapes[are_shapes] = _is_two_tone(self._signatures[items[are_shapes]])
        return are_shapes

    def _outline_gaps(self, first: Indices, second: Indices, orientations: Indices) -> Floats:
        """The most by which a cell differs beyond noise, whatever the pictures' two tones are."""
        others = oriented(self._signatures[second], orientations).astype(np.int16)
        gaps = np.abs(self._signatures[first] - others).max(axis=(1, 2))
        noise = 255 / np.maximum(self._measures["contrast"][first], 1)
        return np.asarray(gaps - noise * self._are_lossy(first, second))

    def _are_lossy(self, first: Indices, second: Indices) -> Flags:
        """Which pairs have a file that compression may have changed."""
        formats = self._records["format"][np.array([first, second])]
        return np.asarray(np.isin(formats, _LOSSY_FORMATS).any(axis=0))

    def _noise(self, first: Indices, second: Indices, strength: Floats) -> Floats:
        """The distance that compression alone explains. It is large for small, faint pictures."""
        pair = np.array([first, second])
        side = np.minimum(self._records["width"][pair], self._records["height"][pair])
        lossy = np.isin(self._records["format"][pair], _LOSSY_FORMATS)
        noise = (_looked_up(side, _NOISE_BY_SIDE) * lossy).max(axis=0)
        signal = strength * self._measures["contrast"][first] / 255
        return np.minimum(noise / signal, _MOST_NOISE)

    def _agree_in_tone(self, first: Indices, second: Indices) -> Flags:
        """Which pairs have about the same hue and contrast. A gray copy agrees with any hue."""
        pair = np.array([first, second])
        contrast, colour = self._measures["contrast"][pair], self._measures["colour"][pair]
        tint = colour @ _TINT
        strength = np.hypot(tint[..., 0], tint[..., 1])
        shift = np.hypot(*(tint[0] - tint[1]).T)
        one_is_gray = strength.min(axis=0) < 1
        same_tint = shift < _FAINT_TINT + strength.max(axis=0) / 2
        subject = self._measures["subject"][pair] @ _TINT
        recoloured = _recoloured(subject, colour.mean(axis=2))
        recoloured |= self._are_sprites(pair) & (length(subject[0] - subject[1]) > _SPRITE_NOISE)
        same_contrast = contrast.max(axis=0) < _MOST_CONTRAST_RATIO * contrast.min(axis=0)
        return (one_is_gray | same_tint) & ~recoloured & same_contrast

    def _are_sprites(self, pair: Indices) -> Flags:
        """Which pairs are small drawings of one size, whose colours no resizing or loss changed."""
        records = self._records[pair]
        side = np.maximum(records["width"], records["height"])
        return np.asarray(_is_sprite(records).all(axis=0) & (side[0] == side[1]))

    def _edited(
        self, first: Indices, second: Indices, orientations: Indices, slack: float
    ) -> Flags:
        one = self._signatures[first].astype(np.float32)
        other = oriented(self._signatures[second], orientations).astype(np.float32)
        left = _unexplained(one, other) / slack
        lit = _brightened(self._levels(first, one), self._levels(second, other))
        edited = self._within_limit(first, left, _LIMIT_BY_CROWD)
        edited[lit] = self._within_limit(first[lit], left[lit], _BRIGHTENED_LIMIT_BY_CROWD)
        return edited

    def _within_limit(self, items: Indices, distance: Floats, limits: dict[float, float]) -> Flags:
        within = distance <= min(limits.values())
        unsure = ~within & (distance <= max(limits.values()))
        if unsure.any():
            crowd = self._crowd_around(items[unsure])
            within[unsure] = distance[unsure] <= _looked_up(crowd, limits)
        return within

    def _levels(self, items: Indices, cells: Floats) -> Floats:
        floor, contrast = (self._measures[name][items, None] for name in ("floor", "contrast"))
        return floor + cells.reshape(len(cells), -1) * (contrast / 255)

    def _crowd_around(self, items: Indices) -> Floats:
        """The distance within which a few of the sampled pictures lie."""
        if not len(self._sample):
            return np.full(len(items), _UNKNOWN_CROWD)
        new = np.unique(items[self._crowd[items] == 0])
        own = unit(spectra(self._signatures[new]))
        fits = np.full((len(new), len(self._sample)), -1, np.float32)
        sample = np.ascontiguousarray(self._sample.T)
        for terms in (own, own[:, TRANSPOSED]):
            for signs in MIRRORS:
                np.maximum(fits, product(terms * signs, sample), out=fits)
        if len(self._sample) > _CROWD_RANK:
            rank = -1 - _CROWD_RANK
            self._crowd[new] = _distance(np.partition(fits, rank, axis=1)[:, rank])
        else:  # With so few pictures, use the farthest, if it is surely not a copy.
            farthest = _distance(fits.min(axis=1))
            self._crowd[new] = np.where(farthest > FARTHEST, farthest, _UNKNOWN_CROWD)
        return self._crowd[items]


def _is_sprite(records: NDArray[Any]) -> Flags:
    """Which files are small and lossless, with alpha or a palette, as drawings are."""
    return np.asarray(is_small_and_lossless(records) & np.isin(records["mode"], _SPRITE_MODES))


def is_small_and_lossless(records: NDArray[Any]) -> Flags:
    is_small = np.maximum(records["width"], records["height"]) <= _LARGEST_SPRITE
    return np.asarray(is_small & ~np.isin(records["format"], _LOSSY_FORMATS))


def _is_two_tone(cells: NDArray[Any]) -> Flags:
    """Which signatures are mostly their darkest or their lightest level, as a plain shape's is."""
    is_between = (cells > _TONE_LEVELS) & (cells < 255 - _TONE_LEVELS)
    # An outline is thin, while goods on a white ground have whole patches of such cells.
    windows = sliding_window_view(is_between, (3, 3), axis=(1, 2))
    has_patch = np.any(windows.all(axis=(3, 4)), axis=(1, 2))
    return np.asarray((is_between.mean(axis=(1, 2)) <= _MOST_OUTLINE) & ~has_patch)


def _recoloured(tints: Floats, levels: Floats) -> Flags:
    """Whether the hue turns. Its strength may change, as when an outline bleeds into a sprite."""
    usual = np.sqrt(length(tints[0]) * length(tints[1]))
    turn = usual * length(unit(tints[0]) - unit(tints[1]))
    burnt = np.ptp(levels, axis=0) / 3  # Brightening clips one channel before the others.
    return np.asarray(turn > _HUE_NOISE + burnt + _MOST_HUE_TURN * usual)


def _looked_up(values: NDArray[Any], table: dict[Any, float]) -> Floats:
    return np.interp(values, list(table), list(table.values()))


def _fits(one: Floats, other: Floats) -> Floats:
    """The product of each two spectra, with the other in each of its eight orientations."""
    return np.hstack([(one * other) @ MIRRORS.T, (one * other[:, TRANSPOSED]) @ MIRRORS.T])


def _distance(correlation: Floats) -> Floats:
    return np.sqrt(np.maximum(2 - 2 * correlation, 0))


def _unexplained(one: Floats, other: Floats) -> Floats:
    """The distance that is left once a slight crop and a bend in the tone curve are allowed."""
    gap = unit(spectra(one)) - unit(spectra(other))
    mean = (one + other) / 510
    shape = spectra(mean)
    zoom = zoom_spectra(mean) / length(shape)[:, None]
    best_zoom = np.clip(dot(gap, zoom) / length(zoom) ** 2, -_MOST_ZOOM, _MOST_ZOOM)
    gap -= best_zoom[:, None] * zoom
    shape, bend = unit(shape), unit(spectra(mean * mean))
    bend -= dot(bend, shape)[:, None] * shape
    for direction in (shape, unit(bend)):
        gap -= dot(gap, direction)[:, None] * direction
    return length(gap)


def _brightened(one: Floats, other: Floats) -> Flags:
    """Whether one picture of each pair is lighter all over, by about the same factor or less."""
    rise = (other - one).mean(axis=1, keepdims=True)
    gain = (other - one) * np.sign(rise)
    darker = np.where(rise > 0, one, other)
    least = gain.min(axis=1)
    excess = (gain - _MOST_BRIGHTENING * darker).max(axis=1) - np.maximum(least, 0)
    return (np.abs(rise[:, 0]) > _LEVEL_NOISE) & (np.maximum(-least, excess) < _LEVEL_NOISE)
