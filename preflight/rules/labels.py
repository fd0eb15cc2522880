"""Rules about labels that are missing, or that cleaning removes."""

from collections.abc import Iterator

import numpy as np

from preflight.message import Message, Option
from preflight.model.findings import Severity
from preflight.model.issues import BAD_CAPTION
from preflight.model.objects import NO_CLASS
from preflight.model.splits import rows_of_split
from preflight.model.vocabulary.splits import split_of
from preflight.model.wording import counted, quoted
from preflight.rules import needs
from preflight.rules.classes import unwanted_classes
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Outcome, Skipped
from preflight.rules.rule import Phase, reader_rule, rule
from preflight.rules.unlabelled import rows_said_once, unlabelled_splits

NO_SPLIT = "(no split)"
_NOTHING_TO_LEARN = "No row of the training split has a label, so there is nothing to learn."


def _whole_splits(data: Evidence, has_error_for_training: bool) -> Iterator[DatasetHit]:
    splits = data.split_codes()
    bare = unlabelled_splits(data)
    training = splits.codes[rows_of_split(data.samples, "train")]
    has_nothing_to_learn = np.isin(training, list(bare)).all()
    labels = data.samples.labels
    remedy = "Add them, or check that their names match the images'."
    if labels and labels.are_folders:
        remedy = "Move each of its images into its class's folder."
    for code, kinds in bare.items():
        name = splits.names[code]
        is_training = split_of(name) == "train"
        if is_training and has_nothing_to_learn and has_error_for_training:
            continue
        size = counted(int((splits.codes == code).sum()), "row")
        harm = "nothing is learned from it" if is_training else "its score means nothing"
        seen = (
            f"The split {quoted([name])} ({size}) has no {kinds}, although another has. "
            f"A loader stops on it, or {harm}."
        )
        yield DatasetHit(Message(seen, remedy=remedy))


@rule(
    "missing-label",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="The label is blank. Raised once for a validation split with no classes, masks, "
    "targets, objects or captions beside a split that has them. An error where the training split "
    "has no labels at all.",
    why="pandas reads it as NaN, which fails in the loss or becomes a class of its own.",
    remedy=["Fill in the labels, or drop the rows with ", Option("error", "missing-label"), "."],
    stops_training=True,
)
def missing_label(data: Evidence) -> Iterator[Outcome]:
    training = rows_of_split(data.samples, "train")
    masks = [role for role in data.roles if role.is_only_label]
    if masks and len(training) and not data.sampled and (masks[0].items[training] < 0).all():
        yield DatasetHit(_NOTHING_TO_LEARN, default=Severity.ERROR)
    labels, objects = data.samples.labels, data.samples.objects
    has_error_for_training = bool(masks or data.samples.needs_objects or (labels and not objects))
    whole_splits = list(_whole_splits(data, has_error_for_training))
    yield from whole_splits
    if not labels:
        if not whole_splits:
            yield Skipped(Message("needs ", Option("label")))
        return
    blank = data.kept & (labels.codes < 0) & ~rows_said_once(data, "missing-label")
    if objects is not None:  # A background image needs no label.
        blank &= np.isin(np.arange(len(blank)), objects.rows[objects.classes == NO_CLASS])
    rows = np.setdiff1d(np.flatnonzero(blank), data.samples.unlabelled_rows)
    message = Message(f"The column {quoted([labels.column])} is blank.", remedy="Fill it in.")
    role = None
    if labels.are_folders:  # The user has no row to look up, so the finding names the image.
        message = Message("It lies in no class folder.", remedy="Move it into its class's folder.")
        role = data.roles[0]
    elif labels.are_file_names:
        message, role = (
            Message("Its name has no class.", remedy="Rename it."),
            data.roles[0],
        )
    in_test = np.isin(rows, rows_of_split(data.samples, "test"))
    yield Hits(rows[~in_test], message, role)
    yield Hits(rows[in_test], message, role, is_harmless=True)
    if objects is None and len(training) and (labels.codes[training] < 0).all():
        yield DatasetHit(_NOTHING_TO_LEARN, default=Severity.ERROR)


@rule(
    "class-lost",
    Severity.WARNING,
    Phase.DATASET,
    meaning="Cleaning removes every row of a class.",
    why="The model never learns it, and class numbers made from the cleaned manifest shift.",
    remedy="Repair that class's files, or train without it on purpose.",
    needs=[needs.CLASSES, needs.every_row("a sample does not hold every row of a class")],
)
def class_lost(data: Evidence) -> Iterator[Outcome]:
    classes = data.classes
    assert classes
    before = classes.counts(data.samples.checked[classes.rows])
    after = classes.counts(data.kept_occurrences(classes))
    unwanted = unwanted_classes(data)
    for code in np.flatnonzero((after == 0) & (before > 0)).tolist():
        name = classes.names[code]
        if name not in unwanted:
            count = counted(int(before[code]), "row" if classes.objects is None else "object")
            seen = f"Cleaning removes the whole class {quoted([name])} ({count})."
            yield DatasetHit(Message(seen, remedy="Repair its files."))


bad_caption = reader_rule(
    BAD_CAPTION,
    Severity.WARNING,
    meaning="A caption is absent among captioned images, blank, not UTF-8, or only its "
    "file's name.",
    why="A trainer stops on a caption that it cannot read, and learns nothing from an empty one.",
    remedy="Write the captions, and save them as UTF-8.",
    workaround="Give your loader a caption to fall back on.",
)

RULES = (missing_label, bad_caption, class_lost)
