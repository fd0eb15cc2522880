"""The mean and the standard deviation of all of a role's pixels, for normalising."""

import numpy as np

from preflight.model.measures import Measures
from preflight.model.samples import Indices

_LEAST_KNOWN_SHARE = 0.98  # The rest cannot then move a mean by more than 0.02.


def pooled_moments(measures: Measures, items: Indices) -> tuple[list[float], list[float]] | None:
    """Each picture weighs the same. Among colour pictures, a gray one counts in every channel."""
    means, deviations = measures["means"][items], measures["deviations"][items]
    channels = measures["channels"][items]
    is_known = (channels > 0) & np.isfinite(means).all(axis=1) & np.isfinite(deviations).all(axis=1)
    if is_known.mean() < _LEAST_KNOWN_SHARE:
        return None
    count = channels[is_known].max()
    mean, variance = np.empty((2, count))
    for channel in range(count):
        own_means = means[is_known, channel].astype(np.float64)
        own_variances = deviations[is_known, channel].astype(np.float64) ** 2
        mean[channel], variance[channel] = own_means.mean(), own_variances.mean() + own_means.var()
    return _rounded(mean.tolist()), _rounded(np.sqrt(variance).tolist())


def _rounded(numbers: list[float]) -> list[float]:
    """To significant digits, since 12 bits in 16 give very small numbers."""
    return [float(f"{number:.4g}") for number in numbers]
