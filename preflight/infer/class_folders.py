"""Which folders of a tree are classes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from preflight.infer.split_folders import (
    families_of,
    folder_splits,
    split_folders,
    without_plain_end,
)
from preflight.model.vocabulary.files import split_extension
from preflight.model.vocabulary.folders import (
    class_and_split,
    is_by_product,
    is_numbered_part,
    may_name_class,
    names_no_class,
)
from preflight.model.vocabulary.roles import is_input_word
from preflight.model.vocabulary.splits import split_in_path, split_of
from preflight.model.vocabulary.words import is_like_pictures, only_says_pictures, words
from preflight.storage.listing import PathParts

_MOST_CLASSES_WITH_MASKS = 12
_NEARLY_ALL, _A_GOOD_PART = 0.95, 0.2


def class_names(
    images: Mapping[PathParts, Sequence[str]], paired: Collection[PathParts]
) -> dict[PathParts, str]:
    """For each folder of images, given with their names, its class or else nothing.

    The paired folders are those whose images have masks or other partners.
    """
    classes = _by_their_names(images, are_paired=bool(paired))
    total = sum(map(len, images.values()))
    paired_share = sum(len(images[each]) for each in paired) / max(1, total)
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


def _by_their_names(folders: Collection[PathParts], are_paired: bool) -> dict[PathParts, str]:
    """The class that each folder's path gives it. With masks, a/train and b/train are two sets."""
    class_folder_of = {folder: without_plain_end(folder) for folder in folders}
    stages = _stages(set(class_folder_of.values()), may_be_splits=not are_paired)
    class_folder_of = {f: own[:-1] if own in stages else own for f, own in class_folder_of.items()}
    names = {folder: folder[-1] if folder else "" for folder in class_folder_of.values()}
    splits = split_folders(names)
    names.update(dict.fromkeys(_only_splits(names, splits), ""))
    names.update({} if are_paired else _named_with_splits(names, splits))
    names.update(dict.fromkeys(_by_products(names), ""))
    others = [*_beside_training(names, splits), *_wrappers_of_test_sets(names, splits)]
    names.update(dict.fromkeys(others, ""))
    return {folder: names[class_folder_of[folder]] for folder in folders}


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
        parents, inner = {folder[-2] for folder in members}, [folder[-1] for folder in members]
        may_be_classes = all(map(may_name_class, parents)) and not any(
            map(is_numbered_part, parents)
        )
        if all(folder in splits for folder in members):
            are_stages = may_be_splits and may_be_classes
        else:
            are_takes = may_be_classes and all(map(is_numbered_part, inner))
            are_stages = len(set(inner)) == 1 or are_takes
        stages.update(members if are_stages and len(parents) > 1 else ())
    return stages


def _only_splits(
    folders: Collection[PathParts], splits: Mapping[PathParts, str]
) -> Iterator[PathParts]:
    """Those that are named like splits, but for a class such as `train` among the vehicles."""
    for parent, siblings in families_of(folders).items():
        named = [folder for folder in siblings if folder in splits]
        is_in_a_split = bool(_enclosing_split(parent, splits))
        if len(named) != 1 or not _is_a_class(named[0], siblings, is_in_a_split):
            yield from named


def _enclosing_split(folder: PathParts, splits: Mapping[PathParts, str]) -> str:
    on_the_way = (splits.get(folder[:end], "") for end in range(len(folder), 0, -1))
    return next(filter(None, on_the_way), "")


def _named_with_splits(
    folders: Collection[PathParts], splits: Mapping[PathParts, str]
) -> dict[PathParts, str]:
    """The classes of train_cats, CatsTest and the like, where several have a held-out folder."""
    rests: dict[PathParts, str] = {}
    spellings, splits_of_rest = defaultdict(set), defaultdict(set)
    for folder in filter(None, folders):
        rest, own = class_and_split(folder[-1])
        outer = split_of(_enclosing_split(folder[:-1], splits))
        if not (own and outer and own != outer):  # train/valid_id is not for validation.
            rests[folder] = rest
            spellings[rest].add(folder[-1])
            splits_of_rest[rest].add(own or outer)

    def is_class(rest: str) -> bool:
        is_held_out = "test" in splits_of_rest[rest] or splits_of_rest[rest] >= {"train", "val"}
        return len(spellings[rest]) > 1 and is_held_out and may_name_class(rest)

    classes = set(filter(is_class, spellings))
    if len(classes) < 2:
        return {}
    # Beside those, train_fox is a class even without a test_fox.
    parents = {folder[:-1] for folder, rest in rests.items() if rest in classes}
    alike = {folder for folder in rests if folder[:-1] in parents and rests[folder] != folder[-1]}
    return {
        folder: rest
        for folder, rest in rests.items()
        if rest in classes or (folder in alike and split_of(folder[-1]))
    }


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
    in_test = {each for each in names if split_of(_enclosing_split(each[:-1], splits)) == "test"}
    classes = {name for folder, name in names.items() if folder not in in_test}
    for only, *others in families_of([each for each in in_test if names[each]]).values():
        if not others and names[only] not in classes and names_no_class(names[only]):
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
        or all(map(_only_says_which_part, splits_of_name))
        or (has_splits and is_each_in_one_split)
        or all(len(images[folder]) == 1 for folder in named)
    )


def _only_says_which_part(name: str) -> bool:
    """As `Tile 1`, `resized` and `image_v` do."""
    return is_numbered_part(name) or is_by_product(name) or only_says_pictures(name[:-2])
