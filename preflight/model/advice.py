"""Which warnings matter most, and which part of a message says what to do."""

import re

# The verdict names these, because training may stop although every row is kept.
STOP_A_LOADER = (
    "loader-risk",
    "huge-image",
    "stray-entry",
    "path-spelling",
    "overhang",
    "annotation-risk",
)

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
