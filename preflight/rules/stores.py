"""Findings that come from listing a store, not from reading its pictures."""

from collections.abc import Iterator

from preflight.message import FilePath, Message, Option
from preflight.model.findings import Severity
from preflight.model.issues import COUNT_MISMATCH, UNREAD_DATA, UNREAD_LABELS
from preflight.model.observations import REMARKS, Observation
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Outcome
from preflight.rules.rule import Phase, reader_rule, rule


def unpartnered(data: Evidence) -> set[str]:
    """Return the paths that count-mismatch reports, so that they are not also called missing."""
    return {issue.path for issue in data.issues if issue.rule == COUNT_MISMATCH}


count_mismatch = reader_rule(
    COUNT_MISMATCH,
    Severity.ERROR,
    meaning="Stores or fields that pair by position differ in length, or a table with {#} differs "
    "from its store, or a record has more or fewer classes than boxes. Rows without a "
    "partner are rejected.",
    why="The last batch fails, and from wherever the extra record lies, every pair is wrong.",
    remedy="Write both again from one list of files.",
)


@rule(
    UNREAD_DATA,
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="preflight saw data that it did not check. One finding for each file.",
    why="A fault in that data can still stop training.",
    remedy="Check it as the message says. If you do not train on it, nothing is needed.",
)
def unread_data(data: Evidence) -> Iterator[Outcome]:
    """Report the unread data that workers saw. Readers report theirs as issues."""
    messages = data.facts.observed.get(Observation.UNREAD_DATA)
    if messages:
        for role in data.roles:
            yield data.hits_of(role, messages)
    yield from _failures_in_other_manifests(data)


def _failures_in_other_manifests(data: Evidence) -> Iterator[DatasetHit]:
    failures = [seen for kind, seen in data.facts.observed.items() if kind not in REMARKS]
    for other in data.others:
        items = data.distinct(other.items)
        for item in items[~data.usable[items]].tolist():
            cause = next((messages[item] for messages in failures if item in messages), "")
            seen = Message("It is in ", FilePath(other.name), " and did not decode")
            yield DatasetHit(Message(seen, ", so no leak can show. ", cause), item=item)


unread_labels = reader_rule(
    UNREAD_LABELS,
    Severity.WARNING,
    meaning="Files share the images' names or list them, and preflight did not read them. "
    "One finding for each file or folder.",
    why="Labels that were not read may be missing, wrong or out of step with the images.",
    remedy=[
        "Check them in a run of their own. If you do not train on them: ",
        Option("ignore", "unread-labels"),
    ],
)


RULES = (count_mismatch, unread_data, unread_labels)
