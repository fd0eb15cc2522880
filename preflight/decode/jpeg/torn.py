"""Tears: damage that no decoder reports, but that changes the picture from one block onward.

Blocks are stored row by row, so the change is bordered by a seam with one jog. The seam runs along
the top of one row from that block to the right, and along the top of the next row from the left up
to that block. Letterboxes and horizons have no jog.
"""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from preflight.decode.canvas import Pixels
from preflight.decode.failure import LOOK_AND_REPLACE
from preflight.decode.jpeg import strict
from preflight.decode.jpeg.markers import JpegHeader
from preflight.decode.reading import Reading
from preflight.measure.to_8bit import gray_of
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

_GLANCE_COLUMNS = 40
_STEEPEST = 40  # Levels. A seam is long, so a short, hard edge must not count for more.
_LEAST_ROUGHNESS, _SURE_ROUGHNESS = 13, 32
_ROUGHNESS_VOTES = 0.3
_LEFT_OF_JOG = np.tri(_GLANCE_COLUMNS, k=-1, dtype="f4")
# The votes that a seam needs at a glance, where each runs from -1 to 1.
_GLANCE_COLOUR, _GLANCE_BREAK = 36, 26
_COARSE_BREAK = 41  # With one pixel for a block, every edge is a break.
_GLANCE_JOG = 0.6

_ROWS_AROUND = 12
# A cell's vote for a seam runs from 0 to 1.
_LEAST_SEAM = 0.4  # The mean vote along it, less that elsewhere.
_LEAST_JOG = 1  # The votes that each of its two parts has more than the other row there.
_SURE_JOG = 6  # Up to this, more of them make up for a fainter seam.
_LEAST_SCORE, _SURE_SCORE = 1.2, 1.9  # Horizons in whole photos reach 1.8.
_LEAST_SHARPNESS = 1.5
_MOST_ELSEWHERE = 0.2  # Pixel art and charts are all seams.
_LEAST_TEXTURE = 0.4  # The share of it with detail beside it, which a screenshot's bars lack.
_MOST_BARS = 0.15  # The length, in widths, of the other edges between flat colours.
_FAINT_VOTE = 0.3
_LONGEST_GAP = 1 / 6  # In widths.
_EVEN_OFFSET = 0.85
_COLLAGE_LINES, _COLLAGE_EDGE = 32, 3

_GRAY_NOISE = 5
_LEAST_STRAIGHT = 0.6
_WHOLE_LINE = 0.9


class _Tear(NamedTuple):
    x: int
    y: int
    change: str
    is_faint: bool = False


def note_tear(
    reading: Reading, data: bytes, header: JpegHeader, glance: Pixels, scale: int
) -> None:
    """Warn of a tear. `glance` is the picture at 1/scale, and most files need no closer look."""
    if min(header.width, header.height) < _LEAST_SIDE:
        return
    tear = _gray_tail(glance, scale) or _find_seam(reading, data, header, glance, scale)
    if tear:
        reading.facts.damage.add((tear.x, tear.y, tear.x + _BLOCK, tear.y + _BLOCK))
        reading.note(
            Observation.FAINT_TEAR if tear.is_faint else Observation.TORN,
            f"From the block at x={tear.x}, y={tear.y} onward, the picture {tear.change}.",
            remedy=LOOK_AND_REPLACE,
        )


def _find_seam(
    reading: Reading, data: bytes, header: JpegHeader, glance: Pixels, scale: int
) -> _Tear | None:
    """If the small picture looks torn, decode it larger, down to just below the suspect row."""
    row_height = header.row_height(data)
    row = _suspect_row(glance, row_height // scale, scale)
    if not row:
        return None
    size = header.width * header.height
    close_scale = next((each for each in (1, 2) if size <= _CLOSE_PIXELS * each**2), 4)
    upper_data, upper_header = header.cut_off(data, (row + _ROWS_AROUND + 2) * row_height)
    pixels = strict.decode_again(reading, upper_data, upper_header, close_scale)
    if pixels is None:
        return None
    return _seam(pixels, row_height, close_scale, row)


def _gray_tail(pixels: Pixels, scale: int) -> _Tear | None:
    """Find the gray end that libjpeg gives a cut file. It may have been resized since then."""
    if not _is_gray(pixels[-1, -1]) or _is_gray(pixels[0, 0]) or _is_gray(pixels[0, -1]):
        return None
    lightness = gray_of(pixels.squeeze()).astype(np.int16)  # Colour bleeds when it is saved again.
    is_gray = np.abs(lightness[::-1] - strict.MISSING_GRAY) <= _GRAY_NOISE  # From the bottom up.
    depths = is_gray.argmin(axis=0)
    # Gray in the picture itself only ever adds to a column's depth.
    margin = max(len(depths) // 50, 2)
    left, right = int(depths[:margin].min()), int(depths[-margin:].min())
    if not (left and _BLOCK / 2 <= (right - left) * scale <= 3 * _BLOCK):
        return None
    if np.mean(depths > 0) < _LEAST_STRAIGHT:  # Steel or fog is gray here and there.
        return None
    jog = int(np.flatnonzero(depths < (left + right) / 2).max()) + 1
    # Text in a gray banner makes a jog too, but the banner goes on above the text.
    if is_gray[left:right, :jog].mean(axis=1).max() > _WHOLE_LINE:
        return None
    parts = depths[:jog] - left, depths[jog:] - right
    if all(np.mean(4 * np.abs(part) <= right - left) > _LEAST_STRAIGHT for part in parts):
        return _Tear(jog * scale, (len(pixels) - right) * scale, "is flat gray")
    return None


def _is_gray(pixel: Pixels) -> bool:
    return all(abs(level - strict.MISSING_GRAY) <= _GRAY_NOISE for level in pixel.tolist())


def _rgb(pixels: Pixels) -> Pixels:
    return pixels if pixels.shape[2:] == (3,) else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)


def _steps(pixels: Pixels, period: int) -> Pixels:
    """The steps from line to line above, at and below each border between rows of blocks."""
    first = max(period - 2, 0)
    rows = (len(pixels) - first - 4) // period + 1
    lines = np.concatenate([pixels[first + line :: period][:rows] for line in range(4)])
    units: Pixels = cv2.transform(_rgb(lines).astype(np.float32), _TO_UNITS)
    return units[rows:] - units[:-rows]


def _along(votes: Pixels) -> Pixels:
    """The sum of the votes along each seam, by its row and the last column before its jog."""
    sums = votes.cumsum(axis=-1)
    return sums[..., :-1, -1:] - sums[..., :-1, :] + sums[..., 1:, :]


def _roughness(narrow: Pixels, period: int) -> list[float]:
    """How far two borders in a row stand out. Every JPEG pays for this, so it makes few calls."""
    lines = cv2.cvtColor(narrow, cv2.COLOR_RGB2YCrCb).reshape(len(narrow), -1)
    _, gaps = cv2.threshold(cv2.absdiff(lines[1:], lines[:-1]), _STEEPEST, 0, cv2.THRESH_TRUNC)
    steps = cv2.reduce(gaps, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel().tolist()
    borders = range(max(period - 1, 1), len(steps) - 1, period)
    excess = [2 * steps[y] - steps[y - 1] - steps[y + 1] for y in borders]
    # Where every line is a border, each half of a seam takes half of the other's excess away.
    unit = min(period, 2) * _GLANCE_COLUMNS
    return [(one + other) / unit for one, other in pairwise(excess)]


def _suspect_row(pixels: Pixels, period: int, scale: int) -> int | None:
    """The row of blocks in which a tear may start, by a few columns of the small picture."""
    narrow = _rgb(cv2.resize(pixels, (_GLANCE_COLUMNS, len(pixels))))
    roughness = _roughness(narrow, period)
    rough = [row for row, each in enumerate(roughness) if each > _LEAST_ROUGHNESS]
    if not rough:
        return None
    top, end = max(rough[0] - 1, 0), rough[-1] + 2
    steps = _steps(narrow[top * period : end * period + max(period + 2, 4)], period)
    # The columns come first, since numpy is slow along a short last axis.
    above, at, below = cv2.transform(np.abs(steps), _SUM).reshape(3, -1, _GLANCE_COLUMNS)
    beside = np.maximum(above, below)
    breaks = 3 * (at - beside) / (at + beside + _NOISE)
    offsets = steps[len(at) : 2 * len(at)]
    votes = cv2.transpose(cv2.merge([offsets, -offsets, breaks]).reshape(len(at), -1))
    votes = votes.reshape(_GLANCE_COLUMNS, -1, len(at)).clip(-1, 1)
    straight = votes.sum(axis=0)
    lefts = (_LEFT_OF_JOG @ votes.reshape(_GLANCE_COLUMNS, -1)).reshape(votes.shape)
    seam = straight[:, :-1] + (lefts[..., 1:] - lefts[..., :-1]).max(axis=0)
    has_jog = seam > np.maximum(straight[:, :-1], straight[:, 1:]) + _GLANCE_JOG
    seam[:-1] -= _GLANCE_COLOUR
    seam[-1] -= _COARSE_BREAK if scale == _BLOCK else _GLANCE_BREAK
    seam += _ROUGHNESS_VOTES * np.clip(roughness[top:end], _LEAST_ROUGHNESS, _SURE_ROUGHNESS)
    leads = (seam * has_jog).max(axis=0)
    if leads.max() > 0:
        first_border = 2 if period == 1 else 1
        return top + first_border + int(leads.argmax())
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
    offsets = np.array(cv2.split(at - (above + below) / 2))
    above, at, below = by_cell(cv2.transform(np.abs(steps), _SUM))
    beside = (above + below) / 2
    blockiness = 1.5 * max(float((at - beside).mean()), 0)
    # The first six kinds of vote are for an offset in one colour, and the last for any break.
    offsets = (np.concatenate([offsets, -offsets]) - _NOISE - blockiness / 2) / (beside + _NOISE)
    breaks = 3 * (at - beside - _NOISE - blockiness) / (at + beside + 2 * _FLAT)
    votes = np.concatenate([offsets, breaks[None]]).clip(0, 1)

    # Where nothing changes from line to line, as in burnt-out white, no seam could show.
    telling = np.maximum(_along(at + beside > _FLAT), columns / 2, dtype="f4")
    elsewhere = np.maximum(votes.mean(axis=(1, 2), keepdims=True) - 1 / len(at), 0)
    seam = (_along(votes) / telling - elsewhere)[..., :-1]
    gains = np.diff(votes, axis=1).cumsum(axis=2)
    left, right = gains[..., :-1], gains[..., :-1] - gains[..., -1:]
    jog, widths = np.minimum(left, right), np.arange(1, columns)
    score = seam + np.minimum(left / widths, right / widths[::-1]) + np.minimum(jog, _SURE_JOG) / 20
    has_detail, is_no_bar = (
        (_along(side(above, below) > _FLAT) >= _LEAST_TEXTURE * telling)[:, :-1]
        for side in (np.maximum, np.minimum)
    )
    # Beside a letterbox's bar, one block can look like a jog by chance.
    score *= (seam >= _LEAST_SEAM) & (jog >= _LEAST_JOG * (2 - is_no_bar)) & has_detail
    score *= elsewhere <= _MOST_ELSEWHERE
    # A real edge, however straight, is spread over more than one line.
    score *= (_along(at) > _LEAST_SHARPNESS * _along(beside))[:, :-1]
    score[:, np.abs(np.arange(top + 1, top + len(at)) - near) > 1] = 0
    _, row, column = map(int, np.unravel_index(score.argmax(), score.shape))
    bars = np.delete((votes[-1] * (beside <= _FLAT)).mean(axis=1), [row, row + 1])
    if score.max() < _LEAST_SCORE or bars.sum() > _MOST_BARS:
        return None
    # A tear runs through whatever it meets. A banner's edge is hidden by what stands before it.
    is_whole = (votes.max(axis=0) < _FAINT_VOTE) & (at + beside > _FLAT)
    on_seam = np.concatenate([is_whole[row + 1, : column + 1], is_whole[row, column + 1 :]])
    if _longest_run(on_seam) > _LONGEST_GAP * columns:
        return None
    x, y = (column + 1) * cell, (top + row + 1) * period
    # Where two photos meet, the colour does not change in one way all along.
    if seam[:-1, row, column].max() < _EVEN_OFFSET and _is_collage(pixels, y):
        return None
    # With a jog of one cell it may be a straight line, as between the parts of a mosaic.
    is_faint = score.max() < _SURE_SCORE or column in (0, columns - 2)
    return _Tear(x * scale, y * scale, "shifts or changes colour", is_faint)


def _longest_run(flags: Pixels) -> int:
    ends = np.flatnonzero(~np.pad(flags, 1))
    return int(np.diff(ends).max()) - 1


def _is_collage(pixels: Pixels, y: int) -> bool:
    """Whether a sharp edge that is no frame crosses this line. That of a shift starts there."""
    margin, crossing = pixels.shape[1] // 8, True
    for part in (pixels[:y], pixels[y:]):
        lines = part[:: len(part) // _COLLAGE_LINES + 1, margin:-margin].astype(np.int16)
        edges = np.median(np.abs(np.diff(lines, axis=1)).max(axis=2), axis=0)
        crossing &= edges[2:-2] > _COLLAGE_EDGE * (np.maximum(edges[:-4], edges[4:]) + 1)
    return bool(np.any(crossing))
