"""Compose the content of report.json."""

import platform
from dataclasses import fields
from typing import Any

from preflight.decode.loaders.named import distributions
from preflight.model.dataset import Dataset, Kept
from preflight.model.findings import Severity
from preflight.model.issues import UNREAD_LABELS
from preflight.model.settings import SEVERITY_CHOICES, Settings, loader_name
from preflight.model.summary import Scan, Summary, plain
from preflight.model.wording import redact
from preflight.outputs.writing import output_names
from preflight.rules.engine import Verdict
from preflight.rules.evidence import Evidence
from preflight.rules.python_dataset.selection import stream_notice
from preflight.summarise import counts, stores
from preflight.summarise.objects import object_counts, object_notices
from preflight.summarise.own import sample_notes, sample_summary
from preflight.summarise.plan import make_plan, plan_notes
from preflight.summarise.read_as import read_as
from preflight.version import __version__
from preflight.workers.versions import DECODERS, installed_versions

_NEVER_RECORDED = ("storage_options", "progress", *SEVERITY_CHOICES)


def summarise(dataset: Dataset, judgement: Verdict, workers: int, available_bytes: int) -> Summary:
    data = judgement.evidence
    findings, objects = judgement.findings, data.samples.objects
    of_objects = () if objects is None else objects.guesses.inferred
    inferred = [*dataset.inferred, *of_objects, *judgement.inferred]
    kept = Kept(data.kept, objects, data.kept_objects)
    sample = sample_summary(data.facts.loads)
    return Summary(
        manifest=dataset.name,
        root=redact(dataset.root),
        flags=[redact(word) for option in inferred for word in option.arguments()],
        ok=not (findings.table["severity"] > Severity.WARNING).any(),
        rows=counts.row_counts(data, findings),
        scan=Scan(len(data.paths), data.facts.cached, 0.0, workers),
        rules=counts.rule_counts(data, findings),
        read_as=redact(read_as(dataset, data)),
        splits=counts.split_counts(data),
        unread=counts.paths_of(data, findings, UNREAD_LABELS),
        may_stop=list(dict.fromkeys(hazard.rule for hazard in judgement.hazards)),
        notices=[
            *map(str, stream_notice(data) if sample else object_notices(data)),
            *stores.notices(dataset, data, findings),
            *counts.notices(data, judgement),
            *(() if data.sampled else map(str, dataset.notices(kept))),
        ],
        notes=[
            *(redact(str(note)) for note in (*dataset.notes, *judgement.notes)),
            *counts.notes(data),
            *plan_notes(data),
            *stores.notes(dataset, data, findings),
            *sample_notes(data.facts.loads, sample),
        ],
        seen=counts.seen(data),
        sample=sample,
        plan=make_plan(data, available_bytes),
        mask_values=counts.mask_shares(data),
        classes=counts.class_counts(data),
        objects=object_counts(data),
        settings=_recorded_settings(data),
        versions=versions(data.settings),
        skipped={rule: str(why) for rule, why in judgement.skipped.items()},
        outputs=output_names(dataset.cleaned_outputs(), data.settings.sample is not None),
    )


def _recorded_settings(data: Evidence) -> dict[str, Any]:
    settings, samples = data.settings, data.samples
    recorded = {field.name: getattr(settings, field.name) for field in fields(settings)}
    recorded |= {
        "loader": {role: list(map(loader_name, own)) for role, own in settings.loader.items()},
        "severities": settings.severities,
        "against": [other.name for other in data.others],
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


def versions(settings: Settings) -> dict[str, str]:
    named = (each for own in settings.loader.values() for each in own if isinstance(each, str))
    loaders = [package for name in named if ":" not in name for package in distributions(name)]
    own = {"preflight": __version__, "python": platform.python_version()}
    return own | installed_versions([*DECODERS, "pandas", *loaders])
