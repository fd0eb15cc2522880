"""A signature's low frequencies, in which a mirror image or a turn only moves and flips signs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.measures import SIGNATURE_SIDE

Floats = NDArray[Any]  # Of float32.

TERMS = 10
_CHUNK = 512  # Pictures or pairs at a time, so that their arrays stay in the processor's cache.
_PIECE = 8

_ORDERS = np.arange(TERMS)
_CELLS = np.arange(SIGNATURE_SIDE) - (SIGNATURE_SIDE - 1) / 2


def _cosines() -> Floats:
    """The cosine basis. It leaves out the outermost cells, which a crop changes in any way."""
    inner = SIGNATURE_SIDE - 2
    waves = np.cos(np.pi * _ORDERS[:, None] * (np.arange(inner) + 0.5) / inner)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.pad(waves, ((0, 0), (1, 1))).astype(np.float32)


def _zoom() -> Floats:
    """What stretching about the centre adds to a line of cells: position times slope."""
    rates = np.pi * np.arange(SIGNATURE_SIDE)[:, None] / SIGNATURE_SIDE
    angles = rates * (np.arange(SIGNATURE_SIDE) + 0.5)
    slope = (-rates * np.sin(angles)).T @ np.cos(angles) * 2 / SIGNATURE_SIDE
    return (_CELLS[:, None] * slope).astype(np.float32)


_COSINES = _cosines()
_COSINES_ACROSS = np.ascontiguousarray(_COSINES.T)
_ZOOM = _zoom()
_ZOOM_ACROSS = np.ascontiguousarray(_ZOOM.T)
# Coarse shapes are strong, and common to all pictures of one subject, so finer ones weigh more.
_WEIGHTS = (np.hypot(_ORDERS[:, None], _ORDERS) ** 1.3).astype(np.float32)

# The signs that each term takes as it is, flipped left to right, top to bottom, and both ways.
MIRRORS = np.array(
    [np.outer(down**_ORDERS, across**_ORDERS).ravel() for down in (1, -1) for across in (1, -1)],
    np.float32,
)
TRANSPOSED = np.arange(TERMS**2).reshape(TERMS, TERMS).T.ravel()


def chunks(count: int, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def spectra(cells: NDArray[Any]) -> Floats:
    """One row of TERMS squared weighted cosine terms for each signature."""
    terms = _COSINES @ cells.astype(np.float32, copy=False) @ _COSINES_ACROSS
    terms *= _WEIGHTS
    return terms.reshape(len(cells), TERMS**2)


def zoom_spectra(cells: Floats) -> Floats:
    """How the spectra change, to first order, as the pictures are cropped all round."""
    return spectra(_ZOOM @ cells + cells @ _ZOOM_ACROSS)


def product(rows: Floats, matrix: Floats) -> Floats:
    """Multiply in pieces so small that BLAS starts no threads, which would only burn time."""
    whole = len(rows) - len(rows) % _PIECE
    pieces = rows[:whole].reshape(-1, _PIECE, len(matrix)) @ matrix
    return np.vstack([pieces.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])


def dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->i", first, second)


def length(rows: Floats) -> Floats:
    """The length of each row. It is never zero, so it is safe to divide by."""
    return np.sqrt(dot(rows, rows)) + np.float32(1e-6)


def unit(rows: Floats) -> Floats:
    return rows / length(rows)[:, None]


def oriented(cells: NDArray[Any], orientations: NDArray[Any]) -> NDArray[Any]:
    """Turn each signature. Orientations 0 to 3 are the MIRRORS, and 4 to 7 transpose first."""
    turned = np.empty_like(cells)
    for orientation in range(8):
        chosen = orientations == orientation
        some = cells[chosen]
        if orientation & 4:
            some = some.transpose(0, 2, 1)
        if orientation & 2:
            some = some[:, ::-1]
        if orientation & 1:
            some = some[:, :, ::-1]
        turned[chosen] = some
    return turned
