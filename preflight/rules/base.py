"""What a rule is, what it is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from preflight.model.findings import RuleText, Severity
from preflight.model.rows import Flags, Indices, Role

if TYPE_CHECKING:
    from preflight.rules.dataset import Dataset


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


@dataclass(frozen=True)
class Hits:
    """Rows that break a rule."""

    rows: Indices
    message: str | Sequence[str]  # One for all, or one per row.
    role: Role | None = None
    clusters: Indices | None = None
    spared: Flags | None = None  # Rows that keep only a warning when the rule is an error.
    default: Severity | None = None  # Replaces the rule's default; the user's choice still wins.


@dataclass(frozen=True)
class DatasetHit:
    """A finding about the whole dataset, which rejects no row."""

    message: str
    folder: str = ""


@dataclass(frozen=True)
class Note:
    """A remark for the summary that is no finding."""

    text: str


@dataclass(frozen=True)
class Skipped:
    """The rule could not be applied."""

    why: str


Outcome = Hits | DatasetHit | Note | Skipped
Judge = Callable[["Dataset"], Iterable[Outcome]]


@dataclass(frozen=True)
class Rule:
    text: RuleText
    phase: Phase
    judge: Judge


def rule(
    name: str, severity: Severity, phase: Phase, *, meaning: str, why: str, remedy: str
) -> Callable[[Judge], Rule]:
    return lambda judge: Rule(RuleText(name, severity, meaning, why, remedy), phase, judge)
