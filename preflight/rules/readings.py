"""Find the format in which boxes and runs fit their images, or the reason why none does."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from preflight.message import Message, Option, Text
from preflight.model.majority import over_half, under_half
from preflight.model.objects import Guesses, Objects
from preflight.model.samples import Flags
from preflight.model.settings import BOX_FORMATS, RUN_FORMATS
from preflight.rules.evidence import Evidence
from preflight.rules.placement import Placement

_MOST = 0.5
_MANY = 1 / 3
_RIVAL_MARGIN = 0.2  # A reading with no greater share of further misfits may be the true one.
_FITS = 0.1
_SEVERAL = 3
_USE_ORIGINALS = Message(
    "If the images were resized after labelling, point ", Option("root"), " at the originals"
)
_MEANINGS = {
    "xyxy": "two corners",
    "xywh": "a corner, a width and a height",
    "cxcywh": "a centre, a width and a height",
}


def settled_objects(data: Evidence) -> Objects | None:
    """Decide what a table's column names left open, now that the images' sizes are known."""
    objects = data.samples.objects
    if objects is None or objects.conventions.name:
        return objects
    guesses = objects.guesses
    placement = data.place(_turned_to_fit(data, objects))
    if any(option.name == "boxes" for option in guesses.inferred) and _are_tiles(placement):
        return None
    doubts: dict[str, Text] = {}
    inferred = list(guesses.inferred)
    surely_faulty = None
    if objects.has_box.any():
        placement, doubt = _settle_boxes(placement, guesses)
        if doubt and not guesses.maybe_no_boxes:
            surely_faulty = _faulty_in_every_format(placement, guesses)
        if doubt:
            doubts["box"] = doubt
        elif guesses.box_formats:
            inferred.append(Option("box_format", placement.conventions.box_format))
    if guesses.run_formats:
        readings = [placement.read_as(run_format=each) for each in guesses.run_formats]
        placement = min(readings, key=lambda reading: reading.run_misfit_share)
        run_format = placement.conventions.run_format
        if len(readings) > 1 and placement.run_misfit_share > _MOST:
            doubts["run"] = Message(
                "The runs fit their images in no format, so findings on them only warn. ",
                "They were read as ",
                Option("rle_format", run_format),
                ".",
                remedy="State the right format.",
            )
        else:
            inferred.append(Option("rle_format", run_format))
    if "box" in doubts and guesses.maybe_no_boxes:  # Once typed, it would be no guess.
        inferred = [option for option in inferred if option.name != "boxes"]
    settled = Guesses(inferred=inferred, doubts=doubts, surely_faulty=surely_faulty)
    return replace(placement.objects, guesses=settled)


def _faulty_in_every_format(placement: Placement, guesses: Guesses) -> Flags:
    readings = [placement.read_as(box_format=each) for each in guesses.box_formats]
    share = placement.misfit_share
    if share > _MOST:  # The images may have been resized, so only the box itself tells.
        return np.all([each.empty | ~each.well_formed for each in readings], axis=0)
    fitting = [each for each in readings if each.misfit_share <= share + _RIVAL_MARGIN]
    return np.all([each.empty | each.off_image | ~each.well_formed for each in fitting], axis=0)


def _turned_to_fit(data: Evidence, objects: Objects) -> Objects:
    """Turn each photo with an EXIF tag if its boxes then fit, since a table names no loader."""
    items = data.roles[0].items
    if not data.facts.records["orientation"].any():
        return objects
    stored = data.place(objects)
    misfits = stored.misfits.astype(int) - stored.read_as(applies_exif=True).misfits
    gain = np.bincount(items[objects.rows] + 1, misfits, len(data.paths) + 1)
    return replace(objects, turned_rows=gain[items + 1] > 0)


def _are_tiles(placement: Placement) -> bool:
    """Whether most "boxes" are as large as their image, and so say where it was cut from."""
    whole = np.abs(placement.corners[:, 2:] - placement.corners[:, :2] - placement.sizes) <= 1
    tiles = whole.all(axis=1) & placement.misfits
    return over_half(tiles.sum(), placement.measured.sum())


def _settle_boxes(placement: Placement, guesses: Guesses) -> tuple[Placement, Text]:
    """Return the reading of the boxes that fits best, and why it is in doubt, if it is."""
    readings = [placement.read_as(box_format=each) for each in guesses.box_formats] or [placement]
    # From a corner or from the centre, the same boxes are empty, so that choice is no risk.
    sized = [each for each in readings if "wh" in each.conventions.box_format]
    if len(sized) > 1:
        usual, other = sized
        is_other_far_better = usual.misfits.sum() >= 4 * other.misfits.sum() + _SEVERAL
        readings.remove(usual if is_other_far_better else other)
    best, *rivals = sorted(readings, key=lambda reading: reading.misfit_share)
    only_warn = "so findings on boxes only warn."
    read_as = Message(" They were read as ", Option("box_format", best.conventions.box_format), ".")
    allowed_share = _MANY if best.misfits.sum() >= _SEVERAL else _MOST
    if guesses.maybe_no_boxes and best.misfit_share > allowed_share:
        return best, Message(
            f"Many values of {guesses.maybe_no_boxes} do not fit the images and may not be boxes, ",
            only_warn,
            remedy=["If they are boxes, name them with ", Option("boxes"), "."],
        )
    if rivals and best.misfit_share > _MOST:
        seen = f"The boxes fit their images in no format, {only_warn}"
        return best, Message(seen, read_as, remedy="State the right format.")
    if rivals and rivals[0].misfit_share <= best.misfit_share + _RIVAL_MARGIN:
        seen = f"The boxes fit two formats, {only_warn}"
        rival = Option("box_format", rivals[0].conventions.box_format)
        return best, Message(seen, read_as, remedy=["State that, or ", rival, "."])
    return best, ""


def likely_causes(data: Evidence) -> Iterator[Text]:
    """Name the one cause of what would otherwise read as a fault in each of many objects."""
    placement = data.placement
    doubts = placement.objects.guesses.doubts
    yield from doubts.values()
    if "box" not in doubts and placement.misfits.sum() >= _SEVERAL:
        yield from _cause_for_boxes(placement)
    if "run" not in doubts and placement.run_misfit_share > _MOST:
        yield from _cause_for_runs(placement)


def _meaning(box_format: str) -> str:
    unit = "fractions of the image" if box_format.endswith("n") else "pixels"
    return f"{_MEANINGS[box_format.removesuffix('n')]} in {unit}"


def _cause_for_boxes(placement: Placement) -> Iterator[Text]:
    share, given = placement.misfit_share, placement.conventions.box_format
    if share < _MANY:
        return
    lead = f"{share:.0%} of the boxes do not fit their images"
    boxes = placement.objects.boxes[placement.misfits & placement.objects.has_box]
    look_like_fractions = len(boxes) and np.median(np.abs(boxes).max(axis=1)) <= 2
    unit = "n" if look_like_fractions else ""
    # The same order in the other unit is the likeliest slip, so it wins a tie.
    others = dict.fromkeys(each.removesuffix("n") + unit for each in (given, *BOX_FORMATS))
    shares = {each: placement.read_as(box_format=each, limits=None).misfit_share for each in others}
    shares.pop(given, None)
    best = min(shares, key=shares.__getitem__)
    if shares[best] <= _FITS * share:
        name = placement.conventions.name
        if name:
            remedy = Message(f"Convert them: {name} takes {_meaning(given)}.")
        else:
            remedy = Message("Try ", Option("box_format", best))
        yield Message(f"{lead}, but they do as {_meaning(best)}.", remedy=remedy)
    elif share > _MOST and under_half(placement.empty.sum(), placement.misfits.sum()):
        far_corners = placement.corners[placement.measured, 2:]
        sizes = placement.sizes[placement.measured]
        misfits_once_swapped = (far_corners[:, ::-1] > sizes + 1).any(axis=1)
        if misfits_once_swapped.mean() <= _FITS * share:
            yield f"{lead}, but they do with x and y swapped."
        else:
            times = np.quantile((far_corners / sizes).max(axis=1), 0.99, method="higher")
            yield Message(
                f"{lead}, and reach up to {times:.1f} times their size.",
                remedy=[_USE_ORIGINALS, ", or scale the boxes too."],
            )


def _cause_for_runs(placement: Placement) -> Iterator[Text]:
    if np.isfinite(placement.last_pixel).sum() < _SEVERAL or placement.conventions.name:
        return
    lead = f"{placement.run_misfit_share:.0%} of the run-length masks do not fit their images"
    # Any runs fit as pairs, whose starts are not added up, so there the starts must rise too.
    formats = () if len(placement.objects.packed.owners) else RUN_FORMATS
    for each in formats:
        plausible = each != "pairs" or placement.objects.runs.look_like_pairs()
        if plausible and placement.read_as(run_format=each).run_misfit_share <= _MANY:
            remedy = Message("Try ", Option("rle_format", each))
            yield Message(f"{lead}, but they do in another format.", remedy=remedy)
            return
    yield Message(f"{lead}.", remedy=[_USE_ORIGINALS, "."])
