"""Collects the rules' outcomes as findings, and applies severities and sparing."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from preflight.message import Message, Text
from preflight.model.advice import HARMLESS_IF_KEPT, STOP_A_LOADER, STOP_A_STEP
from preflight.model.findings import FINDING, Findings, Severity
from preflight.model.option_values import EVERY_ROLE
from preflight.model.samples import NO_ITEM, Flags, Indices
from preflight.model.settings import for_role
from preflight.rules.evidence import Evidence
from preflight.rules.outcomes import DatasetHit, Hits, Note, Outcome, Skipped
from preflight.rules.python_dataset.selection import for_dataset
from preflight.rules.registry import RULES
from preflight.rules.review import without_accepted
from preflight.rules.rule import Phase

_CHOICES = {"error": Severity.ERROR, "warn": Severity.WARNING, "ignore": Severity.OK}
_STANDS_FOR = {"placeholder": ("duplicate", "label-conflict")}


class Hazard(NamedTuple):
    """Warnings of one rule that would stop a usual training run."""

    rule: str
    role: str
    way_out: Text
    rows: int  # Kept ones. None at all where it is about the whole dataset.


class Ledger:
    def __init__(self, data: Evidence) -> None:
        self.rejected = np.zeros(len(data.kept), bool)
        self.rules = for_dataset(RULES, data)
        self.dropped_objects = np.zeros(len(data.samples.objects or ()), bool)
        self.notes: list[Text] = []
        self.skipped: dict[str, Text] = {}
        self.softened: dict[str, None] = {}  # As in mask=missing-file.
        self._guessed = {r.name for r in data.roles if r.guessed and not r.is_only_label}
        self._hazards: dict[tuple[str, str, Text], list[Indices]] = defaultdict(list)
        self._data = data
        self._parts: list[NDArray[Any]] = [np.zeros(0, FINDING)]
        self._messages: list[Text] = []
        self._folders: dict[int, str] = {}

    def record(self, rule: int, outcome: Outcome) -> None:
        match outcome:
            case Hits() if len(outcome.rows):
                self._add_hits(rule, outcome)
            case DatasetHit() if severity := self._severity(rule, outcome.role, outcome.default):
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
                self._note_hazard(self._parts[-1], outcome.role, outcome.if_kept)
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
        is_guess &= RULES[rule].phase != Phase.REVIEW  # A decision is no guess.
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
        texts = [hits.message] if isinstance(hits.message, Text) else hits.message
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts), len(self._messages))}
        part["message"] = np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts))
        self._messages.extend(codes)
        part = without_accepted(self._data.review, RULES[rule].text.name, part)
        failed = part[part["severity"] > Severity.WARNING]
        if hits.objects is not None and self._data.settings.drop == "object":
            failed = self._drop_objects(failed)
        self.rejected[failed["row"]] = True
        self._parts.append(part)
        if hits.stops:
            self._note_hazard(part, hits.role.name if hits.role else EVERY_ROLE, hits.if_kept)

    def _drop_objects(self, failed: NDArray[Any]) -> NDArray[Any]:
        """Returns those of the findings that reject their row all the same."""
        self.dropped_objects[failed["object"][failed["object"] >= 0]] = True
        # In a table, only its row can go. Elsewhere a row is the image, which stays.
        return failed[failed["object"] < 0] if self._data.placement.conventions.name else failed

    def reject_whole_samples(self, phase: Phase) -> None:
        """Each further row of a sample that lost one gets a copy of that row's first error."""
        samples, ending = _samples_of_rows(self._data, phase)
        if samples is None or not self.rejected.any():
            return
        table = np.concatenate(self._parts)
        errors = table[(table["severity"] > Severity.WARNING) & (table["row"] >= 0)]
        errors = errors[self.rejected[errors["row"]] & (samples[errors["row"]] != NO_ITEM)]
        faulty, firsts = np.unique(samples[errors["row"]], return_index=True)
        taken = self._data.samples.checked & ~self.rejected & np.isin(samples, faulty)
        copies = errors[firsts[np.searchsorted(faulty, samples[taken])]]
        causes, codes = np.unique(copies["message"], return_inverse=True)
        copies["row"], copies["object"] = np.flatnonzero(taken), -1
        copies["message"] = len(self._messages) + codes
        self._messages += [Message(self._messages[cause], " ", ending) for cause in causes]
        self._parts.append(copies)
        self.rejected |= taken

    def _note_hazard(self, found: NDArray[Any], role: str, if_kept: Text) -> None:
        warnings = found[found["severity"] == Severity.WARNING]
        if not len(warnings):
            return
        text = RULES[warnings["rule"][0]].text
        is_lowered = text.severity == Severity.ERROR and text.name not in HARMLESS_IF_KEPT
        if if_kept or is_lowered or text.name in STOP_A_LOADER or text.name in STOP_A_STEP:
            way_out = if_kept or STOP_A_LOADER.get(text.name, "")
            self._hazards[text.name, role if is_lowered else "", way_out].append(warnings["row"])

    def hazards(self, kept: Flags) -> list[Hazard]:
        """Those that cleaning leaves in the dataset."""
        standing = []
        for (rule, role, way_out), parts in self._hazards.items():
            rows = np.unique(np.concatenate(parts))
            count = int(kept[rows[rows >= 0]].sum())
            if count or (rows[0] < 0 and kept.any()):
                standing.append(Hazard(rule, role, way_out, count))
        return standing

    def findings(self) -> Findings:
        table = np.concatenate(self._parts)
        rows = table["row"].astype(np.uint32)  # The -1 of a dataset finding then sorts last.
        order = np.lexsort((table["rule"], table["role"], ~table["severity"], rows))
        return Findings(
            table[order], tuple(rule.text for rule in self.rules), self._messages, self._folders
        )


def _samples_of_rows(data: Evidence, phase: Phase) -> tuple[Indices | None, str]:
    """Per row, a number that the rows of one sample share; and why they go together."""
    samples = data.samples
    if samples.cases is not None:
        return samples.cases, "Its case goes with all its channels."
    has_objects = samples.objects is not None and data.settings.drop == "image"
    has_masks = len(data.roles) > 1 and all(role.kind == "mask" for role in data.roles[1:])
    if data.records:  # Those rows are joined afterwards.
        return None, ""
    # Later phases part the rows of an image on purpose, as to keep one of two equal rows.
    if phase == Phase.EXPECTATION and (has_objects or has_masks):
        return data.roles[0].items, "Its image goes with all its rows."
    return None, ""
