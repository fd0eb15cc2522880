"""Which folders of a tree are classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from preflight.infer.split_folders import (
    families_of,
    folder_splits,
    split_folders,
    without_plain_end,
)
from preflight.model.vocabulary.columns import is_class_field
from preflight.model.vocabulary.files import split_extension
from preflight.model.vocabulary.folders import (
    class_and_split,
    is_by_product,
    may_name_class,
    names_no_class,
)
from preflight.model.vocabulary.roles import is_input_word
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import is_like_pictures, words
from preflight.storage.listing import PathParts

_MOST_CLASSES_WITH_MASKS = 12
_NUMBER = re.compile(r"\d+")
_NEARLY_ALL, _A_GOOD_PART = 0.95, 0.2


def class_names(
    images: Mapping[PathParts, Sequence[str]], paired: Collection[PathParts]
) -> dict[PathParts, str]:
    """For each folder of images, given with their names, its class or else nothing.

    The paired folders are those whose images have masks or other partners.
    """
    class_folder_of = {folder: without_plain_end(folder) for folder in images}
    stages = _stages(set(class_folder_of.values()), may_be_splits=not paired)
    class_folder_of = {f: own[:-1] if own in stages else own for f, own in class_folder_of.items()}
    names = {folder: folder[-1] if folder else "" for folder in class_folder_of.values()}
    named_as_splits = split_folders(names)
    for siblings in families_of(names).values():
        splits = [folder for folder in siblings if folder in named_as_splits]
        parent = siblings[0][:-1]
        is_in_a_split = any(parent[:end] in named_as_splits for end in range(len(parent) + 1))
        if len(splits) != 1 or not _is_a_class(splits[0], siblings, is_in_a_split):
            names.update(dict.fromkeys(splits, ""))
    names.update({} if paired else _named_with_splits(names))
    names.update(dict.fromkeys(_by_products(names), ""))
    names.update(dict.fromkeys(_beside_training(names, named_as_splits), ""))
    names.update(dict.fromkeys(_wrappers_of_test_sets(names, named_as_splits), ""))
    classes = {folder: names[class_folder_of[folder]] for folder in images}
    paired_share = sum(len(images[each]) for each in paired) / max(
        1, sum(map(len, images.values()))
    )
    are_all_paired = paired_share >= _NEARLY_ALL
    # Beside a set with masks, a few figures or some scratch folders are no classes.
    has_no_class = all(not name or is_input_word(name) for name in map(classes.get, paired))
    if are_all_paired or (paired_share >= _A_GOOD_PART and has_no_class):
        classes = {folder: name if folder in paired else "" for folder, name in classes.items()}
    classes.update(dict.fromkeys(_beside_a_set_without_classes(classes, images), ""))
    named = {folder: name for folder, name in classes.items() if name}
    distinct = set(named.values())
    is_one_name = len(distinct) == 1 and (are_all_paired or is_like_pictures(min(distinct)))
    if len(named) == 1 or is_one_name or _are_groups(named, images, are_all_paired):
        return dict.fromkeys(classes, "")
    return classes


def _stages(folders: Collection[PathParts], may_be_splits: bool) -> set[PathParts]:
    """Folders inside the classes: cat/resized and dog/resized, cat/train, or cat/v1 and dog/v2.

    With p1/benign and p2/benign beside p3/malignant, the inner names are the classes.
    """
    splits = split_folders(folders)
    cousins = defaultdict(list)
    for folder in folders:
        if len(folder) > 1 and folder[:-1] not in splits:
            cousins[folder[:-2]].append(folder)
    stages: set[PathParts] = set()
    for members in cousins.values():
        parents = {folder[-2] for folder in members}
        if all(folder in splits for folder in members):
            are_stages = may_be_splits and all(map(may_name_class, parents))
        else:
            inner = [folder[-1] for folder in members]
            are_takes = len(set(inner)) == len(inner) and are_numbered_parts(inner)
            are_stages = len(set(inner)) == 1 or are_takes
        stages.update(members if are_stages and len(parents) > 1 else ())
    return stages


def are_numbered_parts(names: Collection[str]) -> bool:
    """Whether they are one word with numbers, as `Tile 1` and `Tile 2`. `class1` is a class."""
    first, *others = {_NUMBER.sub("", name) for name in names} or {""}
    return not others and any(map(str.isalpha, first)) and not is_class_field(first)


def _named_with_splits(folders: Collection[PathParts]) -> dict[PathParts, str]:
    """The classes of train_cats, CatsTest and the like, where several have two such names."""
    rests = {folder: class_and_split(folder[-1])[0] for folder in folders if folder}
    spellings = defaultdict(set)
    for folder, rest in rests.items():
        spellings[rest].add(folder[-1])
    classes = {rest for rest, names in spellings.items() if len(names) > 1 and may_name_class(rest)}
    return {folder: rest for folder, rest in rests.items() if rest in classes and len(classes) > 1}


def _by_products(names: Mapping[PathParts, str]) -> list[PathParts]:
    """screenshots/ and runs/results/ are no classes, unless other classes lie beside them."""
    named = [folder for folder, name in names.items() if name]
    parents = {folder[:-1] for folder in named if not is_by_product(folder[-1])}
    if not parents and len(named) > 1:  # Then original/ and cropped/ are the classes.
        return []
    classes = {folder[-1] for folder in named if folder[:-1] in parents}
    return [folder for folder in named if folder[-1] not in classes]


def _beside_training(
    names: Mapping[PathParts, str], splits: Mapping[PathParts, str]
) -> Iterator[PathParts]:
    """Beside train/ and val/ with their classes, patterns/ is none, unless it lies among those."""
    families = families_of([folder for folder, name in names.items() if name])
    split_families = families_of(splits)
    for training in (folder for folder, name in splits.items() if split_of(name) == "train"):
        classes = {folder[-1] for folder in families.get(training, ())}
        beside = families.get(training[:-1], [])
        has_twin = len(split_families[training[:-1]]) > 1
        if len(classes) > 1 and has_twin and classes.isdisjoint(each[-1] for each in beside):
            yield from beside


def _beside_a_set_without_classes(
    classes: Mapping[PathParts, str], images: Mapping[PathParts, Sequence[str]]
) -> list[PathParts]:
    """Beside a far larger training split that has no classes, other folders hold its results."""
    splits = folder_splits(classes, classes)
    training = [folder for folder, name in splits.items() if split_of(name) == "train"]
    others = [folder for folder, name in splits.items() if not name and classes[folder]]
    sizes = [sum(len(images[folder]) for folder in group) for group in (others, training)]
    are_few = sizes[0] <= _A_GOOD_PART * sizes[1]
    return others if are_few and not any(map(classes.get, training)) else []


def _wrappers_of_test_sets(
    names: Mapping[PathParts, str], splits: Mapping[PathParts, str]
) -> Iterator[PathParts]:
    """Keras needs a class folder even for unlabelled pictures, so people make test/unknown/."""
    for parent, (only, *others) in families_of([each for each in names if names[each]]).items():
        if not others and split_of(splits.get(parent, "")) == "test" and names_no_class(only[-1]):
            yield only


def _is_a_class(folder: PathParts, siblings: Sequence[PathParts], is_in_a_split: bool) -> bool:
    """Whether the one folder here that is named like a split is a class among the others."""
    name = folder[-1].lower()
    others = [each[-1].lower() for each in siblings if each != folder]
    if is_in_a_split:
        return bool(others)
    is_opposite = any(other.endswith(name) for other in others)  # As valid is of invalid.
    # Beside bus/ and car/, train/ holds trains, while test/ still holds a test set.
    return is_opposite or (len(others) > 1 and words(name) == {"train"} and name != "training")


def _are_groups(
    named: Mapping[PathParts, str], images: Mapping[PathParts, Sequence[str]], are_all_paired: bool
) -> bool:
    """Whether the folders are cases, videos or cities, and so no classes.

    Either each holds one image of its own name, or all the images have masks or targets.
    """

    def is_named_after_its_image(folder: PathParts) -> bool:
        stems = [split_extension(name)[0] for name in images[folder]]
        return stems == [named[folder]]

    if all(map(is_named_after_its_image, named)):
        return True
    if not are_all_paired:
        return False
    splits_of_name = defaultdict(set)
    for folder, name in named.items():
        splits_of_name[name].add(split_in_path("/".join(folder)))
    has_splits = len({split_in_path("/".join(folder)) for folder in images}) > 1
    is_each_in_one_split = all(len(splits) == 1 for splits in splits_of_name.values())
    return (
        len(splits_of_name) > _MOST_CLASSES_WITH_MASKS
        or are_numbered_parts(splits_of_name)
        or all(map(is_by_product, splits_of_name))
        or (has_splits and is_each_in_one_split)
        or all(len(images[folder]) == 1 for folder in named)
    )
