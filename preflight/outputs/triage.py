"""Order the findings for a reader: the worst rule first, and each cause once."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from preflight.message import Message, Option
from preflight.model.findings import RuleText, Severity
from preflight.model.result import Result
from preflight.model.summary import RuleCount
from preflight.model.wording import counted
from preflight.outputs import sentences
from preflight.outputs.examples import Finding, first_findings, raised_rules

_SPOIL_THE_SCORES = (
    *("unread-labels", "unread-data"),
    *("split-leak", "group-leak", "label-conflict", "class-lost", "class-gap", "rare-class"),
    *("shortcut", "split-shift"),
    "suspect-label",
)
_MINOR = (
    *("duplicate", "near-duplicate", "repeated-row", "unlisted-file"),
    *("dark", "bright", "blurry", "odd-aspect", "blemish", "loader-only"),
)
# A warning that is raised on no other rows than one of these says nothing more than that.
_IMPLIED_BY = dict.fromkeys(("duplicate", "near-duplicate"), ("split-leak", "label-conflict"))
_SEARCHED = 500  # Findings of one rule, among which its different causes are looked for.
# These two only help to choose which texts are shown. They never change one.
_NAMES_AND_NUMBERS = re.compile(r"'[^']*'|(?<![^\s'])\S*(?:\d|/|\.(?:jpe?g|png|tiff?)\b)\S*")
_PLAIN_WORDS = re.compile(r"[A-Z][a-z ,]*\.")


class _Urgency(IntEnum):
    """Orders the rules of one severity."""

    STOPS_TRAINING = 0
    SPOILS_THE_SCORES = 1
    USUAL = 2
    MINOR = 3
    CLEANED_AWAY = 4


class Example(NamedTuple):
    """A finding in the words that the terminal shows."""

    place: str
    seen: str
    fix: str


@dataclass(frozen=True)
class RaisedRule:
    name: str
    severity: str
    extent: str
    subject_count: int  # How many files, or else findings, the examples stand for.
    examples: list[Example]  # First one for each remedy, then one for each other cause.
    remedy_count: int
    cause_count: int
    stops_training: bool
    rank: tuple[int, ...]


def triage(result: Result, limit: int, keywords: bool = False) -> list[RaisedRule]:
    """List the raised rules, the worst first, each with at most `limit` examples."""
    table, rules = result.findings.table, result.findings.rules
    rows, worst, milder = {}, {}, []
    for text in raised_rules(result):
        rows[text.name] = table["row"][table["rule"] == rules.index(text)]
        parts = [_raised(part, text, limit, keywords) for part in _by_severity(result, text)]
        worst[text.name] = parts[0]
        milder += parts[1:]
    for name, causes in _IMPLIED_BY.items():
        if name not in worst or worst[name].severity != "warning":
            continue
        for cause in causes:
            if cause in worst and np.isin(rows[name], rows[cause]).all():
                worst[cause] = replace(worst[cause], extent=f"{worst[cause].extent}, also {name}")
                del worst[name]
                break
    return sorted([*worst.values(), *milder], key=lambda rule: rule.rank)


def drop_symmetric_pairs(examples: list[Example]) -> list[Example]:
    """Leave out "b is a copy of a" where "a is a copy of b" came before."""

    def is_mirror(later: Example, earlier: Example) -> bool:
        return bool(later.place) and later.place in earlier.seen and earlier.place in later.seen

    return [
        example
        for index, example in enumerate(examples)
        if not any(is_mirror(example, earlier) for earlier in examples[:index])
    ]


def _by_severity(result: Result, text: RuleText) -> Iterator[Result]:
    """Split a rule's findings by severity, the worst first, so that no kept row counts as lost."""
    findings = result.findings
    found = findings.table[findings.table["rule"] == findings.rules.index(text)]
    # The spared copies of a rule that was made an error belong with the rejected ones.
    severities = np.where(found["cluster"] >= 0, found["severity"].max(), found["severity"])
    for severity in np.unique(severities)[::-1].tolist():
        yield replace(result, findings=replace(findings, table=found[severities == severity]))


def _raised(part: Result, text: RuleText, limit: int, keywords: bool) -> RaisedRule:
    """Describe a rule from a result that holds only its findings of one severity."""
    counts = RuleCount.of(part.findings.table, examples=[])
    may_stop = text.name in part.summary.may_stop
    # The verdict says enough of an error that was lowered.
    stops_training = counts.severity != "warning" or (may_stop and bool(text.workaround))
    urgency = _Urgency.STOPS_TRAINING if stops_training else _urgency(part, text.name)
    found = first_findings(part, text, _SEARCHED if limit else 1)
    # The spared copies of a rule that was made an error need no remedy of their own.
    found = [each for each in found if each.severity == found[0].severity]
    examples = [_example(text, each, keywords) for each in found]
    remedies = _one_of_each(examples, lambda each: (each.fix,))
    causes = _one_of_each(examples, lambda each: (each.seen, each.fix))
    return RaisedRule(
        name=text.name,
        severity=counts.severity,
        extent=_extent_with_kept_rows(part, counts) if may_stop else sentences.extent(counts),
        subject_count=counts.files or counts.findings,
        examples=list(dict.fromkeys([*remedies, *causes, *examples]))[:limit],
        remedy_count=len(remedies),
        cause_count=len(causes),
        stops_training=stops_training,
        rank=(-Severity[counts.severity.upper()], urgency, -counts.rows),
    )


def _urgency(part: Result, name: str) -> _Urgency:
    """Rank a warning that does not stop training."""
    rows = part.findings.table["row"]
    if (rows >= 0).all() and not part.kept[rows].any():
        return _Urgency.CLEANED_AWAY
    if name in _SPOIL_THE_SCORES:
        return _Urgency.SPOILS_THE_SCORES
    return _Urgency.MINOR if name in _MINOR else _Urgency.USUAL


def _extent_with_kept_rows(part: Result, counts: RuleCount) -> str:
    """The verdict counts the kept rows, so where some went, this gives that number too."""
    rows = np.unique(part.findings.table["row"])
    kept = int(part.kept[rows[rows >= 0]].sum())
    if counts.severity == "warning" and kept < counts.rows:
        return f"{counted(kept, 'kept row')}, {counts.rows - kept:,} rejected"
    return sentences.extent(counts)


def _one_of_each(
    examples: list[Example], texts: Callable[[Example], tuple[str, ...]]
) -> list[Example]:
    """Keep the first of the examples whose texts differ only in names and numbers."""
    wording = cache(_without_names_and_numbers)
    firsts: dict[tuple[str, ...], Example] = {}
    for example in examples:
        firsts.setdefault(tuple(map(wording, texts(example))), example)
    return list(firsts.values())


def _without_names_and_numbers(text: str) -> str:
    return " ".join(_NAMES_AND_NUMBERS.sub("", text).split())


def _example(rule: RuleText, finding: Finding, keywords: bool) -> Example:
    message, general = finding.message, Message.of(rule.remedy)
    if _is_general_remedy_better(finding, general):
        fix = general.text(keywords)
    else:
        fix = message.advice(keywords)
    return Example(finding.place, message.seen(keywords), fix)


def _is_general_remedy_better(finding: Finding, general: Message) -> bool:
    """A finding's own remedy is more exact, unless the rule has an option that does the job."""
    own = finding.message.advice()
    if not own:
        return True
    if not _PLAIN_WORDS.fullmatch(own):
        return False
    options = {part.name for part in general.whole().parts if isinstance(part, Option)}
    is_curt = len(own.split()) <= 2  # As "Convert it."
    other_severity = "error" if finding.severity == Severity.WARNING else "warn"
    return other_severity in options or (is_curt and bool(options))
