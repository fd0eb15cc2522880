"""Group the loads by the code that made them, so that each is compared with its own kind."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from preflight.message import Message, Text
from preflight.model.findings import Severity
from preflight.model.samples import Indices, Role
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import Hits


class LoadSource(NamedTuple):
    """The loads that would be batched together: of the dataset, or of one loader in one role."""

    name: str  # Of the loader; empty for a dataset.
    role: Role
    loads: Indices  # In the order of their items.
    data: Evidence

    @property
    def subject(self) -> str:
        return f"What the loader {self.name} returns" if self.name else "It"

    def hits(self, messages: Mapping[int, Text], default: Severity | None = None) -> Hits:
        """Turn messages by load into hits on rows. Of an item's loads, the first counts."""
        loads = self.data.facts.loads
        by_item = {
            loads.items[load]: Message(messages[load], loads.context(load))
            for load in sorted(messages, reverse=True)
        }
        # A sample's loads are kept by its row.
        subjects = np.arange(len(self.role.items)) if loads.traits else self.role.items
        rows = np.flatnonzero(np.isin(subjects, list(by_item)) & self.data.kept)
        texts = [by_item[item] for item in subjects[rows].tolist()]
        return Hits(rows, texts, self.role, default=default)


def sources(data: Evidence) -> Iterator[LoadSource]:
    loads = data.facts.loads
    if not len(loads):
        return
    items = np.array(loads.items)
    order = np.argsort(items, kind="stable")
    if loads.traits:
        yield LoadSource("", data.roles[0], order, data)
        return
    names = np.array(loads.loaders)[np.array(loads.codes)[order]]
    # A function that returns no array only vouches for its file, and its result is never batched.
    pairs = zip(loads.loaders, loads.structures, strict=True)
    transforms = {name for name, structure in pairs if any(each.is_array for each in structure)}
    for role in data.roles:
        in_role = np.isin(items[order], role.items)
        for name in sorted(transforms):
            chosen = order[in_role & (names == name)]
            if len(chosen):
                yield LoadSource(name, role, chosen, data)
