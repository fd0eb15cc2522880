"""Which axes of an array are its frames, rows, columns and channels."""

import math
from typing import NamedTuple

MOST_CHANNELS = 4
SHORTEST_SIDE = 8  # Anything shorter is a list of boxes or points, or a network's last features.


class Axes(NamedTuple):
    frames: int
    height: int
    width: int
    channels: int
    channels_first: bool = False

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def shows_something(self) -> bool:
        return min(self.size) >= SHORTEST_SIDE

    @property
    def is_picture(self) -> bool:
        return self.frames == 1 and self.shows_something


def axes_of(shape: tuple[int, ...]) -> Axes:
    """The axes of a stored array. It may be a volume, so only a short axis can be its channels."""
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    *before, height, width = (1, 1, *shape)
    if len(shape) > 2 and width <= MOST_CHANNELS:
        return Axes(math.prod(shape[:-3]), shape[-3], shape[-2], width)
    if len(shape) > 2 and shape[0] <= MOST_CHANNELS:
        return Axes(math.prod(shape[1:-2]), height, width, shape[0], channels_first=True)
    return Axes(math.prod(before), height, width, 1)


def axes_of_picture(shape: tuple[int, ...], channels_last: bool = False) -> Axes:
    """The axes of an array that is known to be one picture, with any number of channels."""
    if len(shape) == 2:
        return Axes(1, shape[0], shape[1], 1)
    first, middle, last = shape
    if not channels_last and (first < last or first == last != middle):
        return Axes(1, middle, last, first, channels_first=True)
    return Axes(1, first, middle, last)
