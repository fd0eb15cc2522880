"""Files that lie in a dataset's folder, and belong to a library or to an earlier version."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from preflight.infer.folder_tree import Node, Tree, grow_tree
from preflight.model.vocabulary.files import (
    builds_code,
    is_code,
    is_outdated,
    may_label_one_image,
    names_image,
)
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import word_set, words
from preflight.storage.file_index import FilesByFolder, folder_parts, lower_suffix, stem_of
from preflight.storage.listing import PathParts

_PACKAGE_FOLDERS = ("/node_modules/", "/site-packages/")
_MOST_EXAMPLES = 20  # With more, the user may have put data where the library looks for it.
_FEWEST_SOURCES = 3
_TIMES_LARGER = 4  # The set itself against all the examples, and an old version against the new.
# Only these have versions. Beside photos/ and mask/, old_photos/ and old_mask/ may be classes.
_PART_WORDS = word_set("image img label annotation data dataset train val test")


def foreign_files(files: FilesByFolder) -> set[str]:
    installed = {top for top in files if any(name in f"/{top}" for name in _PACKAGE_FOLDERS)}
    others = {top: files[top] for top in files if top not in installed}
    folders = [*installed, *_earlier_versions(others)]
    return {top + name for top in folders for name in files[top]} | _examples(others)


def _earlier_versions(files: FilesByFolder) -> list[str]:
    """images_old/ and the folders in it, if images/ has a fair share of such files too."""
    outdated = list(filter(is_outdated, files))
    if not outdated:
        return []
    tree = grow_tree(map(folder_parts, files))
    kinds = _kinds_of_files(files, tree)
    superseded = set()
    for node in tree.values():
        for old, new in _versions(node.children):
            for kind, count in kinds[old].most_common(1):
                if _TIMES_LARGER * kinds[new][kind] >= count:
                    superseded.add(old)
    return [top for top in outdated if not superseded.isdisjoint(tree[folder_parts(top)].upwards())]


def _kinds_of_files(files: FilesByFolder, tree: Tree) -> dict[Node, Counter[str]]:
    """What lies in and below each folder, by ending. All pictures are of one kind."""
    kinds: defaultdict[Node, Counter[str]] = defaultdict(Counter)
    for top, names in files.items():
        own = Counter("picture" if names_image(name) else lower_suffix(name) for name in names)
        for node in tree[folder_parts(top)].upwards():
            kinds[node].update(own)
    return kinds


def _versions(siblings: list[Node]) -> Iterator[tuple[Node, Node]]:
    by_words = {frozenset(words(node.name)): node for node in siblings}
    for node in (each for each in siblings if is_outdated(each.name)):
        rest = frozenset(word for word in words(node.name) if not is_outdated(word))
        if rest and rest <= _PART_WORDS and rest in by_words:
            yield node, by_words[rest]


def _examples(files: FilesByFolder) -> set[str]:
    """The few pictures that came with a download, and the label files named after them."""
    inner = (top for top in files if top and not split_in_path(top))
    downloads = {folder_parts(top): files[top] for top in inner if _may_be_download(files[top])}
    if not downloads:
        return set()
    tree = grow_tree(map(folder_parts, files))
    members: defaultdict[PathParts, list[str]] = defaultdict(list)
    for top, names in files.items():
        around = [node.path for node in tree[folder_parts(top)].upwards() if node.path in downloads]
        members[around[-1] if around else ()] += (top + name for name in names)
    set_size = sum(map(names_image, members.pop((), [])))
    examples: set[str] = set()
    for folder, paths in members.items():
        pictures = list(filter(names_image, paths))
        is_library = sum(map(is_code, paths)) >= _FEWEST_SOURCES
        # A class may have a licence too, but has no splits inside.
        is_sample_set = _has_licence(downloads[folder]) and any(map(split_in_path, pictures))
        if len(pictures) <= _MOST_EXAMPLES and (is_library or is_sample_set):
            # test.txt is a list of the user's, even beside test.jpg.
            stems = {stem for stem in map(stem_of, pictures) if not split_of(stem)}
            labels = filter(may_label_one_image, paths)
            examples.update(pictures, (path for path in labels if stem_of(path) in stems))
    return examples if _TIMES_LARGER * sum(map(names_image, examples)) <= set_size else set()


def _may_be_download(names: list[str]) -> bool:
    return _has_licence(names) or any(map(builds_code, names))


def _has_licence(names: list[str]) -> bool:
    return any(name.startswith("LICEN") for name in names)
