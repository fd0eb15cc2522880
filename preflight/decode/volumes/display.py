"""Which slice stands for a volume, and the window in which its tissue shows."""

import numpy as np

from preflight.decode.canvas import Pixels
from preflight.measure.to_8bit import subsample
from preflight.model.job import Job

# In Hounsfield units. The window is wider than the usual one for soft tissue, to show lungs too.
_AIR, _CT_WINDOW = -900, (-360.0, 440.0)
_LEAST_TISSUE = 0.05
_SAMPLE_SIDE = 256


class SliceChoice:
    """Picks the slice to show: a mask's fullest, or an image's most central that is not flat."""

    def __init__(self, job: Job, count: int) -> None:
        self._is_mask, self._middle = job.is_mask, count // 2
        self._best = (-1, 0)
        self._first: Pixels | None = None
        self.varied = False  # Whether the slices so far hold several values.
        # What a preview shows, unless a scan finds better.
        self.index = self._middle if job.shown_slice is None else min(job.shown_slice, count - 1)

    def observe(self, pixels: Pixels) -> None:
        """Note whether the volume varies, without offering this slice to be shown."""
        if not self.varied:
            self._first = pixels.flat[:1] if self._first is None else self._first
            self.varied = _varies(pixels) or _varies(np.append(self._first, pixels.flat[0]))

    def offer(self, index: int, pixels: Pixels) -> bool:
        """Offer a slice, and return whether it is the best so far."""
        self.observe(pixels)
        shown = np.count_nonzero(pixels) if self._is_mask else _varies(pixels)
        rank = (int(shown), -abs(index - self._middle))
        if rank <= self._best:
            return False
        self._best, self.index = rank, index
        return True


def _varies(pixels: Pixels) -> bool:
    return bool(np.fmin.reduce(pixels, axis=None) < np.fmax.reduce(pixels, axis=None))


def tissue_window(
    pixels: Pixels, slope: float = 1, intercept: float = 0
) -> tuple[float, float] | None:
    """The values to show as black and white. Slope and intercept give the scanner's units."""
    if pixels.dtype == np.uint8 or pixels.ndim == 3:
        return None
    values = subsample(pixels, _SAMPLE_SIDE).astype(np.float64)
    values = values[np.isfinite(values)]
    if not values.size:
        return None
    air, black, white = ((units - intercept) / slope for units in (_AIR, *_CT_WINDOW))
    is_tissue = (values > black) & (values < white)
    if values.min() <= air and is_tissue.mean() >= _LEAST_TISSUE:
        return black, white
    body = values[values > values.min()]  # The background, or the padding, is the lowest value.
    if not body.size:
        return None
    black, white = float(np.percentile(values, 1)), float(np.percentile(body, 99.5))
    return (black, white) if black < white else None
