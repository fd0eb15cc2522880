"""What --reviewed adds to the rules."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.findings import Findings, Severity
from preflight.model.review import GARBLED, KEEP, Decision, Review
from preflight.model.wording import counted, quoted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Outcome
from preflight.rules.rule import Phase, rule


@rule(
    "dropped-by-review",
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="The file of --reviewed says to drop this file.",
    why="Someone looked at it, and decided against training on it.",
    remedy="Train on the cleaned manifest, or take the decisions out of the reviewed file.",
)
def dropped_by_review(data: Evidence) -> Iterator[Outcome]:
    items = np.fromiter(data.review.dropped, np.int64)
    for role in data.roles:
        yield data.hits(role, items, lambda _: "It was dropped in review.")


def without_accepted(review: Review, name: str, found: NDArray[Any]) -> NDArray[Any]:
    if not review.kept:
        return found
    subjects = zip(found["item"].tolist(), found["severity"].tolist(), strict=True)
    return found[[not review.accepts(item, name, severity) for item, severity in subjects]]


def review_notes(data: Evidence, findings: Findings) -> Iterator[str]:
    """The decisions that had no effect, and why."""
    review = data.review
    if review.lapsed:
        yield _about(review.lapsed, "lapsed, because the file has changed") + " Review again."
    if review.unmatched and not data.sampled:
        yield (
            _about(review.unmatched, "named no listed file") + " Spell each path as files.csv does."
        )
    names = {each.name for each in findings.rules} | {""}
    keeps = [each for each in review.standing if each.decision == KEEP]
    if unknown := [each.rule for each in keeps if each.rule not in names]:
        yield f"Ignored 'keep' for {quoted(list(dict.fromkeys(unknown)))}: no rule has that name."
    if refused := _refused(data, findings):
        yield (
            f"Ignored 'keep' for {quoted(refused)}: only warnings and {GARBLED} can be kept, "
            "so the error stands."
        )


def _about(decisions: Sequence[Decision], fate: str) -> str:
    paths = list(dict.fromkeys(each.path for each in decisions))
    return f"{counted(len(decisions), 'decision')} {fate}: {quoted(paths)}."


def _refused(data: Evidence, findings: Findings) -> list[str]:
    kept, table = data.review.kept, findings.table
    items = [subject for subject in kept if isinstance(subject, int)]
    errors = table[(table["severity"] > Severity.WARNING) & np.isin(table["item"], items)]
    refused = [
        data.paths[item]
        for item, index in zip(errors["item"].tolist(), errors["rule"].tolist(), strict=True)
        if kept[item] & {findings.rules[index].name, ""}
    ]
    return list(dict.fromkeys(refused))


RULES = (dropped_by_review,)
