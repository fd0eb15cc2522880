"""What a rule is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from preflight.model.findings import RuleText, Severity
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Outcome


class Phase(IntEnum):
    """Each phase sees the rows that the earlier ones kept.

    Otherwise two rules that each spare one copy could drop both.
    """

    EXPECTATION = 0  # Of one file or one row.
    REVIEW = 1  # After EXPECTATION, so that the one row it keeps of a file is a sound one.
    GROUP_LEAK = 2  # Before SPLIT_LEAK, whose spared copy it could otherwise drop.
    SPLIT_LEAK = 3
    CONFLICT = 4
    REPEAT = 5
    DUPLICATE = 6
    NEAR_DUPLICATE = 7
    DATASET = 8


Judge = Callable[[Evidence], Iterable[Outcome]]


@dataclass(frozen=True)
class Rule:
    text: RuleText
    phase: Phase
    judge: Judge


def rule(
    name: str, severity: Severity, phase: Phase, *, meaning: str, why: str, remedy: str
) -> Callable[[Judge], Rule]:
    return lambda judge: Rule(RuleText(name, severity, meaning, why, remedy), phase, judge)


def reader_rule(name: str, severity: Severity, *, meaning: str, why: str, remedy: str) -> Rule:
    """A rule whose findings all come from the issues that readers report."""
    return Rule(RuleText(name, severity, meaning, why, remedy), Phase.EXPECTATION, lambda _: ())
