"""Rules about boxes, polygons and run-length masks, whatever format they came in."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from preflight.duplicates.clusters import first_equal
from preflight.message import FilePath, Message, Option
from preflight.model.findings import Severity
from preflight.model.objects import Objects
from preflight.model.samples import Flags, Indices
from preflight.model.splits import rows_of_split
from preflight.model.vocabulary.splits import split_in_path
from preflight.model.wording import counted, quoted, shorten
from preflight.rules import needs
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Note, Outcome, Skipped
from preflight.rules.placement import Placement
from preflight.rules.rule import ForPythonDataset, Phase, reader_rule, rule
from preflight.rules.usual_loaders import Misfits

_EDGES = ("left", "top", "right", "bottom")
_ALBUMENTATIONS_ALLOWS = np.array([1e-8, 1e-8, 1e-5, 1e-5])  # Shares of a side, at each edge.

_MOST_EMPTY_SHARE = 0.05  # Where a Python dataset has more empty boxes, they are padding.


def describe(data: Evidence, index: int) -> str:
    """Name an object, with its class and its numbers, as the subject of a sentence."""
    objects = data.placement.objects
    name, row = objects.class_name(index), int(objects.rows[index])
    details = [quoted([name])] if name else []
    if objects.has_box[index]:
        numbers = " ".join(f"{value:.7g}" for value in objects.boxes[index].tolist())
        details.append(f"{objects.conventions.box_format} {numbers}")
    subject = f"Object {shorten(objects.id_text(index), 40)}"
    if not objects.conventions.name:
        lines = data.table.lines
        if len(objects.of_row(row)) == 1:
            subject = "The object"
        subject += f" in row {row}" if lines is None else f" on line {lines[row]}"
    return f"{subject} ({', '.join(details)})" if details else subject


def object_hits(
    data: Evidence, chosen: Flags | Indices, fault: Callable[[int], str], doubt: str = ""
) -> Hits:
    """Report each of these objects in a kept row. A finding that rests on a doubt only warns."""
    objects = data.placement.objects
    indices = np.arange(len(objects))[chosen]
    indices = indices[np.append(data.kept, False)[objects.rows[indices]]]
    messages = [f"{describe(data, index)} {fault(index)}" for index in indices.tolist()]
    hits = Hits(objects.rows[indices], messages, data.roles[0], objects=indices)
    return unless_doubted(hits, objects) if doubt in objects.guesses.doubts else hits


def unless_doubted(hits: Hits, objects: Objects) -> Hits:
    """Lower the findings to warnings, except on objects that are faulty in every format."""
    sure = objects.guesses.surely_faulty
    if sure is None or hits.objects is None or not sure[hits.objects].any():
        return replace(hits, default=Severity.WARNING)
    return replace(hits, spared=~sure[hits.objects])


@rule(
    "bad-annotation",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="An annotation does not parse, has the wrong count of values, is not finite, "
    "or is a polygon of under three points.",
    why="The loader raises or leaves the image out, or the loss becomes NaN.",
    remedy="Correct the annotation, or export the labels again.",
    needs=[needs.ANNOTATIONS],
)
def bad_annotation(data: Evidence) -> Iterator[Outcome]:
    placement = data.placement
    flaws, has_box = placement.flaws, placement.objects.has_box
    indices = np.array(sorted(flaws), np.int64)
    yield object_hits(data, indices[has_box[indices]], lambda index: f"{flaws[index]}.", "box")
    yield object_hits(data, indices[~has_box[indices]], lambda index: f"{flaws[index]}.", "run")


def _empty_boxes(data: Evidence) -> Hits:
    placement = data.placement

    def fault(index: int) -> str:
        if not placement.measured[index]:
            return "has no area."
        left, top, right, bottom = placement.corners[index].tolist()
        return (
            f"is {right - left:.4g} pixels wide and {bottom - top:.4g} high, "
            f"in an image of {placement.size_text(index)}."
        )

    return object_hits(data, placement.empty, fault, "box")


def _empty_boxes_in_samples(data: Evidence) -> Iterator[Outcome]:
    """The format of a Python dataset's boxes is a guess, so this only warns."""
    objects = data.samples.objects
    if not objects or objects.conventions.box_format != "xyxy":
        yield Skipped("needs boxes as two corners in pixels")
    elif data.placement.empty.mean() > _MOST_EMPTY_SHARE:
        yield Skipped("takes so many empty boxes for padding")
    else:
        # The boxes shown come from a second load, in which they may be numbered otherwise.
        yield replace(_empty_boxes(data), default=Severity.WARNING, objects=None)


@rule(
    "empty-box",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="A box's width or height is zero or less.",
    why='torchvision stops with "All bounding boxes should have positive height and width".',
    remedy=["Correct the box, or remove it alone with ", Option("drop", "object"), "."],
    needs=[needs.ANNOTATIONS],
    python_dataset=ForPythonDataset(
        remedy="Leave out such boxes after your transforms. torchvision's detectors stop on one.",
        judge=_empty_boxes_in_samples,
        needs=[],
    ),
)
def empty_box(data: Evidence) -> Iterator[Outcome]:
    yield _empty_boxes(data)


@rule(
    "outside-image",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="A whole box or a point lies outside its image, a YOLO value passes what Ultralytics "
    "accepts, or a run passes the last pixel. A point only warns.",
    why="Augmentations raise, Ultralytics leaves the image out, and other loaders train on a "
    "label that marks nothing.",
    remedy="Check that the labels were made for these images, at this size.",
    needs=[needs.ANNOTATIONS],
)
def outside_image(data: Evidence) -> Iterator[Outcome]:
    placement = data.placement

    def image(index: int) -> str:
        if placement.pixels[index] > 0:
            return f"the {placement.size_text(index)} image"
        return "its image"

    def past_limits(index: int) -> str:
        fault = (
            f"is not in fractions of {image(index)} from 0 to 1, "
            "so Ultralytics leaves the image out."
        )
        if placement.objects.boxes[index].max() > 2 or placement.hulls[index].max() > 2:
            fault += " The values look like pixels."
        return fault

    def past_last_pixel(index: int) -> str:
        return (
            f"has runs up to pixel {placement.last_pixel[index]:,.0f}, "
            f"but {image(index)} has {placement.pixels[index]:,.0f}."
        )

    yield object_hits(data, placement.past_limits, past_limits)
    yield object_hits(data, placement.off_image, lambda i: f"lies outside {image(i)}.", "box")
    yield object_hits(data, placement.past_last_pixel, past_last_pixel, "run")
    if len(placement.objects.points.owners):
        outside = placement.has_point_outside
        hits = object_hits(data, outside, lambda i: f"has a point outside {image(i)}.")
        yield replace(hits, default=Severity.WARNING)  # Many sets keep those that are cut off.


repeated_id = reader_rule(
    "repeated-id",
    Severity.ERROR,
    meaning="A COCO image or annotation id occurs twice.",
    why="pycocotools gives one image the other's objects; mmdetection and detectron2 stop.",
    remedy="Renumber the images and annotations. Exports that were joined often need that.",
)


@rule(
    "overhang",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="A box or polygon reaches past an edge of its image by a pixel or more.",
    why='albumentations stops with "to be in the range [0.0, 1.0]" unless it clips.',
    remedy="Clip the boxes when you load, as BboxParams(clip=True) does.",
    needs=[needs.ANNOTATIONS],
    workaround="Clip the boxes when you load.",
    repair="Clipped, also where it passes by less than a pixel.",
)
def overhang(data: Evidence) -> Iterator[Outcome]:
    placement = data.placement
    reach = placement.reach

    def fault(index: int) -> str:
        edge = int(reach[index].argmax())
        return (
            f"passes the {_EDGES[edge]} edge of the {placement.size_text(index)} image "
            f"by {reach[index, edge]:.4g} px."
        )

    # Roboflow adds 1 to both corners for VOC, so a box that touches an edge seems to pass it.
    past = reach[placement.overhanging]
    is_shifted = (past[:, :2] <= 0).all() and (past[:, 2:] <= 1).all()
    if placement.conventions.name == "VOC" and len(past) > 1 and is_shifted:
        yield Note(
            f"{len(past):,} objects end one pixel past the right or bottom edge, as where both "
            "corners count from 1. albumentations stops on that unless it clips or you subtract 1."
        )
    else:
        yield object_hits(data, placement.overhanging, fault)
    count = int((passes_an_edge(placement) & ~placement.overhanging).sum())
    if count:
        yield Note(
            f"{counted(count, 'object passes', 'objects pass')} an edge by less than a pixel. "
            "albumentations stops on that unless it clips."
        )


def passes_an_edge(placement: Placement) -> Flags:
    allowed = np.tile(placement.sizes, 2) * _ALBUMENTATIONS_ALLOWS
    return np.asarray((placement.reach > allowed).any(axis=1))


@rule(
    "repeated-object",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="The same class and box stand twice in one image.",
    why="The model is taught to find one object twice, and one of the two scores as missed.",
    remedy=[
        Option("error", "repeated-object"),
        Option("drop", "object"),
        " keeps the first of each.",
    ],
    needs=[needs.ANNOTATIONS],
    repair="Only the first stays.",
)
def repeated_object(data: Evidence) -> Iterator[Outcome]:
    originals = repeated_objects(data)

    def fault(index: int) -> str:
        original = describe(data, originals[index]).partition(" (")[0]
        return f"repeats {original[0].lower()}{original[1:]}."

    yield object_hits(data, np.array(list(originals), np.int64), fault)


def repeated_objects(data: Evidence) -> dict[int, int]:
    """For each object that repeats an earlier one, that one."""
    placement = data.placement
    objects = placement.objects
    indices = np.flatnonzero(placement.measured & ~placement.empty & ~objects.crowd)
    # Rows of a table that name one image in two splits or folds each need their own boxes.
    rows = objects.rows[indices]
    owners = (data.roles[0].items[rows], data.split_codes().codes[rows], objects.classes[indices])
    keys = np.column_stack([*owners, placement.corners[indices] + 0.0])  # Makes -0.0 equal 0.0.
    keys_as_bytes = np.ascontiguousarray(keys).view(f"V{8 * keys.shape[1]}")[:, 0]
    firsts = indices[first_equal(keys_as_bytes)]
    pairs = np.column_stack([indices, firsts])[indices != firsts].tolist()
    return {index: first for index, first in pairs if _same_outline(objects, index, first)}


def _same_outline(objects: Objects, one: int, other: int) -> bool:
    """Compare polygons and runs too, since two things that cross may fill the same box."""
    kinds = objects.polygons, objects.runs, objects.packed
    ones = [values for kind in kinds for values in kind.of(one)]
    others = [values for kind in kinds for values in kind.of(other)]
    return len(ones) == len(others) and all(map(np.array_equal, ones, others))


orphan_annotation = reader_rule(
    "orphan-annotation",
    Severity.WARNING,
    meaning="An annotation or a label file has no image. The cleaned set leaves it out.",
    why="Its image was lost or renamed, so those labels are never trained on.",
    remedy="Restore the images, or correct their names.",
)


@rule(
    "missing-annotation",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="An image has no label file. An empty file is a background image, and no finding. "
    "An error where the training split has no object at all.",
    why="Ultralytics trains on it as background, whatever it shows; VOC loaders raise.",
    remedy=["Label the images, or drop them with ", Option("error", "missing-annotation"), "."],
    needs=[needs.ANNOTATIONS],
)
def missing_annotation(data: Evidence) -> Iterator[Outcome]:
    objects = data.placement.objects
    if not data.samples.needs_objects or data.sampled:
        return
    if data.samples.splits:
        training = rows_of_split(data.samples, "train")
    elif split_in_path(data.table.name) == "test":
        return
    else:
        training = np.arange(len(data.kept))
    if len(training) and not np.isin(objects.rows, training).any():
        message = Message(
            f"None of the {counted(len(training), 'training image')} has an object, so a loader "
            "stops or learns only background.",
            remedy="Restore the labels, or correct their folder's name.",
        )
        yield DatasetHit(message, default=Severity.ERROR)


@rule(
    "annotation-risk",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="One usual loader fails on an annotation or its image, leaves it out, or reads it "
    "otherwise.",
    why="Training or evaluation may stop or go wrong, depending on the framework.",
    remedy="If you use the loader that the message names, correct the annotations.",
    needs=[needs.ANNOTATIONS],
    workaround="Each message names the loader.",
    repair="An image that Ultralytics would leave out for its name or format is saved again.",
)
def annotation_risk(data: Evidence) -> Iterator[Outcome]:
    placement = data.placement
    misfits = Misfits(data)
    yield data.hits_of(data.roles[0], misfits.risks)
    yield from misfits.notes
    yield from map(Note, placement.objects.notes)
    if placement.conventions.run_format == "pairs":
        runs = placement.objects.runs
        filled = np.diff(runs.offsets) > 0
        from_zero = runs.owners[filled][runs.values[runs.offsets[:-1][filled]] == 0]
        lost = "has a run that starts at 0. Kaggle's usual decoder counts from 1, and loses it."
        yield object_hits(data, from_zero, lambda _: lost)
    if placement.conventions.name == "VOC":
        yield from _corners_at_zero(data)


def _corners_at_zero(data: Evidence) -> Iterator[Note]:
    """Many tools count from 0, and most loaders cope, so this is no finding."""
    objects = data.placement.objects
    rows = objects.rows[(objects.boxes[:, :2] == 0).any(axis=1)]
    rows = rows[data.kept[rows]]
    if len(rows):
        example = FilePath(shorten(data.paths[data.roles[0].items[rows[0]]]))
        count = counted(len(rows), "box starts", "boxes start")
        harm = ". VOC counts from 1, and py-faster-rcnn's loader turns 0 into 65535."
        yield Note(Message(f"{count} at 0, as in ", example, harm))


RULES = (
    bad_annotation,
    empty_box,
    outside_image,
    repeated_id,
    overhang,
    repeated_object,
    orphan_annotation,
    missing_annotation,
    annotation_risk,
)
