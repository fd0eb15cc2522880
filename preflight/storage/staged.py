"""The files of a commit, where they differ from those that the rows list."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from preflight.errors import PreflightError
from preflight.message import FilePath
from preflight.model.extensions import has_image_extension
from preflight.model.wording import shorten
from preflight.storage.git import Git, comparable, upwards
from preflight.storage.listing import Listing
from preflight.storage.storage import Storage


def unlisted_staged(git: Git, listed: Iterable[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    """Yield each staged image that no row lists, with the role of the listed files near it."""
    staged = {comparable(place): place for place in git.staged() if _is_image(place)}
    if not staged:
        return
    roles: dict[str, int] = {}
    changed = git.changed_since_staging() & set(staged.values())
    for path, role in listed:
        place = comparable(git.place(path))
        if place:
            _refuse_changed(staged.pop(place, ""), changed)
            roles.setdefault(os.path.dirname(place), role)
    # A new class lies beside the folders of the others. But the top of a repository holds anything.
    parents = Counter(map(os.path.dirname, roles))
    trees: dict[str, int] = {}
    for folder, role in roles.items():
        if parents[os.path.dirname(folder)] > 1:
            trees.setdefault(os.path.dirname(folder), role)
    trees.update(roles)
    for folder in upwards(comparable(git.top)):
        trees.pop(folder, None)
    for key, place in staged.items():
        folder = os.path.dirname(key)
        nearest = next((trees[each] for each in upwards(folder) if each in trees), None)
        nearest_role = roles.get(folder, nearest)
        if nearest_role is not None:
            _refuse_changed(place, changed)
            yield place, nearest_role


def _refuse_changed(place: str, changed: set[str]) -> None:
    """Stop if a file changed after staging, since only the working tree's bytes are checked."""
    if place in changed:
        raise PreflightError(
            FilePath(shorten(place, 300)),
            " differs from what is staged.",
            remedy="Run git add on it.",
        )


def _is_image(place: str) -> bool:
    name = os.path.basename(place)
    return has_image_extension(name) and not name.startswith(".") and os.path.isfile(place)


class WithIgnoredFiles(Storage):
    """A storage that pretends that the files which Git ignores exist."""

    def __init__(self, git: Git, root: str) -> None:
        super().__init__()
        self._git = git
        self._root = root

    def list_folder(self, location: str) -> Listing | None:
        """Treat an absent root as empty, since a clone lacks folders of only ignored files."""
        is_absent_root = location == self._root and not os.path.lexists(location)
        return Listing([], []) if is_absent_root else super().list_folder(location)

    def files_exist(self, locations: Sequence[str]) -> list[bool]:
        found = super().files_exist(locations)
        for index in self._git.absent_and_ignored(locations, range(len(locations))):
            found[index] = True
        return found
