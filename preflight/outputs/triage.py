"""The findings as a person should meet them: the worst first, and each cause once."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from preflight.model.advice import STOP_A_LOADER, split_advice
from preflight.model.findings import RuleText, Severity
from preflight.model.result import Result
from preflight.model.samples import Indices
from preflight.model.summary import RuleCount
from preflight.model.wording import counted
from preflight.outputs import sentences
from preflight.outputs.examples import Example, examples, raised_rules

_SPOIL_THE_SCORES = (
    *("unread-labels", "unread-data"),
    *("split-leak", "group-leak", "label-conflict", "class-lost", "class-gap"),
)
_MINOR = (
    *("duplicate", "near-duplicate", "repeated-row", "unlisted-file"),
    *("dark", "bright", "blurry", "odd-aspect", "blemish", "loader-only"),
)
# A warning that is raised on no other rows than one of these says nothing more than that.
_IMPLIED_BY = dict.fromkeys(("duplicate", "near-duplicate"), ("split-leak", "label-conflict"))
_SEARCHED = 500  # Examples of one rule, among which its different causes are looked for.
_PARTICULARS = re.compile(r"'[^']*'|\S*(?:\d|/|\.(?:jpe?g|png|tiff?)\b)\S*")
_PLAIN_WORDS = re.compile(r"[A-Z][a-z ,]*\.")


class Sighting(NamedTuple):
    place: str
    seen: str
    fix: str


@dataclass(frozen=True)
class Raised:
    name: str
    severity: str
    extent: str
    subjects: int  # How many files, or else findings, the sightings stand for.
    sightings: list[Sighting]  # First one for each remedy, then one for each other cause.
    remedies: int
    causes: int
    stops_training: bool
    rank: tuple[int, ...]


def triage(result: Result, limit: int) -> list[Raised]:
    table, rules = result.findings.table, result.findings.rules
    texts = raised_rules(result)
    rows = {text.name: table["row"][table["rule"] == rules.index(text)] for text in texts}
    raised, milder = {}, []
    for text in texts:
        raised[text.name], *rest = (_raised(*part, text, limit) for part in _parts(result, text))
        milder += rest
    for name, causes in _IMPLIED_BY.items():
        if name in raised and raised[name].severity == "warning":
            covering = (c for c in causes if c in raised and np.isin(rows[name], rows[c]).all())
            if cause := next(covering, None):
                raised[cause] = replace(
                    raised[cause], extent=f"{raised[cause].extent}, also {name}"
                )
                del raised[name]
    return sorted([*raised.values(), *milder], key=lambda rule: rule.rank)


def _parts(result: Result, text: RuleText) -> Iterator[tuple[Result, RuleCount]]:
    """A rule's findings of each severity, the worst first, so that no kept row counts as lost."""
    findings, counts = result.findings, result.summary.rules[text.name]
    found = findings.table[findings.table["rule"] == findings.rules.index(text)]
    # The spared copies of a rule that was made an error belong with the rejected ones.
    severities = np.where(found["cluster"] >= 0, found["severity"].max(), found["severity"])
    for severity in np.unique(severities)[::-1].tolist():
        part = found[severities == severity]
        own = RuleCount.of(part, counts.examples)
        yield replace(result, findings=replace(findings, table=part)), own


def without_echoes(sightings: list[Sighting]) -> list[Sighting]:
    """Once "a is a copy of b" is said, "b is a copy of a" adds nothing."""
    return [
        each
        for index, each in enumerate(sightings)
        if not any(
            each.place and each.place in other.seen and other.place in each.seen
            for other in sightings[:index]
        )
    ]


def _tier(name: str, stands: bool) -> int:
    """Among warnings that do not stop training."""
    return 4 if not stands else 1 if name in _SPOIL_THE_SCORES else 3 if name in _MINOR else 2


def _stands(result: Result, rows: Indices) -> bool:
    """Whether cleaning leaves any of it."""
    return bool((rows < 0).any() or result.kept[rows].any())


def _raised(result: Result, counts: RuleCount, text: RuleText, limit: int) -> Raised:
    stands = _stands(result, result.findings.table["row"])
    may_stop = text.name in result.summary.may_stop
    # The verdict says enough of an error that was lowered.
    stops_training = counts.severity != "warning" or (may_stop and text.name in STOP_A_LOADER)
    tier = 0 if stops_training else _tier(text.name, stands)
    found = examples(result, text, _SEARCHED)
    # The spared copies of a rule that was made an error need no remedy of their own.
    sightings = [_sighting(text, each) for each in found if each.severity == found[0].severity]
    remedies = _firsts(sightings, lambda each: each.fix)
    causes = _firsts(sightings, lambda each: f"{each.seen} {each.fix}")
    return Raised(
        text.name,
        counts.severity,
        _extent(result, counts) if may_stop else sentences.extent(counts),
        counts.files or counts.findings,
        list(dict.fromkeys([*remedies, *causes, *sightings]))[:limit],
        len(remedies),
        len(causes),
        stops_training,
        (-Severity[counts.severity.upper()], tier, -counts.rows),
    )


def _extent(result: Result, counts: RuleCount) -> str:
    """The verdict counts the kept rows, so where some went, this gives that number too."""
    rows = np.unique(result.findings.table["row"])
    kept = int(result.kept[rows[rows >= 0]].sum())
    if counts.severity == "warning" and kept < counts.rows:
        return f"{counted(kept, 'kept row')}, {counts.rows - kept:,} rejected"
    return sentences.extent(counts)


def _firsts(sightings: list[Sighting], text: Callable[[Sighting], str]) -> list[Sighting]:
    """The first of those whose texts differ only in names and numbers."""
    firsts: dict[str, Sighting] = {}
    for each in sightings:
        firsts.setdefault(" ".join(_PARTICULARS.sub("", text(each)).split()), each)
    return list(firsts.values())


def _sighting(text: RuleText, example: Example) -> Sighting:
    """The message's own advice is the more exact, unless the rule has a flag that does the job."""
    seen, fix = split_advice(example.message)
    is_curt = fix.count(" ") < 2 and "--" in str(text.remedy)  # As "Convert it."
    way_out = "--error " if example.severity == Severity.WARNING else "--warn "
    if not fix or (_PLAIN_WORDS.fullmatch(fix) and (is_curt or way_out in str(text.remedy))):
        fix = str(text.remedy)
    return Sighting(example.place, seen, fix)
