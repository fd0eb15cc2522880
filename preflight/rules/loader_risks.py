"""Whole files that a usual loader fails on, or reads with other values."""

from collections.abc import Iterator, Mapping

from preflight.message import Message, Option, Text
from preflight.model.findings import Severity
from preflight.model.majority import over_half
from preflight.model.observations import Observation
from preflight.model.samples import Indices, Role
from preflight.rules.evidence import Evidence
from preflight.rules.messages import combined
from preflight.rules.outcomes import Note, Outcome
from preflight.rules.rule import Phase, rule
from preflight.rules.usual_loaders import Misfits
from preflight.rules.volumes import simpleitk_risks

_NOTICEABLE_SHARE = 0.02


def _negatives(data: Evidence, items: Indices) -> dict[int, Message]:
    """Describe the gray DICOM files of whichever of the two kinds is rarer."""
    records = data.facts.records
    items = items[(records["format"][items] == b"DICOM") & (records["channels"][items] == 1)]
    items = items[records["mode"][items] != b"P"]
    inverted = data.facts.measures["inverted"][items]
    if over_half(inverted.sum(), len(items)):
        rare, kinds = items[~inverted], "MONOCHROME2 among MONOCHROME1"
    else:
        rare, kinds = items[inverted], "MONOCHROME1 among MONOCHROME2"
    message = Message(
        f"It is {kinds} files, so pydicom's pixel_array gives it as their negative.",
        remedy="Invert the MONOCHROME1 files when you load.",
    )
    return dict.fromkeys(rare.tolist(), message)


def hidden_colours(data: Evidence, items: Indices) -> dict[int, Message]:
    hidden = data.facts.measures["hidden"]
    return {
        item: Message(
            f"{hidden[item]:.0%} of it holds colour under transparent pixels, which "
            "convert('RGB') and cv2.imread show.",
            remedy="Lay it on a background with Image.alpha_composite.",
        )
        for item in items[hidden[items] >= _NOTICEABLE_SHARE].tolist()
    }


_PALETTE_HABIT = (
    "The masks have a palette, whose ids OpenCV and TensorFlow turn into colours. Load them with "
    "np.array(Image.open(path)), without convert()."
)


@rule(
    "loader-risk",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="A usual loader fails on this whole file or changes its values: OpenCV returns None, "
    "Pillow clips 16 bits to white, a palette mask loses its ids, a DICOM file comes as a "
    "negative, colour under transparent pixels shows, SimpleITK refuses or misplaces a volume. "
    "Not raised for a target's depth.",
    why="Whether training stops, or silently learns from wrong pixels, depends on your loader.",
    remedy=[
        "Load them as the message says and name your loader with ",
        Option("loader"),
        ", or convert them.",
    ],
    workaround=["Load them as their findings say, and prove it with ", Option("loader"), "."],
    repair="Given the set's depth, painted white under transparent pixels, or renamed or saved "
    "again for the layout's loaders.",
)
def loader_risk(data: Evidence) -> Iterator[Outcome]:
    for role in data.roles:
        risks: list[Mapping[int, Text]] = [data.facts.observed.get(Observation.LOADER_RISK, {})]
        if role.kind != "target":
            risks.append(data.facts.observed.get(Observation.DEPTH_RISK, {}))
        # The user's own function is trusted to see to these, while no built-in loader does.
        if role.kind == "image" and not data.has_user_loader(role):
            items = data.whole_items(role)
            risks += [_negatives(data, items), hidden_colours(data, items)]
        # With objects, these belong to annotation-risk.
        if role is data.roles[0] and data.samples.objects is None:
            misfits = Misfits(data)
            risks.append(misfits.risks)
            yield from misfits.notes
        if _palettes_are_a_risk(data, role):
            risks.append(data.facts.observed.get(Observation.PALETTE_RISK, {}))
        elif _has_palettes_by_habit(data, role) and not data.settings.loader:
            yield Note(_PALETTE_HABIT)
        messages: dict[int, Text] = {}
        for risk in risks:
            for item, text in risk.items():
                messages[item] = combined([messages[item], text]) if item in messages else text
        yield data.hits_of(role, messages)
        yield from simpleitk_risks(data, role)


def _palettes_are_a_risk(data: Evidence, role: Role) -> bool:
    """Whether a named loader loses their ids, or they are a few among masks of another kind."""
    named = data.loaders_of(role)
    if named:
        return "opencv" in named or "tensorflow" in named
    return not _has_palettes_by_habit(data, role)


def _has_palettes_by_habit(data: Evidence, role: Role) -> bool:
    with_palette = data.facts.observed.get(Observation.PALETTE_RISK, {})
    items = data.whole_items(role).tolist() if with_palette else []
    return over_half(sum(item in with_palette for item in items), len(items))


RULES = (loader_risk,)
