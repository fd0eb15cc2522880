"""Files that lie in many folders which the manifest does not name, such as part_1 and part_2."""

import re
from collections.abc import Collection, Mapping

from preflight.errors import PreflightError
from preflight.infer.paths.tree import Tree, holds_no_data
from preflight.message import FilePath
from preflight.model.majority import mostly
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import split_of
from preflight.model.wording import shorten
from preflight.storage.file_index import is_hidden
from preflight.storage.listing import PathParts

_MAX_FOLDERS = 100_000
_DIGITS = re.compile(r"\d+")


def find_folders_by_filename(
    tree: Tree, main: PathParts, rows_by_folder: Mapping[PathParts, set[int]]
) -> dict[str, str]:
    """The folder of each file name, if others beside `main` hold the files that it lacks."""
    in_main = rows_by_folder[main]
    others = [
        folder
        for folder, rows in rows_by_folder.items()
        if len(folder) == len(main)
        and 10 * len(rows & in_main) < len(rows)
        and _mask_names(folder) == _mask_names(main)
    ]
    *smaller, largest = sorted(len(rows_by_folder[folder]) for folder in (main, *others))
    # A file or two in an unrelated folder were more likely moved out of the way.
    if sum(smaller) < max(3, largest / 10):
        others = [folder for folder in others if _are_related(folder, main)]
    if not others:
        return {}
    seen = [main, *others]
    folder_by_filename: dict[str, str] = {}
    for folder, listing in tree.listings([*seen, *_like_folders(tree, seen)]).items():
        if listing is None or holds_no_data(listing):
            continue
        # A folder that repeats the names of the others is another set, such as a resized copy.
        if not mostly(name in folder_by_filename for name in listing.files):
            path = "/".join(folder)
            folder_by_filename.update(
                (name, path) for name in listing.files if name not in folder_by_filename
            )
    return folder_by_filename


def _mask_names(folder: PathParts) -> int:
    return sum(map(is_like_masks, folder))


def _are_related(one: PathParts, other: PathParts) -> bool:
    if len(one) > 1 and one[0] == other[0] and one[0] != "..":
        return True
    if {split_of(one[0]), split_of(other[0])} == {"train", "val"}:
        return True
    return _DIGITS.sub("0", "/".join(one)) == _DIGITS.sub("0", "/".join(other))


def _like_folders(tree: Tree, seen: Collection[PathParts]) -> list[PathParts]:
    """All folders that differ from the seen ones only where those differ from each other."""
    folders: list[PathParts] = [()]
    for names in map(set, zip(*seen, strict=True)):
        if len(names) == 1:
            folders = [(*folder, *names) for folder in folders]
            continue
        like_masks = any(map(is_like_masks, names))
        folders = [
            (*folder, name)
            for folder, listing in tree.listings(folders).items()
            for name in (listing.folders if listing else ())
            if not is_hidden(name) and (like_masks or not is_like_masks(name))
        ]
        if len(folders) > _MAX_FOLDERS:
            raise PreflightError(
                f"The files lie in over {_MAX_FOLDERS:,} folders that the manifest does not name, "
                "such as ",
                FilePath(shorten("/".join(min(seen)))),
                ".",
                remedy="Add a column with each file's path.",
            )
    return folders
