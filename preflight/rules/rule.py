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
    GROUP_LEAK = 1  # Before SPLIT_LEAK, whose spared copy it could otherwise drop.
    SPLIT_LEAK = 2
    CONFLICT = 3
    REPEAT = 4
    DUPLICATE = 5
    NEAR_DUPLICATE = 6
    DATASET = 7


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
