"""Which warnings matter most, and which part of a message says what to do."""

import re

# The verdict names these, because training may stop although every row is kept. Each has
# the way out that rejects no row.
STOP_A_LOADER = {
    "loader-risk": "Load them as their findings say, and prove it with --loader.",
    "huge-image": "Load them with Image.MAX_IMAGE_PIXELS = None, "
    "or with OPENCV_IO_MAX_IMAGE_PIXELS raised.",
    "stray-entry": "Move those entries out of the tree.",
    "path-spelling": "Mend the column as the finding says.",
    "overhang": "Clip the boxes when you load.",
    "annotation-risk": "Each message names the loader.",
}

_IMPERATIVES = (
    "Add Apply Ask Check Choose Clamp Clip Compare Convert Copy Correct Count Crop Decide Delete "
    "Download Drop Export Fetch Fill Find Flatten Free Give Install Invert Keep Label List Load "
    "Look Make Map Mend Merge Move Name Number Pad Pass Point Put Quote Raise Read Remove Rename "
    "Renumber Repair Replace Report Rescale Resize Restore Return Run Save Scale Set Shrink Spell "
    "Split State Subtract Swap Train Unpack Use Write"
)
_ADVICE = re.compile(rf"(?<=\.) (?=(?:{_IMPERATIVES.replace(' ', '|')})\b)")


def split_advice(message: str) -> tuple[str, str]:
    """What was seen, and the sentences from the first order onward, if there is one."""
    seen, *advice = _ADVICE.split(message, maxsplit=1)
    return seen, "".join(advice)
