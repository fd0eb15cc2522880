"""The two sizes of preview. A file's entry in the cache holds one of them."""

FULL_SIDE, SMALL_SIDE = 512, 192
SMALL_BYTES = 6000
MOST_FLAGGED = 2000  # The flagged files of which the page shows a picture.
# Ends a small preview, so that it is never taken for a full one. Alone: the file gives none.
SMALL_MARK = b"small"
