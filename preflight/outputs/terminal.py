"""The summary on standard output."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from preflight.message import Message, Text
from preflight.model.result import Exported, Result
from preflight.model.wording import counted, listed
from preflight.outputs import sentences
from preflight.outputs.escaping import printable, short_name, short_sentence
from preflight.outputs.triage import Example, RaisedRule, drop_symmetric_pairs, triage

SCREEN_LINES = 42
_INDENT = 11  # The longest severity, and two spaces.
_EXAMPLES, _QUIET_EXAMPLES = 3, 10
_LONGEST = 600
# These two only choose where a line may break. They never change a word.
_NO_BREAK = re.compile(r"(--[a-z-]+|\S(?= \([<>0-9])) ")
_CODE = re.compile(r"\S+ = (?:\S+, )*\S+|pip install \S+")
_STYLES = {"error": "1;31", "unchecked": "1;35", "warning": "1;33", "ok": "1;32", "name": "1"}


class Detail(IntEnum):
    COUNT = 0  # These rules share a paragraph.
    PATHS = 1  # One line.
    CAUSE = 2  # Each remedy, after what was seen in one example.
    CAUSES = 3  # Of each example that has another cause.
    EXAMPLES = 4


_MOST_EXPLAINED = 12  # So many rules that stop training are explained, even if the screen scrolls.


class _Screen(NamedTuple):
    width: int
    colour: bool
    python: bool  # Name keywords in place of flags.

    def worded(self, text: Text) -> str:
        return Message.of(text).text(keywords=self.python)

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES else text

    def wrapped(self, text: Text, indent: int = 0) -> list[str]:
        """Break text into lines, but never a word, a flag with its value, or a piece of code."""
        text = _NO_BREAK.sub("\\1\0", short_sentence(self.worded(text), _LONGEST))
        text = _CODE.sub(lambda code: code[0].replace(" ", "\0"), text)
        lines = textwrap.wrap(
            text, self.width - indent, break_long_words=False, break_on_hyphens=False
        )
        return [" " * indent + line.replace("\0", " ") for line in lines]

    def titled(self, title: str, text: Text) -> list[str]:
        lines = self.wrapped(text, _INDENT)
        return [self.margin(title) + lines[0][_INDENT:], *lines[1:]] if lines else []

    def margin(self, title: str) -> str:
        return self.styled(title, title) + " " * max(_INDENT - len(title), 1)


def render_summary(
    result: Result,
    *,
    out: str | None,
    written: Sequence[str],
    quiet: bool,
    colour: bool,
    width: int,
    exported: Exported | None = None,
    python: bool = False,
) -> str:
    screen = _Screen(min(max(width, 40), 140), colour, python)
    rules = triage(result, _QUIET_EXAMPLES if quiet else _EXAMPLES, keywords=python)
    if quiet:
        is_strict = result.summary.settings.get("fail_on") == "warning"
        shown = [rule for rule in rules if is_strict or rule.severity != "warning"]
        return "\n".join(line for rule in shown for line in _quiet_rule(screen, rule))
    head = list(_verdict(screen, result))
    is_repaired = exported is not None and exported.repaired is not None
    foot = [
        *screen.titled("repair", "" if is_repaired else result.summary.fix or ""),
        *_dataset(screen, result),
        *_whereabouts(screen, result, out, written),
    ]
    said = " ".join(map(screen.worded, result.summary.notices))
    body = _fitted(screen, rules, said, SCREEN_LINES - len(head) - len(foot) - 2)
    parts = head, body, foot, list(_export(screen, exported))
    return "\n\n".join("\n".join(part) for part in parts if part)


def _fitted(screen: _Screen, rules: list[RaisedRule], said: str, room: int) -> list[str]:
    """Each rule gets more detail in turn, the worst first, until the room is used up."""
    details = [_least_detail(rule, index) for index, rule in enumerate(rules)]
    body = list(_rules(screen, rules, details, said))
    for detail in list(Detail)[1:]:
        for index in range(len(rules)):
            richer = [*details[:index], max(detail, details[index]), *details[index + 1 :]]
            lines = list(_rules(screen, rules, richer, said))
            # The worst warning is explained even on a full screen, unless errors fill it.
            if len(lines) > room and (index or detail > Detail.CAUSE):
                return body
            details, body = richer, lines
    return body


def _least_detail(rule: RaisedRule, index: int) -> Detail:
    if not rule.stops_training:
        return Detail.COUNT
    return Detail.CAUSE if index < _MOST_EXPLAINED else Detail.PATHS


def _verdict(screen: _Screen, result: Result) -> Iterator[str]:
    summary = result.summary
    for line in screen.wrapped(sentences.headline(summary)):
        yield screen.styled(line, sentences.worst_severity(summary))
    yield from screen.titled("read as", summary.read_as)
    if result.sampled:
        yield from screen.wrapped(sentences.sample_notice(summary))
    for notice in summary.notices:
        yield from screen.wrapped(notice)


def _rules(
    screen: _Screen, rules: list[RaisedRule], details: list[Detail], said: str
) -> Iterator[str]:
    counts = []
    for rule, detail in zip(rules, details, strict=True):
        if detail == Detail.COUNT:
            counts.append(f"{rule.name} ({rule.extent.split()[0]})")
        else:
            yield from _rule(screen, rule, detail, said)
    yield from screen.titled("warning", ", ".join(counts))
    if any(detail < Detail.CAUSE for detail in details):
        where = "report.findings" if screen.python else "preflight rules NAME"
        yield from screen.wrapped(f"What to do about each: {where}", _INDENT)


def _heading(screen: _Screen, rule: RaisedRule) -> str:
    return f"{screen.margin(rule.severity)}{screen.styled(rule.name, 'name')} ({rule.extent})"


def _rule(screen: _Screen, rule: RaisedRule, detail: Detail, said: str) -> Iterator[str]:
    """Show one rule. A remedy that the notices in `said` have given is not repeated."""
    heading = _heading(screen, rule)
    room = screen.width - _INDENT - len(f"{rule.name} ({rule.extent}): ")
    first = rule.examples[0]
    if detail == Detail.PATHS:
        brief = _places(rule, room) if first.place else short_sentence(first.seen, max(room, 20))
        yield f"{heading}: {brief}"
        return
    most = {Detail.CAUSE: rule.remedy_count, Detail.CAUSES: rule.cause_count}.get(detail)
    shown = drop_symmetric_pairs(rule.examples[:most])
    if all((each.seen, each.fix) == (first.seen, first.fix) for each in rule.examples):
        shown = [first._replace(place="")]
    if len(shown) == 1 and first.place:
        heading += f": {_places(rule, room)}"
    yield heading
    for fix, examples in _by_fix(shown).items():
        texts = [short_sentence(_with_place(each, 60), _LONGEST) for each in examples]
        if fix not in said:
            remedy = f"Fix: {fix}"
            is_brief = len(texts) == 1 and len(texts[0] + remedy) < _LONGEST // 2
            texts = [f"{texts[0]} {remedy}"] if is_brief else [*texts, remedy]
        for text in texts:
            yield from screen.wrapped(text, _INDENT)


def _by_fix(examples: list[Example]) -> dict[str, list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.fix, []).append(example)
    return groups


def _with_place(example: Example, limit: int) -> str:
    place = short_name(example.place, limit)
    return f"{place}: {example.seen}" if place else example.seen


def _places(rule: RaisedRule, room: int) -> str:
    """List the places of as many examples as fit on the line."""
    names = [printable(each.place) for each in rule.examples if each.place]
    for shown in range(len(names), 0, -1):
        more = ", ..." if rule.subject_count > shown else ""
        text = ", ".join(names[:shown]) + more
        if len(text) <= room:
            return text
    return short_name(names[0], max(room - len(more), 20)) + more


def _quiet_rule(screen: _Screen, rule: RaisedRule) -> Iterator[str]:
    yield _heading(screen, rule)
    for fix, examples in _by_fix(rule.examples).items():
        for example in examples:
            yield "  " + short_sentence(_with_place(example, _LONGEST // 2), _LONGEST)
        yield f"  Fix: {short_sentence(fix, _LONGEST)}"
    if rule.subject_count > len(rule.examples):
        yield f"  and {rule.subject_count - len(rule.examples):,} more"


def _dataset(screen: _Screen, result: Result) -> Iterator[str]:
    summary = result.summary
    for role, seen in list(summary.seen.items())[:6]:
        text = sentences.seen(seen)
        if shares := summary.mask_values.get(role):
            text += f"; values {sentences.mask_shares(shares)}"
        yield from screen.titled(role, text)
    first_role = summary.seen.get(result.roles[0].name)
    if first_role and sentences.normalisation(first_role):  # Unwrapped, so that it can be pasted.
        yield screen.margin("normalise") + sentences.normalisation(first_role)
    classes = [
        f"{short_name(label, 24)} ({sentences.kept_of(after, before)})"
        for label, (before, after) in sentences.class_totals(summary).items()
    ]
    if not (summary.objects and summary.objects.classes):
        yield from screen.titled("classes", listed(classes, 5))
    if summary.objects:
        yield from screen.titled("objects", sentences.objects(summary.objects))
    if summary.folds:
        yield from screen.titled("folds", sentences.folds(summary.folds))
    if sentences.is_memory_tight(summary):
        yield from screen.titled("memory", sentences.memory_plan(summary))
    for index, sentence in enumerate(sentences.batch_plan(summary, 4)):
        yield from screen.titled("" if index else "batches", sentence)
    for note in summary.notes:
        text, *code = screen.worded(note).split("\n")
        yield from screen.titled("note", text)
        yield from map(printable, code)  # From the margin and unwrapped, so that it can be pasted.


def _whereabouts(
    screen: _Screen, result: Result, out: str | None, written: Sequence[str]
) -> Iterator[str]:
    inferred = sentences.inferred(result.summary)
    if inferred:
        yield screen.margin("inferred") + printable(screen.worded(inferred))
    yield from screen.titled("checked", sentences.scan(result.summary))
    if out is not None and written:
        yield from screen.titled("written", f"{os.path.join(out, '')}: {', '.join(written)}")


def _export(screen: _Screen, exported: Exported | None) -> Iterator[str]:
    if exported:
        words = ("copy", "copies") if exported.copies else ("link",)
        held = listed([counted(exported.originals, *words), *exported.written], 5)
        yield from screen.titled("exported", f"{os.path.join(exported.folder, '')}: {held}")
        if exported.repaired:
            yield from screen.titled("repaired", sentences.repairs(exported.repaired))
        for note in exported.notes:
            yield from screen.wrapped(note, _INDENT)
        if exported.checked:
            yield from screen.titled(
                "the export", sentences.second_verdict(exported.checked.summary)
            )
