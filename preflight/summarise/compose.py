"""Compose the content of report.json."""

import platform
from dataclasses import fields
from typing import Any

from preflight import __version__
from preflight.decode.loaders.named import distributions
from preflight.intake import Intake, loader_name
from preflight.model.findings import Severity
from preflight.model.settings import SEVERITY_CHOICES
from preflight.model.stores import UNREAD_LABELS
from preflight.model.summary import Scan, Summary, plain
from preflight.model.wording import redact
from preflight.outputs.writing import output_names
from preflight.rules.engine import Judgement
from preflight.rules.evidence import Evidence
from preflight.rules.python_dataset.selection import stream_notice
from preflight.summarise import counts, stores
from preflight.summarise.objects import object_counts, object_notices
from preflight.summarise.own import sample_notes, sample_summary
from preflight.summarise.plan import make_plan, plan_notes
from preflight.summarise.read_as import read_as
from preflight.workers.protocol import is_custom
from preflight.workers.versions import DECODERS, installed_versions

_NEVER_RECORDED = ("storage_options", "progress", *SEVERITY_CHOICES)


def summarise(
    intake: Intake, data: Evidence, judgement: Judgement, workers: int, available_bytes: int
) -> Summary:
    findings, objects = judgement.findings, data.samples.objects
    object_flags = () if objects is None else objects.guesses.flags
    sample = sample_summary(data.facts.loads)
    return Summary(
        manifest=intake.dataset.name,
        root=redact(intake.table.root),
        flags=list(map(redact, [*intake.flags, *object_flags, *judgement.flags])),
        ok=not (findings.table["severity"] > Severity.WARNING).any(),
        rows=counts.row_counts(data, findings),
        scan=Scan(len(data.paths), data.facts.cached, 0.0, workers),
        rules=counts.rule_counts(data, findings),
        read_as=redact(read_as(intake.dataset, data)),
        splits=counts.split_counts(data),
        unread=counts.paths_of(data, findings, UNREAD_LABELS),
        may_stop=list(dict.fromkeys(hazard.rule for hazard in judgement.hazards)),
        notices=[
            *(stream_notice(data) if sample else object_notices(data)),
            *stores.notices(data, findings),
            *counts.notices(data, judgement),
            *(() if data.sampled else intake.dataset.notices(data.kept)),
        ],
        notes=[
            *intake.dataset.notes,
            *map(redact, judgement.notes),
            *counts.notes(data),
            *plan_notes(data),
            *stores.notes(data, findings),
            *sample_notes(data.facts.loads, sample),
        ],
        seen=counts.seen(data),
        sample=sample,
        plan=make_plan(data, available_bytes),
        mask_values=counts.mask_shares(data),
        classes=counts.class_counts(data),
        objects=object_counts(data),
        settings=_recorded_settings(intake, data),
        versions=versions(intake),
        skipped=judgement.skipped,
        outputs=output_names(intake.dataset.cleaned_outputs(), data.settings.sample is not None),
    )


def _recorded_settings(intake: Intake, data: Evidence) -> dict[str, Any]:
    settings, samples = data.settings, data.samples
    recorded = {field.name: getattr(settings, field.name) for field in fields(settings)}
    recorded |= {
        "loader": {role: list(map(loader_name, own)) for role, own in settings.loader.items()},
        "severities": settings.severities,
        "against": [other.name for other in intake.others],
        "label": samples.labels and samples.labels.column,
        "split": samples.splits and samples.splits.column,
        "scheduler": settings.scheduler if isinstance(settings.scheduler, str | None) else "Client",
    }
    if not settings.fail_on:  # Only the command has an exit status.
        del recorded["fail_on"]
    return {
        name: _redacted(value) for name, value in recorded.items() if name not in _NEVER_RECORDED
    }


def _redacted(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else plain(value)


def versions(intake: Intake) -> dict[str, str]:
    specs = [spec for request in intake.setup.requests for spec in request.loaders]
    loaders = [name for spec in specs if not is_custom(spec) for name in distributions(spec.name)]
    own = {"preflight": __version__, "python": platform.python_version()}
    return own | installed_versions([*DECODERS, "pandas", *loaders])
