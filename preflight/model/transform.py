"""The one change of geometry that an image shares with its masks, its objects and its size."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.model.geometry import corners
from preflight.model.objects import Floats

Size = tuple[int, int]  # Width and height.

UPRIGHT = 1
_THIN = 2  # Pixels.


class Turn(NamedTuple):
    """What an EXIF orientation asks for, in the order in which it is done."""

    swaps_axes: bool
    mirrors_x: bool
    mirrors_y: bool


TURNS = {
    1: Turn(False, False, False),
    2: Turn(False, True, False),
    3: Turn(False, True, True),
    4: Turn(False, False, True),
    5: Turn(True, False, False),
    6: Turn(True, True, False),
    7: Turn(True, True, True),
    8: Turn(True, False, True),
}


def turn_of(orientation: int) -> Turn:
    """A file without a valid orientation is upright."""
    return TURNS.get(orientation, TURNS[UPRIGHT])


def turned_array(array: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view of the pixels, turned as the orientation asks."""
    turn = turn_of(orientation)
    array = array.swapaxes(0, 1) if turn.swaps_axes else array
    return array[:: -1 if turn.mirrors_y else 1, :: -1 if turn.mirrors_x else 1]


def turned_size(size: Size, orientation: int) -> Size:
    return (size[1], size[0]) if TURNS[orientation].swaps_axes else size


class Transform(NamedTuple):
    """Turn a frame, and scale it. Boxes and polygons are clipped to the new one.

    Numbers come back in the manner in which they came: whole if all of them were.
    """

    source: Size
    orientation: int
    target: Size

    @property
    def changes_frame(self) -> bool:
        return self.orientation != UPRIGHT or self.source != self.target

    @property
    def scale(self) -> float:
        return math.sqrt(math.prod(self.target) / math.prod(self.source))

    def points(self, values: Sequence[float], in_fractions: bool = False) -> list[float]:
        """Move x, y, x, y and so on, without clipping."""
        return _rounded(self._moved(values, in_fractions), _are_whole(values), in_fractions)

    def keypoints(
        self, values: Sequence[float], step: int, in_fractions: bool = False
    ) -> list[float]:
        """A third value is the visibility. An absent point is all zeros, or negative."""
        moved = list(values)
        for at in range(0, len(values) - step + 1, step):
            if any(values[at : at + step]) and max(values[at : at + 2]) >= 0:
                moved[at : at + 2] = self.points(values[at : at + 2], in_fractions)
        return moved

    def polygon(
        self, values: Sequence[float], in_fractions: bool = False, keeps_corners: bool = False
    ) -> list[float]:
        """With keeps_corners, as an oriented box needs, they are only pushed inside."""
        points, frame = self._moved(values, in_fractions), self._frame(in_fractions)
        if not (keeps_corners or ((points >= 0) & (points <= frame)).all()):
            inside = _clipped_polygon(points, frame)
            points = inside if len(inside) > 2 else points
        points = points.clip(0, frame)
        is_thin = np.ptp(points, axis=0).min() < _THIN  # Whole numbers would spoil it.
        return _rounded(points, _are_whole(values) and not is_thin, in_fractions)

    def box(self, values: Sequence[float], box_format: str = "xyxy") -> list[float]:
        in_fractions = box_format.endswith("n")
        frame = self._frame(in_fractions)
        before = corners(np.array([values], float), box_format, np.ones(2))[0].tolist()
        moved = np.sort(self._moved(before, in_fractions), axis=0).clip(0, frame)
        near, far = np.reshape(_rounded(moved, _are_whole(values), in_fractions), (2, 2))
        has_area = before[2] > before[0] and before[3] > before[1]
        if has_area and not in_fractions:  # Rounding must not make a thin box empty.
            near = np.where(far > near, near, np.clip(near, 0, frame - 1))
            far = np.where(far > near, far, near + 1)
        if box_format.startswith("xywh"):
            far = far - near
        elif box_format.startswith("cxcywh"):
            near, far = (near + far) / 2, far - near
        return [_plain(round(value, 7)) for value in (*near.tolist(), *far.tolist())]

    def angle(self, radians: float) -> float:
        """The new direction, clockwise from the x axis, of a line that had this one."""
        start, end = self._moved([0, 0, math.cos(radians), math.sin(radians)], False)
        across, down = end - start
        return math.atan2(down, across) % math.tau

    def pixels(self, array: NDArray[Any]) -> NDArray[Any]:
        """Give each new pixel the value under its centre, which keeps a mask's ids."""
        array = turned_array(array, self.orientation)
        width, height = self.target
        rows = ((np.arange(height) + 0.5) * array.shape[0] / height).astype(np.int64)
        columns = ((np.arange(width) + 0.5) * array.shape[1] / width).astype(np.int64)
        return array[rows[:, None], columns]

    def _frame(self, in_fractions: bool) -> Floats:
        return np.ones(2) if in_fractions else np.array(self.target, float)

    def _moved(self, values: Sequence[float], in_fractions: bool) -> Floats:
        turn = TURNS[self.orientation]
        points = np.array(values, float).reshape(-1, 2)
        points = points[:, ::-1] if turn.swaps_axes else points
        if not in_fractions:
            points = points * self.target / turned_size(self.source, self.orientation)
        mirrored = self._frame(in_fractions) - points
        return np.where([turn.mirrors_x, turn.mirrors_y], mirrored, points)


def _are_whole(values: Sequence[float]) -> bool:
    return all(float(value).is_integer() for value in values)


def _rounded(points: Floats, to_whole: bool, in_fractions: bool) -> list[float]:
    decimals = 6 if in_fractions else 0 if to_whole else 2
    return list(map(_plain, points.round(decimals).ravel().tolist()))


def _plain(number: float) -> float:
    return int(number) if float(number).is_integer() else number


def _clipped_polygon(points: Floats, frame: Floats) -> Floats:
    """Cut a polygon at each edge of the frame in turn, as Sutherland and Hodgman do."""
    for axis, edge, inward in ((0, 0, 1), (1, 0, 1), (0, frame[0], -1), (1, frame[1], -1)):
        depths = (points[:, axis] - edge) * inward
        kept = []
        for index, depth in enumerate(depths):
            before, depth_before = points[index - 1], depths[index - 1]
            if depth * depth_before < 0:
                share = depth_before / (depth_before - depth)
                kept.append(before + share * (points[index] - before))
            if depth >= 0:
                kept.append(points[index])
        points = np.array(kept).reshape(-1, 2)
    return points
