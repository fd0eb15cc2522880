"""What a worker measures on each picture. Thresholds belong to the rules."""

import numpy as np

SIGNATURE_SIDE = 16

# Levels run from 0 to 255. All zeros means that the file was not measured.
MEASURES = np.dtype(
    [
        ("measured", "?"),
        ("stretched", "?"),  # It is not 8-bit, so its own range was mapped onto the levels.
        ("slide", "?"),
        ("tissue", "<u2"),  # Of a slide: the pixels that stand out from the glass, up to 65,535.
        ("darkest", "u1"),  # The lowest level in any channel.
        ("span", "u1"),  # From the darkest gray pixel to the lightest.
        ("highlight", "u1"),  # The gray level that only one part in 200 passes.
        ("colour", "u1", (3,)),  # The mean red, green and blue.
        ("edges", "<f4"),  # The steepest steps between the thumbnail's pixels, in levels.
        ("fine_detail", "<f4"),  # The same for the pattern that changes with every pixel.
        ("contrast", "<f4"),  # The levels that the signature spanned before it was stretched.
        ("signature", "u1", (SIGNATURE_SIDE, SIGNATURE_SIDE)),  # In gray, stretched to 0-255.
    ]
)
