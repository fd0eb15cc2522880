"""Rules about the masks and targets that go with an image."""

from collections.abc import Iterator

import numpy as np

from preflight.model.facts import MaskValues
from preflight.model.findings import Severity
from preflight.model.samples import Role
from preflight.model.wording import counted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits, Outcome, Skipped
from preflight.rules.rule import Phase, rule

_SHOWN_VALUES = 6


@rule(
    "size-mismatch",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="The files of a row differ in size. A target is --scale times the image, and a slide's "
    "mask may match any of its levels. Only a warning for a role that was inferred.",
    why="A joint crop fails or, worse, pairs pixels that do not belong together.",
    remedy="Export the files again at matching sizes.",
)
def size_mismatch(data: Evidence) -> Iterator[Outcome]:
    image, records = data.roles[0], data.facts.records
    usable = np.append(data.usable, False)  # The last place takes NO_ITEM.
    for role in data.roles[1:]:
        scale = data.settings.scale if role.kind == "target" else 1
        rows = np.flatnonzero(data.kept & usable[image.items] & usable[role.items])
        differs = np.zeros(len(rows), bool)
        for side in (records["width"], records["height"]):
            wanted = side[image.items[rows]] * float(scale)
            # A fractional scale may be rounded either way.
            differs |= np.abs(side[role.items[rows]] - wanted) >= 1
        messages = {
            row: _mismatch(data, image, role, row, scale)
            for row in rows[differs].tolist()
            if not (role.kind == "mask" and _is_a_level(data, image.items[row], role.items[row]))
        }
        default = Severity.WARNING if role.inferred else None
        yield Hits(np.fromiter(messages, np.int64), list(messages.values()), role, default=default)


def _is_a_level(data: Evidence, slide: int, mask: int) -> bool:
    if slide not in data.facts.level_sizes:
        return False
    levels = np.frombuffer(data.facts.level_sizes[slide], "<u4").reshape(-1, 2).tolist()
    return [data.facts.records[mask][side] for side in ("width", "height")] in levels


def _mismatch(data: Evidence, image: Role, role: Role, row: int, scale: float) -> str:
    first, own = image.items[row], role.items[row]
    times = f", and --scale is {scale:g}" if scale != 1 else ""
    text = f"Is {data.size_text(own)}, but the image is {data.size_text(first)}{times}."
    records = data.facts.records
    ratios = {records[own][side] / max(1, records[first][side]) for side in ("width", "height")}
    if role.kind == "target" and scale == 1 and len(ratios) == 1:
        return f"{text} If that is meant, pass --scale {ratios.pop():g}."
    return f"{text} Export them at matching sizes."


@rule(
    "mask-values",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="A mask holds a value outside --mask-values, or colours instead of class ids.",
    why="The loss fails on an id beyond its classes, often as a device-side assert.",
    remedy="Map the values to class ids. Resize masks by nearest neighbour, "
    "and never save as JPEG.",
)
def mask_values(data: Evidence) -> Iterator[Outcome]:
    if not data.settings.mask_values:
        yield Skipped("needs --mask-values")
        return
    lows, highs = np.array(data.settings.mask_values).T
    for role in data.roles_of("mask"):
        messages = {}
        for item in data.whole_items(role).tolist():
            if item in data.facts.mask_values:
                mask = MaskValues.unpack(data.facts.mask_values[item])
                column = mask.values[:, None]
                allowed = ((column >= lows) & (column <= highs) & (column == column.round())).any(1)
                if mask.colour_coded or not allowed.all():
                    messages[item] = _stray_values(mask, ~allowed)
        yield data.hits(role, np.fromiter(messages, np.int64), messages.__getitem__)


def value_name(value: float, colour_coded: bool) -> str:
    return f"#{int(value):06x}" if colour_coded else f"{value:.10g}"


def _stray_values(mask: MaskValues, stray: np.ndarray) -> str:
    if mask.colour_coded:
        return (
            f"The mask is colour-coded: its channels differ, and it has {len(mask.values):,} "
            "colours. Map each colour to a class id."
        )
    values, pixels = mask.values[stray], int(mask.counts[stray].sum())
    names = ", ".join(value_name(value, False) for value in values[:_SHOWN_VALUES])
    more = f" and {len(values) - _SHOWN_VALUES:,} more" if len(values) > _SHOWN_VALUES else ""
    where = counted(pixels, "pixel")
    return f"Holds {names}{more}, outside --mask-values, in {where}. Map them to class ids."


RULES = (size_mismatch, mask_values)
