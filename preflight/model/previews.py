"""The two sizes of preview. A file's facts, and so its entry in the cache, hold one at most."""

from collections.abc import Mapping

from preflight.model.facts import Facts

FULL_SIDE, SMALL_SIDE = 512, 192
# A small one may be this small, since JPEGs 640 or 1280 wide decode to that in two thirds the time.
LEAST_SIDE = 160
SMALL_BYTES = 6000
MOST_FLAGGED = 2000  # The flagged files of which the page shows a picture.
# A small preview ends with this mark. The mark alone means that the file gives no preview.
SMALL_MARK = b"small"


def stored_previews(facts: Facts, is_small: Mapping[int, bool]) -> dict[int, bytes]:
    """Return the previews that came with the facts, where they are large enough.

    A file that is known to give no preview has an empty one.
    """
    previews = {}
    for item, small_is_enough in is_small.items():
        if item not in facts.previews:
            continue
        content = facts.previews[item]
        if small_is_enough or content == SMALL_MARK or not content.endswith(SMALL_MARK):
            previews[item] = content.removesuffix(SMALL_MARK)
    return previews
