"""Propose pairs of pictures that may be copies, without comparing all pairs.

Each picture gets a key of 64 bits, the signs of its spectrum, which is the same in all eight
orientations. Sorting by key puts copies side by side unless an early bit differs, so the sort is
repeated with the bits in other orders.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.duplicates.compare import FARTHEST
from preflight.duplicates.spectra import (
    MIRRORS,
    TERMS,
    TRANSPOSED,
    Floats,
    chunks,
    dot,
    product,
    spectra,
    unit,
    zoom_spectra,
)
from preflight.model.samples import Indices

Words = NDArray[np.uint64]

_SORTS = 16
_WINDOW = 4  # Each picture is compared with this many that follow it in each sort.
_CANDIDATES = 3
_RUN_DISTANCE = 0.1
_MOST_DIFFERENT_BITS = 14
_DEAD_ZONE = 0.01  # A symmetric picture has terms of zero, whose signs would be noise.
_PROFILE_SCALE = 400
_TYPICAL_SAMPLE = 1024
_BLOCK = 1 << 14

_UPPER = sorted(
    (row * TERMS + column for row in range(TERMS) for column in range(row + 1, TERMS)),
    key=lambda term: np.hypot(*divmod(term, TERMS)),
)[:32]
# Terms that trade places in a transpose are neighbours, so a transpose swaps neighbouring bits.
_KEY_TERMS = np.column_stack([_UPPER, TRANSPOSED[_UPPER]]).ravel()
_EVEN_BITS = np.uint64(0x5555_5555_5555_5555)
_NO_ENTRY = np.iinfo(np.int64).max


class CandidateFinder:
    """Proposes pairs of pictures. A picture is known here by its position in `items`."""

    def __init__(self, signatures: NDArray[Any], items: Indices) -> None:
        self._signs = np.empty((2, len(items)), np.uint64)  # The positive terms, and the negative.
        # The terms' sizes, which no orientation changes. Copies have close profiles.
        self._profiles = np.empty((len(items), len(_KEY_TERMS)), np.uint8)
        sample = items[:: -(-len(items) // _TYPICAL_SAMPLE)]
        to_key_terms = _without_typical(signatures[sample]).take(_KEY_TERMS, axis=1)
        for part in chunks(len(items)):
            terms = product(unit(spectra(signatures[items[part]])), to_key_terms)
            self._signs[:, part] = _packed(terms > _DEAD_ZONE), _packed(terms < -_DEAD_ZONE)
            sizes = np.minimum(np.abs(terms) * _PROFILE_SCALE + 0.5, 255).astype(np.uint8)
            upper, lower = sizes[:, 0::2], sizes[:, 1::2]
            self._profiles[part] = np.hstack([np.maximum(upper, lower), np.minimum(upper, lower)])

    def runs(self, pictures: Indices, sort: int) -> tuple[Indices, Indices]:
        """Find runs of very close pictures in one sort, and pair each with its run's first."""
        order, keys = self._sorted(pictures, sort)
        follows = np.zeros(len(order), bool)
        for places, gaps in self._neighbours(order, keys, 1):
            follows[places + 1] = gaps <= _as_gap(_RUN_DISTANCE)
        heads = np.maximum.accumulate(np.where(follows, 0, np.arange(len(order))))
        return order[heads[follows]], order[follows]

    def candidates(self, pictures: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Pair each picture with its closest neighbour, then with the second closest, and so on."""
        # An entry is a gap in its high half and a picture in its low half, so that entries sort.
        closest = np.full((_CANDIDATES, len(self._profiles)), _NO_ENTRY)
        for sort in range(_SORTS):
            order, keys = self._sorted(pictures, sort)
            for step in range(1, _WINDOW + 1):
                for places, gaps in self._neighbours(order, keys, step):
                    near = gaps <= _as_gap(FARTHEST)
                    one, other = order[places[near]], order[places[near] + step]
                    _insert(closest, one, gaps[near] << 32 | other)
                    _insert(closest, other, gaps[near] << 32 | one)
            del order, keys
        for entries in closest:
            found = np.flatnonzero(entries != _NO_ENTRY)
            yield found, entries[found] & 0xFFFF_FFFF

    def _sorted(self, pictures: Indices, sort: int) -> tuple[Indices, Words]:
        pairs = np.random.default_rng(sort).permutation(len(_UPPER))
        bits = np.column_stack([2 * pairs, 2 * pairs + 1]).ravel()
        # For each byte of a word and each of its values, the bits in their new places.
        alone = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
        moves = (np.uint64(1) << np.argsort(bits).astype(np.uint64)).reshape(8, 8) @ alone.T
        flips = _packed(MIRRORS[:, _KEY_TERMS[bits]] < 0)
        keys = np.zeros(len(pictures), np.uint64)
        for part in chunks(len(pictures), _BLOCK):
            positive, negative = (_moved(words[pictures[part]], moves) for words in self._signs)
            for flip in flips:
                key = (positive & ~flip) | (negative & flip)
                transposed = ((key & _EVEN_BITS) << 1) | ((key >> 1) & _EVEN_BITS)
                keys[part] = np.maximum(keys[part], np.maximum(key, transposed))
        # The place replaces the last bits: a plain sort is faster than argsort, and ties are fixed.
        place_bits = np.uint64((1 << len(pictures).bit_length()) - 1)
        places = keys & ~place_bits
        places |= np.arange(len(keys), dtype=np.uint32)
        places.sort()
        places &= place_bits
        order = places.view(np.int64)
        return pictures[order], keys[order]

    def _neighbours(
        self, order: Indices, keys: Words, step: int
    ) -> Iterator[tuple[Indices, NDArray[np.int64]]]:
        """Places whose key is like the one `step` further on, and the gaps between the profiles."""
        alike = np.flatnonzero(np.bitwise_count(keys[step:] ^ keys[:-step]) <= _MOST_DIFFERENT_BITS)
        for part in chunks(len(alike), _BLOCK // 4):
            places = alike[part]
            gaps = self._profiles.take(order[places], axis=0).astype(np.float32)
            gaps -= self._profiles.take(order[places + step], axis=0)
            yield places, dot(gaps, gaps).astype(np.int64)


def _without_typical(sample: NDArray[Any]) -> Floats:
    """A matrix that takes from spectra the outline that the set shares, at any slight zoom.

    The round edge of fundus photos, say, would otherwise give them all one key.
    """
    cells = sample.mean(axis=0, dtype=np.float32)
    cells = cells + cells[::-1] + cells[:, ::-1] + cells[::-1, ::-1]
    outlines = np.array([cells, cells.T])
    shared = unit(np.vstack([spectra(outlines), zoom_spectra(outlines)]))
    _, strengths, directions = np.linalg.svd(shared, full_matrices=False)
    directions = directions[strengths > 0.1]
    return np.eye(TERMS**2, dtype=np.float32) - directions.T @ directions


def _as_gap(distance: float) -> float:
    return (distance * _PROFILE_SCALE) ** 2


def _packed(bits: NDArray[np.bool_]) -> Words:
    return np.packbits(np.ascontiguousarray(bits), axis=1, bitorder="little").view("<u8")[:, 0]


def _moved(words: Words, moves: Words) -> Words:
    moved = np.zeros(len(words), np.uint64)
    for table, values in zip(moves, words.view(np.uint8).reshape(-1, 8).T, strict=True):
        moved |= table.take(values)
    return moved


def _insert(closest: NDArray[np.int64], pictures: Indices, entries: NDArray[np.int64]) -> None:
    """Keep each picture's lowest distinct entries in order. No picture may be given twice."""
    better = entries < closest[-1][pictures]
    pictures, entries = pictures[better], entries[better]
    for rank in closest:
        held = rank[pictures]
        rank[pictures] = np.minimum(held, entries)
        entries = np.where(held == entries, _NO_ENTRY, np.maximum(held, entries))
