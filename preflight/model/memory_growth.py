"""Tell memory that keeps rising from an allocator's warm-up and from a cache that fills."""

from collections.abc import Sequence

import numpy as np

_WINDOWS = 4
_LEAST_BYTES_A_SAMPLE = 512
_LEAST_RISE = 3_000_000
_EVEN_SHARE = 0.3  # Of the mean slope, which every stretch must reach.


def steady_growth(readings: Sequence[tuple[int, int]], least_rise: int = _LEAST_RISE) -> float:
    """The bytes by which memory grows with each sample, or 0 if it does not grow steadily.

    Each reading is the number of samples that one worker has loaded, and its memory in bytes.
    Only the later half counts, and in it the lowest reading of each stretch, because memory
    that a sample holds for a moment can only raise a reading.
    """
    halfway = readings[-1][0] / 2 if readings else 0
    later = np.array([each for each in readings if each[0] >= halfway])
    if len(later) < _WINDOWS:
        return 0
    stretches = np.array_split(later, _WINDOWS)
    lowest = [stretch[stretch[:, 1].argmin()] for stretch in stretches]
    samples, rises = np.diff(lowest, axis=0).T
    slope = float(rises.sum() / samples.sum())
    # A cache that fills within the last stretch shows only after its lowest reading.
    tail_samples, tail_rise = later[-1] - lowest[-1]
    is_steady = (rises >= _EVEN_SHARE * slope * samples).all()
    is_steady &= tail_rise >= _EVEN_SHARE * slope * tail_samples - least_rise / 8
    is_large = slope >= _LEAST_BYTES_A_SAMPLE and rises.sum() >= least_rise
    return slope if is_steady and is_large else 0
