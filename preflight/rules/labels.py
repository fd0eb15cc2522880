"""Rules about the classes."""

from collections.abc import Iterator

import numpy as np

from preflight.model.findings import Severity
from preflight.model.wording import counted, quoted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Outcome, Skipped
from preflight.rules.rule import Phase, rule

NO_SPLIT = "(no split)"


@rule(
    "missing-label",
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="The label is blank.",
    why="pandas reads it as NaN, which fails in the loss or becomes a class of its own.",
    remedy="Fill in the labels, or drop the rows with --error missing-label.",
)
def missing_label(data: Evidence) -> Iterator[Outcome]:
    if labels := data.samples.labels:
        rows = np.flatnonzero(data.kept & (labels.codes < 0))
        rows = np.setdiff1d(rows, data.dataset.unlabelled_rows) if data.dataset else rows
        yield Hits(rows, f"The column {quoted([labels.column])} is blank. Fill it in.")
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
    labels = data.samples.labels
    if not labels or data.sampled:
        yield Skipped("a sample does not hold every row of a class" if labels else "needs --label")
        return
    before, after = (
        np.bincount(labels.codes[rows] + 1, minlength=len(labels.names) + 1)[1:]
        for rows in (data.samples.checked, data.kept)
    )
    for code in np.flatnonzero(after == 0).tolist():
        name, rows = quoted([labels.names[code]]), counted(int(before[code]), "row")
        yield DatasetHit(f"Cleaning removes the whole class {name} ({rows}). Repair its files.")


RULES = (missing_label, class_lost)
