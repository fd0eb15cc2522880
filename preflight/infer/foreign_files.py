"""Labelled pictures that belong to another set: a cloned library's, or an earlier version's."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from preflight.infer.folder_tree import Node, grow_tree
from preflight.model.vocabulary.files import (
    builds_code,
    is_code,
    is_outdated,
    may_label_one_image,
    names_image,
)
from preflight.model.vocabulary.roles import is_like_masks
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import is_like_pictures, words
from preflight.storage.file_index import FilesByFolder, folder_parts, stem_of
from preflight.storage.listing import PathParts

_MOST_EXAMPLES = 20  # With more, the user may have put data where the library looks for it.
_FEWEST_SOURCES = 3
_TIMES_LARGER = 4  # The set itself, against all the examples.


def foreign_files(files: FilesByFolder) -> set[str]:
    return _library_examples(files) | _earlier_versions(files)


def _earlier_versions(files: FilesByFolder) -> set[str]:
    """Those in images_old/, if images/ holds files too. Beside man/, old_man/ is a class."""
    outdated = list(filter(is_outdated, files))
    tree = grow_tree(folder_parts(top) for top in files if outdated and files[top])
    superseded = set(chain.from_iterable(_superseded(node.children) for node in tree.values()))
    return {
        top + name
        for top in outdated
        if files[top] and not superseded.isdisjoint(tree[folder_parts(top)].upwards())
        for name in files[top]
    }


def _superseded(siblings: list[Node]) -> Iterator[Node]:
    present = {frozenset(words(node.name)) for node in siblings}
    for node in (each for each in siblings if is_outdated(each.name)):
        rest = frozenset(word for word in words(node.name) if not is_outdated(word))
        if rest and rest in present and all(is_like_pictures(w) or is_like_masks(w) for w in rest):
            yield node


def _library_examples(files: FilesByFolder) -> set[str]:
    """Their pictures, and the label files there that are named after those."""
    inner = (top for top in files if top and not split_in_path(top))
    libraries = {folder_parts(top) for top in inner if any(map(builds_code, files[top]))}
    if not libraries:
        return set()
    members: defaultdict[PathParts, list[str]] = defaultdict(list)
    for top, names in files.items():
        folder = folder_parts(top)
        outer = (folder[:end] for end in range(len(folder) + 1))
        members[next(filter(libraries.__contains__, outer), ())] += (top + name for name in names)
    set_size = sum(map(names_image, members.pop((), [])))
    examples: set[str] = set()
    for paths in members.values():
        pictures = list(filter(names_image, paths))
        if len(pictures) <= _MOST_EXAMPLES and sum(map(is_code, paths)) >= _FEWEST_SOURCES:
            # test.txt is a list of the user's, even beside test.jpg.
            stems = {stem for stem in map(stem_of, pictures) if not split_of(stem)}
            labels = (path for path in paths if may_label_one_image(path))
            examples.update(pictures, (path for path in labels if stem_of(path) in stems))
    return examples if _TIMES_LARGER * sum(map(names_image, examples)) <= set_size else set()
