"""Rules about the classes."""

from collections.abc import Iterator

import numpy as np

from preflight.infer.columns import rows_of_split
from preflight.model.findings import Severity
from preflight.model.objects import NO_CLASS
from preflight.model.wording import counted, quoted
from preflight.rules.classes import unwanted_classes
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Outcome, Skipped
from preflight.rules.rule import Phase, rule

NO_SPLIT = "(no split)"


@rule(
    "missing-label",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="The label is blank. An error where the training split has no labels at all.",
    why="pandas reads it as NaN, which fails in the loss or becomes a class of its own.",
    remedy="Fill in the labels, or drop the rows with --error missing-label.",
)
def missing_label(data: Evidence) -> Iterator[Outcome]:
    if labels := data.samples.labels:
        blank = data.kept & (labels.codes < 0)
        if (objects := data.samples.objects) is not None:  # A background image needs no label.
            blank &= np.isin(np.arange(len(blank)), objects.rows[objects.classes == NO_CLASS])
        rows = np.flatnonzero(blank)
        rows = np.setdiff1d(rows, data.dataset.unlabelled_rows) if data.dataset else rows
        message = f"The column {quoted([labels.column])} is blank. Fill it in."
        in_test = np.isin(rows, rows_of_split(data.samples, "test"))
        yield Hits(rows[~in_test], message)
        yield Hits(rows[in_test], message, stops=False)
        training = rows_of_split(data.samples, "train")
        if objects is None and len(training) and (labels.codes[training] < 0).all():
            message = (
                "No row of the training split has a label, so there is nothing to learn. Add them."
            )
            yield DatasetHit(message, default=Severity.ERROR)
    else:
        yield Skipped("needs --label")


@rule(
    "class-lost",
    Severity.WARNING,
    Phase.DATASET,
    meaning="Cleaning removes every row of a class.",
    why="The model never learns it, and class numbers made from the cleaned manifest shift.",
    remedy="Repair that class's files, or train without it on purpose.",
)
def class_lost(data: Evidence) -> Iterator[Outcome]:
    classes = data.classes
    if not classes or data.sampled:
        yield Skipped("a sample does not hold every row of a class" if classes else "needs --label")
        return
    before = classes.counts(data.samples.checked[classes.rows])
    after = classes.counts(data.kept_occurrences(classes))
    unwanted = unwanted_classes(data)
    for code in np.flatnonzero((after == 0) & (before > 0)).tolist():
        if (name := classes.names[code]) not in unwanted:
            count = counted(int(before[code]), "row" if classes.objects is None else "object")
            yield DatasetHit(
                f"Cleaning removes the whole class {quoted([name])} ({count}). Repair its files."
            )


RULES = (missing_label, class_lost)
