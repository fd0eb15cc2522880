"""A rule, with all that is declared about it: its texts, its needs and its harm."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from preflight.message import Message, Piece, Text
from preflight.model.findings import RuleText, Severity
from preflight.model.splits import are_folds
from preflight.rules.evidence import Evidence
from preflight.rules.needs import FILES, Need
from preflight.rules.outcomes import Outcome, Skipped


class Phase(IntEnum):
    """Each phase sees the rows that the earlier ones kept.

    Otherwise two rules that each spare one copy could drop both.
    """

    EXPECTATION = 0  # Rules about one file or one row.
    REVIEW = 1  # After EXPECTATION, so that the one row it keeps of a file is a sound one.
    GROUP_LEAK = 2  # Before SPLIT_LEAK, whose spared copy it could otherwise drop.
    SPLIT_LEAK = 3
    CONFLICT = 4
    REPEAT = 5
    DUPLICATE = 6
    NEAR_DUPLICATE = 7
    LIKENESS = 8  # Rules that compare embeddings.
    DATASET = 9


Judge = Callable[[Evidence], Iterable[Outcome]]
Words = str | Sequence[Piece]  # A plain text, or the parts of one that names options.


class ForPythonDataset(NamedTuple):
    """Declares that a rule also judges a Python dataset, and what is different there."""

    remedy: Words = ""
    judge: Judge | None = None
    needs: Sequence[Need] | None = None


@dataclass(frozen=True)
class Rule:
    text: RuleText
    phase: Phase
    judge: Judge
    needs: Sequence[Need]
    python_dataset: ForPythonDataset | None
    stops_training: bool
    replaces: Sequence[str]
    remedy_for_folds: Text = ""

    def adapted_to(self, data: Evidence) -> "Rule":
        """Return the rule as it applies to this kind of dataset."""
        if FILES.is_met(data):
            splits = data.samples.splits
            if self.remedy_for_folds and splits and are_folds(splits):
                return replace(self, text=replace(self.text, remedy=self.remedy_for_folds))
            return self
        changes = self.python_dataset
        if changes is None:
            return replace(self, needs=[FILES])
        return replace(
            self,
            text=replace(self.text, remedy=_text(changes.remedy) or self.text.remedy),
            judge=changes.judge or self.judge,
            needs=self.needs if changes.needs is None else changes.needs,
        )

    def outcomes(self, data: Evidence) -> Iterable[Outcome]:
        """Judge the evidence, or else name the first need that it does not meet."""
        for need in self.needs:
            if not need.is_met(data):
                return [Skipped(need.why_skipped)]
        return self.judge(data)


def rule(
    name: str,
    severity: Severity,
    phase: Phase,
    *,
    meaning: Words,
    why: str,
    remedy: Words,
    needs: Sequence[Need] = (),
    python_dataset: ForPythonDataset | None = None,
    stops_training: bool | None = None,
    workaround: Words = "",
    replaces: Sequence[str] = (),
    repair: str = "",
    remedy_for_folds: Words = "",
) -> Callable[[Judge], Rule]:
    """Make a rule of a function that judges the evidence.

    needs: The rule is skipped, with a reason, unless the evidence meets all of these.
    python_dataset: Without it, the rule is about files, and is skipped for a Python dataset.
    stops_training: Whether a kept row with this finding may stop a usual training run, which the
        verdict then says. By default that is so for an error, and for a rule with a workaround.
    workaround: How to train on such rows without rejecting them.
    replaces: The rules in whose place it is raised. It takes a severity that is set on them.
    remedy_for_folds: Replaces the remedy where the splits are folds.
    repair: What --fix does about it. A step in repairs/ plans that.
    """
    text = RuleText(name, severity, _text(meaning), why, _text(remedy), _text(workaround), repair)
    if stops_training is None:
        stops_training = severity == Severity.ERROR or bool(workaround)

    for_folds = _text(remedy_for_folds)

    def declare(judge: Judge) -> Rule:
        return Rule(text, phase, judge, needs, python_dataset, stops_training, replaces, for_folds)

    return declare


def reader_rule(
    name: str,
    severity: Severity,
    *,
    meaning: Words,
    why: str,
    remedy: Words,
    workaround: Words = "",
    repair: str = "",
) -> Rule:
    """Make a rule whose findings all come from the issues that readers report."""
    declare = rule(
        name,
        severity,
        Phase.EXPECTATION,
        meaning=meaning,
        why=why,
        remedy=remedy,
        workaround=workaround,
        repair=repair,
    )
    return declare(lambda _: ())


def _text(words: Words) -> Text:
    return words if isinstance(words, str) else Message(*words)
