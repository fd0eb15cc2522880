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

# Advice that starts otherwise stays part of what was seen, and the rule's remedy is added to it.
_IMPERATIVES = (
    "Add Apply Ask Bring Change Check Choose Clamp Clip Close Compare Convert Copy Correct Count "
    "Crop Decide Delete Download Drop Export Fetch Fill Find Flatten Free Give Install Invert "
    "Keep Label Lay List Load Look Lower Make Map Mend Merge Move Name Number Open Pack Pad Pair "
    "Pass Please Point Put Quote Raise Read Remove Rename Renumber Repair Replace Report Rescale "
    "Resize Restore Return Run Save Scale Set Shrink Spell Split State Subtract Swap Train Try "
    "Unpack Update Use Write"
)
_ADVICE = re.compile(rf"(?<=\.) (?=(?:{_IMPERATIVES.replace(' ', '|')})\b)")


def split_advice(message: str) -> tuple[str, str]:
    """What was seen, and the sentences from the first order onward, if there is one."""
    seen, *advice = _ADVICE.split(message, maxsplit=1)
    return seen, "".join(advice)
