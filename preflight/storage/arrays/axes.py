"""What the axes of one record mean."""

import math
from typing import NamedTuple

MOST_CHANNELS = 4
_SHORTEST_SIDE = 8  # Less is a list of boxes or points, or a network's last features.


class Axes(NamedTuple):
    frames: int
    height: int
    width: int
    channels: int
    channels_first: bool = False

    @property
    def shows_something(self) -> bool:
        return min(self.height, self.width) >= _SHORTEST_SIDE

    @property
    def is_picture(self) -> bool:
        return self.frames == 1 and self.shows_something


def axes_of(shape: tuple[int, ...]) -> Axes:
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    *before, height, width = (1, 1, *shape)
    if len(shape) > 2 and width <= MOST_CHANNELS:
        return Axes(math.prod(shape[:-3]), shape[-3], shape[-2], width)
    if len(shape) > 2 and shape[0] <= MOST_CHANNELS:
        return Axes(math.prod(shape[1:-2]), height, width, shape[0], channels_first=True)
    return Axes(math.prod(before), height, width, 1)
