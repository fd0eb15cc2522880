"""A mask's ids as one byte each, alike in its preview and in its legend."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def folded(ids: NDArray[Any]) -> NDArray[np.uint8]:
    """Ids that do not fit a byte become 1 to 254, so none passes for background or for 255."""
    values = np.nan_to_num(ids.real.astype(np.float64), posinf=255, neginf=255)
    values = np.where(values < 0, np.floor(values), np.ceil(values))
    fits = (values >= 0) & (values <= 255)
    return np.where(fits, values, (values - 1) % 254 + 1).astype(np.uint8)
