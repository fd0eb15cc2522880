"""Which part of a message says what to do."""

import re

# Any verb is known by the object that follows it. These may also stand before a noun or a command.
_IMPERATIVES = (
    "Add Apply Ask Bring Change Check Choose Clamp Clip Close Compare Convert Copy Correct Count "
    "Crop Decide Delete Download Drop Export Fetch Fill Find Flatten Free Give Install Invert "
    "Keep Label Lay List Load Look Lower Make Map Mend Merge Move Name Number Open Pack Pad Pair "
    "Pass Please Point Put Quote Raise Read Remove Rename Renumber Repair Replace Report Rescale "
    "Resize Restore Return Run Save Scale Set Shrink Spell Split State Subtract Swap Train Try "
    "Unpack Update Use Write"
)
_NO_VERBS = (
    "About Across After All Although Among And At Because Before Below Beside Between Both But By "
    "For From If In Inside Like Nor Not On Once Only Or Outside Over Since So Then Through To "
    "Under Unless Unlike Until When Where While With Within Without Yet"
)
# "Holds the", "Tried these" and "Checking it" tell, and give no order.
_VERB = rf"(?!(?:{_NO_VERBS.replace(' ', '|')}) )[A-Z][a-z]+(?<![^s]s)(?<!ed)(?<!ing)"
_ORDER = (
    rf"(?:{_IMPERATIVES.replace(' ', '|')}|To \w+ (?:it|them))\b"
    rf"|{_VERB} (?:--|(?:it|its|them|their|the|these|those|an?|each|both|your|again)\b)"
)
_ADVICE = re.compile(rf"(?<=\.) (?={_ORDER})")


def split_advice(message: str) -> tuple[str, str]:
    """What was seen, and the sentences from the first order onward, if there is one."""
    for gap in _ADVICE.finditer(message):
        seen = message[: gap.start()]
        if seen.count("(") <= seen.count(")"):  # In brackets stand another program's words.
            return seen, message[gap.end() :]
    return message, ""
