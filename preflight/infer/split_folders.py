"""Which folders of a tree are splits."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from preflight.infer.folder_tree import Node, Tree, grow_tree
from preflight.model.vocabulary.splits import is_split_folder, split_of, without_split
from preflight.model.vocabulary.words import is_like_pictures
from preflight.storage.listing import PathParts


def tree_with_splits(folders: Iterable[PathParts]) -> Tree:
    tree = grow_tree(folders)
    for node in tree.values():
        _name_splits(node.children)
        _add_those_like_training(node.children)
    return tree


def _name_splits(siblings: list[Node]) -> None:
    kinds = {node: split_of(node.name) for node in siblings if split_of(node.name)}
    # A name such as seg_train is a split only beside a twin such as seg_test.
    twins = defaultdict(set)
    for node, kind in kinds.items():
        twins[without_split(node.name)].add(kind)
    # So is train_filtered beside val_clean, if nothing else lies there.
    are_only_splits = len(kinds) == len(siblings) and len(set(kinds.values())) > 1
    names = {node.name.casefold() for node in siblings}
    for node, kind in kinds.items():
        other_words = without_split(node.name)
        has_twin = len(twins[other_words]) > 1
        # And so is `fruit test` among the classes, if it holds those again.
        holds_classes = sum(each.name.casefold() in names for each in node.children) > 1
        if is_split_folder(node.name) or has_twin or are_only_splits or holds_classes:
            node.named_split = kind if other_words else node.name


def _add_those_like_training(siblings: list[Node]) -> None:
    """Whatever its name, a folder beside train/ that holds the same classes is a split too."""

    def inner(node: Node) -> frozenset[str]:
        return frozenset(each.name for each in node.children if not is_like_pictures(each.name))

    training = (inner(node) for node in siblings if split_of(node.named_split) == "train")
    class_sets = {classes for classes in training if len(classes) > 1}
    for node in siblings if class_sets else ():
        if not node.named_split and inner(node) in class_sets:
            node.named_split = node.name


def with_training_split(splits: Sequence[str], homes: Sequence[PathParts | None]) -> list[str]:
    """Beside only a test or a validation split, the one labelled folder in none is for training.

    A row's home is its folder, or that of its class. It has none if nothing there is labelled.
    """
    named = set(map(split_of, set(splits) - {""}))
    if not named or not named <= {"val", "test"}:
        return list(splits)
    rows = list(zip(splits, homes, strict=True))
    unsplit = {home for split, home in rows if not split} - {None}
    if len(unsplit) > 1:  # As fit/ and tune/, which may be splits themselves.
        return list(splits)
    return [split or ("train" if home in unsplit else "") for split, home in rows]
