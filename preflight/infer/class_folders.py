"""Which folders of a tree are classes.

Each folder of images proposes one: itself, or the folder round it if its own name only says what
kind of file it holds. A few general reasons then speak against some of those, or against all.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from preflight.infer.folder_tree import Node, families_of, without_plain_end
from preflight.infer.split_folders import tree_with_splits
from preflight.model.vocabulary.files import split_extension
from preflight.model.vocabulary.folders import (
    class_and_split,
    is_by_product,
    is_numbered_part,
    may_name_class,
    names_no_class,
    only_says_which_part,
)
from preflight.model.vocabulary.roles import is_input_word
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import is_like_pictures, words
from preflight.storage.listing import PathParts

_MOST_CLASSES_WITH_MASKS = 12
_NEARLY_ALL, _A_GOOD_PART = 0.95, 0.2


class Place(NamedTuple):
    """What a folder's path says of its images."""

    label: str
    split: str
    home: PathParts  # The folder that holds the classes or, with no class, the folder itself.
    top: PathParts | None  # The folder that holds the splits, unless that is its class.


def places_of(
    images: Mapping[PathParts, Sequence[str]], paired: Container[PathParts]
) -> dict[PathParts, Place]:
    """Each folder comes with its images' names. The paired ones have masks or other partners."""
    tree = tree_with_splits(images)
    has_partners = any(folder in paired for folder in images)
    proposals = {folder: tree[without_plain_end(folder)] for folder in images}
    stages = _stages(set(proposals.values()), has_partners)
    for folder, node in proposals.items():
        proposals[folder] = node = tree[node.path[:-1]] if node in stages else node
        node.image_names += images[folder]
        node.has_partners |= folder in paired

    proposed = list(dict.fromkeys(proposals.values()))
    _name_classes(proposed)
    if not has_partners:  # With masks, a_train and b_train are two sets.
        _part_classes_from_splits(proposed)
    for reason in (_by_products, _beside_training, _wrappers_of_test_sets, _unpaired, _results):
        _withdraw(reason(proposed))
    if _are_no_classes(proposed):
        _withdraw(proposed)
    return {folder: _place(tree[folder], node) for folder, node in proposals.items()}


def _place(node: Node, proposal: Node) -> Place:
    home = proposal.path[:-1] if proposal.label else node.path
    holders = (each.parent for each in node.upwards() if each.own_split and each.parent)
    tops = [each.path for each in holders if not each.label]
    return Place(proposal.label, node.split, home, tops[-1] if tops else None)


def _withdraw(nodes: Iterable[Node]) -> None:
    for node in list(nodes):
        node.label = ""


def _classes(proposed: Iterable[Node]) -> list[Node]:
    return [node for node in proposed if node.label]


def _size(nodes: Iterable[Node]) -> int:
    return sum(len(node.image_names) for node in nodes)


def _paired_share(proposed: list[Node]) -> float:
    return _size(node for node in proposed if node.has_partners) / max(1, _size(proposed))


def _stages(proposed: Iterable[Node], has_partners: bool) -> set[Node]:
    """Folders inside the classes: cat/resized and dog/resized, cat/train, or cat/v1 and dog/v2.

    With p1/benign and p2/benign beside p3/malignant, the inner names are the classes.
    """
    families = families_of(proposed)
    stages = set()
    for parents in families_of(each for each in families if not each.own_split).values():
        inner = [node for parent in parents for node in families[parent]]
        names = {node.name for node in inner}
        may_be_classes = all(
            may_name_class(each.name) and not is_numbered_part(each.name) for each in parents
        )
        if all(node.own_split for node in inner):  # With masks, a/train and b/train are two sets.
            are_stages = may_be_classes and not has_partners
        else:
            are_stages = len(names) == 1 or (may_be_classes and all(map(is_numbered_part, names)))
        if are_stages and len(parents) > 1:
            stages.update(inner)
    return stages


def _name_classes(proposed: list[Node]) -> None:
    """A folder named like a split is none, but for a class such as `train` among vehicles."""
    for siblings in families_of(proposed).values():
        splits = [node for node in siblings if node.named_split]
        are_all_classes = len(splits) == 1 and _is_a_class(splits[0], siblings)
        for node in siblings:
            node.label = node.name if are_all_classes or not node.named_split else ""


def _is_a_class(node: Node, siblings: list[Node]) -> bool:
    name = node.name.lower()
    others = [each.name.lower() for each in siblings if each is not node]
    if node.outer_split:
        return bool(others)
    is_opposite = any(other.endswith(name) for other in others)  # As valid is of invalid.
    # Beside bus/ and car/, train/ holds trains, while test/ still holds a test set.
    return is_opposite or (len(others) > 1 and words(name) == {"train"} and name != "training")


def _part_classes_from_splits(proposed: list[Node]) -> None:
    """train_cats and CatsTest name both, if several such classes have a held-out folder."""
    by_label = defaultdict(list)
    for node in proposed:
        label, split = class_and_split(node.name)
        # train/valid_id is not for validation.
        if node.name and (not split or split_of(node.outer_split) in ("", split)):
            by_label[label].append(node)

    def is_class(label: str) -> bool:
        nodes = by_label[label]
        splits = {class_and_split(each.name)[1] or split_of(each.outer_split) for each in nodes}
        is_held_out = "test" in splits or splits >= {"train", "val"}
        return len({each.name for each in nodes}) > 1 and is_held_out and may_name_class(label)

    labels = set(filter(is_class, by_label))
    if len(labels) < 2:
        return
    parents = {node.parent for label in labels for node in by_label[label]}
    for label, nodes in by_label.items():
        for node in nodes:
            # Beside those, train_fox is a class even without a test_fox.
            is_alike = node.parent in parents and label != node.name and split_of(node.name)
            if label in labels or is_alike:
                node.label, node.named_split = class_and_split(node.name)


def _by_products(proposed: list[Node]) -> list[Node]:
    """screenshots/ and runs/results/ are no classes, unless other classes lie beside them."""
    classes = _classes(proposed)
    parents = {node.parent for node in classes if not is_by_product(node.name)}
    if not parents:  # Then original/ and cropped/ are the classes.
        return []
    names = {node.name for node in classes if node.parent in parents}
    return [node for node in classes if node.name not in names]


def _beside_training(proposed: list[Node]) -> Iterator[Node]:
    """Beside train/ and val/ with their classes, patterns/ is none, unless it lies among those."""
    families = families_of(_classes(proposed))
    for parent, beside in families.items():
        splits = [node for node in parent.children if node.own_split]
        for training in (node for node in splits if split_of(node.own_split) == "train"):
            names = {node.name for node in families.get(training, ())}
            if len(names) > 1 and len(splits) > 1 and names.isdisjoint(n.name for n in beside):
                yield from beside
                break


def _wrappers_of_test_sets(proposed: list[Node]) -> Iterator[Node]:
    """Keras needs a class folder even for unlabelled pictures, so people make test/unknown/."""
    in_test = {node for node in _classes(proposed) if split_of(node.outer_split) == "test"}
    labels = {node.label for node in proposed if node not in in_test}
    for only, *others in families_of(in_test).values():
        if not others and only.label not in labels and names_no_class(only.label):
            yield only


def _unpaired(proposed: list[Node]) -> list[Node]:
    """Beside a set with masks, a few figures or some scratch folders are no classes."""
    share = _paired_share(proposed)
    paired = _classes(node for node in proposed if node.has_partners)
    has_no_class = all(is_input_word(node.label) for node in paired)
    is_the_set = share >= _NEARLY_ALL or (share >= _A_GOOD_PART and has_no_class)
    return [node for node in proposed if is_the_set and not node.has_partners]


def _results(proposed: list[Node]) -> list[Node]:
    """Beside a far larger training split that has no classes, other folders hold its results."""
    training = [node for node in proposed if split_of(node.split) == "train"]
    others = [node for node in _classes(proposed) if not node.split]
    are_few = _size(others) <= _A_GOOD_PART * _size(training)
    return others if are_few and not _classes(training) else []


def _are_no_classes(proposed: list[Node]) -> bool:
    """Whether what is left is one folder, or is cases, videos or cities."""
    classes = _classes(proposed)
    labels = {node.label for node in classes}
    if len(classes) < 2 or (len(labels) == 1 and is_like_pictures(min(labels))):
        return True
    if all(map(_is_named_after_its_image, classes)):
        return True
    if _paired_share(proposed) < _NEARLY_ALL:
        return False
    # Here train/ counts as a split even if it passed for a class.
    splits = {node: split_in_path("/".join(node.path)) for node in proposed}
    has_splits = len(set(splits.values())) > 1
    is_each_in_one_split = len({(node.label, splits[node]) for node in classes}) == len(labels)
    return (
        not 1 < len(labels) <= _MOST_CLASSES_WITH_MASKS
        or all(map(only_says_which_part, labels))
        or (has_splits and is_each_in_one_split)
        or _size(classes) == len(classes)
    )


def _is_named_after_its_image(node: Node) -> bool:
    return len(node.image_names) == 1 and split_extension(node.image_names[0])[0] == node.label
