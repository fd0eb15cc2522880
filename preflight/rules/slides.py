"""Rules about the levels of slides, and their micrometres per pixel."""

from collections.abc import Iterator

import numpy as np

from preflight.message import Message, Option, joined
from preflight.model.findings import Severity
from preflight.model.measures import SLIDE_FORMATS
from preflight.model.samples import Indices, Role
from preflight.model.wording import counted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Outcome, Skipped
from preflight.rules.rule import Phase, rule
from preflight.rules.shapes import AGREEMENT, odd_ones

# A slide that lost its pyramid is a TIFF like any other.
_FORMATS = [name.encode() for name in (*SLIDE_FORMATS, "TIFF", "OME-TIFF", "CZI")]
_SAME_MAGNIFICATION = 1.25  # Scanners differ by a tenth or so, and objectives by a factor of two.
_MPP_ROUNDING = 1e-4  # TIFF stores a ratio of whole numbers.


def _slides(data: Evidence, role: Role) -> Indices:
    items = data.whole_items(role)
    return items[np.isin(data.facts.records["format"][items], _FORMATS)]


def _levels_text(data: Evidence, item: int) -> str:
    return f"Has {counted(int(data.facts.records['levels'][item]), 'level')}"


def _mpp_text(data: Evidence, item: int) -> str:
    mpp = data.facts.records["mpp"][item]
    return f"Has {mpp:.4g} micrometres per pixel" if mpp else "States no micrometres per pixel"


@rule(
    "wrong-resolution",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning=[
        "A slide has fewer levels than ",
        Option("min_levels"),
        ", or its micrometres per pixel are outside ",
        Option("mpp"),
        " or not stated.",
    ],
    why="Reading a level that is absent fails, and so does reading openslide.mpp-x. At another "
    "magnification, tiles show cells of another size.",
    remedy="Export the slides again, or change the expectation.",
    stops_training=False,
)
def wrong_resolution(data: Evidence) -> Iterator[Outcome]:
    least, span = data.settings.min_levels, data.settings.mpp
    if not (least or span):
        return
    levels, mpp = data.facts.records["levels"], data.facts.records["mpp"]
    low, high = span or (0, np.inf)
    too_few = levels < (least or 0)
    outside = (mpp < low * (1 - _MPP_ROUNDING)) | (mpp > high * (1 + _MPP_ROUNDING))

    def message(item: int) -> Message:
        seen = []
        if too_few[item]:
            expected = Message(Option("min_levels"), f" is {least}.")
            seen.append(Message(_levels_text(data, item), ", and ", expected))
        if outside[item]:
            expected = Message(Option("mpp"), f" is {low:g}-{high:g}.")
            seen.append(Message(_mpp_text(data, item), ", and ", expected))
        return Message(joined(" ", seen), remedy="Export it again.")

    slides = [(role, _slides(data, role)) for role in data.roles_of("image")]
    if not any(len(items) for _, items in slides):
        yield Skipped("no image is a slide or a TIFF")
    for role, items in slides:
        yield data.hits(role, items[(too_few | outside)[items]], message)


def _odd_levels(data: Evidence, items: Indices) -> dict[int, str]:
    levels = data.facts.records["levels"]
    odd, usual = odd_ones(items, levels[items])
    if data.settings.min_levels or levels[usual] == 1:
        return {}
    return {
        item: f"{_levels_text(data, item)}, while most slides have {levels[usual]}, so code that "
        "picks a level by its number fails or gets another scale."
        for item in odd.tolist()
    }


def _odd_mpp(data: Evidence, items: Indices) -> dict[int, str]:
    mpp = data.facts.records["mpp"][items]
    usual = np.quantile(mpp, 0.5, method="lower")
    agree = (mpp >= usual / _SAME_MAGNIFICATION) & (mpp <= usual * _SAME_MAGNIFICATION)
    if data.settings.mpp or not usual or agree.mean() < AGREEMENT:
        return {}
    messages = {}
    for item, stated in zip(items[~agree].tolist(), mpp[~agree].tolist(), strict=True):
        harm = "its cells have another size" if stated else "reading openslide.mpp-x fails"
        usually = f"most slides have about {usual:.2g}"
        messages[item] = f"{_mpp_text(data, item)}, while {usually}, so {harm}."
    return messages


@rule(
    "odd-resolution",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="At least 90% of the slides agree on their levels, or within a quarter on their "
    "micrometres per pixel, and this one differs or states none.",
    why="Code that reads the usual level or openslide.mpp-x fails on it, or cuts tiles at another "
    "scale.",
    remedy=[
        "Choose each slide's level by its scale, or reject them with ",
        Option("min_levels"),
        " or ",
        Option("mpp"),
        ".",
    ],
)
def odd_resolution(data: Evidence) -> Iterator[Outcome]:
    for role in data.roles_of("image"):
        items = _slides(data, role)
        if not len(items):
            continue
        messages = _odd_levels(data, items)
        for item, text in _odd_mpp(data, items).items():
            messages[item] = f"{messages[item]} {text}" if item in messages else text
        yield data.hits_of(role, messages, "Export it again, or allow for it when you load.")


RULES = (wrong_resolution, odd_resolution)
