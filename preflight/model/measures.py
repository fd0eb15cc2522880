"""What a worker measures on each picture. Thresholds belong to the rules."""

import numpy as np

MEASURES = np.dtype([("measured", "?"), ("signature", "u1", (16, 16))])
