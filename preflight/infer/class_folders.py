"""Which folders of a tree are classes, and what ImageFolder and Keras would trip on there."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from preflight.model.majority import at_least_half
from preflight.model.vocabulary import (
    is_by_product,
    is_input_word,
    is_like_pictures,
    is_split_folder,
    names_image,
    only_says_pictures,
    split_extension,
    split_in_path,
    split_of,
    without_split,
    words,
)
from preflight.model.wording import counted, quoted
from preflight.storage.listing import Lister, Listing, PathParts

_MOST_CLASSES_WITH_MASKS = 12
_NEARLY_ALL, _A_GOOD_PART = 0.95, 0.2


def class_names(
    images: Mapping[PathParts, Sequence[str]], paired: Collection[PathParts]
) -> dict[PathParts, str]:
    """For each folder of images, given with their names, its class or else nothing.

    The paired folders are those whose images have masks or other partners.
    """
    class_folder_of = {folder: without_plain_end(folder) for folder in images}
    stages = _stages(set(class_folder_of.values()))
    class_folder_of = {f: own[:-1] if own in stages else own for f, own in class_folder_of.items()}
    names = {folder: folder[-1] if folder else "" for folder in class_folder_of.values()}
    named_as_splits = _split_folders(names)
    for siblings in _families(names).values():
        splits = [folder for folder in siblings if folder in named_as_splits]
        parent = siblings[0][:-1]
        is_in_a_split = any(parent[:end] in named_as_splits for end in range(len(parent) + 1))
        if len(splits) != 1 or not _is_a_class(splits[0], siblings, is_in_a_split):
            names.update(dict.fromkeys(splits, ""))
    names.update(dict.fromkeys(_by_products(names), ""))
    names.update(dict.fromkeys(_beside_training(names, named_as_splits), ""))
    classes = {folder: names[class_folder_of[folder]] for folder in images}
    paired_share = sum(len(images[each]) for each in paired) / max(
        1, sum(map(len, images.values()))
    )
    are_all_paired = paired_share >= _NEARLY_ALL
    # Beside a set with masks, a few figures or some scratch folders are no classes.
    has_no_class = all(not name or is_input_word(name) for name in map(classes.get, paired))
    if are_all_paired or (paired_share >= _A_GOOD_PART and has_no_class):
        classes = {folder: name if folder in paired else "" for folder, name in classes.items()}
    named = {folder: name for folder, name in classes.items() if name}
    distinct = set(named.values())
    is_one_name = len(distinct) == 1 and (are_all_paired or is_like_pictures(min(distinct)))
    if len(named) == 1 or is_one_name or _are_groups(named, images, are_all_paired):
        return dict.fromkeys(classes, "")
    return classes


def _stages(folders: Collection[PathParts]) -> set[PathParts]:
    """The one name that lies in several classes, as in cat/resized and dog/resized.

    With p1/benign and p2/benign beside p3/malignant, the inner names are the classes.
    """
    splits = _split_folders(folders)
    cousins = defaultdict(list)
    for folder in folders:
        if len(folder) > 1 and folder[:-1] not in splits:
            cousins[folder[:-2]].append(folder)
    alike = (each for each in cousins.values() if len({folder[-1] for folder in each}) == 1)
    return {folder for each in alike if len(each) > 1 for folder in each if folder not in splits}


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
    families = _families([folder for folder, name in names.items() if name])
    split_families = _families(splits)
    for training in (folder for folder, name in splits.items() if split_of(name) == "train"):
        classes = {folder[-1] for folder in families.get(training, ())}
        beside = families.get(training[:-1], [])
        has_twin = len(split_families[training[:-1]]) > 1
        if len(classes) > 1 and has_twin and classes.isdisjoint(each[-1] for each in beside):
            yield from beside


def _is_a_class(folder: PathParts, siblings: Sequence[PathParts], is_in_a_split: bool) -> bool:
    """Whether the one folder here that is named like a split is a class among the others."""
    name = folder[-1].lower()
    others = [each[-1].lower() for each in siblings if each != folder]
    if is_in_a_split:
        return bool(others)
    is_opposite = any(other.endswith(name) for other in others)  # As valid is of invalid.
    # Beside bus/ and car/, train/ holds trains, while test/ still holds a test set.
    return is_opposite or (len(others) > 1 and words(name) == {"train"} and name != "training")


def without_plain_end(folder: PathParts) -> PathParts:
    """The folder without last names that only say pictures, so that cat/images gives cat."""
    while folder and only_says_pictures(folder[-1]) and not split_of(folder[-1]):
        folder = folder[:-1]
    return folder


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
        or (has_splits and is_each_in_one_split)
        or all(len(images[folder]) == 1 for folder in named)
    )


def folder_splits(
    folders: Collection[PathParts], classes: Mapping[PathParts, str]
) -> dict[PathParts, str]:
    """For each folder, the innermost split on the way to it, or nothing."""
    named = _split_folders(folders)
    splits = {}
    for folder in folders:
        depth = len(without_plain_end(folder)) - 1 if classes.get(folder) else len(folder)
        on_the_way = (folder[:end] for end in range(depth, 0, -1))
        splits[folder] = next((named[each] for each in on_the_way if each in named), "")
    return splits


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


def _split_folders(folders: Collection[PathParts]) -> dict[PathParts, str]:
    """Those on the way to these folders that are splits. `valid` keeps its own spelling."""
    on_the_way = {folder[:end] for folder in folders for end in range(1, len(folder) + 1)}
    kinds = {folder: split_of(folder[-1]) for folder in on_the_way if split_of(folder[-1])}
    # A name such as seg_train is a split only beside a twin such as seg_test.
    twins = defaultdict(set)
    for folder, kind in kinds.items():
        twins[folder[:-1], without_split(folder[-1])].add(kind)
    # So is train_filtered beside val_clean, if nothing else lies there.
    only_splits = {
        parent
        for parent, members in _families(on_the_way).items()
        if all(map(kinds.get, members)) and len(set(map(kinds.get, members))) > 1
    }
    splits = {}
    for folder, kind in kinds.items():
        parent, name = folder[:-1], folder[-1]
        has_twin = len(twins[parent, without_split(name)]) > 1
        if is_split_folder(name) or has_twin or parent in only_splits:
            splits[folder] = kind if without_split(name) else name
    return splits | {each: each[-1] for each in _like_training(on_the_way, splits)}


def _like_training(
    folders: Collection[PathParts], splits: Mapping[PathParts, str]
) -> Iterator[PathParts]:
    """Whatever its name, a folder beside train/ that holds the same classes is a split too."""
    families = _families(folders)

    def inner(folder: PathParts) -> set[str]:
        return {each[-1] for each in families.get(folder, ()) if not is_like_pictures(each[-1])}

    for training in (folder for folder, name in splits.items() if split_of(name) == "train"):
        classes = inner(training)
        for other in families[training[:-1]] if len(classes) > 1 else ():
            if other not in splits and inner(other) == classes:
                yield other


def _families(folders: Collection[PathParts]) -> dict[PathParts, list[PathParts]]:
    families = defaultdict(list)
    for folder in filter(None, folders):
        families[folder[:-1]].append(folder)
    return families


def find_strays(
    classes: Mapping[PathParts, str],
    listings: Mapping[PathParts, Listing],
    accounted: Collection[PathParts],
    list_folders: Lister,
) -> Iterator[tuple[PathParts, str]]:
    """`accounted` has the folders with pictures, masks or a report, and all those above them."""
    named = [folder for folder, name in classes.items() if name and folder[-1] == name]
    for parent, members in _families(named).items():
        # images/ beside depth/ is no tree of classes.
        if len(members) < 2 or at_least_half(
            sum(is_like_pictures(m[-1]) for m in members), len(members)
        ):
            continue
        for name in listings[parent].folders:
            if (*parent, name) not in accounted:
                yield (*parent, name), _false_class(name, (*parent, name) in listings)
        for folder in members:
            yield from _inside_class(folder, listings[folder], list_folders)


def _false_class(name: str, was_entered: bool) -> str:
    if was_entered and not name.startswith("."):
        return (
            "This class folder holds no image. ImageFolder raises FileNotFoundError, and Keras "
            "counts a class that has no sample."
        )
    return (
        "ImageFolder takes this folder for a class. It raises FileNotFoundError if it finds no "
        "image there, and otherwise the class numbers shift."
    )


def _inside_class(
    folder: PathParts, listing: Listing, list_folders: Lister
) -> Iterator[tuple[PathParts, str]]:
    if forks := [name for name in listing.files if name.startswith("._") and names_image(name)]:
        yield (
            folder,
            f"Holds {counted(len(forks), 'metadata file')} of macOS: {quoted(forks)}. ImageFolder "
            "and Keras take such a file for an image, and raise when they reach it.",
        )
    unseen = [name for name in listing.files if name.startswith(".") and names_image(name)]
    unseen = sorted(set(unseen).difference(forks))
    if unseen:
        yield folder, f"ImageFolder and Keras load its hidden files, unchecked: {quoted(unseen)}."
    hidden = [(*folder, name) for name in listing.folders if name.startswith(".")]
    for inner, found in zip(hidden, list_folders(hidden), strict=True):
        if found and (count := sum(map(names_image, found.files))):
            images = counted(count, "image")
            yield (
                inner,
                f"ImageFolder and Keras load the {images} in this hidden folder, unchecked.",
            )
