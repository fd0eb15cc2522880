"""A few findings that stand for all those of a rule."""

from typing import NamedTuple

import numpy as np

from preflight.model.findings import RuleText
from preflight.model.result import Result
from preflight.model.samples import NO_ITEM


class Example(NamedTuple):
    row: int
    role: int
    item: int
    severity: int
    cluster: int
    place: str  # A path, or else the row; empty for the whole dataset.
    message: str


def raised_rules(result: Result) -> list[RuleText]:
    """Errors first, as in the summary."""
    texts = {text.name: text for text in result.findings.rules}
    return [texts[name] for name in result.summary.rules]


def examples(
    result: Result, rule: RuleText, limit: int, *, one_per_cluster: bool = False
) -> list[Example]:
    """The worst findings first, then in the manifest's order, each about another file."""
    findings = result.findings
    table = findings.table
    found = np.flatnonzero(table["rule"] == findings.rules.index(rule))
    found = found[np.argsort(-table["severity"][found].astype(np.int8), kind="stable")]
    items = table["item"][found]
    subjects = np.where(items == NO_ITEM, len(result.paths) + found, items)
    if one_per_cluster:
        clusters = table["cluster"][found]
        subjects = np.where(clusters >= 0, -1 - clusters, subjects)
    firsts = np.sort(np.unique(subjects, return_index=True)[1])[:limit]
    chosen = []
    for row, role, item, _, severity, message, cluster, _ in table[found[firsts]].tolist():
        place = findings.folders.get(message, "") if item == NO_ITEM else result.paths[item]
        place = place or (row_name(result, row) if row >= 0 else "")
        chosen.append(
            Example(row, role, item, severity, cluster, place, str(findings.messages[message]))
        )
    return chosen


def row_name(result: Result, row: int) -> str:
    """Where a person would look for a row: its line in the file, if it has one."""
    if row < 0:
        return "no row"
    lines = result.table.lines
    return f"row {row}" if lines is None else f"line {lines[row]}"
