"""Facts about the listed files that come from their folders and from Git."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Unlisted(NamedTuple):
    folder: str
    total: int
    examples: list[str]


@dataclass
class DirectoryScan:
    near_matches: dict[int, str] = field(default_factory=dict)  # For missing files.
    unlisted: list[Unlisted] = field(default_factory=list)
    listable: bool = True  # False where no folder could be listed, as on a web server.


@dataclass
class GitStatus:
    untracked: list[int] = field(default_factory=list)
    outside_git: int = 0  # How many files lie outside the repository.
    skipped: list[int] = field(default_factory=list)  # Absent, and ignored by Git.
