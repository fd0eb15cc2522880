"""The folders that relative paths may start from."""

import os
import re
from collections.abc import Sequence

from preflight.errors import PreflightError, did_you_mean
from preflight.infer.paths.known import Known
from preflight.infer.paths.row_sample import RowSample
from preflight.infer.paths.templates import Field, Template, normalize_paths
from preflight.infer.paths.tree import Tree
from preflight.message import FilePath, Option
from preflight.model.majority import over_half
from preflight.model.table import Table
from preflight.model.wording import shorten
from preflight.storage.locations import Location, inside, parent
from preflight.storage.storage import Storage

# A manifest in a folder of such a name has its images beside that folder.
_LIST_FOLDER = re.compile(
    r"/(?:annotation|label|list|split|fold|meta|metadata|manifest|csv)s?$|/imagesets(?:/[^/]+)?$",
    re.IGNORECASE,
)


def given_root(root: str, storage: Storage) -> str:
    typed = Location.typed(root)
    if typed.is_url:
        return root
    location = typed.text
    name = os.path.basename(location)
    # The parent is listed first, since its listing is usually far smaller than the root's.
    above = storage.list_folder(parent(location))
    if (above and name in above.folders) or storage.list_folder(location) is not None:
        return location
    if storage.members(location) is not None:
        return inside(location)
    hint = did_you_mean(shorten(name), above.folders[:5000] if above else [])
    raise PreflightError(
        "The root ",
        FilePath(shorten(root, 300)),
        f" is not a folder.{hint}",
        remedy=["Give ", Option("root"), " the folder that the manifest's paths start from."],
    )


def default_roots(table: Table, known: Known) -> list[str]:
    """The manifest's folder, then the current one."""
    if known.root:
        return [known.root]
    if table.location is None:
        return [os.getcwd()]
    return list(dict.fromkeys([parent(table.location), os.getcwd()]))


def order_roots(trees: list[Tree], sample: RowSample, templates: Sequence[Template]) -> list[Tree]:
    """The root under which more files exist comes first. Without templates, paths in cells tell."""
    if len(trees) == 1:
        return trees
    templates = templates or [
        Template((Field(column),))
        for column in range(len(sample.columns))
        if sample.holds_folders(column) and sample.holds_image_names(column)
    ]
    paths: list[str] = []
    for template in templates:
        rows = sample.probed_rows(template.columns[0])
        paths += normalize_paths(template.fill(sample.cells(template.columns, rows)))
    first, second = trees
    found = sum(first.exist(paths))
    if over_half(found, len(paths)) or found >= sum(second.exist(paths)):
        return [first, second]
    return [second, first]


def trees_to_search(ordered: list[Tree], table: Table, storage: Storage) -> list[Tree]:
    """Where inference looks when the user gave no root."""
    if table.location is None:
        return ordered
    manifest_folder = parent(table.location)
    trees = [
        tree if tree.root == manifest_folder else Tree(storage, tree.root, is_fallback=True)
        for tree in ordered
    ]
    if list_folder := _LIST_FOLDER.search(manifest_folder.replace("\\", "/")):
        levels_up = list_folder[0].count("/")
        trees.append(Tree(storage, manifest_folder, ("..",) * levels_up, is_fallback=True))
    # A download that was never unpacked. Last, so that it never ties with an unpacked copy.
    trees.append(Tree(storage, manifest_folder, enters_zips=True))
    return trees
