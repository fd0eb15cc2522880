"""Tell memory that keeps rising from an allocator's warm-up and from a cache that fills."""

from collections.abc import Sequence

import numpy as np

_WINDOWS = 4
_LEAST_BYTES_A_SAMPLE = 512
_LEAST_RISE = 3_000_000
_EVEN_SHARE = 0.3  # Of the mean slope, which every stretch must reach.


def steady_growth(readings: Sequence[tuple[int, int]], least_rise: int = _LEAST_RISE) -> float:
    """Bytes a sample, or 0. The readings are one worker's counts of samples, and its bytes.

    Only their later half counts, and there the lowest of each stretch, since what a sample
    holds for a moment can only add.
    """
    later = np.array([each for each in readings if 2 * each[0] >= readings[-1][0]])
    if len(later) < _WINDOWS:
        return 0
    lowest = [part[part[:, 1].argmin()] for part in np.array_split(later, _WINDOWS)]
    samples, rises = np.diff(lowest, axis=0).T
    slope = float(rises.sum() / samples.sum())
    # A cache that fills within the last stretch shows only after its lowest reading.
    tail_samples, tail_rise = later[-1] - lowest[-1]
    is_steady = (rises >= _EVEN_SHARE * slope * samples).all()
    is_steady &= tail_rise >= _EVEN_SHARE * slope * tail_samples - least_rise / 8
    is_large = slope >= _LEAST_BYTES_A_SAMPLE and rises.sum() >= least_rise
    return slope if is_steady and is_large else 0
