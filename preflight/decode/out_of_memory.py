"""Tell a lack of memory from damage. Both checks raise MemoryError, which is never a verdict."""

import re

import numpy as np

# For threads, tables and codecs that load on first use, which no estimate from a header counts.
_SPARE_BYTES = 32 << 20
_WORDS = re.compile(
    r"(insufficient|out of|not enough) memory|(cannot|can't|(unable|failed) to) allocate"
    r"|memory allocation|bad[_ ]alloc|\bOOM when|OUT_OF_MEMORY|MEM_ERROR|failed to map segment",
    re.IGNORECASE,
)
# libheif reports these as memory errors, but more memory would not help.
_HEIF_LIMIT = "Security limit"
_DEEPEST_CAUSE = 8


def raise_if_reported(error: BaseException | None) -> None:
    """Raise MemoryError if a library's error, or its cause, reports a failed allocation."""
    for _ in range(_DEEPEST_CAUSE):
        if error is None:
            return
        # An OSError quotes its file, which may have any name.
        detail = str(getattr(error, "strerror", None) or error)
        if isinstance(error, MemoryError) or (_WORDS.search(detail) and _HEIF_LIMIT not in detail):
            raise MemoryError(detail) from error
        error = error.__cause__ or error.__context__


def require_available(size: int) -> None:
    """Check that the system grants so much. It may be less than the limit. No page is touched."""
    np.empty(size, np.uint8)


def rule_out(needed: int) -> None:
    """Check that memory is not short, before a file is called damaged.

    OpenJPEG, libwebp and OpenCV fail in the same way for both.
    """
    require_available(2 * needed + _SPARE_BYTES)
