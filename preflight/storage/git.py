"""Ask Git about the listed files, each in the repository that holds it."""

from __future__ import annotations

import os
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from preflight.errors import PreflightError
from preflight.message import FilePath, Foreign, Option
from preflight.model.majority import mostly
from preflight.storage.locations import is_url, store_of

# Git, too, passes these on to a submodule.
_SETTINGS = ("GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT")


class Git:
    """The repository of the root, with its submodules and the clones inside it."""

    def __init__(self, root: str, option: Option) -> None:
        """`option` is what asked for Git, and is named in the errors."""
        if is_url(root):
            raise PreflightError(option, " needs local files, but ", Option("root"), " is a URL.")
        self._root = root
        self._real_folder = cache(os.path.realpath)
        self._repository_of = cache(self._find_repository)
        try:
            self._main = _repository_for(next(filter(os.path.isdir, upwards(store_of(root)))))
        except FileNotFoundError as error:
            raise PreflightError(
                option, " needs the git command, which is not installed."
            ) from error
        except _NoRepository:
            raise PreflightError(
                option, " needs a Git repository, and ", FilePath(root), " is in none."
            ) from None
        self.top = self._main.top

    def place(self, path: str) -> str:
        """The path by which Git would know an item, or its archive; empty if there can be none."""
        if is_url(path) or "\0" in path:
            return ""
        folder, name = os.path.split(store_of(os.path.join(self._root, path)))
        try:
            os.fsencode(path)
        except UnicodeError:
            return ""
        return os.path.join(self._real_folder(folder), name)

    def untracked(self, paths: Sequence[str], items: Iterable[int]) -> tuple[list[int], int]:
        """Return the untracked items, and the number of those outside the repository."""
        untracked, outside = [], 0
        for item in items:
            place = self.place(paths[item])
            repository = self._repository_of(os.path.dirname(place))
            if not repository:
                outside += 1
            elif comparable(place) in repository.untracked:
                untracked.append(item)
        return untracked, outside

    def absent_and_ignored(self, paths: Sequence[str], items: Iterable[int]) -> list[int]:
        """Return the items that this checkout lacks and that Git ignores."""
        asked: dict[_Repository, dict[int, str]] = defaultdict(dict)
        for item in items:
            place = self.place(paths[item])
            if os.path.lexists(place):
                continue
            repository = self._repository_of(os.path.dirname(place))
            if repository:
                asked[repository][item] = place
        return [item for repository, places in asked.items() for item in repository.ignored(places)]

    def staged(self) -> list[str]:
        """List the files that the next commit adds or changes."""
        return self._main.staged("AMT")

    def changed_since_staging(self) -> set[str]:
        return set(self._main.unstaged()) & set(self.staged())

    def tracks_namesakes(self, paths: Sequence[str]) -> bool:
        """Whether most of these absent files lie in the repository, only in another folder."""
        names = set(map(os.path.basename, self._main.expected))
        return mostly(comparable(os.path.basename(path)) in names for path in paths)

    def _find_repository(self, folder: str) -> _Repository | None:
        if not _within(folder, self.top):
            return None
        if folder == self.top:
            return self._main
        if os.path.lexists(os.path.join(folder, ".git")):
            return _discover(folder, _foreign_environment())
        return self._repository_of(os.path.dirname(folder))


class _NoRepository(PreflightError):
    pass


@dataclass(eq=False)
class _Repository:
    top: str
    environment: Mapping[str, str]

    @cached_property
    def untracked(self) -> set[str]:
        return set(map(comparable, self._places("ls-files", "--others", "--exclude-standard")))

    @cached_property
    def expected(self) -> set[str]:
        """Files and submodules that are tracked, or were until the next commit."""
        return set(map(comparable, self._places("ls-files") + self.staged("D")))

    def staged(self, changes: str) -> list[str]:
        return self._places(
            "diff", "--cached", "--name-only", "--no-renames", f"--diff-filter={changes}"
        )

    def unstaged(self) -> list[str]:
        return self._places("diff", "--name-only", "--no-renames", "--diff-filter=MT")

    def ignored(self, places: Mapping[int, str]) -> list[int]:
        # With the index, Git searches all of it for each path, and stops at one in a submodule.
        given = os.fsencode("".join(f"{place}\0" for place in places.values()))
        matched = set(self._places("check-ignore", "--no-index", "--stdin", given=given))
        return [
            item
            for item, place in places.items()
            if place in matched and self.expected.isdisjoint(upwards(comparable(place)))
        ]

    def _places(self, command: str, *arguments: str, given: bytes = b"") -> list[str]:
        done = _git(self.top, self.environment, command, "-z", *arguments, given=given)
        if done.returncode not in (0, 1):  # 1 is check-ignore's "none".
            said = os.fsdecode(done.stderr).strip()
            raise PreflightError(f"git {command} failed: ", Foreign(said))
        names = filter(None, os.fsdecode(done.stdout).split("\0"))
        return [os.path.join(self.top, name.replace("/", os.sep)) for name in names]


def _repository_for(root: str) -> _Repository:
    """Find the current repository, unless the root lies in another."""
    try:
        current = _discover(os.getcwd(), os.environ)
    except PreflightError:
        return _discover(root, _foreign_environment())
    if _within(os.path.realpath(root), current.top):
        return current
    try:
        return _discover(root, _foreign_environment())
    except _NoRepository:
        return current


def _discover(folder: str, environment: Mapping[str, str]) -> _Repository:
    done = _git(folder, environment, "rev-parse", "--show-toplevel")
    if done.returncode:
        said = os.fsdecode(done.stderr).strip().removeprefix("fatal: ").replace("\t", "  ")
        kind = _NoRepository if said.startswith("not a git repository") else PreflightError
        raise kind("Git cannot be asked about ", FilePath(folder), ": ", Foreign(said))
    return _Repository(os.path.realpath(os.fsdecode(done.stdout).rstrip("\n")), environment)


def _foreign_environment() -> dict[str, str]:
    """Copy the environment without a hook's GIT_DIR and the like, for another repository."""
    local = _git(os.curdir, os.environ, "rev-parse", "--local-env-vars").stdout.decode().split()
    return {key: value for key, value in os.environ.items() if key in _SETTINGS or key not in local}


def _git(
    folder: str, environment: Mapping[str, str], *arguments: str, given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    in_english = {**environment, "LC_ALL": "C"}
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(command, env=in_english, input=given, capture_output=True)


def _within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def upwards(place: str) -> Iterator[str]:
    """Yield the path, then each folder above it."""
    yield place
    while place != os.path.dirname(place):
        place = os.path.dirname(place)
        yield place


def comparable(place: str) -> str:
    return unicodedata.normalize("NFC", os.path.normcase(place))
