"""Findings that come from listing a store, not from reading its pictures."""

from collections.abc import Iterator

import numpy as np

from preflight.model.findings import Severity
from preflight.model.observations import REMARKS, Observation
from preflight.model.stores import COUNT_MISMATCH, UNREAD_DATA, UNREAD_LABELS, StoreFault
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Outcome
from preflight.rules.rule import Phase, rule
from preflight.storage.locations import INSIDE


def store_faults(data: Evidence, name: str) -> Iterator[Outcome]:
    """Those of this rule. Where a worker has blamed a record, that finding stands alone."""
    listed = data.dataset.store_faults if data.dataset else ()
    if not (faults := [fault for fault in listed if fault.rule == name]):
        return
    if name in (UNREAD_DATA, UNREAD_LABELS):
        faults = _one_for_each_file(faults)
    damaged = data.observed(Observation.DAMAGED_STORE)
    explained = np.any([np.isin(role.items, damaged) for role in data.roles], axis=0)
    blamed = {data.paths[item].partition(INSIDE)[0] for item in damaged.tolist()}
    if name == Observation.DAMAGED_STORE:
        on_rows = (each for each in faults if each.row >= 0 and data.kept[each.row])
        blamed |= {each.path.partition(INSIDE)[0] for each in on_rows if INSIDE in each.path}
    for fault in faults:
        if name == Observation.DAMAGED_STORE and fault.path in blamed:
            continue
        if fault.row < 0 or (data.kept[fault.row] and not explained[fault.row]):
            yield DatasetHit(fault.message + _consequence(data, fault), fault.path, row=fault.row)


def _one_for_each_file(faults: list[StoreFault]) -> list[StoreFault]:
    messages: dict[str, list[str]] = {}
    for fault in faults:
        messages.setdefault(fault.path, []).append(fault.message)
    rule_name = faults[0].rule
    return [
        StoreFault(rule_name, path, " ".join(dict.fromkeys(texts)))
        for path, texts in messages.items()
    ]


def _consequence(data: Evidence, fault: StoreFault) -> str:
    if not fault.counts:
        return ""
    ending = " Any pair may be out of step. Write both again from one list."
    if not (size := data.settings.batch_size):
        return ending
    before = min(fault.counts) // size * size
    rows, partners = (min(count - before, size) for count in fault.counts)
    return f" In batches of {size}, the last then pairs {rows} with {partners}.{ending}"


def unpartnered(data: Evidence) -> set[str]:
    """The items that count-mismatch reports, which are absent as a matter of course."""
    listed = data.dataset.store_faults if data.dataset else ()
    return {fault.path for fault in listed if fault.rule == COUNT_MISMATCH}


@rule(
    COUNT_MISMATCH,
    Severity.ERROR,
    Phase.EXPECTATION,
    meaning="Stores or fields that pair by position differ in length, or a table with {#} differs "
    "from its store, or a record has more or fewer classes than boxes. Rows without a "
    "partner are rejected.",
    why="The last batch fails, and from wherever the extra record lies, every pair is wrong.",
    remedy="Write both again from one list of files.",
)
def count_mismatch(data: Evidence) -> Iterator[Outcome]:
    return iter(())  # The engine adds every rule's store_faults, and this rule has no others.


@rule(
    UNREAD_DATA,
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="preflight saw data that it did not check. One finding for each file.",
    why="A fault in that data can still stop training.",
    remedy="Check it as the message says. If you do not train on it, nothing is needed.",
)
def unread_data(data: Evidence) -> Iterator[Outcome]:
    """Reports what workers saw. Readers list theirs among the dataset's store_faults."""
    if messages := data.facts.observed.get(Observation.UNREAD_DATA):
        for role in data.roles:
            yield data.hits_of(role, messages)
    yield from _failures_in_other_manifests(data)


def _failures_in_other_manifests(data: Evidence) -> Iterator[DatasetHit]:
    failures = [seen for kind, seen in data.facts.observed.items() if kind not in REMARKS]
    for other in data.others:
        items = data.distinct(other.items)
        for item in items[~data.usable[items]].tolist():
            cause = next((messages[item] for messages in failures if item in messages), "")
            message = f"It is in {other.name} and did not decode, so no leak can show. {cause}"
            yield DatasetHit(message, item=item)


@rule(
    UNREAD_LABELS,
    Severity.WARNING,
    Phase.EXPECTATION,
    meaning="Files share the images' names or list them, and preflight did not read them. "
    "One finding for each file or folder.",
    why="Labels that were not read may be missing, wrong or out of step with the images.",
    remedy="Check them in a run of their own. If you do not train on them: --ignore unread-labels",
)
def unread_labels(data: Evidence) -> Iterator[Outcome]:
    return iter(())  # Readers list these among the dataset's store_faults.


RULES = (count_mismatch, unread_data, unread_labels)
