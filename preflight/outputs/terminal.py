"""The summary on standard output."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from preflight.model.findings import RuleText
from preflight.model.result import Result
from preflight.outputs import sentences
from preflight.outputs.escaping import printable, short_name, short_sentence
from preflight.outputs.examples import Example, examples, raised_rules

SCREEN_LINES = 40
_INDENT = 11  # The longest severity, and two spaces.
_EXAMPLES, _QUIET_EXAMPLES = 3, 10
_LONGEST = 600
_NO_BREAK = re.compile(r"(--[a-z-]+|\S(?= \([<>0-9])) ")
_STYLES = {"error": "1;31", "unchecked": "1;35", "warning": "1;33", "ok": "1;32", "name": "1"}


class Detail(IntEnum):
    COUNT = 0  # The rules of one severity share a paragraph.
    PATHS = 1  # One line for each rule.
    REMEDY = 2
    MESSAGE = 3  # And what was seen in the first example.
    MESSAGES = 4


# For errors and for warnings; the first pair that fits the screen is used.
_DETAILS = (
    (Detail.MESSAGES, Detail.MESSAGES),
    (Detail.MESSAGES, Detail.MESSAGE),
    (Detail.MESSAGE, Detail.MESSAGE),
    (Detail.MESSAGE, Detail.REMEDY),
    (Detail.REMEDY, Detail.REMEDY),
    (Detail.REMEDY, Detail.PATHS),
    (Detail.REMEDY, Detail.COUNT),
)
_MOST_REMEDIES = 12  # Up to so many errors keep their remedies, even if the screen scrolls.


@dataclass(frozen=True)
class _Raised:
    text: RuleText
    severity: str
    extent: str
    subjects: int  # How many files, or else findings, the examples stand for.
    examples: list[Example]


@dataclass(frozen=True)
class _Screen:
    width: int
    colour: bool

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES else text

    def wrapped(self, text: str, indent: int = 0) -> list[str]:
        """Never broken inside a word, nor after a flag, so that either can be copied."""
        text = _NO_BREAK.sub("\\1\0", short_sentence(text, _LONGEST))
        lines = textwrap.wrap(
            text, self.width - indent, break_long_words=False, break_on_hyphens=False
        )
        return [" " * indent + line.replace("\0", " ") for line in lines]

    def titled(self, title: str, text: str) -> list[str]:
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
) -> str:
    screen = _Screen(min(max(width, 40), 140), colour)
    rules = list(_raised(result, _QUIET_EXAMPLES if quiet else _EXAMPLES))
    errors = [rule for rule in rules if rule.severity != "warning"]
    warnings = rules[len(errors) :]
    if quiet:
        shown = rules if result.summary.settings.get("fail_on") == "warning" else errors
        return "\n".join(line for rule in shown for line in _quiet_rule(screen, rule))
    head = list(_verdict(screen, result))
    foot = [*_dataset(screen, result), *_whereabouts(screen, result, out, written)]
    for error_detail, warning_detail in _DETAILS:
        if len(errors) > _MOST_REMEDIES:
            error_detail = Detail.PATHS
        body = [*_rules(screen, errors, error_detail), *_rules(screen, warnings, warning_detail)]
        if error_detail < Detail.REMEDY or (warnings and warning_detail < Detail.REMEDY):
            body += screen.wrapped("What to do about each: preflight rules NAME", _INDENT)
        if len(head) + len(body) + len(foot) + 2 <= SCREEN_LINES:
            break
    return "\n\n".join("\n".join(part) for part in (head, body, foot) if part)


def _raised(result: Result, limit: int) -> Iterator[_Raised]:
    for text in raised_rules(result):
        counts = result.summary.rules[text.name]
        subjects = counts.files or counts.findings
        found = examples(result, text, limit)
        yield _Raised(text, counts.severity, sentences.extent(counts), subjects, found)


def _verdict(screen: _Screen, result: Result) -> Iterator[str]:
    summary = result.summary
    for line in screen.wrapped(sentences.headline(summary)):
        yield screen.styled(line, sentences.worst_severity(summary))
    for notice in [sentences.sample_notice(summary)] * result.sampled + summary.notices:
        yield from screen.wrapped(notice)


def _rules(screen: _Screen, rules: list[_Raised], detail: Detail) -> Iterator[str]:
    if detail == Detail.COUNT:
        counts = ", ".join(f"{rule.text.name} ({rule.extent.split()[0]})" for rule in rules)
        yield from screen.titled("warning", counts)
        return
    for rule in rules:
        yield from _rule(screen, rule, detail)


def _heading(screen: _Screen, rule: _Raised) -> str:
    return f"{screen.margin(rule.severity)}{screen.styled(rule.text.name, 'name')} ({rule.extent})"


def _rule(screen: _Screen, rule: _Raised, detail: Detail) -> Iterator[str]:
    room = screen.width - _INDENT - len(f"{rule.text.name} ({rule.extent}): ")
    first = rule.examples[0]
    if detail == Detail.MESSAGES and len({example.message for example in rule.examples}) > 1:
        yield _heading(screen, rule)
        for example in rule.examples:
            yield from screen.wrapped(_told(example, 60), _INDENT)
    else:
        places = (
            _places(rule, room) if first.place else short_sentence(first.message, max(room, 20))
        )
        brief = detail < Detail.MESSAGE
        yield _heading(screen, rule) + (f": {places}" if first.place or brief else "")
        if not brief:
            alike = all(example.message == first.message for example in rule.examples)
            yield from screen.wrapped(first.message if alike else _told(first, 60), _INDENT)
    if detail >= Detail.REMEDY:
        yield from screen.wrapped(f"Fix: {rule.text.remedy}", _INDENT)


def _told(example: Example, limit: int) -> str:
    place = short_name(example.place, limit)
    return f"{place}: {example.message}" if place else example.message


def _places(rule: _Raised, room: int) -> str:
    """As many examples as fit on the line."""
    names = [printable(example.place) for example in rule.examples if example.place]
    for shown in range(len(names), 0, -1):
        more = ", ..." if rule.subjects > shown else ""
        if len(text := ", ".join(names[:shown]) + more) <= room:
            return text
    return short_name(names[0], max(room - len(more), 20)) + more


def _quiet_rule(screen: _Screen, rule: _Raised) -> Iterator[str]:
    yield _heading(screen, rule)
    for example in rule.examples:
        yield "  " + short_sentence(_told(example, _LONGEST // 2), _LONGEST)
    if rule.subjects > len(rule.examples):
        yield f"  and {rule.subjects - len(rule.examples):,} more"
    yield f"  Fix: {rule.text.remedy}"


def _dataset(screen: _Screen, result: Result) -> Iterator[str]:
    summary = result.summary
    for role, seen in list(summary.seen.items())[:6]:
        text = sentences.seen(seen)
        if shares := summary.mask_values.get(role):
            text += f"; values {sentences.mask_shares(shares)}"
        yield from screen.titled(role, text)
    classes = [
        f"{short_name(label, 24)} ({after:,}{f' of {before:,}' * (after != before)})"
        for label, (before, after) in sentences.class_totals(summary).items()
    ]
    yield from screen.titled("classes", sentences.listed(classes, 5))
    yield from screen.titled("memory", sentences.memory_plan(summary))
    for index, sentence in enumerate(sentences.batch_plan(summary, 4)):
        yield from screen.titled("" if index else "batches", sentence)
    for note in summary.notes:
        yield from screen.titled("note", note)


def _whereabouts(
    screen: _Screen, result: Result, out: str | None, written: Sequence[str]
) -> Iterator[str]:
    if result.summary.flags:
        yield screen.margin("inferred") + printable(sentences.flags(result.summary))
    yield from screen.titled("checked", sentences.scan(result.summary))
    if out is not None and written:
        yield from screen.titled("written", f"{os.path.join(out, '')}: {', '.join(written)}")
