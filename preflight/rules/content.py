"""Pictures that decode but teach nothing: blank, dark, bright, blurry or oddly shaped."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from preflight.duplicates.near_copies import is_blank
from preflight.duplicates.spectra import chunks
from preflight.message import FilePath, Message, Option
from preflight.model.findings import Severity
from preflight.model.job import MEASURE_SIDE
from preflight.model.majority import over_half
from preflight.model.measures import Measures
from preflight.model.samples import Flags, Indices, Role
from preflight.model.wording import shorten
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Note, Outcome
from preflight.rules.rule import Phase, rule

# In levels from 0 to 255.
_SHADING = 2
_DARK_HIGHLIGHT = 26
_DIM_MEAN = 26
_BRIGHT_DARKEST = 220
_PALE_DARKEST = 190
# In a set that is dark or pale by nature, a picture is flagged if it is this many times fainter.
_FAINTER = 10
# In any other set, so that the faint end of a dim set is not cut off at a fixed level.
_DARKER = 4
_LIT_EDGE = 64  # A step like this shows a subject, however small, such as a boat on dark water.

# Sharp photos have 7 or more times as much fine detail as edge, heavily blurred ones about 2.
_DETAIL_PER_EDGE = 4.5
_ROUNDING_DETAIL = 25
# In the picture's own pixels. A narrower edge is that of a small picture which is a little soft.
_BLURRED_EDGE = 7
# Heavy blur makes an edge about twice as wide as those of sharp photos.
_WIDER_EDGE = 1.5
_FEWEST_SMOOTH = 12
# Blur leaves only the grain of rounding, or more in a JPEG below this quality. Skin has more.
_MOST_GRAIN, _CLEAN_QUALITY = 19, 75
_UNKNOWN_GRAIN = 15  # For a JPEG that was decoded straight to the thumbnail's size.
# Of the product of detail and grain, each as a share of its limit. A smooth subject in focus comes
# close to both limits, and blur stays far below at least one.
_MOST_FOCUS = 0.6
_FEWEST_BLURRED = 12  # With so many clear cases in a set, those near the limits are blurred too.
_PLAIN_CONTRAST = 40  # With less, a picture is a plain ground, which looks the same in any focus.

_USUAL_BEND, _SHARPEST_BEND = 2, 50  # Of a gradient, in levels.

_ODD_ASPECT = 5  # Panoramas and the headers of web pages reach a little over 4 to 1.
_LINE_ASPECT = 4
_TIMES_LONGER = 3
_LONG_BY_NATURE = 2
_FEWEST_LINES, _LEAST_SHARE_OF_LINES = 12, 0.1  # Among crops of single words and signs.

_MOST = 0.6
_FEWEST_OF_A_KIND = 5

_CHECK_EXPOSURE = "Check its exposure and how it was exported."


def _pictures(data: Evidence) -> Iterator[tuple[Role, Indices]]:
    """Yield each image role with its files that are neither blank nor masks."""
    measures = data.facts.measures
    shows_something = measures["measured"] & ~_show_nothing(data) & ~measures["ids"]
    for role in data.roles_of("image"):
        items = data.whole_items(role)
        items = items[shows_something[items]]
        if len(items):
            yield role, items


def _show_nothing(data: Evidence) -> Flags:
    """In a set with objects, a pale ground is a surface with small faults, or a background."""
    measures = data.facts.measures
    return is_blank(measures) & ~(_is_shaded(measures) & bool(data.samples.objects))


def _is_shaded(measures: Measures) -> Flags:
    return (measures["contrast"] > _SHADING) & ~(measures["slide"] | measures["stretched"])


def _is_dark(measures: Measures) -> Flags:
    return (measures["highlight"] < _DARK_HIGHLIGHT) & ~measures["stretched"]


def _is_dim(measures: Measures) -> Flags:
    """Flag the pictures that are dark on the whole, though they may have bright spots."""
    return _is_dark(measures) | (measures["colour"].mean(axis=1, dtype=np.float32) < _DIM_MEAN)


def _is_bright(measures: Measures) -> Flags:
    return (measures["darkest"] >= _BRIGHT_DARKEST) & ~measures["slide"]


def _by_nature(flags: Flags) -> bool:
    """Whether so many pictures are flagged that this is how the set is meant to look."""
    return len(flags) >= _FEWEST_OF_A_KIND and bool(flags.mean() > _MOST)


def _nature_note(role: Role, flags: Flags, quality: str, examples: str) -> Note:
    return Note(
        f"{flags.sum():,} of {len(flags):,} {role.name} files are {quality}. That is taken to be "
        f"their nature, as in {examples}, so they are not flagged one by one."
    )


@rule(
    "blank",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="The picture is one flat colour, or the slide or tile is empty glass. In a set with "
    "objects, a pale ground passes.",
    why="It shows nothing of its label. Failed downloads, exports and scans often look like this.",
    remedy=["Replace the file, or reject these rows with ", Option("error", "blank"), "."],
)
def blank(data: Evidence) -> Iterator[Outcome]:
    measures = data.facts.measures
    flagged, shaded = _show_nothing(data), _is_shaded(measures)

    def message(item: int) -> str:
        if measures["slide"][item]:
            seen = "The slide shows no tissue"
        elif measures["stretched"][item]:
            seen = "Every pixel holds the same value, or no number"
        elif shaded[item]:
            seen = "The picture shows only a pale, shaded ground, such as empty glass"
        else:
            seen = f"The picture is one flat colour (#{measures['colour'][item].tobytes().hex()})"
        return f"{seen}."

    for role in data.roles_of("image"):
        items = data.whole_items(role)
        yield data.hits(role, items[flagged[items]], message, "Replace the file or drop the row.")


@rule(
    "dark",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="Even the light parts of an 8-bit picture are nearly black, and far darker than is "
    "usual in its set. A set in which most pictures are dark gets one note instead.",
    why="Little can be learned from it, and the cause is often a capped lens or values scaled "
    "wrongly on export.",
    remedy=[
        "Look at the picture. Export it again, or reject these rows with ",
        Option("error", "dark"),
        ".",
    ],
)
def dark(data: Evidence) -> Iterator[Outcome]:
    measures = data.facts.measures
    highlight = measures["highlight"]

    def message(item: int) -> str:
        return f"Nearly black: 99.5% of it is at level {highlight[item]} of 255 or below."

    for role in data.roles_of("image"):
        items = data.whole_items(role)
        masks = items[measures["ids"][items]]
        if len(masks):
            note = Message(
                f"{len(masks):,} of {len(items):,} {role.name} files, such as ",
                FilePath(shorten(data.paths[masks[0]])),
                ", look like masks of class ids, so their content is not judged.",
                remedy=["If they are masks, name them with ", Option("mask"), "."],
            )
            yield Note(note)
    for role, items in _pictures(data):
        flagged = _is_dark(measures)[items] & (measures["edges"][items] < _LIT_EDGE)
        dim = _is_dim(measures)[items]
        if _by_nature(dim):
            yield _nature_note(role, dim, "dark", "fluorescence or astronomy")
            span = measures["span"][items]
            flagged &= span < np.median(span) / _FAINTER
        elif len(items) >= _FEWEST_OF_A_KIND:
            flagged &= highlight[items] < np.quantile(highlight[items], _MOST) / _DARKER
        yield data.hits(role, items[flagged], message, _CHECK_EXPOSURE)


@rule(
    "bright",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="Even the darkest pixel of an 8-bit picture is nearly white. Slides are exempt, and a "
    "set in which most pictures are pale gets one note instead.",
    why="An overexposed or washed-out picture has lost most of its detail.",
    remedy=[
        "Look at the picture. Export it again, or reject these rows with ",
        Option("error", "bright"),
        ".",
    ],
)
def bright(data: Evidence) -> Iterator[Outcome]:
    measures = data.facts.measures
    darkest = measures["darkest"]

    def message(item: int) -> str:
        return f"Nearly white: nothing in it is darker than level {darkest[item]} of 255."

    for role, items in _pictures(data):
        flagged = _is_bright(measures)[items]
        pale = darkest[items] >= _PALE_DARKEST
        if flagged.any() and _by_nature(pale):
            yield _nature_note(role, pale, "pale", "faint drawings or unstained samples")
        else:
            yield data.hits(role, items[flagged], message, _CHECK_EXPOSURE)


@rule(
    "blurry",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="No part of the picture is sharp, even as a thumbnail 64 pixels wide. Slides, plain "
    "grounds and tiny pictures are exempt, and a set in which most pictures are soft gets one "
    "note instead.",
    why="A picture far out of focus, or enlarged from a tiny one, may not show its subject.",
    remedy=[
        "Look at the picture. Replace it, or reject these rows with ",
        Option("error", "blurry"),
        ".",
    ],
)
def blurry(data: Evidence) -> Iterator[Outcome]:
    measures = data.facts.measures
    edges = measures["edges"]
    detail = (measures["fine_detail"] - np.float32(_ROUNDING_DETAIL)) / np.maximum(edges, 1)
    detail /= _DETAIL_PER_EDGE
    # Faint pictures have too few levels to tell, and tiny ones, whose edges are 0, too few pixels.
    soft = (detail < 1) & (edges > 0)
    soft &= ~(_is_dark(measures) | _is_bright(measures) | measures["slide"])
    width, height = data.facts.records["width"], data.facts.records["height"]
    spread = measures["span"] / np.maximum(edges, 1)  # Of its strongest edge, in the thumbnail.
    edge_width = spread * np.maximum(width / MEASURE_SIDE, 1)
    lost = soft & (edge_width >= _BLURRED_EDGE) & (np.maximum(width, height) > MEASURE_SIDE)
    grain = _relative_grain(measures)
    lost &= grain <= 1
    shows_focus = detail * grain > _MOST_FOCUS
    is_plain = measures["contrast"] < _PLAIN_CONTRAST
    message = Message(
        "No part of it is sharp, even as a thumbnail.", remedy="Look for a sharper original."
    )
    for role, items in _pictures(data):
        flagged, dim = soft[items], _is_dim(measures)[items]
        if _by_nature(dim):  # Glowing spots have no edges to be sharp.
            flagged &= ~dim
        if not _by_nature(flagged):
            flagged &= lost[items]
            flagged &= ~_only_smooth(flagged, spread[items]) & ~is_plain[items]
            flagged[flagged] = ~_are_gradients(measures, items[flagged])
            clear_cases = flagged & ~shows_focus[items]
            if clear_cases.sum() < _FEWEST_BLURRED:
                flagged = clear_cases
            yield data.hits(role, items[flagged], lambda _: message)
        elif lost[items].any():
            yield _nature_note(role, flagged, "blurry", "enlarged pictures or smooth fields")


def _are_gradients(measures: Measures, items: Indices) -> Flags:
    """Which pictures hardly bend from cell to cell, as a clear sky does. Blur leaves the shapes."""
    are_gradients = np.zeros(len(items), bool)
    for part in chunks(len(items)):
        cells = measures["signature"][items[part]].astype(np.int16)
        down, across = (np.abs(np.diff(cells, 2, axis)) for axis in (1, 2))
        bends = np.maximum(down[:, :, 1:-1], across[:, 1:-1])
        levels = measures["contrast"][items[part]] / 255
        usual, sharpest = np.quantile(bends, [0.5, 1], axis=(1, 2)) * levels
        are_gradients[part] = (usual <= _USUAL_BEND) & (sharpest <= _SHARPEST_BEND)
    return are_gradients


def _relative_grain(measures: Measures) -> NDArray[np.floating]:
    """Each picture's grain, as a share of the most that rounding and compression explain."""
    quality = np.where(measures["quality"] > 0, measures["quality"], _CLEAN_QUALITY)
    grain = measures["grain"] * np.minimum(quality / _CLEAN_QUALITY, 1)
    return np.where(grain > 0, grain, _UNKNOWN_GRAIN) / _MOST_GRAIN


def _only_smooth(flagged: Flags, spread: NDArray[np.floating]) -> Flags:
    """Where many pictures lack detail, flag those whose edges are as sharp as the others'.

    They are in focus, and show something smooth, such as a solar cell without cracks.
    """
    if flagged.sum() < _FEWEST_SMOOTH or flagged.all():
        return np.zeros(len(flagged), bool)
    is_sharp = spread <= _WIDER_EDGE * np.median(spread[~flagged])
    return is_sharp & over_half(is_sharp[flagged].sum(), flagged.sum())


@rule(
    "odd-aspect",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="One side is over 5 times the other or, in a set of long pictures, the picture is over "
    "3 times as long in proportion as is usual there, and 9 times among lines of text. Slides are "
    "exempt.",
    why="Resizing distorts it and cropping loses most of it. Banners and failed crops look like "
    "this.",
    remedy=[
        "Crop or pad the picture, or reject these rows with ",
        Option("error", "odd-aspect"),
        ".",
    ],
)
def odd_aspect(data: Evidence) -> Iterator[Outcome]:
    width, height = data.facts.records["width"], data.facts.records["height"]
    aspect = np.maximum(width, height) / np.maximum(np.minimum(width, height), 1)

    def message(item: int) -> str:
        shape = "wide as it is tall" if width[item] > height[item] else "tall as it is wide"
        return f"At {width[item]}x{height[item]}, it is {aspect[item]:.1f} times as {shape}."

    for role, items in _pictures(data):
        usual = np.quantile(aspect[items], 1 - _MOST, method="lower")
        limit = _TIMES_LONGER * usual if usual > _LONG_BY_NATURE else _ODD_ASPECT
        if usual > _LINE_ASPECT or _have_every_length(aspect[items]):  # As lines of text do.
            limit *= _TIMES_LONGER
        flagged = (aspect[items] > limit) & ~data.facts.measures["slide"][items]
        yield data.hits(role, items[flagged], message, "Crop or pad it before resizing.")


def _have_every_length(aspects: NDArray[np.floating]) -> bool:
    """Whether many are long, and many more lie between. Failed crops leave a gap there."""
    is_long = aspects > _LINE_ASPECT
    is_between = (aspects > _LONG_BY_NATURE) & ~is_long
    fewest = min(is_long.sum(), is_between.sum())
    return bool(fewest >= _FEWEST_LINES and is_between.mean() >= _LEAST_SHARE_OF_LINES)


RULES = (blank, dark, bright, blurry, odd_aspect)
