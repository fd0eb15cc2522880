"""Turn the issues that readers found into the outcomes of their rules."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from preflight.model.findings import Severity
from preflight.model.issues import NO_OBJECT, UNREAD_DATA, UNREAD_LABELS, Issue
from preflight.model.observations import Observation
from preflight.model.wording import store_name
from preflight.rules.evidence import Evidence
from preflight.rules.messages import combined
from preflight.rules.objects import unless_doubted
from preflight.rules.outcomes import DatasetHit, Hits, Outcome
from preflight.rules.unlabelled import rows_said_once

# These say nothing new of a file that is not there.
_NEED_THE_FILE = ("missing-annotation", "path-spelling")


def outcomes_of(data: Evidence, issues: Sequence[Issue]) -> Iterator[Outcome]:
    """Turn one rule's issues into outcomes, leaving out those on rows already rejected."""
    standing = [issue for issue in issues if issue.row < 0 or data.kept[issue.row]]
    if standing and standing[0].rule == "missing-annotation":
        said = rows_said_once(data, "missing-annotation")
        standing = [issue for issue in standing if issue.row < 0 or not said[issue.row]]
    if not standing:
        return
    if standing[0].rule in (UNREAD_DATA, UNREAD_LABELS):
        standing = _one_for_each_file(standing)
    on_items: defaultdict[tuple[str, Severity | None], list[Issue]] = defaultdict(list)
    for issue in _without_known_damage(data, standing):
        if issue.row < 0 or issue.path:
            yield DatasetHit(
                issue.message,
                issue.path,
                role=issue.role,
                row=issue.row,
                default=issue.severity,
            )
        else:
            on_items[issue.role, issue.severity].append(issue)
    for (role, severity), alike in on_items.items():
        yield _hits(data, alike, role, severity)


def _hits(data: Evidence, issues: list[Issue], role_name: str, severity: Severity | None) -> Hits:
    role = next((each for each in data.roles if each.name == role_name), None)
    if role and issues[0].rule in _NEED_THE_FILE:
        absent = data.facts.observed.get(Observation.MISSING_FILE, {})
        issues = [issue for issue in issues if role.items[issue.row] not in absent]
    rows = np.array([issue.row for issue in issues], np.int64)
    hits = Hits(rows, [issue.message for issue in issues], role, default=severity)
    objects = data.samples.objects
    if objects is None or all(issue.object == NO_OBJECT for issue in issues):
        return hits
    hits = replace(hits, objects=np.array([issue.object for issue in issues], np.int64))
    return unless_doubted(hits, objects) if objects.guesses.doubts else hits


def _one_for_each_file(issues: list[Issue]) -> list[Issue]:
    by_path: defaultdict[str, list[Issue]] = defaultdict(list)
    for issue in issues:
        by_path[issue.path].append(issue)
    return [
        of_file[0]._replace(message=combined(issue.message for issue in of_file))
        for of_file in by_path.values()
    ]


def _without_known_damage(data: Evidence, issues: list[Issue]) -> Iterator[Issue]:
    """Leave out the issues that only repeat damage which a record is already blamed for."""
    damaged = data.observed(Observation.DAMAGED_STORE)
    is_explained = np.any([np.isin(role.items, damaged) for role in data.roles], axis=0)
    blamed = set()
    if issues[0].rule == Observation.DAMAGED_STORE:
        blamed = {store_name(data.paths[item]) for item in damaged.tolist()}
        records = (issue.path for issue in issues if issue.row >= 0)
        blamed.update(store_name(path) for path in records if store_name(path) != path)
    for issue in issues:
        is_about_a_record = issue.row >= 0 and bool(issue.path)
        if issue.path not in blamed and not (is_about_a_record and is_explained[issue.row]):
            yield issue
