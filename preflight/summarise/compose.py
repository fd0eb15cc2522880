"""Compose the content of report.json."""

from __future__ import annotations

import platform
from dataclasses import fields
from typing import Any

from preflight import __version__
from preflight.decode.loaders.named import distributions
from preflight.intake import Intake, loader_name
from preflight.items.locations import redact
from preflight.model.findings import Severity
from preflight.outputs.writing import output_names
from preflight.rules.engine import Judgement
from preflight.rules.evidence import Evidence
from preflight.summarise import counts
from preflight.summarise.plan import make_plan
from preflight.workers.protocol import is_custom
from preflight.workers.versions import DECODERS, installed_versions

SCHEMA_VERSION = 1
_NEVER_RECORDED = ("storage_options", "progress")


def summarise(
    intake: Intake, data: Evidence, judgement: Judgement, workers: int, available_bytes: int
) -> dict[str, Any]:
    findings = judgement.findings
    return {
        "schema_version": SCHEMA_VERSION,
        "manifest": intake.manifest.name,
        "root": redact(intake.table.root),
        "flags": list(map(redact, intake.flags)),
        "ok": not (findings.table["severity"] > Severity.WARNING).any(),
        "rows": counts.row_counts(data, findings),
        "scan": {
            "files": len(data.paths),
            "cached": data.facts.cached,
            "seconds": 0.0,
            "workers": workers,
        },
        "rules": counts.rule_counts(data, findings),
        "notices": list(counts.notices(data, findings)),
        "notes": [*map(redact, judgement.notes), *counts.notes(data)],
        "seen": counts.seen(data),
        "plan": make_plan(data, available_bytes),
        "mask_values": counts.mask_shares(data),
        "classes": counts.class_counts(data),
        "settings": _recorded_settings(intake, data),
        "versions": versions(intake),
        "skipped": judgement.skipped,
        "outputs": output_names(intake.manifest.suffix, data.settings.sample is not None),
    }


def _recorded_settings(intake: Intake, data: Evidence) -> dict[str, Any]:
    settings, columns = data.settings, data.columns
    recorded = {field.name: getattr(settings, field.name) for field in fields(settings)}
    recorded |= {
        "loader": {role: list(map(loader_name, own)) for role, own in settings.loader.items()},
        "against": [other.name for other in intake.others],
        "label": columns.labels and columns.labels.column,
        "split": columns.splits and columns.splits.column,
        "scheduler": settings.scheduler if isinstance(settings.scheduler, str | None) else "Client",
    }
    return {name: _plain(value) for name, value in recorded.items() if name not in _NEVER_RECORDED}


def _plain(value: Any) -> Any:
    """As it will be after a trip through JSON, and without credentials."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return redact(value) if isinstance(value, str) else value


def versions(intake: Intake) -> dict[str, str]:
    specs = [spec for request in intake.setup.requests for spec in request.loaders]
    loaders = [name for spec in specs if not is_custom(spec) for name in distributions(spec.name)]
    own = {"preflight": __version__, "python": platform.python_version()}
    return own | installed_versions([*DECODERS, "pandas", *loaders])
