"""Everything that one check learned, for the outputs to render."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from preflight.model.facts import Facts
from preflight.model.findings import Findings
from preflight.model.samples import Categories, Flags, Indices, Manifest, Role


@dataclass(frozen=True)
class Result:
    manifest: Manifest
    root: str
    roles: tuple[Role, ...]
    path_columns: frozenset[int]  # The manifest's columns that name files.
    # Per distinct item, as the manifest names it. Redact a URL before showing it.
    paths: list[str]
    own_items: int  # The first so many files are the manifest's; the rest come from --against.
    facts: Facts
    findings: Findings
    copy_clusters: Indices  # Per item, its cluster number or -1. Includes files of --against.
    checked: Flags  # Per row; all true unless this is a --sample run.
    kept: Flags  # Per row: checked, and not rejected.
    sampled: bool
    labels: Categories | None
    splits: Categories | None
    grid_size: int
    seed: int
    summary: dict[str, Any]  # The content of report.json.
    previews: dict[int, bytes] = field(default_factory=dict)  # Encoded pictures, by item.
