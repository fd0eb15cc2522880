"""Which listed files Git neither tracks nor ignores."""

from __future__ import annotations

import os
import subprocess
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache

from preflight.errors import PreflightError
from preflight.items.locations import is_url


class Repository:
    def __init__(self, root: str) -> None:
        if is_url(root):
            raise PreflightError("--git needs local files, but --root is a URL.")
        self._root = root
        # A hook's GIT_INDEX_FILE and GIT_DIR describe the current repository, and no other.
        self._environment = dict(os.environ)
        top = self._top(os.getcwd())
        if not top or not _within(os.path.realpath(root), top):
            plain = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
            if other := self._top(root, plain):
                top, self._environment = other, plain
        if not top:
            raise PreflightError(f"--git needs a Git repository, and {root} is in none.")
        self._folder = top

    def _top(self, folder: str, environment: dict[str, str] | None = None) -> str | None:
        done = _git(folder, environment or self._environment, "rev-parse", "--show-toplevel")
        return None if done.returncode else os.path.realpath(os.fsdecode(done.stdout).rstrip("\n"))

    def untracked(self, paths: Sequence[str], items: Iterable[int]) -> tuple[list[int], int]:
        """Those of the files that are untracked, and how many lie outside the repository."""
        arguments = ("ls-files", "--others", "--exclude-standard", "-z")
        done = _git(self._folder, self._environment, *arguments)
        if done.returncode:
            raise PreflightError(f"git ls-files failed: {os.fsdecode(done.stderr).strip()}")
        names = filter(None, os.fsdecode(done.stdout).split("\0"))
        others = {_comparable(os.path.join(self._folder, name)) for name in names}
        real_folder = cache(os.path.realpath)
        untracked, outside = [], 0
        for item in items:
            folder, name = os.path.split(os.path.join(self._root, paths[item]))
            path = os.path.join(real_folder(folder), name)
            outside += not _within(path, self._folder)
            if _comparable(path) in others:
                untracked.append(item)
        return untracked, outside


def _git(
    folder: str, environment: dict[str, str], *arguments: str
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["git", "-C", folder, *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError as error:
        raise PreflightError("--git needs the git command, which is not installed.") from error


def _within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _comparable(path: str) -> str:
    return unicodedata.normalize("NFC", os.path.normcase(os.path.normpath(path)))
