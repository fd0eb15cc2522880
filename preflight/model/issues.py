"""What a reader finds wrong before any picture is opened."""

from typing import NamedTuple

from preflight.model.findings import Severity


class Issue(NamedTuple):
    rule: str
    message: str
    path: str = ""  # The file or folder that it is about.
    severity: Severity | None = None  # Replaces the rule's default.
