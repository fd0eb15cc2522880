"""The two sizes of preview. A file's facts, and so its entry in the cache, hold one at most."""

from collections.abc import Mapping

from preflight.model.facts import Facts

FULL_SIDE, SMALL_SIDE = 512, 192
# A small one may be this small, since JPEGs 640 or 1280 wide decode to that in two thirds the time.
LEAST_SIDE = 160
SMALL_BYTES = 6000
MOST_FLAGGED = 2000  # The flagged files of which the page shows a picture.
# Ends a small preview, so that it is never taken for a full one. Alone: the file gives none.
MARK = b"small"


def at_hand(facts: Facts, is_small: Mapping[int, bool]) -> dict[int, bytes]:
    """Those that came with the facts and are large enough; empty where there can be none."""
    held = ((item, facts.previews[item]) for item in is_small if item in facts.previews)
    return {
        item: content.removesuffix(MARK)
        for item, content in held
        if is_small[item] or content == MARK or not content.endswith(MARK)
    }
