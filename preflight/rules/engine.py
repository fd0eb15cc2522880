"""Run the rules in phases, and apply severities and sparing."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from preflight.model.findings import FINDING, Findings, Severity
from preflight.model.option_values import EVERY_ROLE
from preflight.model.samples import NO_ITEM
from preflight.model.settings import for_role
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Note, Outcome, Skipped
from preflight.rules.own.selection import for_dataset
from preflight.rules.readings import settle
from preflight.rules.registry import RULES
from preflight.rules.review import lost_picture_notes, review_notes, without_accepted
from preflight.rules.rule import Phase
from preflight.rules.staged import skipped_note, staged_failures
from preflight.rules.stores import store_faults

_CHOICES = {"error": Severity.ERROR, "warn": Severity.WARNING, "ignore": Severity.OK}
_STANDS_FOR = {"placeholder": ("duplicate", "label-conflict")}


@dataclass
class Judgement:
    findings: Findings
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    # The flags that keep the verdict once a guessed role is named.
    flags: list[str] = field(default_factory=list)
    urgent_notes: list[str] = field(default_factory=list)


def judge(data: Evidence) -> Judgement:
    """Leaves in data.kept the rows that no rule rejected."""
    settle(data)
    ledger = _Ledger(data)
    for phase in Phase:
        for index, rule in enumerate(ledger.rules):
            if rule.phase != phase:
                continue
            choices = data.settings.severities.get(rule.text.name, {})
            if choices.get(EVERY_ROLE) == "ignore" and set(choices.values()) == {"ignore"}:
                ledger.skipped[rule.text.name] = "ignored"
                continue
            further = (find(data, rule.text.name) for find in (staged_failures, store_faults))
            for outcome in chain(rule.judge(data), *further):
                ledger.record(index, outcome)
        data.kept = data.samples.checked & ~ledger.rejected
    urgent = list(lost_picture_notes(data))
    if skipped := data.surroundings.skipped:
        urgent.append(skipped_note(len(skipped)))
        data.leave_out_skipped_rows()
    findings = ledger.findings()
    flags = ["--warn", ",".join(ledger.softened)] if ledger.softened else []
    notes = [*ledger.notes, *urgent, *review_notes(data, findings)]
    return Judgement(findings, notes, ledger.skipped, flags, urgent)


class _Ledger:
    def __init__(self, data: Evidence) -> None:
        self.rejected = np.zeros(len(data.kept), bool)
        self.rules = for_dataset(RULES, data)
        self.notes: list[str] = []
        self.skipped: dict[str, str] = {}
        self.softened: dict[str, None] = {}  # As in mask=missing-file.
        self._guessed = {role.name for role in data.roles if role.guessed}
        self._data = data
        self._parts: list[NDArray[Any]] = [np.zeros(0, FINDING)]
        self._messages: list[str] = []
        self._folders: dict[int, str] = {}

    def record(self, rule: int, outcome: Outcome) -> None:
        match outcome:
            case Hits() if len(outcome.rows):
                self._add_hits(rule, outcome)
            case DatasetHit() if severity := self._severity(rule, outcome.role, None):
                subject = outcome.folder or outcome.item
                if self._data.review.accepts(subject, RULES[rule].text.name, severity):
                    return
                if outcome.folder:
                    self._folders[len(self._messages)] = outcome.folder
                if outcome.row >= 0 and severity > Severity.WARNING:
                    self.rejected[outcome.row] = True
                entry = (outcome.row, -1, outcome.item, rule, severity, len(self._messages), -1, -1)
                self._parts.append(np.array([entry], FINDING))
                self._messages.append(outcome.message)
            case Note():
                self.notes.append(outcome.text)
            case Skipped():
                self.skipped[RULES[rule].text.name] = outcome.why

    def _severity(self, rule: int, role: str, default: Severity | None) -> Severity:
        text = RULES[rule].text
        severities = self._data.settings.severities
        choices = severities.get(text.name, {})
        others = (
            for_role(severities.get(name, {}), role) for name in _STANDS_FOR.get(text.name, ())
        )
        inherited = max(filter(None, others), key=_CHOICES.__getitem__, default=None)
        choice = for_role(choices, role) or inherited
        # A guess rejects no row, unless the user's choice is about that very role.
        is_guess = role in self._guessed and role not in choices
        if is_guess and (_CHOICES[choice] if choice else text.severity) > Severity.WARNING:
            self.softened[f"{role}={text.name}"] = None
            return Severity.WARNING
        return _CHOICES[choice] if choice else default or text.severity

    def _add_hits(self, rule: int, hits: Hits) -> None:
        severity = self._severity(rule, hits.role.name if hits.role else EVERY_ROLE, hits.default)
        if not severity:
            return
        part = np.full(len(hits.rows), -1).astype(FINDING)
        part["row"], part["rule"], part["severity"] = hits.rows, rule, severity
        if hits.role:
            part["role"] = [role.name for role in self._data.roles].index(hits.role.name)
            part["item"] = hits.role.items[hits.rows]
        if hits.clusters is not None:
            part["cluster"] = hits.clusters
        if hits.objects is not None:
            part["object"] = hits.objects
        if hits.spared is not None:
            part["severity"][hits.spared] = Severity.WARNING
        texts = [hits.message] if isinstance(hits.message, str) else hits.message
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts), len(self._messages))}
        part["message"] = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))
        self._messages.extend(codes)
        part = without_accepted(self._data.review, RULES[rule].text.name, part)
        failed = part[part["severity"] > Severity.WARNING]
        if hits.objects is not None and len(failed):
            failed = self._with_their_images(failed)
        self.rejected[failed["row"]] = True
        self._parts.append(part)

    def _with_their_images(self, failed: NDArray[Any]) -> NDArray[Any]:
        """Those findings on annotations that reject a row, and one for each other row they take."""
        data = self._data
        if data.settings.drop == "object":
            data.dropped_objects[failed["object"][failed["object"] >= 0]] = True
            # In a table, only its row can go. Elsewhere a row is the image, which stays.
            return failed[failed["object"] < 0] if data.placement.conventions.name else failed
        items, firsts = np.unique(failed["item"], return_index=True)
        taken = data.kept & np.isin(data.roles[0].items, items[items != NO_ITEM])
        taken[failed["row"]] = False
        others = failed[firsts[np.searchsorted(items, data.roles[0].items[taken])]]
        causes, codes = np.unique(others["message"], return_inverse=True)
        others["row"], others["object"] = np.flatnonzero(taken), -1
        others["message"] = len(self._messages) + codes
        self._messages += [f"{self._messages[c]} Its image goes with all its rows." for c in causes]
        self._parts.append(others)
        return np.concatenate([failed, others])

    def findings(self) -> Findings:
        table = np.concatenate(self._parts)
        rows = table["row"].astype(np.uint32)  # The -1 of a dataset finding then sorts last.
        order = np.lexsort((table["rule"], table["role"], ~table["severity"], rows))
        return Findings(
            table[order], tuple(rule.text for rule in self.rules), self._messages, self._folders
        )
