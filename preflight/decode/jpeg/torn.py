"""Tears: damage that no decoder reports, but that changes the picture from one block onward.

Blocks are stored row by row, so the change is bordered by a seam with one jog. The seam runs along
the top of one row from that block to the right, and along the top of the next row from the left up
to that block. Letterboxes and horizons have no jog.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from preflight.decode.canvas import Pixels
from preflight.decode.jpeg import strict
from preflight.decode.jpeg.markers import Header
from preflight.decode.reading import Reading
from preflight.measure.shrink import gray_of
from preflight.model.observations import Observation

_BLOCK = 8
_LEAST_SIDE = 96  # A shorter seam can be chance.
_CLOSE_PIXELS = 1 << 22

# Steps are measured in units of 20 levels of lightness, or 10 of blue or red.
_TO_UNITS = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], "f4")
_TO_UNITS /= np.array([[20], [10], [10]], "f4")
_SUM = np.ones((1, 3), "f4")
_NOISE = 0.25
_FLAT = 0.05

_ROUGH_LEVELS = 7
_GLANCE_COLUMNS = 40
_LEFT_OF_JOG = np.tri(_GLANCE_COLUMNS, k=-1, dtype="f4").T.copy()
_RIGHT_OF_JOG = 1 - _LEFT_OF_JOG
# The votes that a seam needs, and its lead. At a glance they run from -1 to 1.
_GLANCE_COLOUR = (32, 12)
_GLANCE_BREAK = (16, 24)
_COARSE_BREAK = (28, 32)  # With one pixel for a block, every edge is a break.
_GLANCE_JOG = 0.3

_ROWS_AROUND = 16
# A cell's vote for a seam runs from 0 to 1.
_LEAST_SEAM = 0.4  # The mean vote along it, less that elsewhere.
_LEAST_JOG = 1  # The votes that each of its two parts has more than the other row there.
_SURE_JOG = 6  # Up to this, more of them make up for a fainter seam.
_LEAST_SCORE = 1.1
_LEAST_SHARPNESS = 2
_MOST_ELSEWHERE = 0.2  # Pixel art and charts are all seams.
_LEAST_TEXTURE = 0.4  # The share of it with detail beside it, which a screenshot's bars lack.
_MOST_BARS = 0.15  # The length, in widths, of the other edges between flat colours.
_COLLAGE_EDGE = 3

_GRAY = 128
_GRAY_NOISE = 5
_LEAST_STRAIGHT = 0.6


class _Tear(NamedTuple):
    x: int
    y: int
    change: str


def note_tear(reading: Reading, data: bytes, header: Header, glance: Pixels, scale: int) -> None:
    """`glance` is the picture at 1/scale. Only if that looks torn is it decoded again."""
    if min(header.width, header.height) < _LEAST_SIDE:
        return
    tear, row_height = _gray_tail(glance, scale), header.row_height(data)
    if not tear and (row := _suspect_row(glance, row_height // scale, scale)):
        size = header.width * header.height
        scale = next((s for s in (1, 2) if size <= _CLOSE_PIXELS * s * s), 4)
        pixels = strict.decode_again(reading, data, header, scale)
        tear = None if pixels is None else _seam(pixels, row_height, scale, row)
    if tear:
        reading.note(
            Observation.TORN,
            f"From the block at x={tear.x}, y={tear.y} onward, the picture {tear.change}. Look at "
            "it, and replace it with a good copy.",
        )


def _gray_tail(pixels: Pixels, scale: int) -> _Tear | None:
    """What libjpeg makes of a cut file. It may have been resized since, so no grid is assumed."""
    if not _is_gray(pixels[-1, -1]) or _is_gray(pixels[0, 0]) or _is_gray(pixels[0, -1]):
        return None
    lightness = gray_of(pixels.squeeze()).astype(np.int16)  # Colour bleeds when it is saved again.
    depths = (np.abs(lightness[::-1] - _GRAY) <= _GRAY_NOISE).argmin(axis=0)
    # Gray in the picture itself only ever adds to a column's depth.
    margin = max(len(depths) // 50, 2)
    left, right = int(depths[:margin].min()), int(depths[-margin:].min())
    if not (left and _BLOCK / 2 <= (right - left) * scale <= 3 * _BLOCK):
        return None
    jog = int(np.flatnonzero(depths < (left + right) / 2).max()) + 1
    parts = depths[:jog] - left, depths[jog:] - right
    if all(np.mean(4 * np.abs(part) <= right - left) > _LEAST_STRAIGHT for part in parts):
        return _Tear(jog * scale, (len(pixels) - right) * scale, "is flat gray")
    return None


def _is_gray(pixel: Pixels) -> bool:
    return all(abs(level - _GRAY) <= _GRAY_NOISE for level in pixel.tolist())


def _steps(pixels: Pixels, period: int) -> Pixels:
    """The steps from line to line above, at and below each border between rows of blocks."""
    first = max(period - 2, 0)
    rows = (len(pixels) - first - 4) // period + 1
    lines = np.concatenate([pixels[first + line :: period][:rows] for line in range(4)])
    if lines.shape[2:] != (3,):
        lines = cv2.cvtColor(lines, cv2.COLOR_GRAY2RGB)
    units: Pixels = cv2.transform(lines.astype(np.float32), _TO_UNITS)
    return units[rows:] - units[:-rows]


def _along(votes: Pixels) -> Pixels:
    """Their sum along each seam, by its row and the last column before its jog."""
    sums = votes.cumsum(axis=-1)
    return sums[..., :-1, -1:] - sums[..., :-1, :] + sums[..., 1:, :]


def _has_rough_borders(pixels: Pixels, period: int) -> bool:
    """Whether two borders in a row stand out. Every JPEG pays for this, so it makes few calls."""
    lines = pixels.reshape(len(pixels), -1)
    sums = cv2.reduce(cv2.absdiff(lines[1:], lines[:-1]), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    steps = sums.ravel().tolist()
    borders = range(max(period - 1, 1), len(steps) - 1, period)
    excess = [steps[y] - (steps[y - 1] + steps[y + 1]) / 2 for y in borders]
    return bool(max(map(sum, pairwise(excess)), default=0) > _ROUGH_LEVELS * lines.shape[1])


def _suspect_row(pixels: Pixels, period: int, scale: int) -> int | None:
    """The row of blocks in which a tear may start, by a few columns of the small picture."""
    if not _has_rough_borders(pixels, period):
        return None
    steps = _steps(cv2.resize(pixels, (_GLANCE_COLUMNS, len(pixels))), period)
    above, at, below = cv2.transform(np.abs(steps), _SUM).reshape(3, -1, _GLANCE_COLUMNS)
    rows, beside = len(at), np.maximum(above, below)
    breaks = cv2.divide(at - beside, at + beside + _NOISE, scale=3)
    votes = np.concatenate([*cv2.split(steps[rows : 2 * rows]), breaks])
    np.maximum(np.minimum(votes, 1, out=votes), -1, out=votes)
    along = votes @ _RIGHT_OF_JOG
    totals = along[:, 0].tolist()
    along = along[:-1] + votes[1:] @ _LEFT_OF_JOG
    along[rows - 1 :: rows] = 0  # These would join two kinds of vote.
    for first, strengths, (least, lead) in (
        (0, np.abs(along[: 3 * rows]), _GLANCE_COLOUR),
        (3 * rows, along[3 * rows :], _COARSE_BREAK if scale == _BLOCK else _GLANCE_BREAK),
    ):
        _, most, _, (column, row) = cv2.minMaxLoc(strengths)
        row += first
        straight = [total * math.copysign(1, along[row, column]) for total in totals[row : row + 2]]
        # It must beat both straight lines, and the rest of those two by far.
        if most > max(least, max(straight) + _GLANCE_JOG, (lead + sum(straight)) / 2):
            return row % rows + 1
    return None


def _seam(pixels: Pixels, row_height: int, scale: int, near: int) -> _Tear | None:
    cell, period = _BLOCK // min(scale, 2), row_height // scale
    columns, top = pixels.shape[1] // cell, max(near - _ROWS_AROUND, 0)
    steps = _steps(
        pixels[top * period : (near + _ROWS_AROUND + 2) * period, : columns * cell], period
    )

    def by_cell(values: Pixels) -> Pixels:
        cells = cv2.resize(values, (columns, len(values)), interpolation=cv2.INTER_AREA)
        return cells.reshape(3, -1, *cells.shape[1:])

    above, at, below = by_cell(steps)
    offsets = (at - (above + below) / 2).transpose(2, 0, 1)
    above, at, below = by_cell(cv2.transform(np.abs(steps), _SUM))
    beside = (above + below) / 2
    blockiness = 1.5 * max(float((at - beside).mean()), 0)
    # The first six kinds of vote are for an offset in one colour, and the last for any break.
    offsets = (np.concatenate([offsets, -offsets]) - _NOISE - blockiness / 2) / (beside + _NOISE)
    breaks = 3 * (at - beside - _NOISE - blockiness) / (at + beside + 2 * _FLAT)
    votes = np.concatenate([offsets, breaks[None]]).clip(0, 1)

    # Where nothing changes from line to line, as in burnt-out white, no seam could show.
    telling = np.maximum(_along(at + beside > _FLAT), columns / 2)
    elsewhere = np.maximum(votes.mean(axis=(1, 2), keepdims=True) - 1 / len(at), 0)
    seam = (_along(votes) / telling - elsewhere)[..., :-1]
    gains = np.diff(votes, axis=1).cumsum(axis=2)
    left, right = gains[..., :-1], gains[..., :-1] - gains[..., -1:]
    jog, widths = np.minimum(left, right), np.arange(1, columns)
    score = seam + np.minimum(left / widths, right / widths[::-1]) + np.minimum(jog, _SURE_JOG) / 20
    texture = _along(np.maximum(above, below) > _FLAT)[:, :-1] / telling[:, :-1]
    score *= (seam >= _LEAST_SEAM) & (jog >= _LEAST_JOG) & (texture >= _LEAST_TEXTURE)
    score *= elsewhere <= _MOST_ELSEWHERE
    # A real edge, however straight, is spread over more than one line.
    score *= (_along(at) > _LEAST_SHARPNESS * _along(beside))[:, :-1]
    score[:, np.abs(np.arange(top + 1, top + len(at)) - near) > 1] = 0
    _, row, column = map(int, np.unravel_index(score.argmax(), score.shape))
    x = (column + 1) * cell
    bars = np.delete((votes[-1] * (beside <= _FLAT)).mean(axis=1), [row, row + 1])
    if score.max() < _LEAST_SCORE or bars.sum() > _MOST_BARS or _is_collage(pixels, x, cell):
        return None
    return _Tear(x * scale, (top + row + 1) * row_height, "shifts or changes colour")


def _is_collage(pixels: Pixels, x: int, cell: int) -> bool:
    """Whether the jog lies on an edge that runs the whole way down."""
    band = pixels[:, max(x - 3 * cell, 0) : x + 3 * cell].astype(np.int16)
    edges = np.median(np.abs(np.diff(band, axis=1)).max(axis=2), axis=0)
    return bool(edges.max() > _COLLAGE_EDGE * (np.quantile(edges, 0.8) + 1))
