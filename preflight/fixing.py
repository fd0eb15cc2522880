"""An export with repairs: plan them, have the workers make them, and check the result again."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from preflight.errors import PreflightError
from preflight.message import Message, Option, Text
from preflight.model.dataset import Dataset
from preflight.model.findings import Severity
from preflight.model.repairs import Repaired, Repairs, RepairTask
from preflight.model.result import Exported, Result
from preflight.model.settings import Settings
from preflight.outputs import sentences
from preflight.outputs.export.origin import archive_of
from preflight.outputs.progress import progress_bar
from preflight.previews import with_previews_of
from preflight.rules.engine import Verdict
from preflight.rules.repairs import planning
from preflight.workers.repairing import run_repairs

Plan = Callable[[int | None], Repairs]  # From the longest side that an image may keep.


def planner(dataset: Dataset, verdict: Verdict) -> Plan:
    """It remembers its last plan, so that an export carries out the one that was offered."""
    return lru_cache(maxsize=1)(partial(planning.plan_repairs, dataset, verdict))


def offer(dataset: Dataset, verdict: Verdict, plan: Plan) -> Text | None:
    """Say how many of the findings an export with repairs would be rid of."""
    findings = verdict.findings
    if not (dataset.has_files and planning.may_be_repaired(findings)) or verdict.evidence.sampled:
        return None
    with suppress(PreflightError):  # It cannot be exported.
        archive_of(dataset.root, verdict.evidence.paths[:1])
        repairs = plan(None)
        count = int(planning.repaired_findings(findings, repairs).sum())
        total = len(findings.table)
        share = f"{count:,} of these {total:,} findings"
        if count == total:
            share = "this" if total == 1 else f"all {total:,} findings"
        if count:
            return Message(Option("fix", True), f" repairs {share}, in an export.")
    return None


class Fixer(NamedTuple):
    """It outlives the check, since in Python the export is asked for afterwards."""

    verdict: Verdict
    plan: Plan
    judge_again: Callable[[Repaired], Result]
    check_again: Callable[[Path, Settings], Result]

    def export(
        self,
        result: Result,
        folder: Path,
        copies: bool,
        inputs: Sequence[str],
        max_side: int | None,
    ) -> Exported:
        from preflight.outputs.export import writing

        writing.refuse_sample(result.sampled)
        writing.check_exportable(folder, result.dataset, result.paths[: result.manifest_item_count])
        settings = self.verdict.evidence.settings
        repairs = self.plan(max_side)
        repaired = self._as_repaired(result, repairs)

        def run(tasks: Sequence[RepairTask]) -> None:
            with progress_bar(len(tasks), settings.progress, "repairs") as on_progress:
                run_repairs(result.root, tasks, settings, on_progress)

        exported = writing.write_export(repaired, folder, copies, inputs, run)
        notes = [*planning.what_stays(result.findings, repairs), *exported.notes]
        checked = None
        if repaired.kept.any():
            checked = self.check_again(exported.manifest, _for_the_export(settings, exported))
        return exported._replace(notes=notes, repaired=repaired, checked=checked)

    def illustrated(self, result: Result, exported: Exported) -> Result:
        """Add what the page shows of the repairs."""
        from preflight.outputs.comparisons import choose_examples, compare

        repaired, checked = exported.repaired, exported.checked
        if repaired is None or checked is None:
            return result
        said = f"{sentences.repairs(repaired)} {sentences.second_verdict(checked.summary)}"
        examples = choose_examples(exported)
        if not examples:
            return replace(result, repair_verdict=said)
        settings = replace(self.verdict.evidence.settings, scheduler=None, cache=False)
        before, after = [each.before for each in examples], [each.after for each in examples]
        results = with_previews_of([(result, before), (checked, after)], settings)
        return replace(result, repair_verdict=said, comparisons=compare(examples, *results))

    def _as_repaired(self, result: Result, repairs: Repairs) -> Result:
        """A saved row must still pass the rules that never saw it, such as those on leaks."""
        is_error = result.findings.table["severity"] > Severity.WARNING
        if (planning.repaired_findings(result.findings, repairs) & is_error).any():
            result = self.judge_again(repairs.finder())
        kept, kept_objects = result.kept.copy(), result.kept_objects
        kept[repairs.dropped_rows] = False
        if kept_objects is not None:
            kept_objects = kept_objects & ~np.isin(
                np.arange(len(kept_objects)), repairs.dropped_objects
            )
        return replace(result, kept=kept, kept_objects=kept_objects, repairs=repairs)


def _for_the_export(settings: Settings, exported: Exported) -> Settings:
    """The same expectations, of files that lie elsewhere and that Git does not know."""
    is_folder = exported.manifest.is_dir()
    root = os.path.abspath(exported.manifest if is_folder else exported.manifest.parent)
    return replace(
        settings,
        image=tuple(map(exported.move, settings.image)),
        mask=tuple(map(exported.move, settings.mask)),
        target=tuple(map(exported.move, settings.target)),
        root=settings.root and root,
        annotations=settings.annotations and exported.move(settings.annotations),
        against=(),
        against_image=(),
        git=False,
        staged=False,
        scheduler=None,
        folds=None,
        embed=None,
        fail_on=None,
        grid=0,
    )
