"""What --staged adds to the rules about one file."""

from collections.abc import Iterator

from preflight.model.observations import REMARKS, Observation
from preflight.model.wording import counted
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit

_FAILURES = {each.value: each for each in set(Observation) - REMARKS - {Observation.LOADER_ONLY}}


def staged_failures(data: Evidence, rule: str) -> Iterator[DatasetHit]:
    """A staged image in no row must decode. Nothing else is expected of it."""
    messages = data.facts.observed.get(_FAILURES[rule], {}) if rule in _FAILURES else {}
    for item, role in data.surroundings.staged.items():
        if item in messages:
            yield DatasetHit(f"Staged, in no checked row. {messages[item]}", item=item, role=role)


def skipped_note(count: int) -> str:
    return f"Skipped {counted(count, 'absent file')} that Git ignores; such rows go unchecked."
